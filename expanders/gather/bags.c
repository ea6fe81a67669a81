/* A block of ids, or the pattern of a sparse one, as bags. */
#include "expanders/gather/gather.h"

typedef struct listed {
    spmx_bags bags;
    spmx_buffer start, ids;
} listed;

typedef struct listing {
    spmx_axes repeated; /* of ranks that have the same bags, only the first lists their ids */
    int32_t leading;
    int16_t by_columns, stored_only;
} listing;

static void release_listed(void *object) {
    listed *l = object;
    spmx_buffer_release(&l->start);
    spmx_buffer_release(&l->ids);
}

static void start_every_row(const spmx_block *block, int64_t *start, int64_t count) {
    int leading = block->rank - 1;
    int64_t filled = 0;
    for (int64_t row = 0; row < block->rows; row++) {
        int64_t place =
            leading == 1 ? block->row_coords[row] - block->offset[0]
                         : spmx_broadcast_place(block, leading, block->row_coords + row * leading, leading);
        while (filled <= place)
            start[filled++] = block->row_start[row];
    }
    while (filled <= count)
        start[filled++] = block->count;
}

static spmx_status list_starts(const spmx_call *call, listed *l) {
    const listing *how = call->params;
    const spmx_block *block = call->in[0];
    spmx_bags *bags = &l->bags;
    bool repeats = spmx_mesh_project(call->mesh, call->mesh->rank, how->repeated) != 0;
    bags->count = how->stored_only ? block->rows : spmx_product(block->extent, how->leading);
    bags->start = block->row_start;
    if (!repeats && (block->sparse ? block->rows == bags->count : how->leading == block->rank))
        return SPMX_OK;
    int64_t *start = NULL, length = repeats ? 0 : block->extent[block->rank - 1];
    SPMX_TRY(spmx_check_local_rows(bags->count));
    SPMX_TRY(SPMX_RESERVE(&l->start, start, bags->count + 1));
    bags->start = start;
    if (block->sparse)
        start_every_row(block, start, bags->count);
    else
        for (int64_t bag = 0; bag <= bags->count; bag++)
            start[bag] = bag * length;
    return SPMX_OK;
}

/* Numbers the rows of all the table's matrices so that each owner's are one range, in its own order. */
static spmx_status count_through_planes(const spmx_call *call, listed *l) {
    const spmx_block *block = call->in[0];
    const spmx_value *table = call->step->inputs[1];
    int batch = table->type.rank - 2, leading = block->rank - 1;
    int64_t planes = spmx_product(table->block.extent, batch), *ids = NULL;
    SPMX_TRY(SPMX_RESERVE(&l->ids, ids, block->count));
    const spmx_owners *owners = call->in[2]->values;
    for (int64_t row = 0; row < block->rows; row++) {
        int64_t plane =
            spmx_broadcast_place(&table->block, batch, block->row_coords + row * leading, leading - 1);
        for (int64_t i = block->row_start[row]; i < block->row_start[row + 1]; i++) {
            const int64_t *bound = owners->bounds + spmx_owners_find(owners, block->columns[i]);
            ids[i] = bound[0] * planes + (bound[1] - bound[0]) * plane + block->columns[i] - bound[0];
        }
    }
    l->bags.ids = ids;
    return SPMX_OK;
}

/* Inputs: the block, and if the table has batch dimensions, its outline and the owners of one matrix. */
static spmx_status list_bags(spmx_call *call) {
    const listing *how = call->params;
    const spmx_block *block = call->in[0];
    listed *l = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &l, sizeof *l, release_listed));
    l->bags.ids = how->by_columns ? block->columns : block->values;
    l->bags.dtype = how->by_columns ? SPMX_I64 : block->dtype;
    SPMX_TRY(list_starts(call, l));
    return call->input_count > 1 ? count_through_planes(call, l) : SPMX_OK;
}

spmx_status spmx_emit_bags(spmx_expansion *e, spmx_gathering *g, bool stored_only) {
    static const spmx_step_kind kind = {"list bags", list_bags, SPMX_SHARED | SPMX_BORROWS};
    listing how = {g->layout.partial & ~spmx_layout_axes(&g->ids->layout), g->leading, g->by_columns,
                   stored_only};
    spmx_value *inputs[3] = {g->by_columns ? g->ids->pattern : g->ids};
    bool batched = g->by_columns && g->table->type.rank > 2;
    if (batched) {
        SPMX_TRY(spmx_new_outline(e, g->table, &inputs[1]));
        int d = g->table->type.rank - 2;
        spmx_value one_matrix = {.type = {SPMX_U8, false, 1, {g->table->type.shape[d]}},
                                 .layout.dim[0] = g->table->layout.dim[d]};
        SPMX_TRY(spmx_emit_owners(e, &(spmx_halo_request){.table = &one_matrix}, &inputs[2]));
    }
    SPMX_TRY(spmx_new_object(e, &g->bags));
    return spmx_emit(e, &kind, &how, sizeof how, inputs, batched ? 3 : 1, &g->bags);
}
