/* A maximum matching by Hopcroft and Karp's method, and the cover from it by König's theorem. */
#include "mesh/vertex_cover.h"

#include <string.h>

#define NONE UINT32_MAX

typedef struct matching {
    int64_t lefts;
    int64_t *start, *next; /* by left vertex, into `neighbours`; `next` is the first one not yet tried */
    uint32_t *neighbours;
    uint32_t *partner; /* by right vertex */
    uint32_t *depth;   /* by left vertex: the steps from an unmatched one along alternating paths */
    uint32_t *list;    /* a queue or a stack of left vertices */
    bool *matched;     /* by left vertex */
} matching;

static spmx_status prepare(matching *m, const spmx_bipartite *graph, spmx_scratch *scratch) {
    m->lefts = graph->lefts;
    SPMX_TRY(SPMX_TAKE(scratch, m->start, m->lefts + 1));
    SPMX_TRY(SPMX_TAKE(scratch, m->next, m->lefts));
    SPMX_TRY(SPMX_TAKE(scratch, m->neighbours, graph->edges));
    SPMX_TRY(SPMX_TAKE(scratch, m->partner, graph->rights));
    SPMX_TRY(SPMX_TAKE(scratch, m->depth, m->lefts));
    SPMX_TRY(SPMX_TAKE(scratch, m->list, m->lefts));
    memset(m->start, 0, (size_t)(m->lefts + 1) * sizeof *m->start);
    memset(m->partner, 0xff, (size_t)graph->rights * sizeof *m->partner);
    memset(m->matched, 0, (size_t)m->lefts);
    for (int64_t e = 0; e < graph->edges; e++)
        m->start[graph->left[e] + 1]++;
    for (int64_t v = 0; v < m->lefts; v++)
        m->start[v + 1] += m->next[v] = m->start[v];
    for (int64_t e = 0; e < graph->edges; e++)
        m->neighbours[m->next[graph->left[e]]++] = graph->right[e];
    return SPMX_OK;
}

/* The breadth-first phase: sets `depth`, and says whether there is an augmenting path, one that ends at an
 * unmatched right vertex. */
static bool find_depths(matching *m) {
    int64_t queued = 0;
    bool found = false;
    for (int64_t v = 0; v < m->lefts; v++) {
        m->next[v] = m->start[v];
        m->depth[v] = m->matched[v] ? NONE : 0;
        if (!m->matched[v])
            m->list[queued++] = (uint32_t)v;
    }
    for (int64_t at = 0; at < queued; at++) {
        uint32_t v = m->list[at];
        for (int64_t e = m->start[v]; e < m->start[v + 1]; e++) {
            uint32_t beyond = m->partner[m->neighbours[e]];
            found |= beyond == NONE;
            if (beyond != NONE && m->depth[beyond] == NONE) {
                m->depth[beyond] = m->depth[v] + 1;
                m->list[queued++] = beyond;
            }
        }
    }
    return found;
}

/* The depth-first phase: looks for an augmenting path from `root`, and flips the matching along it. No edge
 * is tried twice between two calls of find_depths. */
static void augment_from(matching *m, uint32_t root) {
    m->list[0] = root;
    for (int64_t top = 0; top >= 0;) {
        uint32_t v = m->list[top];
        if (m->next[v] == m->start[v + 1]) {
            top--;
            continue;
        }
        uint32_t beyond = m->partner[m->neighbours[m->next[v]++]];
        if (beyond == NONE) {
            for (; top >= 0; top--)
                m->partner[m->neighbours[m->next[m->list[top]] - 1]] = m->list[top];
            m->matched[root] = true;
        } else if (m->depth[beyond] == m->depth[v] + 1) {
            m->list[++top] = beyond;
        }
    }
}

spmx_status spmx_minimum_cover(const spmx_bipartite *graph, spmx_scratch *scratch, bool *chosen) {
    int used = scratch->used;
    matching m = {.matched = chosen};
    SPMX_TRY(prepare(&m, graph, scratch));
    while (find_depths(&m))
        for (int64_t v = 0; v < m.lefts; v++)
            if (!m.matched[v])
                augment_from(&m, (uint32_t)v);
    for (int64_t v = 0; v < m.lefts; v++)
        chosen[v] = m.depth[v] == NONE;
    scratch->used = used;
    return SPMX_OK;
}
