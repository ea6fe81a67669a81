/* The transpose of a sparse matrix, by a counting sort of its entries. */
#ifndef SPMX_EXPANDERS_SPARSE_TRANSPOSE_MATRIX_H
#define SPMX_EXPANDERS_SPARSE_TRANSPOSE_MATRIX_H

#include "core/block.h"

/* Time and memory follow the entries and the columns of `in`. */
spmx_status spmx_transpose_matrix(const spmx_block *in, spmx_block *out, spmx_scratch *scratch);

#endif
