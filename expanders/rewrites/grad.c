/* `grad` and `stop_gradient`. Both are gone before expansion: see runtime/differentiate.h. */
#include "registry/formula.h"
#include "registry/registry.h"

SPMX_BUILTIN(rewrites_grad);

static spmx_status type_grad(const spmx_node *node, spmx_type *result) {
    const spmx_node *loss = node->operands[0], *x = node->operands[1];
    if (loss->type.rank || !spmx_dtype_is_float(loss->type.dtype))
        return spmx_fail(SPMX_INVALID, "the loss must be a float scalar, not %s%s",
                         spmx_type_text(&loss->type).text,
                         loss->type.rank ? "; reduce_sum() or reduce_mean() makes one" : "");
    if (x->kind == SPMX_NODE_NUMBER || !spmx_dtype_is_float(x->type.dtype))
        return spmx_fail(SPMX_INVALID, "a gradient is by a tensor of floats, not by %s",
                         x->kind == SPMX_NODE_NUMBER ? "a number" : spmx_type_text(&x->type).text);
    *result = x->type;
    return x->kind == SPMX_NODE_LAYOUT ? SPMX_DECLINED : SPMX_OK;
}

/* After `y = x on [...]`, the two names are one tensor, as they are after `y = x`. */
static spmx_status look_past_layout(spmx_nodes *nodes, spmx_node *node) {
    spmx_scope scope = {.pool = nodes->pool, .origin = node};
    spmx_node *x = node->operands[1];
    while (x->kind == SPMX_NODE_LAYOUT)
        x = x->operands[0];
    spmx_scope_name(&scope, "loss", node->operands[0]);
    spmx_scope_name(&scope, "x", x);
    return spmx_formula(&scope, &node->replacement, "grad(loss, x)");
}

SPMX_REGISTER_REWRITE(grad_past_layout, "grad", look_past_layout, .lowers = true,
                      .summary = "The gradient by a tensor counts its uses in all layouts.");

static spmx_status expand_grad(spmx_expansion *e, spmx_value **result) {
    (void)e;
    (void)result;
    return spmx_fail(SPMX_UNSUPPORTED, "only a program can call grad");
}

SPMX_REGISTER_OP(grad, "grad", "loss, x", .type = type_grad, .expand = expand_grad,
                 .summary = "The derivative of the float scalar loss by the float tensor x, with the type of "
                            "x; zeros if the loss is not computed from x.",
                 .sparse_summary = "The gradient by a sparse x has its pattern.");

static spmx_status type_as_operand(const spmx_node *node, spmx_type *result) {
    *result = node->operands[0]->type;
    return SPMX_OK;
}

static spmx_status expand_as_operand(spmx_expansion *e, spmx_value **result) {
    *result = e->operands[0];
    return SPMX_OK;
}

static spmx_status fold_as_operand(const spmx_node *node, const spmx_literal *numbers, spmx_literal *result) {
    (void)node;
    *result = numbers[0];
    return SPMX_OK;
}

SPMX_REGISTER_OP(stop_gradient, "stop_gradient", "x", .type = type_as_operand, .expand = expand_as_operand,
                 .fold = fold_as_operand, .summary = "x, but with slope 0.",
                 .sparse_summary = "Keeps the pattern.");
SPMX_REGISTER_SPARSE(stop_sparse_gradient, "stop_gradient", expand_as_operand, .priority = 0);
SPMX_REGISTER_GRADIENT(stop_gradient, "stop_gradient", "d_x = 0");

static spmx_status drop_stop(spmx_nodes *nodes, spmx_node *node) {
    (void)nodes;
    node->replacement = node->operands[0];
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(drop_stop_gradient, "stop_gradient", drop_stop, .priority = 995,
                      .summary = "Removes stop_gradient, which has done its work by now.");
