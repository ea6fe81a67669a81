/* Runs a dense product: by the CBLAS library or our own kernel, and in runs if its sums are long. */
#include "kernels/blas.h"

#include <math.h>
#include <string.h>

/* A BLAS packs both operands, which pays only if each element is then used many times. */
static bool blas_is_faster(const spmx_kernels *kernels, const spmx_matmul *p) {
    if (kernels->vector_bytes == 16)
        return p->m > 1 && p->n > 1 && (double)p->m * (double)p->k * (double)p->n > 4096;
    return spmx_min(p->m, p->n) > 512 && p->k > 256 && spmx_blas_vector_bytes() >= kernels->vector_bytes;
}

bool spmx_matmul_uses_blas(const spmx_kernels *kernels, spmx_dtype dtype, const spmx_matmul *product) {
    return blas_is_faster(kernels, product) && spmx_blas_takes(dtype, product);
}

static void multiply(const spmx_kernels *kernels, spmx_dtype dtype, const spmx_matmul *p, bool by_blas) {
    if (by_blas)
        spmx_blas_multiply(dtype, p);
    else
        kernels->matmul[dtype](p);
}

static bool is_cut_into_runs(spmx_dtype dtype, const spmx_matmul *p) {
    return p->k > SPMX_MATMUL_RUN && spmx_dtype_is_float(dtype);
}

static int64_t round_up(int64_t bytes, int64_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

static int64_t packed_row_bytes(const spmx_kernels *kernels, spmx_dtype dtype, int64_t n) {
    return round_up(n * (int64_t)spmx_dtype_size(dtype), kernels->vector_bytes);
}

/* Kahan's summation: adds `pending` to `sums`, and leaves in it what rounding lost. */
static void add_pending(spmx_dtype dtype, void *sums, void *pending, int64_t count) {
    if (dtype == SPMX_F32)
        for (float *sum = sums, *rest = pending, *end = sum + count; sum < end; sum++, rest++) {
            float next = *sum + *rest, lost = *rest - (next - *sum);
            *rest = isfinite(lost) ? lost : 0;
            *sum = next;
        }
    else
        for (double *sum = sums, *rest = pending, *end = sum + count; sum < end; sum++, rest++) {
            double next = *sum + *rest, lost = *rest - (next - *sum);
            *rest = isfinite(lost) ? lost : 0;
            *sum = next;
        }
}

/* Does product `index` of the batch. Each run of k is added to a pending matrix in the workspace, and that
 * to `c`. */
static void multiply_in_runs(const spmx_kernels *kernels, spmx_dtype dtype, const spmx_matmul *p,
                             int64_t index, bool by_blas) {
    const int64_t size = (int64_t)spmx_dtype_size(dtype), rows = p->last - p->first;
    const int64_t a_row = p->transpose_a ? 1 : p->a_stride, a_step = p->transpose_a ? p->a_stride : 1;
    char *c = (char *)p->c + (index * p->c_next + p->first * p->c_stride) * size;
    char *pending = memset((char *)p->workspace + SPMX_MATMUL_WORKSPACE, 0, (size_t)(rows * p->n * size));
    for (int64_t r = 0; r < rows && !p->accumulate; r++)
        memset(c + r * p->c_stride * size, 0, (size_t)(p->n * size));
    spmx_matmul run = *p;
    run.first = 0;
    run.last = rows;
    run.batch = 1;
    run.c = pending;
    run.c_stride = p->n;
    run.accumulate = true;
    run.whole_k = p->k;
    for (int64_t i = 0; i < p->k; i += run.k) {
        run.k = spmx_min(SPMX_MATMUL_RUN, p->k - i);
        run.a = (const char *)p->a + (index * p->a_next + p->first * a_row + i * a_step) * size;
        if (p->packed_b)
            run.packed_b = (const char *)p->packed_b + i * packed_row_bytes(kernels, dtype, p->n);
        else
            run.b = (const char *)p->b + (index * p->b_next + i * (p->transpose_b ? 1 : p->b_stride)) * size;
        multiply(kernels, dtype, &run, by_blas);
        for (int64_t r = 0; r < rows; r++)
            add_pending(dtype, c + r * p->c_stride * size, pending + r * p->n * size, p->n);
    }
}

void spmx_matmul_run(const spmx_kernels *kernels, spmx_dtype dtype, const spmx_matmul *product) {
    if (product->first >= product->last || product->n == 0)
        return;
    bool by_blas = spmx_matmul_uses_blas(kernels, dtype, product);
    if (!is_cut_into_runs(dtype, product))
        multiply(kernels, dtype, product, by_blas);
    else
        for (int64_t index = 0; index < product->batch; index++)
            multiply_in_runs(kernels, dtype, product, index, by_blas);
}

int64_t spmx_matmul_workspace_bytes(spmx_dtype dtype, const spmx_matmul *product, int64_t rows) {
    if (!is_cut_into_runs(dtype, product))
        return SPMX_MATMUL_WORKSPACE;
    return SPMX_MATMUL_WORKSPACE + round_up(rows * product->n * (int64_t)spmx_dtype_size(dtype), 64);
}

int64_t spmx_matmul_packed_bytes(const spmx_kernels *kernels, spmx_dtype dtype, const spmx_matmul *product) {
    if (!kernels->pack_b[dtype] || kernels->vector_bytes == 16 || product->n < 2)
        return 0;
    return product->k * packed_row_bytes(kernels, dtype, product->n);
}
