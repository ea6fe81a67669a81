/* A folder that holds one checkpoint: named dense tensors and a step. It is replaced as a whole or not at
 * all, and loads into any layout on any number of ranks. docs/checkpoints.md gives the format. */
#ifndef SPMX_IO_CHECKPOINT_H
#define SPMX_IO_CHECKPOINT_H

#include "io/manifest.h"
#include "mesh/tensor.h"

/* Starts with the first two members set; the contents are the caller's to release. */
typedef struct spmx_folder {
    spmx_mesh *mesh;
    const char *path;
    bool exists;            /* whether this job has loaded or saved a checkpoint there, */
    spmx_contents contents; /* and which */
} spmx_folder;

typedef struct spmx_named_tensor {
    const char *name;    /* UTF-8, and each one different */
    spmx_tensor *tensor; /* dense numbers with their memory, in any layout without partial axes */
} spmx_named_tensor;

/* Both are collective, and leave it to the caller to name the folder in a message. */

/* Loads the checkpoint, if there is one, and otherwise makes the folder. Changes no tensor unless every byte
 * is as it was saved and the checkpoint holds just these names with just these types. */
spmx_status spmx_folder_restore(spmx_folder *folder, const spmx_named_tensor *tensors, int count);
/* Replaces no checkpoint but the one that this job last loaded or saved. */
spmx_status spmx_folder_save(spmx_folder *folder, int64_t step, const spmx_named_tensor *tensors, int count);

#endif
