#include "runtime/regather.h"

#include "graph/program.h"
#include "mesh/assemble.h"

#include <string.h>

/* The copies have no tensors yet. */
static spmx_status copy_bindings(spmx_regathered *regathered) {
    spmx_compile_options *options = &regathered->options;
    if (!options->bindings || options->binding_count <= 0)
        return SPMX_OK;
    SPMX_TRY(SPMX_NEW(regathered->bindings, options->binding_count));
    regathered->count = options->binding_count;
    for (int b = 0; b < regathered->count; b++) {
        regathered->bindings[b] = options->bindings[b];
        regathered->bindings[b].tensor = NULL;
    }
    options->bindings = regathered->bindings;
    return SPMX_OK;
}

static spmx_status gather_on_first_rank(spmx_mesh *mesh, spmx_tensor *tensor, spmx_tensor **gathered) {
    const spmx_type *type = &tensor->type;
    int64_t extent[SPMX_MAX_RANK];
    if (tensor->mesh != mesh)
        return spmx_fail(SPMX_INVALID, "a tensor that is bound belongs to another context");
    memcpy(extent, type->shape, sizeof extent);
    extent[0] = mesh->rank == 0 ? extent[0] : 0;
    spmx_tensor_options options = {.struct_size = sizeof options, .extent = extent};
    spmx_placement placement = {0};
    spmx_status status = spmx_placement_read(mesh, type, &options, &placement);
    if (status == SPMX_OK)
        status = spmx_tensor_clone(tensor, &placement.layout, gathered);
    spmx_pool_release(&placement.pool);
    return status;
}

spmx_status spmx_regather(spmx_context *context, const spmx_compile_options *options,
                          spmx_regathered *gathered) {
    SPMX_TRY(spmx_read_options(&gathered->options, sizeof gathered->options, options));
    gathered->options.struct_size = sizeof gathered->options;
    const spmx_binding *given = gathered->options.bindings;
    SPMX_TRY(copy_bindings(gathered));
    uint64_t digest = 0;
    for (int b = 0; b < gathered->count; b++)
        digest = given[b].tensor ? 31 * digest + (uint64_t)b + 1 : digest;
    SPMX_TRY(spmx_check_same(context->mesh, digest, "a source, layout, dimension or option"));
    for (int b = 0; b < gathered->count; b++)
        if (given[b].tensor)
            SPMX_TRY(gather_on_first_rank(context->mesh, given[b].tensor, &gathered->bindings[b].tensor));
    return SPMX_OK;
}

static const char *stated_layout(const spmx_graph *graph, const spmx_regathered *regathered,
                                 const char *name) {
    const char *layout = spmx_graph_layout(graph, name);
    for (const spmx_binding *b = regathered->bindings; b < regathered->bindings + regathered->count; b++)
        if (b->layout && b->name && name && strcmp(b->name, name) == 0)
            layout = b->layout;
    return layout;
}

static spmx_status deal(spmx_mesh *mesh, const spmx_tensor *whole, const char *stated, spmx_tensor **tensor) {
    const spmx_type *type = &whole->type;
    spmx_layout layout = spmx_default_layout(mesh, type);
    if (stated)
        SPMX_TRY(spmx_layout_parse(mesh, stated, type->rank, &layout));
    if (!type->sparse) {
        SPMX_TRY(spmx_tensor_allocate(mesh, type, &layout, tensor));
        spmx_box all = spmx_whole_box(type), box = spmx_block_box(&(*tensor)->block);
        spmx_box_copy(type->dtype, &box, (*tensor)->block.values, &box, whole->block.values, &all);
        return SPMX_OK;
    }
    spmx_scratch scratch = {0};
    spmx_entries entries = {.dtype = type->dtype, .rank = type->rank};
    spmx_status status = mesh->rank == 0 ? spmx_block_entries(&whole->block, &scratch, &entries) : SPMX_OK;
    if (status == SPMX_OK)
        status = spmx_tensor_assemble(mesh, type, stated ? &layout : NULL, &entries, SPMX_REPEATS_BY_DTYPE,
                                      tensor);
    spmx_scratch_release(&scratch);
    return status;
}

spmx_status spmx_regather_deal(spmx_context *context, const spmx_graph *graph,
                               const spmx_regathered *gathered, spmx_regathered *dealt) {
    dealt->options = gathered->options;
    SPMX_TRY(copy_bindings(dealt));
    for (int b = 0; graph && b < dealt->count; b++) {
        const spmx_binding *binding = &gathered->bindings[b];
        if (!binding->tensor)
            continue;
        SPMX_TRY(spmx_context_fix_mesh(context, graph->mesh));
        SPMX_TRY(deal(context->mesh, binding->tensor, stated_layout(graph, gathered, binding->name),
                      &dealt->bindings[b].tensor));
    }
    return SPMX_OK;
}

void spmx_regathered_release(spmx_regathered *regathered) {
    for (int b = 0; b < regathered->count; b++)
        spmx_tensor_release(regathered->bindings[b].tensor);
    spmx_free(regathered->bindings);
    *regathered = (spmx_regathered){0};
}
