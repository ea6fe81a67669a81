/* What all sources share: finding the format, fitting what it stores to the declaration, and naming the place
 * of a fault. */
#include "io/convert.h"
#include "io/disk.h"
#include "io/format.h"
#include "io/held_rows.h"
#include "mesh/assemble.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

static spmx_status name_place(const spmx_source *source, spmx_status status) {
    const spmx_address *address = &source->address;
    if (source->fault_line)
        return spmx_fail_at(status, "%s:%" PRId64, address->path, source->fault_line);
    return spmx_fail_at(status, "%s%s%s", address->path ? address->path : address->format->name,
                        address->key ? ":" : "", address->key ? address->key : "");
}

static bool is_column(const spmx_source_shape *shape) {
    return shape->type.rank == 2 && shape->type.shape[1] == 1;
}

static const char *advice_for_vector(const spmx_format *format) {
    if (format->options & SPMX_OPTION_RENUMBER)
        return "; format=table reads a table, and renumber=true gives an edge list's labels";
    return format->options & SPMX_OPTION_HEADER ? "; FILE:NAME or FILE:#1 picks a column" : "";
}

static spmx_status fit_declaration(spmx_source *source) {
    const spmx_type *stored = &source->stored.type, *declared = source->declared;
    source->shape = source->stored;
    if (!declared)
        return SPMX_OK;
    if ((stored->dtype == SPMX_STR) != (declared->dtype == SPMX_STR))
        return spmx_fail(SPMX_INVALID, "this holds %s, which cannot be read as %s",
                         stored->dtype == SPMX_STR ? "strings" : "numbers", spmx_dtype_name(declared->dtype));
    if (stored->rank != declared->rank && !(declared->rank == 1 && is_column(&source->stored)))
        return spmx_fail(SPMX_INVALID, "this holds a tensor of shape %s%s, but the declaration has rank %d%s",
                         spmx_list_text(stored->shape, stored->rank).text, source->outgrown ? " or more" : "",
                         declared->rank,
                         declared->rank == 1 ? advice_for_vector(source->address.format) : "");
    spmx_type *type = &source->shape.type;
    *type = (spmx_type){.dtype = declared->dtype, .sparse = declared->sparse, .rank = declared->rank};
    memcpy(type->shape, stored->shape, (size_t)type->rank * sizeof *type->shape);
    return SPMX_OK;
}

bool spmx_source_lists_edges(const spmx_source *source) {
    const spmx_type *declared = source->declared;
    if (declared)
        return declared->sparse || (declared->rank == 1 && source->file_options.renumber);
    return source->options.wants_edges || source->file_options.given & SPMX_EDGE_OPTIONS;
}

static spmx_status check_options(const spmx_source *source) {
    const spmx_format *format = source->address.format;
    bool lists_edges = format->may_list_edges && spmx_source_lists_edges(source);
    spmx_label what = {""};
    spmx_label_add(&what, "a %s%s %s", format->may_list_edges && !lists_edges ? "dense " : "", format->name,
                   lists_edges ? "edge list" : "file");
    return spmx_file_options_check(&source->file_options,
                                   SPMX_OPTION_FORMAT | (format->is_text ? SPMX_OPTION_SKIP : 0) |
                                       format->options | (lists_edges ? SPMX_EDGE_OPTIONS : 0),
                                   what.text);
}

spmx_status spmx_source_switch_format(spmx_source *source, const spmx_format *format) {
    source->address.format->close(source);
    source->state = NULL;
    source->address.format = format;
    if (source->address.key && !format->has_keys)
        return spmx_fail(SPMX_INVALID, "this is a %s file, which takes no key", format->name);
    return check_options(source);
}

/* Whether the file, in the format of its name, has all that follows the path as a key. */
static bool holds_key_as_written(const spmx_source *source) {
    const spmx_format *format = source->address.format;
    spmx_source probe = {.mesh = source->mesh, .address = source->address, .declared = source->declared};
    bool holds = spmx_file_options_parse(NULL, &probe.file_options) == SPMX_OK &&
                 spmx_file_open_local(probe.address.path, &probe.file) == SPMX_OK &&
                 format->holds_key(&probe);
    if (probe.state)
        format->close(&probe);
    spmx_file_close(&probe.file);
    spmx_pool_release(&probe.pool);
    return holds;
}

static spmx_status take_file_options(spmx_source *source) {
    spmx_address *address = &source->address;
    const char *text = address->options;
    SPMX_TRY(spmx_check_same(source->mesh, text ? XXH3_64bits(text, strlen(text)) : 0, "an option"));
    if (text) {
        bool is_key = source->mesh->rank == 0 && address->format && address->format->holds_key &&
                      holds_key_as_written(source);
        SPMX_TRY(spmx_broadcast(source->mesh, &is_key, sizeof is_key, 0));
        address->options = is_key ? NULL : text;
    }
    SPMX_TRY(spmx_address_take_options(address, &source->pool, &source->file_options));
    return check_options(source);
}

static spmx_status open_file(spmx_source *source) {
    SPMX_TRY(take_file_options(source));
    const spmx_format *format = source->address.format;
    SPMX_TRY(spmx_file_open(source->mesh, source->address.path, &source->file));
    if (format->release_index)
        SPMX_TRY(spmx_catalog_open(source->options.catalogs, source->mesh, format->release_index,
                                   &source->file, &source->catalog));
    return spmx_file_compare(source->mesh, source->catalog ? &source->catalog->file : &source->file);
}

static spmx_status open_source(spmx_source *source, const spmx_type *declared) {
    spmx_source_options *options = &source->options;
    if (declared) {
        spmx_type *copy = NULL;
        SPMX_TRY(SPMX_POOL_NEW(&source->pool, copy, 1));
        *copy = (spmx_type){.dtype = declared->dtype, .sparse = declared->sparse, .rank = declared->rank};
        SPMX_TRY(spmx_type_check(copy));
        *copy = *declared;
        source->declared = copy;
    }
    if (options->missing)
        SPMX_TRY(
            spmx_pool_copy(&source->pool, &options->missing, options->missing, strlen(options->missing)));
    for (int d = 0; d < SPMX_MAX_RANK; d++)
        source->stored.claims[d] = SPMX_SIZE_EXACT;
    if (source->address.options || (source->address.path && !source->address.format->is_folder))
        SPMX_TRY(open_file(source));
    if (options->wants_labels && !source->file_options.renumber)
        return spmx_fail(SPMX_INVALID, "only an edge list with renumber=true has labels to write");
    SPMX_TRY(source->address.format->open(source));
    return fit_declaration(source);
}

spmx_status spmx_source_open(spmx_mesh *mesh, const char *text, const spmx_type *declared,
                             const spmx_source_options *options, spmx_source **source) {
    spmx_source *opened = *source = NULL;
    SPMX_TRY(spmx_agree(mesh, SPMX_OK));
    SPMX_TRY(spmx_fail_at(SPMX_NEW(opened, 1), "%s", text));
    opened->mesh = mesh;
    if (options)
        opened->options = *options;
    spmx_status status = spmx_fail_at(spmx_address_parse(text, &opened->pool, &opened->address), "%s", text);
    if (status == SPMX_OK)
        status = name_place(opened, open_source(opened, declared));
    if (status == SPMX_OK)
        *source = opened;
    else
        spmx_source_close(opened);
    return status;
}

const spmx_source_shape *spmx_source_shape_of(const spmx_source *source) {
    return &source->shape;
}

void spmx_source_progress(const spmx_source *source, double fraction) {
    const spmx_address *address = &source->address;
    if (source->options.progress)
        source->options.progress(source->options.listener,
                                 address->path ? address->path : address->format->name, fraction);
}

static spmx_status load_dense_as_sparse(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                                        spmx_tensor **tensor) {
    spmx_type dense_type = *type;
    dense_type.sparse = false;
    spmx_layout spread = spmx_layout_spread(source->mesh, &dense_type);
    spmx_tensor *dense = NULL;
    spmx_scratch scratch = {0};
    spmx_entries entries;
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(source->address.format->load(source, &dense_type, &spread, &dense));
    SPMX_TRY_DONE(spmx_convert_to_entries(&dense->block, &scratch, &entries));
    status = spmx_tensor_assemble(source->mesh, type, layout, &entries, SPMX_REPEATS_BY_DTYPE, tensor);
done:
    spmx_tensor_release(dense);
    spmx_scratch_release(&scratch);
    return status;
}

/* An [n, 1] block whose second dimension is whole has the memory of an [n] block. */
static spmx_status load_column(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                               spmx_tensor **tensor) {
    spmx_type matrix = {.dtype = type->dtype, .rank = 2, .shape = {type->shape[0], 1}};
    spmx_layout by_rows = {.dim = {layout->dim[0]}};
    SPMX_TRY(source->address.format->load(source, &matrix, &by_rows, tensor));
    (*tensor)->type = *type;
    (*tensor)->block.rank = 1;
    (*tensor)->block.extent[1] = 0;
    return SPMX_OK;
}

static spmx_status check_claims(const spmx_source *source, const spmx_type *type) {
    const spmx_source_shape *shape = &source->shape;
    bool met = !source->outgrown && type->dtype == shape->type.dtype && type->sparse == shape->type.sparse &&
               type->rank == shape->type.rank;
    for (int d = 0; met && d < type->rank; d++)
        met = shape->claims[d] == SPMX_SIZE_FREE || type->shape[d] == shape->type.shape[d] ||
              (shape->claims[d] == SPMX_SIZE_AT_LEAST && type->shape[d] > shape->type.shape[d]);
    if (met)
        return SPMX_OK;
    return spmx_fail(SPMX_INVALID, "this holds %s%s, which does not fit %s",
                     spmx_type_text(&shape->type).text, source->outgrown ? " or more" : "",
                     spmx_type_text(type).text);
}

static spmx_status load(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                        spmx_tensor **tensor) {
    SPMX_TRY(spmx_agree(source->mesh, SPMX_OK));
    SPMX_TRY(check_claims(source, type));
    spmx_layout spread = spmx_layout_spread(source->mesh, type);
    if (!layout && !type->sparse)
        layout = &spread;
    if (type->sparse && !source->stored.type.sparse)
        return load_dense_as_sparse(source, type, layout, tensor);
    if (type->rank != source->stored.type.rank)
        return load_column(source, type, layout, tensor);
    return source->address.format->load(source, type, layout, tensor);
}

spmx_status spmx_source_load(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                             spmx_tensor **tensor) {
    *tensor = NULL;
    spmx_status status = name_place(source, load(source, type, layout, tensor));
    if (status != SPMX_OK) {
        spmx_tensor_release(*tensor);
        *tensor = NULL;
    }
    return status;
}

static spmx_status try_streaming(spmx_source *source, const spmx_type *type) {
    const spmx_format *format = source->address.format;
    SPMX_TRY(spmx_agree(source->mesh, SPMX_OK));
    SPMX_TRY(check_claims(source, type));
    return !source->rows.read && format->open_rows ? format->open_rows(source, type) : SPMX_OK;
}

spmx_status spmx_source_open_rows(spmx_source *source, const spmx_type *type) {
    SPMX_TRY(name_place(source, try_streaming(source, type)));
    source->rows.access.repeats = source->repeats;
    return source->rows.read ? SPMX_OK : spmx_held_rows_open(source, type);
}

const spmx_row_access *spmx_source_row_access(const spmx_source *source) {
    return &source->rows.access;
}

spmx_status spmx_source_read_row(spmx_source *source, int64_t row, spmx_entries *values) {
    spmx_status status = source->rows.read(source->rows.state, row, values);
    return status == SPMX_OK ? status : name_place(source, status);
}

void spmx_source_close(spmx_source *source) {
    if (!source)
        return;
    if (source->rows.release)
        source->rows.release(source->rows.state);
    if (source->state && source->address.format->close)
        source->address.format->close(source);
    if (source->catalog)
        spmx_catalog_close(source->catalog);
    else
        spmx_file_close(&source->file);
    spmx_pool_release(&source->pool);
    spmx_free(source);
}

spmx_status spmx_source_exists(spmx_mesh *mesh, const char *text, bool *exists) {
    spmx_pool pool = {0};
    spmx_address address;
    spmx_status status = spmx_address_parse(text, &pool, &address);
    if (status == SPMX_OK && address.path)
        spmx_disk_refresh(address.path);
    /* The file counts as existing if any rank has it. Opening it then reports the ranks that do not. */
    int64_t found =
        status == SPMX_OK && (!address.path || access(address.path, F_OK) == 0 || errno != ENOENT);
    spmx_pool_release(&pool);
    if (status == SPMX_OK)
        status = spmx_reduce(mesh, &found, 1, SPMX_REDUCE_MAX);
    *exists = found;
    return spmx_fail_at(status, "%s", text);
}
