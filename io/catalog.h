/* What the sources of one file's keys share, so that a thousand keys cost one descriptor and one reading of
 * the file's index. All of it is local. */
#ifndef SPMX_IO_CATALOG_H
#define SPMX_IO_CATALOG_H

#include "io/file.h"

/* The catalogs in use, and the last few that were, newest first. Starts as all zeros. Threads may share it.
 */
typedef struct spmx_catalogs {
    struct spmx_catalog *first;
} spmx_catalogs;

typedef struct spmx_catalog {
    spmx_file file; /* open while the catalog has users */
    void *index;    /* the format's own; NULL until it has made one */
    void (*release_index)(void *index);
    const spmx_mesh *mesh; /* of all its users, so only one thread at a time touches the index */
    int users;
    spmx_catalogs *list;
    struct spmx_catalog *next;
} spmx_catalog;

/* Finds the catalog of a file from spmx_file_open, or makes one. After success the catalog owns the file, and
 * `file` is a copy that must not be closed. With a NULL list, nothing is shared. */
spmx_status spmx_catalog_open(spmx_catalogs *list, const spmx_mesh *mesh, void (*release_index)(void *index),
                              spmx_file *file, spmx_catalog **catalog);
void spmx_catalog_close(spmx_catalog *catalog);
/* None may be open. */
void spmx_catalogs_release(spmx_catalogs *list);

#endif
