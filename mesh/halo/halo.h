/* The halo plan: the one exchange of rows between ranks, after PETSc's star forest.
 *
 * A table is cut by rows, and each rank has bags of ids that name those rows. The rows are the roots of the
 * forest, and the ids are its leaves. Forward the plan is a gather-reduce, out[bag] = Σ w·table[id]. Backward
 * it is a scatter-reduce, table[id] = Σ w·rows[bag], with the same messages going the other way.
 *
 * For ids that another rank owns, a rank gets ghost rows. It either pulls a row, once however many ids name
 * it, or has the owner push one partial result for a bag. Nothing here communicates:
 *
 *  1. spmx_leaves_plan. Send `requests` by a sparse all-to-all, and call spmx_roots_plan on what arrives.
 *  2. If there are weights, put them in order with spmx_take_weights, and exchange SPMX_HALO_WEIGHTS.
 *  3. Forward, make the roots' `pulled` and `pushed` rows from the table, and exchange SPMX_HALO_ROWS.
 *     Meanwhile reduce the leaves' `local` terms from the table. Then add `remote` from the ghost rows.
 *  4. Backward, see mesh/halo/reverse.h.
 *
 * While the ids stay the same, step 1 need not be repeated. Its time and memory follow the ids and the peers,
 * not the size of the table or of the job. Rows of varying length are in mesh/halo/ragged.h. */
#ifndef SPMX_MESH_HALO_HALO_H
#define SPMX_MESH_HALO_HALO_H

#include "kernels/kernels.h"
#include "kernels/segments.h"
#include "mesh/exchange.h"
#include "mesh/halo/owners.h"

/* A view. Ids may repeat and come in any order; SPMX_PADDING is left out. */
typedef struct spmx_bags {
    int64_t count;
    const int64_t *start; /* [count + 1], from 0; NULL: each bag has one id */
    const void *ids;
    spmx_dtype dtype; /* i32 or i64 */
} spmx_bags;

static inline int64_t spmx_bag_start(const spmx_bags *bags, int64_t bag) {
    return bags->start ? bags->start[bag] : bag;
}

/* The costs that decide between pulling and pushing. Steps compare its bytes, so it has no padding. */
typedef struct spmx_halo_options {
    int64_t pulled_bytes, pushed_bytes; /* of a ghost row of either kind */
    int32_t weight_bytes;               /* of a weight, if pushing sends weights in every run; else 0 */
    int16_t strategy; /* an spmx_exchange_strategy; owners that have `all_ghosts` are never asked to push */
    bool lasting;     /* the plan serves many runs: requests count as free, and one owner may do both */
    bool weighted;    /* `weight_places` is wanted */
} spmx_halo_options;

/* What passes between this rank and one peer: `pulled` rows, and then `pushed` ones that have `terms` terms
 * in all. Each `first` is a place in one of this rank's own arrays. */
typedef struct spmx_halo_link {
    int peer;
    int64_t pulled, pushed, terms;
    int64_t first;                      /* among the ghost rows, or among the rows that are served */
    int64_t first_pulled, first_pushed; /* among the rows of that kind alone */
    int64_t first_term;                 /* among the weights */
    int64_t request, request_bytes;     /* in `requests`; for leaves only */
} spmx_halo_link;

/* By ascending peer. Starts as all zeros. */
typedef struct spmx_halo_links {
    int count;
    spmx_halo_link *items;
    spmx_buffer memory;
} spmx_halo_links;

/* The side that names rows. Starts as all zeros; its memory only grows. */
typedef struct spmx_leaves {
    spmx_peer_bytes requests;
    spmx_halo_links links;
    int64_t ghosts; /* They lie in the order of the table's parts, and the pulled ones of a part ascend. */
    int64_t extent; /* the rows of the table that this rank owns */
    spmx_segments local;  /* one for each bag, of this rank's own rows */
    spmx_segments remote; /* for the bags that have any, of ghost rows */
    /* For the terms of `local`, of `remote` and of the rows that others push: the place of each among the
     * ids, or -1 for a pushed row, whose weight is 1. NULL if `local` has all ids, in their order. */
    int64_t *weight_places;
    int64_t weight_count;
    spmx_buffer place_memory;
} spmx_leaves;

/* Fails on an id outside the table. */
spmx_status spmx_leaves_plan(spmx_leaves *leaves, const spmx_bags *bags, const spmx_owners *owners,
                             const spmx_halo_options *options, const spmx_kernels *kernels,
                             spmx_scratch *scratch);
void spmx_leaves_release(spmx_leaves *leaves);

/* to[i] = weights[places[i]], or 1 where that place is -1. The dtype is one that computes. */
void spmx_take_weights(void *to, const void *weights, spmx_dtype dtype, const int64_t *places, int64_t count);

/* The side that owns rows. Starts as all zeros; its memory only grows. */
typedef struct spmx_roots {
    spmx_halo_links links;
    spmx_segments pulled; /* copies of single rows; their targets are among the rows that are served */
    spmx_segments pushed; /* the same, reduced with the weights that arrive */
    spmx_segments own;    /* the rows that this rank has asked of itself; their targets are ghost rows */
} spmx_roots;

/* `leaves` are this rank's own, to the same table. For a sparse table, `stored` is this rank's block: sources
 * then count its stored rows, and one that is absent has the number after the last. Otherwise it is NULL. */
spmx_status spmx_roots_plan(spmx_roots *roots, const spmx_leaves *leaves, const spmx_peer_bytes *requests,
                            const spmx_block *stored, int rank);
void spmx_roots_release(spmx_roots *roots);

typedef enum spmx_halo_traffic {
    SPMX_HALO_ROWS,    /* from the rows that are served to the ghost rows */
    SPMX_HALO_PULLED,  /* the pulled ones alone, from an array of their own to another */
    SPMX_HALO_PUSHED,  /* the pushed ones alone, from an array of their own to the ghost rows */
    SPMX_HALO_WEIGHTS, /* from the ordered weights to those of `pushed` */
    SPMX_HALO_REVERSE  /* from the ghost rows to an array that has each peer's after the last one's */
} spmx_halo_traffic;

/* Who sends which units to whom. Only SPMX_HALO_REVERSE has this rank send to itself. */
spmx_status spmx_halo_schedule(spmx_schedule *schedule, const spmx_leaves *leaves, const spmx_roots *roots,
                               spmx_halo_traffic traffic, int rank);

#endif
