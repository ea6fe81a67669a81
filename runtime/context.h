/* What a context holds. */
#ifndef SPMX_RUNTIME_CONTEXT_H
#define SPMX_RUNTIME_CONTEXT_H

#include "core/options.h"
#include "io/source.h"
#include "kernels/kernels.h"
#include "mesh/mesh.h"
#include "runtime/threads.h"
#include "spmx/spmx.h"

#include <pthread.h>

struct spmx_context {
    spmx_mesh *mesh;
    const spmx_kernels *kernels;  /* the same on every rank */
    spmx_context_options options; /* complete, with `threads` worked out; `mesh` is only compared with NULL */
    bool mesh_fixed;
    bool concurrent; /* every rank has MPI_THREAD_MULTIPLE; otherwise only `creator` may call */
    pthread_t creator;
    spmx_cores cores;
    int64_t variables_made;
    pthread_mutex_t turn_lock; /* guards the queues of all variables: see runtime/variable.c */
    pthread_cond_t turn_ended;
    spmx_catalogs catalogs;
};

/* Settles the mesh for good, as `text` (NULL: as it stands) unless the options gave one. Refuses a `text`
 * that is not the mesh settled earlier. */
spmx_status spmx_context_fix_mesh(spmx_context *context, const char *text);
/* Refuses a thread that MPI's thread level does not allow; communicates nothing. */
spmx_status spmx_context_check_thread(const spmx_context *context);
/* How a public collective call on `mesh` starts: checks the thread, and names the activity. After a failure
 * the call returns at once, without spmx_conclude. */
spmx_status spmx_context_enter(spmx_mesh *mesh, const char *activity);
/* SPMX_REQUIRE for a collective call that has entered `mesh`: the other ranks get the failure too. */
#define SPMX_REQUIRE_ON(mesh, pointer)                                                                       \
    SPMX_TRY((pointer) ? SPMX_OK : spmx_conclude(mesh, SPMX_PRESENT(pointer)))
/* How sources are to be read: with the context's callbacks and catalogs. */
spmx_source_options spmx_context_source_options(spmx_context *context, const char *missing);
void spmx_context_warn(const spmx_context *context, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Collective: spmx_check_same for a text, which may be NULL. */
spmx_status spmx_check_same_text(spmx_mesh *mesh, const char *text, const char *what);

#endif
