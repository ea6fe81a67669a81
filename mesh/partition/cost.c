/* Counts what a numbering costs a product. The figures come from the pattern alone, never from a clock or
 * from the processor at hand, so that every run decides alike. */
#include "mesh/partition/partition.h"

#include <string.h>

enum {
    CACHE_BYTES = 1 << 20,
    LINE_BYTES = 1024, /* rows this close arrive nearly as cheaply as one */
    SLOT_BITS = 14
};

/* A first-in, first-out cache. Its lines are looked up in a table that is much larger than the cache. */
typedef struct cache {
    int shift; /* from a row to its line */
    int64_t capacity, loads;
    struct {
        int64_t line, loaded;
    } slots[1 << SLOT_BITS];
} cache;

static int64_t slot_of(int64_t line) {
    return (int64_t)((uint64_t)line * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS));
}

static bool holds(const cache *c, int64_t line) {
    return c->slots[slot_of(line)].line == line && c->loads - c->slots[slot_of(line)].loaded < c->capacity;
}

/* Reads a row, and says whether that stalls. The line after one that is held counts as prefetched. */
static bool misses(cache *c, int64_t row) {
    int64_t line = (row >> c->shift) + 2;
    if (holds(c, line))
        return false;
    bool prefetched = holds(c, line - 1);
    c->slots[slot_of(line)].line = line;
    c->slots[slot_of(line)].loaded = ++c->loads;
    return !prefetched;
}

/* The cut of a dimension over all ranks: its order's, else the matrix's own, else an even one. */
static spmx_split share_out(const spmx_tensor *matrix, int d) {
    const spmx_split *own = &matrix->layout.dim[d];
    if (matrix->ordering.of[d])
        return matrix->ordering.of[d]->outer_ids->layout.dim[0];
    if (spmx_split_parts(matrix->mesh, own) == matrix->mesh->size)
        return *own;
    return d && matrix->type.shape[0] == matrix->type.shape[1] ? share_out(matrix, 0)
                                                               : spmx_layout_along(matrix->mesh, 0).dim[0];
}

/* `pulled` has a bit for each column. */
static void count_ghost_rows(const spmx_tensor *matrix, uint64_t *pulled, spmx_product_cost *cost) {
    const spmx_block *block = &matrix->block;
    const spmx_mesh *mesh = matrix->mesh;
    const spmx_split rows = share_out(matrix, 0), columns = share_out(matrix, 1);
    for (int64_t row = 0, part = 0; row < block->rows; part++) {
        int64_t limit = spmx_split_bound(mesh, &rows, matrix->type.shape[0], (int)part + 1);
        int64_t low = spmx_split_bound(mesh, &columns, matrix->type.shape[1], (int)part);
        int64_t high = spmx_split_bound(mesh, &columns, matrix->type.shape[1], (int)part + 1);
        int64_t end = spmx_lower_bound(block->row_coords, block->rows, limit);
        for (int64_t e = block->row_start[row]; e < block->row_start[end]; e++) {
            int64_t column = block->columns[e];
            cost->ghost_rows += (column < low || column >= high) && !(pulled[column / 64] >> column % 64 & 1);
            pulled[column / 64] |= UINT64_C(1) << column % 64;
        }
        for (int64_t e = block->row_start[row]; e < block->row_start[end] && end < block->rows; e++)
            pulled[block->columns[e] / 64] = 0;
        row = end;
    }
}

spmx_status spmx_measure_product(const spmx_tensor *matrix, int64_t row_bytes, spmx_product_cost *cost) {
    const spmx_block *block = &matrix->block;
    cache *c = NULL;
    uint64_t *pulled = NULL;
    spmx_status status = SPMX_OK;
    *cost = (spmx_product_cost){0};
    SPMX_TRY_DONE(SPMX_NEW(c, 1));
    SPMX_TRY_DONE(SPMX_NEW(pulled, spmx_divide_up(matrix->type.shape[1], 64)));
    while (spmx_max(row_bytes, 1) << c->shift < LINE_BYTES)
        c->shift++;
    c->capacity = CACHE_BYTES / (spmx_max(row_bytes, 1) << c->shift) + 1;
    if (spmx_layout_is_first_replica(matrix->mesh, &matrix->layout)) {
        cost->entries = block->count;
        for (int64_t e = 0; e < block->count; e++)
            cost->misses += misses(c, block->columns[e]);
        if (matrix->mesh->size > 1)
            count_ghost_rows(matrix, pulled, cost);
    }
    int64_t sums[] = {cost->entries, cost->ghost_rows, cost->misses};
    SPMX_TRY_DONE(spmx_reduce(matrix->mesh, sums, 3, SPMX_REDUCE_SUM));
    *cost = (spmx_product_cost){sums[0], block->count, sums[1], sums[2]};
    status = spmx_reduce(matrix->mesh, &cost->most_entries, 1, SPMX_REDUCE_MAX);
done:
    spmx_free(c);
    spmx_free(pulled);
    return status;
}
