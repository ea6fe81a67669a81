/* What a plugin's kernels can do, variables aside. */
#include "tests/plugin/probe.h"

#include <stdio.h>
#include <stdlib.h>

static int runs;

static int64_t k_of(const spmx_call *call) {
    int64_t k = 0;
    assert_ok(spmx_node_int(spmx_call_node(call), "k", &k));
    return k;
}

static void check_attributes(const spmx_node *node) {
    double real = 0, reals[2];
    bool flag = false;
    spmx_string text, names[2];
    int64_t integers[3];
    int count = 0;
    spmx_type shaped = {.dtype = SPMX_I8};
    assert_ok(spmx_node_real(node, "r", &real));
    assert_ok(spmx_node_bool(node, "flag", &flag));
    assert_ok(spmx_node_str(node, "s", &text));
    assert_true(real == 2 && flag && text.size == 3 && strcmp(text.bytes, "abc") == 0);
    assert_ok(spmx_node_reals(node, "rs", reals, 2, &count));
    assert_true(count == 2 && reals[0] == 1 && reals[1] == 2.5);
    assert_ok(spmx_node_strs(node, "names", names, 2, &count));
    assert_true(count == 1 && strcmp(names[0].bytes, "only") == 0);
    assert_ok(spmx_node_ints(node, "shape", NULL, 0, &count));
    assert_int_equal(count, 3);
    assert_fails(spmx_node_ints(node, "shape", integers, 2, &count), "shape has 3 items");
    assert_ok(spmx_node_shape(node, "shape", &shaped));
    assert_true(shaped.dtype == SPMX_I8 && shaped.rank == 3 && shaped.shape[0] == 2 && shaped.shape[2] == 5);
    assert_fails(spmx_node_int(node, "s", integers), "s holds a str, which cannot be read as an int");
    assert_fails(spmx_node_ints(node, "k", integers, 3, &count), "not a list");
    assert_int_equal(spmx_node_int(node, "missing", integers), SPMX_NOT_FOUND);
    assert_int_equal(spmx_node_int(node, NULL, integers), SPMX_NOT_FOUND);
}

static spmx_status look_around(spmx_call *call) {
    int a = -1, b = -1;
    runs++;
    assert_ok(spmx_call_find_input(call, "a", &a));
    assert_ok(spmx_call_find_input(call, "b", &b));
    assert_true(a == 0 && b == 1 && spmx_call_input(call, b) && !spmx_call_input(call, 2));
    assert_true(!spmx_call_is_variable(call, a) && spmx_call_is_variable(call, b));
    assert_false(spmx_call_is_variable(call, -1));
    assert_int_equal(spmx_call_find_input(call, "k", &a), SPMX_NOT_FOUND);
    assert_int_equal(spmx_call_find_input(call, "", &a), SPMX_NOT_FOUND);
    assert_string_equal(spmx_call_data(call), "data");
    assert_int_equal(k_of(call), 3);
    check_attributes(spmx_call_node(call));
    return SPMX_OK;
}

static spmx_status look_at_the_least(spmx_call *call) {
    int index = -1;
    runs++;
    assert_ok(spmx_call_find_input(call, "left", &index));
    assert_int_equal(spmx_call_find_input(call, "right", &index), SPMX_NOT_FOUND);
    assert_null(spmx_call_data(call));
    assert_fails(spmx_node_strs(spmx_call_node(call), "names", NULL, 0, &index), "names is not given");
    return spmx_node_shape(spmx_call_node(call), "shape", &(spmx_type){0});
}

void kernels_find_inputs_and_attributes(void **state) {
    (void)state;
    runs = 0;
    probe = (probe_settings){.kernel = KERNEL(.run = look_around, .data = "data", .data_size = 5)};
    close_program(run_once("input a: f64[6, 4] on [x, _]\nvar v: f64[6, 4] on [_, x]\n"
                           "y = test.op(a, b=v, r=2, flag=true, shape=[2, 0, 5], names=\"only\")\noutput y"));
    probe.kernel = KERNEL(.run = look_at_the_least, .inputs = "left, right");
    assert_program_fails("input a: f64[6, 4]\ny = test.op(a, shape=[-1])\noutput y", "test.op: shape: ");
    assert_int_equal(runs, 2);
}

static const void *forwarded;

/* Every other run; in those between, the output is zeros. */
static spmx_status forward_at_times(spmx_call *call) {
    const spmx_block *out = spmx_call_output(call);
    forwarded = spmx_call_input(call, 0)->values;
    if (runs++ % 2 == 0)
        return spmx_call_forward(call, 0);
    assert_true(out->values != forwarded || !out->count);
    memset(out->values, 0, (size_t)out->count * sizeof(double));
    return SPMX_OK;
}

static spmx_status forward_last(spmx_call *call) {
    return spmx_call_forward(call, spmx_call_input(call, 1) != NULL);
}

void kernels_forward_without_a_copy(void **state) {
    (void)state;
    static const char *const texts[] = {
        "input a: f64[6, 4] on [x, _]\ny = test.op(a * 2)\nz = -y + reduce_max(a * 3) * 0\noutput y, z",
        "input a: sparse f64[6, 4] on [x, _]\ny = test.op(a * 2)\nz = -y\noutput y, z"};
    for (int form = 0; form < 3; form++) {
        runs = 0;
        probe = (probe_settings){
            .kernel = KERNEL(.run = forward_at_times, .forwards = true, .keeps_pattern = form == 2)};
        program p = run_once(texts[form > 0]);
        for (int step = 0; step < 3; step++) {
            assert_true(step == 1 || spmx_tensor_block(result_of(p, 0))->values == forwarded);
            assert_elements(result_of(p, 0), step == 1 ? 0 : 2 * (form ? STORED(0) : DENSE(0)));
            assert_elements(result_of(p, 1), step == 1 ? 0 : -2 * (form ? STORED(0) : DENSE(0)));
            assert_ok(spmx_instance_run(p.instance));
        }
        close_program(p);
    }
    probe.kernel = KERNEL(.run = forward_last, .forwards = true);
    program p = run_once("input a: f64[6, 4]\nvar v: f64[6, 4]\ny = test.op(v)\nupdate v += a\noutput y");
    assert_elements(result_of(p, 0), 0);
    close_program(p);
    assert_program_fails("input a: f64[6, 4]\ny = test.op(a, b=cast(a, \"f32\"))\noutput y",
                         "unlike the output");
    probe.kernel.forwards = false;
    assert_program_fails("input a: f64[6, 4]\ny = test.op(a)\noutput y", "`forwards`");
}

/* Keeps the first entry of each row; k = 1 or 2 spoils the result. */
static spmx_status first_entries(spmx_call *call) {
    const spmx_block *a = spmx_call_input(call, 0), *out = spmx_call_output(call);
    assert_int_equal(out->count, 0);
    assert_fails(spmx_call_reserve(call, 2, 1), "cannot fill");
    SPMX_TRY(spmx_call_reserve(call, a->rows, a->rows));
    for (int64_t r = 0; r < a->rows; r++) {
        out->row_coords[r] = a->row_coords[k_of(call) == 1 ? 0 : r];
        out->row_start[r + 1] = r + 1;
        out->columns[r] = k_of(call) == 2 ? 4 : a->columns[a->row_start[r]];
        ((double *)out->values)[r] = ((const double *)a->values)[a->row_start[r]];
    }
    return SPMX_OK;
}

static double first_entry(int64_t i, int64_t column) {
    for (int64_t j = 0; j < column; j++)
        if (STORED(0) != 0)
            return 0;
    return known(SPARSE(6, 4), 0, i, column);
}

static spmx_status strings_type(const spmx_node *node, spmx_type *result) {
    (void)node;
    result->dtype = SPMX_STR;
    return SPMX_OK;
}

static spmx_status spell(spmx_call *call) {
    static char digits[24][8];
    const spmx_block *a = spmx_call_input(call, 0);
    assert_fails(spmx_call_reserve(call, 0, 0), "pattern of its own");
    for (int64_t e = 0; e < a->count; e++)
        ((spmx_string *)spmx_call_output(call)->values)[e] =
            (spmx_string){digits[e], sprintf(digits[e], "%d", (int)((const double *)a->values)[e])};
    return SPMX_OK;
}

void kernels_make_sparse_and_string_results(void **state) {
    (void)state;
    probe = (probe_settings){.kernel = KERNEL(.run = first_entries)};
    program p = run_once("input a: sparse f64[6, 4] on [x, _]\ny = test.op(a) on [_, x]\noutput y");
    assert_ok(spmx_instance_run(p.instance));
    assert_elements(result_of(p, 0), first_entry(i, j));
    close_program(p);
    assert_program_fails("input a: sparse f64[6, 4] on [_, _]\ny = test.op(a, 1)\noutput y", "out of order");
    assert_program_fails("input a: sparse f64[6, 4]\ny = test.op(a, 2)\noutput y", "outside");

    probe = (probe_settings){.type = strings_type, .kernel = KERNEL(.run = spell, .keeps_pattern = true)};
    p = run_once("input a: sparse f64[6, 4]\ny = test.op(a)\nz = test.op(-a)\noutput y, z, a");
    const spmx_block *y = spmx_tensor_block(result_of(p, 0)), *a = spmx_tensor_block(result_of(p, 2));
    assert_int_equal(y->count, a->count);
    for (int64_t e = 0; e < a->count; e++)
        assert_true(strtod(((const spmx_string *)y->values)[e].bytes, NULL) ==
                    ((const double *)a->values)[e]);
    close_program(p);
}

static void *counted_allocate(void *live, size_t bytes) {
    *(int *)live += bytes < 1000;
    return bytes < 1000 ? memset(malloc(bytes), 1, bytes) : NULL;
}

static void counted_release(void *live, void *memory) {
    --*(int *)live;
    free(memory);
}

static int live;

/* k = 0 makes two temporaries, 1 finds and destroys one, and 2 fails. */
static spmx_status use_temporaries(spmx_call *call) {
    const spmx_block *block = NULL;
    spmx_allocator allocator = {counted_allocate, counted_release, &live};
    if (k_of(call) == 2)
        return spmx_fail(SPMX_INVALID, "on purpose");
    if (k_of(call) == 1) {
        SPMX_TRY(spmx_call_find_temporary(call, "mine", &block));
        assert_true(block->count == 6 && block->extent[1] == 3 && ((double *)block->values)[5] == 42);
        SPMX_TRY(spmx_call_destroy_temporary(call, "mine"));
        assert_int_equal(live, 0);
        assert_int_equal(spmx_call_find_temporary(call, "mine", &block), SPMX_NOT_FOUND);
        assert_int_equal(spmx_call_destroy_temporary(call, "mine"), SPMX_NOT_FOUND);
        return SPMX_OK;
    }
    for (int own = 0; own < 2; own++) {
        SPMX_TRY(spmx_call_make_temporary(call, own ? "mine" : "left", MATRIX(2, 3), own ? &allocator : NULL,
                                          &block));
        assert_true(live == own && ((double *)block->values)[5] == 0);
        ((double *)block->values)[5] = 42;
    }
    assert_fails(spmx_call_make_temporary(call, "mine", MATRIX(1, 1), NULL, &block),
                 "temporary mine: there already");
    assert_fails(spmx_call_make_temporary(call, "big", MATRIX(99, 99), &allocator, &block),
                 "not enough memory");
    assert_fails(spmx_call_make_temporary(call, "big", MATRIX(1LL << 40, 1LL << 40), NULL, &block),
                 "not enough");
    assert_fails(spmx_call_make_temporary(call, "", MATRIX(1, 1), NULL, &block), "needs a name");
    return SPMX_OK;
}

void kernels_keep_temporaries(void **state) {
    (void)state;
    probe = (probe_settings){.kernel = KERNEL(.run = use_temporaries)};
    program p = run_once("input a: f64[6, 4]\ny = test.op(test.op(a, 0), 1)\noutput y");
    assert_ok(spmx_instance_run(p.instance));
    close_program(p);
    close_program(run_once("y = test.op(test.op(1.5, 0), 1)\noutput y"));
    for (int k = 0; k <= 2; k += 2) {
        p = (program){0};
        assert_int_equal(try_program(k ? "input a: f64[6, 4]\ny = test.op(test.op(a, 0), 2)\noutput y"
                                       : "input a: f64[6, 4]\ny = test.op(a, 0)\noutput y",
                                     &p),
                         k ? SPMX_INVALID : SPMX_OK);
        assert_int_equal(live, 0);
        close_program(p);
    }
}

static spmx_status outcome;

static spmx_status fail_on_last_rank(spmx_call *call) {
    if (!is_last_rank())
        return SPMX_OK;
    return k_of(call) ? spmx_fail(outcome, "100%% of it is %s", "wrong") : outcome;
}

void kernels_fail_on_every_rank(void **state) {
    (void)state;
    probe = (probe_settings){.kernel = KERNEL(.run = fail_on_last_rank)};
    outcome = SPMX_IO_ERROR;
    program p = {0};
    assert_int_equal(try_program("input a: f64[6, 4] on [x, _]\ny = test.op(a) on [_, x]\noutput y", &p),
                     outcome);
    assert_string_equal(spmx_error_message(), "test.spmx:2: test.op: 100% of it is wrong");
    outcome = SPMX_OK;
    assert_ok(spmx_instance_run(p.instance));
    close_program(p);
    outcome = SPMX_INVALID;
    assert_program_fails("y = test.op(1.5)\noutput y", "test.spmx:1: test.op: 100% of it is wrong");
    assert_program_fails("y = test.op(1.5, 0)\noutput y", "failed and gave no message");
    outcome = SPMX_DECLINED;
    assert_program_fails("y = test.op(1.5)\noutput y", "only an expander can decline");
}

static spmx_status count_run(spmx_call *call) {
    runs += (int)k_of(call);
    return SPMX_OK;
}

void constant_kernels_run_once(void **state) {
    (void)state;
    runs = 0;
    probe = (probe_settings){.kernel = KERNEL(.run = count_run)};
    spmx_tensor *a = known_matrix(MATRIX(6, 4), 0, NULL);
    program p = open_program("input a: f64[batch, 4]\ny = a + test.op(1.5, 1)\ndead = test.op(a, k=1000)\n"
                             "once = test.stateful(1.5, k=10)\nagain = test.stateful(1.5, k=10)\noutput y",
                             BINDINGS({"a", .tensor = a}));
    spmx_tensor_release(a);
    assert_int_equal(runs, 1);
    assert_ok(spmx_instance_run(p.instance));
    give_argument(p, 0, known_matrix(MATRIX(5, 4), 0, NULL));
    assert_ok(spmx_instance_run(p.instance));
    assert_int_equal(runs, 41);
    close_program(p);
}
