#include "io/formats/print.h"

#include "core/number.h"
#include "mesh/balance.h"

enum { PAGE_BYTES = 16 << 10, LONGEST_LINE = (SPMX_MAX_RANK + 1) * SPMX_NUMBER_SIZE };

/* Gathers short lines for the sink. There is always room for one more line of numbers. */
typedef struct page {
    spmx_sink *sink;
    char *at;
    char bytes[PAGE_BYTES + LONGEST_LINE];
} page;

static spmx_status flush(page *p) {
    size_t size = (size_t)(p->at - p->bytes);
    p->at = p->bytes;
    return spmx_sink_append(p->sink, p->bytes, size);
}

static spmx_status join(page *p) {
    SPMX_TRY(flush(p));
    return spmx_sink_join(p->sink);
}

/* In quotes, with each quote in it doubled. */
static spmx_status put_string(page *p, spmx_string string) {
    *p->at++ = '"';
    for (int64_t i = 0; i < string.size; i++) {
        if (p->at - p->bytes >= PAGE_BYTES)
            SPMX_TRY(flush(p));
        if (string.bytes[i] == '"')
            *p->at++ = '"';
        *p->at++ = string.bytes[i];
    }
    *p->at++ = '"';
    return SPMX_OK;
}

/* A float is written as the double of the same value, which reads back exactly at any precision. */
static spmx_status put_value(page *p, const spmx_block *block, int64_t index, char after) {
    if (block->dtype == SPMX_STR)
        SPMX_TRY(put_string(p, ((const spmx_string *)block->values)[index]));
    else if (spmx_dtype_is_float(block->dtype))
        p->at = spmx_print_real(p->at, spmx_load_real(block->dtype, block->values, index));
    else
        p->at = spmx_print_integer(p->at, spmx_load_integer(block->dtype, block->values, index));
    *p->at++ = after;
    return p->at - p->bytes < PAGE_BYTES ? SPMX_OK : flush(p);
}

static void put_coords(page *p, const int64_t *coords, int count, int base) {
    for (int d = 0; d < count; d++) {
        p->at = spmx_print_integer(p->at, coords[d] + base);
        *p->at++ = ' ';
    }
}

static spmx_status put_entries(page *p, const spmx_tensor *tensor, int base) {
    const spmx_block *block = &tensor->block;
    spmx_box box = spmx_block_box(block), at = box;
    for (int64_t e = 0, row = 0; e < block->count; e++) {
        if (block->sparse) {
            row += e == block->row_start[row + 1];
            put_coords(p, block->row_coords + row * (block->rank - 1), block->rank - 1, base);
            put_coords(p, block->columns + e, 1, base);
        } else {
            put_coords(p, at.offset, block->rank, base);
            spmx_box_next(&box, at.offset);
        }
        SPMX_TRY(put_value(p, block, e, '\n'));
    }
    return join(p);
}

static int64_t columns_of(const spmx_block *block) {
    return block->rank == 2 ? block->extent[1] : 1;
}

/* All ranks hold a scalar. */
static int64_t count_to_print(const spmx_tensor *tensor) {
    return spmx_layout_is_first_replica(tensor->mesh, &tensor->layout) ? tensor->block.count : 0;
}

static spmx_status put_rows(page *p, const spmx_tensor *tensor, int separator) {
    int64_t count = count_to_print(tensor), columns = columns_of(&tensor->block);
    for (int64_t i = 0; i < count; i++)
        SPMX_TRY(put_value(p, &tensor->block, i, (char)((i + 1) % columns ? separator : '\n')));
    return join(p);
}

/* If the tensor is cut by rows, every rank has a piece of every column. */
static spmx_status put_columns(page *p, const spmx_tensor *tensor, int cut) {
    int64_t count = count_to_print(tensor), columns = columns_of(&tensor->block);
    for (int64_t column = 0; column < columns && (count || cut == 0); column++) {
        for (int64_t i = column; i < count; i += columns)
            SPMX_TRY(put_value(p, &tensor->block, i, '\n'));
        if (cut == 0)
            SPMX_TRY(join(p));
    }
    return join(p);
}

/* Prints the tensor, cut along dimension `cut` in the order of the ranks. */
static spmx_status print(spmx_tensor *tensor, int cut, spmx_status (*put)(page *, const spmx_tensor *, int),
                         int argument, spmx_sink *sink) {
    spmx_layout layout = tensor->type.rank ? spmx_layout_along(tensor->mesh, cut) : (spmx_layout){0};
    spmx_tensor *ordered = NULL;
    page p = {.sink = sink, .at = p.bytes};
    SPMX_TRY(tensor->type.sparse ? spmx_tensor_balance(tensor, &ordered)
                                 : spmx_tensor_move(tensor, &layout, &ordered));
    spmx_status status = put(&p, ordered, argument);
    spmx_tensor_release(ordered);
    return status;
}

spmx_status spmx_print_entries(spmx_tensor *tensor, int base, spmx_sink *sink) {
    return print(tensor, 0, put_entries, base, sink);
}

spmx_status spmx_print_rows(spmx_tensor *tensor, char separator, spmx_sink *sink) {
    return print(tensor, 0, put_rows, separator, sink);
}

spmx_status spmx_print_columns(spmx_tensor *tensor, spmx_sink *sink) {
    int cut = tensor->type.rank == 2 && tensor->type.shape[1] >= tensor->mesh->size;
    return print(tensor, cut, put_columns, cut, sink);
}
