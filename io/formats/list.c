#include "io/formats/list.h"

#include "core/number.h"
#include "io/formats/cell.h"
#include "io/formats/entry_rows.h"
#include "mesh/assemble.h"

#include <string.h>

static spmx_status enlarge(void *array, int64_t count, int64_t capacity, size_t size) {
    void *old = NULL, *larger = NULL;
    memcpy(&old, array, sizeof old);
    SPMX_TRY(spmx_allocate(&larger, capacity, size));
    if (count)
        memcpy(larger, old, (size_t)count * size);
    spmx_free(old);
    memcpy(array, &larger, sizeof larger);
    return SPMX_OK;
}

spmx_status spmx_list_reserve(spmx_list *list, int64_t more) {
    spmx_entries *entries = &list->entries;
    if (entries->count + more <= list->capacity)
        return SPMX_OK;
    int64_t capacity = spmx_max(entries->count + more, 2 * list->capacity);
    SPMX_TRY(enlarge(&entries->coords, entries->count, capacity, (size_t)entries->rank * sizeof(int64_t)));
    SPMX_TRY(enlarge(&entries->values, entries->count, capacity, spmx_dtype_size(entries->dtype)));
    list->capacity = capacity;
    return SPMX_OK;
}

spmx_status spmx_list_set_number(spmx_list *list, spmx_span cell) {
    int64_t integer = 0;
    if (list->guessing && spmx_parse_integer(cell.at, cell.end, &integer) != cell.end)
        return spmx_fail(SPMX_INVALID, "%s is not an integer", spmx_cell_text(cell).text);
    return spmx_cell_number(cell, list->entries.dtype, list->entries.values, list->entries.count);
}

void spmx_list_release(spmx_list *list) {
    spmx_free(list->entries.coords);
    spmx_free(list->entries.values);
    spmx_pool_release(&list->strings);
    *list = (spmx_list){.entries = {.dtype = list->entries.dtype, .rank = list->entries.rank}};
}

spmx_status spmx_list_assemble(spmx_list *list, spmx_mesh *mesh, const spmx_type *type,
                               const spmx_layout *layout, spmx_tensor **tensor) {
    spmx_status status =
        spmx_tensor_assemble(mesh, type, layout, &list->entries, SPMX_REPEATS_BY_DTYPE, tensor);
    spmx_list_release(list);
    return status;
}

static spmx_status prefer_reals(spmx_mesh *mesh, spmx_entries *entries) {
    const int64_t exact = INT64_C(1) << 53;
    const int64_t *integers = entries->values;
    int64_t inexact = 0;
    for (int64_t e = 0; e < entries->count; e++)
        inexact |= integers[e] > exact || integers[e] < -exact;
    SPMX_TRY(spmx_reduce(mesh, &inexact, 1, SPMX_REDUCE_MAX));
    if (inexact)
        return SPMX_OK;
    entries->dtype = SPMX_F64;
    for (int64_t e = 0; e < entries->count; e++)
        spmx_store_integer(SPMX_F64, entries->values, e, integers[e]);
    return SPMX_OK;
}

typedef struct measuring {
    const spmx_entries *entries;
    spmx_text *text;
    spmx_record_parser *parse;
    void *context;
} measuring;

/* Counts the coordinates, from entry `first` on, that lie outside the declared shape. A dimension that the
 * declaration lacks has size 1, as in an [n, 1] file bound to a vector. */
static int64_t count_outside(const spmx_entries *entries, int64_t first, const spmx_type *declared) {
    int64_t outside = declared->rank > entries->rank;
    for (int d = 0; d < entries->rank; d++) {
        int64_t size = d < declared->rank ? declared->shape[d] : 1;
        for (int64_t e = first; size >= 0 && e < entries->count; e++)
            outside += entries->coords[e * entries->rank + d] >= size;
    }
    return outside;
}

static spmx_status parse_and_measure(void *context, spmx_span records, int64_t *lines) {
    const measuring *m = context;
    int64_t first = m->entries->count;
    SPMX_TRY(m->parse(m->context, records, lines));
    m->text->taken += m->entries->rank ? count_outside(m->entries, first, m->text->source->declared)
                                       : m->entries->count - first;
    return SPMX_OK;
}

static spmx_status read_as_declared(spmx_list *list, spmx_text *text, spmx_record_parser *parse,
                                    void *context) {
    spmx_status fault = SPMX_OK;
    if (list->entries.rank)
        text->room = 0; /* for entries outside the shape */
    SPMX_TRY(
        spmx_text_read(text, parse_and_measure, &(measuring){&list->entries, text, parse, context}, &fault));
    return spmx_agree(text->source->mesh, fault);
}

spmx_status spmx_list_read(spmx_list *list, spmx_text *text, spmx_record_parser *parse, void *context) {
    spmx_mesh *mesh = text->source->mesh;
    spmx_status fault = SPMX_OK;
    if (text->source->options.by_rows && list->entries.rank && list->entries.dtype != SPMX_STR)
        SPMX_TRY(spmx_entry_rows_open(list, text, parse, context));
    if (text->source->rows.read)
        return SPMX_OK;
    if (text->source->declared)
        return read_as_declared(list, text, parse, context);
    SPMX_TRY(spmx_text_read(text, parse, context, &fault));
    if (!list->guessing)
        return spmx_agree(mesh, fault);
    int64_t refused = fault == SPMX_INVALID;
    SPMX_TRY(spmx_reduce(mesh, &refused, 1, SPMX_REDUCE_MAX));
    if (!refused) {
        SPMX_TRY(spmx_agree(mesh, fault));
        return list->entries.rank ? prefer_reals(mesh, &list->entries) : SPMX_OK;
    }
    spmx_list_release(list);
    list->entries.dtype = SPMX_F64;
    SPMX_TRY(spmx_text_read(text, parse, context, &fault));
    return spmx_agree(mesh, fault);
}

spmx_status spmx_list_describe(const spmx_list *list, spmx_source *source) {
    const spmx_entries *entries = &list->entries;
    spmx_type *type = &source->stored.type;
    *type = (spmx_type){.dtype = entries->dtype,
                        .sparse = entries->rank >= 2 && entries->rank <= SPMX_MAX_SPARSE_RANK,
                        .rank = entries->rank};
    memcpy(type->shape, list->streamed_shape, sizeof type->shape);
    for (int64_t e = 0; e < entries->count; e++)
        for (int d = 0; d < type->rank; d++)
            type->shape[d] = spmx_max(type->shape[d], entries->coords[e * type->rank + d] + 1);
    for (int d = 0; d < type->rank; d++)
        source->stored.claims[d] = SPMX_SIZE_AT_LEAST;
    return spmx_reduce(source->mesh, type->shape, type->rank, SPMX_REDUCE_MAX);
}
