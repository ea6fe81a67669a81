#include "expanders/sparse/merge.h"

#include <math.h>

/* The values of a merged pattern: where each entry is in the two operands, counted from 1; 0 if absent. */
typedef struct origin {
    uint32_t in[2];
} origin;

/* The entries of one row that are still to be merged. */
typedef struct span {
    const int64_t *columns;
    int64_t next, end;
} span;

/* Which side has the lower column is unpredictable, so neither of these two loops branches on it. */
static void intersect(span a, span b, spmx_block *out) {
    origin *origins = out->values;
    int64_t *columns = out->columns, count = out->count;
    while (a.next < a.end && b.next < b.end) {
        int64_t left = a.columns[a.next], right = b.columns[b.next];
        columns[count] = left;
        origins[count] = (origin){{(uint32_t)a.next + 1, (uint32_t)b.next + 1}};
        count += left == right;
        a.next += left <= right;
        b.next += right <= left;
    }
    out->count = count;
}

static void unite(span a, span b, spmx_block *out) {
    origin *origins = out->values;
    int64_t *columns = out->columns, count = out->count;
    for (; a.next < a.end && b.next < b.end; count++) {
        int64_t left = a.columns[a.next], right = b.columns[b.next];
        uint32_t in_a = left <= right, in_b = right <= left;
        a.next += in_a;
        b.next += in_b;
        columns[count] = spmx_min(left, right);
        origins[count] = (origin){{(uint32_t)a.next & -in_a, (uint32_t)b.next & -in_b}};
    }
    for (; a.next < a.end; count++) {
        columns[count] = a.columns[a.next++];
        origins[count] = (origin){{(uint32_t)a.next, 0}};
    }
    for (; b.next < b.end; count++) {
        columns[count] = b.columns[b.next++];
        origins[count] = (origin){{0, (uint32_t)b.next}};
    }
    out->count = count;
}

static span take_row(const spmx_block *block, int64_t *row, bool wanted) {
    span s = {block->columns, block->row_start[*row], block->row_start[*row + wanted]};
    *row += wanted;
    return s;
}

static spmx_status merge_patterns(spmx_call *call) {
    const spmx_block *a = call->in[0], *b = call->in[1];
    bool both = *(const spmx_merge *)call->params == SPMX_INTERSECTION;
    if (spmx_max(a->count, b->count) > UINT32_MAX)
        return spmx_fail(SPMX_UNSUPPORTED, "one rank has 2^32 entries or more; use more ranks");
    SPMX_TRY(spmx_begin_rows(call->out, both ? spmx_min(a->rows, b->rows) : a->rows + b->rows,
                             both ? spmx_min(a->count, b->count) : a->count + b->count));
    for (int64_t i = 0, j = 0; i < a->rows || j < b->rows;) {
        int order = i == a->rows ? 1
                    : j == b->rows
                        ? -1
                        : spmx_compare_coords(spmx_row_coords(a, i), spmx_row_coords(b, j), a->rank - 1);
        const int64_t *coords = order <= 0 ? spmx_row_coords(a, i) : spmx_row_coords(b, j);
        span left = take_row(a, &i, order <= 0), right = take_row(b, &j, order >= 0);
        (both ? intersect : unite)(left, right, call->out);
        spmx_end_row(call->out, coords);
    }
    return SPMX_OK;
}

static inline __attribute__((always_inline)) void spread(spmx_call *call, int64_t first, int64_t end,
                                                         size_t size) {
    static const spmx_string zero = {0};
    const origin *origins = call->in[0]->values;
    const char *from = call->in[1]->values;
    void *to = call->out->values;
    int side = *(const int *)call->params;
    for (int64_t i = first; i < end; i++) {
        size_t place = origins[i].in[side];
        const void *sources[] = {&zero, from + (place - (place != 0)) * size};
        spmx_copy_element(to, i, sources[place != 0], 0, size);
    }
}

static void spread_rows(spmx_call *call, int64_t first, int64_t last) {
    const int64_t *start = call->out->row_start;
    if (spmx_dtype_size(call->out->dtype) == 4)
        spread(call, start[first], start[last], 4);
    else if (spmx_dtype_size(call->out->dtype) == 8)
        spread(call, start[first], start[last], 8);
    else
        spread(call, start[first], start[last], spmx_dtype_size(call->out->dtype));
}

static spmx_status spread_values(spmx_call *call) {
    spmx_for_rows(call, call->out, spread_rows);
    return SPMX_OK;
}

static spmx_status emit_spread(spmx_expansion *e, spmx_value *origins, int side, spmx_value **value) {
    static const spmx_step_kind kind = {"spread values", spread_values, SPMX_SHARED};
    spmx_value *operand = *value;
    SPMX_TRY(spmx_new_like(e, origins, operand->type.dtype, value));
    return SPMX_EMIT(e, &kind, &side, value, origins, operand);
}

spmx_status spmx_emit_merge(spmx_expansion *e, spmx_merge merge, spmx_value *pair[2]) {
    static const spmx_step_kind merging = {"merge patterns", merge_patterns, SPMX_SHARED};
    if (pair[0]->pattern == pair[1]->pattern)
        return SPMX_OK;
    spmx_type type = pair[0]->type;
    spmx_factor_map maps[] = {spmx_factors_except(0), spmx_factors_except(0)};
    spmx_layout layout;
    SPMX_TRY(spmx_align(e, pair, maps, 2, &type, maps, &layout));
    if (pair[0]->pattern == pair[1]->pattern)
        return SPMX_OK;
    double entries =
        merge == SPMX_UNION ? pair[0]->entries + pair[1]->entries : fmin(pair[0]->entries, pair[1]->entries);
    spmx_value *merged = NULL;
    type.dtype = SPMX_I64;
    SPMX_TRY(spmx_new_sparse(e, &type, &layout, entries, &merged));
    SPMX_TRY(SPMX_EMIT(e, &merging, &merge, &merged, pair[0]->pattern, pair[1]->pattern));
    SPMX_TRY(emit_spread(e, merged, 0, &pair[0]));
    return emit_spread(e, merged, 1, &pair[1]);
}

/* Inputs: the mask's pattern, which is the output's too, and the other one. */
static spmx_status locate_entries(spmx_call *call) {
    const spmx_block *mask = call->in[0], *other = call->in[1];
    origin *origins = call->out->values;
    if (other->count > UINT32_MAX)
        return spmx_fail(SPMX_UNSUPPORTED, "one rank has 2^32 entries or more; use more ranks");
    for (int64_t i = 0, j = 0; i < mask->rows;) {
        int order = j == other->rows ? -1
                                     : spmx_compare_coords(spmx_row_coords(mask, i),
                                                           spmx_row_coords(other, j), mask->rank - 1);
        span a = take_row(mask, &i, order <= 0), b = take_row(other, &j, order >= 0);
        while (a.next < a.end && b.next < b.end) {
            int64_t left = a.columns[a.next], right = b.columns[b.next];
            origins[a.next] = (origin){{0, ((uint32_t)b.next + 1) & -(uint32_t)(left == right)}};
            a.next += left <= right;
            b.next += right <= left;
        }
        for (; a.next < a.end; a.next++)
            origins[a.next] = (origin){{0, 0}};
    }
    return SPMX_OK;
}

spmx_status spmx_emit_onto_pattern(spmx_expansion *e, spmx_value *mask, spmx_value **value) {
    static const spmx_step_kind locating = {"locate entries", locate_entries, SPMX_SHARED};
    spmx_value *origins = NULL;
    if (mask->pattern == (*value)->pattern)
        return SPMX_OK;
    SPMX_TRY(spmx_new_like(e, mask, SPMX_I64, &origins));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &locating, &origins, mask->pattern, (*value)->pattern));
    return emit_spread(e, origins, 1, value);
}
