#include "io/stream/share.h"

#include <stdio.h>
#include <string.h>

int spmx_slot_owner(const spmx_order *order, const spmx_window *window, int ranks, int64_t slot,
                    int64_t *row) {
    int64_t in_batch = slot % order->batch, size = spmx_min(order->batch, window->rows - (slot - in_batch));
    int64_t owner = ((in_batch + 1) * ranks - 1) / size;
    *row = in_batch - size * owner / ranks;
    return (int)owner;
}

/* A lack of memory is no fault of one row, so it fails the whole window. */
static void note_fault(spmx_window_share *share, int64_t slot, spmx_status status) {
    share->fault.slot = status == SPMX_NO_MEMORY ? 0 : slot;
    share->fault.status = status;
    snprintf(share->fault.message, sizeof share->fault.message, "%s", spmx_error_message());
}

static spmx_status pack(spmx_window_share *share, int g, int64_t row, int64_t slot) {
    const spmx_input_group *group = &share->groups[g];
    spmx_packing *packing = &share->packing;
    spmx_row_header header = {.slot = (int32_t)slot, .group = g};
    SPMX_TRY(spmx_packing_extend(packing, sizeof header, &(char *){NULL}));
    int64_t start = packing->size;
    for (int i = 0; i < group->count; i++) {
        const spmx_stream_input *input = group->inputs[i];
        spmx_entries values;
        spmx_status status = spmx_source_read_row(input->source, row, &values);
        if (status != SPMX_OK)
            return spmx_fail_at(status, "%s", input->name);
        SPMX_TRY(spmx_row_pack(&values, input->type.rank, packing));
    }
    header.size = packing->size - start;
    memcpy((char *)packing->bytes.data + start - sizeof header, &header, sizeof header);
    return SPMX_OK;
}

/* A faulty row does not end the reading, since a row after it may belong to an earlier batch. */
static void read_run(spmx_window_share *share, int g, int64_t place, int64_t row, int64_t count) {
    for (int64_t i = 0; i < count && !atomic_load_explicit(&share->abandoned, memory_order_relaxed); i++) {
        int64_t slot = spmx_order_slot(share->order, &share->window, place + i), size = share->packing.size;
        spmx_status status = slot < share->fault.slot ? pack(share, g, row + i, slot) : SPMX_OK;
        if (status != SPMX_OK) {
            share->packing.size = size;
            note_fault(share, slot, status);
        }
    }
}

static void read_group(spmx_window_share *share, int g) {
    const spmx_window *window = &share->window;
    const spmx_row_access *held = share->groups[g].held;
    int64_t place = window->first + (held ? 0 : spmx_share(window->rows, share->rank, share->ranks));
    int64_t end =
        window->first + (held ? window->rows : spmx_share(window->rows, share->rank + 1, share->ranks));
    for (int64_t run = 0; place < end; place += run) {
        int64_t row = spmx_order_row(share->order, window->epoch, place, &run);
        run = spmx_min(run, end - place);
        int64_t first = held ? spmx_max(row, held->first) : row;
        read_run(share, g, place + (first - row), first,
                 (held ? spmx_min(row + run, held->end) : row + run) - first);
    }
}

/* Adds the size of each packed row to the `ends` of its rank, after copying it there if `to` is given. */
static void deal_out(const spmx_window_share *share, int64_t *ends, char *to) {
    const char *from = share->packing.bytes.data;
    for (int64_t at = 0, size = 0; at < share->packing.size; at += size) {
        spmx_row_header header;
        memcpy(&header, from + at, sizeof header);
        size = (int64_t)sizeof header + header.size;
        int owner = spmx_slot_owner(share->order, &share->window, share->ranks, header.slot, &(int64_t){0});
        if (to)
            memcpy(to + ends[owner], from + at, (size_t)size);
        ends[owner] += size;
    }
}

static spmx_status sort_by_owner(spmx_window_share *share) {
    spmx_manifest *manifest = &share->outbox.manifest;
    int64_t *ends = NULL;
    char *bytes = NULL;
    SPMX_TRY(SPMX_RESERVE(&share->ends, ends, share->ranks));
    SPMX_TRY(SPMX_RESERVE(&share->outbox.bytes, bytes, (int64_t)share->packing.bytes.capacity));
    memset(ends, 0, (size_t)share->ranks * sizeof *ends);
    deal_out(share, ends, NULL);
    for (int rank = 0; rank < share->ranks; rank++) {
        int64_t size = ends[rank];
        ends[rank] = manifest->end;
        SPMX_TRY(spmx_manifest_append(manifest, rank, size));
    }
    deal_out(share, ends, bytes);
    return SPMX_OK;
}

void spmx_share_read(spmx_window_share *share) {
    share->fault.slot = INT64_MAX;
    share->packing.size = 0;
    spmx_manifest_clear(&share->outbox.manifest);
    for (int g = 0; g < share->group_count; g++)
        read_group(share, g);
    spmx_status status = sort_by_owner(share);
    if (status != SPMX_OK) {
        spmx_manifest_clear(&share->outbox.manifest);
        note_fault(share, 0, status);
    }
}

void spmx_share_release(spmx_window_share *share) {
    spmx_peer_bytes_release(&share->outbox);
    spmx_buffer_release(&share->packing.bytes);
    spmx_buffer_release(&share->ends);
}
