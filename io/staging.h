/* Temporary names beside a target, kept on a list that a signal handler can clear. All of it is local. */
#ifndef SPMX_IO_STAGING_H
#define SPMX_IO_STAGING_H

#include "core/status.h"

#include <limits.h>
#include <stdatomic.h>

typedef struct spmx_staging_names {
    char target[PATH_MAX]; /* absolute, with links followed */
    char draft[PATH_MAX];  /* the new file, until it is whole */
    char backup[PATH_MAX]; /* a second name for the older file, while others are being renamed */
} spmx_staging_names;

typedef struct spmx_staging {
    spmx_staging_names names;
    char spool[PATH_MAX]; /* the name that this rank's spool has for a moment, or empty */
    struct spmx_staging *_Atomic next;
} spmx_staging;

/* Refuses a target that is no regular file, may not be written or has no folder. Creates nothing. */
spmx_status spmx_staging_choose(const char *path, spmx_staging_names *names);
/* From `begin` to `end`, spmx_save_abandon removes the draft, the backup and the spool. */
spmx_status spmx_staging_begin(const spmx_staging_names *names, spmx_staging **staging);
void spmx_staging_end(spmx_staging *staging);

/* Creates the draft, with the permissions of the older file if there is one. */
spmx_status spmx_staging_create(const spmx_staging *staging, int *descriptor);
/* A file without a name, on the target's disk. */
spmx_status spmx_staging_spool(spmx_staging *staging, int *descriptor);
/* Renames the drafts, and puts the older files back if one cannot be. */
spmx_status spmx_staging_publish(spmx_staging *const *stagings, int count);

#endif
