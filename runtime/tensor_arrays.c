/* Tensors from the caller's arrays. */
#include "mesh/assemble.h"
#include "runtime/tensor.h"

#include <string.h>
#include <xxhash.h>

static spmx_status blame(const spmx_mesh *mesh, spmx_status status) {
    return spmx_fail_at(status, "the arrays of rank %d", mesh->rank);
}

static spmx_status check_values(spmx_dtype dtype, int64_t count, const void *values) {
    if (count < 0)
        return spmx_fail(SPMX_INVALID, "the count is %" PRId64, count);
    if (count && !values)
        return spmx_fail(SPMX_INVALID, "the count is %" PRId64 ", but the values are NULL", count);
    const spmx_string *strings = values;
    for (int64_t i = 0; dtype == SPMX_STR && i < count; i++)
        if (strings[i].size < 0 || (strings[i].size && !strings[i].bytes))
            return spmx_fail(SPMX_INVALID, "string %" PRId64 " has the size %" PRId64 "%s", i,
                             strings[i].size, strings[i].bytes ? "" : " and no bytes");
    return SPMX_OK;
}

static spmx_status check_block(const spmx_block *block, int64_t count, const void *values, bool wrap) {
    size_t alignment = block->dtype == SPMX_STR ? _Alignof(spmx_string) : spmx_dtype_size(block->dtype);
    if (count != block->count)
        return spmx_fail(SPMX_INVALID, "there are %" PRId64 " values, but its block of shape %s has %" PRId64,
                         count, spmx_list_text(block->extent, block->rank).text, block->count);
    if (wrap && count && (uintptr_t)values % alignment)
        return spmx_fail(SPMX_INVALID, "values used in place must be aligned to %zu bytes", alignment);
    return check_values(block->dtype, count, values);
}

static uint64_t hash_values(const spmx_block *block) {
    if (block->dtype != SPMX_STR)
        return XXH3_64bits(block->values, (size_t)block->count * spmx_dtype_size(block->dtype));
    uint64_t digest = 0;
    const spmx_string *strings = block->values;
    for (int64_t i = 0; i < block->count; i++)
        digest = XXH3_64bits_withSeed(strings[i].bytes, (size_t)strings[i].size, digest);
    return digest;
}

static spmx_status check_replicas(const spmx_tensor *tensor, spmx_pool *pool) {
    spmx_mesh *mesh = tensor->mesh;
    spmx_axes used = spmx_layout_axes(&tensor->layout);
    if (used == spmx_mesh_axes(mesh))
        return SPMX_OK;
    uint64_t digest = hash_values(&tensor->block), *digests = NULL;
    int first = spmx_mesh_project(mesh, mesh->rank, used);
    SPMX_TRY(SPMX_POOL_NEW(pool, digests, mesh->size));
    SPMX_TRY(spmx_gather_all(mesh, &digest, digests, sizeof digest));
    if (digests[first] != digest)
        return spmx_fail(SPMX_INVALID, "ranks %d and %d hold the same block, but bring different values",
                         first, mesh->rank);
    return SPMX_OK;
}

static spmx_status from_dense(spmx_mesh *mesh, const spmx_type *type, int64_t count, const void *values,
                              spmx_placement *placement, spmx_tensor **tensor) {
    static int64_t no_values[2];
    bool wrap = placement->options.wrap;
    if (type->sparse)
        return spmx_fail(SPMX_INVALID, "a dense array cannot make %s", spmx_type_text(type).text);
    SPMX_TRY((wrap ? spmx_tensor_outline : spmx_tensor_allocate)(mesh, type, &placement->layout, tensor));
    spmx_block *block = &(*tensor)->block;
    SPMX_TRY(blame(mesh, check_block(block, count, values, wrap)));
    spmx_block given = *block;
    given.values = count ? (void *)values : no_values;
    if (wrap) {
        spmx_block_view(block, &given);
        return SPMX_OK;
    }
    SPMX_TRY(spmx_block_copy(block, &given));
    return check_replicas(*tensor, &placement->pool);
}

spmx_status spmx_tensor_from_dense(spmx_context *context, const spmx_type *type, int64_t count,
                                   const void *values, const spmx_tensor_options *options,
                                   spmx_tensor **tensor) {
    SPMX_CLEAR(tensor);
    SPMX_REQUIRE(context);
    spmx_placement placement = {0};
    SPMX_TRY(spmx_context_enter(context->mesh, "making a tensor"));
    SPMX_REQUIRE_ON(context->mesh, tensor);
    spmx_status status = spmx_placement_read(context->mesh, type, options, &placement);
    if (status == SPMX_OK)
        status = from_dense(context->mesh, type, count, values, &placement, tensor);
    spmx_pool_release(&placement.pool);
    return spmx_tensor_conclude(context->mesh, status, tensor);
}

static spmx_status check_entries(const spmx_type *type, const spmx_entries *entries) {
    SPMX_TRY(check_values(type->dtype, entries->count, entries->values));
    if (entries->count && type->rank && !entries->coords)
        return spmx_fail(SPMX_INVALID, "the count is %" PRId64 ", but the coordinates are NULL",
                         entries->count);
    for (int64_t e = 0; e < entries->count; e++)
        for (int d = 0; d < type->rank; d++)
            if ((uint64_t)entries->coords[e * type->rank + d] >= (uint64_t)type->shape[d])
                return spmx_fail(SPMX_INVALID, "entry %" PRId64 " is at %s, outside %s", e,
                                 spmx_list_text(entries->coords + e * type->rank, type->rank).text,
                                 spmx_type_text(type).text);
    return SPMX_OK;
}

spmx_status spmx_tensor_from_coo(spmx_context *context, const spmx_type *type, int64_t count,
                                 const int64_t *coords, const void *values,
                                 const spmx_tensor_options *options, spmx_tensor **tensor) {
    SPMX_CLEAR(tensor);
    SPMX_REQUIRE(context);
    spmx_mesh *mesh = context->mesh;
    spmx_placement placement = {0};
    spmx_status status = SPMX_OK;
    SPMX_TRY(spmx_context_enter(mesh, "making a tensor"));
    SPMX_REQUIRE_ON(mesh, tensor);
    SPMX_TRY_DONE(spmx_placement_read(mesh, type, options, &placement));
    spmx_entries entries = {type->dtype, type->rank, count, (int64_t *)coords, (void *)values};
    SPMX_TRY_DONE(blame(mesh, check_entries(type, &entries)));
    status = spmx_tensor_assemble(mesh, type, placement.stated || !type->sparse ? &placement.layout : NULL,
                                  &entries, SPMX_REPEATS_BY_DTYPE, tensor);
done:
    spmx_pool_release(&placement.pool);
    return spmx_tensor_conclude(mesh, status, tensor);
}

typedef struct csr {
    int64_t rows, count;
    const int64_t *row_start, *columns;
    const void *values;
} csr;

/* Sets `*canonical` if the columns of every row ascend. */
static spmx_status check_csr(const spmx_type *type, const csr *m, bool *canonical) {
    SPMX_TRY(check_values(type->dtype, m->count, m->values));
    if ((m->rows && !m->row_start) || (m->count && !m->columns))
        return spmx_fail(SPMX_INVALID, "row_start or columns is NULL");
    int64_t first = m->row_start ? m->row_start[0] : 0, last = m->row_start ? m->row_start[m->rows] : 0;
    if (first != 0 || last != m->count)
        return spmx_fail(SPMX_INVALID,
                         "row_start runs from %" PRId64 " to %" PRId64 ", not from 0 to the count, %" PRId64,
                         first, last, m->count);
    for (int64_t r = 0; r < m->rows; r++)
        if (m->row_start[r + 1] < m->row_start[r])
            return spmx_fail(SPMX_INVALID, "row_start goes down after its row %" PRId64, r);
    *canonical = true;
    for (int64_t r = 0; r < m->rows; r++)
        for (int64_t e = m->row_start[r]; e < m->row_start[r + 1]; e++) {
            if ((uint64_t)m->columns[e] >= (uint64_t)type->shape[1])
                return spmx_fail(SPMX_INVALID, "its row %" PRId64 " has column %" PRId64 ", outside %s", r,
                                 m->columns[e], spmx_type_text(type).text);
            *canonical &= e == m->row_start[r] || m->columns[e] > m->columns[e - 1];
        }
    return SPMX_OK;
}

static spmx_status fill_from_csr(spmx_block *block, const csr *m, bool canonical, spmx_scratch *scratch) {
    spmx_block given = *block;
    int64_t most_rows = spmx_min(m->rows, m->count);
    if (m->count == 0)
        return SPMX_OK;
    SPMX_TRY(SPMX_TAKE(scratch, given.row_coords, most_rows));
    SPMX_TRY(SPMX_TAKE(scratch, given.row_start, most_rows + 1));
    for (int64_t r = 0; r < m->rows; r++)
        if (m->row_start[r + 1] > m->row_start[r]) {
            given.row_coords[given.rows] = block->offset[0] + r;
            given.row_start[given.rows++] = m->row_start[r];
        }
    given.row_start[given.rows] = given.count = m->count;
    given.columns = (int64_t *)m->columns;
    given.values = (void *)m->values;
    if (canonical)
        return spmx_block_copy(block, &given);
    spmx_entries entries;
    SPMX_TRY(spmx_block_entries(&given, scratch, &entries));
    SPMX_TRY(spmx_block_from_entries(block, &entries, SPMX_REPEATS_BY_DTYPE, scratch));
    return spmx_block_own_text(block);
}

static spmx_status from_csr(spmx_mesh *mesh, const spmx_type *type, const csr *m,
                            const spmx_placement *wanted, spmx_tensor **tensor) {
    if (!type->sparse || type->rank != 2)
        return spmx_fail(SPMX_INVALID, "CSR arrays make a sparse matrix, not %s", spmx_type_text(type).text);
    spmx_tensor_options own_rows = {.struct_size = sizeof own_rows,
                                    .extent = (int64_t[]){m->rows, type->shape[1]}};
    spmx_placement as_given = {0};
    spmx_scratch scratch = {0};
    spmx_tensor *by_rows = NULL;
    bool canonical = false;
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(spmx_placement_read(mesh, type, &own_rows, &as_given));
    SPMX_TRY_DONE(blame(mesh, check_csr(type, m, &canonical)));
    SPMX_TRY_DONE(spmx_tensor_outline(mesh, type, &as_given.layout, &by_rows));
    SPMX_TRY_DONE(fill_from_csr(&by_rows->block, m, canonical, &scratch));
    spmx_scratch_release(&scratch);
    status = spmx_tensor_move(by_rows, wanted->stated ? &wanted->layout : &as_given.layout, tensor);
done:
    spmx_tensor_release(by_rows);
    spmx_scratch_release(&scratch);
    spmx_pool_release(&as_given.pool);
    return status;
}

spmx_status spmx_tensor_from_csr(spmx_context *context, const spmx_type *type, int64_t rows,
                                 const int64_t *row_start, int64_t count, const int64_t *columns,
                                 const void *values, const spmx_tensor_options *options,
                                 spmx_tensor **tensor) {
    SPMX_CLEAR(tensor);
    SPMX_REQUIRE(context);
    spmx_placement placement = {0};
    SPMX_TRY(spmx_context_enter(context->mesh, "making a tensor"));
    SPMX_REQUIRE_ON(context->mesh, tensor);
    spmx_status status = spmx_placement_read(context->mesh, type, options, &placement);
    if (status == SPMX_OK)
        status = from_csr(context->mesh, type, &(csr){rows, count, row_start, columns, values}, &placement,
                          tensor);
    spmx_pool_release(&placement.pool);
    return spmx_tensor_conclude(context->mesh, status, tensor);
}
