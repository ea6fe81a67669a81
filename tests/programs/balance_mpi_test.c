/* Where the entries go when a program states no layouts. */
#include "runtime/instance.h"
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

/* Entry e is at row `first + e % rows` and column e, and is 1. Rank 0 brings them all. */
static spmx_tensor *band(spmx_context *context, int64_t size, int64_t first, int64_t rows, int64_t entries) {
    int64_t *coords = NULL, count = world->rank ? 0 : entries;
    double *values = NULL;
    spmx_tensor *tensor = NULL;
    assert_ok(SPMX_NEW(coords, 2 * count));
    assert_ok(SPMX_NEW(values, count));
    for (int64_t e = 0; e < count; e++) {
        coords[2 * e] = first + e % rows;
        coords[2 * e + 1] = e;
        values[e] = 1;
    }
    assert_ok(spmx_tensor_from_coo(context, &(spmx_type){SPMX_F64, true, 2, {size, 1 << 20}}, count, coords,
                                   values, NULL, &tensor));
    spmx_free(coords);
    spmx_free(values);
    return tensor;
}

static void rows_are_weighed_as_well_as_entries(void **state) {
    (void)state;
    enum { ROWS = 2000000, MANY = 400000 };
    spmx_context *context = NULL;
    assert_ok(spmx_context_create(MPI_COMM_WORLD, NULL, &context));
    spmx_tensor *few = band(context, ROWS, 0, 1000, 1000), *many = band(context, ROWS, 0, 1000, MANY);
    assert_in_range(few->block.extent[0] * world->size, ROWS - ROWS / 10, ROWS + ROWS / 10);
    assert_in_range(many->block.extent[0] * world->size, 0, 2.1 * ROWS);
    assert_in_range(many->block.count * world->size, 0, 2.1 * MANY);
    spmx_tensor_release(few);
    spmx_tensor_release(many);
    spmx_context_destroy(context);
}

/* Runs on a batch whose entries start at row `first`, and says whether that took a new plan. */
static bool plans_for(spmx_instance *instance, int64_t first, int64_t entries, int runs) {
    enum { ROWS = 400, FILLED = 50 };
    double planning = instance->compile_seconds;
    spmx_tensor *batch = band(instance->function->context, ROWS, first, FILLED, entries);
    assert_ok(spmx_instance_set(instance, 0, batch));
    spmx_tensor_release(batch);
    for (int run = 0; run < runs; run++) {
        const spmx_tensor *sums = NULL;
        assert_ok(spmx_instance_run(instance));
        assert_ok(spmx_instance_result(instance, 0, &sums));
        for (int64_t i = 0, row = sums->block.offset[0]; i < sums->block.count; i++, row++)
            assert_int_equal(((const double *)sums->block.values)[i],
                             row >= first && row < first + FILLED ? entries / FILLED : 0);
    }
    return instance->compile_seconds != planning;
}

static void skewed_batches_stop_being_planned_for(void **state) {
    (void)state;
    const char *text = "input a: sparse f64[400, 1048576]\ny = reduce_sum(a, axis=1)\noutput y";
    spmx_context *context = NULL;
    spmx_graph *graph = NULL;
    spmx_function *function = NULL;
    spmx_instance *instance = NULL;
    assert_ok(spmx_context_create(MPI_COMM_WORLD, NULL, &context));
    assert_ok(spmx_graph_parse(text, strlen(text), NULL, &graph));
    assert_ok(spmx_compile(context, graph, NULL, &function));
    assert_ok(spmx_instance_create(function, NULL, &instance));
    int plans = 0;
    for (int batch = 0; batch < 30; batch++)
        plans += plans_for(instance, 5 * (int64_t)batch, 5000, 2);
    assert_in_range(plans, 0, SPMX_KEPT_PLANS - 1);
    /* A batch that stays gets its own plan, and so does one that would swamp a rank under any of the old
     * cuts. */
    assert_int_equal(plans_for(instance, 200, 5000, 12), world->size > 1);
    assert_int_equal(plans_for(instance, 350, 400000, 1), world->size > 2);
    spmx_instance_destroy(instance);
    spmx_function_destroy(function);
    spmx_graph_destroy(graph);
    spmx_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_unshuffled_graph_is_spread_evenly),
                                       cmocka_unit_test(rows_are_weighed_as_well_as_entries),
                                       cmocka_unit_test(skewed_batches_stop_being_planned_for)};
    return run_on_ranks(tests);
}
