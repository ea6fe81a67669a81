/* What the caller hands to a running function: its own results, tensors that differ by rank, and a stop. */
#include "tests/runtime/library.h"

static const char mirror[] = "input a: f64[n, 4] on [x, _]\nb = a + a on [_, x]\noutput b";

void new_shape_on_one_rank_is_refused(void **state) {
    (void)state;
    if (world->size == 1)
        return;
    spmx_tensor *usual = known_matrix(MATRIX(5, 4), 0, "x,_");
    spmx_tensor *others[] = {known_matrix(MATRIX(9, 4), 1, "x,_"), known_matrix(MATRIX(5, 4), 1, "_,x")};
    program p = open_program(mirror, BINDINGS({"a", .tensor = usual}));
    for (int i = 0; i < 2; i++) {
        assert_ok(spmx_instance_run(p.instance));
        assert_elements(result_of(p, 0), 2 * known(MATRIX(5, 4), 0, i, j));
        if (is_last_rank())
            assert_ok(spmx_instance_set(p.instance, 0, others[i]));
        assert_fails(spmx_instance_run(p.instance), "argument differs between ranks");
        assert_fails(spmx_instance_run(p.instance), "argument differs between ranks");
        if (is_last_rank())
            assert_ok(spmx_instance_set(p.instance, 0, usual));
        spmx_tensor_release(others[i]);
    }
    spmx_instance *fixed = NULL;
    assert_fails(spmx_instance_create(p.function, OPTIONS(instance, .never_set = is_last_rank()), &fixed),
                 "never_set differs between ranks");
    assert_ok(spmx_instance_create(p.function, OPTIONS(instance, .never_set = true), &fixed));
    assert_fails(spmx_instance_set(fixed, 0, usual), "never_set");
    spmx_instance_destroy(fixed);
    spmx_tensor_release(usual);
    close_program(p);
}

void tensors_that_differ_between_ranks_are_refused(void **state) {
    (void)state;
    if (world->size == 1)
        return;
    spmx_tensor *rows = known_matrix(MATRIX(5, 4), 0, "x,_"), *columns = known_matrix(MATRIX(5, 4), 0, "_,x");
    spmx_tensor *mixed = is_last_rank() ? columns : rows, *copy = NULL;
    spmx_variable *variables[2] = {NULL}, *refused = NULL;
    spmx_function *function = NULL;
    assert_ok(spmx_variable_create(rows, &variables[0]));
    assert_ok(spmx_variable_create(columns, &variables[1]));
    spmx_variable *either = variables[is_last_rank()];
    const char *words = "differs between ranks";
    assert_fails(spmx_tensor_copy(mixed, OPTIONS(tensor, .layout = "_,x"), &copy), words);
    assert_fails(spmx_tensor_save(context, &(spmx_target){mixed, "a.npy", NULL}, 1), words);
    assert_fails(spmx_variable_create(mixed, &refused), words);
    assert_fails(spmx_variable_assign(variables[0], mixed, true), words);
    assert_fails(spmx_variable_add(variables[0], mixed), words);
    assert_fails(spmx_variable_assign(either, rows, true), words);
    assert_fails(spmx_variable_subtract(either, rows), words);
    assert_fails(compile_text("var v: f64[5, 4]\nw = v on [x, _]\noutput w", &function,
                              BINDINGS({"v", .variable = either})),
                 words);
    spmx_checkpoint *checkpoint = NULL;
    assert_ok(spmx_checkpoint_open(context, "c", &checkpoint));
    assert_fails(spmx_checkpoint_track(checkpoint, "v", either), words);
    assert_fails(spmx_checkpoint_track(checkpoint, is_last_rank() ? "v" : "w", variables[0]), words);
    spmx_checkpoint_close(checkpoint);
    for (int i = 0; i < 2; i++)
        spmx_variable_release(variables[i]);
    spmx_tensor_release(rows);
    spmx_tensor_release(columns);
}

/* The outputs are a computed tensor, an argument itself, a sparse tensor and a variable. */
void results_are_passed_back(void **state) {
    (void)state;
    program p = open_program("input a: f64[5, 4] on [x, _]\ninput b: f64[5, 4] on [x, _]\n"
                             "input s: sparse f64[5, 4]\ninput c: f64[5, 4]\nvar v: f64[5, 4]\n"
                             "sum = a + b on [_, x]\ntwice = s + s\nupdate v += c + 1\n"
                             "output sum, a, twice, v",
                             NULL, 0);
    for (int a = 0; a < 4; a++)
        give_argument(p, a, known_matrix(a == 2 ? SPARSE(5, 4) : MATRIX(5, 4), 0, "x,_"));
    double a = 1, b = 1, s = 1, c[2] = {1, 0}, v[2] = {0, 0}; /* c and v are [0] * known + [1] */
    for (int run = 0; run < 6; run++) {
        assert_ok(spmx_instance_run(p.instance));
        double sum = a + b;
        b = a, a = sum, s *= 2;
        c[0] = v[0] += c[0];
        c[1] = v[1] += c[1] + 1;
        for (int r = 0; r < 4; r++)
            assert_ok(spmx_instance_set(p.instance, r, (spmx_tensor *)result_of(p, r)));
        assert_elements(result_of(p, 0), a * known(MATRIX(5, 4), 0, i, j));
        assert_elements(result_of(p, 1), b * known(MATRIX(5, 4), 0, i, j));
        assert_elements(result_of(p, 2), s * known(SPARSE(5, 4), 0, i, j));
        assert_elements(result_of(p, 3), v[0] * known(MATRIX(5, 4), 0, i, j) + v[1]);
    }
    close_program(p);
}

void results_are_bound_to_other_functions(void **state) {
    (void)state;
    spmx_tensor *a = known_matrix(MATRIX(5, 4), 0, "x,_");
    program first = open_program(mirror, BINDINGS({"a", .tensor = a}));
    assert_ok(spmx_instance_run(first.instance));
    spmx_tensor *result = (spmx_tensor *)result_of(first, 0);
    program second = open_program("const k: f64[5, 4]\nvar v: f64[5, 4]\ninput x: f64[5, 4]\n"
                                  "update v += k + x\noutput v",
                                  BINDINGS({"k", .tensor = result}, {"v", .tensor = result}));
    assert_ok(spmx_instance_set(second.instance, 0, result));
    spmx_tensor_release(result);
    close_program(first);
    assert_ok(spmx_instance_run(second.instance));
    assert_elements(result_of(second, 0), 6 * known(MATRIX(5, 4), 0, i, j));
    close_program(second);
    spmx_tensor_release(a);
}

void any_rank_can_stop_a_loop(void **state) {
    (void)state;
    volatile sig_atomic_t stop = 0;
    program p = {0};
    assert_ok(compile_text("var n: f64[1, 1]\nupdate n += 1\noutput n", &p.function, NULL, 0));
    assert_ok(spmx_instance_create(p.function, OPTIONS(instance, .stop = &stop), &p.instance));
    for (int run = 1; run < 10 && !spmx_instance_should_stop(p.instance); run++) {
        stop = is_last_rank() && run == 4;
        assert_ok(spmx_instance_run(p.instance));
    }
    assert_elements(result_of(p, 0), 4);
    close_program(p);
}
