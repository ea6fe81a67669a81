/* Rows that ranks add into a tensor that is cut by rows. Only rows that a rank has travel, and each owner
 * adds them in the order of the ranks. Nothing here communicates: spmx_deposit_plan; deliver `notices`;
 * spmx_receipt_plan on what arrived; exchange the rows by `receipt.rows`; make `receipt.sums` of them. */
#ifndef SPMX_MESH_DEPOSIT_H
#define SPMX_MESH_DEPOSIT_H

#include "kernels/segments.h"
#include "mesh/exchange.h"
#include "mesh/layout.h"

/* Both start as all zeros; their memory only grows. */
typedef struct spmx_deposit {
    spmx_peer_bytes notices;
    spmx_manifest rows_out;
} spmx_deposit;

typedef struct spmx_receipt {
    spmx_schedule rows; /* shares one manifest with the deposit */
    spmx_segments sums; /* of the rows that arrive */
} spmx_receipt;

/* This rank brings `count` rows, with these ascending and distinct `ids`, to a dimension of `size` that
 * `split` cuts. It serves the owners that differ from it on the axes `among` only. */
spmx_status spmx_deposit_plan(spmx_deposit *deposit, const int64_t *ids, int64_t count, const spmx_mesh *mesh,
                              const spmx_split *split, int64_t size, spmx_axes among);
void spmx_deposit_release(spmx_deposit *deposit);

/* Makes a sum for each row that anything arrives for or, with `every_row`, for each of this rank's `extent`.
 * The deposit must outlast the receipt. */
spmx_status spmx_receipt_plan(spmx_receipt *receipt, const spmx_deposit *deposit,
                              const spmx_peer_bytes *inbox, int64_t extent, bool every_row,
                              spmx_scratch *scratch);
void spmx_receipt_release(spmx_receipt *receipt);

#endif
