/* Blocks are sorted, so the entries that go from one rank to another come in the same order in the old block
 * and in the new. Sender and receiver can therefore each plan their side from their own pattern, and no
 * indices travel. */
#include "plan/values_only.h"

#include "core/entries.h"

#include <string.h>

enum { SENT, RECEIVED };

typedef struct values_move {
    spmx_schedule schedule;
    int64_t *places[2]; /* by entry of the old and of the new block: where it lies in the buffer */
    int64_t counts[2];  /* of those entries; a replica packs even the ones that another sends */
    spmx_buffer memory[2];
} values_move;

static void release_move(void *object) {
    values_move *move = object;
    spmx_schedule_release(&move->schedule);
    spmx_buffer_release(&move->memory[SENT]);
    spmx_buffer_release(&move->memory[RECEIVED]);
}

/* Groups the entries of the old or the new block by the lowest rank that holds them in the other layout.
 * Those of rank r lie in the buffer from `(*starts)[r]` up to `(*starts)[r + 1]`. */
static spmx_status group_entries(spmx_call *call, int side, values_move *move, int64_t **starts) {
    const spmx_value *other = call->step->inputs[!side];
    int ranks = call->mesh->size;
    spmx_locator locator;
    spmx_entries entries;
    int64_t *counts = NULL, *places = NULL;
    SPMX_TRY(spmx_block_entries(call->in[side], call->scratch, &entries));
    SPMX_TRY(spmx_locator_init(&locator, call->mesh, entries.rank, other->type.shape, &other->layout,
                               call->scratch));
    SPMX_TRY(SPMX_TAKE(call->scratch, counts, ranks + 2));
    SPMX_TRY(SPMX_RESERVE(&move->memory[side], places, entries.count));
    memset(counts, 0, (size_t)(ranks + 2) * sizeof *counts);
    for (int64_t i = 0; i < entries.count; i++) {
        places[i] = spmx_locate(&locator, entries.coords + i * entries.rank);
        counts[places[i] + 2]++;
    }
    for (int rank = 0; rank < ranks; rank++)
        counts[rank + 2] += counts[rank + 1];
    for (int64_t i = 0; i < entries.count; i++)
        places[i] = counts[places[i] + 1]++;
    move->places[side] = places;
    move->counts[side] = entries.count;
    *starts = counts;
    return SPMX_OK;
}

/* Inputs: the old pattern and the new. If the old layout is replicated over some mesh axes, a rank exchanges
 * only with ranks that have its own coordinates on those axes. */
static spmx_status plan_values_move(spmx_call *call) {
    const spmx_mesh *mesh = call->mesh;
    spmx_axes alike = ~spmx_layout_axes(&call->step->inputs[SENT]->layout);
    values_move *move = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &move, sizeof *move, release_move));
    for (int side = SENT; side <= RECEIVED; side++) {
        spmx_manifest *manifest = side == SENT ? &move->schedule.sends : &move->schedule.receives;
        spmx_axes cutting = spmx_layout_axes(&call->step->inputs[!side]->layout);
        int64_t *starts = NULL;
        SPMX_TRY(group_entries(call, side, move, &starts));
        for (int peer = 0; peer < mesh->size; peer++) {
            const int64_t *start = starts + spmx_mesh_project(mesh, peer, cutting);
            if (spmx_mesh_project(mesh, peer, alike) == spmx_mesh_project(mesh, mesh->rank, alike))
                SPMX_TRY(spmx_manifest_add(manifest, peer, start[0], start[1] - start[0]));
        }
    }
    return SPMX_OK;
}

/* Inputs of both: the values, and the move. */
static spmx_status pack_values(spmx_call *call) {
    const int64_t *places = ((const values_move *)call->in[1]->values)->places[SENT];
    size_t size = spmx_dtype_size(call->out->dtype);
    for (int64_t i = 0, count = call->in[0]->count; i < count; i++)
        spmx_copy_element(call->out->values, places[i], call->in[0]->values, i, size);
    return SPMX_OK;
}

static spmx_status unpack_values(spmx_call *call) {
    const int64_t *places = ((const values_move *)call->in[1]->values)->places[RECEIVED];
    size_t size = spmx_dtype_size(call->out->dtype);
    for (int64_t i = 0, count = call->out->count; i < count; i++)
        spmx_copy_element(call->out->values, i, call->in[0]->values, places[i], size);
    return SPMX_OK;
}

spmx_status spmx_emit_values_move(spmx_expansion *e, spmx_value *from, spmx_value *pattern, spmx_value **to) {
    static const spmx_step_kind planning = {"plan move of values", plan_values_move, SPMX_SHARED};
    static const spmx_step_kind packing = {"pack values", pack_values, 0};
    static const spmx_step_kind unpacking = {"unpack values", unpack_values, 0};
    spmx_dtype dtype = from->type.dtype;
    spmx_value *move = NULL, *sent = NULL, *received = NULL;
    SPMX_TRY(spmx_new_object(e, &move));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &planning, &move, from->pattern, pattern));
    SPMX_TRY(spmx_evaluate(e, move));
    const int64_t *counts = ((const values_move *)move->block.values)->counts;
    SPMX_TRY(spmx_new_buffer(e, dtype, counts[SENT], &sent));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &packing, &sent, from, move));
    SPMX_TRY(spmx_new_buffer(e, dtype, counts[RECEIVED], &received));
    SPMX_TRY(spmx_emit_exchange(e, move, spmx_dtype_size(dtype), sent, &received));
    SPMX_TRY(spmx_new_like(e, pattern, dtype, to));
    return SPMX_EMIT_PLAIN(e, &unpacking, to, received, move);
}
