/* Kernels that write variables. */
#include "tests/plugin/probe.h"

#include <stdio.h>

enum { ADD = 0, ASSIGN = 1, ASSIGN_NEGATED = 2, MULTIPLY = 3, SWAP = 4, FAIL = 5, ADD_ENTRIES = 6 };

static bool failing;

static void negate(const spmx_block *variable, const spmx_block *value, const void *data) {
    assert_string_equal(data, "data");
    for (int64_t e = 0; e < variable->count; e++)
        ((double *)variable->values)[e] = -((const double *)value->values)[e];
}

static void multiply(const spmx_block *variable, const spmx_block *value, const void *data) {
    (void)data;
    for (int64_t e = 0; e < variable->count; e++)
        ((double *)variable->values)[e] *= ((const double *)value->values)[e];
}

static void add_entries(const spmx_block *variable, const spmx_block *value, const void *data) {
    (void)data;
    double *values = variable->values;
    for (int64_t r = 0; r < value->rows; r++)
        for (int64_t e = value->row_start[r]; e < value->row_start[r + 1]; e++)
            values[(value->row_coords[r] - variable->offset[0]) * variable->extent[1] + value->columns[e] -
                   variable->offset[1]] += ((const double *)value->values)[e];
}

/* test.stateful(value, variable, k), in the layout of the value. */
static spmx_status write_as_told(spmx_call *call) {
    const spmx_block *value = spmx_call_input(call, 0);
    int64_t k = 0;
    SPMX_TRY(spmx_node_int(spmx_call_node(call), "k", &k));
    if (k == FAIL)
        return failing && is_last_rank() ? spmx_fail(SPMX_INVALID, "on purpose") : SPMX_OK;
    SPMX_TRY(spmx_call_lock(call, (int[]){1, k != SWAP, 1}, 3));
    if (k == SWAP)
        SPMX_TRY(spmx_call_assign(call, 0, spmx_call_input(call, 1), NULL));
    if (k == ADD || k == MULTIPLY || k == ADD_ENTRIES)
        return spmx_call_update(call, 1, value, k == ADD ? NULL : k == MULTIPLY ? multiply : add_entries);
    return spmx_call_assign(call, 1, value, k == ASSIGN_NEGATED ? negate : NULL);
}

static void use_writing_kernel(void) {
    probe = (probe_settings){.kernel = KERNEL(.run = write_as_told, .data = "data", .data_size = 5)};
    failing = false;
}

void writes_follow_the_program(void **state) {
    (void)state;
    static const char *const layouts[] = {"x, _", "_, x", "_, _"};
    use_writing_kernel();
    for (int round = 0; round < 9; round++) {
        char text[600];
        snprintf(
            text, sizeof text,
            "input a: f64[6, 4] on [x, _]\ninput b: f64[6, 4] on [%s]\ninput s: sparse f64[6, 4] on [x, _]\n"
            "var v: f64[6, 4] on [%s]\nvar w: f64[6, 4] on [x, _]\n"
            "one = test.stateful(a, v, k=2)\ntwo = test.stateful(b, v, k=3)\n"
            "three = test.stateful(a, v)\nfour = test.stateful(a, v)\nfive = test.stateful(s, v, k=6)\n"
            "six = test.stateful(v, w, k=1)\noutput four, v, w",
            layouts[round % 3], layouts[round / 3]);
        program p = run_once(text);
        assert_elements(result_of(p, 2), 0);
        assert_ok(spmx_instance_run(p.instance));
        for (int r = 1; r <= 2; r++)
            assert_elements(result_of(p, r), -DENSE(0) * DENSE(1) + 2 * DENSE(0) + STORED(2));
        close_program(p);
    }
    program p = open_program("var v: f64[6, 4] on [x, _]\nvar w: f64[6, 4] on [_, x]\n"
                             "y = test.stateful(v, w, k=4)\noutput v, w",
                             BINDINGS(SOURCE("v", "fill:1"), SOURCE("w", "fill:2")));
    assert_ok(spmx_instance_run(p.instance));
    assert_elements(result_of(p, 0), 2);
    assert_elements(result_of(p, 1), 1);
    close_program(p);
}

void writes_wait_for_success(void **state) {
    (void)state;
    use_writing_kernel();
    program p =
        run_once("input a: f64[6, 4] on [x, _]\nvar v: f64[6, 4] on [x, _]\nvar w: f64[6, 4] on [_, x]\n"
                 "y = test.stateful(test.stateful(a, v), test.stateful(a, w), k=5)\noutput v, w");
    spmx_variable *v = NULL;
    spmx_tensor *snapshot = NULL;
    assert_ok(spmx_function_variable(p.function, 0, &v));
    for (int held = 0; held < 2; held++) {
        if (held)
            assert_ok(spmx_variable_read(v, &snapshot));
        failing = true;
        assert_fails(spmx_instance_run(p.instance), "on purpose");
        failing = false;
        assert_ok(spmx_instance_run(p.instance));
    }
    assert_elements(snapshot, 2 * DENSE(0));
    assert_elements(result_of(p, 0), 3 * DENSE(0));
    assert_elements(result_of(p, 1), 3 * DENSE(0));
    spmx_tensor_release(snapshot);
    close_program(p);
}

static spmx_status make_mistakes(spmx_call *call) {
    const spmx_block *value = spmx_call_input(call, 0), *small = NULL;
    assert_fails(spmx_call_assign(call, 1, value, NULL), "not locked");
    assert_fails(spmx_call_lock(call, (int[]){1, 0}, 2), "input 0 of (x..., k: int = 0) must be a var");
    assert_fails(spmx_call_lock(call, (int[]){2}, 1), "no input 2");
    assert_ok(spmx_call_lock(call, (int[]){1}, 1));
    assert_fails(spmx_call_update(call, 0, value, NULL), "not locked");
    assert_fails(spmx_call_update(call, 1, NULL, NULL), "null");
    assert_ok(spmx_call_make_temporary(call, "small", MATRIX(1, 1), NULL, &small));
    assert_fails(spmx_call_assign(call, 1, small, NULL), "needs a callback");
    return spmx_call_lock(call, (int[]){1}, 1);
}

void writes_are_checked(void **state) {
    (void)state;
#define DECLARATIONS "input a: f64[6, 4]\nvar v: f64[6, 4]\n"
    use_writing_kernel();
    assert_program_fails(DECLARATIONS "y = test.op(a, 0, v)\noutput y", "registered as stateful");
    assert_program_fails(DECLARATIONS "y = test.stateful(a, v)\nupdate v += a\noutput y",
                         "update statement too");
    probe.kernel.run = make_mistakes;
    assert_program_fails(DECLARATIONS "y = test.stateful(a, v)\noutput y", "all its variables in one call");
}

static spmx_status write_by_way_of_a_temporary(spmx_call *call) {
    const spmx_block *temporary = NULL;
    SPMX_TRY(spmx_call_make_temporary(call, "scratch", MATRIX(30, 30), NULL, &temporary));
    SPMX_TRY(write_as_told(call));
    return spmx_call_destroy_temporary(call, "scratch");
}

void steady_steps_allocate_nothing(void **state) {
    (void)state;
    use_writing_kernel();
    probe.kernel.run = write_by_way_of_a_temporary;
    program p = run_once("input a: f64[6, 4] on [x, _]\ninput s: sparse f64[6, 4] on [x, _]\n"
                         "var v: f64[6, 4] on [x, _]\nvar w: f64[6, 4] on [_, x]\n"
                         "y = test.stateful(a, v)\nz = test.stateful(s, w, k=6)\noutput y");
    assert_ok(spmx_instance_run(p.instance));
    int64_t before = allocations();
    assert_true(before > 0);
    for (int step = 0; step < 3; step++)
        assert_ok(spmx_instance_run(p.instance));
    assert_int_equal(allocations(), before);
    close_program(p);
}
