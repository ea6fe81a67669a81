/* What a plugin gets wrong is an error, and harms no memory. */
#include "tests/plugin/probe.h"

#define assert_refuses(call) assert_fails(call, "NULL")

enum { WRITES_VALUES, WRITES_COLUMNS, WRITES_ROWS, RESERVES_LATE, WRITES_NOTHING };

static spmx_status forget_to_reserve(spmx_call *call) {
    const spmx_block *a = spmx_call_input(call, 0), *out = spmx_call_output(call);
    int64_t mistake = 0;
    double *values = out->values;
    assert_ok(spmx_node_int(spmx_call_node(call), "k", &mistake));
    out->row_start[0] = 0;
    if (mistake == RESERVES_LATE)
        assert_ok(spmx_call_reserve(call, 0, 0));
    for (int64_t e = 0; e < a->count; e++) {
        if (mistake == WRITES_VALUES || mistake == RESERVES_LATE)
            values[e] = 0;
        if (mistake == WRITES_COLUMNS)
            out->columns[e] = a->columns[e];
    }
    for (int64_t r = 0; mistake == WRITES_ROWS && r < a->rows; r++)
        out->row_start[r + 1] = a->row_start[r + 1];
    return SPMX_OK;
}

void unreserved_outputs_are_refused(void **state) {
    (void)state;
    probe = (probe_settings){.kernel = KERNEL(.run = forget_to_reserve)};
    for (int mistake = 0; mistake <= WRITES_NOTHING; mistake++) {
        spmx_label text = {""};
        spmx_label_add(&text, "input a: sparse f64[400, 300]\ny = test.op(a, %d)\noutput y", mistake);
        program p = open_program(text.text, BINDINGS(SOURCE("a", "fill:1")));
        if (mistake == WRITES_NOTHING) {
            assert_ok(spmx_instance_run(p.instance));
            assert_int_equal(spmx_tensor_block(result_of(p, 0))->count, 0);
        } else {
            assert_fails(spmx_instance_run(p.instance), "test.spmx:2: test.op: the kernel wrote to a sparse");
        }
        close_program(p);
    }
}

static spmx_status run_with_nulls(spmx_call *call) {
    const spmx_node *node = spmx_call_node(call);
    assert_refuses(spmx_node_int(node, "k", NULL));
    assert_refuses(spmx_node_reals(node, "rs", NULL, 0, NULL));
    assert_refuses(spmx_call_find_input(call, "a", NULL));
    assert_refuses(spmx_call_make_temporary(call, "t", MATRIX(1, 1), NULL, NULL));
    return spmx_call_lock(call, NULL, 1);
}

static spmx_status expand_with_nulls(spmx_expansion *e, spmx_value **result) {
    spmx_value *a = spmx_expansion_operand(e, 0);
    assert_null(spmx_value_type(spmx_expansion_operand(e, 1)));
    assert_refuses(spmx_value_test(e, a, NULL, NULL, NULL));
    assert_refuses(spmx_layout_with_reduction(e, NULL, SPMX_REDUCE_MAX));
    assert_refuses(spmx_layout_with_reduction(e, &(const spmx_layout *){NULL}, SPMX_REDUCE_MAX));
    assert_refuses(spmx_expansion_layout(e, NULL, NULL, &(const spmx_layout *){NULL}));
    assert_refuses(spmx_emit_relayout(e, NULL, NULL));
    assert_refuses(spmx_emit_align(e, "ij->ij", &a, 1, NULL));
    assert_refuses(spmx_emit_op(e, NULL, &a, 1, NULL, result));
    assert_refuses(spmx_emit_op(e, "neg", NULL, 1, NULL, result));
    assert_fails(spmx_emit_kernel(e, &probe.kernel, NULL, 1, result), "inputs");
    return expand_probe(e, result);
}

static void pass_null_nodes(void) {
    int count = 0;
    assert_null(spmx_node_operand(NULL, 0));
    assert_refuses(spmx_node_int(NULL, "k", &(int64_t){0}));
    assert_refuses(spmx_node_real(NULL, "k", &(double){0}));
    assert_refuses(spmx_node_bool(NULL, "k", &(bool){false}));
    assert_refuses(spmx_node_str(NULL, "k", &(spmx_string){0}));
    assert_refuses(spmx_node_ints(NULL, "k", NULL, 0, &count));
    assert_refuses(spmx_node_reals(NULL, "k", NULL, 0, &count));
    assert_refuses(spmx_node_strs(NULL, "k", NULL, 0, &count));
    assert_refuses(spmx_node_shape(NULL, "k", &(spmx_type){0}));
    assert_refuses(spmx_opaque_type(NULL, &(spmx_type){0}));
    assert_null(spmx_opaque_name(NULL));
}

static void pass_null_expansions(void) {
    spmx_value *value = NULL;
    const spmx_layout *layout = NULL;
    spmx_expansion_explain(NULL, NULL);
    assert_true(!spmx_expansion_node(NULL) && !spmx_expansion_config(NULL) &&
                !spmx_expansion_operand(NULL, 0));
    assert_refuses(spmx_value_test(NULL, NULL, NULL, NULL, NULL));
    assert_refuses(spmx_value_layout(NULL, NULL, &layout, NULL));
    assert_refuses(spmx_expansion_layout(NULL, "x", NULL, &layout));
    assert_refuses(spmx_emit_relayout(NULL, &value, NULL));
    assert_refuses(spmx_emit_align(NULL, "i->i", &value, 1, &layout));
    assert_refuses(spmx_emit_op(NULL, "neg", &value, 1, NULL, &value));
    assert_refuses(spmx_emit_kernel(NULL, &probe.kernel, NULL, 0, &value));
}

static void pass_null_calls(void) {
    const spmx_block *block = NULL;
    assert_true(!spmx_call_node(NULL) && !spmx_call_data(NULL) && !spmx_call_input(NULL, 0));
    assert_true(!spmx_call_is_variable(NULL, 0) && !spmx_call_output(NULL));
    assert_refuses(spmx_call_find_input(NULL, "a", &(int){0}));
    assert_refuses(spmx_call_reserve(NULL, 0, 0));
    assert_refuses(spmx_call_forward(NULL, 0));
    assert_refuses(spmx_call_lock(NULL, NULL, 0));
    assert_refuses(spmx_call_assign(NULL, 0, NULL, NULL));
    assert_refuses(spmx_call_update(NULL, 0, NULL, NULL));
    assert_refuses(spmx_call_make_temporary(NULL, "t", MATRIX(1, 1), NULL, &block));
    assert_refuses(spmx_call_find_temporary(NULL, "t", &block));
    assert_refuses(spmx_call_destroy_temporary(NULL, "t"));
}

void nulls_are_refused(void **state) {
    (void)state;
    probe = (probe_settings){.expand = expand_with_nulls, .kernel = KERNEL(.run = run_with_nulls)};
    assert_program_fails("input a: f64[6, 4]\ny = test.stateful(a)\noutput y", "indices is NULL");
    pass_null_nodes();
    pass_null_expansions();
    pass_null_calls();
}
