/* Tensors from the caller's dense arrays, and the checks that all arrays get. */
#include "runtime/tensor.h"

#include <string.h>
#include <xxhash.h>

spmx_status spmx_blame_arrays(const spmx_mesh *mesh, spmx_status status) {
    return spmx_fail_at(status, "the arrays of rank %d", mesh->rank);
}

spmx_status spmx_check_values(spmx_dtype dtype, int64_t count, const void *values) {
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
    return spmx_check_values(block->dtype, count, values);
}

static uint64_t hash_values(spmx_dtype dtype, int64_t count, const void *values, uint64_t digest) {
    if (dtype != SPMX_STR)
        return XXH3_64bits_withSeed(values, (size_t)count * spmx_dtype_size(dtype), digest);
    const spmx_string *strings = values;
    for (int64_t i = 0; i < count; i++)
        digest = XXH3_64bits_withSeed(strings[i].bytes, (size_t)strings[i].size, digest);
    return digest;
}

/* Hashing all of a whole tensor on every rank would take longer than a step on one rank's block does. */
uint64_t spmx_hash_sample(spmx_dtype dtype, int64_t count, const void *values, uint64_t seed) {
    const int64_t runs = 256, run = 32;
    if (count <= runs * run)
        return hash_values(dtype, count, values, seed);
    for (int64_t r = 0; r < runs; r++) {
        size_t first = (size_t)spmx_share(count - run, r, runs - 1);
        seed = hash_values(dtype, run, (const char *)values + first * spmx_dtype_size(dtype), seed);
    }
    return seed + (uint64_t)count;
}

spmx_status spmx_check_same_sample(spmx_mesh *mesh, uint64_t digest) {
    return spmx_check_same(mesh, digest, "the whole tensor, which every rank brings,");
}

static spmx_status check_replicas(const spmx_tensor *tensor, spmx_pool *pool) {
    spmx_mesh *mesh = tensor->mesh;
    const spmx_block *block = &tensor->block;
    spmx_axes used = spmx_layout_axes(&tensor->layout);
    if (used == spmx_mesh_axes(mesh))
        return SPMX_OK;
    uint64_t digest = hash_values(block->dtype, block->count, block->values, 0), *digests = NULL;
    int first = spmx_mesh_project(mesh, mesh->rank, used);
    SPMX_TRY(SPMX_POOL_NEW(pool, digests, mesh->size));
    SPMX_TRY(spmx_gather_all(mesh, &digest, digests, sizeof digest));
    if (digests[first] != digest)
        return spmx_fail(SPMX_INVALID, "ranks %d and %d hold the same block, but bring different values",
                         first, mesh->rank);
    return SPMX_OK;
}

static int64_t no_values[2];

static spmx_status from_whole(spmx_mesh *mesh, const spmx_type *type, int64_t count, const void *values,
                              const spmx_placement *placement, spmx_tensor **tensor) {
    spmx_layout layout = placement->stated ? placement->layout : spmx_default_layout(mesh, type);
    spmx_box whole = spmx_whole_box(type), box = spmx_layout_box(mesh, type, &layout, mesh->rank);
    spmx_block given = spmx_block_outline(type, &whole);
    SPMX_TRY(spmx_blame_arrays(mesh, check_block(&given, count, values, placement->options.wrap)));
    if (mesh->size > 1)
        SPMX_TRY(spmx_check_same_sample(mesh, spmx_hash_sample(type->dtype, count, values, 0)));
    SPMX_TRY(spmx_tensor_outline(mesh, type, &layout, tensor));
    spmx_block *block = &(*tensor)->block;
    size_t size = spmx_dtype_size(type->dtype);
    if (!block->count) {
        block->values = no_values;
    } else if (placement->options.wrap && spmx_box_is_run(&box, &whole)) {
        block->values = (char *)values + (size_t)spmx_box_index(&whole, box.offset) * size;
    } else {
        SPMX_TRY(spmx_block_reserve_values(block, block->count));
        spmx_box_copy(type->dtype, &box, block->values, &box, values, &whole);
        SPMX_TRY(spmx_block_own_text(block));
    }
    return SPMX_OK;
}

static spmx_status from_dense(spmx_mesh *mesh, const spmx_type *type, int64_t count, const void *values,
                              spmx_placement *placement, spmx_tensor **tensor) {
    bool wrap = placement->options.wrap;
    if (type->sparse)
        return spmx_fail(SPMX_INVALID, "a dense array cannot make %s", spmx_type_text(type).text);
    if (placement->options.whole)
        return from_whole(mesh, type, count, values, placement, tensor);
    SPMX_TRY((wrap ? spmx_tensor_outline : spmx_tensor_allocate)(mesh, type, &placement->layout, tensor));
    spmx_block *block = &(*tensor)->block;
    SPMX_TRY(spmx_blame_arrays(mesh, check_block(block, count, values, wrap)));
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
