/* Tensors to files. A file appears whole or not at all. */
#ifndef SPMX_IO_SAVE_H
#define SPMX_IO_SAVE_H

#include "mesh/tensor.h"

typedef struct spmx_output {
    spmx_tensor *tensor; /* in any layout without partial axes */
    const char *target;  /* `FILE`, or `FILE:KEY` where the format has keys */
    const char *name;    /* the key, if the target gives none */
} spmx_output;

/* Collective, and cheap: refuses the targets that saving these outputs together would refuse, or cannot
 * create. Their tensors may be outlines, or NULL for any type. */
spmx_status spmx_save_rehearse(spmx_mesh *mesh, const spmx_output *outputs, int count);
/* Collective. No file takes its name until all are written, so a failure leaves every older one as it was. */
spmx_status spmx_save(spmx_mesh *mesh, const spmx_output *outputs, int count);

/* Async-signal-safe, for a process that is about to end: removes the files of every save under way. */
void spmx_save_abandon(void);
/* Local: whether the target's format holds sparse matrices and nothing else. */
spmx_status spmx_save_is_sparse_only(const char *target, bool *is_sparse_only);

#endif
