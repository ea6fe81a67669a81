/* System calls on files, with statuses. All are local. Messages name the cause; callers add the file. */
#ifndef SPMX_IO_DISK_H
#define SPMX_IO_DISK_H

#include "core/status.h"

#include <limits.h>

/* "cannot ACTION: " and what errno says. */
spmx_status spmx_disk_fail(const char *action);
/* Into PATH_MAX bytes. */
spmx_status spmx_path_print(char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* A random number, for a name that no other job picks. */
spmx_status spmx_disk_token(uint64_t *token);

/* The length of the start of `path` that names its folder, with the slash. */
int spmx_path_folder_length(const char *path);
/* For up to a minute, an NFS client trusts what it has learnt of a name: that it is missing, or which file it
 * is. After this call it knows what other nodes have done to `path`. */
void spmx_disk_refresh(const char *path);

/* open(2) of a file that exists, except that a FIFO does not make it wait for the other end. */
int spmx_disk_open(const char *path, int flags);
/* Opens for writing a file in which other nodes write other bytes. Each has a `writer` number of its own.
 * Returns what open does. */
int spmx_disk_open_shared(const char *path, int writer);
/* Writes all `size` bytes or fails. */
spmx_status spmx_disk_write(int descriptor, int64_t offset, const void *bytes, size_t size);
/* Waits until the file is on its disk, and closes it whatever happens. */
spmx_status spmx_disk_settle(int *descriptor);
/* Does nothing for -1, which it leaves. */
void spmx_disk_close(int *descriptor);

#endif
