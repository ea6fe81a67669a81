/* Each rank reads an even share of the rows, a few megabytes in each round, and sends each row to the ranks
 * that hold its place. A row travels as a record: its place, then its elements. */
#include "io/deal_rows.h"

#include "io/format.h"
#include "mesh/exchange.h"

#include <string.h>

enum { ROUND_BYTES = 2 << 20 };

typedef struct dealing {
    spmx_source *source;
    spmx_tensor *tensor;
    const spmx_block *places;
    int64_t row_bytes, record_bytes;
    spmx_locator locator;
    int64_t *next; /* by part of the rows: where its next record goes in the outbox */
    spmx_peer_bytes outbox, inbox;
    spmx_scratch scratch;
} dealing;

/* A list of entries counts as dense if no sparse tensor has its rank. It still states no shape. */
bool spmx_source_can_deal(const spmx_source *source, const spmx_type *type) {
    bool has_entries = source->stored.type.sparse || source->stored.claims[0] == SPMX_SIZE_AT_LEAST;
    return !type->sparse && !has_entries && type->dtype != SPMX_STR &&
           spmx_product(type->shape, type->rank) > 0;
}

/* Sets the manifest and `next`. The ranks that hold one part of the rows are sent the same bytes. */
static spmx_status address(dealing *d, const int64_t *places, int64_t count) {
    const spmx_mesh *mesh = d->tensor->mesh;
    const struct spmx_cut *cut = d->locator.dim;
    memset(d->next, 0, (size_t)(cut->parts + 1) * sizeof *d->next);
    for (int64_t i = 0; i < count; i++)
        d->next[spmx_cut_find(cut, places[i]) + 1] += d->record_bytes;
    for (int part = 0; part < cut->parts; part++)
        d->next[part + 1] += d->next[part];
    spmx_manifest_clear(&d->outbox.manifest);
    for (int rank = 0; rank < mesh->size; rank++) {
        const int64_t *ends = d->next + spmx_split_part(mesh, d->tensor->layout.dim, rank);
        SPMX_TRY(spmx_manifest_add(&d->outbox.manifest, rank, ends[0], ends[1] - ends[0]));
    }
    return SPMX_OK;
}

/* Reads `count` rows of this rank's share, from its row `first`. */
static spmx_status pack(dealing *d, int64_t first, int64_t count) {
    const int64_t *places = count ? (const int64_t *)d->places->values + first : NULL;
    char *records = NULL;
    SPMX_TRY(address(d, places, count));
    SPMX_TRY(SPMX_RESERVE(&d->outbox.bytes, records, count * d->record_bytes));
    for (int64_t i = 0; i < count; i++) {
        int64_t *next = &d->next[spmx_cut_find(d->locator.dim, places[i])];
        spmx_entries row;
        SPMX_TRY(spmx_source_read_row(d->source, d->places->offset[0] + first + i, &row));
        memcpy(mempcpy(records + *next, &places[i], sizeof *places), row.values, (size_t)d->row_bytes);
        *next += d->record_bytes;
    }
    return SPMX_OK;
}

static void unpack(const dealing *d) {
    const spmx_block *block = &d->tensor->block;
    spmx_box mine = spmx_block_box(block), part = mine, row = spmx_whole_box(&d->tensor->type);
    part.extent[0] = row.extent[0] = 1;
    for (int p = 0; block->count && p < d->inbox.manifest.count; p++) {
        const spmx_parcel *parcel = &d->inbox.manifest.parcels[p];
        const char *record = (const char *)d->inbox.bytes.data + parcel->first, *end = record + parcel->count;
        for (; record < end; record += d->record_bytes) {
            memcpy(row.offset, record, sizeof *row.offset);
            part.offset[0] = row.offset[0];
            spmx_box_copy(block->dtype, &part, block->values, &mine, record + sizeof *row.offset, &row);
        }
    }
}

static spmx_status deal(dealing *d, const spmx_type *type, const spmx_layout *layout) {
    spmx_mesh *mesh = d->source->mesh;
    SPMX_TRY(spmx_source_open_rows(d->source, type));
    SPMX_ASSERT(!spmx_source_row_access(d->source)->as_entries);
    SPMX_TRY(spmx_tensor_allocate(mesh, type, layout, &d->tensor));
    SPMX_TRY(spmx_locator_init(&d->locator, mesh, 1, type->shape, layout, &d->scratch));
    SPMX_TRY(SPMX_TAKE(&d->scratch, d->next, d->locator.dim->parts + 1));
    int64_t step = spmx_max(ROUND_BYTES / d->record_bytes, 1), most = (type->shape[0] - 1) / mesh->size + 1;
    for (int64_t first = 0; first < most; first += step) {
        SPMX_TRY(pack(d, first, spmx_clamp(d->places->count - first, 0, step)));
        SPMX_TRY(spmx_sparse_all_to_all(mesh, &d->outbox, &d->inbox));
        unpack(d);
        spmx_source_progress(d->source, (double)spmx_min(first + step, most) / (double)most);
    }
    return SPMX_OK;
}

spmx_status spmx_source_deal_rows(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                                  const spmx_tensor *places, spmx_tensor **tensor) {
    int64_t bytes = spmx_product(type->shape + 1, type->rank - 1) * (int64_t)spmx_dtype_size(type->dtype);
    dealing d = {source, .places = &places->block, bytes, bytes + (int64_t)sizeof(int64_t)};
    spmx_status status = deal(&d, type, layout);
    *tensor = status == SPMX_OK ? spmx_tensor_retain(d.tensor) : NULL;
    spmx_tensor_release(d.tensor);
    spmx_peer_bytes_release(&d.outbox);
    spmx_peer_bytes_release(&d.inbox);
    spmx_scratch_release(&d.scratch);
    return status;
}
