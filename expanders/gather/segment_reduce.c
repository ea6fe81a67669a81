#include "expanders/gather/segment_reduce.h"

#include "expanders/dense/fused_map.h"
#include "kernels/tiling.h"

#include <string.h>

typedef struct summing_params {
    spmx_epilogue epilogue;
    int64_t width, offset;
    int8_t from, lists, weights, divisors; /* among the inputs, or -1 */
    bool max, adds, tiled;
} summing_params;

typedef struct job {
    const spmx_call *call;
    const spmx_segments *sums;
    const spmx_tiling *tiling; /* NULL, or what `sums` is part of */
    spmx_gather gather;
    spmx_dtype from_dtype;
    int64_t rows, tasks;
    const void *divisors;
    bool max, has_epilogue;
} job;

static void gather_range(const job *j, int64_t first, int64_t last) {
    const spmx_kernels *kernels = j->call->kernels;
    spmx_gather g = j->gather;
    g.first = first;
    g.last = last;
    if (g.start || g.weights || g.accumulate || g.to_stride != g.width ||
        j->from_dtype != j->call->out->dtype) {
        kernels->gather[j->max ? SPMX_REDUCE_MAX : SPMX_REDUCE_SUM][j->from_dtype](&g);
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
    if (!j->max) {
        to += first * stride * size;
        j->call->kernels->map[SPMX_DIV_OR_ZERO][dtype](
            &(spmx_map){last - first,
                        width,
                        to,
                        stride,
                        {to, stride, 1},
                        {(const char *)j->divisors + first * size, 1, 0}});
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

static void run_band(void *context, int64_t task, int thread) {
    const job *j = context;
    const spmx_band *band = &j->tiling->bands[task];
    void (*sum)(const spmx_gather *) = j->call->kernels->gather[SPMX_REDUCE_SUM][j->from_dtype];
    spmx_gather g = j->gather;
    (void)thread;
    g.first = band->first;
    g.last = band->further;
    g.to_rows = band->further < band[1].first ? 0 : g.to_rows;
    sum(&g);
    g.first = band->further;
    g.last = band[1].first;
    g.accumulate = true;
    g.from_rows = 0; /* A panel is cached. */
    sum(&g);
    finish_rows(j, band->first_row, spmx_min(band[1].first_row, j->rows));
}

static void run_task(void *context, int64_t task, int thread) {
    const job *j = context;
    (void)thread;
    int64_t first_row = spmx_segments_cut(j->sums, j->rows, task, j->tasks);
    int64_t last_row = spmx_segments_cut(j->sums, j->rows, task + 1, j->tasks);
    int64_t first = spmx_segments_find(j->sums, first_row), last = spmx_segments_find(j->sums, last_row);
    if (first < last)
        gather_range(j, first, last);
    finish_rows(j, first_row, last_row);
}

static const void *weights_of(const spmx_segments *sums, const spmx_block *weights) {
    if (!weights || !weights->values)
        return NULL;
    return (const char *)weights->values + (size_t)sums->first_weight * spmx_dtype_size(weights->dtype);
}

static job job_of(const spmx_call *call, const spmx_segments *sums, const spmx_block *from,
                  const spmx_block *weights, int64_t width, bool max) {
    job j = {call, sums, .from_dtype = from->dtype, .rows = call->out->count / width, .max = max};
    j.gather = (spmx_gather){.start = sums->start,
                             .source = sums->source,
                             .weights = weights_of(sums, weights),
                             .target = sums->target,
                             .from = from->values,
                             .to = call->out->values,
                             .from_stride = width,
                             .to_stride = call->step->output->home ? call->out_stride : width,
                             .width = width,
                             .from_rows = from->count / width};
    return j;
}

static void run_job(spmx_call *call, job *j) {
    bool finishes = j->divisors || j->has_epilogue;
    if (!finishes && !j->sums->count)
        return;
    j->gather.to_rows = finishes ? 0 : j->rows;
    call->flops += 2 * (double)j->sums->terms * (double)j->gather.width;
    if (j->tiling) {
        j->gather.weights = j->tiling->weights;
        spmx_call_parallel(call, j->tiling->band_count, run_band, j);
        return;
    }
    j->tasks = finishes || call->threads > 1 || (call->round && call->round->under_way)
                   ? spmx_segments_tasks(j->sums, j->rows, j->gather.width)
                   : 1;
    spmx_call_parallel(call, j->tasks, run_task, j);
}

void spmx_sum_rows(spmx_call *call, const spmx_segments *sums, const spmx_block *from,
                   const spmx_block *weights, int64_t width, bool max) {
    if (width == 0)
        return;
    job j = job_of(call, sums, from, weights, width, max);
    run_job(call, &j);
}

static spmx_status run_sums(spmx_call *call) {
    const summing_params *p = call->params;
    const spmx_segments *sums = (const void *)((const char *)call->in[p->lists]->values + p->offset);
    if (call->step->output->grows && !p->adds)
        SPMX_TRY(spmx_block_reserve_values(call->out, sums->count * p->width));
    if (call->out->count == 0)
        return SPMX_OK;
    job j =
        job_of(call, sums, call->in[p->from], p->weights < 0 ? NULL : call->in[p->weights], p->width, p->max);
    j.tiling = p->tiled ? call->in[p->lists]->values : NULL;
    j.gather.accumulate = p->adds;
    j.divisors = p->divisors < 0 ? NULL : call->in[p->divisors]->values;
    j.has_epilogue = p->epilogue.fused.chain.length > 0;
    run_job(call, &j);
    return SPMX_OK;
}

typedef struct tiling_params {
    spmx_summed_rows rows;
    int64_t offset;
} tiling_params;

static void release_tiling(void *tiling) {
    spmx_tiling_release(tiling);
}

/* Inputs: the lists, and any weights. */
static spmx_status tile(spmx_call *call) {
    const tiling_params *how = call->params;
    const spmx_segments *sums = (const void *)((const char *)call->in[0]->values + how->offset);
    const spmx_block *weights = call->input_count > 1 ? call->in[1] : NULL;
    spmx_tiling *made = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &made, sizeof *made, release_tiling));
    return spmx_tile(made, sums, weights_of(sums, weights), weights ? weights->dtype : SPMX_F32, how->rows,
                     call->scratch);
}

static bool is_worth_tiling(const spmx_segment_reduce *how, const spmx_value *result) {
    return how->has_start && !how->max && !result->grows && !how->from->constant && how->lists->constant &&
           (!how->weights || how->weights->constant);
}

/* Replaces the lists and the weights. */
static spmx_status emit_tiling(spmx_expansion *e, spmx_segment_reduce *how) {
    static const spmx_step_kind kind = {"tile segments", tile, SPMX_SHARED};
    tiling_params params = {{how->width, how->width * (int64_t)spmx_dtype_size(how->from->type.dtype)},
                            (int64_t)how->offset};
    spmx_value *inputs[] = {how->lists, how->weights};
    how->offset = offsetof(spmx_tiling, segments);
    how->weights = NULL;
    SPMX_TRY(spmx_new_object(e, &how->lists));
    return spmx_emit(e, &kind, &params, sizeof params, inputs, inputs[1] ? 2 : 1, &how->lists);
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

static void describe(const spmx_segment_reduce *how, summing_params *p, inputs *in) {
    memset(p, 0, sizeof *p);
    p->width = how->width;
    p->offset = (int64_t)how->offset;
    p->max = how->max;
    p->from = add_input(in, how->from);
    p->lists = add_input(in, how->lists);
    p->weights = add_input(in, how->weights);
    p->divisors = add_input(in, how->divisors);
    p->adds = how->onto != NULL;
    add_input(in, how->after);
}

spmx_status spmx_emit_segment_reduce(spmx_expansion *e, const spmx_segment_reduce *how, spmx_value **result) {
    static const spmx_step_kind kinds[2][2] = {
        {{"sum rows", run_sums, SPMX_TAKES_EPILOGUE}, {"sum rows", run_sums, SPMX_STRIDES}},
        {{"add rows", run_sums, SPMX_UPDATES | SPMX_TAKES_EPILOGUE},
         {"add rows", run_sums, SPMX_UPDATES | SPMX_STRIDES}}};
    summing_params p;
    inputs in = {0};
    spmx_segment_reduce used = *how;
    bool tiled = is_worth_tiling(how, *result);
    if (tiled)
        SPMX_TRY(emit_tiling(e, &used));
    add_input(&in, how->onto);
    describe(&used, &p, &in);
    p.tiled = tiled;
    return spmx_emit(e, &kinds[p.adds][e->source->placed], &p, sizeof p, in.values, in.count, result);
}

spmx_status spmx_commit_segment_reduce(spmx_expansion *e, const spmx_segment_reduce *how) {
    static const spmx_step_kind kind = {"add rows", run_sums, 0};
    summing_params p;
    inputs in = {0};
    describe(how, &p, &in);
    return spmx_emit_commit(e, &kind, &p, sizeof p, in.values, in.count, how->onto);
}

spmx_status spmx_known_object(spmx_expansion *e, spmx_value *object, void *out) {
    if (object->constant)
        SPMX_TRY(spmx_evaluate(e, object));
    memcpy(out, object->constant ? &object->block.values : &(void *){NULL}, sizeof(void *));
    return SPMX_OK;
}
