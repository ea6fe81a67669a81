/* Dot products of sparse rows, one for each entry of a mask, within one rank.
 *
 * The longer row of each pair is scattered into an array by column, once for all the pairs that it is the
 * longer of, and the shorter row looks its columns up there. So a pair costs the length of its shorter row,
 * and a hub costs no more than its neighbours do. Terms are added by ascending column, whichever row is the
 * longer. */
#include "expanders/sparse/spgemm.h"
#include "kernels/segments.h"

#include <string.h>

enum { LOOKUPS_IN_A_TASK = 1 << 18, PAIRS_AHEAD = 4, RUN = 512 };

/* The inputs of the step that makes the pairs. */
enum { MASK, LEFT, RIGHT, MASK_INDEX, LEFT_INDEX, RIGHT_INDEX, INPUT_COUNT };

/* Rows and entries are numbered through those of the left operand, and then on through the right one's. */
typedef struct pairs {
    spmx_segments of_row; /* the mask's entries, by their longer row; last come those that lack a row */
    uint32_t *shorter;    /* the other row of each, in that order */
    int64_t *start;       /* by row, and one more */
    uint32_t *slots;      /* by entry: the place of its column in the right operand's index, or `width` - 1 */
    int64_t *cuts;        /* [tasks + 1]: longer rows */
    int64_t left_rows, left_count, width, tasks, lookups;
    spmx_buffer shorter_memory, start_memory, slots_memory, cuts_memory;
} pairs;

static void release_pairs(void *object) {
    pairs *p = object;
    spmx_segments_release(&p->of_row);
    spmx_buffer_release(&p->shorter_memory);
    spmx_buffer_release(&p->start_memory);
    spmx_buffer_release(&p->slots_memory);
    spmx_buffer_release(&p->cuts_memory);
}

static inline int64_t length_of(const pairs *p, int64_t row) {
    return p->start[row + 1] - p->start[row];
}

/* The place of each of `wanted` among `known`, or `known_count` if it is not there. Both ascend. */
static spmx_status find_each(spmx_scratch *scratch, const int64_t *wanted, int64_t count,
                             const int64_t *known, int64_t known_count, uint32_t **places) {
    SPMX_TRY(SPMX_TAKE(scratch, *places, count));
    for (int64_t i = 0, at = 0; i < count; i++) {
        while (at < known_count && known[at] < wanted[i])
            at++;
        (*places)[i] = (uint32_t)(at < known_count && known[at] == wanted[i] ? at : known_count);
    }
    return SPMX_OK;
}

static spmx_status number_rows(const spmx_call *call, pairs *p) {
    const spmx_block *a = call->in[LEFT], *b = call->in[RIGHT];
    const spmx_column_index *left = call->in[LEFT_INDEX]->values, *right = call->in[RIGHT_INDEX]->values;
    uint32_t *slot_of = NULL;
    SPMX_TRY(spmx_check_local_rows(a->rows + b->rows + 1));
    SPMX_TRY(SPMX_RESERVE(&p->start_memory, p->start, a->rows + b->rows + 1));
    SPMX_TRY(SPMX_RESERVE(&p->slots_memory, p->slots, a->count + b->count));
    SPMX_TRY(find_each(call->scratch, left->columns, left->count, right->columns, right->count, &slot_of));
    p->left_rows = a->rows;
    p->left_count = a->count;
    p->width = right->count + 1;
    for (int64_t row = 0; row < a->rows; row++)
        p->start[row] = a->row_start[row];
    for (int64_t row = 0; row < b->rows; row++)
        p->start[a->rows + row] = a->count + b->row_start[row];
    p->start[a->rows + b->rows] = a->count + b->count;
    for (int64_t i = 0; i < a->count; i++)
        p->slots[i] = slot_of[left->of[i]];
    for (int64_t i = 0; i < b->count; i++)
        p->slots[a->count + i] = right->of[i];
    return SPMX_OK;
}

static spmx_status group_entries(const spmx_call *call, pairs *p) {
    const spmx_block *mask = call->in[MASK], *a = call->in[LEFT], *b = call->in[RIGHT];
    const spmx_column_index *index = call->in[MASK_INDEX]->values;
    const uint32_t none = (uint32_t)(a->rows + b->rows);
    uint32_t *left_rows = NULL, *right_rows = NULL, *longer = NULL, *shorter = NULL;
    SPMX_TRY(find_each(call->scratch, mask->row_coords, mask->rows, a->row_coords, a->rows, &left_rows));
    SPMX_TRY(find_each(call->scratch, index->columns, index->count, b->row_coords, b->rows, &right_rows));
    SPMX_TRY(SPMX_TAKE(call->scratch, longer, mask->count));
    SPMX_TRY(SPMX_TAKE(call->scratch, shorter, mask->count));
    for (int64_t row = 0; row < mask->rows; row++)
        for (int64_t i = mask->row_start[row]; i < mask->row_start[row + 1]; i++) {
            uint32_t left = left_rows[row], right = (uint32_t)a->rows + right_rows[index->of[i]];
            bool lacks = left == a->rows || right == none;
            bool swaps = !lacks && length_of(p, left) < length_of(p, right);
            longer[i] = lacks ? none : swaps ? right : left;
            shorter[i] = lacks ? 0 : swaps ? left : right;
        }
    SPMX_TRY(spmx_segments_group(&p->of_row, (int64_t)none + 1, longer, mask->count));
    SPMX_TRY(SPMX_RESERVE(&p->shorter_memory, p->shorter, mask->count + PAIRS_AHEAD));
    for (int64_t i = 0; i < mask->count + PAIRS_AHEAD; i++)
        p->shorter[i] = i < mask->count ? shorter[p->of_row.source[i]] : 0;
    return SPMX_OK;
}

static spmx_status pair_rows(spmx_call *call) {
    pairs *p = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &p, sizeof *p, release_pairs));
    SPMX_TRY(number_rows(call, p));
    SPMX_TRY(group_entries(call, p));
    int64_t rows = p->of_row.count - 1;
    SPMX_TRY(SPMX_RESERVE(&p->cuts_memory, p->cuts, rows + 1));
    p->tasks = p->lookups = p->cuts[0] = 0;
    for (int64_t row = 0, cut_at = 0; row < rows; row++) {
        for (int64_t i = p->of_row.start[row]; i < p->of_row.start[row + 1]; i++)
            p->lookups += length_of(p, p->shorter[i]);
        if (p->lookups - cut_at >= LOOKUPS_IN_A_TASK || row + 1 == rows) {
            p->cuts[++p->tasks] = row + 1;
            cut_at = p->lookups;
        }
    }
    return SPMX_OK;
}

typedef struct dots {
    const pairs *pairs;
    const void *values[2]; /* of the two operands */
    spmx_block *out;
    uint8_t *marks; /* for each thread, by slot: whether the longer row has that column; zeros between rows */
    char *scattered; /* the same, its values */
    int64_t stride;  /* between threads, in slots */
} dots;

/* Floats are added in f64, so that a long sum of f32 loses nothing. Integers wrap. */
typedef union total {
    double real;
    uint64_t integer;
} total;

static inline __attribute__((always_inline)) void add_term(spmx_dtype dtype, total *sum, const void *a,
                                                           int64_t i, const void *b, int64_t j) {
    if (dtype == SPMX_F32)
        sum->real += (double)((const float *)a)[i] * ((const float *)b)[j];
    else if (dtype == SPMX_F64)
        sum->real += ((const double *)a)[i] * ((const double *)b)[j];
    else if (dtype == SPMX_I32)
        sum->integer += (uint64_t)((const uint32_t *)a)[i] * ((const uint32_t *)b)[j];
    else
        sum->integer += ((const uint64_t *)a)[i] * ((const uint64_t *)b)[j];
}

static inline const char *values_of(const dots *d, int64_t row, size_t size) {
    bool right = row >= d->pairs->left_rows;
    return (const char *)d->values[right] +
           (size_t)(d->pairs->start[row] - (right ? d->pairs->left_count : 0)) * size;
}

/* Which columns match is unpredictable, so they are first listed without a branch. */
static inline __attribute__((always_inline)) void dot(const dots *d, int64_t row, const uint8_t *marks,
                                                      const void *scattered, int64_t entry, spmx_dtype dtype,
                                                      size_t size) {
    const uint32_t *slots = d->pairs->slots + d->pairs->start[row];
    const char *values = values_of(d, row, size);
    total sum = {0};
    for (int64_t left = length_of(d->pairs, row); left > 0; left -= RUN, slots += RUN, values += RUN * size) {
        uint32_t matches[RUN];
        int64_t count = 0, length = spmx_min(left, RUN);
#pragma GCC unroll 4
        for (int64_t i = 0; i < length; i++) {
            matches[count] = (uint32_t)i;
            count += marks[slots[i]];
        }
        for (int64_t i = 0; i < count; i++)
            add_term(dtype, &sum, scattered, slots[matches[i]], values, matches[i]);
    }
    if (dtype == SPMX_F32)
        ((float *)d->out->values)[entry] = (float)sum.real;
    else if (dtype == SPMX_I32)
        ((uint32_t *)d->out->values)[entry] = (uint32_t)sum.integer;
    else
        ((total *)d->out->values)[entry] = sum;
}

static inline bool meets(const pairs *p, int64_t row, const uint8_t *marks) {
    for (int64_t i = p->start[row], end = p->start[row + 1]; i < end; i++)
        if (marks[p->slots[i]])
            return true;
    return false;
}

/* With the dtype u8, it only finds whether the rows have a column in common. */
static inline __attribute__((always_inline)) void do_rows(const dots *d, int64_t task, int thread,
                                                          spmx_dtype dtype) {
    const pairs *p = d->pairs;
    const size_t size = dtype == SPMX_F32 || dtype == SPMX_I32 ? 4 : 8;
    uint8_t *marks = d->marks + thread * d->stride;
    char *scattered = d->scattered + (size_t)(thread * d->stride) * size;
    for (int64_t row = p->cuts[task]; row < p->cuts[task + 1]; row++) {
        const int64_t first = p->of_row.start[row], end = p->of_row.start[row + 1];
        const int64_t length = first < end ? length_of(p, row) : 0;
        const uint32_t *slots = p->slots + p->start[row];
        for (int64_t i = 0; i < length; i++) {
            marks[slots[i]] = 1;
            if (dtype != SPMX_U8)
                spmx_copy_element(scattered, slots[i], values_of(d, row, size), i, size);
        }
        for (int64_t i = first; i < end; i++) {
            __builtin_prefetch(p->slots + p->start[p->shorter[i + PAIRS_AHEAD]]);
            if (dtype == SPMX_U8)
                ((uint8_t *)d->out->values)[p->of_row.source[i]] = meets(p, p->shorter[i], marks);
            else
                dot(d, p->shorter[i], marks, scattered, p->of_row.source[i], dtype, size);
        }
        for (int64_t i = 0; i < length; i++)
            marks[slots[i]] = 0;
    }
}

static void run_task(void *context, int64_t task, int thread) {
    const dots *d = context;
    spmx_dtype dtype = d->out->dtype;
    if (dtype == SPMX_U8)
        do_rows(d, task, thread, SPMX_U8);
    else if (dtype == SPMX_F32)
        do_rows(d, task, thread, SPMX_F32);
    else if (dtype == SPMX_F64)
        do_rows(d, task, thread, SPMX_F64);
    else if (dtype == SPMX_I32)
        do_rows(d, task, thread, SPMX_I32);
    else
        do_rows(d, task, thread, SPMX_I64);
}

/* Inputs: the pairs and, if values are wanted, the two operands. */
static spmx_status run_dots(spmx_call *call) {
    const pairs *p = call->in[0]->values;
    dots d = {p, .out = call->out, .stride = (p->width / SPMX_ALIGNMENT + 1) * SPMX_ALIGNMENT};
    if (!call->out->count)
        return SPMX_OK;
    for (int i = 1; i < call->input_count; i++)
        d.values[i - 1] = call->in[i]->values;
    SPMX_TRY(SPMX_TAKE(call->scratch, d.marks, call->threads * d.stride));
    SPMX_TRY(spmx_scratch_take(call->scratch, &d.scattered, call->threads * d.stride, sizeof(total)));
    memset(d.marks, 0, (size_t)(call->threads * d.stride));
    memset(call->out->values, 0, (size_t)call->out->count * spmx_dtype_size(call->out->dtype));
    spmx_call_parallel(call, p->tasks, run_task, &d);
    call->flops = call->input_count > 1 ? (double)p->lookups : 0;
    return SPMX_OK;
}

spmx_status spmx_emit_sparse_dots(spmx_expansion *e, spmx_value *mask, spmx_value *a, spmx_value *b,
                                  spmx_value **sums, spmx_value **met) {
    static const spmx_step_kind pairing = {"pair rows", pair_rows, SPMX_SHARED},
                                meeting = {"find common columns", run_dots, SPMX_SHARED},
                                summing = {"sparse dot products", run_dots, SPMX_SHARED};
    spmx_value *in[INPUT_COUNT] = {mask->pattern, a->pattern, b->pattern}, *paired = NULL;
    for (int i = MASK; i <= RIGHT; i++)
        SPMX_TRY(spmx_emit_column_index(e, in[i], &in[MASK_INDEX + i]));
    SPMX_TRY(spmx_new_object(e, &paired));
    SPMX_TRY(spmx_emit(e, &pairing, NULL, 0, in, INPUT_COUNT, &paired));
    if (met) {
        SPMX_TRY(spmx_new_like(e, mask, SPMX_U8, met));
        SPMX_TRY(SPMX_EMIT_PLAIN(e, &meeting, met, paired));
    }
    SPMX_TRY(spmx_new_like(e, mask, a->type.dtype, sums));
    return SPMX_EMIT_PLAIN(e, &summing, sums, paired, a, b);
}
