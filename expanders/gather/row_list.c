/* One list of rows: its layouts, and the row that each of its bags sends back. */
#include "expanders/gather/row_list.h"

#include "expanders/gather/combiners.h"
#include "expanders/gather/sparse_table.h"

#include <string.h>

spmx_row_list spmx_read_row_list(spmx_value *const *operands, int count, spmx_row_use use) {
    return (spmx_row_list){operands[0], operands[1], operands[2], count > 3 ? operands[3] : NULL, use};
}

spmx_row_list spmx_row_list_of(const spmx_expansion *e) {
    return spmx_read_row_list(e->operands, e->node->operand_count,
                              spmx_use_named(spmx_node_attribute(e->node, "use")));
}

spmx_status spmx_emit_flat_rows(spmx_expansion *e, int first, spmx_value **value) {
    spmx_type type = (*value)->type;
    if (type.rank == first + 1)
        return SPMX_OK;
    type.shape[first] = spmx_product(type.shape + first, type.rank - first);
    return spmx_emit_op_with(
        e, "reshape", value, 1,
        SPMX_ATTRIBUTES({"shape", SPMX_ATTRIBUTE_INTS, first + 1, .integers = type.shape}), value);
}

static spmx_gathering gathering_of(const spmx_row_list *list) {
    bool product = list->use == SPMX_USE_PRODUCT;
    return (spmx_gathering){.ids = list->ids,
                            .weights = product ? list->ids : list->weights,
                            .table = list->table,
                            .by_columns = product,
                            .leading = list->ids->type.rank - (list->use != SPMX_USE_LOOKUP),
                            .type = list->rows->type};
}

/* Inputs: the rows and their divisors. */
static spmx_status divide_rows(spmx_call *call) {
    int64_t rows = call->in[1]->count, width = rows ? call->out->count / rows : 0;
    spmx_divide_rows(call->kernels, call->out->dtype, call->out->values, call->in[0]->values,
                     call->in[1]->values, rows, width, width);
    return SPMX_OK;
}

spmx_status spmx_undo_combiner(spmx_expansion *e, const spmx_gathering *g, spmx_row_use use,
                               spmx_value **rows) {
    static const spmx_step_kind kind = {"divide rows", divide_rows, SPMX_SHARED};
    spmx_value *given = *rows, *divisors = NULL;
    if (use != SPMX_USE_MEAN && use != SPMX_USE_SQRTN)
        return SPMX_OK;
    SPMX_TRY(spmx_emit_divisors(e, g, use, &divisors));
    SPMX_TRY(spmx_new_like(e, given, given->type.dtype, rows));
    return SPMX_EMIT_PLAIN(e, &kind, rows, given, divisors);
}

/* The sums of the stored rows went to their owners, so those rows of the cotangent come back from there. */
static spmx_status pull_stored_rows(spmx_expansion *e, const spmx_gathering *g, spmx_value **rows) {
    spmx_value *bags = NULL;
    const spmx_bags *known = NULL;
    SPMX_TRY(spmx_relayout(e, rows, &g->owners));
    SPMX_TRY(spmx_emit_single_bags(e, g->ids->pattern, SPMX_IDS_OF_ROWS, &bags));
    SPMX_TRY(spmx_known_object(e, bags, &known));
    return spmx_emit_named_rows(e, *rows, bags, known ? known->count : -1, g->type.dtype, rows);
}

spmx_status spmx_find_forward_plan(spmx_expansion *e, const spmx_row_list *list, spmx_gathering *g,
                                   spmx_scatter *scatter) {
    spmx_value *rows = list->rows;
    *g = gathering_of(list);
    if (!g->by_columns || g->table->type.rank == 1) {
        SPMX_TRY(spmx_emit_flat_rows(e, 1, &g->table));
        SPMX_TRY(spmx_emit_flat_rows(e, g->leading, &rows));
        g->type = rows->type;
    }
    if (spmx_recall_gathering(g))
        spmx_label_add(&e->reason, "the forward halo plan, in reverse");
    else
        SPMX_TRY(g->by_columns ? spmx_plan_product(e, g) : spmx_plan_bags(e, g));
    spmx_gather_reduce forward = spmx_gather_reduce_of(e, g);
    spmx_layout layout = spmx_layout_reduced(&g->layout);
    *scatter = (spmx_scatter){.rows = rows, .width = forward.width, .tiling_width = forward.tiling_width};
    if (g->by_blocks)
        return pull_stored_rows(e, g, &scatter->rows);
    SPMX_TRY(spmx_relayout(e, &scatter->rows, &layout));
    return spmx_undo_combiner(e, g, list->use, &scatter->rows);
}

spmx_axes spmx_partial_axes(const spmx_gathering *g) {
    return spmx_layout_axes(&g->layout) & ~spmx_layout_axes(&g->table->layout);
}

/* A sparse matrix stays where it is. Ids go to their cotangent, as they did to the result, if that is cut. */
spmx_status spmx_lay_out_list(spmx_expansion *e, spmx_row_list *list, const spmx_layout *columns,
                              spmx_gathering *g) {
    *g = gathering_of(list);
    int rank = list->table->type.rank;
    bool rows_cut = !list->rows->open && spmx_layout_split_axes(&list->rows->layout, 0, g->leading);
    const spmx_value *leader =
        !rows_cut || (g->by_columns && spmx_layout_axes(&g->ids->layout)) ? g->ids : list->rows;
    spmx_layout layout = {0};
    for (int d = 0; d < g->leading + (g->by_columns && leader == g->ids); d++) {
        layout.dim[d] = leader->layout.dim[d];
        SPMX_TRY(
            spmx_split_coarsen(e->mesh, &layout.dim[d], spmx_layout_split_axes(columns, 1, rank), e->pool));
    }
    SPMX_TRY(spmx_relayout(e, &g->ids, &layout));
    if (g->weights)
        SPMX_TRY(spmx_relayout(e, &g->weights, &layout));
    memset(layout.dim + g->leading, 0, (size_t)(SPMX_MAX_RANK - g->leading) * sizeof *layout.dim);
    memcpy(layout.dim + g->leading, columns->dim + 1, (size_t)(rank - 1) * sizeof *layout.dim);
    SPMX_TRY(spmx_relayout(e, &list->rows, &layout));
    SPMX_TRY(spmx_match_weights(e, g));
    return spmx_emit_bags(e, g, false);
}

spmx_status spmx_emit_rows_by_id(spmx_expansion *e, const spmx_row_list *list, const spmx_layout *columns,
                                 const spmx_gathering *g, spmx_value **rows) {
    spmx_value *table = list->table, *bags = NULL;
    spmx_layout layout = {.dim = {table->layout.dim[0], columns->dim[1]}};
    spmx_axes cutting = spmx_split_axes(&layout.dim[1]);
    SPMX_TRY(spmx_split_coarsen(e->mesh, &layout.dim[0], cutting, e->pool));
    SPMX_TRY(spmx_split_refine(e->mesh, &layout.dim[0], spmx_split_axes(&table->layout.dim[1]) & ~cutting,
                               e->pool));
    SPMX_TRY(spmx_relayout(e, &table, &layout));
    SPMX_TRY(spmx_emit_single_bags(e, g->ids, SPMX_IDS_IN_VALUES, &bags));
    return (table->type.sparse ? spmx_emit_named_sparse_rows : spmx_emit_named_rows)(
        e, table, bags, g->ids->type.sparse ? -1 : g->ids->block.count, g->type.dtype, rows);
}

spmx_letters spmx_row_list_letters(spmx_node *const *nodes, spmx_row_use use, int member) {
    static const spmx_lookup_role roles[] = {SPMX_ROLE_TABLE, SPMX_ROLE_ROWS, SPMX_ROLE_IDS,
                                             SPMX_ROLE_WEIGHTS};
    /* The table has the same letters as in a lookup, and the rows of the matrix those of the first ids. */
    enum { INNER = 1, COLUMNS, ROWS = SPMX_MAX_RANK + 1 };
    static const int8_t product[][2] = {{INNER, COLUMNS}, {ROWS, COLUMNS}, {ROWS, INNER}};
    if (use == SPMX_USE_PRODUCT)
        return spmx_matrix_letters(&nodes[member]->type, product[member][0], product[member][1]);
    return spmx_lookup_letters(&nodes[0]->type, &nodes[2]->type, 0, use != SPMX_USE_LOOKUP, roles[member]);
}
