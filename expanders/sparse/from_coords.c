/* from_coords, and the op that is its gradient. The coordinates go to their owners as queries, which make the
 * pattern, and the values follow them. So with constant coordinates only the values travel in a step. */
#include "expanders/gather/queries.h"
#include "expanders/sparse/sparse.h"

#include <string.h>

SPMX_BUILTIN(sparse_from_coords);

static spmx_status type_from_coords(const spmx_node *node, spmx_type *result) {
    const spmx_type *coords = &node->operands[0]->type, *values = &node->operands[1]->type;
    SPMX_TRY(spmx_node_shape(node, "shape", result));
    result->dtype = values->dtype;
    result->sparse = true;
    SPMX_TRY(spmx_type_check(result));
    if ((coords->dtype != SPMX_I32 && coords->dtype != SPMX_I64) || coords->sparse || coords->rank != 2 ||
        coords->shape[1] != result->rank)
        return spmx_fail(
            SPMX_INVALID, "the coords for a shape of %s must be dense i32 or i64 [e, %d], not %s%s",
            spmx_list_text(result->shape, result->rank).text, result->rank, spmx_type_text(coords).text,
            coords->rank == 2 && coords->shape[0] == result->rank && coords->shape[1] != result->rank
                ? "; transpose() turns them"
                : "");
    if (values->sparse || values->rank != 1 || values->shape[0] != coords->shape[0])
        return spmx_fail(SPMX_INVALID,
                         "the values must be dense [%" PRId64 "], one for each row of coords, not %s",
                         coords->shape[0], spmx_type_text(values).text);
    return SPMX_OK;
}

/* Inputs: the coordinates, and the outline of the pattern. */
static spmx_status list_coords(spmx_call *call) {
    const spmx_block *in = call->in[0];
    const spmx_type *type = &call->step->inputs[1]->type;
    spmx_query_list *list = NULL;
    SPMX_TRY(spmx_begin_queries(call, type, in->extent[0], &list));
    for (int64_t i = 0; i < list->elements; i++) {
        int64_t *coords = list->entries.coords + list->entries.count * type->rank;
        bool left_out = false, outside = false;
        for (int d = 0; d < type->rank; d++) {
            coords[d] = spmx_id_at(in->values, in->dtype, i * type->rank + d);
            left_out |= coords[d] == SPMX_PADDING;
            outside |= (uint64_t)coords[d] >= (uint64_t)type->shape[d];
        }
        if (outside && !left_out)
            return spmx_fail(SPMX_INVALID,
                             "row %" PRId64 " of coords (counted from 0) is %s, outside the shape %s",
                             in->offset[0] + i, spmx_list_text(coords, type->rank).text,
                             spmx_list_text(type->shape, type->rank).text);
        list->numbers[i] = left_out ? -1 : list->entries.count++;
    }
    memset(list->entries.values, 1, (size_t)list->entries.count);
    return SPMX_OK;
}

static spmx_type pattern_type(spmx_type type) {
    type.dtype = SPMX_U8;
    return type;
}

/* Cuts the coordinates over all ranks, so that each is sent once, to its owner in a tensor like `owners`. */
static spmx_status send_coords(spmx_expansion *e, spmx_value **coords, const spmx_value *owners,
                               spmx_queries *queries) {
    static const spmx_step_kind kind = {"list coords", list_coords, SPMX_SHARED};
    spmx_value pattern = {.type = pattern_type(owners->type), .layout = owners->layout};
    spmx_value *outline = NULL, *list = NULL;
    spmx_layout layout;
    SPMX_TRY(spmx_cut_by_rows(e, *coords, &layout));
    SPMX_TRY(spmx_relayout(e, coords, &layout));
    SPMX_TRY(spmx_new_outline(e, &pattern, &outline));
    SPMX_TRY(spmx_new_object(e, &list));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &kind, &list, *coords, outline));
    return spmx_emit_queries(e, list, &pattern.type, &pattern.layout, queries);
}

/* The steps below read queries in sorted order, which is a random one in memory. */
static inline void fetch_ahead(const void *array, size_t size, const int64_t *order, int64_t i,
                               int64_t count) {
    enum { AHEAD = 24 };
    const int64_t next = order[spmx_min(i + AHEAD, count - 1)];
    __builtin_prefetch((const char *)array + (size_t)(next < 0 ? ~next : next) * size);
}

/* Lists the queries that have arrived in the order of their coordinates. One that repeats the coordinates of
 * the query before it is stored as the complement of its number. */
static spmx_status sort_coords(spmx_call *call) {
    const spmx_entries *entries = &((const spmx_query_list *)call->in[0]->values)->entries;
    const int rank = entries->rank;
    int64_t *order = NULL;
    SPMX_TRY(spmx_entries_order(entries, call->scratch, &order));
    SPMX_TRY(spmx_block_reserve_values(call->out, entries->count));
    int64_t *sorted = call->out->values;
    for (int64_t i = 0; i < entries->count; i++) {
        fetch_ahead(entries->coords, (size_t)rank * sizeof(int64_t), order, i, entries->count);
        bool repeats = i && !spmx_compare_coords(entries->coords + order[i] * rank,
                                                 entries->coords + order[i - 1] * rank, rank);
        sorted[i] = repeats ? ~order[i] : order[i];
    }
    return SPMX_OK;
}

/* Inputs: the queries, and their order. */
static spmx_status make_pattern(spmx_call *call) {
    const spmx_entries *entries = &((const spmx_query_list *)call->in[0]->values)->entries;
    const int64_t *sorted = call->in[1]->values, *row = entries->coords;
    const int leading = entries->rank - 1;
    spmx_block *out = call->out;
    SPMX_TRY(
        spmx_begin_rows(out, spmx_min(entries->count, spmx_product(out->extent, leading)), entries->count));
    for (int64_t i = 0; i < entries->count; i++) {
        fetch_ahead(entries->coords, (size_t)entries->rank * sizeof(int64_t), sorted, i, entries->count);
        if (sorted[i] < 0)
            continue;
        const int64_t *coords = entries->coords + sorted[i] * entries->rank;
        if (spmx_compare_coords(coords, row, leading))
            spmx_end_row(out, row);
        row = coords;
        ((uint8_t *)out->values)[out->count] = 1;
        out->columns[out->count++] = coords[leading];
    }
    spmx_end_row(out, row);
    return SPMX_OK;
}

/* Inputs: the values that have arrived, and their order. */
static spmx_status add_up_values(spmx_call *call) {
    const int64_t *sorted = call->in[1]->values, count = call->in[1]->count;
    const char *values = call->in[0]->values;
    spmx_block *out = call->out;
    const size_t size = spmx_dtype_size(out->dtype);
    spmx_remainder remainder = {0};
    int64_t coords[SPMX_MAX_RANK];
    for (int64_t i = 0, at = -1, row = 0; i < count; i++) {
        if (sorted[i] >= 0) {
            spmx_copy_element(out->values, ++at, values, sorted[i], size);
            continue;
        }
        while (out->row_start[row + 1] <= at)
            row++;
        for (int d = 0; d < out->rank; d++)
            coords[d] = d < out->rank - 1 ? spmx_row_coords(out, row)[d] : out->columns[at];
        SPMX_TRY(spmx_block_repeat(out, at, coords, values + (size_t)~sorted[i] * size, SPMX_REPEATS_ADD,
                                   &remainder));
    }
    return SPMX_OK;
}

static spmx_status expand_from_coords(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind sorting = {"sort coords", sort_coords, SPMX_SHARED},
                                making = {"make pattern", make_pattern, SPMX_SHARED},
                                adding = {"add up values", add_up_values, 0};
    const spmx_type type = pattern_type(e->node->type);
    spmx_value *coords = e->operands[0], *values = e->operands[1], *pattern = NULL, *order = NULL;
    spmx_layout layout = e->wanted ? spmx_layout_reduced(e->wanted) : (spmx_layout){0};
    spmx_queries queries;
    if (spmx_layout_axes(&layout) != spmx_mesh_axes(e->mesh))
        layout = spmx_layout_spread(e->mesh, &type);
    SPMX_TRY(spmx_new_sparse(e, &type, &layout, values->entries, &pattern));
    SPMX_TRY(send_coords(e, &coords, pattern, &queries));
    SPMX_TRY(spmx_new_buffer(e, SPMX_I64, -1, &order));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &sorting, &order, queries.arrived));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &making, &pattern, queries.arrived, order));
    SPMX_TRY(spmx_relayout(e, &values, &(spmx_layout){.dim[0] = coords->layout.dim[0]}));
    SPMX_TRY(spmx_emit_query_values(e, &queries, values, &values));
    spmx_label_add(&e->reason, "pattern made %s", pattern->constant ? "once" : "in each step");
    SPMX_TRY(spmx_new_like(e, pattern, e->node->type.dtype, result));
    return SPMX_EMIT_PLAIN(e, &adding, result, values, order);
}

SPMX_REGISTER_OP(from_coords, "from_coords", "coords, values, shape: ints", .type = type_from_coords,
                 .expand = expand_from_coords,
                 .summary =
                     "A sparse tensor from [e, rank] coordinates and [e] values. Repeats add up, and a "
                     "row of coords with a -1 is left out. Constant coords give a constant pattern.");
SPMX_REGISTER_GRADIENT(from_coords, "from_coords", "d_values = _at_coords(d_result, coords, shape)");

/* The entry of the block at `coords`, or -1. */
static int64_t find_entry(const spmx_block *block, const int64_t *coords) {
    const int leading = block->rank - 1;
    int64_t row = 0;
    for (int64_t count = block->rows; count > 1; count -= count / 2)
        row += spmx_compare_coords(spmx_row_coords(block, row + count / 2), coords, leading) <= 0 ? count / 2
                                                                                                  : 0;
    if (!block->rows || spmx_compare_coords(spmx_row_coords(block, row), coords, leading))
        return -1;
    const int64_t first = block->row_start[row], end = block->row_start[row + 1];
    const int64_t at = first + spmx_lower_bound(block->columns + first, end - first, coords[leading]);
    return at < end && block->columns[at] == coords[leading] ? at : -1;
}

/* Inputs: the queries and the pattern. */
static spmx_status find_entries(spmx_call *call) {
    const spmx_entries *entries = &((const spmx_query_list *)call->in[0]->values)->entries;
    SPMX_TRY(spmx_block_reserve_values(call->out, entries->count));
    for (int64_t i = 0; i < entries->count; i++)
        ((int64_t *)call->out->values)[i] = find_entry(call->in[1], entries->coords + i * entries->rank);
    return SPMX_OK;
}

/* Inputs: the tensor, and the entries that were found. */
static spmx_status read_entries(spmx_call *call) {
    const int64_t *found = call->in[1]->values, count = call->in[1]->count, zero = 0;
    const size_t size = spmx_dtype_size(call->out->dtype);
    SPMX_TRY(spmx_reserve_answers(call, count));
    for (int64_t i = 0; i < count; i++)
        spmx_copy_element(call->out->values, i, found[i] < 0 ? &zero : call->in[0]->values,
                          spmx_max(found[i], 0), size);
    return SPMX_OK;
}

static spmx_status type_at_coords(const spmx_node *node, spmx_type *result) {
    *result = (spmx_type){node->operands[0]->type.dtype, false, 1, {node->operands[1]->type.shape[0]}};
    return SPMX_OK;
}

static spmx_status expand_at_coords(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind finding = {"find entries", find_entries, SPMX_SHARED},
                                reading = {"read entries", read_entries, 0};
    spmx_value *x = e->operands[0], *coords = e->operands[1], *found = NULL, *answers = NULL;
    spmx_queries queries;
    SPMX_TRY(spmx_keep_layout(e, &x));
    SPMX_TRY(send_coords(e, &coords, x, &queries));
    SPMX_TRY(spmx_new_buffer(e, SPMX_I64, -1, &found));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &finding, &found, queries.arrived, x->pattern));
    SPMX_TRY(spmx_new_answers(e, &queries, x->type.dtype, 1, &answers));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &reading, &answers, x, found));
    SPMX_TRY(spmx_new_value(e, &e->node->type, &(spmx_layout){.dim[0] = coords->layout.dim[0]}, result));
    return spmx_emit_answers(e, &queries, answers, 1, result);
}

/* The value of `x`, sparse floats of that shape, at each row of `coords`. */
SPMX_REGISTER_OP(at_coords, ".at_coords", "x, coords, shape: ints", .type = type_at_coords);
SPMX_REGISTER_SPARSE(at_coords, ".at_coords", expand_at_coords, .priority = 0);
SPMX_REGISTER_GRADIENT(at_coords, ".at_coords", "d_x = from_coords(coords, d_result, shape)");
