#include "core/block.h"

#include <string.h>

struct spmx_storage {
    spmx_buffer values, row_coords, row_start, columns;
    spmx_pool text;
    void (*release_object)(void *);
    int other_users; /* the blocks that share it, less one */
};

spmx_block spmx_block_outline(const spmx_type *type, const spmx_box *box) {
    static int64_t no_entries[1];
    spmx_block block = {.dtype = type->dtype, .sparse = type->sparse, .rank = box->rank};
    memcpy(block.offset, box->offset, sizeof block.offset);
    memcpy(block.extent, box->extent, sizeof block.extent);
    if (type->sparse)
        block.values = block.row_coords = block.row_start = block.columns = no_entries;
    else
        block.count = spmx_box_count(box);
    return block;
}

void spmx_block_empty_storage(spmx_block *block) {
    struct spmx_storage *storage = block->storage;
    if (!storage)
        return;
    if (storage->release_object)
        storage->release_object(storage->values.data);
    storage->release_object = NULL;
    spmx_buffer_release(&storage->values);
    spmx_buffer_release(&storage->row_coords);
    spmx_buffer_release(&storage->row_start);
    spmx_buffer_release(&storage->columns);
    spmx_pool_release(&storage->text);
}

void spmx_block_release(spmx_block *block) {
    if (block->storage && block->storage->other_users-- == 0) {
        spmx_block_empty_storage(block);
        spmx_free(block->storage);
    }
    spmx_box box = spmx_block_box(block);
    *block = spmx_block_outline(&(spmx_type){.dtype = block->dtype, .sparse = block->sparse}, &box);
}

int64_t spmx_block_bytes(const spmx_block *block) {
    const struct spmx_storage *s = block->storage;
    if (!s)
        return 0;
    return (int64_t)(s->values.capacity + s->row_coords.capacity + s->row_start.capacity +
                     s->columns.capacity);
}

static spmx_status need_storage(spmx_block *block) {
    return block->storage ? SPMX_OK : SPMX_NEW(block->storage, 1);
}

spmx_status spmx_block_share_storage(spmx_block *block, spmx_block *with) {
    SPMX_TRY(need_storage(with));
    block->storage = with->storage;
    block->storage->other_users++;
    return SPMX_OK;
}

spmx_status spmx_block_reserve_values(spmx_block *block, int64_t count) {
    SPMX_TRY(need_storage(block));
    SPMX_TRY(
        spmx_buffer_reserve(&block->storage->values, &block->values, count, spmx_dtype_size(block->dtype)));
    block->count = count;
    return SPMX_OK;
}

spmx_status spmx_block_reserve_sparse(spmx_block *block, int64_t rows, int64_t count) {
    SPMX_TRY(spmx_block_reserve_values(block, count));
    SPMX_TRY(SPMX_RESERVE(&block->storage->row_coords, block->row_coords, rows * (block->rank - 1)));
    SPMX_TRY(SPMX_RESERVE(&block->storage->row_start, block->row_start, rows + 1));
    SPMX_TRY(SPMX_RESERVE(&block->storage->columns, block->columns, count));
    block->rows = rows;
    block->row_start[0] = 0;
    return SPMX_OK;
}

spmx_status spmx_block_reserve_text(spmx_block *block, spmx_pool **text) {
    SPMX_TRY(need_storage(block));
    *text = &block->storage->text;
    spmx_pool_reset(*text);
    return SPMX_OK;
}

spmx_status spmx_block_reserve_object(spmx_block *block, void *out, size_t size, void (*release)(void *)) {
    SPMX_TRY(need_storage(block));
    struct spmx_storage *storage = block->storage;
    if (!storage->values.data) {
        SPMX_TRY(spmx_buffer_reserve(&storage->values, NULL, 1, size));
        memset(storage->values.data, 0, size);
        storage->release_object = release;
    }
    SPMX_ASSERT(storage->values.capacity >= size && storage->release_object == release);
    block->values = storage->values.data;
    memcpy(out, &block->values, sizeof block->values);
    return SPMX_OK;
}

void spmx_block_view_pattern(spmx_block *block, const spmx_block *of) {
    block->count = of->count;
    block->rows = of->rows;
    block->row_coords = of->row_coords;
    block->row_start = of->row_start;
    block->columns = of->columns;
}

void spmx_block_view(spmx_block *block, const spmx_block *of) {
    spmx_block_view_pattern(block, of);
    block->values = of->values;
}

static size_t coords_bytes(const spmx_block *block) {
    return (size_t)(block->rows * (block->rank - 1)) * sizeof(int64_t);
}

spmx_status spmx_block_copy(spmx_block *block, const spmx_block *of) {
    if (of->sparse) {
        SPMX_TRY(spmx_block_reserve_sparse(block, of->rows, of->count));
        memcpy(block->row_coords, of->row_coords, coords_bytes(of));
        memcpy(block->row_start, of->row_start, (size_t)(of->rows + 1) * sizeof(int64_t));
        memcpy(block->columns, of->columns, (size_t)of->count * sizeof(int64_t));
    } else {
        SPMX_TRY(spmx_block_reserve_values(block, of->count));
    }
    if (of->count)
        memcpy(block->values, of->values, (size_t)of->count * spmx_dtype_size(of->dtype));
    return spmx_block_own_text(block);
}

/* A buffer that a larger value has grown stays where it is. */
static spmx_status take_array(spmx_buffer *to, spmx_buffer *from, const void *data, size_t bytes) {
    if (from->data == data && from->capacity <= 2 * bytes) {
        spmx_buffer taken = *from;
        *from = *to;
        *to = taken;
        return SPMX_OK;
    }
    SPMX_TRY(spmx_buffer_reserve(to, NULL, (int64_t)bytes, 1));
    if (bytes)
        memcpy(to->data, data, bytes);
    return SPMX_OK;
}

spmx_status spmx_block_take(spmx_block *block, spmx_block *of) {
    SPMX_TRY(need_storage(block));
    struct spmx_storage *to = block->storage, *from = of->storage;
    size_t count = (size_t)of->count;
    SPMX_TRY(take_array(&to->values, &from->values, of->values, count * spmx_dtype_size(of->dtype)));
    SPMX_TRY(take_array(&to->row_coords, &from->row_coords, of->row_coords, coords_bytes(of)));
    SPMX_TRY(take_array(&to->row_start, &from->row_start, of->row_start,
                        (size_t)(of->rows + 1) * sizeof(int64_t)));
    SPMX_TRY(take_array(&to->columns, &from->columns, of->columns, count * sizeof(int64_t)));
    return spmx_block_reserve_sparse(block, of->rows, of->count);
}

spmx_status spmx_block_own_text(spmx_block *block) {
    if (block->dtype != SPMX_STR)
        return SPMX_OK;
    spmx_pool *text = NULL;
    SPMX_TRY(spmx_block_reserve_text(block, &text));
    spmx_string *strings = block->values;
    for (int64_t i = 0; i < block->count; i++)
        SPMX_TRY(spmx_pool_copy(text, &strings[i].bytes, strings[i].bytes, (size_t)strings[i].size));
    return SPMX_OK;
}

static bool same_bytes(const void *a, const void *b, size_t size) {
    return a == b || memcmp(a, b, size) == 0;
}

bool spmx_block_same_pattern(const spmx_block *a, const spmx_block *b) {
    return a->rows == b->rows && a->count == b->count &&
           same_bytes(a->row_coords, b->row_coords, coords_bytes(a)) &&
           same_bytes(a->row_start, b->row_start, (size_t)(a->rows + 1) * sizeof(int64_t)) &&
           same_bytes(a->columns, b->columns, (size_t)a->count * sizeof(int64_t));
}
