/* What a context holds. */
#ifndef SPMX_RUNTIME_CONTEXT_H
#define SPMX_RUNTIME_CONTEXT_H

#include "kernels/kernels.h"
#include "mesh/mesh.h"
#include "spmx/spmx.h"

struct spmx_context {
    spmx_mesh *mesh;
    const spmx_kernels *kernels;  /* the same on every rank */
    spmx_context_options options; /* complete, with `threads` worked out; `mesh` is only compared with NULL */
    bool mesh_fixed;
};

/* Settles the mesh for good, as `text` (NULL: as it stands) unless the options gave one. Refuses a `text`
 * that is not the mesh settled earlier. */
spmx_status spmx_context_fix_mesh(spmx_context *context, const char *text);
/* Refuses a thread that MPI's thread level does not allow; communicates nothing. */
spmx_status spmx_context_check_thread(const spmx_context *context);
void spmx_context_warn(const spmx_context *context, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Copies a caller's options struct, or NULL, of any release's size over the zeroed `options`. Refuses one
 * that sets members which this release does not know. */
spmx_status spmx_read_options(void *options, size_t size, const void *given);

#endif
