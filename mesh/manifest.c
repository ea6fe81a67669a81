/* Lists of who gets, or sends, which part of a buffer. */
#include "core/type.h"
#include "mesh/exchange.h"
#include "mesh/sort_by_peer.h"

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

void spmx_manifest_sort(spmx_manifest *manifest) {
    spmx_sort_by_peer(manifest->parcels, manifest->count, sizeof(spmx_parcel), &(spmx_parcel){0});
}

int spmx_parcels_before(const spmx_manifest *manifest, int peer) {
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

const spmx_parcel *spmx_manifest_find(const spmx_manifest *manifest, int peer) {
    int p = spmx_parcels_before(manifest, peer);
    return p < manifest->count && manifest->parcels[p].peer == peer ? &manifest->parcels[p] : NULL;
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
