#include "expanders/gather/segment_reduce.h"

#include "expanders/dense/fused_map.h"
#include "expanders/gather/combiners.h"
#include "expanders/gather/tile_segments.h"
#include "kernels/hot_rows.h"

#include <string.h>

typedef struct reduce_params {
    spmx_epilogue epilogue;
    int64_t width, offset;
    int8_t from, lists, weights, divisors; /* among the inputs, or -1 */
    spmx_reduction reduction;
    bool adds, tiled, adds_weights;
} reduce_params;

typedef struct job {
    const spmx_call *call;
    const spmx_segments *segments;
    const spmx_tiling *tiling; /* NULL, or what `segments` is part of */
    spmx_gather gather;
    spmx_dtype from_dtype;
    int64_t rows, tasks;
    const void *divisors;
    spmx_reduction reduction;
    bool has_epilogue;
    bool in_passes; /* the further segments of a band read rows that are in the first-level cache */
} job;

/* For dtypes that have no arithmetic. A row of the result has one term in all, or none. */
static void copy_stored(const spmx_gather *g, size_t size) {
    size_t bytes = (size_t)g->width * size;
    for (int64_t s = g->first; s < g->last; s++) {
        char *to = (char *)g->to + (size_t)(g->target ? g->target[s] : s) * bytes;
        int64_t term = g->start ? g->start[s] : s;
        if (!g->start || term < g->start[s + 1])
            memcpy(to, (const char *)g->from + g->source[term] * bytes, bytes);
        else if (!g->accumulate)
            memset(to, 0, bytes);
    }
}

static void gather_range(const job *j, int64_t first, int64_t last) {
    const spmx_kernels *kernels = j->call->kernels;
    spmx_gather g = j->gather;
    g.first = first;
    g.last = last;
    if (g.start || g.weights || g.accumulate || g.to_stride != g.width ||
        j->from_dtype != j->call->out->dtype) {
        if (spmx_dtype_computes(j->call->out->dtype))
            kernels->gather[j->reduction][j->from_dtype](&g);
        else
            copy_stored(&g, spmx_dtype_size(j->from_dtype));
        return;
    }
    size_t bytes = (size_t)g.width * spmx_dtype_size(j->from_dtype);
    kernels->copy_rows((char *)g.to + (g.target ? 0 : (size_t)first * bytes),
                       g.target ? g.target + first : NULL, g.from, g.source + first, last - first, bytes);
}

static void divide_rows(const job *j, int64_t first, int64_t last) {
    spmx_dtype dtype = j->call->out->dtype;
    int64_t size = (int64_t)spmx_dtype_size(dtype), stride = j->gather.to_stride, width = j->gather.width;
    char *to = j->gather.to;
    if (j->reduction == SPMX_REDUCE_SUM) {
        to += first * stride * size;
        spmx_divide_rows(j->call->kernels, dtype, to, to, (const char *)j->divisors + first * size,
                         last - first, width, stride);
        return;
    }
    for (int64_t row = first; row < last; row++)
        if (spmx_load_real(dtype, j->divisors, row) == 0)
            memset(to + row * stride * size, 0, (size_t)(width * size));
}

static void finish_rows(const job *j, int64_t first, int64_t last) {
    if (j->divisors)
        divide_rows(j, first, last);
    if (j->has_epilogue)
        spmx_epilogue_run(j->call, first * j->gather.width, last * j->gather.width);
}

static void sum_groups(const job *j, const spmx_band *band) {
    const spmx_row_groups *groups = &j->tiling->groups;
    spmx_gather g = j->gather;
    g.first = band->grouped.group;
    g.last = band[1].grouped.group;
    g.source = groups->source + band->grouped.source;
    if (groups->weights)
        g.weights =
            (const char *)groups->weights + (size_t)band->grouped.term * spmx_dtype_size(j->from_dtype);
    j->call->kernels->gather_groups[j->from_dtype](&g, groups->groups);
}

static void run_band(void *context, int64_t task, int thread) {
    const job *j = context;
    const spmx_band *band = &j->tiling->bands[task];
    void (*sum)(const spmx_gather *) = j->call->kernels->gather[SPMX_REDUCE_SUM][j->from_dtype];
    spmx_gather g = j->gather;
    (void)thread;
    g.first = band->first;
    g.last = band->further;
    g.to_rows = j->in_passes && band->further < band[1].first ? 0 : g.to_rows;
    sum(&g);
    g.first = band->further;
    g.last = band[1].first;
    g.accumulate = true;
    g.from_rows = j->in_passes ? 0 : g.from_rows;
    if (g.first < g.last)
        sum(&g);
    if (band->grouped.group < band[1].grouped.group)
        sum_groups(j, band);
    if (!j->tiling->scattered)
        finish_rows(j, band->first_row, spmx_min(band[1].first_row, j->rows));
}

static void finish_share(void *context, int64_t task, int thread) {
    const job *j = context;
    const int64_t tasks = j->tiling->band_count;
    (void)thread;
    finish_rows(j, spmx_share(j->rows, task, tasks), spmx_share(j->rows, task + 1, tasks));
}

static void run_task(void *context, int64_t task, int thread) {
    const job *j = context;
    (void)thread;
    int64_t first_row = spmx_segments_cut(j->segments, j->rows, task, j->tasks);
    int64_t last_row = spmx_segments_cut(j->segments, j->rows, task + 1, j->tasks);
    int64_t first = spmx_segments_find(j->segments, first_row),
            last = spmx_segments_find(j->segments, last_row);
    if (first < last)
        gather_range(j, first, last);
    finish_rows(j, first_row, last_row);
}

const void *spmx_weights_of(const spmx_segments *segments, const spmx_block *weights) {
    if (!weights || !weights->values)
        return NULL;
    return (const char *)weights->values + (size_t)segments->first_weight * spmx_dtype_size(weights->dtype);
}

spmx_gather spmx_gather_of(const spmx_segments *segments, const spmx_block *from, const spmx_block *weights,
                           int64_t width) {
    return (spmx_gather){.start = segments->start,
                         .source = segments->source,
                         .weights = spmx_weights_of(segments, weights),
                         .target = segments->target,
                         .from = from->values,
                         .from_stride = width,
                         .to_stride = width,
                         .width = width,
                         .from_rows = from->count / width};
}

static job job_of(const spmx_call *call, const spmx_segments *segments, const spmx_block *from,
                  const spmx_block *weights, int64_t width, spmx_reduction reduction) {
    job j = {call,
             segments,
             .gather = spmx_gather_of(segments, from, weights, width),
             .from_dtype = from->dtype,
             .rows = call->out->count / width,
             .reduction = reduction};
    j.gather.to = call->out->values;
    if (spmx_is_quantized(from->dtype, call->out->dtype) && from->count) {
        j.gather.scales = (const char *)from->values + width;
        j.gather.from_stride += SPMX_SCALE_BYTES;
        j.gather.from_rows = from->count / j.gather.from_stride;
    }
    if (call->step->output->home)
        j.gather.to_stride = call->out_stride;
    return j;
}

static void run_job(spmx_call *call, job *j) {
    bool finishes = j->divisors || j->has_epilogue;
    int64_t grouped_terms = j->tiling ? j->tiling->groups.end.term : 0;
    if (!finishes && !j->segments->count && !grouped_terms)
        return;
    j->gather.to_rows = finishes ? 0 : j->rows;
    call->flops += 2 * (double)(j->segments->terms + grouped_terms) * (double)j->gather.width;
    if (j->tiling) {
        j->gather.weights = j->tiling->weights;
        j->gather.from_rows = j->tiling->hits_cache ? 0 : j->gather.from_rows;
        j->gather.all_short = j->tiling->longest <= SPMX_PLAIN_TERMS;
        spmx_call_parallel(call, j->tiling->band_count, run_band, j);
        if (finishes && j->tiling->scattered)
            spmx_call_parallel(call, j->tiling->band_count, finish_share, j);
        return;
    }
    j->tasks = finishes || call->threads > 1 || (call->round && call->round->under_way)
                   ? spmx_segments_tasks(j->segments, j->rows, j->gather.width)
                   : 1;
    spmx_call_parallel(call, j->tasks, run_task, j);
}

void spmx_reduce_segments(spmx_call *call, const spmx_segments *segments, const spmx_block *from,
                          const spmx_block *weights, int64_t width, spmx_reduction reduction,
                          bool adds_weights) {
    if (width == 0)
        return;
    job j = job_of(call, segments, from, weights, width, reduction);
    j.gather.adds_weights = adds_weights;
    run_job(call, &j);
}

/* The stride of a copy in which rows start on cache lines, if that takes at most a third more room. */
static int64_t padded_stride(const job *j) {
    int64_t stride = j->gather.from_stride, line = SPMX_ALIGNMENT / (int64_t)spmx_dtype_size(j->from_dtype);
    int64_t padded = spmx_divide_up(stride, line) * line;
    return j->from_dtype == j->call->out->dtype && 3 * padded <= 4 * stride ? padded : stride;
}

/* One thread's share of a panel. A sum of one term copies a row to another stride. */
static void copy_hot_rows(void *context, int64_t task, int thread) {
    const job *j = context;
    const spmx_kernels *kernels = j->call->kernels;
    const spmx_gather *g = &j->gather;
    const int64_t first = spmx_share(j->rows, task, j->call->threads);
    const int64_t bytes = g->to_stride * (int64_t)spmx_dtype_size(j->from_dtype);
    spmx_gather share = {.last = spmx_share(j->rows, task + 1, j->call->threads) - first,
                         .source = g->source + first,
                         .from = g->from,
                         .to = (char *)g->to + first * bytes,
                         .from_stride = g->from_stride,
                         .to_stride = g->to_stride,
                         .width = g->width,
                         .from_rows = g->from_rows};
    (void)thread;
    if (g->to_stride == g->from_stride)
        kernels->copy_rows(share.to, NULL, share.from, share.source, share.last, (size_t)bytes);
    else
        kernels->gather[SPMX_REDUCE_SUM][j->from_dtype](&share);
}

/* Runs the passes over the panels of hot rows, which come before the job. */
static spmx_status add_hot_rows(spmx_call *call, const job *rest, const spmx_hot_tiling *hot) {
    const spmx_gather *given = &rest->gather;
    int64_t stride = padded_stride(rest), bytes = stride * (int64_t)spmx_dtype_size(rest->from_dtype);
    char *copy = NULL;
    SPMX_TRY(SPMX_TAKE(call->scratch, copy, hot->panels->row_count * bytes));
    for (const spmx_hot_panel *panel = hot->panels; panel < hot->panels + hot->count; panel++) {
        job j = {call, &panel->tiling.segments, &panel->tiling, *given, .from_dtype = rest->from_dtype};
        job copying = {call, .gather = *given, .from_dtype = rest->from_dtype, .rows = panel->row_count};
        copying.gather.source = panel->rows;
        copying.gather.to = copy;
        copying.gather.to_stride = stride;
        spmx_call_parallel(call, call->threads, copy_hot_rows, &copying);
        j.gather.from_stride = stride;
        j.gather.from_rows = panel->row_count;
        j.gather.start = j.segments->start;
        j.gather.source = j.segments->source;
        j.gather.target = j.segments->target;
        j.gather.from = copy;
        j.gather.scales = given->scales ? copy + given->width : NULL;
        run_job(call, &j);
    }
    return SPMX_OK;
}

static spmx_status run_segments(spmx_call *call) {
    const reduce_params *p = call->params;
    const spmx_segments *segments = (const void *)((const char *)call->in[p->lists]->values + p->offset);
    if (call->step->output->grows && !p->adds)
        SPMX_TRY(spmx_block_reserve_values(call->out, segments->count * p->width));
    if (call->out->count == 0)
        return SPMX_OK;
    job j = job_of(call, segments, call->in[p->from], p->weights < 0 ? NULL : call->in[p->weights], p->width,
                   p->reduction);
    const spmx_hot_tiling *tiled = p->tiled ? call->in[p->lists]->values : NULL;
    j.tiling = tiled ? &tiled->rest : NULL;
    j.in_passes = tiled && !tiled->count;
    j.gather.accumulate = p->adds;
    j.gather.adds_weights = p->adds_weights;
    if (tiled && tiled->count)
        SPMX_TRY(add_hot_rows(call, &j, tiled));
    j.divisors = p->divisors < 0 ? NULL : call->in[p->divisors]->values;
    j.has_epilogue = p->epilogue.fused.chain.length > 0;
    run_job(call, &j);
    return SPMX_OK;
}

typedef struct inputs {
    spmx_value *values[6];
    int8_t count;
} inputs;

static int8_t add_input(inputs *in, spmx_value *value) {
    if (!value)
        return -1;
    in->values[in->count] = value;
    return in->count++;
}

static void describe(const spmx_segment_reduce *how, reduce_params *p, inputs *in) {
    memset(p, 0, sizeof *p);
    p->width = how->width;
    p->offset = (int64_t)how->offset;
    p->reduction = how->reduction;
    p->adds_weights = how->adds_weights;
    p->from = add_input(in, how->from);
    p->lists = add_input(in, how->lists);
    p->weights = add_input(in, how->weights);
    p->divisors = add_input(in, how->divisors);
    p->adds = how->onto != NULL;
    add_input(in, how->after);
}

spmx_status spmx_emit_segment_reduce(spmx_expansion *e, const spmx_segment_reduce *how, spmx_value **result) {
    static const spmx_step_kind kinds[2][2] = {
        {{"reduce segments", run_segments, SPMX_TAKES_EPILOGUE},
         {"reduce segments", run_segments, SPMX_STRIDES}},
        {{"add segments", run_segments, SPMX_UPDATES | SPMX_TAKES_EPILOGUE},
         {"add segments", run_segments, SPMX_UPDATES | SPMX_STRIDES}}};
    reduce_params p;
    inputs in = {0};
    spmx_segment_reduce used = *how;
    bool tiled = spmx_is_worth_tiling(how, *result);
    if (tiled)
        SPMX_TRY(spmx_emit_tiling(e, &used));
    add_input(&in, how->onto);
    describe(&used, &p, &in);
    p.tiled = tiled;
    return spmx_emit(e, &kinds[p.adds][e->source->placed], &p, sizeof p, in.values, in.count, result);
}

spmx_status spmx_known_object(spmx_expansion *e, spmx_value *object, void *out) {
    if (object->constant)
        SPMX_TRY(spmx_evaluate(e, object));
    memcpy(out, object->constant ? &object->block.values : &(void *){NULL}, sizeof(void *));
    return SPMX_OK;
}

spmx_status spmx_new_buffer_like(spmx_expansion *e, const spmx_value *like, spmx_value **buffer) {
    return spmx_new_buffer(e, like->type.dtype, like->grows ? -1 : like->block.count, buffer);
}
