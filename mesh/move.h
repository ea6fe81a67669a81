/* From any layout to any other, for dense numbers: who sends which box to whom. Planning communicates
 * nothing. Sparse tensors and strings, whose sizes depend on the data, go as entries: see scatter.h. */
#ifndef SPMX_MESH_MOVE_H
#define SPMX_MESH_MOVE_H

#include "mesh/exchange.h"
#include "mesh/layout.h"

/* A message takes about as long to start as to carry this much. */
enum { SPMX_LATENCY_BYTES = 16 << 10 };

/* A change of layout. The partial axes of `to` are among those of `from`; the others are reduced. */
typedef struct spmx_change {
    spmx_type type;
    spmx_layout from, to;
} spmx_change;

/* These four give the same answer on every rank. */
/* Whether each rank already has its new block. */
bool spmx_change_is_local(const spmx_mesh *mesh, const spmx_change *change);
/* Whether the old block serves as the send buffer, and the new one as the receive buffer. */
bool spmx_change_sends_in_place(const spmx_mesh *mesh, const spmx_change *change);
bool spmx_change_receives_in_place(const spmx_mesh *mesh, const spmx_change *change);
/* An estimate of the share of the tensor that crosses between ranks; above 1 where it is copied or summed. */
double spmx_change_traffic(const spmx_mesh *mesh, const spmx_change *change);

/* Starts as all zeros. The schedule counts elements, and leaves out what the rank keeps. */
typedef struct spmx_move {
    spmx_schedule schedule;
    struct spmx_move_part *sent, *received; /* `received` includes what the rank keeps */
    int sent_count, received_count;
    bool received_in_place;
    spmx_reduction reduction;
    spmx_buffer sent_memory, received_memory;
} spmx_move;

spmx_status spmx_move_plan(spmx_move *move, const spmx_mesh *mesh, const spmx_change *change);
void spmx_move_pack(const spmx_move *move, const spmx_block *from, void *send_buffer);
/* Completes `to` from what was received and what the rank keeps. Terms are combined in the order of the
 * ranks. */
void spmx_move_unpack(const spmx_move *move, const spmx_block *from, const void *receive_buffer,
                      spmx_block *to);
void spmx_move_release(spmx_move *move);

#endif
