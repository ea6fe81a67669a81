#include "expanders/gather/tile_segments.h"

#include "kernels/cache_order.h"
#include "kernels/hot_rows.h"

typedef struct tiling_params {
    spmx_summed_rows rows;
    int64_t offset;
    int32_t finds_hot_rows, may_scatter;
} tiling_params;

/* Each of these takes about as long to find as so many steps gain by it. */
enum { STEPS_FOR_HOT_ROWS = 8, STEPS_FOR_GROUPS_AND_ORDER = 99 };

static void release_tiling(void *tiling) {
    spmx_hot_tiling_release(tiling);
}

/* Inputs: the lists, and any weights. */
static spmx_status tile(spmx_call *call) {
    const tiling_params *how = call->params;
    const spmx_segments *segments = (const void *)((const char *)call->in[0]->values + how->offset);
    const spmx_block *weights = call->input_count > 1 ? call->in[1] : NULL;
    spmx_hot_tiling *made = NULL;
    spmx_dtype dtype = weights ? weights->dtype : SPMX_F32;
    SPMX_TRY(spmx_block_reserve_object(call->out, &made, sizeof *made, release_tiling));
    const void *values = spmx_weights_of(segments, weights);
    if (how->finds_hot_rows)
        SPMX_TRY(spmx_tile_with_hot_rows(made, segments, values, dtype, how->rows, call->scratch));
    call->scratch->used = 0;
    if (made->count)
        return SPMX_OK;
    if (how->may_scatter)
        return spmx_tile_in_cache_order(&made->rest, segments, values, dtype, how->rows, call->scratch);
    return spmx_tile(&made->rest, segments, values, dtype, how->rows, NULL, call->scratch);
}

bool spmx_is_worth_tiling(const spmx_segment_reduce *how, const spmx_value *result) {
    return how->tiling_width && how->reduction == SPMX_REDUCE_SUM && !result->grows && !how->from->constant &&
           how->lists->constant && (!how->weights || how->weights->constant);
}

spmx_status spmx_emit_tiling(spmx_expansion *e, spmx_segment_reduce *how) {
    static const spmx_step_kind kind = {"tile segments", tile, SPMX_SHARED};
    spmx_dtype dtype = how->from->type.dtype;
    bool is_long_run = e->plan->nodes.more_steps >= STEPS_FOR_GROUPS_AND_ORDER;
    /* Scattered rows would have to be finished in a pass of their own. */
    bool is_finished = how->divisors != NULL;
    for (const spmx_expansion *level = e; level; level = level->outer)
        is_finished |= level->has_follower;
    tiling_params params = {{how->tiling_width, how->tiling_width * (int64_t)spmx_dtype_size(dtype),
                             .may_group = is_long_run && e->plan->kernels->gather_groups[dtype]},
                            (int64_t)how->offset,
                            e->plan->nodes.more_steps >= STEPS_FOR_HOT_ROWS,
                            is_long_run && !is_finished};
    spmx_value *inputs[] = {how->lists, how->weights};
    how->offset = offsetof(spmx_hot_tiling, rest.segments);
    how->weights = NULL;
    SPMX_TRY(spmx_new_object(e, &how->lists));
    return spmx_emit(e, &kind, &params, sizeof params, inputs, inputs[1] ? 2 : 1, &how->lists);
}
