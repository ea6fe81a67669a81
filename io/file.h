/* A file that every rank reads at offsets of its own. Messages leave naming the file to the caller. */
#ifndef SPMX_IO_FILE_H
#define SPMX_IO_FILE_H

#include "mesh/mesh.h"

/* All zeros is a file that is not open. */
typedef struct spmx_file {
    bool is_open;
    int descriptor;
    int64_t size;
    int64_t identity; /* of the inode and the time of writing: equal on ranks that share one file */
    uint64_t version; /* on this rank, changes whenever the file does */
    uint64_t ends;    /* a hash of its first and last bytes, from spmx_file_open */
    uint64_t whole;   /* one of all its bytes, or 0 while no comparison has needed it */
} spmx_file;

/* Local. Refuses all but a regular file. The file is the caller's to close, also after a failure. */
spmx_status spmx_file_open_local(const char *path, spmx_file *file);
/* Local: the same, for a file that all ranks open and then compare. */
spmx_status spmx_file_open(const spmx_mesh *mesh, const char *path, spmx_file *file);
/* Collective. Refuses a file that is not the same on every rank. */
spmx_status spmx_file_compare(spmx_mesh *mesh, spmx_file *file);
/* Local. Reads exactly `bytes`, or fails. */
spmx_status spmx_file_read(const spmx_file *file, int64_t offset, void *to, int64_t bytes);
void spmx_file_close(spmx_file *file);

#endif
