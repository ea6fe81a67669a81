#include "mesh/balance.h"

#include <math.h>
#include <string.h>

enum { BINS = 4096 };

/* What one row weighs. With many entries in a row they are most of the work, and the rows together add 2% at
 * 14 a row. The emptier the rows, the more they count, but together no more than the entries do (unless those
 * are negligible), so that no part gets more than twice its share of either. Rows too many for any dense
 * tensor weigh nothing. */
static double weigh_row(const spmx_mesh *mesh, int64_t rows, int64_t entries) {
    if (!rows || rows / mesh->size > UINT32_MAX)
        return 0;
    double most = fmax((double)entries, (double)SPMX_NEGLIGIBLE_WEIGHT * mesh->size);
    return fmin(4 * (double)rows / fmax((double)entries, 1), most / (double)rows);
}

/* Even bounds match those of dense operands, so they stay unless the heaviest part is well above the mean. */
static bool is_lopsided(double heaviest, double total, int parts) {
    return heaviest > 1.04 * total / parts + 1;
}

typedef struct histogram {
    int64_t width;            /* rows in a bin */
    int64_t before[BINS + 1]; /* entries before each bin */
} histogram;

/* Where the entries are: roughly, by a histogram, or else exactly, for the rows of this rank's block. */
typedef struct weights {
    double row; /* the weight of one */
    const histogram *histogram;
    const spmx_block *block;
    int64_t before_block; /* the entries of earlier ranks */
} weights;

static double histogram_entries_before(const histogram *h, int64_t row) {
    int64_t bin = spmx_min(row / h->width, BINS - 1);
    double within = fmin((double)(row - bin * h->width) / (double)h->width, 1);
    return (double)h->before[bin] + within * (double)(h->before[bin + 1] - h->before[bin]);
}

/* The block's entries whose first coordinate is below `row`. */
static int64_t block_entries_before(const spmx_block *block, int64_t row) {
    int64_t low = 0, high = block->rows;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (block->row_coords[middle * (block->rank - 1)] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return block->row_start[low];
}

static double weight_before(const weights *w, int64_t row) {
    double entries = w->histogram ? histogram_entries_before(w->histogram, row)
                                  : (double)(w->before_block + block_entries_before(w->block, row));
    return entries + w->row * (double)row;
}

/* Sets those of the bounds that fall among the rows from `first` up to `end`. Each goes to the nearer end of
 * the row in which its share of the `total` weight is reached. */
static void place_bounds(const weights *w, int64_t first, int64_t end, double total, int parts,
                         int64_t *bounds) {
    double least = weight_before(w, first), most = weight_before(w, end);
    for (int part = 1; part < parts; part++) {
        double share = total * part / parts;
        int64_t low = first, high = end;
        if (share < least || share >= most)
            continue;
        while (high - low > 1) {
            int64_t middle = low + (high - low) / 2;
            *(weight_before(w, middle) <= share ? &low : &high) = middle;
        }
        bounds[part] = 2 * share > weight_before(w, low) + weight_before(w, high) ? high : low;
    }
}

static spmx_status count_in_bins(spmx_mesh *mesh, const spmx_entries *entries, histogram *h) {
    int64_t last = 0;
    for (int64_t e = 0; e < entries->count; e++)
        last = spmx_max(last, entries->coords[e * entries->rank]);
    SPMX_TRY(spmx_reduce(mesh, &last, 1, SPMX_REDUCE_MAX));
    int shift = 0;
    while (last >> shift >= BINS)
        shift++;
    h->width = INT64_C(1) << shift;
    for (int64_t e = 0; e < entries->count; e++)
        h->before[(entries->coords[e * entries->rank] >> shift) + 1]++;
    SPMX_TRY(spmx_reduce(mesh, h->before, BINS + 1, SPMX_REDUCE_SUM));
    for (int bin = 0; bin < BINS; bin++)
        h->before[bin + 1] += h->before[bin];
    return SPMX_OK;
}

spmx_status spmx_guess_bounds(spmx_mesh *mesh, const spmx_type *type, const spmx_entries *entries,
                              spmx_pool *pool, spmx_split *split) {
    int64_t rows = type->shape[0], *bounds = NULL;
    histogram *h = NULL;
    SPMX_TRY(SPMX_POOL_NEW(pool, h, 1));
    SPMX_TRY(count_in_bins(mesh, entries, h));
    weights w = {weigh_row(mesh, rows, h->before[BINS]), .histogram = h};
    double total = weight_before(&w, rows), heaviest = 0;
    for (int part = 0; part < mesh->size; part++)
        heaviest = fmax(heaviest, weight_before(&w, spmx_share(rows, part + 1, mesh->size)) -
                                      weight_before(&w, spmx_share(rows, part, mesh->size)));
    if (!is_lopsided(heaviest, total, mesh->size))
        return SPMX_OK;
    SPMX_TRY(SPMX_POOL_NEW(pool, bounds, mesh->size + 1));
    place_bounds(&w, 0, rows, total, mesh->size, bounds);
    bounds[mesh->size] = rows;
    split->bounds = bounds;
    return SPMX_OK;
}

/* Collective. The tensor is cut by rows over all ranks. `*bounds` stays NULL if that cut is good enough. */
static spmx_status find_bounds(const spmx_tensor *tensor, int64_t **bounds) {
    spmx_mesh *mesh = tensor->mesh;
    const spmx_block *block = &tensor->block;
    int64_t rows = tensor->type.shape[0], entries = 0;
    weights w = {.block = block};
    SPMX_TRY(spmx_prefix_sum(mesh, block->count, &w.before_block, &entries));
    w.row = weigh_row(mesh, rows, entries);
    double total = (double)entries + w.row * (double)rows;
    int64_t lopsided =
        is_lopsided((double)block->count + w.row * (double)block->extent[0], total, mesh->size);
    SPMX_TRY(spmx_reduce(mesh, &lopsided, 1, SPMX_REDUCE_MAX));
    if (!lopsided)
        return SPMX_OK;
    SPMX_TRY(SPMX_NEW(*bounds, mesh->size + 1));
    place_bounds(&w, block->offset[0], block->offset[0] + block->extent[0], total, mesh->size, *bounds);
    (*bounds)[mesh->size] = rows;
    return spmx_reduce(mesh, *bounds, mesh->size + 1, SPMX_REDUCE_MAX);
}

spmx_status spmx_tensor_balance(spmx_tensor *tensor, spmx_tensor **balanced) {
    spmx_layout layout = spmx_layout_along(tensor->mesh, 0);
    spmx_tensor *by_rows = NULL;
    int64_t *bounds = NULL;
    spmx_status status = SPMX_OK;
    if (memcmp(layout.dim[0].axes, tensor->layout.dim[0].axes, layout.dim[0].count) == 0 &&
        layout.dim[0].count == tensor->layout.dim[0].count)
        layout = tensor->layout;
    SPMX_TRY_DONE(spmx_tensor_move(tensor, &layout, &by_rows));
    SPMX_TRY_DONE(find_bounds(by_rows, &bounds));
    if (bounds)
        layout.dim[0].bounds = bounds;
    status = spmx_tensor_move(by_rows, &layout, balanced);
done:
    spmx_tensor_release(by_rows);
    spmx_free(bounds);
    return status;
}

spmx_status spmx_heaviest_part(const spmx_tensor *tensor, const spmx_split *split, double *weight) {
    spmx_mesh *mesh = tensor->mesh;
    int parts = spmx_split_parts(mesh, split);
    int64_t rows = tensor->type.shape[0], *before = NULL;
    SPMX_TRY(SPMX_NEW(before, parts + 1));
    for (int part = 0; part <= parts; part++)
        before[part] = block_entries_before(&tensor->block, spmx_split_bound(mesh, split, rows, part));
    spmx_status status = spmx_reduce(mesh, before, parts + 1, SPMX_REDUCE_SUM);
    double row = weigh_row(mesh, rows, before[parts]);
    *weight = 0;
    for (int part = 0; part < parts; part++) {
        int64_t extent =
            spmx_split_bound(mesh, split, rows, part + 1) - spmx_split_bound(mesh, split, rows, part);
        *weight = fmax(*weight, (double)(before[part + 1] - before[part]) + row * (double)extent);
    }
    spmx_free(before);
    return status;
}
