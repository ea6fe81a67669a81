#include "runtime/footprint.h"

#include <string.h>

static int64_t element_bytes(const spmx_value *value, int64_t count) {
    return (int64_t)((double)count * (double)spmx_dtype_size(value->type.dtype));
}

/* The bytes of a value that has not been made, as far as its shape or its pattern tells. */
static int64_t expected_bytes(const spmx_value *value) {
    return element_bytes(value, (value->pattern ? value->pattern : value)->block.count);
}

static void count_unmade_constant(const spmx_value *value, spmx_footprint *mine) {
    /* What is repacked is about as large as it was. */
    bool repacks = value->local && value->grows && value->maker->input_count;
    const spmx_value *like = repacks ? value->maker->inputs[0] : value;
    if (!(value->maker->kind->flags & SPMX_VIEWS))
        mine->constants += expected_bytes(like);
    mine->floor |=
        value->type.dtype == SPMX_STR || (like->grows && !(like->pattern ? like->pattern : like)->ready);
}

void spmx_footprint_begin(const spmx_function *function, const spmx_memory_counter *counter,
                          spmx_footprint *mine) {
    const spmx_plan *plan = &function->plan;
    *mine = (spmx_footprint){.constants = counter->held,
                             .buffers = plan->arena_bytes + plan->swapped_bytes,
                             .peak = counter->peak};
    for (int s = 0; s < function->graph->statement_count; s++) {
        const spmx_tensor *tensor = function->slots[s].tensor;
        if (tensor) {
            mine->sources += spmx_block_bytes(&tensor->block);
            mine->constants -= function->slots[s].source ? spmx_block_bytes(&tensor->block) : 0;
        } else if (plan->declared[s]) {
            mine->sources += expected_bytes(plan->declared[s]);
        }
    }
    for (int v = 0; v < plan->value_count; v++) {
        const spmx_value *value = plan->values[v];
        if (value->constant && value->references && !value->ready)
            count_unmade_constant(value, mine);
    }
}

/* Values that share a storage count as the largest of them. */
static spmx_status count_rehearsed(spmx_function *function, const spmx_rehearsal *rehearsal,
                                   spmx_footprint *mine) {
    const spmx_plan *plan = &function->plan;
    int64_t *largest = NULL; /* by the storage's first value */
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, largest, plan->value_count));
    mine->buffers += rehearsal->scratch_bytes;
    for (int v = 0; v < plan->value_count; v++) {
        const spmx_value *value = plan->values[v];
        const spmx_rehearsed *learned = &rehearsal->values[v];
        if (value->constant || !value->run_reads || !spmx_size_depends_on_data(value))
            continue;
        int64_t *storage = &largest[value->storage_of ? value->storage_of->id : v];
        *(value->maker ? &mine->buffers : &mine->sources) +=
            learned->added_bytes + spmx_max(learned->bytes - *storage, 0);
        *storage = spmx_max(*storage, learned->bytes);
        mine->floor |= !learned->sized;
    }
    return SPMX_OK;
}

static spmx_status collect_footprints(spmx_function *function, const spmx_footprint *mine,
                                      spmx_footprint **ranks) {
    spmx_mesh *mesh = function->plan.mesh;
    spmx_peer_bytes inbox = {0};
    spmx_status status = spmx_gather_to_first(mesh, mine, sizeof *mine, &inbox);
    if (status == SPMX_OK && mesh->rank == 0)
        status = SPMX_POOL_NEW(&function->pool, *ranks, mesh->size);
    if (status == SPMX_OK && mesh->rank == 0)
        memcpy(*ranks, inbox.bytes.data, (size_t)mesh->size * sizeof *mine);
    spmx_peer_bytes_release(&inbox);
    return status;
}

spmx_status spmx_footprint_finish(spmx_function *function, const spmx_rehearsal *rehearsal,
                                  spmx_footprint *mine, spmx_footprint **ranks) {
    SPMX_TRY(count_rehearsed(function, rehearsal, mine));
    mine->peak = spmx_max(mine->peak, mine->sources + mine->constants + mine->buffers);
    return collect_footprints(function, mine, ranks);
}
