#include "tests/support/folder.h"

#include "io/save.h"
#include "io/source.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char home[PATH_MAX], folder[PATH_MAX];
static int64_t memory_before, largest_message;

void wait_for_ranks(void) {
    assert_ok(spmx_agree(world, SPMX_OK));
}

int enter_folder(void **state) {
    (void)state;
    snprintf(folder, sizeof folder, "%s/spmx-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    assert_true(world->rank != 0 || mkdtemp(folder));
    assert_ok(spmx_broadcast(world, folder, sizeof folder, 0));
    assert_ok(spmx_mesh_shape(world, "x=*"));
    memory_before = spmx_memory_in_use();
    largest_message = world->largest_message;
    return !getcwd(home, sizeof home) || chdir(folder) != 0;
}

static int remove_one(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind, (void)place;
    return remove(path);
}

int leave_folder(void **state) {
    (void)state;
    world->largest_message = largest_message;
    assert_int_equal(spmx_memory_in_use(), memory_before);
    wait_for_ranks();
    return chdir(home) != 0 || (world->rank == 0 && nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS) != 0);
}

void put_file(const char *path, const void *bytes, size_t size) {
    wait_for_ranks();
    if (world->rank == 0) {
        FILE *file = fopen(path, "wb");
        assert_true(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
    }
    wait_for_ranks();
}

char *get_file(const char *path, size_t *size) {
    struct stat about;
    wait_for_ranks();
    assert_int_equal(stat(path, &about), 0);
    *size = (size_t)about.st_size;
    char *bytes = calloc(*size + 1, 1);
    FILE *file = fopen(path, "rb");
    assert_true(bytes && file && fread(bytes, 1, *size, file) == *size && fclose(file) == 0);
    wait_for_ranks();
    return bytes;
}

int count_files(const char *path) {
    wait_for_ranks();
    DIR *listing = opendir(path);
    int count = -2; /* . and .. */
    assert_non_null(listing);
    while (readdir(listing))
        count++;
    closedir(listing);
    wait_for_ranks();
    return count;
}

int64_t value_at(const int64_t *coords, int rank, int64_t salt) {
    uint64_t seed = (uint64_t)salt;
    for (int d = 0; d < rank; d++)
        seed = random_bits(&seed) + (uint64_t)coords[d];
    return random_below(&seed, 127);
}

spmx_tensor *known_tensor(const spmx_type *type, const spmx_layout *layout, int64_t salt) {
    spmx_tensor *tensor = NULL;
    assert_ok(spmx_tensor_allocate(world, type, layout, &tensor));
    spmx_box box = spmx_block_box(&tensor->block), at = box;
    for (int64_t i = 0; i < tensor->block.count; i++, spmx_box_next(&box, at.offset))
        spmx_store_integer(type->dtype, tensor->block.values, i, value_at(at.offset, type->rank, salt));
    return tensor;
}

bool is_known_tensor(const spmx_tensor *tensor, int64_t salt) {
    const spmx_block *block = &tensor->block;
    spmx_box box = spmx_block_box(block), at = box;
    for (int64_t i = 0; i < block->count; i++, spmx_box_next(&box, at.offset))
        if (spmx_load_real(block->dtype, block->values, i) != (double)value_at(at.offset, block->rank, salt))
            return false;
    return true;
}

spmx_type random_dense_type(uint64_t *seed) {
    spmx_type type = {.dtype = (spmx_dtype)random_below(seed, SPMX_STR), .rank = (int)random_below(seed, 5)};
    for (int d = 0; d < type.rank; d++)
        type.shape[d] = random_below(seed, type.rank < 3 ? 40 : 9);
    return type;
}

spmx_status load_source(const char *text, const spmx_type *type, const spmx_layout *layout,
                        spmx_tensor **tensor) {
    spmx_source *source = NULL;
    *tensor = NULL;
    spmx_status status = spmx_source_open(world, text, type, NULL, &source);
    if (status == SPMX_OK)
        status = spmx_source_load(source, type ? type : &spmx_source_shape_of(source)->type, layout, tensor);
    spmx_source_close(source);
    status = spmx_conclude(world, status);
    if (status != SPMX_OK) {
        spmx_tensor_release(*tensor);
        *tensor = NULL;
    }
    return status;
}

spmx_status save_tensor(spmx_tensor *tensor, const char *target) {
    return spmx_conclude(world, spmx_save(world, &(spmx_output){tensor, target, "y"}, 1));
}
