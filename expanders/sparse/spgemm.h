/* The parts of the product of two sparse matrices. */
#ifndef SPMX_EXPANDERS_SPARSE_SPGEMM_H
#define SPMX_EXPANDERS_SPARSE_SPGEMM_H

#include "expanders/sparse/sparse.h"

/* The distinct columns of a sparse block. */
typedef struct spmx_column_index {
    int64_t count;
    int64_t *columns; /* [count], ascending */
    uint32_t *of;     /* by entry: where its column is in `columns` */
    spmx_buffer columns_memory, of_memory;
} spmx_column_index;

/* `*index` is an object, the spmx_column_index of the value's pattern. */
spmx_status spmx_emit_column_index(spmx_expansion *e, spmx_value *value, spmx_value **index);

/* Replaces the matrix `*b` by one whose rows are not cut, and of which each rank holds only those that its
 * column index `index` has. Its pattern is constant if those of `*b` and `index` are. */
spmx_status spmx_emit_ghost_matrix(spmx_expansion *e, spmx_value *index, spmx_value **b);
/* A new value of the node's dtype with the pattern of `matrix`, to be summed over `axes`. Ranks along those
 * may hold different rows, as they do of a ghost matrix, so the pattern is partial too. */
spmx_status spmx_new_partial_like(spmx_expansion *e, spmx_value *matrix, spmx_axes axes, spmx_value **result);

/* The node's result under `layout`, from the rows of `b` that each rank holds. */
spmx_status spmx_emit_local_spgemm(spmx_expansion *e, spmx_value *a, spmx_value *b, const spmx_layout *layout,
                                   double entries, spmx_value **result);

/* For each entry (i, j) of `mask`, the dot product of row i of `a` and row j of `b`, which this rank holds.
 * Both results have the mask's pattern. `met` may be NULL; it is a u8 that says whether the sum has any term.
 */
spmx_status spmx_emit_sparse_dots(spmx_expansion *e, spmx_value *mask, spmx_value *a, spmx_value *b,
                                  spmx_value **sums, spmx_value **met);

#endif
