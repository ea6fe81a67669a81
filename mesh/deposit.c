/* A notice is the number of rows and their set, in 32-bit words. */
#include "mesh/deposit.h"

#include "mesh/row_set.h"

static spmx_status post_notice(spmx_deposit *deposit, int peer, const int64_t *ids, int64_t count,
                               int64_t offset, int64_t extent) {
    int64_t first = spmx_lower_bound(ids, count, offset);
    int64_t rows = spmx_lower_bound(ids, count, offset + extent) - first;
    if (rows == 0)
        return SPMX_OK;
    uint32_t *words = NULL;
    int64_t at = deposit->notices.manifest.end / 4, length = 1 + spmx_row_set_words(rows, extent);
    SPMX_TRY(spmx_check_local_rows(extent));
    SPMX_TRY(SPMX_GROW(&deposit->notices.bytes, words, at + length));
    words[at] = (uint32_t)rows;
    spmx_row_set_write(words + at + 1, ids + first, rows, offset, extent);
    SPMX_TRY(spmx_manifest_append(&deposit->notices.manifest, peer, 4 * length));
    return spmx_manifest_add(&deposit->rows_out, peer, first, rows);
}

spmx_status spmx_deposit_plan(spmx_deposit *deposit, const int64_t *ids, int64_t count, const spmx_mesh *mesh,
                              const spmx_split *split, int64_t size, spmx_axes among) {
    spmx_manifest_clear(&deposit->notices.manifest);
    spmx_manifest_clear(&deposit->rows_out);
    spmx_split peers = {0};
    SPMX_TRY(spmx_split_refine(mesh, &peers, among, NULL));
    int base = spmx_mesh_project(mesh, mesh->rank, ~among);
    for (int p = 0, peer_count = spmx_split_parts(mesh, &peers); p < peer_count; p++) {
        int peer = base + spmx_split_rank(mesh, &peers, p), part = spmx_split_part(mesh, split, peer);
        int64_t offset = spmx_split_bound(mesh, split, size, part);
        SPMX_TRY(post_notice(deposit, peer, ids, count, offset,
                             spmx_split_bound(mesh, split, size, part + 1) - offset));
    }
    return SPMX_OK;
}

void spmx_deposit_release(spmx_deposit *deposit) {
    spmx_peer_bytes_release(&deposit->notices);
    spmx_manifest_release(&deposit->rows_out);
}

static const uint32_t *notice_at(const spmx_peer_bytes *inbox, int parcel) {
    return (const void *)((const char *)inbox->bytes.data + inbox->manifest.parcels[parcel].first);
}

spmx_status spmx_receipt_plan(spmx_receipt *receipt, const spmx_deposit *deposit,
                              const spmx_peer_bytes *inbox, int64_t extent, bool every_row,
                              spmx_scratch *scratch) {
    spmx_manifest *rows_in = &receipt->rows.receives;
    receipt->rows.sends = deposit->rows_out;
    spmx_manifest_clear(rows_in);
    for (int p = 0; p < inbox->manifest.count; p++)
        SPMX_TRY(spmx_manifest_append(rows_in, inbox->manifest.parcels[p].peer, *notice_at(inbox, p)));
    uint32_t *rows = NULL;
    SPMX_TRY(SPMX_TAKE(scratch, rows, rows_in->end));
    for (int p = 0; p < inbox->manifest.count; p++)
        spmx_row_set_read(rows + rows_in->parcels[p].first, notice_at(inbox, p) + 1,
                          rows_in->parcels[p].count, extent);
    return every_row ? spmx_segments_group(&receipt->sums, extent, rows, rows_in->end, 0)
                     : spmx_segments_group_touched(&receipt->sums, rows, rows_in->end, extent, scratch);
}

void spmx_receipt_release(spmx_receipt *receipt) {
    spmx_manifest_release(&receipt->rows.receives);
    spmx_segments_release(&receipt->sums);
}
