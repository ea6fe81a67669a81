/* SDDMM: mask * (a @ b), computed at the mask's entries only. */
#include "expanders/gather/gather.h"
#include "expanders/rewrites/nodes.h"
#include "registry/gradient.h"

SPMX_BUILTIN(gather_sddmm);

#define TRANSPOSES_OF(node) SPMX_ATTRIBUTES(flag_of(node, "transpose_a"), flag_of(node, "transpose_b"))

static spmx_op_attribute flag_of(const spmx_node *node, const char *name) {
    return (spmx_op_attribute)SPMX_BOOL_ATTRIBUTE(name, spmx_node_attribute(node, name)->integer);
}

static spmx_status type_in(spmx_pool *pool, const spmx_node *node, spmx_type *result) {
    spmx_node *factors[2] = {node->operands[0]}, *masked = NULL;
    if (node->operands[1]->type.rank == 1 || node->operands[2]->type.rank == 1)
        return spmx_fail(SPMX_INVALID, "a and b must be matrices; for a vector, write mask * (a @ b)");
    SPMX_TRY(
        spmx_make_node(pool, "matmul", node->operands + 1, 2, TRANSPOSES_OF(node), node->line, &factors[1]));
    SPMX_TRY(spmx_make_node(pool, "mul", factors, 2, SPMX_NO_ATTRIBUTES, node->line, &masked));
    *result = masked->type;
    return SPMX_OK;
}

static spmx_status type_sampled(const spmx_node *node, spmx_type *result) {
    spmx_pool pool = {0};
    spmx_status status = type_in(&pool, node, result);
    spmx_pool_release(&pool);
    return status;
}

static spmx_status expand_whole_product(spmx_expansion *e, spmx_value **result) {
    spmx_value *product = NULL;
    SPMX_TRY(spmx_emit_op_with(e, "matmul", e->operands + 1, 2, TRANSPOSES_OF(e->node), &product));
    return spmx_emit_op_with(e, "mul", SPMX_INPUTS(e->operands[0], product), SPMX_NO_ATTRIBUTES, result);
}

/* Inputs: the mask's pattern, and the outline of the left operand. */
static spmx_status find_left_rows(spmx_call *call) {
    const spmx_block *mask = call->in[0], *left = call->in[1];
    SPMX_TRY(spmx_check_local_rows(spmx_product(left->extent, left->rank - 1)));
    SPMX_TRY(spmx_block_reserve_values(call->out, mask->rows));
    uint32_t *rows = call->out->values;
    for (int64_t row = 0; row < mask->rows; row++)
        rows[row] = (uint32_t)spmx_broadcast_place(left, left->rank - 1,
                                                   mask->row_coords + row * (mask->rank - 1), mask->rank - 1);
    return SPMX_OK;
}

enum { MASK, PLACES, LEFT_ROWS, LEFT, RIGHT };

typedef struct job {
    const spmx_call *call;
    spmx_segments entries; /* of each stored row of the mask */
    spmx_sample sample;
    int64_t tasks;
} job;

static void run_task(void *context, int64_t task, int thread) {
    const job *j = context;
    const spmx_block *mask = j->call->in[MASK];
    int64_t size = (int64_t)spmx_dtype_size(mask->dtype);
    spmx_sample s = j->sample;
    (void)thread;
    s.first = spmx_segments_cut(&j->entries, mask->rows, task, j->tasks);
    s.last = spmx_segments_cut(&j->entries, mask->rows, task + 1, j->tasks);
    j->call->kernels->sample[mask->dtype](&s);
    if (*(const bool *)j->call->params)
        return;
    int64_t first = s.start[s.first];
    char *values = (char *)s.values + first * size;
    const char *factors = (const char *)mask->values + first * size;
    j->call->kernels->map[SPMX_MUL][mask->dtype](
        &(spmx_map){1, s.start[s.last] - first, values, 0, {factors, 0, 1}, {values, 0, 1}});
}

/* The parameter says whether the mask stores ones only. */
static spmx_status sample(spmx_call *call) {
    const spmx_block *mask = call->in[MASK], *right = call->in[RIGHT];
    job j = {call, .entries = {.count = mask->rows, .terms = mask->count, .start = mask->row_start}};
    j.tasks = spmx_segments_tasks(&j.entries, mask->rows, right->extent[1]);
    j.sample = (spmx_sample){.start = mask->row_start,
                             .source = call->in[PLACES]->values,
                             .target = call->in[LEFT_ROWS]->values,
                             .left = call->in[LEFT]->values,
                             .right = right->values,
                             .width = right->extent[1],
                             .right_rows = right->extent[0],
                             .values = call->out->values};
    call->flops = (double)mask->count * (2 * (double)right->extent[1] + 1);
    if (mask->count)
        spmx_call_parallel(call, j.tasks, run_task, &j);
    return SPMX_OK;
}

/* Whether the mask picks single elements of a product of dense matrices. */
static bool samples(const spmx_node *product, const spmx_type *mask) {
    const spmx_type *a = &product->operands[product->operand_count - 2]->type;
    const spmx_type *b = &product->operands[product->operand_count - 1]->type;
    int64_t m = a->shape[a->rank - 2 + spmx_node_attribute(product, "transpose_a")->integer];
    int64_t n = b->shape[b->rank - 1 - spmx_node_attribute(product, "transpose_b")->integer];
    return mask->sparse && !a->sparse && !b->sparse && m == mask->shape[mask->rank - 2] &&
           n == mask->shape[mask->rank - 1] && spmx_within_batch(a, mask) && spmx_within_batch(b, mask);
}

static spmx_status expand_sampled(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind finding = {"find left rows", find_left_rows, SPMX_SHARED},
                                sampling = {"SDDMM", sample, 0};
    spmx_value *in[] = {[MASK] = e->operands[0], [LEFT] = e->operands[1], [RIGHT] = e->operands[2]},
               *outline = NULL;
    const spmx_type *mask = &e->operands[0]->type;
    spmx_layout layout = {0};
    if (!samples(e->node, mask))
        return expand_whole_product(e, result);
    if (spmx_node_attribute(e->node, "transpose_a")->integer)
        SPMX_TRY(spmx_emit_swap(e, &in[LEFT]));
    if (!spmx_node_attribute(e->node, "transpose_b")->integer)
        SPMX_TRY(spmx_emit_swap(e, &in[RIGHT]));
    SPMX_TRY(spmx_emit_gather(e, &in[MASK], in[RIGHT], SPMX_WHOLE_TABLE_ROWS, &in[RIGHT], &in[PLACES], NULL));
    for (int d = 0, same = mask->rank - in[LEFT]->type.rank; same < mask->rank - 1; d++, same++)
        if (in[LEFT]->type.shape[d] == mask->shape[same])
            layout.dim[d] = in[MASK]->layout.dim[same];
    SPMX_TRY(spmx_relayout(e, &in[LEFT], &layout));
    SPMX_TRY(spmx_new_outline(e, in[LEFT], &outline));
    SPMX_TRY(spmx_new_buffer(e, SPMX_I32, -1, &in[LEFT_ROWS]));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &finding, &in[LEFT_ROWS], in[MASK]->pattern, outline));
    SPMX_TRY(spmx_new_like(e, in[MASK], mask->dtype, result));
    bool ones = spmx_stores_ones(e->node->operands[0]);
    return spmx_emit(e, &sampling, &ones, sizeof ones, in, RIGHT + 1, result);
}

SPMX_REGISTER_OP(sampled_matmul, "sampled_matmul",
                 "mask, a, b, transpose_a: bool = false, transpose_b: bool = false", .type = type_sampled,
                 .carry = spmx_carry_product, .expand = expand_whole_product,
                 .summary = "mask * (a @ b), which is rewritten to it: an SDDMM.",
                 .sparse_summary = "With a sparse mask, only its entries are computed. A stack of sparse "
                                   "factors makes the whole product first.");
SPMX_REGISTER_SPARSE(at_the_masks_entries, "sampled_matmul", expand_sampled, .priority = -1);

/* The gradients of the two ops that it stands for. The rewrites of masks keep them sparse. */
static spmx_status sample_back(spmx_backward *b, spmx_node **gradient) {
    spmx_node *product = NULL, *masked = NULL, *cotangent = NULL;
    SPMX_TRY(spmx_formula(&b->scope, &product, "matmul(a, b, transpose_a, transpose_b)"));
    spmx_scope_name(&b->scope, "product", product);
    if (b->operand == 0)
        return spmx_formula(&b->scope, gradient, "d_result * product");
    SPMX_TRY(spmx_formula(&b->scope, &masked, "mask * product"));
    SPMX_TRY(spmx_pull_back(b->scope.pool, masked, 1, b->cotangent, &cotangent));
    return spmx_pull_back(b->scope.pool, product, b->operand - 1, cotangent, gradient);
}

SPMX_REGISTER_GRADIENT(sampled_matmul, "sampled_matmul", "", .rule = sample_back);
