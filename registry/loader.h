/* Plugins from shared objects. None is ever unloaded. */
#ifndef SPMX_REGISTRY_LOADER_H
#define SPMX_REGISTRY_LOADER_H

#include "registry/registry.h"

typedef struct spmx_plugin spmx_plugin;

/* Loads the file, and checks that the registry would take it. `digest` is of the names that it brings. */
spmx_status spmx_plugin_open(const char *path, spmx_plugin **plugin, uint64_t *digest);
/* Does nothing if it is in the registry already. */
spmx_status spmx_plugin_accept(spmx_plugin *plugin);

#endif
