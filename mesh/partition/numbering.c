#include "mesh/partition/numbering.h"

#include "mesh/assemble.h"
#include "mesh/partition/phases.h"

/* A graph counts as a power law if a neighbour has, on average, this many times the edges of a vertex. */
enum { POWER_LAW_SKEW = 8 };
enum { AHEAD = 32 };

/* Rank p works on part p. */
typedef struct numbering {
    const spmx_adjacency *graph;
    spmx_tensor *membership;  /* a sparse matrix with an entry at [p, v] for each vertex v of part p */
    spmx_vertex_halo members; /* of this rank's part */
    uint32_t *sequence;       /* places among the members, in their new order */
    /* By place in the graph's halo: the vertex's part in the high 32 bits, and in the low ones its number if
     * the members of all parts follow one another. */
    int64_t *places;
    spmx_pool pool;
    spmx_scratch scratch;
} numbering;

static spmx_status find_members(numbering *n, const int64_t *parts) {
    const spmx_vertices *vertices = &n->graph->vertices;
    spmx_type type = {SPMX_I32, true, 2, {vertices->mesh->size, vertices->size}};
    spmx_layout layout = spmx_layout_along(vertices->mesh, 0);
    int64_t *coords = NULL;
    int32_t *values = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&n->pool, coords, 2 * vertices->count));
    SPMX_TRY(SPMX_POOL_NEW(&n->pool, values, vertices->count));
    for (int64_t v = 0; v < vertices->count; v++) {
        coords[2 * v] = parts[v];
        coords[2 * v + 1] = vertices->first + v;
    }
    spmx_entries entries = {
        .dtype = SPMX_I32, .rank = 2, .count = vertices->count, .coords = coords, .values = values};
    SPMX_TRY(
        spmx_tensor_assemble(vertices->mesh, &type, &layout, &entries, SPMX_REPEATS_ADD, &n->membership));
    spmx_pool_release(&n->pool);
    SPMX_TRY(SPMX_POOL_NEW(&n->pool, n->sequence, n->membership->block.count));
    return spmx_vertex_halo_plan(&n->members, vertices, n->membership->block.columns,
                                 n->membership->block.count);
}

/* Collective: `count` vertices on this rank, after those of the ranks before it. */
static spmx_status line_up(numbering *n, int64_t count, spmx_vertices *vertices) {
    spmx_mesh *mesh = n->graph->vertices.mesh;
    int64_t *bounds = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&n->pool, bounds, mesh->size + 1));
    SPMX_TRY(spmx_gather_all(mesh, &count, bounds + 1, sizeof count));
    for (int rank = 0; rank < mesh->size; rank++)
        bounds[rank + 1] += bounds[rank];
    *vertices = spmx_other_vertices(&n->graph->vertices, bounds[mesh->size], bounds);
    return SPMX_OK;
}

static spmx_status is_power_law(const spmx_adjacency *graph, bool *answer) {
    double mean = (double)spmx_max(graph->edges, 1) / (double)graph->vertices.size, squares = 0;
    for (int64_t v = 0; v < graph->vertices.count; v++)
        squares +=
            (double)(graph->start[v + 1] - graph->start[v]) * (double)(graph->start[v + 1] - graph->start[v]);
    int64_t neighbours_degree = (int64_t)(1024 * squares / (double)spmx_max(graph->edges, 1));
    SPMX_TRY(spmx_reduce(graph->vertices.mesh, &neighbours_degree, 1, SPMX_REDUCE_SUM));
    *answer = (double)neighbours_degree / 1024 > POWER_LAW_SKEW * mean;
    return SPMX_OK;
}

/* The hubs come first, where their rows stay in the cache together. */
static spmx_status list_by_degree(numbering *n) {
    const spmx_adjacency *graph = n->graph;
    int64_t *owned = NULL, *degrees = NULL;
    spmx_pair *pairs = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&n->pool, owned, graph->vertices.count));
    SPMX_TRY(SPMX_POOL_NEW(&n->pool, degrees, n->members.count));
    SPMX_TRY(SPMX_POOL_NEW(&n->pool, pairs, n->members.count));
    for (int64_t v = 0; v < graph->vertices.count; v++)
        owned[v] = graph->start[v + 1] - graph->start[v];
    SPMX_TRY(spmx_vertex_gather(&n->members, owned, degrees));
    for (int64_t i = 0; i < n->members.count; i++)
        pairs[i] = (spmx_pair){(uint64_t)(2 * graph->vertices.size - degrees[i]), i};
    SPMX_TRY(spmx_sort_pairs(pairs, n->members.count, &n->scratch));
    for (int64_t i = 0; i < n->members.count; i++)
        n->sequence[i] = (uint32_t)pairs[i].value;
    return SPMX_OK;
}

static spmx_status list_edges_within_parts(const void *source, spmx_edge_sink *sink) {
    const numbering *n = source;
    const spmx_adjacency *graph = n->graph;
    const int64_t last = graph->start[graph->vertices.count] - 1;
    for (int64_t v = 0; v < graph->vertices.count; v++) {
        const int64_t own = n->places[graph->halo.own + v];
        for (int64_t e = graph->start[v]; e < graph->start[v + 1]; e++) {
            const int64_t other = n->places[graph->neighbours[e]];
            __builtin_prefetch(&n->places[graph->neighbours[spmx_min(e + AHEAD, last)]]);
            if (other >> 32 == own >> 32)
                SPMX_TRY(spmx_add_edge(sink, (uint32_t)own, (uint32_t)other, 1));
        }
    }
    return SPMX_OK;
}

/* Each rank gets the edges within its part. */
static spmx_status list_by_locality(numbering *n) {
    const spmx_adjacency *graph = n->graph;
    int64_t *member_places = NULL, *owned = NULL;
    spmx_vertices lined_up;
    if (graph->vertices.mesh->size == 1)
        return spmx_list_by_locality(graph, n->sequence);
    SPMX_TRY(line_up(n, n->members.count, &lined_up));
    SPMX_TRY(SPMX_POOL_NEW(&n->pool, member_places, n->members.count));
    SPMX_TRY(SPMX_POOL_NEW(&n->pool, owned, graph->vertices.count));
    SPMX_TRY(SPMX_POOL_NEW(&n->pool, n->places, graph->halo.count));
    for (int64_t i = 0; i < n->members.count; i++)
        member_places[i] = (int64_t)lined_up.mesh->rank << 32 | (lined_up.first + i);
    SPMX_TRY(spmx_vertex_sum(&n->members, member_places, owned));
    SPMX_TRY(spmx_vertex_gather(&graph->halo, owned, n->places));
    spmx_adjacency part = {0};
    spmx_status status = spmx_adjacency_build(&part, &lined_up, false, list_edges_within_parts, n);
    if (status == SPMX_OK)
        status = spmx_list_by_locality(&part, n->sequence);
    spmx_adjacency_release(&part);
    return status;
}

static spmx_status allocate_ids(const spmx_vertices *vertices, spmx_tensor **ids) {
    spmx_type type = {SPMX_I64, false, 1, {vertices->size}};
    return spmx_tensor_allocate(vertices->mesh, &type, &(spmx_layout){.dim = {vertices->split}}, ids);
}

/* Collective: the order of the `size` vertices from `first` on, which it counts from 0. */
static spmx_status make_order(numbering *n, int64_t first, int64_t size, spmx_order **order) {
    int64_t low = spmx_lower_bound(n->members.ids, n->members.count, first);
    int64_t count = spmx_lower_bound(n->members.ids, n->members.count, first + size) - low;
    int64_t *outer_ids = NULL, *inner_ids = NULL;
    spmx_vertices inner, outer = spmx_other_vertices(&n->graph->vertices, size, NULL);
    SPMX_TRY(SPMX_NEW(*order, 1));
    (*order)->references = 1;
    SPMX_TRY(line_up(n, count, &inner));
    SPMX_TRY(allocate_ids(&inner, &(*order)->outer_ids));
    SPMX_TRY(allocate_ids(&outer, &(*order)->inner_ids));
    SPMX_TRY(SPMX_POOL_NEW(&n->pool, outer_ids, count));
    SPMX_TRY(SPMX_POOL_NEW(&n->pool, inner_ids, count));
    for (int64_t i = 0, placed = 0; i < n->members.count; i++) {
        int64_t member = n->sequence[i] - low;
        if (member < 0 || member >= count)
            continue;
        outer_ids[member] = n->members.ids[n->sequence[i]] - first;
        inner_ids[member] = inner.first + placed;
        ((int64_t *)(*order)->outer_ids->block.values)[placed++] = outer_ids[member];
    }
    spmx_vertex_halo halo = {0};
    spmx_status status = spmx_vertex_halo_plan(&halo, &outer, outer_ids, count);
    if (status == SPMX_OK)
        status = spmx_vertex_sum(&halo, inner_ids, (*order)->inner_ids->block.values);
    spmx_vertex_halo_release(&halo);
    return status;
}

spmx_status spmx_number_parts(const spmx_adjacency *graph, const int64_t *parts, int64_t rows,
                              spmx_ordering *ordering) {
    numbering n = {.graph = graph};
    bool power_law = false;
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(find_members(&n, parts));
    SPMX_TRY_DONE(is_power_law(graph, &power_law));
    SPMX_TRY_DONE(power_law ? list_by_degree(&n) : list_by_locality(&n));
    SPMX_TRY_DONE(make_order(&n, 0, rows, &ordering->of[0]));
    if (rows < graph->vertices.size)
        status = make_order(&n, rows, graph->vertices.size - rows, &ordering->of[1]);
    else
        ordering->of[1] = spmx_order_retain(ordering->of[0]);
done:
    spmx_vertex_halo_release(&n.members);
    spmx_tensor_release(n.membership);
    spmx_scratch_release(&n.scratch);
    spmx_pool_release(&n.pool);
    return status;
}
