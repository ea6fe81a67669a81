/* The CBLAS library that multiplies large dense matrices, kept on spmx's own threads. */
#ifndef SPMX_KERNELS_BLAS_H
#define SPMX_KERNELS_BLAS_H

#include "kernels/kernels.h"

/* The width of the vectors that the library uses on this processor. */
int spmx_blas_vector_bytes(void);
/* Whether the library's interface can express the product. */
bool spmx_blas_takes(spmx_dtype dtype, const spmx_matmul *product);
/* Computes on the calling thread, under a claim. */
void spmx_blas_multiply(spmx_dtype dtype, const spmx_matmul *product);

/* Ends the library's own pool of threads, which is safe only if no other thread is using the library. */
void spmx_blas_end_threads(void);

/* OpenBLAS maps a buffer for each thread that is inside it, and tries for ever if a limit such as `ulimit -v`
 * refuses one. So a step first claims room: `*granted` threads, from 1 to `wanted`, may then multiply at once
 * until the step returns the claim. While there are claims the library does without its own pool, and after
 * them it has the caller's setting again. */
spmx_status spmx_blas_claim(int wanted, int *granted);
void spmx_blas_return_claim(int granted);

#endif
