/* A round: transfers whose sizes both ends know, as one message for each peer. */
#include "core/type.h"
#include "mesh/exchange.h"

#include <string.h>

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
            round->messages_sent += outgoing;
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

static int end_peer(const spmx_round *round, const spmx_mesh *mesh) {
    return round->end_peer ? round->end_peer : mesh->size;
}

/* Merges the transfers' manifests by peer; `next` has a cursor for each. */
static spmx_status plan_direction(spmx_round *round, const spmx_mesh *mesh, const spmx_transfer *transfers,
                                  int count, bool outgoing, int *next) {
    for (int t = 0; t < count; t++)
        next[t] =
            spmx_parcels_before(outgoing ? transfers[t].sends : transfers[t].receives, round->first_peer);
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

/* Whether the parcels are by ascending peer, not empty and within the buffer. */
static inline bool is_well_formed(const spmx_manifest *manifest, const spmx_mesh *mesh) {
    bool sound = true;
    for (int p = 0; p < manifest->count; p++) {
        const spmx_parcel *parcel = &manifest->parcels[p];
        sound &= parcel->peer > (p ? parcel[-1].peer : -1) && parcel->peer < mesh->size;
        sound &= parcel->count > 0 && parcel->first >= 0 && parcel->first + parcel->count <= manifest->end;
    }
    return sound;
}

/* Parcels mostly lie in the order of their peers, and then no pairs need comparing. */
static inline bool are_disjoint(const spmx_manifest *manifest) {
    const spmx_parcel *parcels = manifest->parcels;
    int64_t end = 0;
    for (int p = 0; p < manifest->count; p++) {
        int64_t first = parcels[p].first, last = first + parcels[p].count;
        for (int q = 0; first < end && q < p; q++)
            if (parcels[q].first < last && first < parcels[q].first + parcels[q].count)
                return false;
        end = spmx_max(end, last);
    }
    return true;
}

static void assert_manifests(const spmx_mesh *mesh, const spmx_transfer *transfers, int count) {
    for (int t = 0; t < count; t++) {
        SPMX_ASSERT(is_well_formed(transfers[t].sends, mesh) && is_well_formed(transfers[t].receives, mesh));
        SPMX_ASSERT(are_disjoint(transfers[t].receives));
    }
}

spmx_status spmx_round_plan(spmx_round *round, const spmx_mesh *mesh, const spmx_transfer *transfers,
                            int count) {
    int *cursors = NULL;
    assert_manifests(mesh, transfers, count);
    round->piece_count = round->bytes_sent = round->message_count = round->messages_sent = 0;
    round->transfer_count = count;
    SPMX_TRY(SPMX_RESERVE(&round->lengths, cursors, count));
    SPMX_TRY(plan_direction(round, mesh, transfers, count, false, cursors));
    SPMX_TRY(plan_direction(round, mesh, transfers, count, true, cursors));
    SPMX_TRY(spmx_buffer_reserve(&round->spans, NULL, round->piece_count, sizeof(void *)));
    SPMX_TRY(spmx_buffer_reserve(&round->lengths, NULL, round->piece_count, sizeof(int)));
    return spmx_buffer_reserve(&round->requests, NULL, round->message_count,
                               mesh->transport->ops->request_size);
}

static inline int64_t own_units(const spmx_manifest *manifest, const spmx_mesh *mesh) {
    const spmx_parcel *own = spmx_manifest_find(manifest, mesh->rank);
    return own ? own->count : 0;
}

static void copy_own_parcel(const spmx_mesh *mesh, const spmx_transfer *transfer) {
    SPMX_ASSERT(own_units(transfer->sends, mesh) == own_units(transfer->receives, mesh));
    const spmx_parcel *sent = spmx_manifest_find(transfer->sends, mesh->rank);
    const spmx_parcel *received = sent ? spmx_manifest_find(transfer->receives, mesh->rank) : NULL;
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
    mesh->messages_sent += round->messages_sent;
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
    spmx_buffer *buffers[] = {&round->pieces, &round->spans, &round->lengths, &round->messages,
                              &round->requests};
    for (size_t i = 0; i < sizeof buffers / sizeof(void *); i++)
        spmx_buffer_release(buffers[i]);
}
