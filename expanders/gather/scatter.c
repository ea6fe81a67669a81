#include "expanders/gather/scatter.h"

enum { TILE_BYTES = 4096 };

static void release_reverse(void *reverse) {
    spmx_reverse_release(reverse);
}

/* Inputs: the leaves, and any roots. */
static spmx_status plan_reverse(spmx_call *call) {
    spmx_reverse *reverse = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &reverse, sizeof *reverse, release_reverse));
    return spmx_reverse_plan(reverse, call->in[0]->values, call->input_count > 1 ? call->in[1]->values : NULL,
                             *(const unsigned *)call->params, call->mesh->rank, call->scratch);
}

/* Inputs: the reverse and the forward plan's weights. The parameter is the offset of one of its lists. */
static spmx_status transpose_weights(spmx_call *call) {
    const spmx_transposed *list =
        (const void *)((const char *)call->in[0]->values + *(const size_t *)call->params);
    SPMX_TRY(spmx_block_reserve_values(call->out, list->segments.terms));
    spmx_take_weights(call->out->values, call->in[1]->values, call->out->dtype, list->weight_places,
                      list->segments.terms);
    return SPMX_OK;
}

static spmx_status emit_weights(spmx_expansion *e, spmx_value *reverse, size_t offset, spmx_value *weights,
                                spmx_value **transposed) {
    static const spmx_step_kind kind = {"transpose weights", transpose_weights, SPMX_SHARED};
    if (!weights)
        return SPMX_OK;
    SPMX_TRY(spmx_new_buffer(e, weights->type.dtype, -1, transposed));
    return SPMX_EMIT(e, &kind, &offset, transposed, reverse, weights);
}

spmx_status spmx_emit_reverse(spmx_expansion *e, const spmx_halo *halo, unsigned flags,
                              spmx_scatter *scatter) {
    static const spmx_step_kind kind = {"reverse halo", plan_reverse, SPMX_SHARED};
    flags |= (halo->weights ? SPMX_WEIGHTED_LEAVES : 0) | (halo->pushed_weights ? SPMX_WEIGHTED_ROOTS : 0);
    SPMX_TRY(spmx_new_object(e, &scatter->reverse));
    SPMX_TRY(spmx_emit(e, &kind, &flags, sizeof flags, (spmx_value *[]){halo->leaves, halo->roots},
                       halo->roots ? 2 : 1, &scatter->reverse));
    SPMX_TRY(emit_weights(e, scatter->reverse, offsetof(spmx_reverse, ghosts), halo->weights,
                          &scatter->ghost_weights));
    SPMX_TRY(emit_weights(e, scatter->reverse, offsetof(spmx_reverse, local), halo->weights,
                          &scatter->local_weights));
    return emit_weights(e, scatter->reverse, offsetof(spmx_reverse, arrived), halo->pushed_weights,
                        &scatter->arrived_weights);
}

static spmx_segment_reduce reduce_by(const spmx_scatter *scatter, size_t offset, spmx_value *from,
                                     spmx_value *weights) {
    return (spmx_segment_reduce){.from = from,
                                 .lists = scatter->reverse,
                                 .offset = offset,
                                 .width = scatter->width,
                                 .tiling_width = scatter->tiling_width,
                                 .reduction = scatter->reduction,
                                 .weights = weights};
}

spmx_status spmx_emit_ghost_reduce(spmx_expansion *e, const spmx_halo *halo, const spmx_scatter *scatter,
                                   spmx_value **ghosts) {
    spmx_segment_reduce how =
        reduce_by(scatter, offsetof(spmx_reverse, ghosts.segments), scatter->rows, scatter->ghost_weights);
    const spmx_leaves *known = NULL;
    SPMX_TRY(spmx_known_object(e, halo->leaves, &known));
    SPMX_TRY(
        spmx_new_buffer(e, scatter->rows->type.dtype, known ? known->ghosts * scatter->width : -1, ghosts));
    return spmx_emit_segment_reduce(e, &how, ghosts);
}

spmx_status spmx_emit_return(spmx_expansion *e, const spmx_halo *halo, spmx_value *ghosts,
                             spmx_scatter *scatter) {
    spmx_value *schedule = NULL;
    SPMX_TRY(spmx_emit_schedule(e, halo, SPMX_HALO_REVERSE, &schedule));
    return spmx_emit_row_exchange(e, schedule, scatter->width, ghosts, &scatter->arrived);
}

spmx_status spmx_emit_arrivals(spmx_expansion *e, const spmx_halo *halo, spmx_scatter *scatter) {
    spmx_value *ghosts = NULL;
    if (!halo->roots)
        return SPMX_OK;
    SPMX_TRY(spmx_emit_ghost_reduce(e, halo, scatter, &ghosts));
    return spmx_emit_return(e, halo, ghosts, scatter);
}

spmx_status spmx_emit_every_row(spmx_expansion *e, const spmx_scatter *scatter, spmx_value **result) {
    spmx_segment_reduce how =
        reduce_by(scatter, offsetof(spmx_reverse, local.segments), scatter->rows, scatter->local_weights);
    if (scatter->arrived) {
        spmx_value *partial = NULL;
        SPMX_TRY(spmx_new_like(e, *result, (*result)->type.dtype, &partial));
        SPMX_TRY(spmx_emit_segment_reduce(e, &how, &partial));
        how = reduce_by(scatter, offsetof(spmx_reverse, arrived.segments), scatter->arrived,
                        scatter->arrived_weights);
        how.onto = partial;
    }
    return spmx_emit_segment_reduce(e, &how, result);
}

enum { REVERSE, TILES, ROWS, LOCAL_WEIGHTS, ARRIVED, ARRIVED_WEIGHTS };

static int64_t tile_rows(int64_t width, spmx_dtype dtype) {
    return spmx_max(TILE_BYTES / spmx_max(width * (int64_t)spmx_dtype_size(dtype), 1), 1);
}

/* A commit may not fail, so it cannot allocate. Its tiles are the output of this empty step. */
static spmx_status leave_as_it_is(spmx_call *call) {
    (void)call;
    return SPMX_OK;
}

spmx_status spmx_prepare_totals(spmx_expansion *e, const spmx_scatter *scatter, spmx_value *table,
                                spmx_totals_params *params, spmx_value **inputs) {
    static const spmx_step_kind kind = {"make room for tiles", leave_as_it_is, 0};
    spmx_value *own[] = {[REVERSE] = scatter->reverse,
                         [ROWS] = scatter->rows,
                         [LOCAL_WEIGHTS] = scatter->local_weights,
                         [ARRIVED] = scatter->arrived,
                         [ARRIVED_WEIGHTS] = scatter->arrived_weights};
    spmx_dtype dtype = scatter->rows->type.dtype;
    SPMX_TRY(spmx_detach(e, &own[ROWS]));
    SPMX_TRY(spmx_new_buffer(e, dtype, e->plan->threads * tile_rows(scatter->width, dtype) * scatter->width,
                             &own[TILES]));
    /* The inputs are not read. Without them the tiles would be a constant that all instances write. */
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &kind, &own[TILES], scatter->reverse, own[ROWS], table));
    params->width = scatter->width;
    params->reduction = scatter->reduction;
    params->present = 0;
    for (int i = 0; i < SPMX_TOTALS_INPUTS; i++) {
        params->present |= (own[i] != NULL) << i;
        inputs[params->first_input + i] = own[i] ? own[i] : scatter->reverse;
    }
    return SPMX_OK;
}

typedef struct totals_job {
    const spmx_call *call;
    void (*take)(const spmx_call *, const spmx_tile_of_totals *, const void *data);
    const void *data;
    const spmx_block *tiles;
    const uint32_t *target;
    int list_count;
    spmx_gather lists[2];  /* the local terms, if there are any, and then those that arrived */
    spmx_segments longest; /* of those, with no targets: the tasks share its terms evenly */
    int64_t tasks;
} totals_job;

static void total_some(void *context, int64_t task, int thread) {
    const totals_job *job = context;
    const spmx_totals_params *params = job->call->params;
    spmx_dtype dtype = job->tiles->dtype;
    int64_t at_once = tile_rows(params->width, dtype);
    int64_t first = spmx_segments_cut(&job->longest, job->longest.count, task, job->tasks);
    int64_t end = spmx_segments_cut(&job->longest, job->longest.count, task + 1, job->tasks);
    char *totals =
        (char *)job->tiles->values + thread * at_once * params->width * (int64_t)spmx_dtype_size(dtype);
    for (; first < end; first += at_once) {
        spmx_tile_of_totals tile = {totals, job->target + first, spmx_min(at_once, end - first), end - first};
        for (int i = 0; i < job->list_count; i++) {
            spmx_gather gather = job->lists[i];
            gather.start += first;
            gather.last = tile.count;
            gather.to = totals;
            gather.accumulate = i > 0;
            job->call->kernels->gather[params->reduction][dtype](&gather);
        }
        job->take(job->call, &tile, job->data);
    }
}

static void add_list(totals_job *job, const spmx_segments *segments, int rows, int weights) {
    const spmx_totals_params *params = job->call->params;
    const spmx_block *const *in = job->call->in + params->first_input;
    if (segments->terms == 0)
        return;
    spmx_gather *gather = &job->lists[job->list_count++];
    *gather = spmx_gather_of(segments, in[rows], params->present >> weights & 1 ? in[weights] : NULL,
                             params->width);
    gather->target = NULL;
    if (segments->terms > job->longest.terms)
        job->longest =
            (spmx_segments){.count = segments->count, .terms = segments->terms, .start = segments->start};
}

void spmx_for_totals(spmx_call *call,
                     void (*take)(const spmx_call *, const spmx_tile_of_totals *, const void *data),
                     const void *data) {
    const spmx_totals_params *params = call->params;
    const spmx_reverse *reverse = call->in[params->first_input + REVERSE]->values;
    const spmx_segments *local = &reverse->local.segments, *arrived = &reverse->arrived.segments;
    totals_job job = {call, take, data, call->in[params->first_input + TILES], .target = local->target};
    if (params->width == 0 || local->count == 0)
        return;
    add_list(&job, local, ROWS, LOCAL_WEIGHTS);
    add_list(&job, arrived, ARRIVED, ARRIVED_WEIGHTS);
    job.tasks = spmx_segments_tasks(&job.longest, local->count, params->width);
    call->flops += 2 * (double)(local->terms + arrived->terms) * (double)params->width;
    spmx_call_parallel(call, job.tasks, total_some, &job);
}
