/* The survey of what the ranks run on, for nodes and processors that this machine does not have. */
#include "mesh/simulated.h"
#include "runtime/platform.h"
#include "tests/support/test.h"

#include <string.h>

enum { RANKS = 14 };

/* The size of each rank's node. Thirds and sevenths are not exact in binary. */
static const int64_t node_sizes[RANKS] = {3, 7, 3, 7, 3, 7, 1, 7, 7, 7, 7, 3, 3, 3};

static void count_neighbours(spmx_transport *transport, int64_t *values, int count) {
    for (int i = 0; i < count; i++)
        values[i] *= node_sizes[transport->rank];
}

static spmx_status survey(void *context, spmx_mesh *mesh) {
    const spmx_transport_ops *real = mesh->transport->ops;
    spmx_transport_ops uneven = *real;
    spmx_pool pool = {0};
    spmx_platform platform = {0};
    uneven.sum_on_node = count_neighbours;
    mesh->transport->ops = &uneven;
    spmx_status status = spmx_platform_survey(mesh, &pool, &platform);
    mesh->transport->ops = real;
    ((int *)context)[mesh->rank] = platform.nodes;
    spmx_pool_release(&pool);
    return status;
}

static void uneven_nodes_are_counted(void **state) {
    (void)state;
    int nodes[RANKS] = {0};
    assert_ok(spmx_mesh_simulate(RANKS, survey, nodes));
    for (int rank = 0; rank < RANKS; rank++)
        assert_int_equal(nodes[rank], 4);
}

static spmx_label name_in(const char *cpuinfo) {
    FILE *file = fmemopen((void *)cpuinfo, strlen(cpuinfo), "r");
    spmx_label name = spmx_processor_name(file, "aarch64");
    fclose(file);
    return name;
}

static void processors_are_named(void **state) {
    (void)state;
    assert_string_equal(name_in("model\t: 85\nmodel name\t:  Xeon\xae  E5: v4 \nmodel name\t: other\n").text,
                        "Xeon E5: v4");
    assert_string_equal(name_in("processor\t: 0\n\nCPU implementer\t: 0x41\nCPU part\t: 0xd40\n").text,
                        "aarch64 (implementer 0x41, part 0xd40)");
    assert_string_equal(name_in("model name").text, "aarch64");
    assert_string_equal(spmx_processor_name(NULL, "ppc64le").text, "ppc64le");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(uneven_nodes_are_counted),
                                       cmocka_unit_test(processors_are_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
