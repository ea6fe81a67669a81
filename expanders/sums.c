#include "expanders/sums.h"

#include "expanders/elementwise.h"

#include <string.h>

typedef struct summing_params {
    spmx_epilogue epilogue;
    int64_t width, offset;
    int8_t from, lists, weights, divisors; /* among the inputs, or -1 */
    bool max, adds;
} summing_params;

typedef struct job {
    const spmx_call *call;
    const spmx_sums *sums;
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
        (j->max ? kernels->gather_max : kernels->gather_sum)[j->from_dtype](&g);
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

static void run_task(void *context, int64_t task, int thread) {
    const job *j = context;
    (void)thread;
    int64_t first_row = spmx_sums_cut(j->sums, j->rows, task, j->tasks);
    int64_t last_row = spmx_sums_cut(j->sums, j->rows, task + 1, j->tasks);
    int64_t first = spmx_sums_find(j->sums, first_row), last = spmx_sums_find(j->sums, last_row);
    if (first < last)
        gather_range(j, first, last);
    if (j->divisors)
        divide_rows(j, first_row, last_row);
    if (j->has_epilogue)
        spmx_epilogue_run(j->call, first_row * j->gather.width, last_row * j->gather.width);
}

static job job_of(const spmx_call *call, const spmx_sums *sums, const spmx_block *from,
                  const spmx_block *weights, int64_t width, bool max) {
    job j = {call, sums, .from_dtype = from->dtype, .rows = call->out->count / width, .max = max};
    j.gather = (spmx_gather){.start = sums->start,
                             .source = sums->source,
                             .target = sums->target,
                             .from = from->values,
                             .to = call->out->values,
                             .from_stride = width,
                             .to_stride = call->step->output->home ? call->out_stride : width,
                             .width = width,
                             .from_rows = from->count / width};
    if (weights && weights->values)
        j.gather.weights =
            (char *)weights->values + (size_t)sums->first_weight * spmx_dtype_size(weights->dtype);
    return j;
}

static void run_job(spmx_call *call, job *j) {
    bool finishes = j->divisors || j->has_epilogue;
    if (!finishes && !j->sums->count)
        return;
    j->gather.to_rows = finishes ? 0 : j->rows;
    j->tasks = finishes || call->threads > 1 || (call->round && call->round->under_way)
                   ? spmx_sums_tasks(j->sums, j->rows, j->gather.width)
                   : 1;
    call->flops += 2 * (double)j->sums->terms * (double)j->gather.width;
    spmx_call_parallel(call, j->tasks, run_task, j);
}

void spmx_sum_rows(spmx_call *call, const spmx_sums *sums, const spmx_block *from, const spmx_block *weights,
                   int64_t width, bool max) {
    if (width == 0)
        return;
    job j = job_of(call, sums, from, weights, width, max);
    run_job(call, &j);
}

static spmx_status run_sums(spmx_call *call) {
    const summing_params *p = call->params;
    const spmx_sums *sums = (const void *)((const char *)call->in[p->lists]->values + p->offset);
    if (call->step->output->grows && !p->adds)
        SPMX_TRY(spmx_block_reserve_values(call->out, sums->count * p->width));
    if (call->out->count == 0)
        return SPMX_OK;
    job j =
        job_of(call, sums, call->in[p->from], p->weights < 0 ? NULL : call->in[p->weights], p->width, p->max);
    j.gather.accumulate = p->adds;
    j.divisors = p->divisors < 0 ? NULL : call->in[p->divisors]->values;
    j.has_epilogue = p->epilogue.sweep.chain.length > 0;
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

static void describe(const spmx_summing *how, summing_params *p, inputs *in) {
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

spmx_status spmx_emit_sums(spmx_expansion *e, const spmx_summing *how, spmx_value **result) {
    static const spmx_step_kind kinds[2][2] = {
        {{"sum rows", run_sums, SPMX_TAKES_EPILOGUE}, {"sum rows", run_sums, SPMX_STRIDES}},
        {{"add rows", run_sums, SPMX_UPDATES | SPMX_TAKES_EPILOGUE},
         {"add rows", run_sums, SPMX_UPDATES | SPMX_STRIDES}}};
    summing_params p;
    inputs in = {0};
    add_input(&in, how->onto);
    describe(how, &p, &in);
    return spmx_emit(e, &kinds[p.adds][e->source->placed], &p, sizeof p, in.values, in.count, result);
}

spmx_status spmx_commit_sums(spmx_expansion *e, const spmx_summing *how) {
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
