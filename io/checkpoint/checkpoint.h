/* A folder that holds one checkpoint: named dense tensors and a step. It is replaced as a whole or not at
 * all, and loads into any layout on any number of ranks. docs/checkpoints.md gives the format. */
#ifndef SPMX_IO_CHECKPOINT_CHECKPOINT_H
#define SPMX_IO_CHECKPOINT_CHECKPOINT_H

#include "io/checkpoint/manifest.h"
#include "io/lock.h"
#include "mesh/tensor.h"

/* Starts with the first two members set. */
typedef struct spmx_folder {
    spmx_mesh *mesh;
    const char *path;
    bool exists;            /* whether this job has loaded or saved a checkpoint there, */
    spmx_contents contents; /* and which */
    spmx_lock *lock;        /* on rank 0, from the first locking or saving on */
} spmx_folder;

typedef struct spmx_named_tensor {
    const char *name;    /* UTF-8, and each one different */
    spmx_tensor *tensor; /* dense numbers with their memory, in any layout without partial axes */
} spmx_named_tensor;

void spmx_folder_release(spmx_folder *folder);

/* These are collective, and leave it to the caller to name the folder in a message. */

/* Loads the checkpoint, if there is one, and otherwise makes the folder. Changes no tensor unless every byte
 * is as it was saved and the checkpoint holds just these names with just these types. If another job
 * saves meanwhile, this loads the old checkpoint or the new one. */
spmx_status spmx_folder_restore(spmx_folder *folder, const spmx_named_tensor *tensors, int count);
/* The same for some of a checkpoint's tensors, or with none, for its manifest alone. It writes nothing,
 * refuses a folder with no checkpoint, and verifies only the shards that hold part of these tensors. */
spmx_status spmx_folder_read(spmx_folder *folder, const spmx_named_tensor *tensors, int count);
/* Keeps other jobs from saving there until the folder is released. Refuses if another job does so already, or
 * if the checkpoint there is not the one that this job last loaded or saved. */
spmx_status spmx_folder_lock(spmx_folder *folder);
/* Locks the folder, and replaces its checkpoint. */
spmx_status spmx_folder_save(spmx_folder *folder, int64_t step, const spmx_named_tensor *tensors, int count);

#endif
