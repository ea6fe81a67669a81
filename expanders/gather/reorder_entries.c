/* Renumbers a sparse tensor. Its rows travel whole, each as one record of 8-byte words: its new coordinates,
 * its length, and then its new columns and its values, both padded. */
#include "core/entries.h"
#include "expanders/gather/reorder.h"

#include <string.h>

typedef struct posting {
    spmx_id_maps maps;
    int64_t cut; /* the dimension along which the result is cut */
} posting;

/* Columns travel in 32 bits if they fit. */
static int64_t column_words(const spmx_block *block, int64_t length) {
    return block->extent[block->rank - 1] > UINT32_MAX ? length : (length + 1) / 2;
}

static int64_t record_words(const spmx_block *block, int64_t length) {
    return block->rank + column_words(block, length) +
           spmx_divide_up(length * (int64_t)spmx_dtype_size(block->dtype), 8);
}

static void write_record(const spmx_call *call, int64_t row, int64_t *record) {
    const spmx_id_maps *maps = &((const posting *)call->params)->maps;
    const spmx_block *x = call->in[0];
    int64_t first = x->row_start[row], length = x->row_start[row + 1] - first, *columns = record + x->rank;
    size_t size = spmx_dtype_size(x->dtype);
    for (int d = 0; d < x->rank - 1; d++)
        record[d] = spmx_mapped_coord(call, maps, d, spmx_row_coords(x, row)[d]);
    record[x->rank - 1] = length;
    columns[column_words(x, length) - 1] = record[record_words(x, length) - 1] = 0;
    for (int64_t i = 0; i < length; i++) {
        int64_t column = spmx_mapped_column(call, maps, x, first + i);
        if (x->extent[x->rank - 1] > UINT32_MAX)
            columns[i] = column;
        else
            spmx_copy_element(columns, i, &(uint32_t){(uint32_t)column}, 0, sizeof(uint32_t));
    }
    memcpy(columns + column_words(x, length), (const char *)x->values + (size_t)first * size,
           (size_t)length * size);
}

static void release_outbox(void *outbox) {
    spmx_peer_bytes_release(outbox);
}

/* Inputs: the tensor, the outline of the result, and the maps. */
static spmx_status post_rows(spmx_call *call) {
    const posting *how = call->params;
    const spmx_block *x = call->in[0];
    const spmx_value *result = call->step->inputs[1];
    spmx_peer_bytes *outbox = NULL;
    spmx_locator locator;
    spmx_pair *rows = NULL; /* by the rank that gets them */
    int64_t *words = NULL, total = 0;
    SPMX_TRY(spmx_block_reserve_object(call->out, &outbox, sizeof *outbox, release_outbox));
    SPMX_TRY(spmx_locator_init(&locator, call->mesh, x->rank - 1, result->type.shape, &result->layout,
                               call->scratch));
    SPMX_TRY(SPMX_TAKE(call->scratch, rows, x->rows));
    for (int64_t r = 0; r < x->rows; r++) {
        int64_t coords[SPMX_MAX_RANK] = {0};
        coords[how->cut] =
            spmx_mapped_coord(call, &how->maps, (int)how->cut, spmx_row_coords(x, r)[how->cut]);
        rows[r] = (spmx_pair){(uint64_t)spmx_locate(&locator, coords), r};
        total += record_words(x, x->row_start[r + 1] - x->row_start[r]);
    }
    SPMX_TRY(spmx_sort_pairs(rows, x->rows, call->scratch));
    SPMX_TRY(SPMX_RESERVE(&outbox->bytes, words, total));
    spmx_manifest_clear(&outbox->manifest);
    for (int64_t i = 0, at = 0; i < x->rows; i++) {
        write_record(call, rows[i].value, words + at);
        at += record_words(x, words[at + x->rank - 1]);
        if (i + 1 == x->rows || rows[i + 1].key != rows[i].key)
            SPMX_TRY(
                spmx_manifest_append(&outbox->manifest, (int)rows[i].key, 8 * at - outbox->manifest.end));
    }
    return SPMX_OK;
}

/* Lists the records, or only counts them if `records` is NULL. */
static int64_t find_records(const spmx_block *out, const spmx_peer_bytes *inbox, const int64_t **records) {
    int64_t count = 0;
    for (int p = 0; p < inbox->manifest.count; p++) {
        const int64_t *at = (const int64_t *)inbox->bytes.data + inbox->manifest.parcels[p].first / 8;
        for (const int64_t *end = at + inbox->manifest.parcels[p].count / 8; at < end; count++) {
            if (records)
                records[count] = at;
            at += record_words(out, at[out->rank - 1]);
        }
    }
    return count;
}

static spmx_status append_record(spmx_block *out, const int64_t *record, spmx_pair *pairs,
                                 spmx_scratch *scratch) {
    int64_t length = record[out->rank - 1];
    const int64_t *columns = record + out->rank;
    int used = scratch->used;
    for (int64_t i = 0; i < length; i++) {
        uint32_t narrow;
        spmx_copy_element(&narrow, 0, columns, i, sizeof narrow);
        pairs[i] = (spmx_pair){out->extent[out->rank - 1] > UINT32_MAX ? (uint64_t)columns[i] : narrow, i};
    }
    SPMX_TRY(spmx_sort_pairs(pairs, length, scratch));
    scratch->used = used;
    for (int64_t i = 0; i < length; i++) {
        out->columns[out->count] = (int64_t)pairs[i].key;
        spmx_copy_element(out->values, out->count++, columns + column_words(out, length), pairs[i].value,
                          spmx_dtype_size(out->dtype));
    }
    spmx_end_row(out, record);
    return SPMX_OK;
}

static spmx_status collect_rows(spmx_call *call) {
    spmx_block *out = call->out;
    spmx_entries rows = {.rank = out->rank - 1, .count = find_records(out, call->in[0]->values, NULL)};
    const int64_t **records = NULL;
    int64_t *order = NULL, entries = 0, longest = 0;
    spmx_pair *pairs = NULL;
    SPMX_TRY(spmx_scratch_take(call->scratch, &records, rows.count, sizeof(int64_t *)));
    SPMX_TRY(SPMX_TAKE(call->scratch, rows.coords, rows.count * rows.rank));
    find_records(out, call->in[0]->values, records);
    for (int64_t r = 0; r < rows.count; r++) {
        memcpy(rows.coords + r * rows.rank, records[r], (size_t)rows.rank * sizeof *rows.coords);
        entries += records[r][rows.rank];
        longest = spmx_max(longest, records[r][rows.rank]);
    }
    SPMX_TRY(spmx_entries_order(&rows, call->scratch, &order));
    SPMX_TRY(SPMX_TAKE(call->scratch, pairs, longest));
    SPMX_TRY(spmx_begin_rows(out, rows.count, entries));
    for (int64_t r = 0; r < rows.count; r++)
        SPMX_TRY(append_record(out, records[order[r]], pairs, call->scratch));
    return SPMX_OK;
}

spmx_status spmx_emit_reordered_entries(spmx_expansion *e, const spmx_ordering *ordering, bool to_inner,
                                        spmx_value **x) {
    static const spmx_step_kind post = {"post renumbered rows", post_rows, 0},
                                collect = {"collect rows", collect_rows, 0};
    spmx_value *inputs[2 + SPMX_MOST_ID_MAPS] = {*x}, *outbox = NULL, *inbox = NULL;
    int count = 2, cut = 0, last = (*x)->type.rank - 1;
    for (int d = last - 1; d >= 0; d--)
        cut = ordering->of[d] ? d : cut;
    spmx_layout layout = spmx_layout_along(e->mesh, cut);
    if (spmx_split_parts(e->mesh, &(*x)->layout.dim[cut]) == e->mesh->size)
        layout = (*x)->layout;
    SPMX_TRY(spmx_relayout(e, &inputs[0], &layout));
    SPMX_TRY(spmx_reordered_layout(e, ordering, to_inner, &layout));
    SPMX_TRY(spmx_new_sparse(e, &inputs[0]->type, &layout, inputs[0]->entries, x));
    SPMX_TRY(spmx_new_outline(e, *x, &inputs[1]));
    posting how = {.cut = cut};
    SPMX_TRY(spmx_emit_id_maps(e, inputs[0], ordering, to_inner, &how.maps, inputs, &count));
    SPMX_TRY(spmx_new_object(e, &outbox));
    SPMX_TRY(spmx_emit(e, &post, &how, sizeof how, inputs, count, &outbox));
    inbox = outbox;
    if (e->mesh->size > 1)
        SPMX_TRY(spmx_emit_all_to_all(e, outbox, &inbox));
    return SPMX_EMIT_PLAIN(e, &collect, x, inbox);
}
