/* Which rank holds which part of a tensor. Nothing here communicates. */
#ifndef SPMX_MESH_LAYOUT_H
#define SPMX_MESH_LAYOUT_H

#include "core/box.h"
#include "core/memory.h"
#include "core/sort.h"
#include "mesh/mesh.h"

/* How one dimension is cut into parts: over `axes`, the last one fastest. With no axes it is whole. */
typedef struct spmx_split {
    uint8_t count;
    uint8_t axes[31];
    const int64_t *bounds; /* [parts + 1], ascending from 0 to the size; NULL: as even as can be */
} spmx_split;

/* Over the axes that it does not use, a tensor is replicated. All zeros is the fully replicated layout. */
typedef struct spmx_layout {
    spmx_split dim[SPMX_MAX_RANK];
    spmx_axes partial;        /* the tensor is the sum, not yet taken, of the blocks along these axes */
    spmx_reduction reduction; /* in place of that sum; always a sum if there are no such axes */
} spmx_layout;

spmx_axes spmx_split_axes(const spmx_split *split);
int spmx_split_parts(const spmx_mesh *mesh, const spmx_split *split);
/* The part that `rank` holds, and the lowest rank that holds `part`. */
int spmx_split_part(const spmx_mesh *mesh, const spmx_split *split, int rank);
int spmx_split_rank(const spmx_mesh *mesh, const spmx_split *split, int part);
/* Where `part` starts in a dimension of `size`; `part` may be the number of parts. */
int64_t spmx_split_bound(const spmx_mesh *mesh, const spmx_split *split, int64_t size, int part);
bool spmx_split_equal(const spmx_mesh *mesh, const spmx_split *a, const spmx_split *b, int64_t size);
/* Whether every rank's part under `fine` lies within its part under `coarse`. */
bool spmx_split_refines(const spmx_mesh *mesh, const spmx_split *fine, const spmx_split *coarse,
                        int64_t size);
/* Cuts each part further, evenly, over the axes `more`. New bounds come from `pool`. */
spmx_status spmx_split_refine(const spmx_mesh *mesh, spmx_split *split, spmx_axes more, spmx_pool *pool);
/* Takes the axes `gone` out. The bounds are kept where those were the last axes, else evened out. */
spmx_status spmx_split_coarsen(const spmx_mesh *mesh, spmx_split *split, spmx_axes gone, spmx_pool *pool);

/* The axes that cut dimensions `first` up to `end`; and those that cut any, or are partial. */
spmx_axes spmx_layout_split_axes(const spmx_layout *layout, int first, int end);
spmx_axes spmx_layout_axes(const spmx_layout *layout);
spmx_box spmx_layout_box(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout, int rank);
/* The lowest rank that holds the element at `coords`. For many elements, a locator is faster. */
int spmx_layout_owner(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                      const int64_t *coords);
bool spmx_layout_equal(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *a,
                       const spmx_layout *b);
uint64_t spmx_layout_hash(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout);
/* The same cuts, once the pending reduction has been taken. */
spmx_layout spmx_layout_reduced(const spmx_layout *layout);
/* Whether this rank is the first of those that hold its block. */
bool spmx_layout_is_first_replica(const spmx_mesh *mesh, const spmx_layout *layout);
/* Moves the bounds into `pool`. */
spmx_status spmx_layout_keep(const spmx_mesh *mesh, spmx_layout *layout, spmx_pool *pool);

/* Dimension `d` cut evenly over all ranks. */
spmx_layout spmx_layout_along(const spmx_mesh *mesh, int d);
/* Cut over all ranks: along the first dimension that has an element for each, or else the longest. */
spmx_layout spmx_layout_spread(const spmx_mesh *mesh, const spmx_type *type);
/* Whether a dense tensor is small enough to keep whole on every rank. */
bool spmx_is_small(const spmx_type *type);
/* Replicated if it is small, else spread. */
spmx_layout spmx_default_layout(const spmx_mesh *mesh, const spmx_type *type);

/* Text is as in --layout: "x.y,_". */
spmx_status spmx_layout_parse(const spmx_mesh *mesh, const char *text, int rank, spmx_layout *layout);
spmx_label spmx_layout_text(const spmx_mesh *mesh, const spmx_layout *layout, int rank);

/* Tables that find the owner of many elements quickly. */
typedef struct spmx_locator {
    int rank;
    struct spmx_cut {
        int parts;
        int64_t *bounds; /* [parts + 1] */
        int *ranks;      /* [parts]: the lowest rank that holds each */
    } dim[SPMX_MAX_RANK];
} spmx_locator;

/* For the first `rank` dimensions. The tables come from `scratch`. */
spmx_status spmx_locator_init(spmx_locator *locator, const spmx_mesh *mesh, int rank, const int64_t *shape,
                              const spmx_layout *layout, spmx_scratch *scratch);

static inline int spmx_cut_find(const struct spmx_cut *cut, int64_t coord) {
    return (int)spmx_lower_bound(cut->bounds + 1, cut->parts - 1, coord + 1);
}

/* The lowest rank that holds the element at `coords`. */
static inline int spmx_locate(const spmx_locator *locator, const int64_t *coords) {
    int rank = 0;
    for (int d = 0; d < locator->rank; d++)
        if (locator->dim[d].parts > 1)
            rank += locator->dim[d].ranks[spmx_cut_find(&locator->dim[d], coords[d])];
    return rank;
}

#endif
