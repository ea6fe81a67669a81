/* cross_entropy and binary_cross_entropy. Each rank adds up the losses of its own block in one pass, and only
 * those sums travel. */
#include "expanders/dense/dense.h"
#include "registry/gradient.h"

#include <math.h>
#include <string.h>

SPMX_BUILTIN(dense_losses);

/* Input 0 has the logits, and input 1 the labels or the targets. */
typedef struct loss_job {
    const spmx_call *call;
    int64_t rows, width, task_rows;
    double *sums; /* by task */
} loss_job;

static loss_job job_of(spmx_call *call, int64_t rows, int64_t width) {
    call->flops = 5 * (double)call->in[0]->count;
    return (loss_job){call, rows, width, spmx_max(SPMX_TASK_ELEMENTS / spmx_max(width, 1), 1), NULL};
}

static spmx_status sum_tasks(spmx_call *call, loss_job job, spmx_task_function *task, double *sum) {
    int64_t tasks = spmx_divide_up(job.rows, job.task_rows);
    SPMX_TRY(SPMX_TAKE(call->scratch, job.sums, tasks));
    spmx_call_parallel(call, tasks, task, &job);
    call->kernels->sum[SPMX_F64](&(spmx_along){1, tasks, 1, 1, job.sums, sum});
    return SPMX_OK;
}

static const char *element_at(const spmx_block *block, int64_t index) {
    return (const char *)block->values + index * (int64_t)spmx_dtype_size(block->dtype);
}

static int64_t classes_of(const spmx_call *call) {
    return call->in[0]->extent[call->in[0]->rank - 1];
}

static spmx_labelled rows_of_task(const loss_job *job, int64_t task) {
    const spmx_block *logits = job->call->in[0], *labels = job->call->in[1];
    int64_t first = task * job->task_rows;
    return (spmx_labelled){spmx_min(job->task_rows, job->rows - first), job->width,
                           element_at(logits, first * job->width), element_at(labels, first), labels->dtype};
}

/* Refuses a label that is no class, and counts those that are not -1. */
static spmx_status check_labels(const spmx_block *labels, int64_t classes, int64_t *count) {
    const int32_t *narrow = labels->dtype == SPMX_I32 ? labels->values : NULL;
    const int64_t *wide = labels->values;
    int64_t found = 0;
    for (int64_t i = 0; i < labels->count; i++) {
        int64_t label = narrow ? narrow[i] : wide[i];
        if (label < -1 || label >= classes)
            return spmx_fail(SPMX_INVALID,
                             "label %" PRId64 " is out of range for %" PRId64 " classes; -1 leaves a row out",
                             label, classes);
        found += label >= 0;
    }
    *count = found;
    return SPMX_OK;
}

static void add_row_losses(void *context, int64_t task, int thread) {
    (void)thread;
    const loss_job *job = context;
    spmx_labelled rows = rows_of_task(job, task);
    job->sums[task] = job->call->kernels->cross_entropy[job->call->in[0]->dtype](&rows);
}

/* Gives the sum of the block's losses, and the number of its rows that count. */
static spmx_status run_cross_entropy(spmx_call *call) {
    double *totals = call->out->values;
    int64_t count = 0;
    SPMX_TRY(check_labels(call->in[1], classes_of(call), &count));
    totals[1] = (double)count;
    return sum_tasks(call, job_of(call, call->in[1]->count, classes_of(call)), add_row_losses, &totals[0]);
}

static spmx_status run_mean(spmx_call *call) {
    const double *totals = call->in[0]->values;
    spmx_store_real(call->out->dtype, call->out->values, 0, totals[1] > 0 ? totals[0] / totals[1] : 0);
    return SPMX_OK;
}

static void write_gradient(void *context, int64_t task, int thread) {
    (void)thread;
    const loss_job *job = context;
    const spmx_block *scale = job->call->in[2], *out = job->call->out;
    spmx_labelled rows = rows_of_task(job, task);
    job->call->kernels->cross_entropy_gradient[out->dtype](
        &rows, spmx_load_real(scale->dtype, scale->values, 0),
        (void *)element_at(out, task * job->task_rows * job->width));
}

static spmx_status run_gradient(spmx_call *call) {
    loss_job job = job_of(call, call->in[1]->count, classes_of(call));
    int64_t count = 0;
    SPMX_TRY(check_labels(call->in[1], job.width, &count));
    return spmx_call_parallel(call, spmx_divide_up(job.rows, job.task_rows), write_gradient, &job);
}

static spmx_status check_logits(const spmx_node *node) {
    return spmx_check_computes(&(spmx_node){.operands = node->operands, .operand_count = 1}, true);
}

static spmx_status type_cross_entropy(const spmx_node *node, spmx_type *result) {
    const spmx_type *logits = &node->operands[0]->type, *labels = &node->operands[1]->type;
    SPMX_TRY(check_logits(node));
    if (labels->dtype != SPMX_I32 && labels->dtype != SPMX_I64)
        return spmx_fail(SPMX_INVALID, "labels must be i32 or i64, not %s", spmx_dtype_name(labels->dtype));
    if (labels->rank != logits->rank - 1 ||
        memcmp(labels->shape, logits->shape, (size_t)labels->rank * sizeof *labels->shape) != 0)
        return spmx_fail(SPMX_INVALID,
                         "the labels %s must have the shape of the logits %s without their last axis, which "
                         "holds the classes",
                         spmx_type_text(labels).text, spmx_type_text(logits).text);
    *result = (spmx_type){.dtype = logits->dtype};
    return SPMX_OK;
}

static spmx_status type_gradient(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    result->sparse = false;
    return SPMX_OK;
}

static spmx_dtype dtype_of_number(const spmx_node *node, int operand) {
    return operand == 1 ? SPMX_I64 : node->operands[0] ? node->operands[0]->type.dtype : SPMX_F64;
}

/* Each rank gets whole rows of the logits, and their labels. */
static spmx_factor_map by_rows(const spmx_expansion *e) {
    return spmx_factors_except(1U << e->operands[1]->type.rank);
}

static spmx_status expand_cross_entropy(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind sum = {"cross_entropy", run_cross_entropy, 0}, mean = {"mean", run_mean, 0};
    const spmx_type pair = {.dtype = SPMX_F64, .rank = 1, .shape = {2}};
    spmx_factor_map maps[] = {by_rows(e), by_rows(e)}, whole = spmx_factors_except(~0U);
    spmx_value *totals = NULL;
    spmx_layout layout;
    SPMX_TRY(spmx_align(e, e->operands, maps, 2, &pair, &whole, &layout));
    SPMX_TRY(spmx_new_value(e, &pair, &layout, &totals));
    SPMX_TRY(spmx_emit(e, &sum, NULL, 0, e->operands, 2, &totals));
    SPMX_TRY(spmx_relayout(e, &totals, &(spmx_layout){0}));
    SPMX_TRY(spmx_new_value(e, &e->node->type, &(spmx_layout){0}, result));
    return SPMX_EMIT_PLAIN(e, &mean, result, totals);
}

static spmx_status expand_gradient(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"cross_entropy gradient", run_gradient, 0};
    spmx_factor_map maps[] = {by_rows(e), by_rows(e), by_rows(e)};
    SPMX_TRY(spmx_lay_out(e, maps, maps, result));
    return spmx_emit(e, &kind, NULL, 0, e->operands, 3, result);
}

static spmx_status pull_back_gradient(spmx_backward *b, spmx_node **gradient) {
    spmx_type column = b->node->type;
    column.shape[column.rank - 1] = 1;
    return spmx_formula(&b->scope, gradient,
                        "where(reshape(labels + 1, %s), scale * softmax(logits) * (d_result - "
                        "reduce_sum(d_result * softmax(logits), axis=-1, keepdims=true)), 0)",
                        spmx_list_text(column.shape, column.rank).text);
}

SPMX_REGISTER_OP(
    cross_entropy, "cross_entropy", "logits, labels", .type = type_cross_entropy, .carry = spmx_carry_rows,
    .expand = expand_cross_entropy, .number_dtype = dtype_of_number,
    .summary =
        "The mean of -log_softmax(logits) at each row's label, over the rows whose label is not -1, or 0 if "
        "there are none. The classes lie along the last axis, and any other label outside them is an error.",
    .sparse_summary = "Falls back to the dense form.");

static spmx_status pull_back_cross_entropy(spmx_backward *b, spmx_node **gradient) {
    return spmx_formula(&b->scope, gradient,
                        "_cross_entropy_gradient(logits, labels, d_result / "
                        "cast(maximum(reduce_sum(cast(not_equal(labels, -1), \"i64\")), 1), \"%s\"))",
                        spmx_dtype_name(b->node->type.dtype));
}

SPMX_REGISTER_GRADIENT(cross_entropy, "cross_entropy", "", .rule = pull_back_cross_entropy);

/* scale * (softmax(logits) - one_hot(labels)), and zeros in the rows whose label is -1. */
SPMX_REGISTER_OP(cross_entropy_gradient, ".cross_entropy_gradient", "logits, labels, scale",
                 .type = type_gradient, .carry = spmx_carry_rows, .expand = expand_gradient,
                 .number_dtype = dtype_of_number);
SPMX_REGISTER_GRADIENT(cross_entropy_gradient, ".cross_entropy_gradient",
                       "d_scale = d_result * _cross_entropy_gradient(logits, labels, 1)",
                       .rule = pull_back_gradient);

/* The targets are one number, or one for each logit. */
static void add_logistic_losses(void *context, int64_t task, int thread) {
    (void)thread;
    enum { TILE = 1024 };
    const loss_job *job = context;
    const spmx_block *logits = job->call->in[0], *targets = job->call->in[1];
    const spmx_kernels *kernels = job->call->kernels;
    int64_t step = targets->count == logits->count, end = spmx_min((task + 1) * job->task_rows, job->rows);
    _Alignas(SPMX_ALIGNMENT) double tile[TILE], sum = 0, part = 0;
    for (int64_t first = task * job->task_rows; first < end; first += TILE) {
        int64_t count = spmx_min(TILE, end - first);
        kernels->map[SPMX_LOGISTIC_LOSS][logits->dtype](
            &(spmx_map){1,
                        count,
                        tile,
                        0,
                        {element_at(logits, first), 0, 1},
                        {element_at(targets, first * step), 0, step}});
        kernels->sum[logits->dtype](&(spmx_along){1, count, 1, 1, tile, &part});
        sum += spmx_load_real(logits->dtype, &part, 0);
    }
    job->sums[task] = sum;
}

/* The parameter is the number of logits on all ranks. */
static spmx_status run_binary(spmx_call *call) {
    double sum = 0;
    SPMX_TRY(sum_tasks(call, job_of(call, call->in[0]->count, 1), add_logistic_losses, &sum));
    spmx_store_real(call->out->dtype, call->out->values, 0, sum / *(const double *)call->params);
    return SPMX_OK;
}

static double elements_in(const spmx_type *type) {
    double count = 1;
    for (int d = 0; d < type->rank; d++)
        count *= (double)type->shape[d];
    return count;
}

/* Targets do not broadcast, since [n] against [n, 1] is far likelier a slip than meant. */
static spmx_status type_binary(const spmx_node *node, spmx_type *result) {
    const spmx_type *logits = &node->operands[0]->type, *targets = &node->operands[1]->type;
    SPMX_TRY(spmx_check_computes(node, true));
    if (targets->rank && !spmx_same_shape(logits, targets))
        return spmx_fail(SPMX_INVALID,
                         "the targets %s must have the shape of the logits %s, or be one number",
                         spmx_type_text(targets).text, spmx_type_text(logits).text);
    *result = (spmx_type){.dtype = logits->dtype};
    return SPMX_OK;
}

static spmx_status expand_binary(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"binary_cross_entropy", run_binary, 0};
    spmx_factor_map maps[] = {spmx_factors_except(0), spmx_factors_except(0)};
    double count = elements_in(&e->operands[0]->type);
    SPMX_TRY(spmx_lay_out(e, maps, maps, result));
    return spmx_emit(e, &kind, &count, sizeof count, e->operands, 2, result);
}

static spmx_status pull_back_binary(spmx_backward *b, spmx_node **gradient) {
    return spmx_formula(&b->scope, gradient, "%s * (d_result / %.17e)",
                        b->operand ? "-logits" : "(sigmoid(logits) - targets)",
                        fmax(elements_in(&b->node->operands[0]->type), 1));
}

SPMX_REGISTER_OP(binary_cross_entropy, "binary_cross_entropy", "logits, targets", .type = type_binary,
                 .carry = spmx_carry_trailing, .expand = expand_binary,
                 .summary = "The mean of softplus(logits) - logits * targets, stable for any logit. The "
                            "targets have the shape of the logits, or are one number.",
                 .sparse_summary = "Falls back to the dense form.");
SPMX_REGISTER_GRADIENT(binary_cross_entropy, "binary_cross_entropy", "", .rule = pull_back_binary);
