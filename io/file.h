/* A file that every rank reads at offsets of its own. Messages leave naming the file to the caller. */
#ifndef SPMX_IO_FILE_H
#define SPMX_IO_FILE_H

#include "mesh/mesh.h"

/* All zeros is a file that is not open. */
typedef struct spmx_file {
    bool is_open;
    int descriptor;
    int64_t size;
    int64_t identity; /* differs between copies */
} spmx_file;

/* Collective. Refuses all but a regular file that is the same on every rank. */
spmx_status spmx_file_open(spmx_mesh *mesh, const char *path, spmx_file *file);
/* Local: the same for one rank. The file is the caller's to close, also after a failure. */
spmx_status spmx_file_open_local(const char *path, spmx_file *file);
/* Local. Reads exactly `bytes`, or fails. */
spmx_status spmx_file_read(const spmx_file *file, int64_t offset, void *to, int64_t bytes);
void spmx_file_close(spmx_file *file);

#endif
