/* Waiting for MPI with a time limit. The waiting thread keeps the time itself: ranks have to talk to settle
 * which of them reports, and a second thread could do that only at the price of MPI_THREAD_MULTIPLE. */
#ifndef SPMX_MESH_WATCH_H
#define SPMX_MESH_WATCH_H

#include "mesh/mesh.h"

#include <mpi.h>
#include <stdatomic.h>

/* As in spmx_context_options. */
typedef struct spmx_timeout {
    double seconds;
    void (*stalled)(void *listener, const char *message);
    void *listener;
} spmx_timeout;

typedef struct spmx_watch {
    spmx_timeout timeout;
    MPI_Comm comm; /* carries nothing until a rank has run out of time */
    atomic_bool ending;
} spmx_watch;

/* True once the requests are complete; false as soon as `interrupted`, unless it is NULL, says so of the
 * mesh's transport. Does not return if this rank, or another, waits too long with none of its requests
 * completing. */
bool spmx_watch_wait(spmx_watch *watch, const spmx_mesh *mesh, MPI_Request *requests, int count,
                     bool (*interrupted)(spmx_transport *));

#endif
