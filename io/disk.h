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

/* Writes all `size` bytes or fails. */
spmx_status spmx_disk_write(int descriptor, int64_t offset, const void *bytes, size_t size);
/* Waits until the file is on its disk, and closes it whatever happens. */
spmx_status spmx_disk_settle(int *descriptor);
/* Does nothing for -1, which it leaves. */
void spmx_disk_close(int *descriptor);

#endif
