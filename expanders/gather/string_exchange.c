/* Rows of strings by a schedule. A parcel has the sizes of its strings, and then their bytes. */
#include "expanders/gather/halo.h"
#include "plan/step.h"

#include <string.h>

/* Inputs: the schedule and the strings. */
static spmx_status pack_strings(spmx_call *call) {
    const spmx_manifest *sends = &((const spmx_schedule *)call->in[0]->values)->sends;
    const spmx_string *strings = call->in[1]->values;
    int64_t width = *(const int64_t *)call->params;
    spmx_peer_bytes *outbox = NULL;
    char *to = NULL;
    SPMX_TRY(spmx_reserve_peer_bytes(call->out, &outbox));
    spmx_manifest_clear(&outbox->manifest);
    for (int p = 0; p < sends->count; p++) {
        int64_t first = sends->parcels[p].first * width, end = first + sends->parcels[p].count * width,
                bytes = 0;
        for (int64_t i = first; i < end; i++)
            bytes += (int64_t)sizeof(int64_t) + strings[i].size;
        SPMX_TRY(spmx_manifest_append(&outbox->manifest, sends->parcels[p].peer, bytes));
    }
    SPMX_TRY(SPMX_RESERVE(&outbox->bytes, to, outbox->manifest.end));
    for (int p = 0; p < sends->count; p++) {
        int64_t first = sends->parcels[p].first * width, end = first + sends->parcels[p].count * width;
        for (int64_t i = first; i < end; i++, to += sizeof(int64_t))
            memcpy(to, &strings[i].size, sizeof(int64_t));
        for (int64_t i = first; i < end; to += strings[i++].size)
            if (strings[i].size)
                memcpy(to, strings[i].bytes, (size_t)strings[i].size);
    }
    return SPMX_OK;
}

/* Inputs: the schedule and the inbox, into which the strings then point. */
static spmx_status unpack_strings(spmx_call *call) {
    const spmx_manifest *receives = &((const spmx_schedule *)call->in[0]->values)->receives;
    const spmx_peer_bytes *inbox = call->in[1]->values;
    int64_t width = *(const int64_t *)call->params;
    if (call->step->output->grows)
        SPMX_TRY(spmx_block_reserve_values(call->out, receives->end * width));
    spmx_string *strings = call->out->values;
    for (int64_t i = 0; i < call->out->count; i++)
        strings[i] = (spmx_string){0};
    for (int p = 0; p < inbox->manifest.count; p++) {
        const spmx_parcel *rows = spmx_manifest_find(receives, inbox->manifest.parcels[p].peer);
        const int64_t *sizes =
            (const void *)((const char *)inbox->bytes.data + inbox->manifest.parcels[p].first);
        const char *text = (const char *)(sizes + rows->count * width);
        for (int64_t i = 0; i < rows->count * width; text += sizes[i++])
            strings[rows->first * width + i] = (spmx_string){.bytes = text, .size = sizes[i]};
    }
    return SPMX_OK;
}

spmx_status spmx_emit_string_exchange(spmx_expansion *e, spmx_value *schedule, int64_t width,
                                      spmx_value *from, spmx_value **into) {
    static const spmx_step_kind packing = {"pack strings", pack_strings, 0},
                                unpacking = {"unpack strings", unpack_strings, SPMX_BORROWS};
    spmx_value *outbox = NULL, *inbox = NULL;
    SPMX_TRY(spmx_new_object(e, &outbox));
    SPMX_TRY(SPMX_EMIT(e, &packing, &width, &outbox, schedule, from));
    SPMX_TRY(spmx_emit_all_to_all(e, outbox, &inbox));
    return SPMX_EMIT(e, &unpacking, &width, into, schedule, inbox);
}
