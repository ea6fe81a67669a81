#include "tests/fuzz/reader.h"

#include "io/format.h"
#include "io/stream/packed_rows.h"

#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_ZEROS = 1 << 16, MOST_ROWS = 1 << 12 };

/* A job of one rank needs no MPI, whose own leaks only the slow unwinder can tell from ours. */
static void broadcast_alone(spmx_transport *transport, void *data, int bytes, int root) {
    (void)transport, (void)data, (void)bytes, (void)root;
}

static void gather_alone(spmx_transport *transport, const void *mine, void *all, int bytes) {
    (void)transport;
    memmove(all, mine, (size_t)bytes);
}

static const spmx_transport_ops alone = {.broadcast = broadcast_alone, .gather_all = gather_alone};
static spmx_mesh *const mesh = &(spmx_mesh){.transport = &(spmx_transport){.ops = &alone, .size = 1},
                                            .size = 1,
                                            .axis_count = 1,
                                            .axes = {{"x", 1, 1}},
                                            .largest_message = 1 << 30};
static char folder[PATH_MAX];
static const reading *all_readings;

static void require(bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "%s; last message: %s\n", what, spmx_error_message());
    abort();
}

static spmx_label path_of(const reading *r) {
    spmx_label path = {""};
    spmx_label_add(&path, "%s/%.*s", folder, (int)strcspn(r->source, ":"), r->source);
    return path;
}

static void remove_names(void) {
    for (const reading *r = all_readings; r->source; r++)
        unlink(path_of(r).text);
    rmdir(folder);
}

/* A file in memory, under the name of every reading. */
static int make_file(const reading *readings) {
    spmx_label target = {""};
    int descriptor = memfd_create("input", 0);
    snprintf(folder, sizeof folder, "%s/spmx-fuzz-XXXXXX", P_tmpdir);
    require(descriptor >= 0 && mkdtemp(folder), "no file");
    spmx_label_add(&target, "/proc/self/fd/%d", descriptor);
    for (const reading *r = all_readings = readings; r->source; r++)
        require(access(path_of(r).text, F_OK) == 0 || symlink(target.text, path_of(r).text) == 0, "no name");
    atexit(remove_names);
    return descriptor;
}

static void check_row(const spmx_tensor *tensor, int64_t row) {
    const spmx_block *block = &tensor->block;
    int leading = block->rank - 1, order = row == 0;
    const int64_t *coords = block->row_coords + row * leading;
    for (int d = 0; d < leading; d++) {
        require(coords[d] >= 0 && coords[d] < tensor->type.shape[d], "a row lies outside the shape");
        order = order ? order : (coords[d] > coords[d - leading]) - (coords[d] < coords[d - leading]);
    }
    require(order > 0 && block->row_start[row] < block->row_start[row + 1],
            "a row is out of order, or empty");
    for (int64_t e = block->row_start[row], last = -1; e < block->row_start[row + 1];
         last = block->columns[e++])
        require(block->columns[e] > last && block->columns[e] < tensor->type.shape[leading],
                "a column is out of order, or outside the shape");
}

static void check_tensor(const spmx_tensor *tensor) {
    const spmx_block *block = &tensor->block;
    for (int64_t row = 0; block->sparse && row < block->rows; row++)
        check_row(tensor, row);
    require(block->count == (!block->sparse ? spmx_product(tensor->type.shape, tensor->type.rank)
                             : block->rows  ? block->row_start[block->rows]
                                            : 0),
            "the count is wrong");
}

/* A few entries may rightly ask for any number of zeros. What is stored dense must be in the file. */
static bool asks_for_many_zeros(const spmx_source *source) {
    const spmx_type *type = &source->shape.type;
    bool lists_entries = source->stored.type.sparse || source->stored.claims[0] == SPMX_SIZE_AT_LEAST;
    return lists_entries && !type->sparse && spmx_product(type->shape, type->rank) > MOST_ZEROS;
}

static void check_failure(const reading *r, spmx_status status) {
    require(status != SPMX_NO_MEMORY, "a small file asks for much memory");
    require(status == SPMX_OK || strstr(spmx_error_message(), path_of(r).text), "a failure has no place");
}

static void check_warning(void *r, const char *message) {
    require(strstr(message, path_of(r).text), "a warning has no place");
}

static spmx_status open_source(const reading *r, bool by_rows, spmx_source **source) {
    spmx_label text = {""};
    spmx_label_add(&text, "%s/%s", folder, r->source);
    spmx_source_options options = {.missing = r->missing,
                                   .warn = check_warning,
                                   .listener = (void *)r,
                                   .by_rows = by_rows,
                                   .keeps_integers = !r->declared};
    return spmx_source_open(mesh, text.text, r->declared, &options, source);
}

/* Reads the second half of the rows first, so that the reader has to go both forward and back. */
static spmx_status pack_rows(spmx_source *source, const spmx_type *type, spmx_packing *packing,
                             int64_t *starts) {
    SPMX_TRY(spmx_source_open_rows(source, type));
    for (int64_t i = 0; i < type->shape[0]; i++) {
        int64_t row = (i + type->shape[0] / 2) % type->shape[0];
        spmx_entries values;
        starts[row] = packing->size;
        SPMX_TRY(spmx_source_read_row(source, row, &values));
        SPMX_TRY(spmx_row_pack(&values, type->rank, packing));
    }
    return spmx_packing_extend(packing, 0, &(char *){NULL});
}

/* Makes one batch of all rows. `*tensor` stays NULL if there are none, or too many. */
static spmx_status stream(const reading *r, spmx_tensor **tensor) {
    static int64_t starts[MOST_ROWS];
    static const char *rows[MOST_ROWS];
    spmx_source *source = NULL;
    spmx_packing packing = {0};
    spmx_scratch scratch = {0};
    spmx_status status = open_source(r, true, &source);
    spmx_type type = source ? source->shape.type : (spmx_type){0};
    if (type.shape[0] > 0 && type.shape[0] <= MOST_ROWS && !asks_for_many_zeros(source))
        status = pack_rows(source, &type, &packing, starts);
    check_failure(r, status = spmx_conclude(mesh, status));
    if (status == SPMX_OK && packing.bytes.data) {
        for (int64_t row = 0; row < type.shape[0]; row++)
            rows[row] = (const char *)packing.bytes.data + starts[row];
        require(spmx_tensor_outline(mesh, &type, &(spmx_layout){0}, tensor) == SPMX_OK, "no batch");
        status = spmx_rows_unpack(rows, spmx_source_row_access(source), &(*tensor)->block, &scratch);
    }
    spmx_source_close(source);
    spmx_buffer_release(&packing.bytes);
    spmx_scratch_release(&scratch);
    return status;
}

static bool same_values(const spmx_block *a, const spmx_block *b) {
    if (a->dtype != SPMX_STR)
        return !a->count || memcmp(a->values, b->values, (size_t)a->count * spmx_dtype_size(a->dtype)) == 0;
    for (const spmx_string *x = a->values, *y = b->values; x < (const spmx_string *)a->values + a->count;
         x++, y++)
        if (x->size != y->size || (x->size && memcmp(x->bytes, y->bytes, (size_t)x->size) != 0))
            return false;
    return true;
}

static void check_stream(const reading *r, spmx_status loading, const spmx_tensor *loaded) {
    spmx_tensor *streamed = NULL;
    spmx_status status = stream(r, &streamed);
    require(status == SPMX_OK || !loaded, "what loads does not stream");
    require(status != SPMX_OK || !streamed || loading == SPMX_OK, "what streams does not load");
    if (streamed && loaded)
        require(spmx_same_type(&streamed->type, &loaded->type) &&
                    streamed->block.count == loaded->block.count &&
                    (!loaded->type.sparse || spmx_block_same_pattern(&streamed->block, &loaded->block)) &&
                    same_values(&streamed->block, &loaded->block),
                "streaming gives another tensor");
    spmx_tensor_release(streamed);
}

static void read_one_way(const reading *r) {
    spmx_source *source = NULL;
    spmx_tensor *tensor = NULL;
    int64_t before = spmx_memory_in_use();
    spmx_status status = open_source(r, false, &source);
    for (int d = 0; status == SPMX_OK && d < source->shape.type.rank; d++)
        spmx_source_sets_size(source, d);
    if (status == SPMX_OK && !asks_for_many_zeros(source))
        status = spmx_source_load(source, &source->shape.type, NULL, &tensor);
    spmx_source_close(source);
    check_failure(r, status = spmx_conclude(mesh, status));
    if (tensor)
        check_tensor(tensor);
    if (r->declared && r->declared->rank > 0)
        check_stream(r, status, tensor);
    spmx_tensor_release(tensor);
    require(spmx_memory_in_use() == before, "memory is left");
}

int read_every_way(const uint8_t *data, size_t size, const reading *readings) {
    static int descriptor;
    static locale_t utf8; /* held, so that the C library does not load it again for every reading */
    if (!all_readings)
        descriptor = make_file(readings);
    utf8 = utf8 ? utf8 : newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    require(ftruncate(descriptor, (off_t)size) == 0 && pwrite(descriptor, data, size, 0) == (ssize_t)size,
            "cannot write the input");
    for (const reading *r = readings; r->source; r++)
        read_one_way(r);
    return 0;
}
