/* Which ops have gradient rules, and the rules of a plugin. */
#include "registry/registry.h"
#include "registry/signature.h"
#include "spmx/spmx.h"
#include "tests/support/program.h"

#include <math.h>
#include <string.h>

static spmx_context *context;

static bool is_among(const char *word, const char *words) {
    spmx_label spaced = {""};
    spmx_label_add(&spaced, " %s ", word);
    return strstr(words, spaced.text);
}

/* The first float parameter by which the op has no gradient, or NULL. */
static const char *lacking_rule(const spmx_op *op, spmx_signature *signature) {
    static const char no_floats_to_floats[] = " argmax argtop_k dequantize_rows grad hash_bucket index_of "
                                              "one_hot quantize_rows sample_neighbours split ";
    static const char integers[] = " coords ids labels ";
    const spmx_gradient *gradient = spmx_find_gradient(op->name);
    assert_ok(spmx_signature_parse(op->signature, signature));
    /* This one becomes other ops while it is typed, and they have the rules. */
    if (strcmp(op->name, "aggregate") == 0)
        return lacking_rule(spmx_find_op(".aggregate"), signature);
    if (is_among(op->name, no_floats_to_floats) || (gradient && gradient->rule))
        return NULL;
    for (const spmx_parameter *p = signature->parameters; p < signature->parameters + signature->count; p++) {
        spmx_label formula = {""};
        spmx_label_add(&formula, "d_%s =", p->name);
        if (p->kind == SPMX_ABSENT && !is_among(p->name, integers) &&
            !(gradient && strstr(gradient->formulas, formula.text)))
            return p->name;
    }
    return NULL;
}

static void every_float_op_has_a_rule(void **state) {
    (void)state;
    spmx_label lacking = {""};
    spmx_signature signature;
    for (const spmx_op *op = spmx_next_op(NULL); op; op = spmx_next_op(op))
        if (lacking_rule(op, &signature))
            spmx_label_add(&lacking, "%s by %s; ", op->name, lacking_rule(op, &signature));
    /* The first is as specified, and the second is this test's own. */
    assert_string_equal(lacking.text, "floormod by b; test.bare by x; ");
}

static spmx_status type_as_first(const spmx_node *node, spmx_type *result) {
    *result = *spmx_node_operand(node, 0);
    return SPMX_OK;
}

static spmx_status expand_product(spmx_expansion *e, spmx_value **result) {
    spmx_value *x = spmx_expansion_operand(e, 0), *other = spmx_expansion_operand(e, 1);
    return spmx_emit_op(e, "mul", (spmx_value *[]){x, other ? other : x}, 2, NULL, result);
}

SPMX_REGISTER_OP(bare, "test.bare", "x", .type = type_as_first, .expand = expand_product);
SPMX_REGISTER_OP(scale, "test.scale", "x, by, boost: real = 1", .type = type_as_first,
                 .expand = expand_product);
SPMX_REGISTER_GRADIENT(scale, "test.scale", "d_x = test.scale(d_result, by) * boost; d_by = d_result * x");

static void a_rule_may_call_its_op_and_leave_broadcasts_to_spmx(void **state) {
    (void)state;
    program p = run_program(context, "const x: f64[5, 3]\nconst by: f64[3]\n"
                                     "loss = reduce_sum(test.scale(x, by, boost=4))\n"
                                     "dx = grad(loss, x)\ndby = grad(loss, by)\noutput x, by, dx, dby");
    const double *x = program_result(&p, 0)->block.values, *by = program_result(&p, 1)->block.values;
    const double *dx = program_result(&p, 2)->block.values, *dby = program_result(&p, 3)->block.values;
    for (int j = 0; j < 3; j++) {
        double sum = 0;
        for (int i = 0; i < 5; i++) {
            sum += x[i * 3 + j];
            assert_true(dx[i * 3 + j] == 4 * by[j]);
        }
        assert_true(fabs(dby[j] - sum) < 1e-14 && sum != 0);
    }
    end_program(&p);
}

static void an_op_without_a_rule_is_named_with_its_line(void **state) {
    (void)state;
    program p;
    assert_fails(start_program(context,
                               "const x: f64[3]\ny = test.bare(x)\n\ndx = grad(reduce_sum(y), x)\noutput dx",
                               NULL, &p),
                 ":2: test.bare: it has no gradient");
    end_program(&p);
    /* It needs none where no gradient that is asked for flows through it. */
    p = run_program(context, "const x: f64[3]\nconst w: f64[3]\n"
                             "dw = grad(reduce_sum(test.bare(x) * w), w)\noutput x, dw");
    const double *x = program_result(&p, 0)->block.values, *dw = program_result(&p, 1)->block.values;
    assert_true(dw[2] == x[2] * x[2]);
    end_program(&p);
}

static void assert_refused(const char *op, const char *formulas, const char *words) {
    spmx_gradient gradient = {sizeof gradient, op, formulas, NULL};
    spmx_registration registration = {SPMX_PLUGIN_ABI, SPMX_REGISTERS_GRADIENT, &gradient, NULL};
    spmx_registration *list = &registration;
    assert_fails(spmx_registry_add(&list), words);
    assert_null(spmx_find_gradient("test.bare"));
}

static void bad_rules_are_refused(void **state) {
    (void)state;
    assert_refused("test.bare", "d_y = d_result", "has no tensor y");
    assert_refused("test.bare", "d_x = d_result *", "d_x");
    assert_refused("test.bare", "x = 1", "expected 'd_PARAMETER = FORMULA'");
    assert_refused("test.none", "d_x = 0", "not an op");
    assert_refused("test.scale", "d_x = 0", "duplicate");
}

int main(void) {
    const struct CMUnitTest gradients[] = {
        cmocka_unit_test(every_float_op_has_a_rule),
        cmocka_unit_test(a_rule_may_call_its_op_and_leave_broadcasts_to_spmx),
        cmocka_unit_test(an_op_without_a_rule_is_named_with_its_line),
        cmocka_unit_test(bad_rules_are_refused)};
    if (spmx_context_create(MPI_COMM_WORLD, NULL, &context) != SPMX_OK)
        return 1;
    int failed = cmocka_run_group_tests(gradients, NULL, NULL);
    spmx_context_destroy(context);
    return failed != 0;
}
