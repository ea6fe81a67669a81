#include "core/box.h"

#include <math.h>
#include <string.h>

spmx_box spmx_whole_box(const spmx_type *type) {
    spmx_box box = {.rank = type->rank};
    memcpy(box.extent, type->shape, (size_t)type->rank * sizeof *box.extent);
    return box;
}

spmx_box spmx_block_box(const spmx_block *block) {
    spmx_box box = {.rank = block->rank};
    memcpy(box.offset, block->offset, sizeof box.offset);
    memcpy(box.extent, block->extent, sizeof box.extent);
    return box;
}

spmx_box spmx_box_intersect(const spmx_box *a, const spmx_box *b) {
    spmx_box both = {.rank = a->rank};
    for (int d = 0; d < a->rank; d++) {
        int64_t end = spmx_min(a->offset[d] + a->extent[d], b->offset[d] + b->extent[d]);
        both.offset[d] = spmx_max(a->offset[d], b->offset[d]);
        both.extent[d] = spmx_max(end - both.offset[d], 0);
    }
    return both;
}

/* In a row-major array of `whole`, `part` lies in contiguous runs. Returns the first dimension that a run
 * spans. */
static int run_start(const spmx_box *part, const spmx_box *whole) {
    int d = part->rank - 1;
    while (d > 0 && part->extent[d] == whole->extent[d])
        d--;
    return d < 0 ? 0 : d;
}

bool spmx_box_is_run(const spmx_box *part, const spmx_box *whole) {
    return spmx_product(part->extent, run_start(part, whole)) <= 1;
}

typedef void run_function(spmx_dtype dtype, spmx_reduction how, void *to, const void *from, int64_t count);

static void copy_run(spmx_dtype dtype, spmx_reduction how, void *to, const void *from, int64_t count) {
    (void)how;
    memcpy(to, from, (size_t)count * spmx_dtype_size(dtype));
}

/* Sets each `a` of `to` to an expression of it and of the `b` of `from`. */
#define EACH(T, expression)                                                                                  \
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++) {                                                \
        T a = ((T *)to)[i], b = ((const T *)from)[i];                                                        \
        ((T *)to)[i] = (expression);                                                                         \
    }

/* Integers are added as the unsigned `Sum`, so that they wrap. */
#define DEFINE_COMBINE(name, T, Sum, b_is_nan)                                                               \
    static void name(spmx_reduction how, void *to, const void *from, int64_t count) {                        \
        if (how == SPMX_REDUCE_SUM) {                                                                        \
            EACH(Sum, a + b)                                                                                 \
        } else if (how == SPMX_REDUCE_MIN) {                                                                 \
            EACH(T, b < a || (b_is_nan) ? b : a)                                                             \
        } else {                                                                                             \
            EACH(T, b > a || (b_is_nan) ? b : a)                                                             \
        }                                                                                                    \
    }

DEFINE_COMBINE(combine_f32, float, float, isnan(b))
DEFINE_COMBINE(combine_f64, double, double, isnan(b))
DEFINE_COMBINE(combine_i32, int32_t, uint32_t, false)
DEFINE_COMBINE(combine_i64, int64_t, uint64_t, false)

void spmx_combine(spmx_dtype dtype, spmx_reduction how, void *to, const void *from, int64_t count) {
    (dtype == SPMX_F32   ? combine_f32
     : dtype == SPMX_F64 ? combine_f64
     : dtype == SPMX_I32 ? combine_i32
                         : combine_i64)(how, to, from, count);
}

static void for_each_run(run_function *run, spmx_dtype dtype, spmx_reduction how, const spmx_box *part,
                         char *to, const spmx_box *to_box, const char *from, const spmx_box *from_box) {
    if (spmx_box_count(part) == 0)
        return;
    spmx_box outer = *part;
    outer.rank = (int)spmx_max(run_start(part, to_box), run_start(part, from_box));
    int64_t length = spmx_product(part->extent + outer.rank, part->rank - outer.rank);
    int64_t size = (int64_t)spmx_dtype_size(dtype), coords[SPMX_MAX_RANK];
    memcpy(coords, part->offset, sizeof coords);
    do
        run(dtype, how, to + spmx_box_index(to_box, coords) * size,
            from + spmx_box_index(from_box, coords) * size, length);
    while (spmx_box_next(&outer, coords));
}

void spmx_box_copy(spmx_dtype dtype, const spmx_box *part, void *to, const spmx_box *to_box, const void *from,
                   const spmx_box *from_box) {
    for_each_run(copy_run, dtype, SPMX_REDUCE_SUM, part, to, to_box, from, from_box);
}

void spmx_box_combine(spmx_dtype dtype, spmx_reduction how, const spmx_box *part, void *to,
                      const spmx_box *to_box, const void *from, const spmx_box *from_box) {
    for_each_run(spmx_combine, dtype, how, part, to, to_box, from, from_box);
}
