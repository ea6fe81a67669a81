/* One step of an optimizer on all of a var, from a dense gradient. */
#include "expanders/dense/optimize.h"

#include "expanders/dense/dense.h"
#include "registry/formula.h"
#include "registry/signature.h"

#include <string.h>

SPMX_BUILTIN(dense_optimize);

/* The commit's inputs. In place of SECOND, a row-wise rule may have the mean square of each whole row. */
enum { GRADIENT, RATE, FIRST, SECOND, STEPS, INPUT_COUNT };

/* The rows of a task are named by a list of this length. */
enum { MOST_TASK_ROWS = 1024 };

typedef struct update_job {
    const spmx_call *call;
    spmx_update whole; /* its rows are the var's if the rule is row-wise, and else single elements */
    int64_t task_rows;
} update_job;

static void *past(const void *array, int64_t count, spmx_dtype dtype) {
    return array ? (char *)array + (size_t)count * spmx_dtype_size(dtype) : NULL;
}

static void update_part(void *context, int64_t task, int thread) {
    (void)thread;
    const update_job *job = context;
    spmx_dtype stored = job->call->out->dtype, real = spmx_training_dtype(stored);
    spmx_update part = job->whole;
    uint32_t target[MOST_TASK_ROWS];
    int64_t first = task * job->task_rows;
    part.rows = spmx_min(job->task_rows, part.rows - first);
    part.weights = past(part.weights, first * part.width, stored);
    part.gradients = past(part.gradients, first * part.width, real);
    part.first = past(part.first, first, real);
    part.second = past(part.second, first, real);
    part.mean_squares = past(part.mean_squares, first, real);
    if (part.rule != SPMX_ROWWISE_ADAGRAD) {
        part.width = part.gradient_width = part.rows;
        part.rows = 1;
    }
    for (int64_t r = 0; r < part.rows; r++)
        target[r] = (uint32_t)r;
    part.target = target;
    job->call->kernels->update[stored](&part);
}

static void *input_values(const spmx_call *call, int input) {
    return input < call->input_count ? call->in[input]->values : NULL;
}

static spmx_status run_update(spmx_call *call) {
    const spmx_block *x = call->out;
    update_job job = {
        call,
        spmx_begin_update(call->params, *(const double *)call->in[RATE]->values, input_values(call, STEPS)),
        SPMX_TASK_ELEMENTS};
    spmx_update *u = &job.whole;
    bool by_rows = u->rule == SPMX_ROWWISE_ADAGRAD;
    u->weights = x->values;
    u->gradients = call->in[GRADIENT]->values;
    u->first = input_values(call, FIRST);
    u->second = by_rows ? NULL : input_values(call, SECOND);
    u->mean_squares = by_rows ? input_values(call, SECOND) : NULL;
    u->rows = by_rows ? x->extent[0] : x->count;
    u->width = u->gradient_width = by_rows ? spmx_product(x->extent + 1, x->rank - 1) : 1;
    if (by_rows)
        job.task_rows = spmx_clamp(SPMX_TASK_ELEMENTS / spmx_max(u->width, 1), 1, MOST_TASK_ROWS);
    spmx_call_parallel(call, spmx_divide_up(u->rows, job.task_rows), update_part, &job);
    return SPMX_OK;
}

spmx_status spmx_place_slots(spmx_expansion *e, spmx_value *x, spmx_value *const *slots, int count) {
    x->open = false;
    for (int i = 0; i < count; i++) {
        spmx_value *slot = slots[i];
        spmx_layout layout = {0};
        memcpy(layout.dim, x->layout.dim, (size_t)slot->type.rank * sizeof *layout.dim);
        if (slot->open)
            SPMX_TRY(spmx_relayout(e, &slot, &layout));
        if (!spmx_layout_equal(e->mesh, &slot->type, &slot->layout, &layout))
            return spmx_fail(SPMX_INVALID,
                             "a slot is sharded as its var, on [%s], but this one is bound on [%s]",
                             spmx_layout_text(e->mesh, &layout, slot->type.rank).text,
                             spmx_layout_text(e->mesh, &slot->layout, slot->type.rank).text);
    }
    return SPMX_OK;
}

/* A rank that has only some columns of a row cannot work its mean square out alone. */
static spmx_status emit_mean_squares(spmx_expansion *e, spmx_value *gradient, const spmx_value *slot,
                                     spmx_value **means) {
    spmx_value *squares = NULL;
    spmx_label axes = {"axis=[1"};
    for (int d = 2; d < gradient->type.rank; d++)
        spmx_label_add(&axes, ", %d", d);
    spmx_label_add(&axes, "]");
    SPMX_TRY(spmx_emit_op(e, "mul", (spmx_value *[]){gradient, gradient}, 2, "", &squares));
    SPMX_TRY(spmx_emit_op(e, "reduce_mean", &squares, 1, axes.text, means));
    return spmx_relayout(e, means, &slot->layout);
}

static spmx_status expand_optimize(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"train", run_update, 0};
    spmx_optimizer_settings optimizer = spmx_optimizer_of(e->node);
    spmx_value *x = *result = e->operands[SPMX_TRAINED], *inputs[INPUT_COUNT] = {0};
    int count = e->node->operand_count - 1;
    memcpy(inputs, e->operands + SPMX_TRAINED_GRADIENT, (size_t)count * sizeof(spmx_value *));
    SPMX_TRY(spmx_place_slots(e, x, inputs + FIRST, optimizer.slot_count));
    SPMX_TRY(spmx_relayout(e, &inputs[GRADIENT], &x->layout));
    SPMX_TRY(spmx_detach(e, &inputs[GRADIENT]));
    SPMX_TRY(spmx_detach(e, &inputs[RATE]));
    if (optimizer.rule == SPMX_ROWWISE_ADAGRAD && x->type.rank < 2)
        optimizer.rule = SPMX_ADAGRAD;
    if (optimizer.rule == SPMX_ROWWISE_ADAGRAD && !spmx_product(x->type.shape + 1, x->type.rank - 1))
        return SPMX_OK;
    if (optimizer.rule == SPMX_ROWWISE_ADAGRAD && spmx_layout_split_axes(&x->layout, 1, x->type.rank))
        SPMX_TRY(emit_mean_squares(e, inputs[GRADIENT], inputs[FIRST], &inputs[count++]));
    spmx_label_add(&e->reason, "%s changes all of the variable in place",
                   spmx_node_attribute(e->node, "optimizer")->text);
    return spmx_emit_commit(e, &kind, &optimizer, sizeof optimizer, inputs, count, x);
}

static spmx_status type_optimize(const spmx_node *node, spmx_type *result) {
    *result = node->operands[SPMX_TRAINED]->type;
    return SPMX_OK;
}

SPMX_REGISTER_OP(optimize, ".optimize", "x, gradient, rate_and_slots..., " SPMX_OPTIMIZER_ATTRIBUTES,
                 .type = type_optimize, .carry = spmx_carry_leading, .expand = expand_optimize,
                 .summary = "One step of an optimizer on a var.");

spmx_status spmx_optimize_node(spmx_pool *pool, const spmx_node *call, spmx_node *loss,
                               spmx_node *const *vars, spmx_node **node) {
    spmx_argument arguments[SPMX_MAX_PARAMETERS] = {{.node = vars[0]}}, result = {0};
    spmx_scope scope = {.pool = pool, .origin = call};
    int count = SPMX_TRAINED_SLOTS;
    spmx_scope_name(&scope, "loss", loss);
    spmx_scope_name(&scope, "x", vars[0]);
    spmx_scope_name(&scope, "rate", call->operands[0]);
    SPMX_TRY(spmx_formula(&scope, &arguments[SPMX_TRAINED_GRADIENT].node, "grad(loss, x)"));
    /* The backward pass has the gradient of a 16-bit var in f32, and this keeps it from being rounded. */
    arguments[SPMX_TRAINED_GRADIENT].node->type.dtype = spmx_training_dtype(vars[0]->type.dtype);
    SPMX_TRY(spmx_formula(&scope, &arguments[SPMX_TRAINED_RATE].node,
                          call->type.dtype == SPMX_F64 ? "rate" : "cast(rate, \"f64\")"));
    for (int i = 0; i < spmx_optimizer_of(call).slot_count; i++)
        arguments[count++].node = vars[1 + i];
    arguments[count++] = (spmx_argument){
        .keyword = "optimizer",
        .literal = {SPMX_STRING, .text = call->op->name, .count = (int64_t)strlen(call->op->name)}};
    for (int a = 0; a < call->attribute_count; a++)
        arguments[count++] =
            (spmx_argument){.keyword = call->attributes[a].name, .literal = call->attributes[a].value};
    SPMX_TRY(spmx_apply(pool, ".optimize", arguments, count, call->line, &result));
    *node = result.node;
    return SPMX_OK;
}
