/* Typed attributes, the layouts that spmx_emit_align chooses, and what refuses gathered rows. */
#include "tests/plugin/probe.h"

#define ATTRIBUTE(key, kind, ...)                                                                            \
    { .name = key, .type = SPMX_ATTRIBUTE_##kind, __VA_ARGS__ }
#define EMIT(op, ...) spmx_emit_op_with(e, op, &a, 1, &(spmx_op_attribute)__VA_ARGS__, 1, result)

/* No text could spell the first name. */
static const spmx_string names[] = {{"a\"\0, b]", 7}, {NULL, 0}};
static int inner_expansions;

static void assert_attributes_arrived(const spmx_node *node, bool typed) {
    int64_t k = 0, shape[2];
    double r = 0, rs[2];
    bool flag = false;
    spmx_string s, strings[2];
    int count = 0;
    assert_true(spmx_node_int(node, "k", &k) == SPMX_OK && k == INT64_MIN);
    assert_true(spmx_node_real(node, "r", &r) == SPMX_OK && r == 0.1);
    assert_true(spmx_node_bool(node, "flag", &flag) == SPMX_OK && flag);
    assert_ok(spmx_node_str(node, "s", &s));
    assert_string_equal(s.bytes, "xy");
    assert_true(spmx_node_ints(node, "shape", shape, 2, &count) == SPMX_OK && count == 2 && shape[1] == 5);
    assert_true(spmx_node_reals(node, "rs", rs, 2, &count) == SPMX_OK && rs[0] == 3 && rs[1] == 0.25);
    assert_true(spmx_node_strs(node, "names", strings, 2, &count) == SPMX_OK && strings[1].size == 0);
    assert_memory_equal(strings[0].bytes, typed ? names[0].bytes : "a", typed ? 8 : 2);
}

static void give_bad_attributes(spmx_expansion *e, spmx_value *a, spmx_value **result) {
    assert_fails(EMIT("test.op", ATTRIBUTE("k", REAL, .real = 1)), "k must be an integer, not a real");
    assert_fails(EMIT("test.op", ATTRIBUTE("j", INT)), "no parameter is named j");
    assert_fails(EMIT("test.op", ATTRIBUTE(NULL, INT)), "attribute 0 has no name");
    assert_fails(EMIT("test.op", ATTRIBUTE("shape", INTS, .count = 1)), "shape: a list lacks the items");
    assert_fails(EMIT("test.op", ATTRIBUTE("s", STR, .string = {NULL, 1})), "s: a string lacks the bytes");
    assert_fails(EMIT("test.op", {.name = "k", .type = (spmx_attribute_type)7}), "7 is no type");
    assert_fails(spmx_emit_op_with(e, "neg", &a, 1, NULL, 1, result), "attributes is NULL");
    assert_fails(spmx_emit_op_with(e, "neg", &a, 1, NULL, -1, result), "negative");
    assert_fails(spmx_emit_op(e, "test.op", &a, 1, "rs=[1, \"a\"]", result), "all numbers or all strings");
}

static spmx_status emit_itself(spmx_expansion *e, spmx_value **result) {
    spmx_value *a = *result = spmx_expansion_operand(e, 0);
    int64_t k = 0;
    assert_ok(spmx_node_int(spmx_expansion_node(e), "k", &k));
    if (k != 3) {
        assert_attributes_arrived(spmx_expansion_node(e), inner_expansions++ == 0);
        return SPMX_OK;
    }
    const spmx_op_attribute all[] = {ATTRIBUTE("k", INT, .integer = INT64_MIN),
                                     ATTRIBUTE("r", REAL, .real = 0.1),
                                     ATTRIBUTE("flag", BOOL, .boolean = true),
                                     ATTRIBUTE("s", STR, .string = {"xyz", 2}),
                                     ATTRIBUTE("shape", INTS, .count = 2, .integers = (int64_t[]){4, 5}),
                                     ATTRIBUTE("rs", REALS, .count = 2, .reals = (double[]){3, 0.25}),
                                     ATTRIBUTE("names", STRS, .count = 2, .strings = names)};
    assert_ok(spmx_emit_op_with(e, "test.op", &a, 1, all, 7, result));
    assert_ok(spmx_emit_op(e, "test.op", &a, 1,
                           "k=-9223372036854775808, r=0.1, flag=true, s=\"xy\", shape=[4, 5], rs=[3, 0.25], "
                           "names=[\"a\", \"\"]",
                           result));
    give_bad_attributes(e, a, result);
    SPMX_TRY(EMIT("transpose", ATTRIBUTE("perm", INTS, .count = 2, .integers = (int64_t[]){0, 1})));
    return spmx_emit_op_with(e, "neg", result, 1, NULL, 0, result);
}

void attributes_are_typed_or_text(void **state) {
    (void)state;
    probe = (probe_settings){.expand = emit_itself};
    inner_expansions = 0;
    program p = run_once("input a: f64[6, 4]\ny = test.op(a)\noutput y");
    assert_true(inner_expansions >= 2);
    assert_elements(result_of(p, 0), -DENSE(0));
    close_program(p);
}

static spmx_label sparse_layout;

static spmx_status type_of_product(const spmx_node *node, spmx_type *result) {
    *result = *spmx_node_operand(node, 1);
    result->shape[0] = spmx_node_operand(node, 0)->shape[0];
    return SPMX_OK;
}

static spmx_status align_for_whole_rows(spmx_expansion *e, spmx_value **result) {
    spmx_value *inputs[] = {spmx_expansion_operand(e, 0), spmx_expansion_operand(e, 1)};
    const spmx_layout *layout = NULL;
    const char *text = NULL;
    SPMX_TRY(spmx_emit_align(e, "i_,_k->ik", inputs, 2, &layout));
    SPMX_TRY(spmx_value_layout(e, inputs[0], NULL, &text));
    sparse_layout = (spmx_label){""};
    spmx_label_add(&sparse_layout, "%s", text);
    *result = NULL;
    return spmx_fail(SPMX_INVALID, "aligned");
}

static void assert_aligns(const char *declarations, const char *layout) {
    spmx_label text = {""};
    spmx_function *function = NULL;
    spmx_label_add(&text, "%s\ny = test.op(a, b=b)\noutput y", declarations);
    spmx_binding source = SOURCE("a", "rmat:degree=16");
    assert_fails(compile_text(text.text, &function, &source, declarations[0] == 'c'), "aligned");
    assert_string_equal(sparse_layout.text, spmx_context_size(context) > 1 ? layout : "_,_");
}

void large_sparse_operands_stay_cut(void **state) {
    (void)state;
    probe = (probe_settings){.type = type_of_product, .expand = align_for_whole_rows};
    assert_aligns("const a: sparse f64[8192, 8192]\ninput b: f64[8192, 128]", "x,_");
    assert_aligns("input a: sparse f64[8192, 8192]\ninput b: f64[8192, 128]", "x,_");
    /* At the usual number of entries in a row this one would be small, but it may have many more. */
    assert_aligns("input a: sparse f64[2048, 2048]\ninput b: f64[2048, 128]", "x,_");
    /* A batch is still copied rather than a table of a thousand times its size. */
    assert_aligns("input a: sparse f64[64, 65536]\ninput b: f64[65536, 64]", "_,_");
}

static spmx_status do_nothing(spmx_call *call) {
    (void)call;
    return SPMX_OK;
}

static spmx_status misuse_rows(spmx_expansion *e, spmx_value **result) {
    spmx_value *a = spmx_expansion_operand(e, 0), *rows = NULL, *places = NULL;
    const spmx_layout *layout = NULL;
    const char *words = "cannot be gathered rows";
    SPMX_TRY(spmx_emit_gather(e, &a, spmx_expansion_operand(e, 1), SPMX_WHOLE_PATTERN_ROWS, &rows, &places,
                              &layout));
    assert_fails(spmx_emit_op(e, "neg", &rows, 1, "", result), words);
    assert_fails(spmx_emit_op_with(e, "neg", &rows, 1, NULL, 0, result), words);
    assert_fails(spmx_emit_relayout(e, &rows, layout), words);
    assert_fails(spmx_emit_align(e, "ij->ij", &rows, 1, &layout), words);
    assert_fails(spmx_value_test(e, rows, NULL, NULL, &(bool){false}), words);
    assert_fails(spmx_value_layout(e, rows, &layout, NULL), words);
    assert_fails(spmx_emit_kernel(e, &KERNEL(.run = do_nothing), &rows, 1, result), words);
    assert_ok(spmx_emit_kernel(e, &KERNEL(.run = do_nothing, .layout = layout), &rows, 1, result));
    return spmx_emit_kernel(e, &KERNEL(.run = do_nothing, .keeps_rows = true), &rows, 1, result);
}

void gathered_rows_are_no_tensor(void **state) {
    (void)state;
    probe = (probe_settings){.type = type_of_product, .expand = misuse_rows};
    assert_program_fails("input a: sparse f64[4, 4]\ninput b: f64[4, 3]\ny = test.op(a, b=b)\noutput y",
                         "an expander's result cannot be gathered rows");
}
