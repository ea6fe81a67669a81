/* What each optimizer is called, and which parameters and slots it has. */
#include "expanders/dense/optimize.h"

#include <math.h>
#include <string.h>

static const spmx_slot_kind momentum[] = {{"momentum", SPMX_MAX_RANK, false}},
                            accumulator[] = {{"accumulator", SPMX_MAX_RANK, false}},
                            row_accumulator[] = {{"accumulator", 1, false}},
                            moments[] = {{"first_moment", SPMX_MAX_RANK, false},
                                         {"second_moment", SPMX_MAX_RANK, false},
                                         {"step", 0, true}};

#define ADAGRAD "rate, epsilon: real = 1e-10, initial: real = 0"
#define ADAM "rate, beta1: real = 0.9, beta2: real = 0.999, epsilon: real = 1e-8"

static spmx_status check_number(const char *name, double value, bool below_one) {
    if (value >= 0 && value < (below_one ? 1 : INFINITY))
        return SPMX_OK;
    return spmx_fail(SPMX_INVALID, "%s must be at least 0 and %s, not %g", name,
                     below_one ? "less than 1" : "finite", value);
}

static spmx_status type_call(const spmx_node *node, spmx_type *result) {
    const spmx_node *rate = node->operands[0];
    if (rate->type.rank ||
        !(spmx_dtype_is_float(rate->type.dtype) || spmx_dtype_is_integer(rate->type.dtype)))
        return spmx_fail(SPMX_INVALID, "rate must be a number or a scalar, not %s",
                         spmx_type_text(&rate->type).text);
    if (rate->kind == SPMX_NODE_NUMBER)
        SPMX_TRY(check_number("rate", rate->number.real, false));
    for (const spmx_attribute *a = node->attributes; a < node->attributes + node->attribute_count; a++)
        SPMX_TRY(check_number(a->name, a->value.real, strncmp(a->name, "beta", 4) == 0));
    *result = rate->type;
    return SPMX_OK;
}

/* These are not registered, so their names stay free for ops and functions. */
static const struct known_optimizer {
    spmx_op call;
    spmx_optimizer_settings traits;
} known[] = {
    {{.name = "sgd", .signature = "rate, momentum: real = 0, weight_decay: real = 0", .type = type_call},
     {SPMX_MOMENTUM, .slot_count = 1, .slots = momentum}},
    {{.name = "adagrad", .signature = ADAGRAD, .type = type_call},
     {SPMX_ADAGRAD, .slot_count = 1, .slots = accumulator}},
    {{.name = "rowwise_adagrad", .signature = ADAGRAD, .type = type_call},
     {SPMX_ROWWISE_ADAGRAD, .slot_count = 1, .slots = row_accumulator}},
    {{.name = "adam", .signature = ADAM ", weight_decay: real = 0", .type = type_call},
     {SPMX_ADAM, .slot_count = 3, .slots = moments}},
    {{.name = "adamw", .signature = ADAM ", weight_decay: real = 0.01", .type = type_call},
     {SPMX_ADAM, .decoupled = true, .slot_count = 3, .slots = moments}},
    {{.name = "lazy_adam", .signature = ADAM, .type = type_call},
     {SPMX_ADAM, .lazy = true, .slot_count = 3, .slots = moments}},
};

static const struct known_optimizer *find(const char *name) {
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (strcmp(known[i].call.name, name) == 0)
            return &known[i];
    return NULL;
}

spmx_status spmx_call_optimizer(spmx_pool *pool, const char *name, const spmx_argument *arguments, int count,
                                int line, spmx_node **call) {
    spmx_argument result = {0};
    spmx_label names = {""};
    if (find(name)) {
        SPMX_TRY(spmx_apply_op(pool, &find(name)->call, arguments, count, line, &result));
        *call = result.node;
        return SPMX_OK;
    }
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        spmx_label_add(&names, "%s%s", i ? ", " : "", known[i].call.name);
    return spmx_fail(SPMX_INVALID, "there is no optimizer %s; there are %s", name, names.text);
}

static const spmx_literal *setting(const spmx_node *node, const char *name) {
    static const spmx_literal absent;
    for (int a = 0; a < node->attribute_count; a++)
        if (strcmp(node->attributes[a].name, name) == 0)
            return &node->attributes[a].value;
    return &absent;
}

spmx_optimizer_settings spmx_optimizer_of(const spmx_node *node) {
    const char *name = setting(node, "optimizer")->text;
    spmx_optimizer_settings o = find(name ? name : node->op->name)->traits;
    o.momentum = setting(node, "momentum")->real;
    o.weight_decay = setting(node, "weight_decay")->real;
    o.epsilon = setting(node, "epsilon")->real;
    o.initial = setting(node, "initial")->real;
    o.beta1 = setting(node, "beta1")->real;
    o.beta2 = setting(node, "beta2")->real;
    if (o.rule == SPMX_MOMENTUM && o.momentum == 0) {
        o.rule = SPMX_SGD;
        o.slot_count = 0;
    }
    return o;
}

/* Adam's corrections for the bias of its moments go into the rate and epsilon. */
spmx_update spmx_begin_update(const spmx_optimizer_settings *optimizer, double rate, int64_t *steps) {
    spmx_update update = {.rule = optimizer->rule,
                          .rate = rate,
                          .epsilon = optimizer->epsilon,
                          .beta1 = optimizer->rule == SPMX_MOMENTUM ? optimizer->momentum : optimizer->beta1,
                          .beta2 = optimizer->beta2,
                          .decay = optimizer->decoupled ? 0 : optimizer->weight_decay,
                          .shrink = optimizer->decoupled ? rate * optimizer->weight_decay : 0};
    if (update.rule != SPMX_ADAM)
        return update;
    *steps = spmx_clamp(*steps, 0, INT64_MAX - 1) + 1;
    double correction = sqrt(1 - pow(update.beta2, (double)*steps));
    update.rate *= correction / (1 - pow(update.beta1, (double)*steps));
    update.epsilon *= optimizer->lazy ? 1 : correction;
    return update;
}
