#include "registry/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A file registers only when it is first opened, so what it brought is kept, also after a refusal. */
struct spmx_plugin {
    spmx_plugin *next;
    void *handle;
    spmx_registration *waiting; /* until it is accepted */
    bool accepted;
    uint64_t digest;
};

static spmx_plugin *plugins;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Uses up `*fresh` if the file is new. */
static spmx_status open_file(const char *path, spmx_plugin **fresh, spmx_plugin **plugin) {
    char file[PATH_MAX + 2];
    if (access(path, R_OK) != 0)
        return spmx_fail(errno == ENOENT ? SPMX_NOT_FOUND : SPMX_IO_ERROR, "%s", strerror(errno));
    snprintf(file, sizeof file, "%s%s", strchr(path, '/') ? "" : "./", path); /* or dlopen would search */
    spmx_registry_divert(&(*fresh)->waiting);
    void *handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    spmx_registry_divert(NULL);
    if (!handle) {
        const char *reason = dlerror();
        return spmx_fail(
            SPMX_INVALID, "%s%s", reason,
            strstr(reason, "undefined symbol: spmx_")
                ? "; it was built for another plugin ABI or a later spmx, or the program has spmx "
                  "linked statically without -rdynamic"
                : "");
    }
    for (*plugin = plugins; *plugin; *plugin = (*plugin)->next)
        if ((*plugin)->handle == handle)
            return SPMX_OK;
    (*fresh)->handle = handle;
    (*fresh)->next = plugins;
    *plugin = plugins = *fresh;
    *fresh = NULL;
    return SPMX_OK;
}

static spmx_status check(spmx_plugin *plugin) {
    if (plugin->accepted)
        return SPMX_OK;
    if (!plugin->waiting)
        return spmx_fail(SPMX_INVALID,
                         "it registers nothing: it is no plugin, it is linked in already, or the "
                         "program has spmx linked statically without -rdynamic");
    return spmx_registry_check(plugin->waiting, &plugin->digest);
}

spmx_status spmx_plugin_open(const char *path, spmx_plugin **plugin, uint64_t *digest) {
    spmx_plugin *fresh = NULL;
    SPMX_TRY(SPMX_NEW(fresh, 1));
    pthread_mutex_lock(&lock);
    spmx_status status = open_file(path, &fresh, plugin);
    if (status == SPMX_OK)
        status = check(*plugin);
    *digest = status == SPMX_OK ? (*plugin)->digest : 0;
    pthread_mutex_unlock(&lock);
    spmx_free(fresh);
    return status;
}

spmx_status spmx_plugin_accept(spmx_plugin *plugin) {
    pthread_mutex_lock(&lock);
    spmx_status status = spmx_registry_add(&plugin->waiting);
    plugin->accepted = status == SPMX_OK;
    pthread_mutex_unlock(&lock);
    return status;
}
