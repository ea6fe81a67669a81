#include "mesh/assemble.h"

#include "core/bucket_sort.h"
#include "mesh/scatter.h"

#include <string.h>

enum { BINS = 4096 };

/* Even bounds match those of dense operands, so they stay unless the fullest part is well above the mean. */
static bool is_lopsided(double fullest, double total, int parts) {
    return fullest > 1.04 * total / parts + 1;
}

typedef struct histogram {
    int64_t width; /* rows in a bin */
    int64_t before[BINS + 1];
} histogram;

static double entries_before(const histogram *h, int64_t row) {
    int64_t bin = spmx_min(row / h->width, BINS - 1);
    double within = (double)(row - bin * h->width) / (double)h->width;
    return (double)h->before[bin] + (within < 1 ? within : 1) * (double)(h->before[bin + 1] - h->before[bin]);
}

static int64_t row_after(const histogram *h, int64_t entries, int64_t rows) {
    int64_t bin = spmx_lower_bound(h->before + 1, BINS - 1, entries);
    double within =
        (double)(entries - h->before[bin]) / (double)spmx_max(h->before[bin + 1] - h->before[bin], 1);
    double row = ((double)bin + within) * (double)h->width;
    return row < (double)rows ? (int64_t)row : rows;
}

/* Bounds from a histogram of the loose entries, so that no rank is swamped before they can be counted
 * exactly. */
static spmx_status guess_bounds(spmx_mesh *mesh, const spmx_type *type, const spmx_entries *entries,
                                spmx_pool *pool, spmx_split *split) {
    int64_t rows = type->shape[0], last = 0, *bounds = NULL;
    histogram *h = NULL;
    SPMX_TRY(SPMX_POOL_NEW(pool, h, 1));
    SPMX_TRY(SPMX_POOL_NEW(pool, bounds, mesh->size + 1));
    for (int64_t e = 0; e < entries->count; e++)
        last = spmx_max(last, entries->coords[e * type->rank]);
    SPMX_TRY(spmx_reduce(mesh, &last, 1, SPMX_REDUCE_MAX));
    int shift = 0;
    while (last >> shift >= BINS)
        shift++;
    h->width = INT64_C(1) << shift;
    for (int64_t e = 0; e < entries->count; e++)
        h->before[(entries->coords[e * type->rank] >> shift) + 1]++;
    SPMX_TRY(spmx_reduce(mesh, h->before, BINS + 1, SPMX_REDUCE_SUM));
    for (int bin = 0; bin < BINS; bin++)
        h->before[bin + 1] += h->before[bin];
    for (int part = 0; part < mesh->size; part++) {
        bounds[part] = row_after(h, spmx_share(h->before[BINS], part, mesh->size), rows);
        double even = entries_before(h, spmx_share(rows, part + 1, mesh->size)) -
                      entries_before(h, spmx_share(rows, part, mesh->size));
        if (is_lopsided(even, (double)h->before[BINS], mesh->size))
            split->bounds = bounds;
    }
    bounds[mesh->size] = rows;
    return SPMX_OK;
}

/* Sets the bounds that fall among this rank's entries, which come `before` others of `total`. */
static void place_bounds(const spmx_block *block, int64_t before, int64_t total, int parts, int64_t *bounds) {
    for (int part = 1; part < parts; part++) {
        int64_t entry = spmx_share(total, part, parts) - before;
        if (entry < 0 || entry >= block->count)
            continue;
        int64_t row = spmx_lower_bound(block->row_start + 1, block->rows, entry + 1);
        bool nearer_its_end = 2 * entry > block->row_start[row] + block->row_start[row + 1];
        bounds[part] = block->row_coords[row * (block->rank - 1)] + (nearer_its_end && block->rank == 2);
    }
}

spmx_status spmx_tensor_balance(spmx_tensor *tensor, spmx_tensor **balanced) {
    spmx_mesh *mesh = tensor->mesh;
    spmx_layout layout = spmx_layout_along(mesh, 0);
    spmx_tensor *by_rows = NULL;
    int64_t *bounds = NULL, before = 0, total = 0;
    spmx_status status = SPMX_OK;
    if (memcmp(layout.dim[0].axes, tensor->layout.dim[0].axes, layout.dim[0].count) == 0 &&
        layout.dim[0].count == tensor->layout.dim[0].count)
        layout = tensor->layout;
    SPMX_TRY_DONE(spmx_tensor_move(tensor, &layout, &by_rows));
    int64_t fullest = by_rows->block.count;
    SPMX_TRY_DONE(spmx_prefix_sum(mesh, by_rows->block.count, &before, &total));
    SPMX_TRY_DONE(spmx_reduce(mesh, &fullest, 1, SPMX_REDUCE_MAX));
    if (is_lopsided((double)fullest, (double)total, mesh->size)) {
        SPMX_TRY_DONE(SPMX_NEW(bounds, mesh->size + 1));
        place_bounds(&by_rows->block, before, total, mesh->size, bounds);
        bounds[mesh->size] = tensor->type.shape[0];
        SPMX_TRY_DONE(spmx_reduce(mesh, bounds, mesh->size + 1, SPMX_REDUCE_MAX));
        layout.dim[0].bounds = bounds;
    }
    status = spmx_tensor_move(by_rows, &layout, balanced);
done:
    spmx_tensor_release(by_rows);
    spmx_free(bounds);
    return status;
}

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
    if (balancing)
        SPMX_TRY_DONE(guess_bounds(mesh, type, entries, &pool, &chosen.dim[0]));
    SPMX_TRY_DONE((type->sparse ? spmx_tensor_outline : spmx_tensor_allocate)(mesh, type, &chosen, &filled));
    SPMX_TRY_DONE(fill(filled, entries, repeats));
    if (balancing)
        status = spmx_tensor_balance(filled, tensor);
    else
        *tensor = spmx_tensor_retain(filled);
done:
    spmx_tensor_release(filled);
    spmx_pool_release(&pool);
    return status;
}
