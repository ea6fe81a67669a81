#include "plan/hops.h"

#include "mesh/axis_collective.h"

static void release_hop(void *hop) {
    spmx_hop_release(hop);
}

/* Inputs: the outlines of the old tensor and of the new. The parameter is the number of the hop. */
static spmx_status plan_hop(spmx_call *call) {
    spmx_value *const *outlines = call->step->inputs;
    spmx_change change = {outlines[0]->type, outlines[0]->layout, outlines[1]->layout};
    spmx_hop *hop = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &hop, sizeof *hop, release_hop));
    return spmx_hop_plan(hop, call->mesh, &change, *(const int *)call->params);
}

/* The inputs of these three are a hop, what the rank holds, and for a merge what it has received. */
static spmx_status pack(spmx_call *call) {
    spmx_hop_pack(call->in[0]->values, call->in[1], call->out->values);
    return SPMX_OK;
}

static spmx_status merge(spmx_call *call) {
    spmx_hop_merge(call->in[0]->values, call->out->dtype, call->in[1]->values, call->in[2]->values,
                   call->out->values);
    return SPMX_OK;
}

static spmx_status unpack(spmx_call *call) {
    spmx_hop_unpack(call->in[0]->values, call->in[1]->values, call->out);
    return SPMX_OK;
}

static const spmx_step_kind plan_step = {"plan hop", plan_hop, SPMX_SHARED}, pack_step = {"pack", pack, 0},
                            merge_step = {"merge hop", merge, 0}, unpack_step = {"unpack", unpack, 0};

spmx_status spmx_emit_hops(spmx_expansion *e, int hops, spmx_value *from, spmx_value **to) {
    spmx_dtype dtype = from->type.dtype;
    spmx_value *old = NULL, *new = NULL, *hop = NULL, *held = NULL;
    SPMX_TRY(spmx_new_outline(e, from, &old));
    SPMX_TRY(spmx_new_outline(e, *to, &new));
    for (int index = 0; index < hops; index++) {
        spmx_value *received = NULL, *merged = NULL;
        SPMX_TRY(spmx_new_object(e, &hop));
        SPMX_TRY(SPMX_EMIT(e, &plan_step, &index, &hop, old, new));
        SPMX_TRY(spmx_evaluate(e, hop));
        const spmx_hop *planned = hop->block.values;
        if (index == 0) {
            SPMX_TRY(spmx_new_buffer(e, dtype, planned->count_before, &held));
            SPMX_TRY(SPMX_EMIT_PLAIN(e, &pack_step, &held, hop, from));
        }
        SPMX_TRY(spmx_new_buffer(e, dtype, planned->schedule.receives.end, &received));
        SPMX_TRY(spmx_emit_exchange(e, hop, spmx_dtype_size(dtype), held, &received));
        SPMX_TRY(spmx_new_buffer(e, dtype, planned->count_after, &merged));
        SPMX_TRY(SPMX_EMIT_PLAIN(e, &merge_step, &merged, hop, held, received));
        held = merged;
    }
    return SPMX_EMIT_PLAIN(e, &unpack_step, to, hop, held);
}
