#include "expanders/gather/id_maps.h"

#include "expanders/gather/halo.h"
#include "mesh/order.h"

spmx_status spmx_emit_order(spmx_expansion *e, const spmx_order *order, bool to_inner, spmx_value **ids) {
    const spmx_tensor *tensor = to_inner ? order->inner_ids : order->outer_ids;
    uint64_t number = 0;
    while (e->plan->orders[number] != order)
        number++;
    return spmx_new_constant(e, &tensor->type, &tensor->layout, &tensor->block, ~(2 * number + to_inner),
                             ids);
}

static spmx_status emit_column_map(spmx_expansion *e, spmx_value *like, spmx_value **ids,
                                   spmx_value **index) {
    spmx_type type = {SPMX_I64, false, 2, {(*ids)->type.shape[0], 1}};
    spmx_value *table = NULL, *bags = NULL;
    SPMX_TRY(spmx_emit_view(e, *ids, &type, &(*ids)->layout, &table));
    SPMX_TRY(spmx_emit_column_index(e, like, index));
    SPMX_TRY(spmx_emit_single_bags(e, *index, SPMX_IDS_OF_COLUMNS, &bags));
    return spmx_emit_named_rows(e, table, bags, -1, SPMX_I64, ids);
}

spmx_status spmx_emit_id_maps(spmx_expansion *e, spmx_value *like, const spmx_ordering *ordering,
                              bool to_inner, spmx_id_maps *maps, spmx_value **inputs, int *count) {
    *maps = (spmx_id_maps){0};
    for (int d = 0; d < like->type.rank; d++) {
        if (!ordering->of[d])
            continue;
        spmx_value **ids = &inputs[(*count)++];
        maps->after[d] = (int8_t)*count;
        SPMX_TRY(spmx_emit_order(e, ordering->of[d], to_inner, ids));
        SPMX_TRY(like->type.sparse && d == like->type.rank - 1
                     ? emit_column_map(e, like, ids, &inputs[(*count)++])
                     : spmx_relayout(e, ids, &(spmx_layout){.dim = {like->layout.dim[d]}}));
    }
    return SPMX_OK;
}
