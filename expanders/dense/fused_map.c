/* The evaluator of chains. A tile's intermediate results never leave the first-level cache. */
#include "expanders/dense/fused_map.h"
#include "expanders/dense/dense.h"

#include <stdatomic.h>
#include <string.h>

enum { TILE = 1024, NO_FAULT = -1 };

typedef struct map_job {
    const spmx_fused_map *fused;
    const spmx_kernels *kernels;
    char *to;
    const char *from[SPMX_CHAIN_INPUTS];
    _Atomic int64_t fault; /* the first element that failed */
} map_job;

/* Returns NO_FAULT, or the place in the tile at which the operation failed. */
static inline int64_t operate(const spmx_kernels *kernels, spmx_operation operation,
                              const spmx_map_operand *operands, spmx_map map) {
    int64_t constant;
    int arity = spmx_operation_arity(operation);
    memcpy(&constant, operation.constant, sizeof constant);
    map.a = operands[arity == 3];
    map.b = operation.has_constant ? (spmx_map_operand){&constant, 0, 0} : operands[arity - 1];
    if (operation.code < SPMX_OPERATOR_COUNT)
        return kernels->map[operation.code][operation.from](&map) ? NO_FAULT : 0;
    if (operation.code == SPMX_CAST)
        return kernels->cast(operation.to, map.to, operation.from, map.a.data, map.rows * map.width);
    if (operation.code == SPMX_WHERE)
        kernels->where[operation.from](&map, operands[0]);
    else
        memset(map.to, 0, (size_t)(map.rows * map.width) * spmx_dtype_size(operation.to));
    return NO_FAULT;
}

/* Runs all links on a tile of at most TILE elements; none of them can fail. */
static void run_links(const spmx_kernels *kernels, const spmx_chain *chain, const spmx_map_operand *inputs,
                      spmx_map map) {
    _Alignas(SPMX_ALIGNMENT) int64_t tiles[SPMX_CHAIN_INPUTS + 1][TILE + SPMX_ALIGNMENT];
    void *result = map.to;
    int stack[SPMX_CHAIN_INPUTS], depth = 0;
    unsigned live = 0;
    for (int i = 0; i < chain->length; i++) {
        const struct spmx_link *link = &chain->links[i];
        int tile = __builtin_ctz(~live); /* not an operand's, since a cast cannot work in place */
        spmx_map_operand operands[SPMX_MOST_SOURCES];
        for (int side = spmx_operation_arity(link->operation) - 1; side >= 0; side--) {
            int8_t source = link->sources[side];
            spmx_map_operand *operand = &operands[side];
            if (source != SPMX_POP) {
                *operand = inputs[source];
                continue;
            }
            *operand = (spmx_map_operand){tiles[stack[--depth]], map.width, 1};
            live &= ~(1U << stack[depth]);
        }
        stack[depth++] = tile;
        live |= 1U << tile;
        map.to = i == chain->length - 1 ? result : tiles[tile];
        operate(kernels, link->operation, operands, map);
    }
}

void spmx_chain_run(const spmx_kernels *kernels, const spmx_chain *chain, const void *const *inputs,
                    int64_t count, void *to) {
    spmx_map_operand operands[SPMX_CHAIN_INPUTS];
    SPMX_ASSERT(count <= TILE);
    for (int i = 0; i < chain->input_count; i++)
        operands[i] = (spmx_map_operand){inputs[i], count, 1};
    run_links(kernels, chain, operands, (spmx_map){.rows = 1, .width = count, .to = to, .to_stride = count});
}

static void note_fault(map_job *job, int64_t element) {
    int64_t known = atomic_load(&job->fault);
    while ((known == NO_FAULT || element < known) &&
           !atomic_compare_exchange_weak(&job->fault, &known, element))
        continue;
}

/* A tile is whole rows, or a part of one row, so the output's is always one run. */
static void run_range(map_job *job, int64_t first, int64_t end) {
    const spmx_fused_map *fused = job->fused;
    const struct spmx_link *last = &fused->chain.links[fused->chain.length - 1];
    int rank = fused->rank;
    int64_t width = fused->extent[rank - 1], height = fused->extent[rank - 2];
    int64_t most = fused->chain.length == 1 ? INT64_MAX : TILE;
    while (first < end) {
        int64_t room = spmx_min(most, end - first), column = first ? first % width : 0;
        spmx_map map = {.rows = 1, .width = spmx_min(room, width - column)};
        if (map.width == width && height > 1)
            map.rows = spmx_min(room / width, height - first / width % height);
        map.to = job->to + first * fused->size;
        map.to_stride = map.width;
        spmx_map_operand inputs[SPMX_CHAIN_INPUTS];
        for (int i = 0; i < fused->chain.input_count; i++) {
            const int64_t *strides = fused->strides[i];
            int64_t offset = spmx_walk_offset(rank, fused->extent, strides, first);
            inputs[i] = (spmx_map_operand){job->from[i] + offset * fused->sizes[i], strides[rank - 2],
                                           strides[rank - 1]};
        }
        if (fused->chain.length > 1) {
            run_links(job->kernels, &fused->chain, inputs, map);
        } else {
            spmx_map_operand operands[] = {inputs[last->sources[0]], inputs[last->sources[1]],
                                           inputs[last->sources[2]]};
            int64_t fault = operate(job->kernels, last->operation, operands, map);
            if (fault != NO_FAULT)
                note_fault(job, first + fault);
        }
        first += map.rows * map.width;
    }
}

static void run_task(void *context, int64_t task, int thread) {
    (void)thread;
    map_job *job = context;
    run_range(job, task * SPMX_TASK_ELEMENTS, spmx_min((task + 1) * SPMX_TASK_ELEMENTS, job->fused->count));
}

static spmx_status report(const map_job *job) {
    spmx_operation operation = job->fused->chain.links[0].operation;
    if (operation.code != SPMX_CAST)
        return spmx_fail(SPMX_INVALID, "integer modulo by zero");
    if (spmx_dtype_is_integer(operation.from))
        return spmx_fail(SPMX_INVALID, "%s cannot hold %" PRId64, spmx_dtype_name(operation.to),
                         spmx_load_integer(operation.from, job->from[0], job->fault));
    return spmx_fail(SPMX_INVALID, "%s cannot hold %.*g", spmx_dtype_name(operation.to),
                     operation.from == SPMX_F64 ? 17 : 10,
                     spmx_load_real(operation.from, job->from[0], job->fault));
}

static inline spmx_status run_job(spmx_call *call, map_job *job) {
    int64_t count = job->fused->count;
    job->kernels = call->kernels;
    atomic_init(&job->fault, NO_FAULT);
    if (count <= SPMX_TASK_ELEMENTS)
        run_range(job, 0, count);
    else
        spmx_call_parallel(call, spmx_divide_up(count, SPMX_TASK_ELEMENTS), run_task, job);
    call->flops += (double)count * job->fused->chain.length;
    return job->fault == NO_FAULT ? SPMX_OK : report(job);
}

static spmx_status run_fused_map(spmx_call *call) {
    map_job job;
    job.fused = call->params;
    job.to = call->out->values;
    for (int i = 0; i < call->input_count; i++)
        job.from[i] = call->in[i]->values;
    return run_job(call, &job);
}

void spmx_epilogue_run(const spmx_call *call, int64_t first, int64_t end) {
    const spmx_epilogue *epilogue = call->params;
    if (!epilogue->fused.chain.length)
        return;
    map_job job = {.fused = &epilogue->fused, .kernels = call->kernels, .to = call->out->values};
    for (int i = 0; i < epilogue->fused.chain.input_count; i++)
        job.from[i] = epilogue->inputs[i] < 0 ? job.to : call->in[epilogue->inputs[i]]->values;
    run_range(&job, first, end);
}

const void *spmx_epilogue_operand(const spmx_call *call) {
    const spmx_epilogue *epilogue = call->params;
    for (int i = 0; i < epilogue->fused.chain.input_count; i++) {
        const spmx_block *in = epilogue->inputs[i] < 0 ? NULL : call->in[epilogue->inputs[i]];
        if (in && in->count == call->out->count && in->dtype == call->out->dtype)
            return in->values;
    }
    return NULL;
}

bool spmx_operation_can_fail(spmx_operation operation) {
    bool widens = spmx_dtype_is_integer(operation.from) &&
                  spmx_dtype_size(operation.to) > spmx_dtype_size(operation.from);
    return spmx_dtype_is_integer(operation.to) &&
           (operation.code == SPMX_FLOORMOD || (operation.code == SPMX_CAST && !widens));
}

spmx_chain spmx_chain_of(spmx_operation operation) {
    int arity = spmx_operation_arity(operation);
    return (spmx_chain){1, arity, {{operation, {0, (int8_t)(arity > 1), (int8_t)(arity > 2 ? 2 : 0)}}}};
}

spmx_status spmx_operation_apply(spmx_call *call, spmx_operation operation, void *to, spmx_elements a,
                                 spmx_elements b, int64_t count) {
    int8_t size = (int8_t)spmx_dtype_size(operation.from);
    spmx_fused_map fused = {.chain = spmx_chain_of(operation),
                            .rank = 2,
                            .size = (int8_t)spmx_dtype_size(operation.to),
                            .sizes = {size, size},
                            .count = count,
                            .extent = {1, count},
                            .strides = {{0, !a.single}, {0, !b.single}}};
    map_job job = {.fused = &fused, .to = to, .from = {a.values, b.values}};
    if (operation.code == SPMX_CAST && operation.from == operation.to) {
        if (count)
            memcpy(to, a.values, (size_t)(count * size));
        return SPMX_OK;
    }
    return run_job(call, &job);
}

static void prepare(spmx_fused_map *fused, spmx_value *const *inputs, const spmx_value *result) {
    fused->count = spmx_product(fused->extent, fused->rank);
    fused->rank =
        spmx_merge_dimensions(fused->rank, fused->extent, fused->strides, fused->chain.input_count, 2);
    fused->size = (int8_t)spmx_dtype_size(result->type.dtype);
    for (int i = 0; i < fused->chain.input_count; i++)
        fused->sizes[i] = (int8_t)spmx_dtype_size(inputs[i]->type.dtype);
}

spmx_status spmx_emit_fused_map(spmx_expansion *e, spmx_fused_map *fused, spmx_value *const *inputs,
                                spmx_value **result) {
    static const spmx_step_kind cast = {"cast", run_fused_map, 0},
                                map = {"map", run_fused_map, SPMX_IN_PLACE};
    bool is_cast = fused->chain.length == 1 && fused->chain.links[0].operation.code == SPMX_CAST;
    prepare(fused, inputs, *result);
    return spmx_emit(e, is_cast ? &cast : &map, fused, sizeof *fused, inputs, fused->chain.input_count,
                     result);
}

static bool can_finish(const spmx_chain *chain, const spmx_value *input, const spmx_value *result) {
    const spmx_step *maker = input->maker;
    return maker && maker->kind->flags & SPMX_TAKES_EPILOGUE && !input->constant &&
           spmx_same_type(&input->type, &result->type) &&
           !spmx_operation_can_fail(chain->links[0].operation) && !spmx_has_epilogue(maker);
}

/* Fuses the map into the step that makes input `finished`: emits that step again, with the map as its
 * epilogue. The old step is then unused, and does not run. */
static spmx_status emit_finished(spmx_expansion *e, spmx_fused_map *fused, spmx_value *const *inputs,
                                 int finished, spmx_value **result) {
    const spmx_step *maker = inputs[finished]->maker;
    spmx_epilogue *params = NULL;
    spmx_value **all = NULL;
    int count = maker->input_count;
    SPMX_TRY(spmx_pool_copy(e->pool, &params, maker->params, maker->params_size));
    SPMX_TRY(SPMX_POOL_NEW(e->pool, all, count + fused->chain.input_count));
    memcpy(all, maker->inputs, (size_t)count * sizeof(spmx_value *));
    prepare(fused, inputs, *result);
    params->fused = *fused;
    for (int i = 0; i < fused->chain.input_count; i++) {
        params->inputs[i] = inputs[i] == inputs[finished] ? -1 : count;
        if (params->inputs[i] >= 0)
            all[count++] = inputs[i];
    }
    spmx_label_add(&e->reason, "%sdone within the %s before it", e->reason.text[0] ? "; " : "",
                   maker->kind->name);
    return spmx_emit(e, maker->kind, params, maker->params_size, all, count, result);
}

spmx_status spmx_emit_chain(spmx_expansion *e, const spmx_chain *chain, spmx_value *const *inputs,
                            int finished, spmx_value **result) {
    spmx_fused_map fused;
    memset(&fused, 0, sizeof fused); /* the padding too: equal parameters identify a constant */
    fused.chain = *chain;
    fused.rank = (*result)->type.rank;
    memcpy(fused.extent, spmx_extents(*result), (size_t)fused.rank * sizeof *fused.extent);
    for (int i = 0; i < chain->input_count; i++) {
        const spmx_type *type = &inputs[i]->type;
        int64_t *strides = fused.strides[i] + (fused.rank - type->rank);
        spmx_row_major(spmx_extents(inputs[i]), type->rank, strides);
        for (int d = 0; d < type->rank; d++)
            strides[d] = type->shape[d] == 1 ? 0 : strides[d];
    }
    if (finished >= 0 && can_finish(chain, inputs[finished], *result))
        return emit_finished(e, &fused, inputs, finished, result);
    return spmx_emit_fused_map(e, &fused, inputs, result);
}
