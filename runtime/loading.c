#include "runtime/loading.h"

#include "io/deal_rows.h"
#include "runtime/reordering.h"
#include "runtime/sizes.h"

/* Opening a text has parsed it. That copy goes before the rows are read again and dealt to their places. */
static spmx_status deal(const spmx_function *function, int statement, spmx_source **source,
                        const spmx_type *type, const spmx_layout *layout, spmx_tensor **tensor) {
    spmx_slot *slot = &function->slots[statement];
    spmx_source_options options = spmx_bound_source_options(function, statement);
    options.by_rows = true;
    spmx_source_close(*source);
    SPMX_TRY(spmx_source_open(function->context->mesh, slot->source, type, &options, source));
    SPMX_TRY(spmx_source_deal_rows(*source, type, layout, slot->ordering.of[0]->inner_ids, tensor));
    spmx_tensor_set_ordering(*tensor, &slot->ordering);
    return SPMX_OK;
}

static spmx_status load(const spmx_function *function, int statement, spmx_source **source,
                        const spmx_layout *layout, spmx_tensor **tensor) {
    const spmx_ordering *ordering = &function->slots[statement].ordering;
    spmx_type type = spmx_declared_type(&function->graph->statements[statement], function->sizes);
    if (!spmx_is_reordered(ordering))
        return spmx_source_load(*source, &type, layout, tensor);
    if (spmx_same_ordering(ordering, &(spmx_ordering){{ordering->of[0]}}) &&
        spmx_source_can_deal(*source, &type))
        return deal(function, statement, source, &type, layout, tensor);
    spmx_layout outer = spmx_layout_outer(ordering, layout);
    SPMX_TRY(spmx_source_load(*source, &type, &outer, tensor));
    return spmx_reorder_in_place(function->context->mesh, tensor, ordering, layout);
}

spmx_status spmx_load_declared(const spmx_function *function, int statement, spmx_source **source,
                               const spmx_layout *layout, spmx_tensor **tensor) {
    spmx_status status = load(function, statement, source, layout, tensor);
    spmx_source_close(*source);
    *source = NULL;
    return spmx_fail_at(status, "%s", function->graph->statements[statement].name);
}

spmx_status spmx_load_late(const spmx_function *function, int statement, const spmx_value *value,
                           spmx_block *block) {
    spmx_slot *slot = &function->slots[statement];
    spmx_mesh *mesh = function->context->mesh;
    if (!slot->tensor && slot->source) {
        spmx_source *source = NULL;
        SPMX_TRY(spmx_open_bound_source(function, mesh, statement, function->sizes, 0, NULL, &source));
        SPMX_TRY(spmx_load_declared(function, statement, &source, &value->layout, &slot->tensor));
    }
    if (!slot->tensor)
        SPMX_TRY(spmx_tensor_zeros(mesh, &value->type, &value->layout, &slot->tensor));
    spmx_block_view(block, &slot->tensor->block);
    return SPMX_OK;
}
