#include "runtime/threads.h"

#include "core/memory.h"
#include "core/parallel.h"
#include "core/type.h"
#include "mesh/launcher.h"

#include <math.h>
#include <omp.h>
#include <xxhash.h>

/* What the ranks of a node add up. */
typedef struct node_usage {
    int64_t ranks;
    int64_t users[CPU_SETSIZE];
    int64_t sets[]; /* by rank: a hash of its cores; 0 for a rank on another node */
} node_usage;

/* libgomp binds a program's first thread to one place as soon as OMP_PLACES or OMP_PROC_BIND is set. */
static bool openmp_binds_threads(void) {
    return omp_get_proc_bind() != omp_proc_bind_false && omp_get_num_places() > 0;
}

static void add_place(int place, cpu_set_t *set) {
    int cores[CPU_SETSIZE], count = omp_get_place_num_procs(place);
    if (count > CPU_SETSIZE)
        return;
    omp_get_place_proc_ids(place, cores);
    for (int i = 0; i < count; i++)
        CPU_SET(cores[i], set);
}

static void find_given_cores(cpu_set_t *given) {
    sched_getaffinity(0, sizeof *given, given);
    for (int place = 0; openmp_binds_threads() && place < omp_get_num_places(); place++)
        add_place(place, given);
}

/* How many threads this rank should run: each of its cores is shared among the ranks that may use it. A
 * context on a sub-communicator does not see the node's other ranks, so the launcher's count is used too. */
static int fair_share(const cpu_set_t *given, const node_usage *node) {
    double share = 0;
    for (int core = 0; core < CPU_SETSIZE; core++)
        share += CPU_ISSET(core, given) ? 1 / (double)node->users[core] : 0;
    double ranks = (double)spmx_max(node->ranks, spmx_launched_ranks_on_node());
    if (ranks > (double)node->ranks)
        share = fmin(share, CPU_COUNT(given) / ranks); /* at worst, they all have our cores */
    share = fmin(fmin(share, spmx_processor_quota() / ranks), omp_get_max_threads());
    return (int)fmax(share + 1e-6, 1);
}

spmx_status spmx_cores_survey(spmx_mesh *mesh, spmx_cores *cores) {
    int count = 1 + CPU_SETSIZE + mesh->size;
    node_usage *node = NULL;
    *cores = (spmx_cores){0};
    find_given_cores(&cores->given);
    spmx_status status = spmx_agree(mesh, spmx_allocate_zeros(&node, count, sizeof(int64_t)));
    if (status == SPMX_OK) {
        node->ranks = 1;
        for (int core = 0; core < CPU_SETSIZE; core++)
            node->users[core] = CPU_ISSET(core, &cores->given) != 0;
        node->sets[mesh->rank] = (int64_t)(XXH3_64bits(&cores->given, sizeof cores->given) | 1);
        mesh->transport->ops->sum_on_node(mesh->transport, (int64_t *)node, count);
        cores->share = fair_share(&cores->given, node);
        for (int rank = 0; rank < mesh->size; rank++) {
            bool same = rank != mesh->rank && node->sets[rank] == node->sets[mesh->rank];
            cores->place += same && rank < mesh->rank;
            cores->shared |= same;
        }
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

/* OpenMP knows nothing of the other ranks: it would bind all that have the same cores to the first of them.
 * Its policy `primary` binds all threads of a rank to one place. */
static bool openmp_crowds_threads(const spmx_cores *cores) {
    const int primary = 2; /* OpenMP 5.1 renamed omp_proc_bind_master */
    return openmp_binds_threads() && (cores->shared || (int)omp_get_proc_bind() == primary);
}

/* OpenMP keeps a thread's team from one parallel region to the next, as long as its size is the same. */
void spmx_cores_pin(spmx_cores *cores, spmx_affinity affinity, int threads) {
    if ((affinity == SPMX_AFFINITY_OFF && !openmp_crowds_threads(cores)) || CPU_COUNT(&cores->given) == 0)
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
    {
        cpu_set_t before = cores->given;
        if (openmp_binds_threads()) {
            CPU_ZERO(&before);
            add_place(omp_get_place_num(), &before);
        }
        sched_setaffinity(0, sizeof before, &before);
    }
    cores->pinned = 0;
}
