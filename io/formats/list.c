#include "io/formats/list.h"

#include "core/number.h"
#include "io/convert.h"
#include "io/formats/cell.h"
#include "io/formats/entry_rows.h"
#include "mesh/assemble.h"

#include <math.h>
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
    const spmx_entries *entries = &list->entries;
    SPMX_TRY(spmx_cell_number(cell, entries->dtype, entries->values, entries->count));
    double real = entries->dtype == SPMX_F64 ? ((const double *)entries->values)[entries->count] : 0;
    if (spmx_list_may_round(list, real) && spmx_cell_is_rounded_integer(cell, real))
        return spmx_fail(
            SPMX_INVALID,
            "the integer %s would lose digits, since not all values here fit i64, and so all become "
            "f64; convert a table's columns one by one, as FILE:KEY, or declare a dtype in a program",
            spmx_cell_text(cell).text);
    return SPMX_OK;
}

spmx_status spmx_list_set_string(spmx_list *list, spmx_span text) {
    spmx_string *string = (spmx_string *)list->entries.values + list->entries.count;
    string->size = text.end - text.at;
    return spmx_pool_copy(&list->strings, &string->bytes, text.at, (size_t)string->size);
}

void spmx_list_release(spmx_list *list) {
    spmx_free(list->entries.coords);
    spmx_free(list->entries.values);
    spmx_pool_release(&list->strings);
    *list = (spmx_list){.entries = {.dtype = list->entries.dtype, .rank = list->entries.rank},
                        .keeps_integers = list->keeps_integers,
                        .is_unplaced = list->is_unplaced};
}

spmx_status spmx_mirror_last(spmx_entries *entries, spmx_symmetry symmetry) {
    spmx_dtype dtype = entries->dtype;
    int64_t from = entries->count - 1, *coords = entries->coords + 2 * from;
    if (symmetry == SPMX_GENERAL || coords[0] == coords[1])
        return SPMX_OK;
    int64_t to = entries->count++;
    coords[2] = coords[1];
    coords[3] = coords[0];
    if (symmetry == SPMX_SYMMETRIC) {
        spmx_copy_element(entries->values, to, entries->values, from, spmx_dtype_size(dtype));
        return SPMX_OK;
    }
    if (spmx_dtype_is_float(dtype))
        return spmx_convert_real(dtype, entries->values, to, -spmx_load_real(dtype, entries->values, from));
    int64_t value = spmx_load_integer(dtype, entries->values, from);
    if (value == INT64_MIN || !spmx_dtype_holds(dtype, -value))
        return spmx_fail(SPMX_INVALID,
                         "the matrix is skew-symmetric, and %s cannot hold the negative of %" PRId64,
                         spmx_dtype_name(dtype), value);
    return spmx_convert_integer(dtype, entries->values, to, -value);
}

/* The rows as the ranks parsed them are already a tensor, with uneven bounds. */
static spmx_status hold_rows(const spmx_list *list, spmx_source *source, const spmx_type *type,
                             spmx_tensor **tensor) {
    spmx_mesh *mesh = source->mesh;
    int64_t rows = list->entries.count / (type->rank == 2 ? type->shape[1] : 1), *bounds = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, bounds, mesh->size + 1));
    SPMX_TRY(spmx_gather_all(mesh, &rows, bounds + 1, sizeof rows));
    for (int rank = 0; rank < mesh->size; rank++)
        bounds[rank + 1] += bounds[rank];
    spmx_layout layout = spmx_layout_along(mesh, 0);
    layout.dim[0].bounds = mesh->size > 1 ? bounds : NULL;
    SPMX_TRY(spmx_tensor_outline(mesh, type, &layout, tensor));
    spmx_block parsed = (*tensor)->block;
    parsed.values = list->entries.values;
    return spmx_block_copy(&(*tensor)->block, &parsed);
}

spmx_status spmx_list_load(spmx_list *list, spmx_source *source, const spmx_type *type,
                           const spmx_layout *layout, spmx_tensor **tensor) {
    spmx_tensor *parsed = NULL;
    spmx_status status = list->entries.rank ? spmx_tensor_assemble(source->mesh, type, layout, &list->entries,
                                                                   source->repeats, tensor)
                                            : hold_rows(list, source, type, &parsed);
    spmx_list_release(list);
    if (status == SPMX_OK && parsed)
        status = spmx_tensor_move(parsed, layout, tensor);
    spmx_tensor_release(parsed);
    return status;
}

/* Integers stay i64 if f64 would round one of them or, where they must be kept, might round a sum of repeats.
 * They then still add up, if no sum can overflow. */
static spmx_status prefer_reals(spmx_list *list, spmx_source *source) {
    const int64_t exact = INT64_C(1) << 53;
    spmx_entries *entries = &list->entries;
    const int64_t *integers = entries->values;
    int64_t inexact = 0;
    double magnitude = 0;
    for (int64_t e = 0; e < entries->count; e++) {
        inexact |= integers[e] > exact || integers[e] < -exact;
        magnitude += fabs((double)integers[e]);
    }
    int64_t sums[2] = {inexact, (int64_t)fmin(ceil(magnitude * 0x1p-32), 0x1p31)}; /* in units of 2^32 */
    SPMX_TRY(spmx_reduce(source->mesh, sums, 2, SPMX_REDUCE_SUM));
    if (sums[0])
        return SPMX_OK;
    if (list->keeps_integers && sums[1] >= exact >> 32) {
        source->repeats = sums[1] < 1 << 30 ? SPMX_REPEATS_ADD : source->repeats;
        return SPMX_OK;
    }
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
    if (text->source->options.by_rows && list->entries.rank && !list->is_unplaced &&
        list->entries.dtype != SPMX_STR)
        SPMX_TRY(spmx_entry_rows_open(list, text, parse, context));
    if (text->source->rows.read)
        return SPMX_OK;
    if (text->source->declared && !list->is_unplaced)
        return read_as_declared(list, text, parse, context);
    SPMX_TRY(spmx_text_read(text, parse, context, &fault));
    if (!list->guessing)
        return spmx_agree(mesh, fault);
    int64_t refused = fault == SPMX_INVALID;
    SPMX_TRY(spmx_reduce(mesh, &refused, 1, SPMX_REDUCE_MAX));
    if (!refused) {
        SPMX_TRY(spmx_agree(mesh, fault));
        return list->entries.rank ? prefer_reals(list, text->source) : SPMX_OK;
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
