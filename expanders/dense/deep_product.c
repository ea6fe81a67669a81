#include "expanders/dense/deep_product.h"

#include "spmx/plugin.h"

enum { LEAST_SLICE = 4096, LEAST_SLICES = 4, MOST_SLICES = 64, MOST_PARTIAL_BYTES = 2 << 20 };

typedef struct deep_job {
    const spmx_call *call;
    spmx_matmul whole;
    int64_t slices, workspace_bytes;
    char *partials, *workspaces;
} deep_job;

int64_t spmx_deep_product_slices(spmx_dtype dtype, const spmx_matmul *shape) {
    if (!shape->transpose_a || shape->transpose_b || !spmx_dtype_is_float(dtype) || shape->m < 2 ||
        shape->n < 2)
        return 0;
    int64_t fitting = MOST_PARTIAL_BYTES / (int64_t)spmx_dtype_size(dtype) / shape->m / shape->n;
    int64_t slices = spmx_min(spmx_min(shape->k / LEAST_SLICE, fitting), MOST_SLICES);
    return slices < LEAST_SLICES ? 0 : slices;
}

static void multiply_slice(void *context, int64_t slice, int thread) {
    const deep_job *job = context;
    const spmx_dtype dtype = job->call->out->dtype;
    spmx_matmul p = job->whole;
    const int64_t size = (int64_t)spmx_dtype_size(dtype), first = spmx_share(p.k, slice, job->slices);
    p.k = spmx_share(p.k, slice + 1, job->slices) - first;
    p.a = (const char *)p.a + first * p.a_stride * size;
    p.b = (const char *)p.b + first * p.b_stride * size;
    p.c = job->partials + slice * p.m * p.n * size;
    p.workspace = job->workspaces + thread * job->workspace_bytes;
    spmx_matmul_run(job->call->kernels, dtype, &p);
}

/* A result whose rows are too short for a whole tile is made as its transpose. */
spmx_status spmx_run_deep_product(spmx_call *call, const spmx_matmul *shape, int64_t slices) {
    const spmx_dtype dtype = call->out->dtype;
    const int64_t size = (int64_t)spmx_dtype_size(dtype), area = shape->m * shape->n;
    const bool turned = shape->n < shape->m && shape->n * size < 4 * (int64_t)call->kernels->vector_bytes;
    deep_job job = {call, *shape, .slices = slices};
    spmx_matmul *p = &job.whole;
    p->a = call->in[turned]->values;
    p->b = call->in[!turned]->values;
    p->last = p->m = turned ? shape->n : shape->m;
    p->c_stride = p->n = turned ? shape->m : shape->n;
    p->a_stride = turned ? shape->b_stride : shape->a_stride;
    p->b_stride = turned ? shape->a_stride : shape->b_stride;
    p->batch = 1;
    job.workspace_bytes = spmx_matmul_workspace_bytes(dtype, p, p->m);
    SPMX_TRY(SPMX_TAKE(call->scratch, job.workspaces, call->threads * job.workspace_bytes));
    SPMX_TRY(SPMX_TAKE(call->scratch, job.partials, (slices + 1) * area * size));
    spmx_call_parallel(call, slices, multiply_slice, &job);
    void *sum = turned ? job.partials + slices * area * size : call->out->values;
    call->kernels->sum[dtype](&(spmx_along){1, slices, area, area, job.partials, sum});
    if (turned)
        call->kernels->transpose(call->out->values, shape->n, sum, shape->m, shape->n, shape->m,
                                 (size_t)size);
    return SPMX_OK;
}
