#include "tests/support/ranks.h"

#include <stdio.h>
#include <stdlib.h>

spmx_mesh *world;
bool keeps_memory;

int run_tests_on_ranks(const char *name, const struct CMUnitTest *tests, size_t count) {
    /* A rank that went on to the next test alone would leave the others waiting. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    if (spmx_mesh_open_mpi(MPI_COMM_WORLD, true, &world) != SPMX_OK)
        return 1;
    if (world->rank != 0 && !freopen("/dev/null", "w", stdout))
        return 1;
    int failed = _cmocka_run_group_tests(name, tests, count, NULL, NULL);
    spmx_mesh_close(world);
    bool leaks = !keeps_memory && spmx_memory_in_use();
    if (leaks)
        fprintf(stderr, "%" PRId64 " bytes have leaked\n", spmx_memory_in_use());
    return failed || leaks;
}

static int random_divisor(uint64_t *seed, int number) {
    int divisor = 1 + (int)random_below(seed, number);
    while (number % divisor)
        divisor--;
    return divisor;
}

void random_mesh(uint64_t *seed, spmx_mesh *mesh) {
    int x = random_divisor(seed, mesh->size), y = random_divisor(seed, mesh->size / x);
    char text[64];
    snprintf(text, sizeof text, "x=%d,y=%d,z=*", x, y);
    assert_ok(spmx_mesh_shape(mesh, text));
}

static int ascending(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

spmx_layout random_layout(uint64_t *seed, const spmx_mesh *mesh, const spmx_type *type, spmx_pool *pool) {
    spmx_layout layout = {0};
    int64_t first_axis = random_below(seed, mesh->axis_count);
    for (int i = 0; i < mesh->axis_count && type->rank; i++) {
        int axis = (int)((first_axis + i) % mesh->axis_count);
        spmx_split *split = &layout.dim[random_below(seed, type->rank)];
        if (mesh->axes[axis].size > 1 && random_below(seed, 5))
            split->axes[split->count++] = (uint8_t)axis;
    }
    for (int d = 0; d < type->rank; d++) {
        int parts = spmx_split_parts(mesh, &layout.dim[d]);
        int64_t *bounds = NULL;
        if (parts == 1 || random_below(seed, 2))
            continue;
        assert_ok(SPMX_POOL_NEW(pool, bounds, parts + 1));
        for (int part = 1; part < parts; part++)
            bounds[part] = random_below(seed, type->shape[d] + 1);
        bounds[parts] = type->shape[d];
        qsort(bounds, (size_t)parts, sizeof *bounds, ascending);
        layout.dim[d].bounds = bounds;
    }
    return layout;
}
