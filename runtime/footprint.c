#include "runtime/footprint.h"

#include <string.h>

static double dense_bytes(const spmx_value *value) {
    return (double)value->block.count * (double)spmx_dtype_size(value->type.dtype);
}

/* This rank's bytes of a value that has not been made. */
static int64_t expected_bytes(const spmx_mesh *mesh, const spmx_value *value) {
    if (value->maker && value->maker->kind->flags & SPMX_VIEWS)
        return 0;
    if (!value->type.sparse)
        return (int64_t)dense_bytes(value);
    size_t entry = spmx_dtype_size(value->type.dtype) + (value->pattern == value ? sizeof(int64_t) : 0);
    int parts = spmx_mesh_span(mesh, spmx_layout_split_axes(&value->layout, 0, value->type.rank));
    return (int64_t)(value->entries * (double)entry / parts);
}

void spmx_footprint_begin(const spmx_function *function, const spmx_memory_counter *counter,
                          spmx_footprint *mine) {
    const spmx_plan *plan = &function->plan;
    *mine = (spmx_footprint){.constants = counter->held, .buffers = plan->arena_bytes, .peak = counter->peak};
    for (int s = 0; s < function->graph->statement_count; s++) {
        const spmx_tensor *tensor = function->slots[s].tensor;
        if (tensor) {
            mine->sources += spmx_block_bytes(&tensor->block);
            mine->constants -= function->slots[s].source ? spmx_block_bytes(&tensor->block) : 0;
        } else if (plan->declared[s]) {
            const spmx_value *value = plan->declared[s];
            mine->sources +=
                value->type.sparse ? expected_bytes(plan->mesh, value) : (int64_t)dense_bytes(value);
        }
    }
    for (int v = 0; v < plan->value_count; v++) {
        const spmx_value *value = plan->values[v];
        if (!value->constant || !value->references || value->ready)
            continue;
        /* What is repacked is about as large as it was. */
        bool repacks = value->local && value->grows && value->maker->input_count;
        mine->constants += expected_bytes(plan->mesh, repacks ? value->maker->inputs[0] : value);
    }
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

spmx_status spmx_footprint_finish(spmx_function *function, const int64_t *grown, spmx_footprint *mine,
                                  spmx_footprint **ranks) {
    const spmx_plan *plan = &function->plan;
    for (int at = 0; at < plan->order_count; at++) {
        const spmx_value *value = plan->order[at]->output;
        if (value->grows)
            mine->buffers +=
                value->ready || value->local ? grown[value->id] : expected_bytes(plan->mesh, value);
    }
    mine->peak = spmx_max(mine->peak, mine->sources + mine->constants + mine->buffers);
    return collect_footprints(function, mine, ranks);
}
