#include "io/catalog.h"

#include "core/memory.h"
#include "io/disk.h"

#include <pthread.h>
#include <unistd.h>

enum { MOST_IDLE = 16 };

static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;

/* Comparing the first and last bytes catches a file that was rewritten too quickly for its timestamps to
 * change. */
static bool is_same_file(const spmx_file *a, const spmx_file *b) {
    return a->identity == b->identity && a->version == b->version && a->ends == b->ends;
}

static void destroy(spmx_catalog *catalog) {
    if (catalog->index)
        catalog->release_index(catalog->index);
    spmx_free(catalog);
}

static void keep_idle(spmx_catalogs *list, int most) {
    for (spmx_catalog **link = &list->first, *catalog; (catalog = *link);)
        if (catalog->users || most-- > 0) {
            link = &catalog->next;
        } else {
            *link = catalog->next;
            destroy(catalog);
        }
}

/* Takes the catalog that is like `wanted` out of its list; NULL if there is none. */
static spmx_catalog *take_out(const spmx_catalog *wanted) {
    for (spmx_catalog **link = &wanted->list->first, *catalog; (catalog = *link); link = &catalog->next)
        if (catalog->mesh == wanted->mesh && catalog->release_index == wanted->release_index &&
            is_same_file(&catalog->file, &wanted->file)) {
            *link = catalog->next;
            return catalog;
        }
    return NULL;
}

static spmx_status find_or_make(const spmx_catalog *wanted, spmx_catalog **found) {
    spmx_catalogs *list = wanted->list;
    spmx_catalog *catalog = list ? take_out(wanted) : NULL;
    if (!catalog) {
        SPMX_TRY(SPMX_NEW(catalog, 1));
        *catalog = *wanted;
    }
    if (catalog->users++)
        close(wanted->file.descriptor);
    else
        catalog->file.descriptor = wanted->file.descriptor;
    if (list) {
        catalog->next = list->first;
        list->first = catalog;
    }
    *found = catalog;
    return SPMX_OK;
}

spmx_status spmx_catalog_open(spmx_catalogs *list, const spmx_mesh *mesh, void (*release_index)(void *index),
                              spmx_file *file, spmx_catalog **catalog) {
    spmx_catalog wanted = {.file = *file, .release_index = release_index, .mesh = mesh, .list = list};
    pthread_mutex_lock(&lists_lock);
    spmx_status status = find_or_make(&wanted, catalog);
    pthread_mutex_unlock(&lists_lock);
    if (status == SPMX_OK)
        *file = (*catalog)->file;
    return status;
}

void spmx_catalog_close(spmx_catalog *catalog) {
    pthread_mutex_lock(&lists_lock);
    if (--catalog->users == 0) {
        spmx_disk_close(&catalog->file.descriptor);
        if (catalog->list)
            keep_idle(catalog->list, MOST_IDLE);
        else
            destroy(catalog);
    }
    pthread_mutex_unlock(&lists_lock);
}

void spmx_catalogs_release(spmx_catalogs *list) {
    keep_idle(list, 0);
}
