/* What a plugin's expanders can do. */
#include "tests/plugin/probe.h"

#include <math.h>

static spmx_status copy_input(spmx_call *call) {
    const spmx_block *in = spmx_call_input(call, 0), *out = spmx_call_output(call);
    assert_int_equal(in->count, out->count);
    for (int64_t e = 0; e < in->count; e++)
        ((double *)out->values)[e] = ((const double *)in->values)[e];
    return SPMX_OK;
}

static spmx_status multiply_and_copy(spmx_expansion *e, spmx_value **result) {
    spmx_value *a = spmx_expansion_operand(e, 0), *operands[] = {a, spmx_expansion_operand(e, 1)},
               *product = NULL;
    const spmx_layout *by_rows = NULL;
    const char *text = NULL;
    bool alone = spmx_context_size(context) == 1, holds = true;
    assert_ptr_equal(spmx_expansion_config(e), &probe_config);
    assert_null(spmx_expansion_operand(e, 2));
    assert_int_equal(spmx_value_type(a)->shape[0], 6);
    SPMX_TRY(spmx_value_test(e, a, NULL, NULL, &holds));
    assert_false(holds);
    SPMX_TRY(spmx_value_layout(e, a, NULL, &text));
    assert_string_equal(text, alone ? "_,_" : "_,x");

    /* The product is summed over a dimension that is cut, and may come back partial. */
    SPMX_TRY(spmx_emit_op(e, "matmul", operands, 2, "transpose_b=true", &product));
    SPMX_TRY(spmx_emit_kernel(e, &KERNEL(.run = copy_input), &product, 1, result));
    SPMX_TRY(spmx_expansion_layout(e, "x, _", NULL, &by_rows));
    SPMX_TRY(spmx_emit_relayout(e, result, by_rows));
    SPMX_TRY(spmx_value_layout(e, *result, NULL, &text));
    assert_string_equal(text, alone ? "_,_" : "x,_");
    return SPMX_OK;
}

static double row_product(int64_t i, int64_t k) {
    double sum = 0;
    for (int64_t j = 0; j < 4; j++)
        sum += DENSE(0) * known(MATRIX(4, 4), 1, k, j);
    return sum;
}

void expanders_emit_ops_and_ask_for_layouts(void **state) {
    (void)state;
    probe = (probe_settings){.expand = multiply_and_copy};
    program p = run_once("input a: f64[6, 4] on [_, x]\ninput b: f64[4, 4] on [_, x]\n"
                         "y = test.op(a, b=b)\noutput y");
    assert_layout(result_of(p, 0), "x,_");
    assert_elements(result_of(p, 0), row_product(i, j));
    close_program(p);
}

static spmx_status one_column(const spmx_node *node, spmx_type *result) {
    *result = *MATRIX(spmx_node_operand(node, 0)->shape[0], 1);
    return SPMX_OK;
}

static spmx_status sum_rows(spmx_call *call) {
    const spmx_block *a = spmx_call_input(call, 0), *out = spmx_call_output(call);
    for (int64_t r = 0; r < a->rows; r++)
        for (int64_t e = a->row_start[r]; e < a->row_start[r + 1]; e++)
            ((double *)out->values)[a->row_coords[r] - out->offset[0]] += ((const double *)a->values)[e];
    return SPMX_OK;
}

static spmx_status sum_as_aligned(spmx_expansion *e, spmx_value **result) {
    spmx_value *a = spmx_expansion_operand(e, 0);
    spmx_kernel kernel = KERNEL(.run = sum_rows);
    SPMX_TRY(spmx_emit_align(e, "ij->i_", &a, 1, &kernel.layout));
    return spmx_emit_kernel(e, &kernel, &a, 1, result);
}

static spmx_status sum_as_stated(spmx_expansion *e, spmx_value **result) {
    spmx_value *a = spmx_expansion_operand(e, 0);
    spmx_kernel kernel = KERNEL(.run = sum_rows);
    SPMX_TRY(spmx_expansion_layout(e, "x,y", NULL, &kernel.layout));
    SPMX_TRY(spmx_emit_relayout(e, &a, kernel.layout));
    SPMX_TRY(spmx_expansion_layout(e, "x,_", "y", &kernel.layout));
    return spmx_emit_kernel(e, &kernel, &a, 1, result);
}

static double row_sum(int64_t i) {
    double sum = 0;
    for (int64_t j = 0; j < 11; j++)
        sum += STORED(0);
    return sum;
}

void results_can_be_partial(void **state) {
    (void)state;
    uint64_t seed = 4;
    for (int round = 0; round < 16; round++) {
        if (round % 4 == 0)
            reopen_on_random_mesh(&seed);
        probe = (probe_settings){.type = one_column, .expand = round % 2 ? sum_as_stated : sum_as_aligned};
        spmx_tensor *a = scattered_matrix(&seed, SPARSE(7, 11), 0);
        program p = open_program("input a: sparse f64[7, 11]\ny = test.op(a)\nz = y * y\noutput y, z",
                                 BINDINGS({"a", .tensor = a}));
        spmx_tensor_release(a);
        for (int step = 0; step < 2; step++)
            assert_ok(spmx_instance_run(p.instance));
        assert_elements(result_of(p, 0), row_sum(i));
        assert_elements(result_of(p, 1), row_sum(i) * row_sum(i));
        close_program(p);
    }
}

static spmx_reduction extreme;

static double more_extreme(double a, double b) {
    return extreme == SPMX_REDUCE_MAX ? fmax(a, b) : fmin(a, b);
}

static spmx_status find_row_extremes(spmx_call *call) {
    const spmx_block *a = spmx_call_input(call, 0), *out = spmx_call_output(call);
    for (int64_t r = 0; r < out->count; r++) {
        double *found = (double *)out->values + r;
        *found = extreme == SPMX_REDUCE_MAX ? -INFINITY : INFINITY;
        for (int64_t c = 0; c < a->extent[1]; c++)
            *found = more_extreme(*found, ((const double *)a->values)[r * a->extent[1] + c]);
    }
    return SPMX_OK;
}

static spmx_status reduce_as_aligned(spmx_expansion *e, spmx_value **result) {
    spmx_value *a = spmx_expansion_operand(e, 0);
    spmx_kernel kernel = KERNEL(.run = find_row_extremes);
    SPMX_TRY(spmx_emit_align(e, "ij->i_", &a, 1, &kernel.layout));
    assert_fails(spmx_layout_with_reduction(e, &kernel.layout, (spmx_reduction)3), "no reduction 3");
    SPMX_TRY(spmx_layout_with_reduction(e, &kernel.layout, extreme));
    return spmx_emit_kernel(e, &kernel, &a, 1, result);
}

static double row_extreme(int64_t i) {
    double found = known(MATRIX(6, 4), 0, i, 0);
    for (int64_t j = 1; j < 4; j++)
        found = more_extreme(found, DENSE(0));
    return found;
}

void partial_results_take_a_reduction(void **state) {
    (void)state;
    for (extreme = SPMX_REDUCE_MIN; extreme <= SPMX_REDUCE_MAX; extreme++) {
        probe = (probe_settings){.type = one_column, .expand = reduce_as_aligned};
        program p =
            run_once("input a: f64[6, 4] on [_, x]\ny = test.op(a)\nz = y * y on [x, _]\noutput y, z");
        assert_elements(result_of(p, 0), row_extreme(i));
        assert_elements(result_of(p, 1), row_extreme(i) * row_extreme(i));
        close_program(p);
    }
}

static spmx_status make_mistakes(spmx_expansion *e, spmx_value **result) {
    spmx_value *a = spmx_expansion_operand(e, 0), *both[] = {a, a}, *none = NULL;
    const spmx_layout *layout = NULL;
    assert_fails(spmx_emit_align(e, "ijk->i", &a, 1, &layout),
                 "aligning \"ijk->i\": f64[6, 4] needs 2 letters");
    assert_fails(spmx_emit_align(e, "ij,ji->ij", both, 2, &layout), "j is both 4 and 6");
    assert_fails(spmx_emit_align(e, "ij->ij", both, 2, &layout), "expected ,");
    assert_fails(spmx_emit_align(e, "ij", &a, 1, &layout), "expected ->");
    assert_fails(spmx_emit_align(e, "ij->ik", &a, 1, &layout), "k is in no value");
    assert_fails(spmx_emit_align(e, "ij->ii", &a, 1, &layout), "twice");
    assert_fails(spmx_expansion_layout(e, "z,_", NULL, &layout), "no axis 'z'");
    assert_fails(spmx_emit_op(e, "relu", &none, 1, NULL, result), "is null");
    assert_fails(spmx_emit_op(e, "softmax", &a, 1, "axis=5", result), "softmax: axis 5");
    assert_fails(spmx_emit_kernel(e, &KERNEL(.name = "idle"), &a, 1, result), "run function");
    assert_fails(spmx_emit_kernel(e, &(spmx_kernel){.run = copy_input}, &a, 1, result), "struct_size");
    assert_fails(spmx_emit_kernel(e, &KERNEL(.run = copy_input), &none, 1, result), "null");
    assert_fails(spmx_emit_kernel(e, &KERNEL(.run = copy_input, .keeps_pattern = true), &a, 1, result),
                 "pattern");
    if (spmx_context_size(context) > 1) {
        assert_fails(spmx_expansion_layout(e, "x,_", "x", &layout), "cannot also be partial");
        assert_ok(spmx_expansion_layout(e, "_,_,x", NULL, &layout));
        assert_fails(spmx_emit_relayout(e, &a, layout), "cuts dimension 2");
        assert_ok(spmx_expansion_layout(e, "_,_", "x", &layout));
        assert_fails(spmx_emit_relayout(e, &a, layout), "only a kernel's result");
        spmx_kernel sparse = KERNEL(.run = copy_input, .type = SPARSE(6, 4), .layout = layout);
        assert_fails(spmx_emit_kernel(e, &sparse, &a, 1, result), "cannot be a partial sum");
    }
    return spmx_emit_op(e, "transpose", &a, 1, NULL, result);
}

static spmx_status fail_on_one_rank(spmx_expansion *e, spmx_value **result) {
    return is_last_rank() ? spmx_fail(SPMX_UNSUPPORTED, "no licence here") : expand_probe(e, result);
}

void expanders_are_checked(void **state) {
    (void)state;
    static const char text[] = "input a: f64[6, 4]\ny = test.op(a)\noutput y";
    probe = (probe_settings){.expand = make_mistakes};
    assert_program_fails(text, "gave f64[4, 6], not f64[6, 4]");
    probe = (probe_settings){.expand = fail_on_one_rank, .kernel = KERNEL(.run = copy_input)};
    assert_program_fails(text, "test.spmx:2: test.op: no licence here");
}

static bool wraps;

static spmx_status double_the_builtin(spmx_expansion *e, spmx_value **result) {
    spmx_value *x = spmx_expansion_operand(e, 0), *once = NULL;
    if (!wraps)
        return SPMX_DECLINED;
    SPMX_TRY(spmx_emit_op(e, "neg", &x, 1, NULL, &once));
    return spmx_emit_op(e, "add", (spmx_value *[]){once, once}, 2, NULL, result);
}

SPMX_REGISTER_SPARSE(doubled_neg, "neg", double_the_builtin, .priority = 1);

static spmx_status emit_itself(spmx_expansion *e, spmx_value **result) {
    return spmx_emit_op(e, "test.op", (spmx_value *[]){spmx_expansion_operand(e, 0)}, 1, NULL, result);
}

void expanders_build_on_those_they_outrank(void **state) {
    (void)state;
    for (int factor = 2; factor > 0; factor--) {
        wraps = factor == 2;
        program p = run_once("input a: sparse f64[6, 4]\ny = -a\noutput y");
        assert_elements(result_of(p, 0), -factor * STORED(0));
        close_program(p);
    }
    probe = (probe_settings){.expand = emit_itself};
    assert_program_fails("input a: f64[6, 4]\ny = test.op(a)\noutput y", "go on emitting test.op");
}

static spmx_status never_runs(spmx_call *call) {
    (void)call;
    return spmx_fail(SPMX_INVALID, "a kernel of an expander that declined has run");
}

static spmx_status decline_sparse(spmx_expansion *e, spmx_value **result) {
    spmx_value *inputs[] = {spmx_expansion_operand(e, 0), spmx_expansion_operand(e, 1)};
    if (!spmx_value_type(inputs[0])->sparse)
        return expand_probe(e, result);
    SPMX_TRY(spmx_emit_kernel(e, &KERNEL(.run = never_runs), inputs, 2, result));
    return SPMX_DECLINED;
}

static void count_warning(void *count, const char *message) {
    *(int *)count += strstr(message, "test.stateful has no sparse form") != NULL;
}

void dense_form_takes_what_is_declined(void **state) {
    (void)state;
    int warnings = 0;
    reopen_context((spmx_context_options){.warn = count_warning, .listener = &warnings});
    probe = (probe_settings){.expand = decline_sparse, .kernel = KERNEL(.run = copy_input)};
    program p = run_once("input a: sparse f64[6, 4]\nvar v: f64[6, 4]\ny = test.stateful(a, v)\noutput y");
    assert_elements(result_of(p, 0), STORED(0));
    assert_int_equal(warnings, spmx_context_rank(context) == 0);
    close_program(p);
}
