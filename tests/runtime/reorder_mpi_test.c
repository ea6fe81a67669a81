/* Each call on variables and results gives the same for a function that is reordered as for one that is not.
 * The values are small integers, so sums are exact in any order. */
#include "runtime/function.h"
#include "runtime/variable.h"
#include "tests/runtime/client.h"

enum { N = 53, TWINS = 2 };

static const char stepping[] = "const a: sparse f64[n, n]\n"
                               "var h: f64[n, w]\n"
                               "y = a @ h\n"
                               "update h = floormod(y, 7)\n"
                               "output y, h\n";

static program open_stepping(const char *text, spmx_reorder reorder, bool lazy) {
    spmx_tensor *a = known_matrix(SPARSE(N, N), 1, "x, _"), *h = known_matrix(MATRIX(N, 3), 2, "x, _");
    spmx_binding bindings[] = {{"a", .tensor = a}, {"h", .tensor = h}};
    spmx_graph *graph = NULL;
    program p = {0};
    assert_ok(spmx_graph_parse(text, strlen(text), "stepping", &graph));
    assert_ok(spmx_compile(context, graph,
                           OPTIONS(compile, bindings, 2, .reorder = reorder, .lazy_results = lazy),
                           &p.function));
    assert_ok(spmx_instance_create(p.function, NULL, &p.instance));
    assert_int_equal(p.function->order_count, reorder == SPMX_REORDER_ALWAYS);
    spmx_graph_destroy(graph);
    spmx_tensor_release(a);
    spmx_tensor_release(h);
    return p;
}

static void assert_same(const spmx_tensor *got, const spmx_tensor *wanted) {
    spmx_tensor *whole = NULL;
    assert_ok(spmx_tensor_copy(wanted, OPTIONS(tensor, .layout = "_, _"), &whole));
    assert_elements(got, element_of(spmx_tensor_block(whole), i, j));
    spmx_tensor_release(whole);
}

static void run_and_compare(const program *twins) {
    const spmx_port *port = NULL;
    for (int t = 0; t < TWINS; t++)
        assert_ok(spmx_instance_run(twins[t].instance));
    for (int r = 0; r < spmx_function_count(twins->function, SPMX_RESULT); r++) {
        const spmx_block *block = spmx_tensor_block(result_of(twins[1], r));
        assert_same(result_of(twins[1], r), result_of(twins[0], r));
        assert_ok(spmx_function_port(twins[1].function, SPMX_RESULT, r, &port));
        assert_int_equal(port->offset[0], block->offset[0]);
        assert_int_equal(port->extent[0], block->extent[0]);
    }
}

static void check_calls(bool lazy) {
    program twins[TWINS] = {open_stepping(stepping, SPMX_REORDER_NEVER, false),
                            open_stepping(stepping, SPMX_REORDER_ALWAYS, lazy)},
            readers[TWINS];
    spmx_variable *h[TWINS];
    spmx_tensor *read[TWINS], *amount = known_matrix(MATRIX(N, 3), 5, "_, x"),
                              *wider = known_matrix(MATRIX(N, 5), 6, "x, _");
    for (int t = 0; t < TWINS; t++)
        assert_ok(spmx_function_variable(twins[t].function, 0, &h[t]));
    assert_int_equal(spmx_is_reordered(&spmx_variable_tensor(h[1])->ordering), lazy);
    assert_same(result_of(twins[1], 1), result_of(twins[0], 1));
    run_and_compare(twins);
    for (int t = 0; t < TWINS; t++)
        assert_ok(spmx_variable_read(h[t], &read[t]));
    run_and_compare(twins);
    assert_same(read[1], read[0]);
    for (int t = 0; t < TWINS; t++)
        assert_ok(spmx_variable_add(h[t], amount));
    run_and_compare(twins);
    for (int t = 0; t < TWINS; t++)
        readers[t] = open_program("var h: f64[n, w]\nupdate h += 1\ny = 2 * h\noutput y",
                                  BINDINGS({"h", .variable = h[t]}));
    for (int round = 0; round < 2; round++) {
        run_and_compare(readers);
        run_and_compare(twins);
    }
    for (int t = 0; t < TWINS; t++)
        assert_ok(spmx_variable_assign(h[t], wider, false));
    run_and_compare(twins);
    for (int t = 0; t < TWINS; t++) {
        spmx_tensor_release(read[t]);
        close_program(readers[t]);
        close_program(twins[t]);
    }
    spmx_tensor_release(amount);
    spmx_tensor_release(wider);
}

static void results_in_every_run(void **state) {
    (void)state;
    check_calls(false);
}

static void results_when_asked(void **state) {
    (void)state;
    check_calls(true);
}

/* The slot has one number for each row, so it keeps its shape when the var gets wider. */
static void a_wider_var_keeps_its_slot(void **state) {
    (void)state;
    static const char training[] = "const a: sparse f64[n, n]\n"
                                   "var h: f64[n, w]\n"
                                   "minimize reduce_sum(a @ h) with rowwise_adagrad(rate=1)\n"
                                   "output h\n";
    program twins[TWINS] = {open_stepping(training, SPMX_REORDER_NEVER, false),
                            open_stepping(training, SPMX_REORDER_ALWAYS, true)};
    spmx_tensor *wider = known_matrix(MATRIX(N, 5), 6, "x, _");
    run_and_compare(twins);
    for (int t = 0; t < TWINS; t++) {
        spmx_variable *h = NULL;
        assert_ok(spmx_function_variable(twins[t].function, 0, &h));
        assert_ok(spmx_variable_assign(h, wider, false));
    }
    for (int step = 0; step < 2; step++)
        run_and_compare(twins);
    for (int t = 0; t < TWINS; t++)
        close_program(twins[t]);
    spmx_tensor_release(wider);
}

static void lasting_results_and_their_gradients(void **state) {
    (void)state;
    static const char text[] = "const a: sparse f64[n, n]\ninput x: f64[n, 3]\nvar h: f64[n, 3] = 1\n"
                               "y = a @ (x * h)\ns = a * (x @ transpose(h))\n"
                               "update h = floormod(y, 7)\noutput y, s\n";
    spmx_tensor *a = known_matrix(SPARSE(N, N), 1, "x, _"), *x = known_matrix(MATRIX(N, 3), 2, "x, _");
    spmx_tensor *kept[TWINS][3];
    spmx_binding bindings[] = {{"a", .tensor = a}, {"x", .tensor = x}};
    spmx_graph *graph = NULL;
    assert_ok(spmx_graph_parse(text, strlen(text), "layer", &graph));
    for (int t = 0; t < TWINS; t++) {
        program p = {0};
        assert_ok(spmx_compile(
            context, graph,
            OPTIONS(compile, bindings, 2, .gradients = (const char *[]){"x"}, .gradient_count = 1,
                    .reorder = t ? SPMX_REORDER_ALWAYS : SPMX_REORDER_NEVER, .lazy_results = t),
            &p.function));
        assert_int_equal(p.function->order_count, t);
        assert_ok(spmx_instance_create(p.function, OPTIONS(instance, .lasting_results = true), &p.instance));
        for (int step = 0; step < 2; step++)
            assert_ok(spmx_instance_run(p.instance));
        for (int r = 0; r < 2; r++)
            assert_ok(spmx_tensor_keep(result_of(p, r), &kept[t][r]));
        assert_ok(spmx_instance_backward(p.instance, (const spmx_tensor *[]){x, a}, &kept[t][2]));
        assert_ok(spmx_instance_run(p.instance));
        close_program(p);
    }
    for (int r = 0; r < 3; r++) {
        assert_same(kept[1][r], kept[0][r]);
        for (int t = 0; t < TWINS; t++)
            spmx_tensor_release(kept[t][r]);
    }
    spmx_graph_destroy(graph);
    spmx_tensor_release(a);
    spmx_tensor_release(x);
}

int main(void) {
    const struct CMUnitTest tests[] = {test_with_context(results_in_every_run),
                                       test_with_context(results_when_asked),
                                       test_with_context(a_wider_var_keeps_its_slot),
                                       test_with_context(lasting_results_and_their_gradients)};
    return run_on_ranks(tests);
}
