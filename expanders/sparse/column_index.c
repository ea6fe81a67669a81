/* The distinct columns of a sparse block. */
#include "expanders/sparse/spgemm.h"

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
