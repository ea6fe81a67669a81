#include "mesh/discovery.h"

#include "core/type.h"

spmx_status spmx_discovery_reserve(spmx_discovery *discovery, const spmx_mesh *mesh, int inboxes) {
    SPMX_TRY(spmx_buffer_grow(&discovery->taken, NULL, inboxes, sizeof(int64_t)));
    return spmx_buffer_grow(&discovery->requests, NULL, 1, mesh->transport->ops->request_size);
}

void spmx_discovery_release(spmx_discovery *discovery) {
    spmx_buffer_release(&discovery->taken);
    spmx_buffer_release(&discovery->sent);
    spmx_buffer_release(&discovery->requests);
}

int spmx_discovery_next_peer(const spmx_mesh *mesh, const spmx_transfer *transfers, int count, int first) {
    int peer = mesh->size;
    for (const spmx_transfer *transfer = transfers; transfer < transfers + count; transfer++) {
        int p = transfer->inbox ? spmx_parcels_before(transfer->sends, first) : -1;
        if (p >= 0 && p < transfer->sends->count)
            peer = (int)spmx_min(peer, transfer->sends->parcels[p].peer);
    }
    return peer == mesh->rank ? spmx_discovery_next_peer(mesh, transfers, count, peer + 1) : peer;
}

static int peer_from(const spmx_discovery *discovery, const spmx_mesh *mesh, int first) {
    return spmx_discovery_next_peer(mesh, discovery->transfers, discovery->transfer_count, first);
}

/* A notice is the bytes for each inbox. */
static void write_notice(const spmx_discovery *discovery, int peer, int64_t *sizes) {
    for (int t = 0; t < discovery->transfer_count; t++)
        if (discovery->transfers[t].inbox) {
            const spmx_parcel *parcel = spmx_manifest_find(discovery->transfers[t].sends, peer);
            *sizes++ = parcel ? parcel->count : 0;
        }
}

static spmx_status read_notice(const spmx_discovery *discovery, int peer, const int64_t *sizes) {
    for (int t = 0; t < discovery->transfer_count; t++)
        if (discovery->transfers[t].inbox)
            SPMX_TRY(spmx_manifest_add(&discovery->transfers[t].inbox->manifest, peer, 0, *sizes++));
    return SPMX_OK;
}

/* Empties the inboxes, enters what the rank sends to itself, and makes room for one group of notices. */
static spmx_status prepare(spmx_discovery *discovery, const spmx_mesh *mesh) {
    int64_t peers = 0;
    for (int t = 0; t < discovery->transfer_count; t++)
        if (discovery->transfers[t].inbox) {
            spmx_manifest_clear(&discovery->transfers[t].inbox->manifest);
            peers += discovery->transfers[t].sends->count;
        }
    write_notice(discovery, mesh->rank, discovery->taken.data);
    SPMX_TRY(read_notice(discovery, mesh->rank, discovery->taken.data));
    peers = spmx_min(peers, spmx_min(mesh->size, SPMX_PEERS_AT_ONCE));
    SPMX_TRY(spmx_buffer_reserve(&discovery->sent, NULL, peers * discovery->inboxes, sizeof(int64_t)));
    /* Growing keeps the barrier's request if it fails. */
    return spmx_buffer_grow(&discovery->requests, NULL, peers, mesh->transport->ops->request_size);
}

/* Sends the next group of notices, or enters the barrier if none is left. */
static void post_next(spmx_discovery *discovery, spmx_mesh *mesh) {
    const spmx_transport_ops *ops = mesh->transport->ops;
    int64_t *sizes = discovery->sent.data;
    char *request = discovery->requests.data;
    int count = 0;
    discovery->in_barrier = discovery->next_peer == mesh->size;
    if (discovery->in_barrier) {
        ops->start_barrier(mesh->transport, request);
        spmx_count_collective(mesh, 0);
    }
    for (; count < SPMX_PEERS_AT_ONCE && discovery->next_peer < mesh->size; count++) {
        write_notice(discovery, discovery->next_peer, sizes);
        ops->send_notice(mesh->transport, discovery->next_peer, sizes, discovery->inboxes, request);
        discovery->next_peer = peer_from(discovery, mesh, discovery->next_peer + 1);
        sizes += discovery->inboxes;
        request += ops->request_size;
    }
    discovery->request_count = discovery->in_barrier ? 1 : count;
    mesh->bytes_sent += (int64_t)count * discovery->inboxes * (int64_t)sizeof *sizes;
    mesh->messages_sent += count;
}

void spmx_discovery_start(spmx_discovery *discovery, spmx_mesh *mesh, spmx_transfer *transfers, int count,
                          int inboxes) {
    discovery->transfers = transfers;
    discovery->transfer_count = transfers ? count : 0;
    discovery->inboxes = inboxes;
    discovery->status = transfers ? prepare(discovery, mesh) : SPMX_OK;
    discovery->next_peer =
        transfers && discovery->status == SPMX_OK ? peer_from(discovery, mesh, 0) : mesh->size;
    if (mesh->size > 1)
        post_next(discovery, mesh);
}

static void take_notices(spmx_discovery *discovery, const spmx_mesh *mesh) {
    int64_t *sizes = discovery->taken.data;
    for (int peer = 0; mesh->transport->ops->take_notice(mesh->transport, &peer, sizes, discovery->inboxes);)
        if (discovery->status == SPMX_OK)
            discovery->status = read_notice(discovery, peer, sizes);
}

/* Notices come in any order. Sorting them makes the inbox the same in every run. */
static spmx_status lay_out_inbox(spmx_transfer *transfer) {
    spmx_manifest *manifest = &transfer->inbox->manifest;
    spmx_manifest_sort(manifest);
    manifest->end = 0;
    for (int p = 0; p < manifest->count; p++) {
        manifest->parcels[p].first = (manifest->end + 7) & ~INT64_C(7);
        manifest->end = manifest->parcels[p].first + manifest->parcels[p].count;
    }
    transfer->receives = manifest;
    return spmx_buffer_reserve(&transfer->inbox->bytes, &transfer->to, manifest->end, 1);
}

bool spmx_discovery_advance(spmx_discovery *discovery, spmx_mesh *mesh, bool wait) {
    const spmx_transport_ops *ops = mesh->transport->ops;
    while (mesh->size > 1) {
        take_notices(discovery, mesh);
        bool complete = (wait ? ops->wait_unless_notice : ops->test)(
            mesh->transport, discovery->requests.data, discovery->request_count);
        if (complete && discovery->in_barrier)
            break;
        if (complete)
            post_next(discovery, mesh);
        else if (!wait)
            return false;
    }
    for (int t = 0; t < discovery->transfer_count && discovery->status == SPMX_OK; t++)
        if (discovery->transfers[t].inbox)
            discovery->status = lay_out_inbox(&discovery->transfers[t]);
    return true;
}
