/* One rank's share of a window: it reads those rows, and sorts them by the rank whose part of a batch they
 * belong to. All of it is local, and runs on a thread of its own while batches compute. */
#ifndef SPMX_IO_STREAM_SHARE_H
#define SPMX_IO_STREAM_SHARE_H

#include "io/stream/order.h"
#include "io/stream/packed_rows.h"
#include "io/stream/stream.h"
#include "mesh/exchange.h"

/* Inputs whose rows come from the same rank, and so travel together. */
typedef struct spmx_input_group {
    int count;
    const spmx_stream_input **inputs;
    const spmx_row_access *held; /* the rows that this rank holds; NULL if any rank can read any */
} spmx_input_group;

/* What comes before the packed rows of a group's inputs. */
typedef struct spmx_row_header {
    int64_t size; /* of what follows */
    int32_t slot, group;
} spmx_row_header;

typedef struct spmx_row_fault {
    int64_t slot; /* the first that has one; INT64_MAX if none has */
    spmx_status status;
    char message[SPMX_MESSAGE_SIZE];
} spmx_row_fault;

/* Starts as all zeros, but for the members up to `ranks`. */
typedef struct spmx_window_share {
    const spmx_order *order;
    const spmx_input_group *groups;
    int group_count, rank, ranks;
    spmx_window window;
    atomic_bool abandoned; /* set to end the reading early; what it leaves is then of no use */
    spmx_peer_bytes outbox;
    spmx_row_fault fault; /* rows of later slots may be missing from the outbox */
    spmx_packing packing;
    spmx_buffer ends;
} spmx_window_share;

/* Fills the outbox and the fault for `window`. */
void spmx_share_read(spmx_window_share *share);
void spmx_share_release(spmx_window_share *share);

/* The rank that gets a slot when each batch is cut evenly, and the row's number among those that the rank
 * gets of that batch. */
int spmx_slot_owner(const spmx_order *order, const spmx_window *window, int ranks, int64_t slot,
                    int64_t *row);

#endif
