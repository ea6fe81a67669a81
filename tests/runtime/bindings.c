/* The calls that other languages bind. */
#include "tests/runtime/library.h"

#include <math.h>

void contexts_come_from_fortran_handles(void **state) {
    (void)state;
    spmx_context *alone = NULL, *world = NULL;
    MPI_Fint self = MPI_Comm_c2f(MPI_COMM_SELF), null = MPI_Comm_c2f(MPI_COMM_NULL);
    assert_ok(spmx_context_create_fortran(&self, NULL, &alone));
    assert_ok(spmx_context_create_fortran(NULL, NULL, &world));
    assert_int_equal(spmx_context_size(alone), 1);
    int64_t ranks = spmx_context_size(context), sums[] = {1, spmx_context_rank(world)};
    assert_ok(spmx_context_reduce(world, sums, 2, SPMX_REDUCE_SUM));
    assert_true(sums[0] == ranks && sums[1] == ranks * (ranks - 1) / 2);
    assert_fails(spmx_context_reduce(world, is_last_rank() ? NULL : sums, 2, SPMX_REDUCE_SUM),
                 "needs values");
    spmx_context_destroy(alone);
    spmx_context_destroy(world);
    assert_fails(spmx_context_create_fortran(&null, NULL, &world), "is null");
}

void declarations_are_known_before_compiling(void **state) {
    (void)state;
    static const char text[] = "dim h = 4\ninput x: sparse f64[n, h, 2 * n, 3] on [x, _, _, _]\n"
                               "y = x\ny = y on [_, x, _, _]\ndef f(a):\n    y = a\n    return y\n";
    spmx_graph *graph = NULL;
    spmx_declaration x;
    assert_ok(spmx_graph_parse(text, strlen(text), NULL, &graph));
    assert_ok(spmx_graph_declaration(graph, 0, &x));
    assert_true(x.role == SPMX_INPUT && x.type.sparse && x.type.dtype == SPMX_F64 && x.type.rank == 4);
    assert_memory_equal(x.type.shape, ((int64_t[]){-1, -1, -1, 3}), 4 * sizeof(int64_t));
    assert_string_equal(x.dimensions[0], "n");
    assert_true(!x.dimensions[1] && !x.dimensions[2] && !x.dimensions[3]);
    assert_int_equal(spmx_graph_declaration(graph, 1, &x), SPMX_NOT_FOUND);
    assert_string_equal(spmx_graph_layout(graph, "x"), "x,_,_,_");
    assert_string_equal(spmx_graph_layout(graph, "y"), "_,x,_,_");
    assert_null(spmx_graph_layout(graph, "h"));
    spmx_graph_destroy(graph);
}

void every_rank_brings_the_whole_tensor(void **state) {
    (void)state;
    double values[5][3];
    int32_t starts[] = {0, 2, 2, 2, 2, 3}, rows[] = {0, 0, 4}, columns[] = {2, 0, 1};
    spmx_tensor *tensor = NULL;
    fill_known(&(spmx_block){.count = 15, .extent = {5, 3}, .values = values}, 1);
    for (int by_rows = 0; by_rows < 2; by_rows++) {
        assert_ok(spmx_tensor_from_dense(
            context, MATRIX(5, 3), 15, values,
            OPTIONS(tensor, .layout = by_rows ? "x,_" : "_,x", .whole = true, .wrap = true), &tensor));
        assert_elements(tensor, values[i][j]);
        assert_true(!by_rows ||
                    spmx_tensor_block(tensor)->values == values[spmx_tensor_block(tensor)->offset[0]]);
        spmx_tensor_release(tensor);
        spmx_entry_arrays arrays = {
            sizeof arrays, SPMX_I32, 3, (double[]){7, 8, 9}, {rows, columns}, by_rows ? starts : NULL, 5};
        assert_ok(spmx_tensor_from_entries(context, SPARSE(5, 3), &arrays, OPTIONS(tensor, .whole = true),
                                           &tensor));
        assert_elements(tensor, i == 0 && j != 1 ? 8 - j / 2 : i == 4 && j == 1 ? 9 : 0);
        spmx_tensor_release(tensor);
    }
    values[4][2] = is_last_rank();
    if (spmx_context_size(context) > 1)
        assert_fails(spmx_tensor_from_dense(context, MATRIX(5, 3), 15, values, OPTIONS(tensor, .whole = true),
                                            &tensor),
                     "differs between ranks");
    assert_fails(
        spmx_tensor_from_dense(context, MATRIX(5, 3), 14, values, OPTIONS(tensor, .whole = true), &tensor),
        "14 values");
}

static program open_lasting(const char *text, const char *const *gradients, int count) {
    program p = {0};
    spmx_graph *graph = NULL;
    assert_ok(spmx_graph_parse(text, strlen(text), NULL, &graph));
    assert_ok(spmx_compile(context, graph, OPTIONS(compile, .gradients = gradients, .gradient_count = count),
                           &p.function));
    assert_ok(spmx_instance_create(p.function, OPTIONS(instance, .lasting_results = true, .profile = true),
                                   &p.instance));
    spmx_graph_destroy(graph);
    return p;
}

void results_outlive_later_runs(void **state) {
    (void)state;
    program p =
        open_lasting("input a: f64[7, 4]\ninput s: sparse f64[7, 4]\nb = concat(a * 2, a + 1, axis=1)\n"
                     "t = s + s * 2\noutput b, t, a\n",
                     NULL, 0);
    spmx_tensor *kept[4][3];
    for (int run = 0; run < 4; run++) {
        give_argument(p, 0, known_matrix(MATRIX(7, 4), run, "x,_"));
        give_argument(p, 1, known_matrix(SPARSE(7, 4), run, "x,_"));
        assert_ok(spmx_instance_run(p.instance));
        for (int r = 0; r < 3; r++) {
            assert_ok(spmx_tensor_keep(result_of(p, r), &kept[run][r]));
            assert_ptr_equal(kept[run][r], result_of(p, r));
        }
    }
    close_program(p);
    for (int run = 0; run < 4; run++) {
        assert_elements(kept[run][0],
                        j < 4 ? 2 * known(MATRIX(7, 4), run, i, j) : known(MATRIX(7, 4), run, i, j - 4) + 1);
        assert_elements(kept[run][1], 3 * known(SPARSE(7, 4), run, i, j));
        assert_elements(kept[run][2], known(MATRIX(7, 4), run, i, j));
        for (int r = 0; r < 3; r++)
            spmx_tensor_release(kept[run][r]);
    }
}

void backward_pass_repeats_no_step(void **state) {
    (void)state;
    program p = open_lasting("input a: f64[7, 4]\nvar v: f64[7, 4] = 3\nupdate v += 1\n"
                             "square = a * a\ny = square * square * v\noutput y, square\n",
                             (const char *[]){"a"}, 1);
    spmx_tensor *cotangent = known_matrix(MATRIX(7, 4), 2, "_,x"),
                *wrong = known_matrix(MATRIX(7, 3), 2, NULL), *gradient = NULL;
    const spmx_tensor *cotangents[] = {cotangent, NULL};
    const spmx_counter *counter = NULL;
    assert_fails(spmx_instance_backward(p.instance, cotangents, &gradient), "no run has succeeded");
    give_argument(p, 0, known_matrix(MATRIX(7, 4), 1, "x,_"));
    assert_ok(spmx_instance_run(p.instance));
    const spmx_block *square = spmx_tensor_block(result_of(p, 1));
    memset(square->values, 0, (size_t)square->count * sizeof(double)); /* It is the caller's. */
    assert_fails(spmx_instance_backward(p.instance, (const spmx_tensor *[]){wrong, NULL}, &gradient),
                 "y: it is f64[7, 4]");
    for (int pass = 1; pass <= 2; pass++) {
        assert_ok(spmx_instance_backward(p.instance, cotangents, &gradient));
        assert_elements(gradient, 12 * pow(known(MATRIX(7, 4), 1, i, j), 3) * known(MATRIX(7, 4), 2, i, j));
        spmx_tensor_release(gradient);
    }
    int forward = 0, backward = 0;
    for (int at = 0; spmx_instance_counter(p.instance, at, &counter) == SPMX_OK; at++) {
        assert_true(counter->runs == 2 || (counter->runs == 1 && !backward));
        ++*(counter->runs == 1 ? &forward : &backward);
    }
    assert_true(forward > 0 && backward > 0);
    spmx_tensor_release(cotangent);
    spmx_tensor_release(wrong);
    close_program(p);
}

void reports_reach_every_rank(void **state) {
    (void)state;
    static const char program_text[] = "const a: sparse f64[n, n]\ninput b: f64[n, 2]\nc = a @ b\noutput c\n";
    spmx_binding a = {"a", .tensor = known_matrix(SPARSE(9, 9), 1, NULL)};
    spmx_graph *graph = NULL;
    spmx_report *report = NULL;
    FILE *file = NULL;
    const char *text = NULL;
    assert_ok(spmx_graph_parse(program_text, strlen(program_text), NULL, &graph));
    assert_ok(spmx_report_open(context, &report, &file));
    assert_ok(spmx_explain(context, graph, OPTIONS(compile, .bindings = &a, .binding_count = 1),
                           OPTIONS(explain, .ranks = 5, .json = file)));
    assert_ok(spmx_report_read(report, &text));
    assert_non_null(strstr(text, "\"ranks\": 5"));
    spmx_report_close(report);
    spmx_graph_destroy(graph);
    spmx_tensor_release(a.tensor);
}
