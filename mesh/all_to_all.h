/* A sparse all-to-all that travels while its sender does other things. It takes three rounds: the sizes; a
 * vote, once every rank has made room; and the payload. No rank waits unless it asks to. */
#ifndef SPMX_MESH_ALL_TO_ALL_H
#define SPMX_MESH_ALL_TO_ALL_H

#include "mesh/exchange.h"

typedef enum spmx_delivery {
    SPMX_UNDER_WAY,
    SPMX_DELIVERED,
    SPMX_CANCELLED, /* some rank has failed */
    SPMX_DISPUTED   /* the ranks brought different stamps */
} spmx_delivery;

/* Starts as all zeros. */
typedef struct spmx_all_to_all {
    spmx_mesh *mesh; /* its own */
    int count, phase;
    spmx_transfer *transfers;
    int64_t stamp;
    spmx_status
        status; /* this rank's, in the last delivery; the message is set on the thread that advanced it */
    spmx_manifest everyone;
    int64_t *out, *in; /* [ranks][count] */
    spmx_round sizes, votes, payload;
} spmx_all_to_all;

/* Both are collective. Each delivery will have `count` transfers, at least one. */
spmx_status spmx_all_to_all_open(spmx_all_to_all *all_to_all, spmx_mesh *mesh, int count);
void spmx_all_to_all_close(spmx_all_to_all *all_to_all);

/* Every rank starts each delivery, after it has seen the end of the one before. Each transfer has an inbox,
 * and all are in use until that end. A rank that has failed brings NULL. `stamp` is not negative. */
void spmx_all_to_all_start(spmx_all_to_all *all_to_all, spmx_transfer *transfers, int64_t stamp);
/* All ranks come to the same end. */
spmx_delivery spmx_all_to_all_advance(spmx_all_to_all *all_to_all, bool wait);

#endif
