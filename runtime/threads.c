#include "runtime/threads.h"

#include "core/memory.h"
#include "core/number.h"
#include "core/parallel.h"
#include "core/type.h"

#include <cblas.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* What the ranks of a node add up. */
typedef struct census {
    int64_t ranks;
    int64_t users[CPU_SETSIZE];
    int64_t sets[]; /* by rank: a hash of its cores; 0 for a rank on another node */
} census;

/* A context on a sub-communicator does not see the job's other ranks, but mpirun has counted them. */
static int64_t job_ranks_on_node(void) {
    const char *text = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    int64_t ranks = 0;
    return text && spmx_parse_integer(text, text + strlen(text), &ranks) ? ranks : 0;
}

static int fair_share(const cpu_set_t *given, const census *node) {
    double share = 0;
    for (int core = 0; core < CPU_SETSIZE; core++)
        share += CPU_ISSET(core, given) ? 1 / (double)node->users[core] : 0;
    double ranks = (double)spmx_max(node->ranks, job_ranks_on_node());
    if (ranks > (double)node->ranks)
        share = fmin(share, CPU_COUNT(given) / ranks); /* at worst, they all have our cores */
    share = fmin(fmin(share, spmx_processor_quota() / ranks), omp_get_max_threads());
    return (int)fmax(share + 1e-6, 1);
}

spmx_status spmx_cores_survey(spmx_mesh *mesh, spmx_cores *cores) {
    int count = 1 + CPU_SETSIZE + mesh->size;
    census *node = NULL;
    *cores = (spmx_cores){0};
    sched_getaffinity(0, sizeof cores->given, &cores->given);
    spmx_status status = spmx_agree(mesh, spmx_allocate_zeros(&node, count, sizeof(int64_t)));
    if (status == SPMX_OK) {
        node->ranks = 1;
        for (int core = 0; core < CPU_SETSIZE; core++)
            node->users[core] = CPU_ISSET(core, &cores->given) != 0;
        node->sets[mesh->rank] = (int64_t)(XXH3_64bits(&cores->given, sizeof cores->given) | 1);
        mesh->transport->ops->sum_on_node(mesh->transport, (int64_t *)node, count);
        cores->share = fair_share(&cores->given, node);
        for (int rank = 0; rank < mesh->rank; rank++)
            cores->place += node->sets[rank] == node->sets[mesh->rank];
    }
    spmx_free(node);
    return status;
}

int spmx_cores_choose(const spmx_cores *cores, spmx_affinity affinity, int threads, int thread) {
    int count = CPU_COUNT(&cores->given), even = (count + 1) / 2;
    int slot = (cores->place * threads + thread) % count, core = 0;
    if (affinity == SPMX_AFFINITY_INTERVAL)
        slot = slot < even ? 2 * slot : 2 * (slot - even) + 1;
    while (!CPU_ISSET(core, &cores->given) || slot-- > 0)
        core++;
    return core;
}

/* OpenMP keeps a thread's team from one parallel region to the next, as long as its size is the same. */
void spmx_cores_pin(spmx_cores *cores, spmx_affinity affinity, int threads) {
    if (affinity == SPMX_AFFINITY_OFF || CPU_COUNT(&cores->given) == 0)
        return;
    cores->pinned = threads;
#pragma omp parallel num_threads(threads)
    {
        cpu_set_t one;
        CPU_ZERO(&one);
        int core = spmx_cores_choose(cores, affinity, threads, omp_get_thread_num());
        CPU_SET(core, &one);
        sched_setaffinity(0, sizeof one, &one);
    }
}

void spmx_cores_unpin(spmx_cores *cores) {
    if (!cores->pinned)
        return;
#pragma omp parallel num_threads(cores->pinned)
    sched_setaffinity(0, sizeof cores->given, &cores->given);
    cores->pinned = 0;
}

/* Only the builds of OpenBLAS that have threads have this. */
extern int blas_thread_shutdown_(void) __attribute__((weak));

void spmx_quiet_openblas(bool end_its_threads) {
    if (openblas_get_num_threads() != 1)
        openblas_set_num_threads(1);
    if (end_its_threads && blas_thread_shutdown_)
        blas_thread_shutdown_();
}
