#include "mesh/exchange.h"

#include "core/type.h"

#include <string.h>

void spmx_manifest_clear(spmx_manifest *manifest) {
    manifest->count = 0;
    manifest->end = 0;
}

spmx_status spmx_manifest_add(spmx_manifest *manifest, int peer, int64_t first, int64_t count) {
    if (count == 0)
        return SPMX_OK;
    SPMX_TRY(SPMX_GROW(&manifest->memory, manifest->parcels, spmx_max(manifest->count + 1, 8)));
    manifest->parcels[manifest->count++] = (spmx_parcel){peer, first, count};
    manifest->end = spmx_max(manifest->end, first + count);
    return SPMX_OK;
}

spmx_status spmx_manifest_append(spmx_manifest *manifest, int peer, int64_t count) {
    return spmx_manifest_add(manifest, peer, manifest->end, count);
}

void spmx_manifest_release(spmx_manifest *manifest) {
    spmx_buffer_release(&manifest->memory);
    *manifest = (spmx_manifest){0};
}

void spmx_schedule_release(spmx_schedule *schedule) {
    spmx_manifest_release(&schedule->sends);
    spmx_manifest_release(&schedule->receives);
}

void spmx_peer_bytes_release(spmx_peer_bytes *payload) {
    spmx_manifest_release(&payload->manifest);
    spmx_buffer_release(&payload->bytes);
}

spmx_status spmx_round_reserve(spmx_round *round, const spmx_mesh *mesh, int inboxes) {
    return spmx_buffer_reserve(&round->sizes, NULL, 2 * (int64_t)mesh->size * inboxes, sizeof(int64_t));
}

static int count_inboxes(const spmx_transfer *transfers, int count) {
    int inboxes = 0;
    for (int t = 0; t < count; t++)
        inboxes += transfers[t].inbox != NULL;
    return inboxes;
}

static spmx_status size_inbox(spmx_transfer *transfer, const int64_t *sizes, int64_t stride, int ranks) {
    spmx_manifest *manifest = &transfer->inbox->manifest;
    spmx_manifest_clear(manifest);
    for (int peer = 0; peer < ranks; peer++)
        SPMX_TRY(spmx_manifest_add(manifest, peer, (manifest->end + 7) & ~INT64_C(7), sizes[peer * stride]));
    transfer->receives = manifest;
    return spmx_buffer_reserve(&transfer->inbox->bytes, &transfer->to, manifest->end, 1);
}

void spmx_inbox_sizes_write(int64_t *sizes, const spmx_mesh *mesh, const spmx_transfer *transfers,
                            int count) {
    int64_t inboxes = count_inboxes(transfers, count);
    memset(sizes, 0, (size_t)(mesh->size * inboxes) * sizeof *sizes);
    for (int t = 0, column = 0; t < count; column += transfers[t++].inbox != NULL) {
        const spmx_manifest *sends = transfers[t].inbox ? transfers[t].sends : NULL;
        for (int p = 0; sends && p < sends->count; p++)
            sizes[sends->parcels[p].peer * inboxes + column] = sends->parcels[p].count;
    }
}

spmx_status spmx_inbox_sizes_read(const int64_t *sizes, const spmx_mesh *mesh, spmx_transfer *transfers,
                                  int count) {
    int64_t inboxes = count_inboxes(transfers, count);
    for (int t = 0; t < count; t++)
        if (transfers[t].inbox)
            SPMX_TRY(size_inbox(&transfers[t], sizes++, inboxes, mesh->size));
    return SPMX_OK;
}

spmx_status spmx_round_announce(spmx_round *round, spmx_mesh *mesh, spmx_transfer *transfers, int count) {
    int64_t inboxes = count_inboxes(transfers, count);
    if (inboxes == 0)
        return SPMX_OK;
    int64_t *out = round->sizes.data, *in = out + mesh->size * inboxes;
    spmx_inbox_sizes_write(out, mesh, transfers, count);
    mesh->transport->ops->all_to_all(mesh->transport, out, in, (int)inboxes);
    mesh->bytes_sent += (mesh->size - 1) * inboxes * (int64_t)sizeof *out;
    return spmx_inbox_sizes_read(in, mesh, transfers, count);
}

/* A span of a transfer's buffer; the round's messages take these in order. */
typedef struct piece {
    int transfer, length;
    int64_t offset;
} piece;

/* Both ends cut the same stream of bytes at the same places, so their messages match. */
static spmx_status add_parcel(spmx_round *round, const spmx_mesh *mesh, bool outgoing, int transfer, int peer,
                              int64_t offset, int64_t bytes, int64_t *room) {
    spmx_message *messages = round->messages.data;
    while (bytes > 0) {
        if (*room == 0) {
            SPMX_TRY(SPMX_GROW(&round->messages, messages, round->message_count + 1));
            messages[round->message_count++] = (spmx_message){.peer = peer, .outgoing = outgoing};
            *room = mesh->largest_message;
        }
        piece *pieces = NULL;
        int64_t length = spmx_min(bytes, *room);
        SPMX_TRY(SPMX_GROW(&round->pieces, pieces, round->piece_count + 1));
        pieces[round->piece_count++] = (piece){transfer, (int)length, offset};
        messages[round->message_count - 1].count++;
        round->bytes_sent += outgoing ? length : 0;
        offset += length;
        bytes -= length;
        *room -= length;
    }
    return SPMX_OK;
}

static int parcels_before(const spmx_manifest *manifest, int peer) {
    int low = 0;
    for (int high = manifest->count; low < high;) {
        int middle = low + (high - low) / 2;
        if (manifest->parcels[middle].peer < peer)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int end_peer(const spmx_round *round, const spmx_mesh *mesh) {
    return round->end_peer ? round->end_peer : mesh->size;
}

/* Merges the transfers' manifests by peer; `next` has a cursor for each. */
static spmx_status plan_direction(spmx_round *round, const spmx_mesh *mesh, const spmx_transfer *transfers,
                                  int count, bool outgoing, int *next) {
    for (int t = 0; t < count; t++)
        next[t] = parcels_before(outgoing ? transfers[t].sends : transfers[t].receives, round->first_peer);
    for (int peer = -1, following = 0; peer < end_peer(round, mesh); peer = following) {
        int64_t room = 0;
        following = mesh->size;
        for (int t = 0; t < count; t++) {
            const spmx_manifest *manifest = outgoing ? transfers[t].sends : transfers[t].receives;
            int64_t unit = (int64_t)transfers[t].unit;
            if (next[t] < manifest->count && manifest->parcels[next[t]].peer == peer) {
                spmx_parcel parcel = manifest->parcels[next[t]++];
                if (peer != mesh->rank)
                    SPMX_TRY(add_parcel(round, mesh, outgoing, t, peer, parcel.first * unit,
                                        parcel.count * unit, &room));
            }
            if (next[t] < manifest->count)
                following = (int)spmx_min(following, manifest->parcels[next[t]].peer);
        }
    }
    return SPMX_OK;
}

spmx_status spmx_round_plan(spmx_round *round, const spmx_mesh *mesh, const spmx_transfer *transfers,
                            int count) {
    int *cursors = NULL;
    round->piece_count = round->bytes_sent = round->message_count = 0;
    round->transfer_count = count;
    SPMX_TRY(SPMX_RESERVE(&round->lengths, cursors, count));
    SPMX_TRY(plan_direction(round, mesh, transfers, count, false, cursors));
    SPMX_TRY(plan_direction(round, mesh, transfers, count, true, cursors));
    SPMX_TRY(spmx_buffer_reserve(&round->spans, NULL, round->piece_count, sizeof(void *)));
    SPMX_TRY(spmx_buffer_reserve(&round->lengths, NULL, round->piece_count, sizeof(int)));
    return spmx_buffer_reserve(&round->requests, NULL, round->message_count,
                               mesh->transport->ops->request_size);
}

static const spmx_parcel *parcel_of(const spmx_manifest *manifest, int peer) {
    int p = parcels_before(manifest, peer);
    return p < manifest->count && manifest->parcels[p].peer == peer ? &manifest->parcels[p] : NULL;
}

static void copy_own_parcel(const spmx_mesh *mesh, const spmx_transfer *transfer) {
    const spmx_parcel *sent = parcel_of(transfer->sends, mesh->rank);
    const spmx_parcel *received = sent ? parcel_of(transfer->receives, mesh->rank) : NULL;
    if (received)
        memcpy((char *)transfer->to + (size_t)received->first * transfer->unit,
               (const char *)transfer->from + (size_t)sent->first * transfer->unit,
               (size_t)sent->count * transfer->unit);
}

void spmx_round_start(spmx_round *round, spmx_mesh *mesh, const spmx_transfer *transfers) {
    const spmx_transport_ops *ops = mesh->transport->ops;
    const piece *next = round->pieces.data;
    void **spans = round->spans.data;
    int *lengths = round->lengths.data;
    for (int m = 0; m < round->message_count; m++) {
        spmx_message *message = (spmx_message *)round->messages.data + m;
        message->spans = spans;
        message->lengths = lengths;
        for (int i = 0; i < message->count; i++, next++) {
            const spmx_transfer *transfer = &transfers[next->transfer];
            *spans++ = (char *)(message->outgoing ? transfer->from : transfer->to) + next->offset;
            *lengths++ = next->length;
        }
        ops->post(mesh->transport, message, (char *)round->requests.data + (size_t)m * ops->request_size);
    }
    bool with_itself = mesh->rank >= round->first_peer && mesh->rank < end_peer(round, mesh);
    for (int t = 0; with_itself && t < round->transfer_count; t++)
        copy_own_parcel(mesh, &transfers[t]);
    mesh->bytes_sent += round->bytes_sent;
    round->under_way = round->message_count > 0;
}

bool spmx_round_test(spmx_round *round, spmx_mesh *mesh) {
    if (round->under_way &&
        mesh->transport->ops->test(mesh->transport, round->requests.data, round->message_count))
        round->under_way = false;
    return !round->under_way;
}

void spmx_round_finish(spmx_round *round, spmx_mesh *mesh) {
    if (round->under_way)
        mesh->transport->ops->wait(mesh->transport, round->requests.data, round->message_count);
    round->under_way = false;
}

void spmx_round_release(spmx_round *round) {
    spmx_buffer *buffers[] = {&round->sizes,   &round->pieces,   &round->spans,
                              &round->lengths, &round->messages, &round->requests};
    for (size_t i = 0; i < sizeof buffers / sizeof(void *); i++)
        spmx_buffer_release(buffers[i]);
}

spmx_status spmx_exchange(spmx_mesh *mesh, spmx_transfer *transfers, int count) {
    spmx_round round = {0};
    spmx_status status = SPMX_OK;
    int inboxes = count_inboxes(transfers, count);
    if (inboxes) {
        SPMX_TRY_DONE(spmx_agree(mesh, spmx_round_reserve(&round, mesh, inboxes)));
        SPMX_TRY_DONE(spmx_round_announce(&round, mesh, transfers, count));
    }
    for (int turn = 0, groups = (mesh->size - 1) / SPMX_PEERS_AT_ONCE + 1; turn < groups; turn++) {
        /* Two groups meet in the turn that is the sum of their numbers. */
        round.first_peer = (turn + groups - mesh->rank / SPMX_PEERS_AT_ONCE) % groups * SPMX_PEERS_AT_ONCE;
        round.end_peer = (int)spmx_min(round.first_peer + SPMX_PEERS_AT_ONCE, mesh->size);
        SPMX_TRY_DONE(spmx_agree(mesh, spmx_round_plan(&round, mesh, transfers, count)));
        spmx_round_start(&round, mesh, transfers);
        spmx_round_finish(&round, mesh);
    }
done:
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
