/* How many threads a rank should use, and where they run. */
#ifndef SPMX_RUNTIME_THREADS_H
#define SPMX_RUNTIME_THREADS_H

#include "mesh/mesh.h"
#include "spmx/spmx.h"

#include <sched.h>

enum { SPMX_MAX_THREADS = CPU_SETSIZE };

typedef struct spmx_cores {
    cpu_set_t given; /* to this rank */
    int share;       /* its fair share of them, beside the node's other ranks; at least 1 */
    int place;       /* its index among the ranks that were given the same cores */
    bool shared;     /* there are other such ranks */
    int pinned;      /* threads */
} spmx_cores;

/* Collective. */
spmx_status spmx_cores_survey(spmx_mesh *mesh, spmx_cores *cores);
/* The core for one of the rank's `threads`. */
int spmx_cores_choose(const spmx_cores *cores, spmx_affinity affinity, int threads, int thread);
/* Both act on the calling thread and its team. */
void spmx_cores_pin(spmx_cores *cores, spmx_affinity affinity, int threads);
void spmx_cores_unpin(spmx_cores *cores);

#endif
