/* A file that one job at a time holds, on any node and with or without the file system's own locks. The next
 * job takes over the file of one that was killed. All of it is local. */
#ifndef SPMX_IO_LOCK_H
#define SPMX_IO_LOCK_H

#include "core/status.h"

typedef struct spmx_lock spmx_lock;

/* Refuses if a living job holds the file. Telling that one is dead may take ten seconds. `*lock` is NULL
 * after a failure. */
spmx_status spmx_lock_take(const char *path, spmx_lock **lock);
/* False for NULL, and once the file has been removed or taken over, as that of a suspended job may be. */
bool spmx_lock_is_held(const spmx_lock *lock);
/* Removes the file if it is still held. Does nothing for NULL. */
void spmx_lock_release(spmx_lock *lock);

#endif
