/* Fetches the rows of a sparse matrix that a rank names, each once. The names go to the rows' owners; the
 * rows' pattern and their values come back as two letters, so that a constant pattern travels only once. */
#include "expanders/sparse/spgemm.h"
#include "plan/step.h"

#include <string.h>

/* A mark for each column beats sorting up to this many columns for each entry. */
enum { COLUMNS_PER_ENTRY = 8 };

static spmx_status index_by_marking(const spmx_block *in, spmx_column_index *index, spmx_scratch *scratch) {
    int64_t offset = in->offset[in->rank - 1], width = in->extent[in->rank - 1];
    uint32_t *places = NULL;
    SPMX_TRY(SPMX_TAKE(scratch, places, width));
    memset(places, 0, (size_t)width * sizeof *places);
    for (int64_t i = 0; i < in->count; i++)
        places[in->columns[i] - offset] = 1;
    for (int64_t c = 0; c < width; c++)
        if (places[c]) {
            places[c] = (uint32_t)index->count;
            index->columns[index->count++] = offset + c;
        }
    for (int64_t i = 0; i < in->count; i++)
        index->of[i] = places[in->columns[i] - offset];
    return SPMX_OK;
}

static spmx_status index_by_sorting(const spmx_block *in, spmx_column_index *index, spmx_scratch *scratch) {
    spmx_pair *pairs = NULL;
    SPMX_TRY(SPMX_TAKE(scratch, pairs, in->count));
    for (int64_t i = 0; i < in->count; i++)
        pairs[i] = (spmx_pair){(uint64_t)in->columns[i], i};
    SPMX_TRY(spmx_sort_pairs(pairs, in->count, scratch));
    for (int64_t i = 0; i < in->count; i++) {
        if (i == 0 || pairs[i].key != pairs[i - 1].key)
            index->columns[index->count++] = (int64_t)pairs[i].key;
        index->of[pairs[i].value] = (uint32_t)(index->count - 1);
    }
    return SPMX_OK;
}

static void release_index(void *object) {
    spmx_column_index *index = object;
    spmx_buffer_release(&index->columns_memory);
    spmx_buffer_release(&index->of_memory);
}

static spmx_status index_columns(spmx_call *call) {
    const spmx_block *in = call->in[0];
    int64_t width = in->extent[in->rank - 1], most = spmx_min(width, in->count);
    spmx_column_index *index = NULL;
    if (most > UINT32_MAX)
        return spmx_fail(SPMX_UNSUPPORTED, "one rank has 2^32 columns and entries or more; use more ranks");
    SPMX_TRY(spmx_block_reserve_object(call->out, &index, sizeof *index, release_index));
    SPMX_TRY(SPMX_RESERVE(&index->columns_memory, index->columns, most));
    SPMX_TRY(SPMX_RESERVE(&index->of_memory, index->of, in->count));
    index->count = 0;
    return (width <= COLUMNS_PER_ENTRY * in->count ? index_by_marking : index_by_sorting)(in, index,
                                                                                          call->scratch);
}

spmx_status spmx_emit_column_index(spmx_expansion *e, spmx_value *value, spmx_value **index) {
    static const spmx_step_kind kind = {"index columns", index_columns, SPMX_SHARED};
    SPMX_TRY(spmx_new_object(e, index));
    return SPMX_EMIT_PLAIN(e, &kind, index, value->pattern);
}

static spmx_status open_outbox(spmx_call *call, spmx_peer_bytes **outbox) {
    SPMX_TRY(spmx_reserve_peer_bytes(call->out, outbox));
    spmx_manifest_clear(&(*outbox)->manifest);
    return SPMX_OK;
}

/* Inputs: the names, and an outline of the matrix. Of the ranks that hold a row, the one asked differs from
 * this one only on the axes that cut the rows. */
static spmx_status ask(spmx_call *call) {
    const spmx_column_index *names = call->in[0]->values;
    const spmx_value *b = call->step->inputs[1];
    const spmx_split *rows = &b->layout.dim[0];
    const spmx_mesh *mesh = call->mesh;
    spmx_peer_bytes *outbox = NULL;
    int64_t *wanted = NULL, unit = sizeof *wanted;
    SPMX_TRY(open_outbox(call, &outbox));
    SPMX_TRY(SPMX_RESERVE(&outbox->bytes, wanted, names->count));
    memcpy(wanted, names->columns, (size_t)names->count * sizeof *wanted);
    spmx_axes others = ~spmx_split_axes(rows);
    for (int peer = 0; peer < mesh->size; peer++) {
        if (spmx_mesh_project(mesh, peer, others) != spmx_mesh_project(mesh, mesh->rank, others))
            continue;
        spmx_box box = spmx_layout_box(mesh, &b->type, &b->layout, peer);
        int64_t first = spmx_lower_bound(wanted, names->count, box.offset[0]);
        int64_t end = spmx_lower_bound(wanted, names->count, box.offset[0] + box.extent[0]);
        SPMX_TRY(spmx_manifest_add(&outbox->manifest, peer, first * unit, (end - first) * unit));
    }
    return SPMX_OK;
}

/* The stored rows of `b` that one parcel of the requests names, and the entries in them. */
typedef struct selection {
    int64_t *rows;
    int64_t count, entries;
} selection;

static spmx_status select_rows(spmx_call *call, selection **selections) {
    const spmx_peer_bytes *requests = call->in[0]->values;
    const spmx_block *b = call->in[1];
    int64_t *rows = NULL;
    SPMX_TRY(SPMX_TAKE(call->scratch, *selections, requests->manifest.count));
    SPMX_TRY(SPMX_TAKE(call->scratch, rows, requests->manifest.end / (int64_t)sizeof *rows));
    for (int p = 0; p < requests->manifest.count; p++) {
        const spmx_parcel *parcel = &requests->manifest.parcels[p];
        const int64_t *names = (const int64_t *)requests->bytes.data + parcel->first / 8;
        selection s = {rows, 0, 0};
        for (int64_t i = 0, row = 0; i < parcel->count / 8; i++) {
            while (row < b->rows && b->row_coords[row] < names[i])
                row++;
            if (row < b->rows && b->row_coords[row] == names[i]) {
                s.rows[s.count++] = row;
                s.entries += b->row_start[row + 1] - b->row_start[row];
            }
        }
        (*selections)[p] = s;
        rows += s.count;
    }
    return SPMX_OK;
}

/* The letter of a pattern is two counts, of rows and entries; the coordinate and the length of each row; and
 * the columns, in 4 bytes each where that is enough. */
static size_t column_size(const spmx_type *type) {
    return type->shape[1] > UINT32_MAX ? sizeof(int64_t) : sizeof(uint32_t);
}

static void write_pattern(const spmx_block *b, const selection *s, size_t size, void *letter) {
    int64_t *words = letter, at = 0;
    void *columns = words + 2 + 2 * s->count;
    *words++ = s->count;
    *words++ = s->entries;
    for (int64_t i = 0; i < s->count; i++) {
        int64_t first = b->row_start[s->rows[i]], end = b->row_start[s->rows[i] + 1];
        *words++ = b->row_coords[s->rows[i]];
        *words++ = end - first;
        for (int64_t j = first; j < end; j++)
            if (size == sizeof(uint32_t))
                ((uint32_t *)columns)[at++] = (uint32_t)b->columns[j];
            else
                ((int64_t *)columns)[at++] = b->columns[j];
    }
}

static void write_values(const spmx_block *b, const selection *s, size_t size, char *letter) {
    for (int64_t i = 0; i < s->count; i++) {
        const int64_t *start = b->row_start + s->rows[i];
        letter = mempcpy(letter, (const char *)b->values + (size_t)start[0] * size,
                         (size_t)(start[1] - start[0]) * size);
    }
}

/* Inputs: the requests, and the matrix. The parameter says whether to send its pattern or its values. */
static spmx_status answer(spmx_call *call) {
    bool pattern = *(const bool *)call->params;
    const spmx_manifest *requests = &((const spmx_peer_bytes *)call->in[0]->values)->manifest;
    const spmx_type *type = &call->step->inputs[1]->type;
    size_t size = pattern ? column_size(type) : spmx_dtype_size(type->dtype);
    selection *selections = NULL;
    spmx_peer_bytes *outbox = NULL;
    char *bytes = NULL;
    SPMX_TRY(open_outbox(call, &outbox));
    SPMX_TRY(select_rows(call, &selections));
    for (int p = 0; p < requests->count; p++) {
        const selection *s = &selections[p];
        int64_t head = pattern && s->count ? 16 + 16 * s->count : 0,
                first = (outbox->manifest.end + 7) / 8 * 8;
        SPMX_TRY(spmx_manifest_add(&outbox->manifest, requests->parcels[p].peer, first,
                                   head + s->entries * (int64_t)size));
    }
    SPMX_TRY(SPMX_RESERVE(&outbox->bytes, bytes, outbox->manifest.end));
    const spmx_parcel *parcel = outbox->manifest.parcels;
    for (const selection *s = selections; s < selections + requests->count; s++) {
        if (!s->count)
            continue;
        if (pattern)
            write_pattern(call->in[1], s, size, bytes + parcel->first);
        else
            write_values(call->in[1], s, size, bytes + parcel->first);
        parcel++;
    }
    return SPMX_OK;
}

/* The parcels of the answers, which are input 0, in the order of their rows. Input 1 outlines the matrix. */
static spmx_status order_letters(spmx_call *call, spmx_pair **order) {
    const spmx_manifest *answers = &((const spmx_peer_bytes *)call->in[0]->values)->manifest;
    const spmx_split *rows = &call->step->inputs[1]->layout.dim[0];
    SPMX_TRY(SPMX_TAKE(call->scratch, *order, answers->count));
    for (int p = 0; p < answers->count; p++)
        (*order)[p] = (spmx_pair){(uint64_t)spmx_split_part(call->mesh, rows, answers->parcels[p].peer), p};
    return spmx_sort_pairs(*order, answers->count, call->scratch);
}

static spmx_status read_pattern(spmx_call *call) {
    const spmx_peer_bytes *answers = call->in[0]->values;
    const spmx_parcel *parcels = answers->manifest.parcels;
    const int64_t *all = answers->bytes.data;
    spmx_block *out = call->out;
    bool narrow = column_size(&call->step->inputs[1]->type) == sizeof(uint32_t);
    spmx_pair *order = NULL;
    int64_t rows = 0, count = 0;
    SPMX_TRY(order_letters(call, &order));
    for (int p = 0; p < answers->manifest.count; p++) {
        rows += all[parcels[p].first / 8];
        count += all[parcels[p].first / 8 + 1];
    }
    SPMX_TRY(spmx_begin_rows(out, rows, count));
    for (int p = 0; p < answers->manifest.count; p++) {
        const int64_t *words = all + parcels[order[p].value].first / 8, *columns = words + 2 + 2 * words[0];
        for (int64_t i = 0; i < words[1]; i++)
            out->columns[out->count + i] = narrow ? ((const uint32_t *)columns)[i] : columns[i];
        for (const int64_t *row = words + 2; row < columns; row += 2) {
            out->count += row[1];
            spmx_end_row(out, row);
        }
    }
    return SPMX_OK;
}

static spmx_status read_values(spmx_call *call) {
    const spmx_peer_bytes *answers = call->in[0]->values;
    spmx_pair *order = NULL;
    char *to = call->out->values;
    SPMX_TRY(order_letters(call, &order));
    for (int p = 0; p < answers->manifest.count; p++) {
        const spmx_parcel *parcel = &answers->manifest.parcels[order[p].value];
        to = mempcpy(to, (const char *)answers->bytes.data + parcel->first, (size_t)parcel->count);
    }
    return SPMX_OK;
}

static spmx_status emit_answers(spmx_expansion *e, spmx_value *requests, spmx_value *b, bool pattern,
                                spmx_value **answers) {
    static const spmx_step_kind kind = {"pack named rows", answer, SPMX_SHARED};
    spmx_value *outbox = NULL;
    SPMX_TRY(spmx_new_object(e, &outbox));
    SPMX_TRY(SPMX_EMIT(e, &kind, &pattern, &outbox, requests, pattern ? b->pattern : b));
    return spmx_emit_all_to_all(e, outbox, answers);
}

spmx_status spmx_emit_named_rows(spmx_expansion *e, spmx_value *names, spmx_value **b) {
    static const spmx_step_kind asking = {"name rows", ask, SPMX_SHARED};
    static const spmx_step_kind reading_pattern = {"unpack rows' pattern", read_pattern, SPMX_SHARED};
    static const spmx_step_kind reading_values = {"unpack rows' values", read_values, SPMX_SHARED};
    spmx_value *outline = NULL, *outbox = NULL, *requests = NULL, *answers = NULL, *pattern = NULL;
    SPMX_TRY(spmx_new_outline(e, *b, &outline));
    SPMX_TRY(spmx_new_object(e, &outbox));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &asking, &outbox, names, outline));
    SPMX_TRY(spmx_emit_all_to_all(e, outbox, &requests));

    spmx_type type = (*b)->type;
    spmx_layout layout = {.dim[1] = (*b)->layout.dim[1]};
    type.dtype = SPMX_U8;
    SPMX_TRY(emit_answers(e, requests, *b, true, &answers));
    SPMX_TRY(spmx_new_sparse(e, &type, &layout, (*b)->entries, &pattern));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &reading_pattern, &pattern, answers, outline));

    SPMX_TRY(emit_answers(e, requests, *b, false, &answers));
    SPMX_TRY(spmx_new_like(e, pattern, (*b)->type.dtype, b));
    return SPMX_EMIT_PLAIN(e, &reading_values, b, answers, outline, pattern);
}
