/* Numbers the distinct keys of all ranks in rising order, by a sample sort. No rank gets all the keys, and
 * the numbers do not depend on which ranks bring a key. */
#ifndef SPMX_MESH_NUMBER_KEYS_H
#define SPMX_MESH_NUMBER_KEYS_H

#include "mesh/exchange.h"

/* Starts as all zeros. */
typedef struct spmx_numbering {
    int64_t *numbers; /* of the keys that this rank brought */
    int64_t total;
    spmx_string *keys; /* `count` of the distinct keys, in order; they follow those of the rank before */
    int64_t count;
    spmx_peer_bytes inbox; /* holds their bytes */
} spmx_numbering;

/* Collective. Keys are ordered by their bytes, may repeat, and are shorter than 2^31 bytes. The numbering
 * needs releasing after a failure too. */
spmx_status spmx_number_keys(spmx_mesh *mesh, const spmx_string *keys, int64_t count,
                             spmx_numbering *numbering);
void spmx_numbering_release(spmx_numbering *numbering);

#endif
