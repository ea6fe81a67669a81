#include "expanders/gather/optimizer.h"

enum { RATE = SPMX_TOTALS_INPUTS, FIRST, SECOND, STEPS, INPUT_COUNT };

typedef struct training_params {
    spmx_totals_params totals;
    spmx_optimizer_settings optimizer;
    int64_t width, column;
} training_params;

static void train_tile(const spmx_call *call, const spmx_tile_of_totals *tile, const void *data) {
    spmx_update update = *(const spmx_update *)data;
    update.gradients = tile->totals;
    update.target = tile->target;
    update.rows = tile->count;
    update.known_rows = tile->known;
    call->kernels->update[call->out->dtype](&update);
}

static spmx_status train(spmx_call *call) {
    const training_params *params = call->params;
    spmx_update update = spmx_begin_update(&params->optimizer, *(const double *)call->in[RATE]->values,
                                           call->input_count > STEPS ? call->in[STEPS]->values : NULL);
    update.width = params->width;
    update.gradient_width = params->totals.width;
    update.column = params->column;
    update.weights = call->out->values;
    update.first = call->input_count > FIRST ? call->in[FIRST]->values : NULL;
    update.second = call->input_count > SECOND ? call->in[SECOND]->values : NULL;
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
    training_params params = {
        .optimizer = training->optimizer, .width = training->width, .column = training->column};
    int count = training->steps ? INPUT_COUNT : training->first ? SECOND : FIRST;
    SPMX_TRY(spmx_prepare_totals(e, gradients, training->table, &params.totals, inputs));
    return spmx_emit_commit(e, &kind, &params, sizeof params, inputs, count, training->table);
}
