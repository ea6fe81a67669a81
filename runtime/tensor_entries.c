/* Tensors from the caller's entries, loose or in compressed rows. */
#include "mesh/assemble.h"
#include "mesh/balance.h"
#include "runtime/tensor.h"

#include <string.h>

/* The caller's arrays, and the part of them that this rank takes. */
typedef struct given {
    spmx_entry_arrays arrays;
    const int64_t *interleaved; /* [count][rank], in place of arrays.coords */
    bool compressed;
    int64_t first, end; /* rows if they are compressed, and else entries */
} given;

static int64_t index_at(const spmx_entry_arrays *arrays, const void *indices, int64_t i) {
    return arrays->index_dtype == SPMX_I32 ? ((const int32_t *)indices)[i] : ((const int64_t *)indices)[i];
}

static int64_t start_of_row(const spmx_entry_arrays *arrays, int64_t row) {
    return arrays->row_start ? index_at(arrays, arrays->row_start, row) : 0;
}

static void *values_from(const spmx_type *type, const given *g, int64_t entry) {
    return entry ? (char *)g->arrays.values + (size_t)entry * spmx_dtype_size(type->dtype)
                 : (void *)g->arrays.values;
}

static spmx_status check_arrays(const spmx_type *type, const given *g) {
    const spmx_entry_arrays *a = &g->arrays;
    if (a->index_dtype != SPMX_I32 && a->index_dtype != SPMX_I64)
        return spmx_fail(SPMX_INVALID, "indices are i32 or i64, not %s", spmx_dtype_name(a->index_dtype));
    SPMX_TRY(spmx_check_values(type->dtype, a->count, a->values));
    if (g->compressed && ((a->rows && !a->row_start) || (a->count && !a->coords[1])))
        return spmx_fail(SPMX_INVALID, "row_start or columns is NULL");
    for (int d = 0; a->count && !g->compressed && !g->interleaved && d < type->rank; d++)
        if (!a->coords[d])
            return spmx_fail(SPMX_INVALID, "the count is %" PRId64 ", but the coordinates are NULL",
                             a->count);
    return SPMX_OK;
}

static uint64_t hash_sample(const spmx_type *type, const given *g) {
    const spmx_entry_arrays *a = &g->arrays;
    uint64_t digest = spmx_hash_sample(type->dtype, a->count, a->values, g->compressed);
    if (g->interleaved)
        return spmx_hash_sample(SPMX_I64, a->count * type->rank, g->interleaved, digest);
    if (g->compressed && a->row_start)
        digest = spmx_hash_sample(a->index_dtype, a->rows + 1, a->row_start, digest);
    for (int d = g->compressed; d < type->rank; d++)
        digest = spmx_hash_sample(a->index_dtype, a->count, a->coords[d], digest);
    return digest;
}

/* Of a whole tensor each rank takes an even share, and passes on what the layout gives to others. */
static spmx_status choose_part(spmx_mesh *mesh, const spmx_type *type, bool whole, given *g) {
    int64_t all = g->end = g->compressed ? g->arrays.rows : g->arrays.count;
    SPMX_TRY(spmx_blame_arrays(mesh, check_arrays(type, g)));
    if (!whole)
        return SPMX_OK;
    if (g->compressed && all != type->shape[0])
        return spmx_fail(SPMX_INVALID, "%" PRId64 " rows are not the whole of %s", all,
                         spmx_type_text(type).text);
    g->first = spmx_share(all, mesh->rank, mesh->size);
    g->end = spmx_share(all, mesh->rank + 1, mesh->size);
    return mesh->size > 1 ? spmx_check_same_sample(mesh, hash_sample(type, g)) : SPMX_OK;
}

static spmx_status list_entries(const spmx_type *type, const given *g, spmx_scratch *scratch,
                                spmx_entries *entries) {
    int rank = type->rank;
    *entries = (spmx_entries){type->dtype, rank, g->end - g->first, .values = values_from(type, g, g->first)};
    if (g->interleaved)
        entries->coords = (int64_t *)g->interleaved + g->first * rank;
    else
        SPMX_TRY(SPMX_TAKE(scratch, entries->coords, entries->count * rank));
    for (int64_t e = 0; e < entries->count; e++) {
        int64_t *coords = entries->coords + e * rank;
        for (int d = 0; !g->interleaved && d < rank; d++)
            coords[d] = index_at(&g->arrays, g->arrays.coords[d], g->first + e);
        for (int d = 0; d < rank; d++)
            if ((uint64_t)coords[d] >= (uint64_t)type->shape[d])
                return spmx_fail(SPMX_INVALID, "entry %" PRId64 " is at %s, outside %s", g->first + e,
                                 spmx_list_text(coords, rank).text, spmx_type_text(type).text);
    }
    return SPMX_OK;
}

static spmx_status from_coo(spmx_mesh *mesh, const spmx_type *type, const given *g,
                            const spmx_placement *wanted, spmx_tensor **tensor) {
    spmx_scratch scratch = {0};
    spmx_entries entries;
    spmx_status status = spmx_blame_arrays(mesh, list_entries(type, g, &scratch, &entries));
    if (status == SPMX_OK)
        status = spmx_tensor_assemble(mesh, type, wanted->stated || !type->sparse ? &wanted->layout : NULL,
                                      &entries, SPMX_REPEATS_BY_DTYPE, tensor);
    spmx_scratch_release(&scratch);
    return status;
}

/* Sets `*canonical` if the columns of every row ascend. */
static spmx_status check_rows(const spmx_type *type, const given *g, bool *canonical) {
    const spmx_entry_arrays *a = &g->arrays;
    if (start_of_row(a, 0) != 0 || start_of_row(a, a->rows) != a->count)
        return spmx_fail(SPMX_INVALID,
                         "row_start runs from %" PRId64 " to %" PRId64 ", not from 0 to the count, %" PRId64,
                         start_of_row(a, 0), start_of_row(a, a->rows), a->count);
    for (int64_t r = 0; r < a->rows; r++)
        if (start_of_row(a, r + 1) < start_of_row(a, r))
            return spmx_fail(SPMX_INVALID, "row_start goes down after its row %" PRId64, r);
    *canonical = true;
    for (int64_t r = g->first; r < g->end; r++)
        for (int64_t e = start_of_row(a, r), end = start_of_row(a, r + 1), before = -1; e < end; e++) {
            int64_t column = index_at(a, a->coords[1], e);
            if ((uint64_t)column >= (uint64_t)type->shape[1])
                return spmx_fail(SPMX_INVALID, "its row %" PRId64 " has column %" PRId64 ", outside %s", r,
                                 column, spmx_type_text(type).text);
            *canonical &= column > before;
            before = column;
        }
    return SPMX_OK;
}

/* The block has the rows as they are given, so it may not be canonical. Its strings are still the caller's.
 */
static spmx_status copy_rows(const spmx_type *type, const given *g, spmx_block *block) {
    const spmx_entry_arrays *a = &g->arrays;
    int64_t first = start_of_row(a, g->first), count = start_of_row(a, g->end) - first, rows = 0;
    if (!count)
        return SPMX_OK;
    for (int64_t r = g->first; r < g->end; r++)
        rows += start_of_row(a, r + 1) > start_of_row(a, r);
    SPMX_TRY(spmx_block_reserve_sparse(block, rows, count));
    for (int64_t r = g->first, row = 0; r < g->end; r++)
        if (start_of_row(a, r + 1) > start_of_row(a, r)) {
            block->row_coords[row] = block->offset[0] + r - g->first;
            block->row_start[++row] = start_of_row(a, r + 1) - first;
        }
    for (int64_t e = 0; e < count; e++)
        block->columns[e] = index_at(a, a->coords[1], first + e);
    memcpy(block->values, values_from(type, g, first), (size_t)count * spmx_dtype_size(type->dtype));
    return SPMX_OK;
}

static spmx_status fill_rows(const spmx_type *type, const given *g, bool canonical, spmx_block *block) {
    spmx_block unsorted = *block;
    spmx_scratch scratch = {0};
    spmx_entries entries;
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(copy_rows(type, g, canonical ? block : &unsorted));
    if (!canonical) {
        SPMX_TRY_DONE(spmx_block_entries(&unsorted, &scratch, &entries));
        SPMX_TRY_DONE(spmx_block_from_entries(block, &entries, SPMX_REPEATS_BY_DTYPE, &scratch));
    }
    status = spmx_block_own_text(block);
done:
    spmx_block_release(&unsorted);
    spmx_scratch_release(&scratch);
    return status;
}

static spmx_status from_csr(spmx_mesh *mesh, const spmx_type *type, const given *g,
                            const spmx_placement *wanted, spmx_tensor **tensor) {
    spmx_tensor_options own_rows = {.struct_size = sizeof own_rows,
                                    .extent = (int64_t[]){g->end - g->first, type->shape[1]}};
    spmx_placement as_given = {0};
    spmx_tensor *by_rows = NULL;
    bool canonical = false;
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(spmx_placement_read(mesh, type, &own_rows, &as_given));
    SPMX_TRY_DONE(spmx_blame_arrays(mesh, check_rows(type, g, &canonical)));
    SPMX_TRY_DONE(spmx_tensor_outline(mesh, type, &as_given.layout, &by_rows));
    SPMX_TRY_DONE(fill_rows(type, g, canonical, &by_rows->block));
    if (wanted->options.whole && !wanted->stated && mesh->size > 1) {
        SPMX_TRY_DONE(spmx_tensor_balance(by_rows, tensor));
        (*tensor)->free_cut = true;
    } else {
        status = spmx_tensor_move(by_rows, wanted->stated ? &wanted->layout : &as_given.layout, tensor);
    }
done:
    spmx_tensor_release(by_rows);
    spmx_pool_release(&as_given.pool);
    return status;
}

/* `status` is that of reading the arguments. */
static spmx_status make_tensor(spmx_context *context, spmx_status status, const spmx_type *type, given *g,
                               const spmx_tensor_options *options, spmx_tensor **tensor) {
    SPMX_CLEAR(tensor);
    SPMX_REQUIRE(context);
    spmx_mesh *mesh = context->mesh;
    spmx_placement placement = {0};
    SPMX_TRY(spmx_context_enter(mesh, "making a tensor"));
    SPMX_REQUIRE_ON(mesh, tensor);
    SPMX_TRY_DONE(status);
    SPMX_TRY_DONE(spmx_placement_read(mesh, type, options, &placement));
    SPMX_TRY_DONE(spmx_check_same(mesh, g->compressed, "the form of the arrays"));
    if (g->compressed && (!type->sparse || type->rank != 2))
        SPMX_TRY_DONE(
            spmx_fail(SPMX_INVALID, "CSR arrays make a sparse matrix, not %s", spmx_type_text(type).text));
    SPMX_TRY_DONE(choose_part(mesh, type, placement.options.whole, g));
    status = (g->compressed ? from_csr : from_coo)(mesh, type, g, &placement, tensor);
done:
    spmx_pool_release(&placement.pool);
    return spmx_tensor_conclude(mesh, status, tensor);
}

spmx_status spmx_tensor_from_coo(spmx_context *context, const spmx_type *type, int64_t count,
                                 const int64_t *coords, const void *values,
                                 const spmx_tensor_options *options, spmx_tensor **tensor) {
    given g = {.arrays = {.index_dtype = SPMX_I64, .count = count, .values = values}, .interleaved = coords};
    return make_tensor(context, SPMX_OK, type, &g, options, tensor);
}

spmx_status spmx_tensor_from_csr(spmx_context *context, const spmx_type *type, int64_t rows,
                                 const int64_t *row_start, int64_t count, const int64_t *columns,
                                 const void *values, const spmx_tensor_options *options,
                                 spmx_tensor **tensor) {
    given g = {.arrays = {.index_dtype = SPMX_I64,
                          .count = count,
                          .values = values,
                          .coords[1] = columns,
                          .row_start = row_start,
                          .rows = rows},
               .compressed = true};
    return make_tensor(context, SPMX_OK, type, &g, options, tensor);
}

spmx_status spmx_tensor_from_entries(spmx_context *context, const spmx_type *type,
                                     const spmx_entry_arrays *arrays, const spmx_tensor_options *options,
                                     spmx_tensor **tensor) {
    given g = {0};
    spmx_status status =
        arrays ? spmx_read_options(&g.arrays, sizeof g.arrays, arrays) : SPMX_PRESENT(arrays);
    g.compressed = g.arrays.row_start != NULL;
    return make_tensor(context, status, type, &g, options, tensor);
}
