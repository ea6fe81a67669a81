/* What a rank asks of an owner, as it travels: an spmx_request, the set of rows to pull, the number of terms
 * in each row to push, and the rows that those terms are. All are 32-bit words, and rows count from the start
 * of the owner's part. */
#ifndef SPMX_MESH_HALO_REQUEST_H
#define SPMX_MESH_HALO_REQUEST_H

#include "mesh/halo/halo.h"

typedef struct spmx_request {
    uint32_t pulled, pushed, terms;
} spmx_request;

/* The same counts, before they are known to fit. */
typedef struct spmx_tally {
    int64_t pulled, pushed, terms;
} spmx_tally;

/* 0 if nothing is asked of a part of `extent` rows. */
int64_t spmx_request_bytes(spmx_tally asked, int64_t extent);

/* A set of `count` rows, out of a part's `extent`, is written as a list or as a bitmap, whichever is shorter.
 * The set of all rows takes no words. In a part of 2^32 rows or more, a listed row takes two words. */
int64_t spmx_row_set_words(int64_t count, int64_t extent);
/* `ids` ascend from `offset`, and are not read if they are all of the rows. */
void spmx_row_set_write(uint32_t *words, const int64_t *ids, int64_t count, int64_t offset, int64_t extent);
/* For a part of fewer than 2^32 rows. */
void spmx_row_set_read(uint32_t *rows, const uint32_t *words, int64_t count, int64_t extent);
/* For any part: gives the place of each row among those that `stored` has, or the number of those. */
void spmx_row_set_find(uint32_t *places, const uint32_t *words, int64_t count, const spmx_block *stored);

/* A planner of leaves reserves room for all requests, opens one for each part in their order, and then
 * addresses them. The weights of pushed terms follow `weights_before` others. Opening gives the link to the
 * part's first owner, and the words after the request's counts. */
spmx_status spmx_requests_reserve(spmx_leaves *leaves, int64_t bytes, int64_t weights_before,
                                  int64_t pushed_terms, bool weighted);
spmx_status spmx_request_open(spmx_leaves *leaves, const spmx_owners *owners, int part, spmx_tally asked,
                              spmx_halo_link *link, uint32_t **words);
spmx_status spmx_requests_address(spmx_leaves *leaves);

spmx_status spmx_halo_links_add(spmx_halo_links *links, const spmx_halo_link *link);
/* There must be a link to `peer`. */
const spmx_halo_link *spmx_halo_links_find(const spmx_halo_links *links, int peer);

#endif
