/* Loading a plugin on all ranks or on none. */
#include "registry/loader.h"
#include "runtime/context.h"

/* A static link must keep all that a loaded plugin may call: here is one function of each such file. */
typedef void any_function(void);
__attribute__((used)) static any_function *const keep_interface[] = {
    (any_function *)spmx_node_operand, (any_function *)spmx_expansion_node, (any_function *)spmx_emit_kernel,
    (any_function *)spmx_call_input};

static spmx_status load(spmx_mesh *mesh, const char *path) {
    spmx_plugin *plugin = NULL;
    uint64_t digest = 0;
    SPMX_TRY(spmx_registry_accept());
    if (!path || !*path)
        return spmx_fail(SPMX_INVALID, "a plugin's file name is empty");
    spmx_status status = spmx_plugin_open(path, &plugin, &digest);
    if (status != SPMX_OK && mesh && mesh->rank != 0)
        return spmx_fail_at(status, "plugin %s, on rank %d", path, mesh->rank);
    if (status == SPMX_OK && mesh)
        status = spmx_check_same(mesh, digest, "what it registers");
    if (status == SPMX_OK)
        status = spmx_plugin_accept(plugin);
    return spmx_fail_at(status, "plugin %s", path);
}

spmx_status spmx_plugin_load(spmx_context *context, const char *path) {
    if (!context)
        return load(NULL, path);
    SPMX_TRY(spmx_context_enter(context->mesh, "loading a plugin"));
    return spmx_conclude(context->mesh, load(context->mesh, path));
}
