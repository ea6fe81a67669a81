/* The array that is exchanged holds the slices owner by owner: all rows of rank 0's columns come first. */
#include "embedding/columns.h"

#include "plan/step.h"

#include <string.h>

typedef struct slicing {
    const spmx_table *table;
    spmx_halo_traffic traffic; /* SPMX_HALO_ROWS or SPMX_HALO_REVERSE */
} slicing;

/* Inputs: the leaves, and the schedule of whole rows. This one counts elements. */
static spmx_status schedule_slices(spmx_call *call) {
    const slicing *how = call->params;
    const spmx_embedding_shard *shards = how->table->shards;
    const spmx_schedule *rows = call->in[1]->values;
    int64_t ghosts = ((const spmx_leaves *)call->in[0]->values)->ghosts,
            own = shards[call->mesh->rank].columns;
    bool back = how->traffic == SPMX_HALO_REVERSE;
    spmx_schedule *slices = NULL;
    SPMX_TRY(spmx_reserve_schedule(call->out, &slices));
    spmx_manifest_clear(&slices->sends);
    spmx_manifest_clear(&slices->receives);
    const spmx_manifest *as_leaf = back ? &rows->sends : &rows->receives,
                        *as_root = back ? &rows->receives : &rows->sends;
    for (const spmx_parcel *p = as_leaf->parcels; p < as_leaf->parcels + as_leaf->count; p++)
        SPMX_TRY(spmx_manifest_add(back ? &slices->sends : &slices->receives, p->peer,
                                   ghosts * shards[p->peer].first_column, ghosts * shards[p->peer].columns));
    for (const spmx_parcel *p = as_root->parcels; p < as_root->parcels + as_root->count; p++)
        SPMX_TRY(spmx_manifest_add(back ? &slices->receives : &slices->sends, p->peer, p->first * own,
                                   p->count * own));
    return SPMX_OK;
}

static spmx_status emit_slice_exchange(spmx_expansion *e, slicing how, const spmx_halo *halo,
                                       spmx_value *from, spmx_value **into) {
    static const spmx_step_kind kind = {"schedule slices", schedule_slices, 0};
    spmx_value *rows = NULL, *slices = NULL;
    SPMX_TRY(spmx_emit_schedule(e, halo, how.traffic, &rows));
    SPMX_TRY(spmx_new_object(e, &slices));
    SPMX_TRY(SPMX_EMIT(e, &kind, &how, &slices, halo->leaves, rows));
    return spmx_emit_row_exchange(e, slices, 1, from, into);
}

/* Inputs: the slices that have arrived, the table, and the roots, which list this rank's own slices. */
static spmx_status join_slices(spmx_call *call) {
    const spmx_table *table = ((const slicing *)call->params)->table;
    const spmx_segments *own = &((const spmx_roots *)call->in[2]->values)->own;
    int64_t size = (int64_t)spmx_dtype_size(call->out->dtype), ghosts = own->count;
    SPMX_TRY(spmx_block_reserve_values(call->out, ghosts * table->config.width));
    for (int owner = 0; ghosts && owner < call->mesh->size; owner++) {
        bool mine = owner == call->mesh->rank;
        int64_t first = table->shards[owner].first_column * size, bytes = table->shards[owner].columns * size;
        const char *from = mine ? call->in[1]->values : (const char *)call->in[0]->values + ghosts * first;
        for (int64_t row = 0; bytes && row < ghosts; row++)
            memcpy((char *)call->out->values + row * table->config.width * size + first,
                   from + (mine ? own->source[row] : row) * bytes, (size_t)bytes);
    }
    return SPMX_OK;
}

spmx_status spmx_emit_joined_ghosts(spmx_expansion *e, const spmx_table *table, const spmx_halo *halo,
                                    spmx_gather_reduce *gather) {
    static const spmx_step_kind kind = {"join slices", join_slices, 0};
    slicing how = {table, SPMX_HALO_ROWS};
    spmx_gather_reduce own_columns = *gather;
    spmx_value *slices = NULL;
    own_columns.width = table->shards[e->mesh->rank].columns;
    SPMX_TRY(spmx_emit_served(e, halo, how.traffic, &own_columns));
    gather->served = own_columns.served;
    SPMX_TRY(emit_slice_exchange(e, how, halo, gather->served, &slices));
    SPMX_TRY(spmx_new_buffer(e, table->config.dtype, -1, &gather->ghosts));
    return SPMX_EMIT(e, &kind, &how, &gather->ghosts, slices, gather->table, halo->roots);
}

static spmx_status cut_into_slices(spmx_call *call) {
    const spmx_table *table = ((const slicing *)call->params)->table;
    int64_t size = (int64_t)spmx_dtype_size(call->out->dtype),
            ghosts = call->in[0]->count / table->config.width;
    SPMX_TRY(spmx_block_reserve_values(call->out, call->in[0]->count));
    for (int owner = 0; ghosts && owner < call->mesh->size; owner++) {
        int64_t first = table->shards[owner].first_column * size, bytes = table->shards[owner].columns * size;
        for (int64_t row = 0; row < ghosts; row++)
            memcpy((char *)call->out->values + ghosts * first + row * bytes,
                   (const char *)call->in[0]->values + row * table->config.width * size + first,
                   (size_t)bytes);
    }
    return SPMX_OK;
}

spmx_status spmx_emit_sliced_arrivals(spmx_expansion *e, const spmx_table *table, const spmx_halo *halo,
                                      spmx_scatter *scatter) {
    static const spmx_step_kind kind = {"cut into slices", cut_into_slices, 0};
    slicing how = {table, SPMX_HALO_REVERSE};
    spmx_value *ghosts = NULL, *slices = NULL;
    SPMX_TRY(spmx_emit_ghost_reduce(e, halo, scatter, &ghosts));
    SPMX_TRY(spmx_new_buffer_like(e, ghosts, &slices));
    SPMX_TRY(SPMX_EMIT(e, &kind, &how, &slices, ghosts));
    scatter->width = table->shards[e->mesh->rank].columns;
    return emit_slice_exchange(e, how, halo, slices, &scatter->arrived);
}
