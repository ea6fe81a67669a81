#include "runtime/differentiate.h"

#include "registry/gradient.h"

/* What the backward pass knows of one node of the forward pass. */
typedef struct adjoint {
    bool active; /* a gradient that is asked for flows through it */
    int count;
    spmx_node **shares; /* of its gradient, one from each use */
    spmx_node *total;   /* NULL for zeros */
} adjoint;

typedef struct backward_pass {
    spmx_nodes forward; /* what the loss is computed from */
    adjoint *adjoints;  /* by node of `forward` */
} backward_pass;

/* NULL if the loss is not computed from the node. */
static adjoint *adjoint_of(const backward_pass *pass, const spmx_node *node) {
    return node->visit == pass->forward.visit ? &pass->adjoints[node->index] : NULL;
}

static bool flows(const backward_pass *pass, const spmx_node *node, int operand) {
    return adjoint_of(pass, node->operands[operand])->active && spmx_has_slope(node, operand);
}

static void mark_active(const backward_pass *pass) {
    for (int n = 0; n < pass->forward.count; n++) {
        const spmx_node *node = pass->forward.order[n];
        bool continuous = spmx_dtype_is_float(node->type.dtype) || node->type.dtype == SPMX_OPAQUE;
        for (int i = 0; continuous && i < node->operand_count && !pass->adjoints[n].active; i++)
            pass->adjoints[n].active = flows(pass, node, i);
    }
}

static spmx_status add_share(spmx_pool *pool, adjoint *to, spmx_node *share) {
    SPMX_TRY(spmx_pool_extend(pool, &to->shares, to->count, sizeof(spmx_node *)));
    to->shares[to->count++] = share;
    return SPMX_OK;
}

/* All uses of the node have given their shares. Adds those up, and passes the total on to its operands. */
static spmx_status pass_through(const backward_pass *pass, spmx_node *node) {
    spmx_pool *pool = pass->forward.pool;
    adjoint *own = adjoint_of(pass, node);
    if (!own->count)
        return SPMX_OK;
    own->total = own->shares[0];
    if (own->count > 1)
        SPMX_TRY(spmx_make_node(pool, "add_n", own->shares, own->count, SPMX_NO_ATTRIBUTES, node->line,
                                &own->total));
    for (int i = 0; i < node->operand_count; i++) {
        spmx_node *share = NULL;
        if (flows(pass, node, i))
            SPMX_TRY(spmx_pull_back(pool, node, i, own->total, &share));
        if (share && !share->site && share->line == node->line)
            share->site = node->site;
        if (share)
            SPMX_TRY(add_share(pool, adjoint_of(pass, node->operands[i]), share));
    }
    return SPMX_OK;
}

/* The gradient by `x`. It gets the dtype of `origin`, which for an optimizer's gradient is wider than that of
 * a 16-bit var. New nodes take their place in the program from `origin` too. */
static spmx_status gradient_by(const backward_pass *pass, spmx_node *x, spmx_node *origin,
                               spmx_node **gradient) {
    const adjoint *found = adjoint_of(pass, x);
    spmx_scope scope = {.pool = pass->forward.pool, .origin = origin};
    spmx_node *total = found ? found->total : NULL;
    spmx_scope_name(&scope, "x", x);
    if (!total)
        SPMX_TRY(spmx_formula(&scope, &total, "zeros_like(x)"));
    spmx_scope_name(&scope, "x", total);
    if (total->type.dtype != origin->type.dtype)
        return spmx_formula(&scope, gradient, "cast(x, \"%s\")", spmx_dtype_name(origin->type.dtype));
    *gradient = total;
    return SPMX_OK;
}

static spmx_status begin_pass(spmx_nodes *nodes, spmx_node **roots, int count, backward_pass *pass) {
    *pass = (backward_pass){
        .forward = {.pool = nodes->pool, .visit = nodes->visit, .roots = roots, .root_count = count}};
    SPMX_TRY(spmx_nodes_settle(&pass->forward));
    nodes->visit = pass->forward.visit;
    return SPMX_POOL_NEW(nodes->pool, pass->adjoints, pass->forward.count);
}

static void ask_for(const backward_pass *pass, const spmx_node *x) {
    if (adjoint_of(pass, x))
        adjoint_of(pass, x)->active = true;
}

/* The roots have their shares. */
static spmx_status pass_back(const backward_pass *pass, const char *file) {
    for (int n = pass->forward.count - 1; n >= 0; n--) {
        spmx_node *node = pass->forward.order[n];
        spmx_status status = pass_through(pass, node);
        if (status != SPMX_OK)
            return spmx_fail_at(status, "%s:%s: %s", file, spmx_place_text(node->line, node->site).text,
                                spmx_node_name(node));
    }
    return SPMX_OK;
}

/* Replaces the first of `grads`, and those of the others that have the same loss. */
static spmx_status differentiate_loss(spmx_nodes *nodes, spmx_node **grads, int count, const char *file) {
    static const spmx_literal one = {.kind = SPMX_REAL, .real = 1};
    spmx_node *loss = grads[0]->operands[0], *seed = NULL;
    backward_pass pass;
    SPMX_TRY(begin_pass(nodes, &loss, 1, &pass));
    for (int g = 0; g < count; g++) {
        spmx_node_refresh(grads[g]);
        if (grads[g]->operands[0] == loss)
            ask_for(&pass, grads[g]->operands[1]);
    }
    mark_active(&pass);
    SPMX_TRY(spmx_number_node(nodes->pool, &one, loss->type.dtype == SPMX_F64 ? SPMX_F64 : SPMX_F32,
                              loss->line, &seed));
    SPMX_TRY(add_share(nodes->pool, adjoint_of(&pass, loss), seed));
    SPMX_TRY(pass_back(&pass, file));
    for (int g = 0; g < count; g++)
        if (grads[g]->operands[0] == loss)
            SPMX_TRY(gradient_by(&pass, grads[g]->operands[1], grads[g], &grads[g]->replacement));
    return SPMX_OK;
}

/* The gradient by an f16 or a bf16 flows as f32. */
static spmx_status seed_output(const backward_pass *pass, int output) {
    spmx_node *root = pass->forward.roots[output], *seed = NULL;
    spmx_scope scope = {.pool = pass->forward.pool, .origin = root};
    SPMX_TRY(spmx_make_node(scope.pool, ".cotangent", &root, 1,
                            &(spmx_op_attribute)SPMX_INT_ATTRIBUTE("output", output), 1, root->line, &seed));
    spmx_scope_name(&scope, "x", seed);
    if (!spmx_dtype_computes(seed->type.dtype))
        SPMX_TRY(spmx_formula(&scope, &seed, "cast(x, \"f32\")"));
    return add_share(scope.pool, adjoint_of(pass, root), seed);
}

spmx_status spmx_differentiate_outputs(spmx_nodes *nodes, int output_count, const char *file) {
    spmx_node **gradients = nodes->roots + nodes->first_root - nodes->gradient_count;
    backward_pass pass;
    SPMX_TRY(spmx_nodes_settle(nodes));
    SPMX_TRY(begin_pass(nodes, nodes->roots, output_count, &pass));
    for (int g = 0; g < nodes->gradient_count; g++)
        ask_for(&pass, gradients[g]);
    mark_active(&pass);
    for (int o = 0; o < output_count; o++)
        if (adjoint_of(&pass, nodes->roots[o])->active)
            SPMX_TRY(seed_output(&pass, o));
    SPMX_TRY(pass_back(&pass, file));
    for (int g = 0; g < nodes->gradient_count; g++)
        SPMX_TRY(gradient_by(&pass, gradients[g], gradients[g], &gradients[g]));
    return SPMX_OK;
}

spmx_status spmx_differentiate(spmx_nodes *nodes, const char *file) {
    spmx_node **grads = NULL;
    int count = 0;
    SPMX_TRY(spmx_nodes_settle(nodes));
    for (int n = 0; n < nodes->count; n++)
        if (spmx_node_is(nodes->order[n], "grad")) {
            SPMX_TRY(spmx_pool_extend(nodes->pool, &grads, count, sizeof(spmx_node *)));
            grads[count++] = nodes->order[n];
        }
    /* Operands come first, so a loss that is itself made from gradients finds them replaced. */
    for (int g = 0; g < count; g++)
        if (!grads[g]->replacement)
            SPMX_TRY(differentiate_loss(nodes, grads + g, count - g, file));
    return SPMX_OK;
}
