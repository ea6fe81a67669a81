/* A halo plan for one integer of each vertex, run at once and not as steps of a plan. */
#ifndef SPMX_MESH_PARTITION_VERTEX_HALO_H
#define SPMX_MESH_PARTITION_VERTEX_HALO_H

#include "mesh/halo/halo.h"

/* The vertices of a graph, of which each rank owns a range. */
typedef struct spmx_vertices {
    spmx_mesh *mesh;
    const spmx_kernels *kernels;
    int64_t size;
    spmx_split split;     /* over all ranks */
    int64_t first, count; /* this rank's */
} spmx_vertices;

/* The same ranks with `size` other vertices. `bounds` is not copied, and NULL cuts them evenly. */
spmx_vertices spmx_other_vertices(const spmx_vertices *like, int64_t size, const int64_t *bounds);

/* Starts as all zeros. */
typedef struct spmx_vertex_halo {
    spmx_vertices vertices;
    int64_t count;
    const int64_t *ids;  /* the vertices that this rank names */
    int64_t own, ghosts; /* its own start at place `own` among them, and the ghosts are the rest */
    spmx_roots roots;
    spmx_schedule schedule, reverse;
} spmx_vertex_halo;

/* All are collective. The ids ascend, and must last as long as the halo. */
spmx_status spmx_vertex_halo_plan(spmx_vertex_halo *halo, const spmx_vertices *vertices, const int64_t *ids,
                                  int64_t count);
/* named[i] = the value of vertex ids[i], where `owned` has the values of this rank's vertices. */
spmx_status spmx_vertex_gather(const spmx_vertex_halo *halo, const int64_t *owned, int64_t *named);
/* The reverse: each owned value becomes the sum of what the ranks have for that vertex. NULL stands for ones.
 */
spmx_status spmx_vertex_sum(const spmx_vertex_halo *halo, const int64_t *named, int64_t *owned);
void spmx_vertex_halo_release(spmx_vertex_halo *halo);

#endif
