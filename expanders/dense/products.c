/* The local step behind matmul and einsum. */
#include "expanders/dense/deep_product.h"
#include "expanders/dense/dense.h"
#include "expanders/dense/fused_map.h"
#include "kernels/blas.h"

#include <string.h>

/* A task has about TASK_WORK multiplications. Each reads, or packs, all of `b`, so it needs enough rows to
 * pay for that; a product with fewer than CHEAP_ROWS takes as long as one with that many. */
enum { TASK_WORK = 1 << 21, LEAST_ROWS = 128, LEAST_BLAS_ROWS = 512, CHEAP_ROWS = 8 };

typedef struct product_params {
    spmx_epilogue epilogue;
    spmx_products shape;
    spmx_matmul whole;       /* all rows of one product, without its arrays */
    int64_t row_tasks;       /* for each product */
    int64_t task_products;   /* along the last batch dimension; 1 if there are several row tasks */
    int64_t workspace_bytes; /* for each thread */
    int64_t slices;          /* of k, for a deep product; else 0 */
    int64_t packed, uses_blas;
} product_params;

typedef struct product_job {
    spmx_call *call;
    char *workspaces;
    const char *read_next; /* by the epilogue */
    int64_t groups;        /* of products along the last batch dimension */
} product_job;

static spmx_matmul describe(const spmx_products *shape) {
    return (spmx_matmul){.m = shape->m,
                         .k = shape->k,
                         .n = shape->n,
                         .a_stride = shape->a_stride,
                         .b_stride = shape->b_stride,
                         .c_stride = shape->n,
                         .transpose_a = shape->transpose_a,
                         .transpose_b = shape->transpose_b};
}

static void multiply(void *context, int64_t task, int thread) {
    const product_job *job = context;
    const spmx_call *call = job->call;
    const product_params *params = call->params;
    const spmx_products *shape = &params->shape;
    int rank = (int)shape->batch_rank;
    int64_t size = (int64_t)spmx_dtype_size(call->out->dtype), line = shape->batch[rank - 1];
    int64_t group = task / params->row_tasks, along = group % job->groups * params->task_products;
    int64_t product = group / job->groups * line + along, area = shape->m * shape->n;

    spmx_matmul p = params->whole;
    if (params->row_tasks > 1) {
        p.first = spmx_share(p.m, task % params->row_tasks, params->row_tasks);
        p.last = spmx_share(p.m, task % params->row_tasks + 1, params->row_tasks);
    }
    p.batch = spmx_min(params->task_products, line - along);
    p.a = (char *)call->in[0]->values + spmx_walk_offset(rank, shape->batch, shape->next[0], product) * size;
    p.b = (char *)call->in[1]->values + spmx_walk_offset(rank, shape->batch, shape->next[1], product) * size;
    p.c = (char *)call->out->values + product * area * size;
    p.read_next = job->read_next ? job->read_next + product * area * size : NULL;
    p.a_next = shape->next[0][rank - 1];
    p.b_next = shape->next[1][rank - 1];
    p.c_next = area;
    p.packed_b = params->packed ? p.b : NULL;
    p.workspace = job->workspaces + thread * params->workspace_bytes;
    spmx_matmul_run(call->kernels, call->out->dtype, &p);
    spmx_epilogue_run(call, product * area + p.first * p.n, (product + p.batch - 1) * area + p.last * p.n);
}

static spmx_status run_products(spmx_call *call) {
    const product_params *params = call->params;
    const spmx_products *shape = &params->shape;
    if (call->out->count == 0)
        return SPMX_OK;
    call->flops = (double)call->out->count * (2 * (double)shape->k + params->epilogue.fused.chain.length);
    if (shape->k == 0) {
        memset(call->out->values, 0, (size_t)call->out->count * spmx_dtype_size(call->out->dtype));
        spmx_epilogue_run(call, 0, call->out->count);
        return SPMX_OK;
    }
    if (params->slices) {
        SPMX_TRY(spmx_run_deep_product(call, &params->whole, params->slices));
        spmx_epilogue_run(call, 0, call->out->count);
        return SPMX_OK;
    }
    int last = (int)shape->batch_rank - 1;
    product_job job = {.call = call, .groups = spmx_divide_up(shape->batch[last], params->task_products)};
    job.read_next = spmx_epilogue_operand(call);
    SPMX_TRY(SPMX_TAKE(call->scratch, job.workspaces, call->threads * params->workspace_bytes));
    if (params->uses_blas)
        SPMX_TRY(spmx_blas_claim(call->threads, &call->threads));
    spmx_call_parallel(call, spmx_product(shape->batch, last) * job.groups * params->row_tasks, multiply,
                       &job);
    if (params->uses_blas)
        spmx_blas_return_claim(call->threads);
    return SPMX_OK;
}

/* A block that would gain nothing is copied as it is, so that the plan need not keep both forms. */
static spmx_status run_pack(spmx_call *call) {
    const spmx_block *b = call->in[0];
    spmx_matmul p = describe(call->params);
    p.b = b->values;
    if (spmx_matmul_packed_bytes(call->kernels, b->dtype, &p))
        call->kernels->pack_b[b->dtype](&p, call->out->values);
    else if (call->out->count) /* 0 for an empty sum, whatever `b` holds */
        memcpy(call->out->values, b->values, (size_t)call->out->count * spmx_dtype_size(b->dtype));
    return SPMX_OK;
}

static spmx_status pack(spmx_expansion *e, product_params *params, spmx_value **b) {
    static const spmx_step_kind kind = {"pack", run_pack, 0};
    const spmx_products *shape = &params->shape;
    spmx_products only_b = {
        .k = shape->k, .n = shape->n, .b_stride = shape->b_stride, .transpose_b = shape->transpose_b};
    spmx_matmul p = describe(&only_b);
    spmx_value *plain = *b;
    spmx_dtype dtype = plain->type.dtype;
    int64_t bytes = spmx_matmul_packed_bytes(e->plan->kernels, dtype, &p);
    params->packed = bytes > 0;
    SPMX_TRY(spmx_new_buffer(e, dtype, bytes ? bytes / (int64_t)spmx_dtype_size(dtype) : p.k * p.n, b));
    return SPMX_EMIT(e, &kind, &only_b, b, plain);
}

/* Joins batch dimensions, and turns products that share `b` into more rows of one. */
static void simplify(spmx_products *shape) {
    int rank = spmx_merge_dimensions((int)shape->batch_rank, shape->batch, shape->next, 2, 1),
        last = rank - 1;
    shape->batch_rank = rank;
    if (shape->next[1][last] != 0 || shape->transpose_a || shape->batch[last] < 2)
        return;
    if (shape->m == 1)
        shape->a_stride = shape->next[0][last];
    if (shape->next[0][last] == shape->m * shape->a_stride) {
        shape->m *= shape->batch[last];
        shape->batch[last] = 1;
    }
}

/* Our own kernel gives the same bits however its rows are cut, so there the number of threads may count. */
static void cut_into_tasks(const spmx_plan *plan, spmx_dtype dtype, product_params *params) {
    const spmx_products *shape = &params->shape;
    spmx_matmul p = describe(shape);
    p.packed_b = params->packed ? params : NULL;
    params->uses_blas = spmx_matmul_uses_blas(plan->kernels, dtype, &p);
    bool own = !params->uses_blas;
    int64_t row_work = spmx_max(spmx_product((int64_t[]){p.k, p.n}, 2), 1), rows = TASK_WORK / row_work;
    params->row_tasks = spmx_max(p.m / spmx_max(rows, own ? LEAST_ROWS : LEAST_BLAS_ROWS), 1);
    if (own && spmx_product(shape->batch, (int)shape->batch_rank) < plan->threads) {
        int64_t for_all_threads = spmx_divide_up(params->row_tasks, plan->threads) * plan->threads;
        params->row_tasks =
            spmx_max(spmx_min(for_all_threads, p.m / spmx_max(rows / 2, CHEAP_ROWS)), params->row_tasks);
    }
    params->task_products = params->row_tasks > 1 ? 1 : spmx_max(rows / spmx_max(p.m, CHEAP_ROWS), 1);
    params->whole = describe(&params->shape);
    params->whole.last = p.m;
    if (own && !params->packed && spmx_product(shape->batch, (int)shape->batch_rank) == 1)
        params->slices = spmx_deep_product_slices(dtype, &p);
    params->workspace_bytes = spmx_matmul_workspace_bytes(dtype, &p, spmx_divide_up(p.m, params->row_tasks));
}

spmx_status spmx_emit_products(spmx_expansion *e, spmx_products shape, spmx_value *a, spmx_value *b,
                               bool one_b, spmx_value **result) {
    static const spmx_step_kind kind = {"product", run_products, SPMX_TAKES_EPILOGUE};
    product_params params;
    memset(&params, 0, sizeof params);
    simplify(&shape);
    params.shape = shape;
    if (one_b && b->constant && !a->constant && e->plan->kernels->pack_b[b->type.dtype])
        SPMX_TRY(pack(e, &params, &b));
    cut_into_tasks(e->plan, a->type.dtype, &params);
    return SPMX_EMIT(e, &kind, &params, result, a, b);
}
