/* The registry, through ops and expanders that this file registers. */
#include "registry/registry.h"
#include "tests/support/program.h"

static spmx_context *context;
static spmx_label asked, warning;

static spmx_status type_dense(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    result->sparse = false;
    return SPMX_OK;
}

static spmx_status negate(spmx_expansion *e, spmx_value **result) {
    spmx_label_add(&asked, "%s ", (const char *)e->config);
    assert_false(e->operands[0]->type.sparse);
    return spmx_emit_op(e, "neg", e->operands, 1, "", result);
}

typedef struct taste {
    const char *name;
    int64_t most_rows;
} taste;

static spmx_status take_few_rows(spmx_expansion *e, spmx_value **result) {
    const taste *own = e->config;
    spmx_label_add(&asked, "%s ", own->name);
    if (e->node->type.shape[0] <= own->most_rows)
        return spmx_emit_op(e, "to_dense", e->operands, 1, "", result);
    e->operands[0] = NULL; /* The next expander must not see this. */
    return SPMX_DECLINED;
}

static const taste high = {"high", 2}, middle = {"middle", 4}, low = {"low", 6};

SPMX_REGISTER_SPARSE(takes_four, "test.op", take_few_rows, .priority = 5, .config = &middle);
SPMX_REGISTER_OP(tested, "test.op", "x", .type = type_dense, .expand = negate, .config = "dense",
                 .fallback_hint = "try another");
SPMX_REGISTER_SPARSE(takes_two, "test.op", take_few_rows, .priority = 10, .config = &high);
SPMX_REGISTER_SPARSE(takes_six, "test.op", take_few_rows, .priority = -3, .config = &low);

static void note_warning(void *listener, const char *message) {
    spmx_label_add(listener, "%s", message);
}

static spmx_status apply_to(const char *type, bool no_densify, program *p) {
    spmx_label text = {""};
    asked = warning = text;
    spmx_label_add(&text, "input a: %s\ny = test.op(a)\noutput y", type);
    return start_program(context, text.text, &(spmx_compile_options){.no_densify = no_densify}, p);
}

static void assert_asks(const char *type, const char *expanders) {
    program p;
    assert_ok(apply_to(type, true, &p));
    assert_string_equal(asked.text, expanders);
    assert_string_equal(warning.text, "");
    end_program(&p);
}

static void ops_are_found_by_name(void **state) {
    (void)state;
    assert_ptr_equal(spmx_find_op("test.op")->expand, negate);
    assert_string_equal(spmx_find_op("matmul")->name, "matmul");
    assert_null(spmx_find_op("matmu"));
    int listed = 0;
    const char *previous = ".~"; /* after the ops that only rewrites make */
    for (const spmx_op *op = spmx_next_op(NULL); op; previous = op->name, op = spmx_next_op(op)) {
        assert_true(strcmp(previous, op->name) < 0);
        listed += op->expand == negate;
    }
    assert_int_equal(listed, 1);
    program p;
    assert_fails(start_program(context, "input a: f32[2]\ny = sofmax(a)\noutput y", NULL, &p),
                 "did you mean softmax");
}

static void expanders_are_asked_by_priority_until_one_accepts(void **state) {
    (void)state;
    assert_asks("sparse f32[2, 4]", "high ");
    assert_asks("sparse f32[4, 4]", "high middle ");
    assert_asks("sparse f32[6, 4]", "high middle low ");
    assert_asks("f32[2, 4]", "dense ");
}

static void the_last_resort_is_the_dense_form(void **state) {
    (void)state;
    program p;
    const spmx_stats *stats = NULL;
    assert_ok(apply_to("sparse f32[8, 4]", false, &p));
    assert_string_equal(asked.text, "high middle low dense ");
    assert_true(strstr(warning.text, "test.op") && strstr(warning.text, "128 ") &&
                strstr(warning.text, "try another"));
    assert_ok(spmx_instance_run(p.instance));
    assert_ok(spmx_instance_stats(p.instance, &stats));
    assert_int_equal(stats->densified_count, 1);
    assert_string_equal(stats->densified[0], "test.op");

    const spmx_block *entries = &p.function->slots[0].tensor->block;
    const float *values = entries->values, *negated = program_result(&p, 0)->block.values;
    float expected[8][4] = {0};
    assert_true(entries->count > 0);
    for (int64_t row = 0; row < entries->rows; row++)
        for (int64_t i = entries->row_start[row]; i < entries->row_start[row + 1]; i++)
            expected[entries->row_coords[row]][entries->columns[i]] = -values[i];
    for (int i = 0; i < 8 * 4; i++)
        assert_true(negated[i] == expected[i / 4][i % 4]);
    end_program(&p);

    assert_fails(apply_to("sparse f32[8, 4]", true, &p), "--no-densify");
    assert_fails(apply_to("sparse i64[8, 4]", false, &p), "pattern");
}

/* With the bad registration comes a good one, which must not be taken in either. */
static void assert_refused(int abi, int kind, const void *descriptor, const char *words) {
    static const spmx_op fine = {sizeof fine, "test.fine", "x", .type = type_dense};
    spmx_registration good = {SPMX_PLUGIN_ABI, SPMX_REGISTERS_OP, &fine, NULL},
                      bad = {abi, kind, descriptor, NULL};
    spmx_registration *list = &good;
    good.next = &bad;
    assert_fails(spmx_registry_add(&list), words);
    assert_null(spmx_find_op("test.fine"));
}

static void bad_registrations_change_nothing(void **state) {
    (void)state;
    const spmx_op *first = spmx_find_op("test.op");
    spmx_op op = *first;
    spmx_sparse_expander expander = *spmx_next_sparse_expander("test.op", NULL);
    assert_refused(SPMX_PLUGIN_ABI, SPMX_REGISTERS_OP, &op, "duplicate name: the op test.op");
    assert_refused(SPMX_PLUGIN_ABI, SPMX_REGISTERS_SPARSE, &expander,
                   "duplicate name: the sparse expander takes_two");

    op.name = "test.fine";
    assert_refused(SPMX_PLUGIN_ABI, SPMX_REGISTERS_OP, &op, "duplicate name: the op test.fine");
    op.name = "test.other";
    assert_refused(SPMX_PLUGIN_ABI + 1, SPMX_REGISTERS_OP, &op, "ABI");
    op.signature = "x, k: integer";
    assert_refused(SPMX_PLUGIN_ABI, SPMX_REGISTERS_OP, &op, "cannot be read");
    expander.op = "test.none";
    assert_refused(SPMX_PLUGIN_ABI, SPMX_REGISTERS_SPARSE, &expander, "not an op");
    assert_ptr_equal(spmx_find_op("test.op"), first);
}

int main(void) {
    const struct CMUnitTest registry[] = {cmocka_unit_test(ops_are_found_by_name),
                                          cmocka_unit_test(expanders_are_asked_by_priority_until_one_accepts),
                                          cmocka_unit_test(the_last_resort_is_the_dense_form),
                                          cmocka_unit_test(bad_registrations_change_nothing)};
    spmx_context_options options = {
        .struct_size = sizeof options, .warn = note_warning, .listener = &warning};
    if (spmx_context_create(MPI_COMM_WORLD, &options, &context) != SPMX_OK)
        return 1;
    int failed = cmocka_run_group_tests(registry, NULL, NULL);
    spmx_context_destroy(context);
    return failed != 0;
}
