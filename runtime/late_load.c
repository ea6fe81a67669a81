#include "runtime/late_load.h"

#include "runtime/reordering.h"
#include "runtime/sizes.h"

spmx_status spmx_load_late(const spmx_function *function, int statement, const spmx_value *value,
                           spmx_block *block) {
    spmx_slot *slot = &function->slots[statement];
    spmx_mesh *mesh = function->context->mesh;
    if (!slot->tensor && slot->source) {
        spmx_source *source = NULL;
        SPMX_TRY(spmx_open_bound_source(function, mesh, statement, function->sizes, 0, NULL, &source));
        spmx_layout outer = spmx_layout_outer(&slot->ordering, &value->layout);
        spmx_status status = spmx_source_load(source, &value->type, &outer, &slot->tensor);
        spmx_source_close(source);
        SPMX_TRY(spmx_fail_at(status, "%s", function->graph->statements[statement].name));
        SPMX_TRY(spmx_reorder_in_place(mesh, &slot->tensor, &slot->ordering, &value->layout));
    }
    if (!slot->tensor)
        SPMX_TRY(spmx_tensor_zeros(mesh, &value->type, &value->layout, &slot->tensor));
    spmx_block_view(block, &slot->tensor->block);
    return SPMX_OK;
}
