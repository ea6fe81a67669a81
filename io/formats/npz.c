/* .npz: an array that numpy.savez wrote, or a sparse matrix from scipy.sparse.save_npz. Each rank takes an
 * even share of a matrix's entries, however they are spread over its rows. */
#include "io/formats/npz.h"

#include "io/formats/csr_rows.h"
#include "mesh/assemble.h"

#include <stdio.h>
#include <string.h>

typedef enum npz_kind { DENSE, CSR, CSC, COO, COO_STACKED /* one array holds the coordinates */ } npz_kind;

typedef struct npz {
    spmx_source *source;
    spmx_zip_reader *reader;
    npz_kind kind;
    const char *prefix; /* of the names of a matrix's arrays, which an underscore follows; or NULL */
    spmx_zip_array data;
    spmx_zip_array indices[2]; /* by dimension; one is the pointers of CSR or CSC */
} npz;

static const spmx_layout everywhere;

static spmx_status refuse_matrix(const char *why) {
    return spmx_fail(SPMX_INVALID, "the sparse matrix is damaged: %s", why);
}

static spmx_status read_kind(npz *z, const spmx_zip_array *format) {
    static const char names[][4] = {[CSR] = "csr", [CSC] = "csc", [COO] = "coo"};
    spmx_tensor *tensor = NULL;
    if (spmx_element_dtype(&format->array.element) != SPMX_STR || spmx_box_count(&format->array.box) != 1)
        return refuse_matrix("its format is no string");
    SPMX_TRY(spmx_zip_load(z->reader, format, SPMX_STR, &everywhere, &tensor));
    const spmx_string *name = tensor->block.values;
    for (npz_kind kind = CSR; kind <= COO; kind++)
        if (name->size == 3 && memcmp(name->bytes, names[kind], 3) == 0)
            z->kind = kind;
    spmx_status status =
        z->kind != DENSE
            ? SPMX_OK
            : spmx_fail(SPMX_UNSUPPORTED, "this matrix is in the format %.*s; save it after tocsr()",
                        (int)spmx_min(name->size, 16), name->bytes);
    spmx_tensor_release(tensor);
    return status;
}

static spmx_status find_part(const npz *z, const char *part, const char **key, spmx_zip_array *member) {
    char *name = NULL;
    *key = part;
    if (z->prefix) {
        size_t size = strlen(z->prefix) + strlen(part) + 2;
        SPMX_TRY(SPMX_POOL_NEW(&z->source->pool, name, (int64_t)size));
        snprintf(name, size, "%s_%s", z->prefix, part);
        *key = name;
    }
    return spmx_zip_find(z->reader, *key, member);
}

/* Finds a member of numbers, whose last dimension is `length` long unless that is -1. */
static spmx_status find_numbers(npz *z, const char *key, int rank, int64_t length, spmx_zip_array *member) {
    SPMX_TRY(find_part(z, key, &key, member));
    const spmx_box *box = &member->array.box;
    if (!member->found)
        return spmx_fail(SPMX_INVALID, "the sparse matrix is damaged: it has no \"%s\"", key);
    if (box->rank != rank || (length != -1 && box->extent[rank - 1] != length) ||
        spmx_element_dtype(&member->array.element) == SPMX_STR)
        return spmx_fail(SPMX_INVALID, "the sparse matrix is damaged: its \"%s\" cannot be %s", key,
                         spmx_type_text((spmx_type[]){spmx_array_type(&member->array)}).text);
    return SPMX_OK;
}

static spmx_status read_shape(npz *z, spmx_type *type) {
    spmx_zip_array shape;
    spmx_tensor *tensor = NULL;
    SPMX_TRY(find_numbers(z, "shape", 1, -1, &shape));
    *type = (spmx_type){.sparse = true, .rank = (int)spmx_min(shape.array.box.extent[0], INT32_MAX)};
    SPMX_TRY(spmx_type_check(type));
    SPMX_TRY(spmx_zip_load(z->reader, &shape, SPMX_I64, &everywhere, &tensor));
    memcpy(type->shape, tensor->block.values, (size_t)type->rank * sizeof *type->shape);
    spmx_tensor_release(tensor);
    return spmx_type_check(type) == SPMX_OK ? SPMX_OK : refuse_matrix("its shape has a negative size");
}

static spmx_status find_indices(npz *z, const spmx_type *type) {
    int64_t count = z->data.array.box.extent[0];
    if (z->kind == COO) {
        SPMX_TRY(spmx_zip_find(z->reader, "coords", z->indices));
        z->kind = z->indices->found ? COO_STACKED : COO;
    }
    if (z->kind == COO_STACKED)
        SPMX_TRY(find_numbers(z, "coords", 2, count, z->indices));
    if (type->rank != (z->kind == COO_STACKED ? z->indices->array.box.extent[0] : 2))
        return refuse_matrix("its shape and its indices differ in rank");
    if (z->kind == COO) {
        SPMX_TRY(find_numbers(z, "row", 1, count, &z->indices[0]));
        SPMX_TRY(find_numbers(z, "col", 1, count, &z->indices[1]));
    } else if (z->kind != COO_STACKED) {
        int major = z->kind == CSC;
        SPMX_TRY(find_numbers(z, "indices", 1, count, &z->indices[!major]));
        SPMX_TRY(find_numbers(z, "indptr", 1, spmx_min(type->shape[major], INT64_MAX - 1) + 1,
                              &z->indices[major]));
    }
    return SPMX_OK;
}

static spmx_status open_matrix(npz *z, spmx_type *type) {
    SPMX_TRY(read_shape(z, type));
    SPMX_TRY(find_numbers(z, "data", 1, -1, &z->data));
    type->dtype = spmx_element_dtype(&z->data.array.element);
    if (z->data.array.element.kind == SPMX_KIND_BOOL)
        z->source->repeats = SPMX_REPEATS_ANY;
    return find_indices(z, type);
}

/* Graph data sets keep several CSR matrices in one file, as adj_data, adj_indices and so on. */
static spmx_status open_prefixed(npz *z, const char *key, spmx_type *type) {
    spmx_zip_array pointers;
    z->prefix = key;
    z->kind = CSR;
    SPMX_TRY(find_part(z, "indptr", &key, &pointers));
    if (!pointers.found)
        return spmx_fail(SPMX_INVALID, "no array has this key; the file holds: %s",
                         spmx_zip_keys(z->reader).text);
    return open_matrix(z, type);
}

static spmx_status open_npz(spmx_source *source) {
    const char *key = source->address.key;
    spmx_zip_array format;
    npz *z = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, z, 1));
    source->state = z;
    z->source = source;
    SPMX_TRY(spmx_zip_open(source, &z->reader));
    SPMX_TRY(spmx_zip_find(z->reader, key, &z->data));
    if (z->data.found) {
        source->stored.type = spmx_array_type(&z->data.array);
        return SPMX_OK;
    }
    if (key)
        return open_prefixed(z, key, &source->stored.type);
    SPMX_TRY(spmx_zip_find(z->reader, "format", &format));
    if (!format.found)
        return spmx_fail(SPMX_INVALID,
                         "name an array, as FILE:KEY; the file holds: %s; FILE:adj is the matrix in "
                         "adj_data, adj_indices, adj_indptr and adj_shape",
                         spmx_zip_keys(z->reader).text);
    SPMX_TRY(read_kind(z, &format));
    return open_matrix(z, &source->stored.type);
}

/* The pointer that follows this rank's share of them: the first of the next rank that has any, else `count`.
 */
static spmx_status next_pointer(const spmx_tensor *pointers, int64_t count, spmx_scratch *scratch,
                                int64_t *next) {
    spmx_mesh *mesh = pointers->mesh;
    const spmx_block *block = &pointers->block;
    int64_t mine[2] = {block->count, block->count ? *(int64_t *)block->values : 0}, (*all)[2] = NULL;
    SPMX_TRY(SPMX_TAKE(scratch, all, mesh->size));
    SPMX_TRY(spmx_gather_all(mesh, mine, all, sizeof mine));
    *next = count;
    for (int rank = mesh->size - 1; rank > mesh->rank; rank--)
        *next = all[rank][0] ? all[rank][1] : *next;
    return SPMX_OK;
}

/* For each row, lists (the index of its first entry, the row's number). The `count` entries are shared evenly
 * among the ranks, and a row that crosses into another rank's share is listed again where that share starts.
 */
static spmx_status mark_rows(const spmx_tensor *pointers, int64_t count, spmx_scratch *scratch,
                             spmx_entries *marks) {
    const spmx_block *block = &pointers->block;
    const int64_t *starts = block->values, last = pointers->type.shape[0] - 1;
    int ranks = pointers->mesh->size, part = 0;
    int64_t next = 0, *rows = NULL, most = spmx_min(block->count, count) + ranks;
    SPMX_TRY(next_pointer(pointers, count, scratch, &next));
    SPMX_TRY(SPMX_TAKE(scratch, rows, most));
    *marks = (spmx_entries){.dtype = SPMX_I64, .rank = 2, .values = rows};
    SPMX_TRY(SPMX_TAKE(scratch, marks->coords, 2 * most));
    for (int64_t i = 0, row = block->offset[0]; i < block->count; i++, row++) {
        int64_t at = starts[i], end = i + 1 < block->count ? starts[i + 1] : next;
        if (at < 0 || end < at || end > count || (row == 0 && at != 0) || (row == last && at != count))
            return refuse_matrix("its \"indptr\" does not rise from 0 to the number of entries");
        for (; at < end; at = spmx_share(count, part, ranks)) {
            memcpy(marks->coords + 2 * marks->count, (int64_t[]){at, 0}, 2 * sizeof at);
            rows[marks->count++] = row;
            while (spmx_share(count, part, ranks) <= at)
                part++;
        }
    }
    return SPMX_OK;
}

/* Sets coordinate `d` of this rank's entries from the pointers of CSR or CSC. */
static spmx_status expand_pointers(const npz *z, const spmx_tensor *pointers, int d, spmx_entries *entries) {
    spmx_type type = {SPMX_I64, true, 2, {z->data.array.box.extent[0], 1}};
    spmx_scratch scratch = {0};
    spmx_entries marks;
    spmx_tensor *marked = NULL;
    spmx_status status = mark_rows(pointers, type.shape[0], &scratch, &marks);
    if (status == SPMX_OK)
        status = spmx_tensor_assemble(pointers->mesh, &type, &pointers->layout, &marks, SPMX_REPEATS_MERGE,
                                      &marked);
    for (int64_t e = 0, mark = 0; status == SPMX_OK && e < entries->count; e++) {
        const spmx_block *block = &marked->block;
        mark += mark + 1 < block->rows && block->row_coords[mark + 1] == block->offset[0] + e;
        entries->coords[2 * e + d] = ((int64_t *)block->values)[mark];
    }
    spmx_tensor_release(marked);
    spmx_scratch_release(&scratch);
    return status;
}

static spmx_status load_indices(spmx_source *source, int member, spmx_entries *entries) {
    const npz *z = source->state;
    bool stacked = z->kind == COO_STACKED;
    spmx_layout shares = spmx_layout_along(source->mesh, stacked);
    spmx_tensor *tensor = NULL;
    spmx_status status = SPMX_OK;
    SPMX_TRY(spmx_zip_load(z->reader, &z->indices[member], SPMX_I64, &shares, &tensor));
    const int64_t *indices = tensor->block.values;
    if (z->kind == (member ? CSC : CSR))
        status = expand_pointers(z, tensor, member, entries);
    else
        for (int d = member; d < (stacked ? entries->rank : member + 1); d++)
            for (int64_t e = 0; e < entries->count; e++)
                entries->coords[e * entries->rank + d] = *indices++;
    spmx_tensor_release(tensor);
    return status;
}

static spmx_status check_bounds(const spmx_entries *entries, const spmx_type *type) {
    for (const int64_t *at = entries->coords; at < entries->coords + entries->count * type->rank;
         at += type->rank)
        for (int d = 0; d < type->rank; d++)
            if (at[d] < 0 || at[d] >= type->shape[d])
                return spmx_fail(SPMX_INVALID, "the entry at %s lies outside the shape %s",
                                 spmx_list_text(at, type->rank).text,
                                 spmx_list_text(type->shape, type->rank).text);
    return SPMX_OK;
}

static spmx_status load_npz(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                            spmx_tensor **tensor) {
    const npz *z = source->state;
    if (z->kind == DENSE)
        return spmx_zip_load(z->reader, &z->data, type->dtype, layout, tensor);
    spmx_layout shares = spmx_layout_along(source->mesh, 0);
    spmx_tensor *data = NULL;
    spmx_status status = SPMX_OK;
    SPMX_TRY(spmx_zip_load(z->reader, &z->data, type->dtype, &shares, &data));
    spmx_entries entries = {type->dtype, type->rank, data->block.count, NULL, data->block.values};
    SPMX_TRY_DONE(spmx_allocate(&entries.coords, entries.count, (size_t)type->rank * sizeof *entries.coords));
    for (int member = 0; member < (z->kind == COO_STACKED ? 1 : 2); member++)
        SPMX_TRY_DONE(load_indices(source, member, &entries));
    SPMX_TRY_DONE(check_bounds(&entries, type));
    status = spmx_tensor_assemble(source->mesh, type, layout, &entries, source->repeats, tensor);
done:
    spmx_free(entries.coords);
    spmx_tensor_release(data);
    return status;
}

static spmx_status open_npz_rows(spmx_source *source, const spmx_type *type) {
    const npz *z = source->state;
    const spmx_array *data = &z->data.array;
    spmx_array_cursor cursors[SPMX_CSR_ARRAYS];
    bool compressed = z->data.compressed;
    if (z->kind == DENSE ? compressed && data->fortran_order && data->box.rank > 1 : z->kind != CSR)
        return SPMX_OK;
    SPMX_TRY(spmx_zip_cursor(z->reader, &z->data, type->dtype, &cursors[SPMX_CSR_VALUES]));
    for (int i = SPMX_CSR_POINTERS; z->kind == CSR && i <= SPMX_CSR_COLUMNS; i++) {
        SPMX_TRY(spmx_zip_cursor(z->reader, &z->indices[i], SPMX_I64, &cursors[i]));
        compressed |= z->indices[i].compressed;
    }
    SPMX_TRY(z->kind == CSR ? spmx_csr_rows_open(source, cursors)
                            : spmx_array_rows_open(source, &cursors[SPMX_CSR_VALUES]));
    source->rows.access.is_compressed = compressed;
    return SPMX_OK;
}

static void close_npz(spmx_source *source) {
    spmx_zip_close(((npz *)source->state)->reader);
}

const spmx_format spmx_npz_format = {.name = ".npz",
                                     .has_keys = true,
                                     .holds_key = spmx_zip_holds_key,
                                     .open = open_npz,
                                     .load = load_npz,
                                     .open_rows = open_npz_rows,
                                     .close = close_npz,
                                     .release_index = spmx_zip_release_index,
                                     .check = spmx_npz_check,
                                     .write_members = spmx_npz_write};
