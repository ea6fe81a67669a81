/* Chooses between OpenBLAS and our own product. */
#include "kernels/kernels.h"

#include <cblas.h>
#include <limits.h>
#include <strings.h>

/* The vectors that OpenBLAS uses here. On an x86 processor newer than itself it falls back to SSE. */
static int openblas_vector_bytes(void) {
    static const struct {
        const char *name;
        int bytes;
    } cores[] = {{"Haswell", 32}, {"Zen", 32}, {"SkylakeX", 64}, {"Cooperlake", 64}, {"SapphireRapids", 64}};
    const char *name = openblas_get_corename();
    for (size_t i = 0; i < sizeof cores / sizeof *cores; i++)
        if (strcasecmp(name, cores[i].name) == 0)
            return cores[i].bytes;
    return 16;
}

/* OpenBLAS packs both operands, which pays only if each element is then used many times. */
static bool openblas_is_faster(const spmx_kernels *kernels, const spmx_matmul *p) {
    if (kernels->vector_bytes == 16)
        return p->m > 1 && p->n > 1 && (double)p->m * (double)p->k * (double)p->n > 4096;
    return spmx_min(p->m, p->n) > 512 && p->k > 256 && openblas_vector_bytes() >= kernels->vector_bytes;
}

static bool openblas_can(spmx_dtype dtype, const spmx_matmul *p) {
    int64_t size = spmx_max(p->m, spmx_max(p->k, p->n));
    int64_t stride = spmx_max(p->a_stride, spmx_max(p->b_stride, p->c_stride));
    bool rows_are_apart = p->a_stride >= (p->transpose_a ? p->m : p->k) &&
                          p->b_stride >= (p->transpose_b ? p->k : p->n) && p->c_stride >= p->n;
    return spmx_dtype_is_float(dtype) && !p->packed_b && rows_are_apart && spmx_max(size, stride) <= INT_MAX;
}

static void run_openblas(spmx_dtype dtype, const spmx_matmul *p) {
    enum CBLAS_TRANSPOSE a_form = p->transpose_a ? CblasTrans : CblasNoTrans;
    enum CBLAS_TRANSPOSE b_form = p->transpose_b ? CblasTrans : CblasNoTrans;
    int m = (int)(p->last - p->first), n = (int)p->n, k = (int)p->k;
    if (openblas_get_num_threads() != 1)
        openblas_set_num_threads(1);
    for (int64_t i = 0; i < p->batch; i++) {
        int64_t a = i * p->a_next + p->first * (p->transpose_a ? 1 : p->a_stride);
        int64_t b = i * p->b_next, c = i * p->c_next + p->first * p->c_stride;
        if (dtype == SPMX_F32)
            cblas_sgemm(CblasRowMajor, a_form, b_form, m, n, k, 1, (const float *)p->a + a, (int)p->a_stride,
                        (const float *)p->b + b, (int)p->b_stride, p->accumulate, (float *)p->c + c,
                        (int)p->c_stride);
        else
            cblas_dgemm(CblasRowMajor, a_form, b_form, m, n, k, 1, (const double *)p->a + a, (int)p->a_stride,
                        (const double *)p->b + b, (int)p->b_stride, p->accumulate, (double *)p->c + c,
                        (int)p->c_stride);
    }
}

bool spmx_matmul_uses_openblas(const spmx_kernels *kernels, spmx_dtype dtype, const spmx_matmul *product) {
    return openblas_is_faster(kernels, product) && openblas_can(dtype, product);
}

void spmx_matmul_run(const spmx_kernels *kernels, spmx_dtype dtype, const spmx_matmul *product) {
    if (product->first < product->last && spmx_matmul_uses_openblas(kernels, dtype, product))
        run_openblas(dtype, product);
    else
        kernels->matmul[dtype](product);
}

int64_t spmx_matmul_packed_bytes(const spmx_kernels *kernels, spmx_dtype dtype, const spmx_matmul *product) {
    if (!kernels->pack_b[dtype] || kernels->vector_bytes == 16 || product->n < 2)
        return 0;
    int64_t row_bytes = product->n * (int64_t)spmx_dtype_size(dtype), unit = kernels->vector_bytes;
    return product->k * ((row_bytes + unit - 1) / unit * unit);
}
