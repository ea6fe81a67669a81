/* Sparse @ sparse within one rank, row by row as in Gustavson's method: one step finds the result's pattern
 * and another its values. Both work on the right operand's distinct columns, so nothing is as long as a
 * dimension. A value is summed in the order of the left operand's entries, whatever the threads. */
#include "expanders/sparse/column_set.h"
#include "expanders/sparse/spgemm.h"

#include <string.h>

enum { PRODUCTS_IN_A_TASK = 1 << 16, MOST_UNCOUNTED_PRODUCTS = 1 << 24, ROWS_AHEAD = 4 };

/* A bit set of up to 64 columns of one row of the right operand: bit i stands for column 64 * word + i. */
typedef struct bunch {
    uint64_t bits;
    uint32_t word;
} __attribute__((packed, aligned(4))) bunch;

/* Which row of the right operand each entry of the left one multiplies, and how the work is cut into tasks.
 */
typedef struct links {
    uint32_t *partner; /* by entry of the left operand: its row in the right one, or an empty last row */
    int64_t *start;    /* [rows + 2]: the right operand's row_start, with that empty row */
    int64_t *cuts;     /* [tasks + 1]: the left operand's rows */
    int64_t tasks, products;
    bool has_long_rows;
    spmx_buffer partner_memory, start_memory, cuts_memory;
} links;

static void release_links(void *object) {
    links *l = object;
    spmx_buffer_release(&l->partner_memory);
    spmx_buffer_release(&l->start_memory);
    spmx_buffer_release(&l->cuts_memory);
}

/* The inputs of every step here, in this order; each takes those that exist before it. */
enum { LEFT, RIGHT, LEFT_INDEX, RIGHT_INDEX, LINKS, PATTERN };

/* Whether the sums of a row of the product may be too long for f32, and so run in f64. */
static inline bool is_long(const spmx_block *a, int64_t row) {
    return a->row_start[row + 1] - a->row_start[row] > SPMX_PLAIN_TERMS;
}

static spmx_status link_rows(spmx_call *call) {
    const spmx_block *a = call->in[LEFT], *b = call->in[RIGHT];
    const spmx_column_index *index = call->in[LEFT_INDEX]->values;
    links *l = NULL;
    uint32_t *row_of_column = NULL;
    if (b->rows >= UINT32_MAX)
        return spmx_fail(SPMX_UNSUPPORTED, "one rank has 2^32 rows or more; use more ranks");
    SPMX_TRY(spmx_block_reserve_object(call->out, &l, sizeof *l, release_links));
    SPMX_TRY(SPMX_TAKE(call->scratch, row_of_column, index->count));
    SPMX_TRY(SPMX_RESERVE(&l->partner_memory, l->partner, a->count));
    SPMX_TRY(SPMX_RESERVE(&l->start_memory, l->start, b->rows + 2));
    SPMX_TRY(SPMX_RESERVE(&l->cuts_memory, l->cuts, a->rows + 1));
    memcpy(l->start, b->row_start, (size_t)(b->rows + 1) * sizeof *l->start);
    l->start[b->rows + 1] = b->count;
    for (int64_t i = 0, row = 0; i < index->count; i++) {
        while (row < b->rows && b->row_coords[row] < index->columns[i])
            row++;
        row_of_column[i] =
            (uint32_t)(row < b->rows && b->row_coords[row] == index->columns[i] ? row : b->rows);
    }
    l->tasks = l->products = l->cuts[0] = 0;
    l->has_long_rows = false;
    for (int64_t row = 0, cut_at = 0; row < a->rows; row++) {
        for (int64_t i = a->row_start[row]; i < a->row_start[row + 1]; i++) {
            l->partner[i] = row_of_column[index->of[i]];
            const int64_t *start = l->start + l->partner[i];
            l->products += start[1] - start[0];
        }
        l->has_long_rows |= is_long(a, row);
        if (l->products - cut_at >= PRODUCTS_IN_A_TASK || row + 1 == a->rows) {
            l->cuts[++l->tasks] = row + 1;
            cut_at = l->products;
        }
    }
    return SPMX_OK;
}

typedef struct pattern_work {
    const spmx_block *a;
    const spmx_column_index *columns;
    const links *links;
    bunch *bunches;
    int64_t *bunch_start;  /* like links.start */
    spmx_column_set *sets; /* by thread */
    int64_t *places;       /* by row of `a`: the entries of its product, and then where they start */
    spmx_block *out;
} pattern_work;

static spmx_status make_bunches(pattern_work *w, const spmx_block *b, spmx_scratch *scratch) {
    SPMX_TRY(SPMX_TAKE(scratch, w->bunches, b->count));
    SPMX_TRY(SPMX_TAKE(scratch, w->bunch_start, b->rows + 2));
    int64_t count = 0;
    for (int64_t row = 0; row < b->rows; row++) {
        w->bunch_start[row] = count;
        uint64_t bits = 0;
        uint32_t previous = UINT32_MAX;
        for (int64_t i = b->row_start[row], end = b->row_start[row + 1]; i < end; i++) {
            uint32_t column = w->columns->of[i], word = column / 64;
            count += word != previous;
            bits = (bits & -(uint64_t)(word == previous)) | UINT64_C(1) << column % 64;
            w->bunches[count - 1] = (bunch){bits, previous = word};
        }
    }
    w->bunch_start[b->rows] = w->bunch_start[b->rows + 1] = count;
    return SPMX_OK;
}

/* Puts the columns of one row of the product in the set, and returns the number of words touched. */
static inline int64_t mark_row(const pattern_work *w, const spmx_column_set *set, int64_t row) {
    const uint32_t *partner = w->links->partner;
    uint64_t *bits = set->bits[0];
    uint32_t *touched = set->touched[0];
    int64_t count = 0, last = w->a->count - 1;
    for (int64_t i = w->a->row_start[row], end = w->a->row_start[row + 1]; i < end; i++) {
        const int64_t *start = w->bunch_start + partner[i];
        __builtin_prefetch(w->bunches + w->bunch_start[partner[spmx_min(i + ROWS_AHEAD, last)]]);
        const bunch *next = w->bunches + start[0], *stop = w->bunches + start[1];
        if (count == set->words[0])
            for (; next < stop; next++)
                bits[next->word] |= next->bits;
        for (; next < stop; next++) {
            uint64_t old = bits[next->word];
            touched[count] = next->word;
            count += old == 0;
            bits[next->word] = old | next->bits;
        }
    }
    return count;
}

/* Writes the product of one row from entry `first` of the result, and returns its length. */
static int64_t list_row(const pattern_work *w, const spmx_column_set *set, int64_t row, int64_t first) {
    const int64_t *distinct = w->columns->columns, count = spmx_column_set_drain(set, mark_row(w, set, row));
    int64_t *columns = w->out->columns + first;
    memcpy((uint32_t *)w->out->values + first, set->members, (size_t)count * sizeof *set->members);
    for (int64_t i = 0; i < count; i++)
        columns[i] = distinct[set->members[i]];
    return count;
}

/* Reserves room for all products without counting first. Only the pages that entries fill are touched. */
static spmx_status list_in_order(const pattern_work *w) {
    SPMX_TRY(spmx_begin_rows(w->out, w->a->rows, w->links->products));
    for (int64_t row = 0; row < w->a->rows; row++) {
        w->out->count += list_row(w, w->sets, row, w->out->count);
        spmx_end_row(w->out, &w->a->row_coords[row]);
    }
    return SPMX_OK;
}

static void count_task(void *context, int64_t task, int thread) {
    const pattern_work *w = context;
    for (int64_t row = w->links->cuts[task]; row < w->links->cuts[task + 1]; row++)
        w->places[row] = spmx_column_set_count(&w->sets[thread], mark_row(w, &w->sets[thread], row));
}

static void list_task(void *context, int64_t task, int thread) {
    const pattern_work *w = context;
    for (int64_t row = w->links->cuts[task]; row < w->links->cuts[task + 1]; row++)
        list_row(w, &w->sets[thread], row, w->places[row]);
}

static spmx_status count_and_list(spmx_call *call, pattern_work *w) {
    int64_t count = 0, rows = w->a->rows;
    SPMX_TRY(SPMX_TAKE(call->scratch, w->places, rows));
    spmx_call_parallel(call, w->links->tasks, count_task, w);
    for (int64_t row = 0; row < rows; row++)
        count += w->places[row];
    SPMX_TRY(spmx_begin_rows(w->out, rows, count));
    for (int64_t row = 0; row < rows; row++) {
        int64_t first = w->out->count;
        w->out->count += w->places[row];
        w->places[row] = first;
        spmx_end_row(w->out, &w->a->row_coords[row]);
    }
    spmx_call_parallel(call, w->links->tasks, list_task, w);
    return SPMX_OK;
}

/* The values of the pattern are its entries' places in the right operand's column index. */
static spmx_status find_pattern(spmx_call *call) {
    pattern_work w = {call->in[LEFT], call->in[RIGHT_INDEX]->values, call->in[LINKS]->values,
                      .out = call->out};
    SPMX_TRY(make_bunches(&w, call->in[RIGHT], call->scratch));
    SPMX_TRY(SPMX_TAKE(call->scratch, w.sets, call->threads));
    for (int thread = 0; thread < call->threads; thread++)
        SPMX_TRY(spmx_column_set_take(call->scratch, w.columns->count, &w.sets[thread]));
    bool counts = call->threads > 1 || w.links->products > MOST_UNCOUNTED_PRODUCTS;
    return counts ? count_and_list(call, &w) : list_in_order(&w);
}

typedef struct value_work {
    const spmx_call *call;
    char *sums; /* for each thread, one for each column of the index; all zeros between rows */
    size_t sums_stride;
} value_work;

/* sums[slots[j]] += a[i] * b[j], for j from `first` up to `end`. */
static inline __attribute__((always_inline)) void
add_row(spmx_dtype dtype, void *restrict sums, const void *restrict a, int64_t i, const void *restrict b,
        const uint32_t *restrict slots, int64_t first, int64_t end) {
#pragma GCC unroll 4
    for (int64_t j = first; j < end; j++) {
        if (dtype == SPMX_F32)
            ((float *)sums)[slots[j]] += ((const float *)a)[i] * ((const float *)b)[j];
        else if (dtype == SPMX_F64)
            ((double *)sums)[slots[j]] += ((const double *)a)[i] * ((const double *)b)[j];
        else if (dtype == SPMX_I32)
            ((uint32_t *)sums)[slots[j]] += ((const uint32_t *)a)[i] * ((const uint32_t *)b)[j];
        else
            ((uint64_t *)sums)[slots[j]] += ((const uint64_t *)a)[i] * ((const uint64_t *)b)[j];
    }
}

/* Makes row `out_row` of an f32 product from a long `row`, with sums of f64. */
static __attribute__((noinline)) void multiply_long_row(const spmx_call *call, int64_t row, int64_t out_row,
                                                        double *sums) {
    const spmx_block *a = call->in[LEFT], *out = call->out;
    const uint32_t *slots = ((const spmx_column_index *)call->in[RIGHT_INDEX]->values)->of;
    const uint32_t *out_slots = call->in[PATTERN]->values;
    const links *l = call->in[LINKS]->values;
    const float *b = call->in[RIGHT]->values;
    for (int64_t i = a->row_start[row], end = a->row_start[row + 1]; i < end; i++) {
        const int64_t *start = l->start + l->partner[i];
        const double factor = ((const float *)a->values)[i];
#pragma GCC unroll 4
        for (int64_t j = start[0]; j < start[1]; j++)
            sums[slots[j]] += factor * b[j];
    }
    for (int64_t i = out->row_start[out_row], end = out->row_start[out_row + 1]; i < end; i++) {
        ((float *)out->values)[i] = (float)sums[out_slots[i]];
        sums[out_slots[i]] = 0;
    }
}

static inline __attribute__((always_inline)) void multiply_rows(const spmx_call *call, int64_t task,
                                                                void *sums, spmx_dtype dtype) {
    const size_t size = dtype == SPMX_F32 || dtype == SPMX_I32 ? 4 : 8;
    const spmx_block *a = call->in[LEFT], *b = call->in[RIGHT], *out = call->out;
    const uint32_t *slots = ((const spmx_column_index *)call->in[RIGHT_INDEX]->values)->of;
    const uint32_t *out_slots = call->in[PATTERN]->values;
    const links *l = call->in[LINKS]->values;
    void *values = out->values;
    int64_t out_row = spmx_lower_bound(out->row_coords, out->rows, a->row_coords[l->cuts[task]]);
    for (int64_t row = l->cuts[task]; row < l->cuts[task + 1] && out_row < out->rows; row++) {
        if (out->row_coords[out_row] != a->row_coords[row])
            continue;
        if (dtype == SPMX_F32 && is_long(a, row)) {
            multiply_long_row(call, row, out_row++, sums);
            continue;
        }
        for (int64_t i = a->row_start[row], end = a->row_start[row + 1]; i < end; i++) {
            int64_t ahead = l->start[l->partner[spmx_min(i + ROWS_AHEAD, a->count - 1)]];
            __builtin_prefetch(slots + ahead);
            __builtin_prefetch((const char *)b->values + (size_t)ahead * size);
            const int64_t *start = l->start + l->partner[i];
            add_row(dtype, sums, a->values, i, b->values, slots, start[0], start[1]);
        }
        for (int64_t i = out->row_start[out_row], end = out->row_start[out_row + 1]; i < end; i++) {
            uint32_t slot = out_slots[i];
            spmx_copy_element(values, i, sums, slot, size);
            spmx_copy_element(sums, slot, &(uint64_t){0}, 0, size);
        }
        out_row++;
    }
}

static void multiply_task(void *context, int64_t task, int thread) {
    const value_work *w = context;
    void *sums = w->sums + (size_t)thread * w->sums_stride;
    spmx_dtype dtype = w->call->out->dtype;
    if (dtype == SPMX_F32)
        multiply_rows(w->call, task, sums, SPMX_F32);
    else if (dtype == SPMX_F64)
        multiply_rows(w->call, task, sums, SPMX_F64);
    else if (dtype == SPMX_I32)
        multiply_rows(w->call, task, sums, SPMX_I32);
    else
        multiply_rows(w->call, task, sums, SPMX_I64);
}

static spmx_status find_values(spmx_call *call) {
    const spmx_column_index *columns = call->in[RIGHT_INDEX]->values;
    const links *l = call->in[LINKS]->values;
    size_t bytes =
        (size_t)columns->count * (l->has_long_rows ? sizeof(double) : spmx_dtype_size(call->out->dtype));
    value_work w = {call, NULL, (bytes / SPMX_ALIGNMENT + 1) * SPMX_ALIGNMENT};
    SPMX_TRY(spmx_scratch_take(call->scratch, &w.sums, call->threads, w.sums_stride));
    memset(w.sums, 0, (size_t)call->threads * w.sums_stride);
    spmx_call_parallel(call, l->tasks, multiply_task, &w);
    call->flops = 2 * (double)l->products;
    return SPMX_OK;
}

spmx_status spmx_emit_local_spgemm(spmx_expansion *e, spmx_value *a, spmx_value *b, const spmx_layout *layout,
                                   double entries, spmx_value **result) {
    static const spmx_step_kind linking = {"link rows", link_rows, SPMX_SHARED};
    static const spmx_step_kind pattern = {"spgemm pattern", find_pattern, SPMX_SHARED};
    static const spmx_step_kind values = {"spgemm values", find_values, SPMX_SHARED};
    spmx_value *in[PATTERN + 1] = {a->pattern, b->pattern};
    spmx_type type = e->node->type;
    type.dtype = SPMX_I32;
    SPMX_TRY(spmx_emit_column_index(e, a, &in[LEFT_INDEX]));
    SPMX_TRY(spmx_emit_column_index(e, b, &in[RIGHT_INDEX]));
    SPMX_TRY(spmx_new_object(e, &in[LINKS]));
    SPMX_TRY(spmx_emit(e, &linking, NULL, 0, in, LINKS, &in[LINKS]));
    SPMX_TRY(spmx_new_sparse(e, &type, layout, entries, &in[PATTERN]));
    SPMX_TRY(spmx_emit(e, &pattern, NULL, 0, in, PATTERN, &in[PATTERN]));
    in[LEFT] = a;
    in[RIGHT] = b;
    SPMX_TRY(spmx_new_like(e, in[PATTERN], e->node->type.dtype, result));
    return spmx_emit(e, &values, NULL, 0, in, PATTERN + 1, result);
}
