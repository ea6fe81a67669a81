/* The first half of a sparse all-to-all: each rank learns who has bytes for it, and how many, without a
 * message to or from any other rank.
 *
 * This is the nonblocking consensus (NBX) of Hoefler, Siebert and Lumsdaine. A rank sends a notice with the
 * sizes to each of its peers, enters a nonblocking barrier once they have all taken theirs, and takes notices
 * itself until the barrier completes. All ranks must then agree or vote before any starts another discovery
 * on the mesh, or its notices could reach a rank that is still in this one. */
#ifndef SPMX_MESH_DISCOVERY_H
#define SPMX_MESH_DISCOVERY_H

#include "mesh/exchange.h"

/* Starts as all zeros; its memory only grows. */
typedef struct spmx_discovery {
    spmx_status status; /* this rank's; the message is set on the thread that met the failure */
    spmx_transfer *transfers;
    int transfer_count, inboxes;
    int next_peer;     /* the lowest that has yet to be sent its notice; the mesh's size if none */
    int request_count; /* notices on their way, or the barrier */
    bool in_barrier;
    spmx_buffer taken, sent, requests;
} spmx_discovery;

/* Local: makes room to take part in discoveries of up to `inboxes` inboxes, even after memory has run out. */
spmx_status spmx_discovery_reserve(spmx_discovery *discovery, const spmx_mesh *mesh, int inboxes);
/* Every rank must start, with no agreement and with the same number of `inboxes`, at least one. That many of
 * the transfers have an inbox. A rank that has failed brings NULL: it sends nothing, and drops its notices.
 */
void spmx_discovery_start(spmx_discovery *discovery, spmx_mesh *mesh, spmx_transfer *transfers, int count,
                          int inboxes);
/* Says whether the discovery is over, as it always is with `wait`. Unless `status` is then a failure, every
 * inbox has its manifest and its memory, and is what its transfer receives into. */
bool spmx_discovery_advance(spmx_discovery *discovery, spmx_mesh *mesh, bool wait);
void spmx_discovery_release(spmx_discovery *discovery);

/* The lowest rank from `first` on, other than this one, that gets a notice; the mesh's size if none. */
int spmx_discovery_next_peer(const spmx_mesh *mesh, const spmx_transfer *transfers, int count, int first);

#endif
