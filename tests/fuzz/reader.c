#include "tests/fuzz/reader.h"

#include "io/format.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_ZEROS = 1 << 16 };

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

static void read_one_way(const reading *r) {
    spmx_label text = {""};
    spmx_source *source = NULL;
    spmx_tensor *tensor = NULL;
    int64_t before = spmx_memory_in_use();
    spmx_label_add(&text, "%s/%s", folder, r->source);
    spmx_status status = spmx_source_open(mesh, text.text, r->declared,
                                          &(spmx_source_options){.missing = r->missing}, &source);
    if (status == SPMX_OK && !asks_for_many_zeros(source))
        status = spmx_source_load(source, &source->shape.type, NULL, &tensor);
    spmx_source_close(source);
    status = spmx_conclude(mesh, status);
    require(status != SPMX_NO_MEMORY, "a small file asks for much memory");
    require(status == SPMX_OK || strstr(spmx_error_message(), path_of(r).text), "a failure has no place");
    if (tensor)
        check_tensor(tensor);
    spmx_tensor_release(tensor);
    require(spmx_memory_in_use() == before, "memory is left");
}

int read_every_way(const uint8_t *data, size_t size, const reading *readings) {
    static int descriptor;
    if (!all_readings)
        descriptor = make_file(readings);
    require(ftruncate(descriptor, (off_t)size) == 0 && pwrite(descriptor, data, size, 0) == (ssize_t)size,
            "cannot write the input");
    for (const reading *r = readings; r->source; r++)
        read_one_way(r);
    return 0;
}
