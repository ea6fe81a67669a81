/* Where the entries go when a program states no layouts. */
#include "spmx/spmx.h"
#include "tests/support/ranks.h"

#include <stdio.h>

static void assert_even(spmx_instance *instance, int result) {
    const spmx_tensor *tensor = NULL;
    int64_t total = 0;
    assert_ok(spmx_instance_result(instance, result, &tensor));
    assert_ok(spmx_tensor_count(tensor, &total));
    assert_true(total > 100000);
    assert_in_range(spmx_tensor_block(tensor)->count * world->size, total - total / 10, total + total / 10);
}

/* Cut evenly by rows over 4 ranks, this graph would have over half of its entries on the first. */
static void check_unshuffled_graph(const char *role) {
    char text[512];
    snprintf(text, sizeof text,
             "%s a: sparse f32[16384, 16384]\n"
             "input b: f32[16384, 8]\n"
             "scores = a * (b @ transpose(b))\n"
             "weights = sparse_softmax(scores)\n"
             "y = weights @ (a @ b)\n"
             "output a, scores, weights, y",
             role);
    const spmx_binding bindings[] = {{"a", .source = "rmat:shuffle=false"}, {"b", .source = "random:"}};
    spmx_compile_options options = {sizeof options, bindings, 2, .no_densify = true};
    spmx_context *context = NULL;
    spmx_graph *graph = NULL;
    spmx_function *function = NULL;
    spmx_instance *instance = NULL;
    assert_ok(spmx_context_create(MPI_COMM_WORLD, NULL, &context));
    assert_ok(spmx_graph_parse(text, strlen(text), NULL, &graph));
    assert_ok(spmx_compile(context, graph, &options, &function));
    assert_ok(spmx_instance_create(function, NULL, &instance));
    assert_ok(spmx_instance_run(instance));
    for (int result = 0; result < 3; result++)
        assert_even(instance, result);
    spmx_instance_destroy(instance);
    spmx_function_destroy(function);
    spmx_graph_destroy(graph);
    spmx_context_destroy(context);
}

static void an_unshuffled_graph_is_spread_evenly(void **state) {
    (void)state;
    check_unshuffled_graph("const");
    check_unshuffled_graph("input");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_unshuffled_graph_is_spread_evenly)};
    return run_on_ranks(tests);
}
