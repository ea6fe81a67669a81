/* Chooses between the CBLAS library and our own product. */
#include "kernels/blas.h"

/* A BLAS packs both operands, which pays only if each element is then used many times. */
static bool blas_is_faster(const spmx_kernels *kernels, const spmx_matmul *p) {
    if (kernels->vector_bytes == 16)
        return p->m > 1 && p->n > 1 && (double)p->m * (double)p->k * (double)p->n > 4096;
    return spmx_min(p->m, p->n) > 512 && p->k > 256 && spmx_blas_vector_bytes() >= kernels->vector_bytes;
}

bool spmx_matmul_uses_blas(const spmx_kernels *kernels, spmx_dtype dtype, const spmx_matmul *product) {
    return blas_is_faster(kernels, product) && spmx_blas_takes(dtype, product);
}

void spmx_matmul_run(const spmx_kernels *kernels, spmx_dtype dtype, const spmx_matmul *product) {
    if (product->first < product->last && spmx_matmul_uses_blas(kernels, dtype, product))
        spmx_blas_multiply(dtype, product);
    else
        kernels->matmul[dtype](product);
}

int64_t spmx_matmul_packed_bytes(const spmx_kernels *kernels, spmx_dtype dtype, const spmx_matmul *product) {
    if (!kernels->pack_b[dtype] || kernels->vector_bytes == 16 || product->n < 2)
        return 0;
    int64_t row_bytes = product->n * (int64_t)spmx_dtype_size(dtype), unit = kernels->vector_bytes;
    return product->k * ((row_bytes + unit - 1) / unit * unit);
}
