/* Placing, copying and looking at the caller's tensors. */
#include "runtime/tensor.h"

#include <stdio.h>
#include <string.h>

/* `extents` is [ranks][type->rank]. */
static spmx_status bound_dimension(const spmx_mesh *mesh, const spmx_type *type, const int64_t *extents,
                                   int d, spmx_placement *placement) {
    spmx_split *split = &placement->layout.dim[d];
    int parts = spmx_split_parts(mesh, split);
    int64_t *bounds = NULL;
    for (int rank = 0; rank < mesh->size; rank++) {
        int first = spmx_split_rank(mesh, split, spmx_split_part(mesh, split, rank));
        int64_t extent = extents[rank * type->rank + d], firsts = extents[first * type->rank + d];
        if (extent < 0 || extent > type->shape[d])
            return spmx_fail(SPMX_INVALID, "rank %d claims %" PRId64 " of dimension %d of %s", rank, extent,
                             d, spmx_type_text(type).text);
        if (extent != firsts)
            return spmx_fail(SPMX_INVALID,
                             "ranks %d and %d hold the same part of dimension %d, but claim %" PRId64
                             " and %" PRId64 " of it",
                             first, rank, d, firsts, extent);
    }
    SPMX_TRY(SPMX_POOL_NEW(&placement->pool, bounds, parts + 1));
    for (int part = 0; part < parts; part++)
        if (__builtin_add_overflow(bounds[part], extents[spmx_split_rank(mesh, split, part) * type->rank + d],
                                   &bounds[part + 1]))
            return spmx_fail(SPMX_INVALID, "the ranks' parts of dimension %d add up to more than 2^63", d);
    if (bounds[parts] != type->shape[d])
        return spmx_fail(SPMX_INVALID,
                         "the ranks' parts of dimension %d add up to %" PRId64 ", which does not fit %s", d,
                         bounds[parts], spmx_type_text(type).text);
    split->bounds = parts > 1 ? bounds : NULL;
    return SPMX_OK;
}

spmx_status spmx_placement_read(spmx_mesh *mesh, const spmx_type *type, const spmx_tensor_options *options,
                                spmx_placement *placement) {
    const spmx_tensor_options *known = &placement->options;
    if (!mesh->context->mesh_fixed)
        SPMX_TRY(spmx_context_fix_mesh(mesh->context, NULL));
    SPMX_TRY(spmx_read_options(&placement->options, sizeof placement->options, options));
    if (!type)
        return spmx_fail(SPMX_INVALID, "a tensor needs a type");
    SPMX_TRY(spmx_type_check(type));
    placement->stated = known->layout || known->extent;
    if (known->layout)
        SPMX_TRY(spmx_layout_parse(mesh, known->layout, type->rank, &placement->layout));
    else if (type->rank)
        placement->layout = spmx_layout_along(mesh, 0);
    SPMX_TRY(spmx_check_same_text(mesh, spmx_type_text(type).text, "the tensor's type"));
    uint64_t digest = spmx_layout_hash(mesh, type, &placement->layout);
    SPMX_TRY(spmx_check_same(mesh,
                             digest + (known->layout ? 1 : 0) + (known->extent ? 2 : 0) +
                                 (known->wrap ? 4 : 0) + (known->whole ? 8 : 0),
                             "the layout or an option of the tensor"));
    if (!known->extent)
        return SPMX_OK;
    int64_t *extents = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&placement->pool, extents, (int64_t)mesh->size * type->rank));
    SPMX_TRY(spmx_gather_all(mesh, known->extent, extents, (size_t)type->rank * sizeof *extents));
    for (int d = 0; d < type->rank; d++)
        SPMX_TRY(bound_dimension(mesh, type, extents, d, placement));
    return SPMX_OK;
}

spmx_status spmx_tensor_borrow(spmx_mesh *mesh, const spmx_tensor *tensor, spmx_tensor **view) {
    *view = NULL;
    if (!tensor || tensor->mesh->context != mesh->context)
        return spmx_fail(SPMX_INVALID, "the tensor is NULL or belongs to another context");
    SPMX_TRY(spmx_tensor_outline(mesh, &tensor->type, &tensor->layout, view));
    spmx_block_view(&(*view)->block, &tensor->block);
    return SPMX_OK;
}

spmx_status spmx_tensor_clone(const spmx_tensor *tensor, const spmx_layout *layout, spmx_tensor **clone) {
    spmx_mesh *mesh = tensor->mesh;
    spmx_tensor *view = *clone = NULL;
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(spmx_tensor_check_same(mesh, tensor));
    SPMX_TRY_DONE(spmx_tensor_borrow(mesh, tensor, &view));
    SPMX_TRY_DONE(spmx_tensor_move(view, layout, clone));
    if (*clone == view) {
        spmx_block original = view->block;
        SPMX_TRY_DONE(spmx_check_memory(
            mesh, (double)original.count *
                      (double)(spmx_dtype_size(original.dtype) + (original.sparse ? sizeof(int64_t) : 0))));
        SPMX_TRY_DONE(spmx_block_copy(&view->block, &original));
    }
done:
    spmx_tensor_release(view);
    if (status != SPMX_OK) {
        spmx_tensor_release(*clone);
        *clone = NULL;
    }
    return status;
}

spmx_status spmx_tensor_conclude(spmx_mesh *mesh, spmx_status status, spmx_tensor **tensor) {
    status = spmx_conclude(mesh, status);
    if (status != SPMX_OK) {
        spmx_tensor_release(*tensor);
        *tensor = NULL;
    }
    return status;
}

spmx_status spmx_tensor_copy(const spmx_tensor *tensor, const spmx_tensor_options *options,
                             spmx_tensor **copy) {
    SPMX_CLEAR(copy);
    SPMX_REQUIRE(tensor);
    spmx_placement placement = {0};
    SPMX_TRY(spmx_context_enter(tensor->mesh, "copying a tensor"));
    SPMX_REQUIRE_ON(tensor->mesh, copy);
    spmx_status status = spmx_placement_read(tensor->mesh, &tensor->type, options, &placement);
    if (status == SPMX_OK)
        status = spmx_tensor_clone(tensor, placement.stated ? &placement.layout : &tensor->layout, copy);
    spmx_pool_release(&placement.pool);
    return spmx_tensor_conclude(tensor->mesh, status, copy);
}

const spmx_type *spmx_tensor_type(const spmx_tensor *tensor) {
    return tensor ? &tensor->type : NULL;
}

const spmx_block *spmx_tensor_block(const spmx_tensor *tensor) {
    return tensor ? &tensor->block : NULL;
}

size_t spmx_tensor_layout(const spmx_tensor *tensor, char *text, size_t capacity) {
    spmx_label label =
        tensor ? spmx_layout_text(tensor->mesh, &tensor->layout, tensor->type.rank) : (spmx_label){""};
    return (size_t)snprintf(text, text ? capacity : 0, "%s", label.text);
}
