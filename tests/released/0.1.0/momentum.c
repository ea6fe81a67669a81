/* An op that writes two variables. example.momentum(weights, velocity, gradient, rate) gives the new
 * velocity: velocity = momentum * velocity + gradient weights -= rate * velocity */
#include <spmx/plugin.h>

#include <string.h>

enum { WEIGHTS, VELOCITY, GRADIENT, INPUTS };

typedef struct settings {
    double rate, momentum;
} settings;

static spmx_status type(const spmx_node *node, spmx_type *result) {
    *result = *spmx_node_operand(node, WEIGHTS);
    for (int i = 0; i < INPUTS; i++) {
        const spmx_type *operand = spmx_node_operand(node, i);
        if (operand->dtype != SPMX_F32 || operand->rank != result->rank ||
            memcmp(operand->shape, result->shape, (size_t)result->rank * sizeof(int64_t)) != 0)
            return spmx_fail(SPMX_INVALID, "weights, velocity and gradient must be f32, of one shape");
    }
    return SPMX_OK;
}

static void descend(const spmx_block *weights, const spmx_block *velocity, const void *data) {
    float *w = weights->values, rate = (float)((const settings *)data)->rate;
    for (int64_t i = 0; i < weights->count; i++)
        w[i] -= rate * ((const float *)velocity->values)[i];
}

static spmx_status step(spmx_call *call) {
    SPMX_TRY(spmx_call_lock(call, (int[]){WEIGHTS, VELOCITY}, 2));
    const spmx_block *out = spmx_call_output(call);
    const float *velocity = spmx_call_input(call, VELOCITY)->values;
    const float *gradient = spmx_call_input(call, GRADIENT)->values;
    float *next = out->values, momentum = (float)((const settings *)spmx_call_data(call))->momentum;
    for (int64_t i = 0; i < out->count; i++)
        next[i] = momentum * velocity[i] + gradient[i];
    SPMX_TRY(spmx_call_assign(call, VELOCITY, out, NULL));
    return spmx_call_update(call, WEIGHTS, out, descend);
}

static spmx_status expand(spmx_expansion *e, spmx_value **result) {
    settings s;
    SPMX_TRY(spmx_node_real(spmx_expansion_node(e), "rate", &s.rate));
    SPMX_TRY(spmx_node_real(spmx_expansion_node(e), "momentum", &s.momentum));
    spmx_kernel kernel = {.struct_size = sizeof kernel, .run = step, .data = &s, .data_size = sizeof s};
    spmx_value *inputs[INPUTS];
    SPMX_TRY(spmx_value_layout(e, spmx_expansion_operand(e, WEIGHTS), &kernel.layout, NULL));
    for (int i = 0; i < INPUTS; i++) {
        inputs[i] = spmx_expansion_operand(e, i);
        SPMX_TRY(spmx_emit_relayout(e, &inputs[i], kernel.layout));
    }
    return spmx_emit_kernel(e, &kernel, inputs, INPUTS, result);
}

SPMX_REGISTER_OP(momentum, "example.momentum",
                 "weights, velocity, gradient, rate: real, momentum: real = 0.9", .type = type,
                 .expand = expand, .stateful = true,
                 .summary = "One step of gradient descent with momentum. Gives the new velocity.");
