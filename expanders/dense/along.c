#include "expanders/dense/along.h"

/* Columns are cut in runs of at least this many, so that a task reads whole cache lines. */
enum { LEAST_COLUMNS = 256, ENOUGH_TASKS = 8 };

typedef void along_kernel(const spmx_along *);

/* A task does some rows in full, or some columns of one row; and of those, one piece of the axis. */
typedef struct along_job {
    along_kernel *kernel;
    spmx_along all;
    int64_t from_size, to_size, to_length;
    int64_t rows, columns, column_tasks, pieces;
} along_job;

static void run_task(void *context, int64_t task, int thread) {
    (void)thread;
    const along_job *job = context;
    const spmx_along *all = &job->all;
    int64_t piece = task % job->pieces, tile = task / job->pieces;
    int64_t row = tile / job->column_tasks * job->rows, column = tile % job->column_tasks * job->columns;
    int64_t first = spmx_share(all->n, piece, job->pieces);
    job->kernel(&(spmx_along){
        .outer = spmx_min(job->rows, all->outer - row),
        .n = spmx_share(all->n, piece + 1, job->pieces) - first,
        .inner = spmx_min(job->columns, all->inner - column),
        .stride = all->inner,
        .from = (const char *)all->from + ((row * all->n + first) * all->inner + column) * job->from_size,
        .to = (char *)all->to + ((row * job->to_length + piece) * all->inner + column) * job->to_size});
}

static along_kernel *kernel_for(const spmx_kernels *kernels, int64_t work, spmx_dtype dtype) {
    along_kernel *const *tables[] = {
        [SPMX_SUM] = kernels->sum,         [SPMX_MIN] = kernels->min,
        [SPMX_MAX] = kernels->max,         [SPMX_ARGMAX] = kernels->argmax,
        [SPMX_SOFTMAX] = kernels->softmax, [SPMX_LOG_SOFTMAX] = kernels->log_softmax};
    return tables[work][dtype];
}

/* If there are too few rows and columns to occupy the threads, the axis is cut into pieces too. Each piece is
 * reduced, and then the pieces' results are. */
static spmx_status run_in_tasks(spmx_call *call, int64_t work, along_job job) {
    spmx_along all = job.all;
    int64_t length = spmx_max(all.n, 1);
    job.rows = spmx_max(SPMX_TASK_ELEMENTS / length / all.inner, 1);
    job.columns =
        spmx_min(all.inner, spmx_max(SPMX_TASK_ELEMENTS / length / LEAST_COLUMNS, 1) * LEAST_COLUMNS);
    job.column_tasks = spmx_divide_up(all.inner, job.columns);
    int64_t tiles = spmx_divide_up(all.outer, job.rows) * job.column_tasks;
    bool in_pieces = work <= SPMX_MAX && tiles < ENOUGH_TASKS;
    job.pieces = in_pieces ? spmx_max(length * job.columns / SPMX_TASK_ELEMENTS, 1) : 1;
    if (job.pieces > 1) {
        job.to_length = job.pieces;
        SPMX_TRY(spmx_scratch_take(call->scratch, &job.all.to, all.outer * job.pieces * all.inner,
                                   (size_t)job.to_size));
    }
    spmx_call_parallel(call, tiles * job.pieces, run_task, &job);
    if (job.pieces > 1)
        job.kernel(&(spmx_along){all.outer, job.pieces, all.inner, all.inner, job.all.to, all.to});
    return SPMX_OK;
}

static spmx_status run_along(spmx_call *call) {
    const spmx_axis_step *step = call->params;
    const spmx_block *from = call->in[0];
    spmx_block *to = call->out;
    along_job job = {.kernel = kernel_for(call->kernels, step->work, from->dtype),
                     .all = {step->outer, step->n, step->inner, step->inner, from->values, to->values}};
    if (to->count == 0)
        return SPMX_OK;
    call->flops = (double)from->count * (step->work >= SPMX_SOFTMAX ? 5 : 1);
    if (from->count <= SPMX_TASK_ELEMENTS) {
        job.kernel(&job.all);
    } else {
        job.from_size = (int64_t)spmx_dtype_size(from->dtype);
        job.to_size = (int64_t)spmx_dtype_size(to->dtype);
        job.to_length = step->work >= SPMX_SOFTMAX ? step->n : 1;
        SPMX_TRY(run_in_tasks(call, step->work, job));
    }
    if (step->divides) {
        double divisor;
        spmx_store_real(to->dtype, &divisor, 0, step->divisor);
        call->kernels->map[SPMX_DIV][to->dtype](
            &(spmx_map){1, to->count, to->values, 0, {to->values, 0, 1}, {&divisor, 0, 0}});
    }
    for (int64_t i = 0; step->first_index && i < to->count; i++)
        ((int64_t *)to->values)[i] += step->first_index;
    return SPMX_OK;
}

spmx_axis_step spmx_axis_step_of(spmx_axis_work work, const int64_t *extent, int rank, int first, int end) {
    return (spmx_axis_step){.work = work,
                            .outer = spmx_product(extent, first),
                            .n = spmx_product(extent + first, end - first),
                            .inner = spmx_product(extent + end, rank - end)};
}

spmx_status spmx_emit_along(spmx_expansion *e, const spmx_axis_step *step, spmx_value *from,
                            spmx_value **to) {
    static const spmx_step_kind kinds[] = {[SPMX_SUM] = {"sum", run_along, 0},
                                           [SPMX_MIN] = {"min", run_along, 0},
                                           [SPMX_MAX] = {"max", run_along, 0},
                                           [SPMX_ARGMAX] = {"argmax", run_along, 0},
                                           [SPMX_SOFTMAX] = {"softmax", run_along, SPMX_IN_PLACE},
                                           [SPMX_LOG_SOFTMAX] = {"log_softmax", run_along, SPMX_IN_PLACE}};
    return SPMX_EMIT(e, &kinds[step->work], step, to, from);
}
