/* What the dense forms of ops share. */
#ifndef SPMX_EXPANDERS_DENSE_DENSE_H
#define SPMX_EXPANDERS_DENSE_DENSE_H

#include "expanders/sharding/factors.h"

/* Elements that make a task of some tens of microseconds. */
enum { SPMX_TASK_ELEMENTS = 1 << 16 };

/* Refuse a node unless its operands have one dtype; and unless that computes, or is f32 or f64. */
spmx_status spmx_check_one_dtype(const spmx_node *node);
spmx_status spmx_check_computes(const spmx_node *node, bool floats_only);
/* NumPy's rule for one dimension: widens `*size` to `other`, or says that they do not broadcast. */
bool spmx_broadcast_size(int64_t *size, int64_t other);

/* The type that the node's dense form gives. */
spmx_type spmx_dense_type(const spmx_node *node);
/* Maps dimension d to factor d, except that the dimensions in the bit set `whole` may not be split. See
 * expanders/sharding/factors.h. */
spmx_factor_map spmx_factors_except(unsigned whole);
/* Maps each dimension of the operand to the factor of the result's dimension that it lines up with. One that
 * is broadcast stays whole. */
spmx_factor_map spmx_broadcast_factors(const spmx_type *operand, const spmx_type *result);

/* Shards a dense op: chooses the layouts from the factors, converts e->operands to them, and creates the
 * result's value. The op then only has to emit the local steps that compute it from each rank's blocks. */
spmx_status spmx_lay_out(spmx_expansion *e, const spmx_factor_map *maps, const spmx_factor_map *result_map,
                         spmx_value **result);
/* For an op that takes its operand in any layout: if the value's layout is still open, fixes it as the
 * default. */
spmx_status spmx_keep_layout(spmx_expansion *e, spmx_value **value);
spmx_status spmx_emit_zeros(spmx_expansion *e, const spmx_layout *layout, spmx_value **result);

/* The extents of this rank's block. */
static inline const int64_t *spmx_extents(const spmx_value *value) {
    return value->block.extent;
}

/* The strides of a row-major array. */
void spmx_row_major(const int64_t *extent, int rank, int64_t *strides);
/* Simplifies a loop nest over `count` strided arrays: drops dimensions of extent 1, and merges neighbouring
 * dimensions that are contiguous in every array. At least `least` remain, padded in front. Returns the new
 * rank. */
int spmx_merge_dimensions(int rank, int64_t *extent, int64_t (*strides)[SPMX_MAX_RANK], int count, int least);

/* Where position `index` of a row-major walk lies in an array with these strides. */
static inline int64_t spmx_walk_offset(int rank, const int64_t *extent, const int64_t *strides,
                                       int64_t index) {
    int64_t offset = 0;
    for (int d = rank - 1; d >= 0 && index; d--) {
        offset += index % extent[d] * strides[d];
        index /= extent[d];
    }
    return offset;
}

/* A row-major array whose elements lie anywhere in another: a transpose, a slice, a diagonal or a broadcast.
 */
typedef struct spmx_strided {
    int64_t rank, offset;
    int64_t extent[SPMX_MAX_RANK], strides[SPMX_MAX_RANK];
} spmx_strided;

spmx_status spmx_emit_strided(spmx_expansion *e, spmx_strided walk, spmx_value *from, spmx_value **to);

/* Local products [m, k] @ [k, n], one for each position in `batch`, into a row-major [batch..., m, n]. */
typedef struct spmx_products {
    int64_t m, k, n;
    int64_t a_stride, b_stride; /* between rows as stored */
    int32_t transpose_a, transpose_b;
    int64_t batch_rank, batch[SPMX_MAX_RANK];
    int64_t next[2][SPMX_MAX_RANK]; /* the strides of `a` and of `b` along the batch */
} spmx_products;

/* `one_b` says that all products have the same `b`, on every rank. */
spmx_status spmx_emit_products(spmx_expansion *e, spmx_products shape, spmx_value *a, spmx_value *b,
                               bool one_b, spmx_value **result);

#endif
