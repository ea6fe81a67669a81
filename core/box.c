#include "core/box.h"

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

typedef void run_function(spmx_dtype dtype, void *to, const void *from, int64_t count);

static void copy_run(spmx_dtype dtype, void *to, const void *from, int64_t count) {
    memcpy(to, from, (size_t)count * spmx_dtype_size(dtype));
}

static void add_run(spmx_dtype dtype, void *to, const void *from, int64_t count) {
#define ADD(T) _Pragma("omp simd") for (int64_t i = 0; i < count; i++)((T *)to)[i] += ((const T *)from)[i]
    switch (dtype) {
    case SPMX_F32:
        ADD(float);
        break;
    case SPMX_F64:
        ADD(double);
        break;
    case SPMX_I32:
        ADD(uint32_t);
        break;
    default:
        ADD(uint64_t);
    }
#undef ADD
}

static void for_each_run(run_function *run, spmx_dtype dtype, const spmx_box *part, char *to,
                         const spmx_box *to_box, const char *from, const spmx_box *from_box) {
    if (spmx_box_count(part) == 0)
        return;
    spmx_box outer = *part;
    outer.rank = (int)spmx_max(run_start(part, to_box), run_start(part, from_box));
    int64_t length = spmx_product(part->extent + outer.rank, part->rank - outer.rank);
    int64_t size = (int64_t)spmx_dtype_size(dtype), coords[SPMX_MAX_RANK];
    memcpy(coords, part->offset, sizeof coords);
    do
        run(dtype, to + spmx_box_index(to_box, coords) * size, from + spmx_box_index(from_box, coords) * size,
            length);
    while (spmx_box_next(&outer, coords));
}

void spmx_box_copy(spmx_dtype dtype, const spmx_box *part, void *to, const spmx_box *to_box, const void *from,
                   const spmx_box *from_box) {
    for_each_run(copy_run, dtype, part, to, to_box, from, from_box);
}

void spmx_box_add(spmx_dtype dtype, const spmx_box *part, void *to, const spmx_box *to_box, const void *from,
                  const spmx_box *from_box) {
    for_each_run(add_run, dtype, part, to, to_box, from, from_box);
}
