#include "mesh/assemble.h"

#include "core/bucket_sort.h"
#include "mesh/balance.h"
#include "mesh/scatter.h"

/* Entries that are on their rank already are not copied: they go between those of earlier and later ranks. */
static spmx_status fill_in_place(spmx_tensor *tensor, const spmx_entries *entries, spmx_repeats repeats) {
    spmx_mesh *mesh = tensor->mesh;
    spmx_peer_bytes outbox = {0}, inbox = {0};
    spmx_scratch scratch = {0};
    spmx_entries pieces[3] = {[1] = *entries};
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(spmx_entries_post_away(mesh, &tensor->type, &tensor->layout, entries, &outbox, &scratch));
    SPMX_TRY_DONE(spmx_sparse_all_to_all(mesh, &outbox, &inbox));
    spmx_peer_bytes_release(&outbox);
    spmx_peer_bytes earlier = inbox, later = inbox;
    for (; later.manifest.count && later.manifest.parcels->peer < mesh->rank; later.manifest.parcels++)
        later.manifest.count--;
    earlier.manifest.count -= later.manifest.count;
    SPMX_TRY_DONE(spmx_entries_collect(&tensor->type, &earlier, &scratch, &pieces[0]));
    SPMX_TRY_DONE(spmx_entries_collect(&tensor->type, &later, &scratch, &pieces[2]));
    spmx_peer_bytes_release(&inbox);
    status = spmx_block_bucket_sort(&tensor->block, pieces, 3, repeats, &scratch);
done:
    spmx_peer_bytes_release(&outbox);
    spmx_peer_bytes_release(&inbox);
    spmx_scratch_release(&scratch);
    return status;
}

static spmx_status fill(spmx_tensor *tensor, const spmx_entries *entries, spmx_repeats repeats) {
    spmx_mesh *mesh = tensor->mesh;
    bool has_replicas = spmx_layout_split_axes(&tensor->layout, 0, tensor->type.rank) != spmx_mesh_axes(mesh);
    if (mesh->size > 1 && !has_replicas && spmx_can_bucket_sort(&tensor->type))
        return fill_in_place(tensor, entries, repeats);
    spmx_peer_bytes outbox = {0}, inbox = {0};
    spmx_scratch scratch = {0};
    spmx_entries mine = *entries;
    spmx_status status = SPMX_OK;
    if (mesh->size > 1) {
        SPMX_TRY_DONE(spmx_entries_post(mesh, &tensor->type, &tensor->layout, 0, entries, &outbox, &scratch));
        spmx_scratch_release(&scratch);
        SPMX_TRY_DONE(spmx_sparse_all_to_all(mesh, &outbox, &inbox));
        spmx_peer_bytes_release(&outbox);
        SPMX_TRY_DONE(spmx_entries_collect(&tensor->type, &inbox, &scratch, &mine));
        if (mine.dtype != SPMX_STR)
            spmx_peer_bytes_release(&inbox);
    }
    SPMX_TRY_DONE(spmx_block_from_entries(&tensor->block, &mine, repeats, &scratch));
    status = spmx_block_own_text(&tensor->block);
done:
    spmx_peer_bytes_release(&outbox);
    spmx_peer_bytes_release(&inbox);
    spmx_scratch_release(&scratch);
    return status;
}

spmx_status spmx_tensor_assemble(spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                                 const spmx_entries *entries, spmx_repeats repeats, spmx_tensor **tensor) {
    bool balancing = !layout && type->sparse && mesh->size > 1;
    spmx_layout chosen = layout      ? *layout
                         : balancing ? spmx_layout_along(mesh, 0)
                                     : spmx_layout_spread(mesh, type);
    spmx_pool pool = {0};
    spmx_tensor *filled = NULL;
    spmx_status status = SPMX_OK;
    *tensor = NULL;
    /* Rough bounds first, so that no rank is swamped before the entries can be counted exactly. */
    if (balancing)
        SPMX_TRY_DONE(spmx_guess_bounds(mesh, type, entries, &pool, &chosen.dim[0]));
    SPMX_TRY_DONE((type->sparse ? spmx_tensor_outline : spmx_tensor_allocate)(mesh, type, &chosen, &filled));
    SPMX_TRY_DONE(fill(filled, entries, repeats));
    if (balancing)
        SPMX_TRY_DONE(spmx_tensor_balance(filled, tensor));
    else
        *tensor = spmx_tensor_retain(filled);
    (*tensor)->free_cut = balancing;
done:
    spmx_tensor_release(filled);
    spmx_pool_release(&pool);
    return status;
}
