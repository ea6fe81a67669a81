/* Rectangular parts of a tensor, and copies between row-major arrays that hold them. */
#ifndef SPMX_CORE_BOX_H
#define SPMX_CORE_BOX_H

#include "core/type.h"

typedef struct spmx_box {
    int rank;
    int64_t offset[SPMX_MAX_RANK];
    int64_t extent[SPMX_MAX_RANK];
} spmx_box;

spmx_box spmx_whole_box(const spmx_type *type);
spmx_box spmx_block_box(const spmx_block *block);
spmx_box spmx_box_intersect(const spmx_box *a, const spmx_box *b);

static inline int64_t spmx_box_count(const spmx_box *box) {
    return spmx_product(box->extent, box->rank);
}

/* The position of the element at `coords` in a row-major array of `box`. */
static inline int64_t spmx_box_index(const spmx_box *box, const int64_t *coords) {
    int64_t index = 0;
    for (int d = 0; d < box->rank; d++)
        index = index * box->extent[d] + coords[d] - box->offset[d];
    return index;
}

/* Steps `coords` to the next element of the box in row-major order; false once they wrap to the first. */
static inline bool spmx_box_next(const spmx_box *box, int64_t *coords) {
    for (int d = box->rank - 1; d >= 0; d--) {
        if (++coords[d] < box->offset[d] + box->extent[d])
            return true;
        coords[d] = box->offset[d];
    }
    return false;
}

/* Whether `part` is one unbroken run in a row-major array of `whole`. */
bool spmx_box_is_run(const spmx_box *part, const spmx_box *whole);

/* to[i] = the reduction of to[i] and from[i], for a dtype that computes. */
void spmx_combine(spmx_dtype dtype, spmx_reduction how, void *to, const void *from, int64_t count);

/* Copy or combine the elements of `part`, which lies in both boxes. */
void spmx_box_copy(spmx_dtype dtype, const spmx_box *part, void *to, const spmx_box *to_box, const void *from,
                   const spmx_box *from_box);
void spmx_box_combine(spmx_dtype dtype, spmx_reduction how, const spmx_box *part, void *to,
                      const spmx_box *to_box, const void *from, const spmx_box *from_box);

#endif
