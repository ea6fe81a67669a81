/* Mail that travels while its sender does other things. A delivery is three rounds: the sizes; a vote, once
 * every rank has made room; and the mail. No rank waits unless it asks to. */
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
typedef struct spmx_courier {
    spmx_mesh *mesh; /* its own */
    int count, phase;
    spmx_transfer *transfers;
    int64_t stamp;
    spmx_status
        status; /* this rank's, in the last delivery; the message is set on the thread that advanced it */
    spmx_manifest everyone;
    int64_t *out, *in; /* [ranks][count] */
    spmx_round sizes, votes, mail;
} spmx_courier;

/* Both are collective. Each delivery will have `count` transfers, at least one. */
spmx_status spmx_courier_open(spmx_courier *courier, spmx_mesh *mesh, int count);
void spmx_courier_close(spmx_courier *courier);

/* Every rank starts each delivery, after it has seen the end of the one before. Each transfer has an inbox,
 * and all are in use until that end. A rank that has failed brings NULL. `stamp` is not negative. */
void spmx_courier_start(spmx_courier *courier, spmx_transfer *transfers, int64_t stamp);
/* All ranks come to the same end. */
spmx_delivery spmx_courier_advance(spmx_courier *courier, bool wait);

#endif
