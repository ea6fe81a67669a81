#include "expanders/gather/optimizer.h"

#include <math.h>

enum { RATE = SPMX_TOTALS_INPUTS, FIRST, SECOND, STEPS, INPUT_COUNT };

typedef struct training_params {
    spmx_totals_params totals;
    spmx_update update; /* without its arrays and its rate */
} training_params;

static void train_tile(const spmx_call *call, const spmx_tile_of_totals *tile, const void *data) {
    spmx_update update = *(const spmx_update *)data;
    update.gradients = tile->totals;
    update.target = tile->target;
    update.rows = tile->count;
    update.known_rows = tile->known;
    call->kernels->update[call->out->dtype](&update);
}

/* Adam's correction for the bias of its moments goes into the rate. */
static double count_adam_step(int64_t *steps, const spmx_update *update) {
    *steps = spmx_clamp(*steps, 0, INT64_MAX - 1) + 1;
    return sqrt(1 - pow(update->beta2, (double)*steps)) / (1 - pow(update->beta1, (double)*steps));
}

static spmx_status train(spmx_call *call) {
    spmx_update update = ((const training_params *)call->params)->update;
    update.weights = call->out->values;
    update.first = call->input_count > FIRST ? call->in[FIRST]->values : NULL;
    update.second = call->input_count > SECOND ? call->in[SECOND]->values : NULL;
    update.rate = *(const double *)call->in[RATE]->values;
    if (update.rule == SPMX_ADAM)
        update.rate *= count_adam_step(call->in[STEPS]->values, &update);
    spmx_for_totals(call, train_tile, &update);
    return SPMX_OK;
}

spmx_status spmx_commit_training(spmx_expansion *e, const spmx_scatter *gradients,
                                 const spmx_training *training) {
    static const spmx_step_kind kind = {"train rows", train, 0};
    spmx_value *inputs[INPUT_COUNT] = {[RATE] = training->rate,
                                       [FIRST] = training->first,
                                       [SECOND] = training->second,
                                       [STEPS] = training->steps};
    training_params params = {.update = {.rule = training->rule,
                                         .width = training->width,
                                         .gradient_width = gradients->width,
                                         .column = training->column,
                                         .epsilon = training->epsilon,
                                         .beta1 = training->beta1,
                                         .beta2 = training->beta2}};
    int count = training->steps ? INPUT_COUNT : training->first ? SECOND : FIRST;
    SPMX_TRY(spmx_prepare_totals(e, gradients, training->table, &params.totals, inputs));
    return spmx_emit_commit(e, &kind, &params, sizeof params, inputs, count, training->table);
}
