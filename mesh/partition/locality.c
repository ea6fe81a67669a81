/* The order within a part of a mesh-like graph. A breadth-first order keeps neighbours within a level of one
 * another, but the levels of a large mesh do not fit in a cache. So the vertices are then grouped into
 * compact tiles that do, and both the tiles and the vertices within each follow the breadth-first order. */
#include "mesh/partition/phases.h"

#include <string.h>

enum { TILE = 8192, AHEAD = 6 };

typedef struct search {
    const spmx_adjacency *graph;
    uint8_t *visited;
    uint32_t *sequence;
    int64_t count;
} search;

/* Appends at most `most` vertices that have not been visited, breadth first from `origin`. */
static void visit_from(search *s, uint32_t origin, int64_t most) {
    const int64_t *start = s->graph->start;
    int64_t next = s->count, end = s->count + most;
    s->visited[s->sequence[s->count++] = origin] = true;
    for (; next < s->count; next++) {
        if (next + 2 * (int64_t)AHEAD < s->count)
            __builtin_prefetch(&start[s->sequence[next + 2 * (int64_t)AHEAD]]);
        if (next + AHEAD < s->count)
            spmx_prefetch_neighbours(s->graph, s->sequence[next + AHEAD]);
        for (int64_t e = start[s->sequence[next]], last = start[s->sequence[next] + 1]; e < last; e++) {
            uint32_t v = s->graph->neighbours[e];
            if (s->count == end)
                return;
            if (!s->visited[v])
                s->visited[s->sequence[s->count++] = v] = true;
        }
    }
}

/* Each component is searched twice: the first search ends at its rim, where the second starts. */
static void list_by_levels(search *s) {
    int64_t count = s->graph->vertices.count;
    for (int64_t v = 0; v < count; v++) {
        int64_t first = s->count;
        if (s->visited[v])
            continue;
        visit_from(s, (uint32_t)v, count);
        uint32_t rim = s->sequence[s->count - 1];
        while (s->count > first)
            s->visited[s->sequence[--s->count]] = false;
        visit_from(s, rim, count);
    }
}

/* Grows a tile from each vertex that has none yet. By vertex, `tile_of` gets the place where its tile starts.
 */
static void form_tiles(search *tiles, const uint32_t *by_levels, uint32_t *tile_of) {
    for (int64_t i = 0; i < tiles->graph->vertices.count; i++) {
        int64_t first = tiles->count;
        if (!tiles->visited[by_levels[i]])
            visit_from(tiles, by_levels[i], TILE);
        for (int64_t place = first; place < tiles->count; place++)
            tile_of[tiles->sequence[place]] = (uint32_t)first;
    }
}

spmx_status spmx_list_by_locality(const spmx_adjacency *graph, uint32_t *sequence) {
    int64_t count = graph->vertices.count;
    search levels = {.graph = graph}, tiles = {graph, .sequence = sequence};
    uint32_t *tile_of = NULL, *filled = NULL; /* the latter by a tile's first place */
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(SPMX_NEW(tile_of, count));
    SPMX_TRY_DONE(SPMX_NEW(filled, count));
    SPMX_TRY_DONE(SPMX_NEW(levels.sequence, count));
    SPMX_TRY_DONE(SPMX_NEW(levels.visited, count));
    list_by_levels(&levels);
    tiles.visited = memset(levels.visited, 0, (size_t)count);
    form_tiles(&tiles, levels.sequence, tile_of);
    for (int64_t i = 0; i < count; i++) {
        uint32_t first = tile_of[levels.sequence[i]];
        sequence[first + filled[first]++] = levels.sequence[i];
    }
done:
    spmx_free(tile_of);
    spmx_free(filled);
    spmx_free(levels.sequence);
    spmx_free(levels.visited);
    return status;
}
