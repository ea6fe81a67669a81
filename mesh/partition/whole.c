/* Partitioning a graph that one rank holds whole: by METIS, or without it by cutting a breadth-first order.
 */
#include "mesh/partition/phases.h"

#include <math.h>

#ifdef HAVE_METIS
#include <metis.h>
#include <pthread.h>
#include <stdlib.h>
#endif

static int64_t sum_of(const int64_t *numbers, int64_t count) {
    int64_t sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += numbers[i];
    return sum;
}

static spmx_status cut_sequence(const spmx_adjacency *graph, int64_t *parts, spmx_pool *pool) {
    int64_t count = graph->vertices.count, part_count = graph->vertices.mesh->size;
    uint32_t *sequence = NULL;
    double total = 0, before = 0;
    SPMX_TRY(SPMX_POOL_NEW(pool, sequence, count));
    SPMX_TRY(spmx_list_by_locality(graph, sequence));
    for (int k = 0; k < SPMX_LOADS; k++)
        total += (double)sum_of(graph->loads[k], count);
    for (int64_t i = 0; i < count; i++) {
        parts[sequence[i]] = spmx_min((int64_t)(before / total * (double)part_count), part_count - 1);
        for (int k = 0; k < SPMX_LOADS; k++)
            before += (double)graph->loads[k][sequence[i]];
    }
    return SPMX_OK;
}

#ifdef HAVE_METIS
/* METIS fails, and prints to standard output, if it is left with a part that has no vertex. So it gets at
 * least this many for each part, and none of them with more than a fraction of a part's load. */
enum { FEWEST_IN_A_PART = 8, HEAVIEST_IN_A_PART = 2, LARGEST_SUM = 1 << 28 };

typedef struct metis_graph {
    idx_t count, constraints, *start, *neighbours, *weights, *loads;
    real_t tolerances[SPMX_LOADS];
} metis_graph;

static void copy_load(const spmx_adjacency *graph, int k, idx_t *to, int64_t stride) {
    int64_t count = graph->vertices.count, total = sum_of(graph->loads[k], count), capped = total;
    int64_t divisor = (int64_t)HEAVIEST_IN_A_PART * graph->vertices.mesh->size, most = total;
    for (int round = 0; round < 8; round++) {
        most = spmx_max(capped / divisor, 1);
        capped = 0;
        for (int64_t v = 0; v < count; v++)
            capped += spmx_min(graph->loads[k][v], most);
    }
    for (int64_t v = 0, scale = capped / LARGEST_SUM + 1; v < count; v++)
        to[v * stride] = (idx_t)spmx_divide_up(spmx_min(graph->loads[k][v], most), scale);
}

/* METIS adds weights up in 32 bits, so large ones are scaled down. */
static spmx_status convert(const spmx_adjacency *graph, metis_graph *m, spmx_pool *pool) {
    int64_t count = graph->vertices.count, total = 0;
    *m = (metis_graph){.count = (idx_t)count};
    m->constraints = sum_of(graph->loads[SPMX_COLUMNS_LOAD], count) ? SPMX_LOADS : SPMX_COLUMNS_LOAD;
    SPMX_TRY(SPMX_POOL_NEW(pool, m->start, count + 1));
    SPMX_TRY(SPMX_POOL_NEW(pool, m->neighbours, graph->edges));
    SPMX_TRY(SPMX_POOL_NEW(pool, m->weights, graph->edges));
    SPMX_TRY(SPMX_POOL_NEW(pool, m->loads, count * m->constraints));
    for (int64_t v = 0; v <= count; v++)
        m->start[v] = (idx_t)graph->start[v];
    for (int64_t e = 0; e < graph->edges; e++)
        total += graph->weights[e];
    for (int64_t e = 0; e < graph->edges; e++) {
        m->neighbours[e] = (idx_t)graph->neighbours[e];
        m->weights[e] = (idx_t)spmx_divide_up(graph->weights[e], total / LARGEST_SUM + 1);
    }
    for (int k = 0; k < m->constraints; k++) {
        copy_load(graph, k, m->loads + k, m->constraints);
        m->tolerances[k] = (real_t)spmx_load_tolerance(k);
    }
    return SPMX_OK;
}

/* METIS seeds and uses the C library's generator, so it gets a state of its own, and one caller at a time. */
static int call_metis(metis_graph *m, idx_t part_count, idx_t tries, idx_t *parts) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int32_t state[32];
    idx_t options[METIS_NOPTIONS], cut = 0;
    METIS_SetDefaultOptions(options);
    options[METIS_OPTION_NCUTS] = tries;
    pthread_mutex_lock(&lock);
    char *callers = initstate(1, (char *)state, sizeof state);
    int outcome = METIS_PartGraphKway(&m->count, &m->constraints, m->start, m->neighbours, m->loads, NULL,
                                      m->weights, &part_count, NULL, m->tolerances, options, &cut, parts);
    setstate(callers);
    pthread_mutex_unlock(&lock);
    return outcome;
}

static spmx_status partition(const spmx_adjacency *graph, int64_t *parts, spmx_pool *pool) {
    int64_t count = graph->vertices.count, part_count = graph->vertices.mesh->size;
    metis_graph m;
    idx_t *found = NULL;
    if (count < FEWEST_IN_A_PART * part_count || !graph->edges)
        return cut_sequence(graph, parts, pool);
    SPMX_TRY(convert(graph, &m, pool));
    SPMX_TRY(SPMX_POOL_NEW(pool, found, count));
    /* Cuts vary much with the seed, and a small graph can afford the best of several. */
    idx_t tries = (idx_t)spmx_min(1 + (1 << 19) / (graph->edges + count), 4);
    int outcome = call_metis(&m, (idx_t)part_count, tries, found);
    if (outcome != METIS_OK)
        return spmx_fail(outcome == METIS_ERROR_MEMORY ? SPMX_NO_MEMORY : SPMX_UNSUPPORTED,
                         "%s to partition a graph of %" PRId64 " edges; --reorder never does without",
                         outcome == METIS_ERROR_MEMORY ? "not enough memory" : "METIS failed",
                         graph->edges / 2);
    for (int64_t v = 0; v < count; v++)
        parts[v] = found[v];
    return SPMX_OK;
}
#else
#define partition cut_sequence
#endif

spmx_status spmx_partition_whole(const spmx_adjacency *graph, int64_t *parts) {
    spmx_pool pool = {0};
    spmx_status status = partition(graph, parts, &pool);
    spmx_pool_release(&pool);
    return status;
}
