/* Whole exchanges, for callers that have nothing to do while one travels. */
#include "mesh/exchange.h"

#include "core/type.h"
#include "mesh/discovery.h"

static spmx_status size_inboxes(spmx_mesh *mesh, spmx_transfer *transfers, int count,
                                spmx_discovery *discovery) {
    int inboxes = 0;
    for (int t = 0; t < count; t++)
        inboxes += transfers[t].inbox != NULL;
    if (inboxes == 0)
        return SPMX_OK;
    SPMX_TRY(spmx_agree(mesh, spmx_discovery_reserve(discovery, mesh, inboxes)));
    spmx_discovery_start(discovery, mesh, transfers, count, inboxes);
    spmx_discovery_advance(discovery, mesh, true);
    return discovery->status;
}

spmx_status spmx_exchange_reusing(spmx_mesh *mesh, spmx_transfer *transfers, int count,
                                  spmx_discovery *discovery, spmx_round *round) {
    SPMX_TRY(size_inboxes(mesh, transfers, count, discovery));
    for (int turn = 0, groups = (mesh->size - 1) / SPMX_PEERS_AT_ONCE + 1; turn < groups; turn++) {
        /* Two groups meet in the turn that is the sum of their numbers. */
        round->first_peer = (turn + groups - mesh->rank / SPMX_PEERS_AT_ONCE) % groups * SPMX_PEERS_AT_ONCE;
        round->end_peer = (int)spmx_min(round->first_peer + SPMX_PEERS_AT_ONCE, mesh->size);
        SPMX_TRY(spmx_agree(mesh, spmx_round_plan(round, mesh, transfers, count)));
        spmx_round_start(round, mesh, transfers);
        spmx_round_finish(round, mesh);
    }
    return SPMX_OK;
}

spmx_status spmx_exchange(spmx_mesh *mesh, spmx_transfer *transfers, int count) {
    spmx_discovery discovery = {0};
    spmx_round round = {0};
    spmx_status status = spmx_exchange_reusing(mesh, transfers, count, &discovery, &round);
    spmx_discovery_release(&discovery);
    spmx_round_release(&round);
    return status;
}

spmx_status spmx_sparse_all_to_all(spmx_mesh *mesh, const spmx_peer_bytes *outbox, spmx_peer_bytes *inbox) {
    spmx_transfer transfer = {
        .sends = &outbox->manifest, .from = outbox->bytes.data, .unit = 1, .inbox = inbox};
    return spmx_exchange(mesh, &transfer, 1);
}

spmx_status spmx_gather_to_first(spmx_mesh *mesh, const void *data, size_t bytes, spmx_peer_bytes *inbox) {
    spmx_parcel parcel = {0, 0, (int64_t)bytes};
    spmx_manifest sends = {.count = bytes > 0, .parcels = &parcel, .end = parcel.count};
    return spmx_exchange(mesh, &(spmx_transfer){.sends = &sends, .from = data, .unit = 1, .inbox = inbox}, 1);
}
