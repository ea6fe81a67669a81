/* The ranks that this rank asks for each part of a table that is cut by rows. Found once for a layout. */
#ifndef SPMX_MESH_HALO_OWNERS_H
#define SPMX_MESH_HALO_OWNERS_H

#include "mesh/layout.h"

enum { SPMX_NOBODY = -1 };

typedef struct spmx_ownership {
    const spmx_split *split;
    int64_t rows;
    int64_t planes; /* A rank's block may stack several matrices. Ids then count through all of a part's. */
    /* A rank exchanges only with ranks that differ from it on no other axes than these. It ignores ids that
     * none of them owns. If several of them own a row, it exchanges with each. */
    spmx_axes among;
    bool all_ghosts;  /* a rank's own rows are ghost rows too */
    bool hypersparse; /* a part may have 2^32 rows or more, since only those with entries are stored */
} spmx_ownership;

/* Starts as all zeros. */
typedef struct spmx_owners {
    int parts;
    int64_t *bounds; /* [parts + 1] */
    int *ranks;      /* by part: the lowest of its owners, or SPMX_NOBODY */
    int copies;      /* the owners of each part */
    int *offsets;    /* [copies], ascending from 0: how far each is from the lowest */
    int own;         /* this rank's part */
    /* Set if the ownership asks for it, and also if a part has several owners. With its own terms among the
     * ghost rows, each owner adds all terms in the order of the ranks, so all get the same bits. */
    bool all_ghosts;
    bool ignores; /* some part has nobody */
    spmx_pool pool;
} spmx_owners;

spmx_status spmx_owners_init(spmx_owners *owners, const spmx_mesh *mesh, const spmx_ownership *ownership);
void spmx_owners_release(spmx_owners *owners);

static inline int64_t spmx_owners_extent(const spmx_owners *owners, int part) {
    return owners->bounds[part + 1] - owners->bounds[part];
}

static inline int spmx_owners_find(const spmx_owners *owners, int64_t id) {
    return (int)spmx_lower_bound(owners->bounds + 1, owners->parts - 1, id + 1);
}

#endif
