/* An expander that acts differently on one rank is an error on all, and never leaves one waiting. */
#include "tests/plugin/probe.h"

typedef enum deviation {
    NONE,
    ANOTHER_OP,
    ANOTHER_ATTRIBUTE,
    ANOTHER_LAYOUT,
    AN_EXCHANGE_MORE,
    A_TEST_MORE,
    A_TEST_OF_A_MOVED_CONSTANT,
    A_TEST_OF_ANOTHER_VALUE,
    AN_IGNORED_FAILURE,
    DECLINES,
    DEVIATIONS
} deviation;

static deviation chosen;

static bool always(const spmx_block *block, const void *data) {
    (void)block, (void)data;
    return true;
}

static spmx_status move_to(spmx_expansion *e, spmx_value **value, const char *text) {
    const spmx_layout *layout = NULL;
    SPMX_TRY(spmx_expansion_layout(e, text, NULL, &layout));
    return spmx_emit_relayout(e, value, layout);
}

/* The operands are a sparse input and a sparse constant. */
static spmx_status deviate_on_last_rank(spmx_expansion *e, spmx_value **result) {
    deviation how = is_last_rank() ? chosen : NONE;
    spmx_value *a = spmx_expansion_operand(e, 0), *c = spmx_expansion_operand(e, 1), *moved = c,
               *unused = NULL;
    bool holds = false;
    if (how == DECLINES)
        return SPMX_DECLINED;
    SPMX_TRY(move_to(e, &a, how == ANOTHER_LAYOUT ? "_,x" : "x,_"));
    SPMX_TRY(move_to(e, &moved, "_,x"));
    if (how == A_TEST_MORE || how == A_TEST_OF_A_MOVED_CONSTANT)
        SPMX_TRY(spmx_value_test(e, how == A_TEST_MORE ? c : moved, always, NULL, &holds));
    if (how == AN_IGNORED_FAILURE)
        (void)spmx_value_test(e, moved, always, NULL, &holds);
    if (chosen == A_TEST_OF_ANOTHER_VALUE)
        SPMX_TRY(spmx_value_test(e, how == NONE ? c : moved, always, NULL, &holds));
    if (how == AN_EXCHANGE_MORE)
        SPMX_TRY(move_to(e, &a, "_,_"));
    SPMX_TRY(spmx_emit_op(e, "reduce_sum", &a, 1, how == ANOTHER_ATTRIBUTE ? "axis=1" : "axis=-1", &unused));
    return spmx_emit_op(e, how == ANOTHER_OP ? "mul" : "add", (spmx_value *[]){a, a}, 2, NULL, result);
}

static spmx_status fail_on_last_rank(spmx_call *call) {
    (void)call;
    return is_last_rank() ? spmx_fail(SPMX_INVALID, "out of luck") : SPMX_OK;
}

static spmx_status ignore_a_failed_constant(spmx_expansion *e, spmx_value **result) {
    spmx_value *c = spmx_expansion_operand(e, 1), *made = NULL;
    SPMX_TRY(spmx_emit_kernel(e, &KERNEL(.run = fail_on_last_rank), &c, 1, &made));
    SPMX_TRY(move_to(e, &made, "_,x"));
    (void)spmx_value_test(e, made, always, NULL, &(bool){false});
    (void)spmx_value_test(e, c, always, NULL, &(bool){false});
    *result = spmx_expansion_operand(e, 0);
    return SPMX_OK;
}

static spmx_status compile_probe(void) {
    spmx_function *function = NULL;
    spmx_status status =
        compile_text("input a: sparse f64[6, 4]\nconst c: sparse f64[6, 4]\ny = test.op(a, b=c)\noutput y",
                     &function, BINDINGS(SOURCE("c", "fill:1")));
    spmx_function_destroy(function);
    return status;
}

static spmx_status deviate_or_pass_on(spmx_expansion *e, spmx_value **result) {
    *result = spmx_expansion_operand(e, 0);
    return spmx_value_type(*result)->sparse ? deviate_on_last_rank(e, result) : SPMX_OK;
}

void plans_that_differ_are_refused(void **state) {
    (void)state;
    probe = (probe_settings){.expand = deviate_or_pass_on};
    for (chosen = NONE; chosen < DEVIATIONS; chosen++)
        if (chosen == NONE || spmx_context_size(context) == 1)
            assert_ok(compile_probe());
        else
            assert_fails(compile_probe(), "the plan differs between ranks");
    probe.expand = ignore_a_failed_constant;
    assert_int_equal(compile_probe(), SPMX_INVALID);
    close_program(run_once("input x: f64[6, 4]\noutput x"));
}
