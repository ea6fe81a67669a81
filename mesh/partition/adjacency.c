#include "mesh/partition/adjacency.h"

#include <string.h>

enum { BATCH = 1 << 18 };

typedef struct edge {
    uint32_t from, to, weight;
} edge;

struct spmx_edge_sink {
    spmx_adjacency *graph;
    spmx_owners owners;
    int64_t *next; /* by owned vertex: where its next edge goes; NULL while counting */
    edge *waiting; /* for other ranks */
    int64_t waiting_count, *first_of_rank;
    spmx_buffer waiting_memory;
    spmx_peer_bytes outbox, inbox;
};

static void keep(spmx_edge_sink *sink, edge e) {
    spmx_adjacency *graph = sink->graph;
    int64_t v = e.from - graph->vertices.first;
    if (!sink->next) {
        graph->start[v + 1]++;
        return;
    }
    if (graph->weights)
        graph->weights[sink->next[v]] = e.weight;
    graph->neighbours[sink->next[v]++] = e.to;
}

static spmx_status pack(spmx_edge_sink *sink) {
    int64_t *first = sink->first_of_rank;
    edge *packed = NULL;
    SPMX_TRY(SPMX_RESERVE(&sink->outbox.bytes, packed, sink->waiting_count));
    spmx_manifest_clear(&sink->outbox.manifest);
    memset(first, 0, (size_t)(sink->owners.parts + 1) * sizeof *first);
    for (int64_t i = 0; i < sink->waiting_count; i++)
        first[spmx_owners_find(&sink->owners, sink->waiting[i].from) + 1]++;
    for (int rank = 0; rank < sink->owners.parts; rank++) {
        SPMX_TRY(spmx_manifest_append(&sink->outbox.manifest, rank, first[rank + 1] * (int64_t)sizeof(edge)));
        first[rank + 1] += first[rank];
    }
    for (int64_t i = 0; i < sink->waiting_count; i++)
        packed[first[spmx_owners_find(&sink->owners, sink->waiting[i].from)]++] = sink->waiting[i];
    sink->waiting_count = 0;
    return SPMX_OK;
}

/* Collective: delivers the waiting edges. `*finished` stays set only if it is on all ranks. */
static spmx_status flush(spmx_edge_sink *sink, int64_t *finished) {
    spmx_mesh *mesh = sink->graph->vertices.mesh;
    SPMX_TRY(pack(sink));
    SPMX_TRY(spmx_sparse_all_to_all(mesh, &sink->outbox, &sink->inbox));
    for (int p = 0; p < sink->inbox.manifest.count; p++) {
        const spmx_parcel *parcel = &sink->inbox.manifest.parcels[p];
        const edge *arrived = (const edge *)((const char *)sink->inbox.bytes.data + parcel->first);
        for (int64_t i = 0; i < parcel->count / (int64_t)sizeof(edge); i++)
            keep(sink, arrived[i]);
    }
    return spmx_reduce(mesh, finished, 1, SPMX_REDUCE_MIN);
}

spmx_status spmx_add_edge(spmx_edge_sink *sink, int64_t from, int64_t to, int64_t weight) {
    const spmx_vertices *vertices = &sink->graph->vertices;
    edge e = {(uint32_t)from, (uint32_t)to, (uint32_t)spmx_min(weight, UINT32_MAX)};
    if (from == to)
        return SPMX_OK;
    if ((uint64_t)(from - vertices->first) < (uint64_t)vertices->count) {
        keep(sink, e);
        return SPMX_OK;
    }
    if ((size_t)(sink->waiting_count + 1) * sizeof e > sink->waiting_memory.capacity)
        SPMX_TRY(SPMX_GROW(&sink->waiting_memory, sink->waiting, 2 * sink->waiting_count + 64));
    sink->waiting[sink->waiting_count++] = e;
    return sink->waiting_count < BATCH ? SPMX_OK : flush(sink, &(int64_t){0});
}

/* A rank that has listed all its edges goes on taking those of the others. */
static spmx_status drain(spmx_edge_sink *sink) {
    for (int64_t finished = 0; !finished;) {
        finished = 1;
        SPMX_TRY(flush(sink, &finished));
    }
    return SPMX_OK;
}

static spmx_status make_room(spmx_edge_sink *sink, bool weighted) {
    spmx_adjacency *graph = sink->graph;
    int64_t count = graph->vertices.count;
    SPMX_TRY(SPMX_NEW(sink->next, count));
    for (int64_t v = 0; v < count; v++) {
        sink->next[v] = graph->start[v];
        graph->start[v + 1] += graph->start[v];
    }
    SPMX_TRY(SPMX_POOL_NEW(&graph->pool, graph->neighbours, graph->start[count]));
    return weighted ? SPMX_POOL_NEW(&graph->pool, graph->weights, graph->start[count]) : SPMX_OK;
}

/* 64 vertices: which of them a rank names, and how many it names before them. */
typedef struct word {
    uint64_t named, before;
} word;

/* Collective: replaces the neighbours' numbers by their places in the halo. */
static spmx_status plan_halo(spmx_adjacency *graph, word *words) {
    const spmx_vertices *vertices = &graph->vertices;
    int64_t *ids = NULL, count = 0, word_count = spmx_divide_up(vertices->size, 64);
    for (int64_t v = vertices->first; v < vertices->first + vertices->count; v++)
        words[v / 64].named |= UINT64_C(1) << v % 64;
    for (int64_t e = 0; e < graph->start[vertices->count] && vertices->count < vertices->size; e++)
        words[graph->neighbours[e] / 64].named |= UINT64_C(1) << graph->neighbours[e] % 64;
    for (int64_t w = 0; w < word_count; w++) {
        words[w].before = (uint64_t)count;
        count += __builtin_popcountll(words[w].named);
    }
    SPMX_TRY(SPMX_POOL_NEW(&graph->pool, ids, count));
    for (int64_t w = 0, i = 0; w < word_count; w++)
        for (uint64_t left = words[w].named; left; left &= left - 1)
            ids[i++] = 64 * w + __builtin_ctzll(left);
    for (int64_t e = 0; e < graph->start[vertices->count] && count < vertices->size; e++) {
        word at = words[graph->neighbours[e] / 64];
        uint64_t earlier = at.named & ((UINT64_C(1) << graph->neighbours[e] % 64) - 1);
        graph->neighbours[e] = (uint32_t)at.before + (uint32_t)__builtin_popcountll(earlier);
    }
    return spmx_vertex_halo_plan(&graph->halo, vertices, ids, count);
}

static spmx_status merge_repeats(spmx_adjacency *graph) {
    int64_t *after = NULL, kept = 0; /* by neighbour: the place after its latest edge */
    SPMX_TRY(SPMX_NEW(after, graph->halo.count));
    for (int64_t v = 0, e = 0; v < graph->vertices.count; v++) {
        for (int64_t end = graph->start[v + 1]; e < end; e++) {
            uint32_t to = graph->neighbours[e];
            if (after[to] > graph->start[v]) {
                uint32_t *sum = &graph->weights[after[to] - 1];
                *sum = (uint32_t)spmx_min((int64_t)*sum + graph->weights[e], UINT32_MAX);
                continue;
            }
            graph->weights[kept] = graph->weights[e];
            graph->neighbours[kept] = to;
            after[to] = ++kept;
        }
        graph->start[v + 1] = kept;
    }
    spmx_free(after);
    return SPMX_OK;
}

spmx_status spmx_adjacency_build(spmx_adjacency *graph, const spmx_vertices *vertices, bool weighted,
                                 spmx_status (*list)(const void *source, spmx_edge_sink *sink),
                                 const void *source) {
    spmx_mesh *mesh = vertices->mesh;
    spmx_edge_sink sink = {.graph = graph};
    word *words = NULL;
    spmx_status status = SPMX_OK;
    *graph = (spmx_adjacency){.vertices = *vertices};
    SPMX_TRY_DONE(spmx_owners_init(
        &sink.owners, mesh,
        &(spmx_ownership){&vertices->split, vertices->size, 1, .among = spmx_mesh_axes(mesh)}));
    SPMX_TRY_DONE(SPMX_NEW(sink.first_of_rank, mesh->size + 1));
    SPMX_TRY_DONE(SPMX_POOL_NEW(&graph->pool, graph->start, vertices->count + 1));
    for (int pass = 0; pass < 2; pass++) {
        SPMX_TRY_DONE(pass ? make_room(&sink, weighted) : SPMX_OK);
        SPMX_TRY_DONE(list(source, &sink));
        SPMX_TRY_DONE(drain(&sink));
    }
    SPMX_TRY_DONE(SPMX_NEW(words, spmx_divide_up(vertices->size, 64)));
    SPMX_TRY_DONE(plan_halo(graph, words));
    SPMX_TRY_DONE(weighted ? merge_repeats(graph) : SPMX_OK);
    for (int k = 0; k < SPMX_LOADS; k++)
        SPMX_TRY_DONE(SPMX_POOL_NEW(&graph->pool, graph->loads[k], vertices->count));
    graph->edges = graph->start[vertices->count];
    status = spmx_reduce(mesh, &graph->edges, 1, SPMX_REDUCE_SUM);
done:
    spmx_owners_release(&sink.owners);
    spmx_peer_bytes_release(&sink.outbox);
    spmx_peer_bytes_release(&sink.inbox);
    spmx_buffer_release(&sink.waiting_memory);
    spmx_free(sink.first_of_rank);
    spmx_free(sink.next);
    spmx_free(words);
    return status;
}

void spmx_adjacency_release(spmx_adjacency *graph) {
    spmx_vertex_halo_release(&graph->halo);
    spmx_pool_release(&graph->pool);
    *graph = (spmx_adjacency){0};
}

spmx_status spmx_links_init(spmx_links *links, int64_t groups, spmx_pool *pool) {
    links->count = 0;
    SPMX_TRY(SPMX_POOL_NEW(pool, links->groups, groups + 1));
    return SPMX_POOL_NEW(pool, links->weights, groups);
}

spmx_status spmx_total_loads(const spmx_adjacency *graph, int64_t totals[SPMX_LOADS]) {
    for (int k = 0; k < SPMX_LOADS; k++) {
        totals[k] = 0;
        for (int64_t v = 0; v < graph->vertices.count; v++)
            totals[k] += graph->loads[k][v];
    }
    return spmx_reduce(graph->vertices.mesh, totals, SPMX_LOADS, SPMX_REDUCE_SUM);
}
