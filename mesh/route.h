/* The exchange behind every out[i] = Σ w·table[j] whose table is cut by rows. A rank has bags of ids. From
 * each owner of the table it either pulls the rows that it names, each once, or has sums pushed to it, or
 * some of both. Nothing here communicates:
 *
 *  1. spmx_route_plan; deliver `requests`; spmx_service_plan on what arrived.
 *  2. If there are weights: spmx_route_weigh; exchange them by `service.weights`.
 *  3. Make `service.copies` and `service.sums` from the table into one buffer; exchange it by `service.rows`.
 *  4. Meanwhile make `route.near` from the table. Then add `route.far` from the rows that arrived.
 *
 * While the ids stay the same, only the last steps need be repeated. */
#ifndef SPMX_MESH_ROUTE_H
#define SPMX_MESH_ROUTE_H

#include "kernels/kernels.h"
#include "kernels/segments.h"
#include "mesh/exchange.h"
#include "mesh/layout.h"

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

/* What the choice between pulling and pushing goes by. It has no padding. */
typedef struct spmx_route_terms {
    int64_t row_bytes;
    int32_t weight_bytes; /* of each weight that travels in every run; else 0 */
    int16_t strategy;     /* an spmx_exchange_strategy */
    bool lasting;         /* the route will serve many runs, so its ids cost nothing and it may mix */
    bool weighted;        /* `entry` is wanted */
} spmx_route_terms;

/* Starts as all zeros; its memory only grows. */
typedef struct spmx_route {
    spmx_peer_bytes requests;
    spmx_segments near; /* one for each bag, of this rank's own rows */
    spmx_segments far;  /* for the bags that have any, of the rows that arrive */
    /* For the terms of `near`, of `far` and of the sums that others make: the place of each among the ids, or
     * -1 for a sum that arrives. NULL if `near` has all ids. */
    int64_t *entry;
    int64_t entry_count;
    int64_t extent; /* the rows of the table that this rank holds */
    spmx_manifest rows_in, weights_out;
    spmx_buffer entry_memory;
} spmx_route;

/* `owners` gives the table's parts, and the rank that this one, `rank`, gets each from. Fails on an id
 * outside the table. */
spmx_status spmx_route_plan(spmx_route *route, const spmx_bags *bags, const struct spmx_cut *owners, int rank,
                            const spmx_route_terms *terms, const spmx_kernels *kernels,
                            spmx_scratch *scratch);
/* The part of spmx_route_plan that plans a fresh route quickly if pushing is best for every owner but `own`.
 */
spmx_status spmx_route_try_pushing(spmx_route *route, const spmx_bags *bags, const struct spmx_cut *owners,
                                   int own, const spmx_route_terms *terms, spmx_scratch *scratch,
                                   bool *planned);
/* Puts the weights of the ids, of a dtype that computes, in the order of `entry`. */
void spmx_route_weigh(const spmx_route *route, spmx_dtype dtype, void *to, const void *weights);
void spmx_route_release(spmx_route *route);

/* What a owner does for others. Starts as all zeros; its memory only grows. */
typedef struct spmx_service {
    spmx_schedule rows, weights; /* each shares one manifest with the route */
    spmx_segments copies;        /* of single rows, with no weights */
    spmx_segments sums;          /* with the weights that arrive */
} spmx_service;

/* `route` is this rank's own to the same table, and must outlast the service. */
spmx_status spmx_service_plan(spmx_service *service, const spmx_route *route, const spmx_peer_bytes *inbox);
void spmx_service_release(spmx_service *service);

/* A request is this, a set of `rows` rows, the length of each sum, and the rows that are their terms: all
 * 32-bit words. */
typedef struct spmx_request {
    uint32_t rows, sums, terms;
} spmx_request;

#endif
