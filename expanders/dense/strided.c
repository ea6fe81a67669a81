/* The local step behind transposes, slices, diagonals and broadcasts. */
#include "expanders/dense/dense.h"

#include <string.h>

/* A transposing task has at least this many rows, so that it reads whole cache lines. */
enum { LEAST_ROWS = 64 };
enum { SHORT_ROW_BYTES = 256, ELEMENTS_IN_A_TURN = 4096 };

/* Each task copies some rows of one plane. A plane is spanned by the last dimension and the dimension
 * `across`. */
typedef struct strided_params {
    int64_t rank, offset, planes, rows, width, task_rows;
    int64_t extent[SPMX_MAX_RANK];     /* 1 in the plane's dimensions */
    int64_t strides[2][SPMX_MAX_RANK]; /* of the input and of the output */
    int64_t across;
    int64_t in_turns; /* whether consecutive tasks take the same rows of different planes */
} strided_params;

static inline __attribute__((always_inline)) void repeat_as(char *to, int64_t count, const char *from,
                                                            size_t size) {
    spmx_string element;
    memcpy(&element, from, size);
    for (int64_t i = 0; i < count; i++)
        memcpy(to + (size_t)i * size, &element, size);
}

static void repeat(char *to, int64_t count, const char *from, size_t size) {
    if (size == 4)
        repeat_as(to, count, from, 4);
    else if (size == 8)
        repeat_as(to, count, from, 8);
    else
        repeat_as(to, count, from, size);
}

static void copy_rows(void *context, int64_t task, int thread) {
    (void)thread;
    const spmx_call *call = context;
    const strided_params *p = call->params;
    int64_t size = (int64_t)spmx_dtype_size(call->out->dtype), each = spmx_divide_up(p->rows, p->task_rows);
    int64_t plane = p->in_turns ? task % p->planes : task / each;
    int64_t first = (p->in_turns ? task / p->planes : task % each) * p->task_rows,
            rows = spmx_min(p->task_rows, p->rows - first), at[2];
    for (int side = 0; side < 2; side++)
        at[side] = spmx_walk_offset((int)p->rank, p->extent, p->strides[side], plane) +
                   first * p->strides[side][p->across];
    const char *from = (const char *)call->in[0]->values + (p->offset + at[0]) * size;
    char *to = (char *)call->out->values + at[1] * size;
    int64_t step = p->strides[0][p->rank - 1], to_stride = p->strides[1][p->across];
    if (step == 0) {
        for (int64_t r = 0; r < rows; r++)
            repeat(to + r * to_stride * size, p->width, from + r * p->strides[0][p->across] * size,
                   (size_t)size);
        return;
    }
    if (step != 1) {
        call->kernels->transpose(to, to_stride, from, step, p->width, rows, (size_t)size);
        return;
    }
    spmx_concat_piece piece = {from, (size_t)(p->width * size), (size_t)(p->strides[0][p->across] * size)};
    call->kernels->concat(to, (size_t)(to_stride * size), &piece, 1, 0, rows);
}

static spmx_status run_strided(spmx_call *call) {
    const strided_params *p = call->params;
    if (call->out->count)
        spmx_call_parallel(call, p->planes * spmx_divide_up(p->rows, p->task_rows), copy_rows, call);
    return SPMX_OK;
}

/* Short rows that stay whole, as when heads are split or joined, share cache lines and pages with those of
 * other planes. So the planes take turns, along the longest dimension. */
static void consider_turns(strided_params *p, size_t size) {
    const int last = (int)p->rank - 1;
    if (last < 2 || p->strides[0][last] != 1 || p->extent[last] * (int64_t)size >= SHORT_ROW_BYTES)
        return;
    p->in_turns = true;
    for (int d = 0; d < last; d++)
        p->across = p->extent[d] > p->extent[p->across] ? d : p->across;
}

spmx_status spmx_emit_strided(spmx_expansion *e, spmx_strided walk, spmx_value *from, spmx_value **to) {
    static const spmx_step_kind kind = {"rearrange", run_strided, 0};
    strided_params p = {.offset = walk.offset};
    int rank = spmx_merge_dimensions((int)walk.rank, walk.extent, &walk.strides, 1, 2), last = rank - 1;
    memcpy(p.extent, walk.extent, sizeof p.extent);
    memcpy(p.strides[0], walk.strides, sizeof walk.strides);
    spmx_row_major(walk.extent, rank, p.strides[1]);
    p.rank = rank;
    p.across = last - 1;
    for (int d = 0; d < last; d++)
        p.across = walk.strides[d] == 1 ? d : p.across;
    consider_turns(&p, spmx_dtype_size(from->type.dtype));
    p.rows = p.extent[p.across];
    p.width = p.extent[last];
    bool contiguous = walk.strides[last] <= 1 || walk.strides[p.across] == 1;
    int64_t task_elements = p.in_turns ? ELEMENTS_IN_A_TURN : SPMX_TASK_ELEMENTS;
    p.task_rows = contiguous ? spmx_max(task_elements / spmx_max(p.width, 1), LEAST_ROWS) : 1;
    p.extent[p.across] = p.extent[last] = 1;
    p.planes = spmx_product(p.extent, rank);
    return SPMX_EMIT(e, &kind, &p, to, from);
}
