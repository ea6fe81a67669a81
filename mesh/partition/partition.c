/* The multilevel partitioner: the graph of a matrix is contracted until one rank can hold it, cut there, and
 * refined on the way back. A rectangular matrix is a bipartite graph, whose columns follow its rows. */
#include "mesh/partition/partition.h"

#include "core/random.h"
#include "mesh/partition/numbering.h"
#include "mesh/partition/phases.h"

#include <math.h>

typedef struct matrix_graph {
    const spmx_block *block; /* has no entries on a replica */
    int64_t first_column;    /* the vertex of column 0 */
    int64_t mirrors;         /* whether each entry has to stand for its mirror image too */
} matrix_graph;

static spmx_status list_entries(const void *source, spmx_edge_sink *sink) {
    const matrix_graph *m = source;
    const spmx_block *block = m->block;
    for (int64_t row = 0; row < block->rows; row++)
        for (int64_t e = block->row_start[row]; e < block->row_start[row + 1]; e++) {
            SPMX_TRY(spmx_add_edge(sink, block->row_coords[row], m->first_column + block->columns[e], 1));
            if (m->mirrors)
                SPMX_TRY(spmx_add_edge(sink, m->first_column + block->columns[e], block->row_coords[row], 1));
        }
    return SPMX_OK;
}

/* Collective. A pattern is symmetric if hashes of its entries and of their mirror images add up alike. */
static spmx_status find_asymmetry(spmx_mesh *mesh, matrix_graph *m) {
    const spmx_block *block = m->block;
    uint64_t sum = 0;
    for (int64_t row = 0; row < block->rows; row++)
        for (int64_t e = block->row_start[row]; e < block->row_start[row + 1]; e++) {
            uint64_t i = (uint64_t)block->row_coords[row],
                     j = (uint64_t)(m->first_column + block->columns[e]);
            sum += spmx_draw(0, i << 32 | j) - spmx_draw(0, j << 32 | i);
        }
    int64_t halves[] = {(int64_t)(sum & UINT32_MAX), (int64_t)(sum >> 32)};
    SPMX_TRY(spmx_reduce(mesh, halves, 2, SPMX_REDUCE_SUM));
    m->mirrors = (uint64_t)halves[0] + ((uint64_t)halves[1] << 32) != 0;
    return SPMX_OK;
}

static spmx_status find_loads(spmx_adjacency *graph, const spmx_block *block, int64_t rows) {
    spmx_vertex_halo halo = {0};
    int64_t *lengths = NULL;
    spmx_status status = SPMX_OK;
    for (int64_t v = 0; v < graph->vertices.count; v++)
        graph->loads[graph->vertices.first + v < rows ? SPMX_ROWS_LOAD : SPMX_COLUMNS_LOAD][v] = 1;
    SPMX_TRY_DONE(SPMX_NEW(lengths, block->rows));
    for (int64_t row = 0; row < block->rows; row++)
        lengths[row] = block->row_start[row + 1] - block->row_start[row];
    SPMX_TRY_DONE(spmx_vertex_halo_plan(&halo, &graph->vertices, block->row_coords, block->rows));
    status = spmx_vertex_sum(&halo, lengths, graph->loads[SPMX_ENTRIES_LOAD]);
done:
    spmx_vertex_halo_release(&halo);
    spmx_free(lengths);
    return status;
}

/* Collective: brings the graph to rank 0, with a sample of its edges if it has too many, and cuts it there.
 */
static spmx_status partition_on_one_rank(const spmx_adjacency *graph, int64_t most_edges, int64_t *parts) {
    const spmx_vertices *vertices = &graph->vertices;
    spmx_contraction whole = {0};
    int64_t *bounds = NULL, *all_parts = NULL;
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(SPMX_NEW(bounds, vertices->mesh->size + 1));
    for (int rank = 1; rank <= vertices->mesh->size; rank++)
        bounds[rank] = vertices->size;
    for (int64_t v = 0; v < vertices->count; v++)
        parts[v] = vertices->first + v;
    spmx_vertices gathered = spmx_other_vertices(vertices, vertices->size, bounds);
    SPMX_TRY_DONE(
        spmx_contract(&whole, graph, parts, &gathered, (double)most_edges / fmax((double)graph->edges, 1)));
    SPMX_TRY_DONE(SPMX_NEW(all_parts, gathered.count));
    if (gathered.count)
        SPMX_TRY_DONE(spmx_partition_whole(&whole.graph, all_parts));
    status = spmx_project(&whole, all_parts, parts, vertices->count);
done:
    spmx_contraction_release(&whole);
    spmx_free(bounds);
    spmx_free(all_parts);
    return status;
}

/* Collective. Contraction ends when the graph is small, or when it no longer loses a fifth of its vertices.
 */
static spmx_status partition(const spmx_adjacency *graph, int64_t whole_graph, int64_t *parts) {
    int64_t size = graph->vertices.size, cluster_count = size, *coarse_parts = NULL;
    if (graph->edges + size <= whole_graph)
        return partition_on_one_rank(graph, whole_graph, parts);
    SPMX_TRY(spmx_cluster(graph, parts, &cluster_count));
    if (cluster_count >= size - size / 5) {
        SPMX_TRY(partition_on_one_rank(graph, spmx_max(whole_graph, 16 * size), parts));
        return spmx_refine(graph, parts);
    }
    spmx_vertices clusters = spmx_other_vertices(&graph->vertices, cluster_count, NULL);
    spmx_contraction coarse = {0};
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(spmx_contract(&coarse, graph, parts, &clusters, 1));
    SPMX_TRY_DONE(SPMX_NEW(coarse_parts, clusters.count));
    SPMX_TRY_DONE(partition(&coarse.graph, whole_graph, coarse_parts));
    SPMX_TRY_DONE(spmx_project(&coarse, coarse_parts, parts, graph->vertices.count));
    status = spmx_refine(graph, parts);
done:
    spmx_contraction_release(&coarse);
    spmx_free(coarse_parts);
    return status;
}

spmx_status spmx_order_matrix(const spmx_tensor *matrix, bool symmetric, int64_t whole_graph,
                              const spmx_kernels *kernels, spmx_ordering *ordering) {
    spmx_mesh *mesh = matrix->mesh;
    const spmx_block none = {0};
    int64_t rows = matrix->type.shape[0], *parts = NULL;
    matrix_graph m = {spmx_layout_is_first_replica(mesh, &matrix->layout) ? &matrix->block : &none,
                      .first_column = symmetric ? 0 : rows};
    spmx_vertices vertices = spmx_other_vertices(&(spmx_vertices){.mesh = mesh, .kernels = kernels},
                                                 m.first_column + matrix->type.shape[1], NULL);
    spmx_adjacency graph = {0};
    spmx_status status = SPMX_OK;
    *ordering = (spmx_ordering){0};
    SPMX_TRY_DONE(find_asymmetry(mesh, &m));
    SPMX_TRY_DONE(spmx_adjacency_build(&graph, &vertices, false, list_entries, &m));
    SPMX_TRY_DONE(find_loads(&graph, m.block, rows));
    SPMX_TRY_DONE(SPMX_NEW(parts, vertices.count));
    if (mesh->size > 1)
        SPMX_TRY_DONE(partition(&graph, whole_graph, parts));
    status = spmx_number_parts(&graph, parts, rows, ordering);
done:
    spmx_adjacency_release(&graph);
    spmx_free(parts);
    return status;
}
