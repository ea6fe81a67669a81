/* A owner's side of the routes that lead to it. */
#include "mesh/route.h"
#include "mesh/row_set.h"

#include <string.h>

static const spmx_request *request_at(const spmx_peer_bytes *inbox, int parcel) {
    return (const void *)((const char *)inbox->bytes.data + inbox->manifest.parcels[parcel].first);
}

/* Those who ask for all rows are served from one copy of them. */
static bool takes_all(const spmx_request *request, int64_t extent) {
    return request->rows == extent && !request->sums;
}

static spmx_status reserve(spmx_service *service, const spmx_peer_bytes *inbox, int64_t extent) {
    int64_t rows = 0, sums = 0, terms = 0;
    bool has_all = false;
    for (int p = 0; p < inbox->manifest.count; p++) {
        const spmx_request *request = request_at(inbox, p);
        rows += has_all && takes_all(request, extent) ? 0 : request->rows;
        has_all |= takes_all(request, extent);
        sums += request->sums;
        terms += request->terms;
    }
    SPMX_TRY(spmx_check_local_rows(rows + sums));
    SPMX_TRY(spmx_segments_reserve(&service->copies, rows, rows, SPMX_WITH_TARGET));
    return spmx_segments_reserve(&service->sums, sums, terms, SPMX_WITH_START | SPMX_WITH_TARGET);
}

spmx_status spmx_service_plan(spmx_service *service, const spmx_route *route, const spmx_peer_bytes *inbox) {
    int64_t extent = route->extent;
    spmx_segments *copies = &service->copies, *sums = &service->sums;
    service->rows.receives = route->rows_in;
    service->weights.sends = route->weights_out;
    spmx_manifest_clear(&service->rows.sends);
    spmx_manifest_clear(&service->weights.receives);
    SPMX_TRY(reserve(service, inbox, extent));
    int64_t copy = 0, sum = 0, all_rows = -1;
    for (int p = 0; p < inbox->manifest.count; p++) {
        const spmx_request *request = request_at(inbox, p);
        const uint32_t *words = (const uint32_t *)(request + 1);
        const uint32_t *lengths = words + spmx_row_set_words(request->rows, extent);
        int64_t row = copy + sum;
        int peer = inbox->manifest.parcels[p].peer;
        if (takes_all(request, extent) && all_rows >= 0) {
            SPMX_TRY(spmx_manifest_add(&service->rows.sends, peer, all_rows, extent));
            continue;
        }
        all_rows = takes_all(request, extent) ? row : all_rows;
        spmx_row_set_read(copies->source + copy, words, request->rows, extent);
        memcpy(sums->source + sums->start[sum], lengths + request->sums, request->terms * sizeof(uint32_t));
        for (uint32_t i = 0; i < request->rows; i++)
            copies->target[copy++] = (uint32_t)row++;
        for (uint32_t i = 0; i < request->sums; i++, sum++) {
            sums->target[sum] = (uint32_t)row++;
            sums->start[sum + 1] = sums->start[sum] + lengths[i];
        }
        SPMX_TRY(spmx_manifest_append(&service->rows.sends, peer, (int64_t)request->rows + request->sums));
        SPMX_TRY(spmx_manifest_append(&service->weights.receives, peer, request->terms));
    }
    return SPMX_OK;
}

void spmx_service_release(spmx_service *service) {
    spmx_manifest_release(&service->rows.sends);
    spmx_manifest_release(&service->weights.receives);
    spmx_segments_release(&service->copies);
    spmx_segments_release(&service->sums);
}
