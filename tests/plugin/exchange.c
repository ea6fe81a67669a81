/* The halo plan, as plugins get it. */
#include "tests/plugin/probe.h"

#include <math.h>

enum { ROUNDS = 72 };

static spmx_reduction reduction;
static unsigned whole;

static double combine(double a, double b) {
    return reduction == SPMX_REDUCE_SUM ? a + b : reduction == SPMX_REDUCE_MIN ? fmin(a, b) : fmax(a, b);
}

static double identity(void) {
    return reduction == SPMX_REDUCE_SUM ? 0 : reduction == SPMX_REDUCE_MIN ? INFINITY : -INFINITY;
}

/* Inputs: the rows, their places, and the pattern. Reduces a[i, j] * b[j, :] over i, into row j. */
static spmx_status weigh_rows(spmx_call *call) {
    const spmx_block *rows = spmx_call_input(call, 0), *a = spmx_call_input(call, 2),
                     *out = spmx_call_output(call);
    const uint32_t *places = spmx_call_input(call, 1)->values;
    int64_t width = rows->extent[1];
    double *to = out->values;
    assert_true(out->extent[0] == rows->extent[0] && out->count == rows->extent[0] * width);
    for (int64_t i = 0; i < out->count; i++)
        to[i] = identity();
    for (int64_t e = 0; e < a->count; e++)
        for (int64_t at = places[e] * width; at < (places[e] + 1) * width; at++)
            to[at] = combine(to[at], ((const double *)a->values)[e] * ((const double *)rows->values)[at]);
    return SPMX_OK;
}

static spmx_status type_of_table(const spmx_node *node, spmx_type *result) {
    *result = *spmx_node_operand(node, 1);
    return SPMX_OK;
}

static spmx_status there_and_back(spmx_expansion *e, spmx_value **result) {
    spmx_value *inputs[3] = {[2] = spmx_expansion_operand(e, 0)}, *weighed = NULL;
    SPMX_TRY(
        spmx_emit_gather(e, &inputs[2], spmx_expansion_operand(e, 1), whole, &inputs[0], &inputs[1], NULL));
    SPMX_TRY(spmx_emit_kernel(e, &KERNEL(.run = weigh_rows, .keeps_rows = true), inputs, 3, &weighed));
    return spmx_emit_scatter_reduce(e, weighed, reduction, result);
}

/* Inputs: the rows and the pattern. */
static spmx_status check_whole(spmx_call *call) {
    const spmx_type *table = spmx_node_operand(spmx_call_node(call), 1);
    if (whole & SPMX_WHOLE_TABLE_ROWS && spmx_call_input(call, 0)->extent[1] != table->shape[1])
        return spmx_fail(SPMX_INVALID, "the table's rows are not whole");
    if (whole & SPMX_WHOLE_PATTERN_ROWS && spmx_call_input(call, 1)->extent[1] != table->shape[0])
        return spmx_fail(SPMX_INVALID, "the pattern's rows are not whole");
    return SPMX_OK;
}

static spmx_status gather_whole(spmx_expansion *e, spmx_value **result) {
    spmx_value *inputs[2] = {[1] = spmx_expansion_operand(e, 0)}, *places = NULL;
    spmx_kernel kernel = KERNEL(.run = check_whole);
    SPMX_TRY(spmx_emit_gather(e, &inputs[1], spmx_expansion_operand(e, 1), whole, &inputs[0], &places,
                              &kernel.layout));
    return spmx_emit_kernel(e, &kernel, inputs, 2, result);
}

static void rows_stay_whole_wherever_the_result_goes(uint64_t *seed) {
    static const char *const layouts[] = {"x, _", "_, x", "_, y", "y, x", "_, _", "_, x.y"};
    probe = (probe_settings){.type = type_of_table, .expand = gather_whole};
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 8 == 0)
            reopen_on_random_mesh(seed);
        whole = 1 + (unsigned)random_below(seed, 3);
        spmx_label text = {""};
        spmx_label_add(&text, "input a: sparse f64[6, 6] on [%s]\n", layouts[random_below(seed, 6)]);
        spmx_label_add(&text, "input b: f64[6, 4] on [%s]\n", layouts[random_below(seed, 6)]);
        spmx_label_add(&text, "y = test.op(a, b=b) on [%s]\noutput y", layouts[random_below(seed, 6)]);
        close_program(run_once(text.text));
    }
}

static double reduced(const spmx_type *a, int salt, int64_t row, int64_t column) {
    double expected = identity();
    for (int64_t i = 0; i < a->shape[0]; i++)
        if (known(a, salt, i, row) != 0)
            expected = combine(expected, known(a, salt, i, row) * known(MATRIX(0, 0), salt + 1, row, column));
    return expected;
}

void rows_are_gathered_and_scattered_on_every_layout(void **state) {
    (void)state;
    uint64_t seed = 5;
    probe = (probe_settings){.type = type_of_table, .expand = there_and_back};
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 8 == 0)
            reopen_on_random_mesh(&seed);
        reduction = (spmx_reduction)random_below(&seed, SPMX_REDUCTION_COUNT);
        whole = (unsigned)random_below(&seed, 4);
        int64_t rows = random_below(&seed, 12), nodes = random_below(&seed, 12),
                width = random_below(&seed, 6);
        const spmx_type *a = SPARSE(rows, nodes);
        spmx_label text = {""};
        spmx_label_add(&text, "%s a: sparse f64[m, n]\n%s b: f64[n, k]\ny = test.op(a, b=b)\noutput y",
                       round & 1 ? "const" : "input", round & 2 ? "const" : "input");
        spmx_tensor *pattern = scattered_matrix(&seed, a, round);
        spmx_tensor *table = scattered_matrix(&seed, MATRIX(nodes, width), round + 1);
        program p = open_program(text.text, BINDINGS({"a", .tensor = pattern}, {"b", .tensor = table}));
        for (int run = 0; run < 2; run++) {
            assert_ok(spmx_instance_run(p.instance));
            assert_elements(result_of(p, 0), reduced(a, round, i, j));
        }
        close_program(p);
        spmx_tensor_release(pattern);
        spmx_tensor_release(table);
    }
    rows_stay_whole_wherever_the_result_goes(&seed);
}

static spmx_status misuse_the_exchange(spmx_expansion *e, spmx_value **result) {
    spmx_value *a = spmx_expansion_operand(e, 0), *b = spmx_expansion_operand(e, 1), *rows = NULL,
               *places = NULL;
    assert_fails(spmx_emit_gather(e, &b, a, 0, &rows, &places, NULL), "takes a sparse pattern");
    assert_fails(spmx_emit_gather(e, &a, b, 4, &rows, &places, NULL), "no combination");
    assert_fails(spmx_emit_gather(e, &a, NULL, 0, &rows, &places, NULL), "table is NULL");
    assert_fails(spmx_emit_scatter_reduce(e, b, SPMX_REDUCE_SUM, result), "only rows from spmx_emit_gather");
    assert_fails(spmx_emit_kernel(e, &KERNEL(.run = weigh_rows, .keeps_rows = true), &b, 1, result),
                 "to keep rows");
    SPMX_TRY(spmx_emit_gather(e, &a, b, 0, &rows, &places, NULL));
    return spmx_emit_scatter_reduce(e, rows, (spmx_reduction)7, result);
}

void the_exchange_is_checked(void **state) {
    (void)state;
    probe = (probe_settings){.type = type_of_table, .expand = misuse_the_exchange};
    assert_program_fails("input a: sparse f64[6, 4]\ninput b: f64[4, 3]\ny = test.op(a, b=b)\noutput y",
                         "cannot take reduction 7");
}
