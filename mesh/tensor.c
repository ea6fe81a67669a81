#include "mesh/tensor.h"

#include "mesh/order.h"
#include "mesh/scatter.h"

#include <string.h>

/* Hands the tensor to the caller after success, and drops it after a failure. */
static spmx_status keep_if(spmx_status status, spmx_tensor **tensor) {
    if (status != SPMX_OK) {
        spmx_tensor_release(*tensor);
        *tensor = NULL;
    }
    return status;
}

spmx_status spmx_tensor_outline(spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                                spmx_tensor **tensor) {
    *tensor = NULL;
    SPMX_TRY(SPMX_NEW(*tensor, 1));
    spmx_box box = spmx_layout_box(mesh, type, layout, mesh->rank);
    **tensor = (spmx_tensor){.references = 1,
                             .mesh = mesh,
                             .type = *type,
                             .layout = *layout,
                             .block = spmx_block_outline(type, &box)};
    return keep_if(spmx_layout_keep(mesh, &(*tensor)->layout, &(*tensor)->pool), tensor);
}

spmx_status spmx_tensor_allocate(spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                                 spmx_tensor **tensor) {
    SPMX_TRY(spmx_tensor_outline(mesh, type, layout, tensor));
    spmx_block *block = &(*tensor)->block;
    double bytes = (double)spmx_dtype_size(type->dtype);
    for (int d = 0; d < type->rank; d++)
        bytes *= (double)block->extent[d];
    spmx_status status = spmx_check_memory(mesh, bytes);
    return keep_if(status == SPMX_OK ? spmx_block_reserve_values(block, block->count) : status, tensor);
}

spmx_status spmx_tensor_zeros(spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                              spmx_tensor **tensor) {
    SPMX_TRY(spmx_tensor_allocate(mesh, type, layout, tensor));
    memset((*tensor)->block.values, 0, (size_t)(*tensor)->block.count * spmx_dtype_size(type->dtype));
    return SPMX_OK;
}

spmx_tensor *spmx_tensor_retain(spmx_tensor *tensor) {
    atomic_fetch_add(&tensor->references, 1);
    return tensor;
}

spmx_status spmx_tensor_keep(const spmx_tensor *tensor, spmx_tensor **kept) {
    SPMX_CLEAR(kept);
    SPMX_REQUIRE(tensor);
    SPMX_REQUIRE(kept);
    if (!tensor->transient) {
        *kept = spmx_tensor_retain((spmx_tensor *)tensor);
        return SPMX_OK;
    }
    SPMX_TRY(spmx_tensor_outline(tensor->mesh, &tensor->type, &tensor->layout, kept));
    return keep_if(spmx_block_copy(&(*kept)->block, &tensor->block), kept);
}

void spmx_tensor_release(spmx_tensor *tensor) {
    if (!tensor || tensor->transient || atomic_fetch_sub(&tensor->references, 1) > 1)
        return;
    spmx_tensor_set_ordering(tensor, &(spmx_ordering){0});
    spmx_block_release(&tensor->block);
    spmx_pool_release(&tensor->pool);
    spmx_free(tensor);
}

spmx_status spmx_tensor_check_same(spmx_mesh *mesh, const spmx_tensor *tensor) {
    return spmx_check_same(mesh, spmx_layout_hash(mesh, &tensor->type, &tensor->layout),
                           "the type or layout of the tensor");
}

static spmx_status move_numbers(spmx_mesh *mesh, const spmx_change *change, const spmx_block *from,
                                spmx_block *to) {
    spmx_move move = {0};
    spmx_buffer packed = {0}, received = {0};
    spmx_status status = SPMX_OK;
    spmx_transfer transfer = {.sends = &move.schedule.sends,
                              .receives = &move.schedule.receives,
                              .from = from->values,
                              .to = to->values,
                              .unit = spmx_dtype_size(to->dtype)};
    SPMX_TRY_DONE(spmx_move_plan(&move, mesh, change));
    if (!spmx_change_sends_in_place(mesh, change)) {
        SPMX_TRY_DONE(spmx_buffer_reserve(&packed, &transfer.from, transfer.sends->end, transfer.unit));
        spmx_move_pack(&move, from, packed.data);
    }
    if (!move.received_in_place)
        SPMX_TRY_DONE(spmx_buffer_reserve(&received, &transfer.to, transfer.receives->end, transfer.unit));
    SPMX_TRY_DONE(spmx_exchange(mesh, &transfer, 1));
    spmx_move_unpack(&move, from, transfer.to, to);
done:
    spmx_move_release(&move);
    spmx_buffer_release(&packed);
    spmx_buffer_release(&received);
    return status;
}

static spmx_status move_entries(spmx_mesh *mesh, const spmx_change *change, const spmx_block *from,
                                spmx_block *to) {
    spmx_peer_bytes outbox = {0}, inbox = {0};
    spmx_scratch scratch = {0};
    spmx_status status = spmx_block_post(mesh, change, from, &outbox, &scratch);
    spmx_scratch_release(&scratch);
    if (status == SPMX_OK)
        status = spmx_sparse_all_to_all(mesh, &outbox, &inbox);
    spmx_peer_bytes_release(&outbox);
    if (status == SPMX_OK)
        status = spmx_block_collect(&change->type, &inbox, to, &scratch);
    spmx_peer_bytes_release(&inbox);
    spmx_scratch_release(&scratch);
    return status;
}

spmx_status spmx_tensor_move(spmx_tensor *tensor, const spmx_layout *layout, spmx_tensor **moved) {
    spmx_mesh *mesh = tensor->mesh;
    const spmx_type *type = &tensor->type;
    if (spmx_layout_equal(mesh, type, &tensor->layout, layout)) {
        *moved = spmx_tensor_retain(tensor);
        return SPMX_OK;
    }
    spmx_change change = {*type, tensor->layout, *layout};
    SPMX_TRY((type->sparse ? spmx_tensor_outline : spmx_tensor_allocate)(mesh, type, layout, moved));
    bool as_entries = type->sparse || type->dtype == SPMX_STR;
    return keep_if(
        (as_entries ? move_entries : move_numbers)(mesh, &change, &tensor->block, &(*moved)->block), moved);
}

spmx_status spmx_tensor_count(const spmx_tensor *tensor, int64_t *count) {
    *count = spmx_layout_is_first_replica(tensor->mesh, &tensor->layout) ? tensor->block.count : 0;
    return spmx_reduce(tensor->mesh, count, 1, SPMX_REDUCE_SUM);
}
