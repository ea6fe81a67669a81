/* A plugin's opaque types. A box holds a copy of a rank's block, in memory of its own. */
#include "tests/plugin/probe.h"

#include <stdlib.h>

typedef struct box {
    int64_t count;
    double *values;
} box;

static int boxes;

static void release(void *object) {
    boxes -= ((box *)object)->values != NULL;
    free(((box *)object)->values);
}

static spmx_status zeros_like(void *zero, const void *like) {
    int64_t count = ((const box *)like)->count;
    release(zero);
    *(box *)zero = (box){count, calloc((size_t)count + 1, sizeof(double))};
    boxes++;
    return SPMX_OK;
}

static spmx_status add(void *sum, const void *term) {
    const box *a = sum, *b = term;
    if (a->count != b->count)
        return spmx_fail(SPMX_INVALID, "the boxes differ in size");
    for (int64_t e = 0; e < a->count; e++)
        a->values[e] += b->values[e];
    return SPMX_OK;
}

SPMX_REGISTER_OPAQUE(box, "test.box", sizeof(box), .release = release, .zeros_like = zeros_like, .add = add);
SPMX_REGISTER_OPAQUE(crate, "test.crate", sizeof(box), .release = release);

static spmx_status type_pack(const spmx_node *node, spmx_type *result) {
    spmx_string name;
    SPMX_TRY(spmx_node_str(node, "type", &name));
    return spmx_opaque_type(name.bytes, result);
}

static spmx_status type_unpack(const spmx_node *node, spmx_type *result) {
    const char *name = spmx_opaque_name(spmx_node_operand(node, 1));
    *result = *spmx_node_operand(node, 0);
    return name && strcmp(name, "test.box") == 0 ? SPMX_OK : spmx_fail(SPMX_INVALID, "that is no box");
}

static spmx_status run(spmx_call *call) {
    const spmx_block *tensor = spmx_call_input(call, 0), *out = spmx_call_output(call);
    if (out->dtype != SPMX_OPAQUE)
        return add(&(box){out->count, out->values}, spmx_call_input(call, 1)->values);
    box term = {tensor->count, tensor->values};
    SPMX_TRY(zeros_like(out->values, &term));
    return add(out->values, &term);
}

static spmx_status expand(spmx_expansion *e, spmx_value **result) {
    spmx_value *inputs[] = {spmx_expansion_operand(e, 0), spmx_expansion_operand(e, 1)};
    return spmx_emit_kernel(e, &KERNEL(.run = run), inputs, inputs[1] ? 2 : 1, result);
}

SPMX_REGISTER_OP(pack, "test.pack", "x, type: str = \"test.box\"", .type = type_pack, .expand = expand);
SPMX_REGISTER_OP(unpack, "test.unpack", "like, box", .type = type_unpack, .expand = expand);

#define BOXES                                                                                                \
    "input a: f64[6, 4] on [x, _]\ninput b: f64[6, 4] on [x, _]\np = test.pack(a)\nq = test.pack(b)\n"

void opaque_values_add_up(void **state) {
    (void)state;
    program p = run_once(BOXES "sum = test.unpack(a, add_n(p, q, zeros_like(p), add_n(q)))\n"
                               "zero = test.unpack(a, zeros_like(q))\n"
                               "constant = a + test.unpack(0.0, add_n(test.pack(1.0), test.pack(2.0)))\n"
                               "output sum, zero, constant");
    assert_ok(spmx_instance_run(p.instance));
    assert_elements(result_of(p, 0), DENSE(0) + 2 * DENSE(1));
    assert_elements(result_of(p, 1), 0);
    assert_elements(result_of(p, 2), DENSE(0) + 3);
    assert_true(boxes > 0);
    close_program(p);
    assert_int_equal(boxes, 0);
}

static spmx_status forge_type(const spmx_node *node, spmx_type *result) {
    (void)node;
    *result = (spmx_type){.dtype = SPMX_OPAQUE};
    return SPMX_OK;
}

void opaque_values_are_checked(void **state) {
    (void)state;
#define CRATE "c = test.pack(a, \"test.crate\")\n"
    assert_program_fails(BOXES "output p", "an opaque value cannot be an output");
    assert_program_fails(BOXES "y = p + q\noutput y", "add: it takes no opaque values");
    assert_program_fails(BOXES "y = reshape(p, [1])\noutput y", "reshape: it takes no opaque values");
    assert_program_fails(BOXES "y = add_n(p, a)\noutput y", "only with others of their type");
    assert_program_fails(BOXES CRATE "y = add_n(p, c)\noutput y", "only with others of their type");
    assert_program_fails(BOXES CRATE "y = zeros_like(c)\noutput y", "test.crate has no zeros_like callback");
    assert_program_fails(BOXES CRATE "y = test.unpack(a, c)\noutput y", "that is no box");
    assert_program_fails(BOXES "y = test.pack(a, \"test.jar\")\noutput y",
                         "there is no opaque type test.jar");
    assert_program_fails(BOXES "y = test.unpack(a, add_n(p, test.pack(1.0)))\noutput y",
                         "test.spmx:5: opaque add_n: the boxes differ in size");
    probe = (probe_settings){.type = forge_type};
    assert_program_fails(BOXES "y = test.op(a)\noutput y", "must come from spmx_opaque_type");
    assert_int_equal(boxes, 0);
}
