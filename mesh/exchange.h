/* Point-to-point traffic. Any number of transfers travel in one round, as one message for each peer. */
#ifndef SPMX_MESH_EXCHANGE_H
#define SPMX_MESH_EXCHANGE_H

#include "core/memory.h"
#include "mesh/mesh.h"

/* `count` units of a buffer, from unit `first`, that go to or come from `peer`, which may be this rank. */
typedef struct spmx_parcel {
    int peer;
    int64_t first, count;
} spmx_parcel;

/* At most one parcel for each peer, by ascending peer, none empty. Starts as all zeros. */
typedef struct spmx_manifest {
    int count;
    spmx_parcel *parcels;
    int64_t end; /* units that the buffer needs */
    spmx_buffer memory;
} spmx_manifest;

void spmx_manifest_clear(spmx_manifest *manifest);
/* Does nothing for an empty parcel. Outgoing parcels may overlap. */
spmx_status spmx_manifest_add(spmx_manifest *manifest, int peer, int64_t first, int64_t count);
/* Adds a parcel after all the others. */
spmx_status spmx_manifest_append(spmx_manifest *manifest, int peer, int64_t count);
/* Puts parcels that were added in any order by ascending peer. */
void spmx_manifest_sort(spmx_manifest *manifest);
/* The number of parcels whose peers are below `peer`; and the parcel of `peer`, or NULL. */
int spmx_parcels_before(const spmx_manifest *manifest, int peer);
const spmx_parcel *spmx_manifest_find(const spmx_manifest *manifest, int peer);
void spmx_manifest_release(spmx_manifest *manifest);

/* Who exchanges how many units with this rank, where both sides know. */
typedef struct spmx_schedule {
    spmx_manifest sends, receives;
} spmx_schedule;

void spmx_schedule_release(spmx_schedule *schedule);

/* Bytes whose receivers do not know what to expect. In an inbox every parcel starts at a multiple of 8. */
typedef struct spmx_peer_bytes {
    spmx_manifest manifest;
    spmx_buffer bytes;
} spmx_peer_bytes;

void spmx_peer_bytes_release(spmx_peer_bytes *payload);
/* Collective: learns the sizes, allocates, agrees and exchanges. */
spmx_status spmx_sparse_all_to_all(spmx_mesh *mesh, const spmx_peer_bytes *outbox, spmx_peer_bytes *inbox);
/* Collective: brings the `bytes` of every rank to the inbox of rank 0. */
spmx_status spmx_gather_to_first(spmx_mesh *mesh, const void *data, size_t bytes, spmx_peer_bytes *inbox);

typedef struct spmx_transfer {
    const spmx_manifest *sends, *receives;
    const void *from;
    void *to;
    size_t unit;            /* bytes */
    spmx_peer_bytes *inbox; /* if not NULL, a discovery (discovery.h) sets `receives` and `to` to this */
} spmx_transfer;

/* Starts as all zeros; its memory only grows. One round at a time may be under way on a mesh. */
typedef struct spmx_round {
    spmx_buffer pieces, spans, lengths, messages, requests;
    int64_t piece_count, bytes_sent;
    int message_count, messages_sent, transfer_count;
    int first_peer, end_peer; /* if they differ, the round leaves out all other peers */
    bool under_way;
} spmx_round;

/* Local: lays out the messages. The result holds for as long as the manifests stay the same. */
spmx_status spmx_round_plan(spmx_round *round, const spmx_mesh *mesh, const spmx_transfer *transfers,
                            int count);
/* Every rank must start the round, with no agreement. The buffers are in use until it is finished. */
void spmx_round_start(spmx_round *round, spmx_mesh *mesh, const spmx_transfer *transfers);
/* Lets the round advance, and says whether it is over. */
bool spmx_round_test(spmx_round *round, spmx_mesh *mesh);
void spmx_round_finish(spmx_round *round, spmx_mesh *mesh);
void spmx_round_release(spmx_round *round);

enum { SPMX_PEERS_AT_ONCE = 256 };

/* Collective: a whole round, agreements included. A large job takes its peers a group at a time, so that
 * neither a rank nor MPI keeps a request for each. */
spmx_status spmx_exchange(spmx_mesh *mesh, spmx_transfer *transfers, int count);
/* The same with the caller's work space, so that it allocates nothing when it is repeated. */
struct spmx_discovery;
spmx_status spmx_exchange_reusing(spmx_mesh *mesh, spmx_transfer *transfers, int count,
                                  struct spmx_discovery *discovery, spmx_round *round);

#endif
