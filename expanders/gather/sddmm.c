/* mask * (a @ b), computed at the mask's entries only. */
#include "expanders/gather/gather.h"

SPMX_BUILTIN(gather_sddmm);

static spmx_label transposes_of(const spmx_node *node) {
    spmx_label text = {""};
    spmx_label_add(&text, "transpose_a=%s, transpose_b=%s",
                   spmx_node_attribute(node, "transpose_a")->integer ? "true" : "false",
                   spmx_node_attribute(node, "transpose_b")->integer ? "true" : "false");
    return text;
}

static spmx_status type_in(spmx_pool *pool, const spmx_node *node, spmx_type *result) {
    spmx_node *factors[2] = {node->operands[0]}, *masked = NULL;
    SPMX_TRY(spmx_make_node(pool, "matmul", node->operands + 1, 2, transposes_of(node).text, node->line,
                            &factors[1]));
    SPMX_TRY(spmx_make_node(pool, "mul", factors, 2, "", node->line, &masked));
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
    SPMX_TRY(spmx_emit_op(e, "matmul", e->operands + 1, 2, transposes_of(e->node).text, &product));
    return spmx_emit_op(e, "mul", SPMX_INPUTS(e->operands[0], product), "", result);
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

/* The inputs of the steps below. RIGHT is what the terms name; LAST is what the rank serves meanwhile, or
 * the products of its own rows. */
enum { ROUTE, LEFT_ROWS, WEIGHTS, LEFT, RIGHT, LAST };

typedef struct job {
    const spmx_call *call;
    const spmx_segments *sums;
    spmx_sample sample;
    int64_t tasks;
} job;

static void run_task(void *context, int64_t task, int thread) {
    const job *j = context;
    const spmx_block *weights = j->call->in[WEIGHTS];
    int64_t rows = j->call->in[LEFT_ROWS]->count, size = (int64_t)spmx_dtype_size(weights->dtype);
    spmx_sample s = j->sample;
    (void)thread;
    s.first = spmx_segments_find(j->sums, spmx_segments_cut(j->sums, rows, task, j->tasks));
    s.last = spmx_segments_find(j->sums, spmx_segments_cut(j->sums, rows, task + 1, j->tasks));
    j->call->kernels->sample[weights->dtype](&s);
    int64_t first = s.start[s.first];
    char *values = (char *)s.values + first * size;
    const char *factors = (const char *)weights->values + (j->sums->first_weight + first) * size;
    j->call->kernels->map[SPMX_MUL][weights->dtype](
        &(spmx_map){1, s.start[s.last] - first, values, 0, {factors, 0, 1}, {values, 0, 1}});
}

static void sample_terms(spmx_call *call, const spmx_segments *sums, const uint32_t *left_rows,
                         void *values) {
    const spmx_block *left = call->in[LEFT], *right = call->in[RIGHT];
    int64_t width = left->extent[left->rank - 1];
    job j = {call, sums, .tasks = spmx_segments_tasks(sums, call->in[LEFT_ROWS]->count, width)};
    j.sample = (spmx_sample){.start = sums->start,
                             .source = sums->source,
                             .target = left_rows,
                             .left = left->values,
                             .right = right->values,
                             .width = width,
                             .right_rows = right->count / spmx_max(width, 1),
                             .values = values};
    call->flops = (double)sums->terms * (2 * (double)width + 1);
    if (sums->terms)
        spmx_call_parallel(call, j.tasks, run_task, &j);
}

static spmx_status sample_near(spmx_call *call) {
    const spmx_route *route = call->in[ROUTE]->values;
    if (!call->out->sparse)
        SPMX_TRY(spmx_block_reserve_values(call->out, route->near.terms));
    sample_terms(call, &route->near, call->in[LEFT_ROWS]->values, call->out->values);
    return SPMX_OK;
}

static void put_in_place(spmx_block *out, const spmx_route *route, const spmx_segments *sums,
                         const void *values) {
    size_t size = spmx_dtype_size(out->dtype);
    const int64_t *entry = route->entry ? route->entry + sums->first_weight : NULL;
    for (int64_t i = 0; i < sums->terms; i++)
        spmx_copy_element(out->values, entry ? entry[i] : i, values, i, size);
}

static spmx_status sample_far(spmx_call *call) {
    const spmx_route *route = call->in[ROUTE]->values;
    uint32_t *left_rows = NULL;
    void *values = NULL;
    SPMX_TRY(SPMX_TAKE(call->scratch, left_rows, route->far.count));
    SPMX_TRY(spmx_scratch_take(call->scratch, &values, route->far.terms, spmx_dtype_size(call->out->dtype)));
    for (int64_t s = 0; s < route->far.count; s++)
        left_rows[s] = ((const uint32_t *)call->in[LEFT_ROWS]->values)[route->far.target[s]];
    sample_terms(call, &route->far, left_rows, values);
    put_in_place(call->out, route, &route->near, call->in[LAST]->values);
    put_in_place(call->out, route, &route->far, values);
    return SPMX_OK;
}

static spmx_status emit_samples(spmx_expansion *e, const spmx_gathering *g, spmx_value *left,
                                spmx_value **result) {
    static const spmx_step_kind finding = {"find left rows", find_left_rows, SPMX_SHARED},
                                near = {"sample own rows", sample_near, 0},
                                far = {"sample fetched rows", sample_far, 0};
    spmx_value *in[] = {g->route, NULL, g->route_weights, left, g->table, g->served}, *outline = NULL,
               *own = NULL;
    SPMX_TRY(spmx_new_outline(e, left, &outline));
    SPMX_TRY(spmx_new_buffer(e, SPMX_I32, -1, &in[LEFT_ROWS]));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &finding, &in[LEFT_ROWS], g->ids->pattern, outline));
    SPMX_TRY(spmx_new_like(e, g->ids, g->type.dtype, result));
    if (!g->served)
        return spmx_emit(e, &near, NULL, 0, in, LAST, result);
    SPMX_TRY(spmx_new_buffer(e, g->type.dtype, -1, &own));
    SPMX_TRY(spmx_emit(e, &near, NULL, 0, in, LAST + 1, &own));
    in[RIGHT] = g->fetched;
    in[LAST] = own;
    return spmx_emit(e, &far, NULL, 0, in, LAST + 1, result);
}

static bool within_batch(const spmx_type *factor, const spmx_type *mask) {
    bool within = factor->rank <= mask->rank;
    for (int d = 0; within && d < factor->rank - 2; d++)
        within = factor->shape[d] == 1 || factor->shape[d] == mask->shape[d + mask->rank - factor->rank];
    return within;
}

/* Whether the mask picks single elements of a product of dense matrices. */
static bool samples(const spmx_node *product, const spmx_type *mask) {
    const spmx_type *a = &product->operands[product->operand_count - 2]->type;
    const spmx_type *b = &product->operands[product->operand_count - 1]->type;
    int64_t m = a->shape[a->rank - 2 + spmx_node_attribute(product, "transpose_a")->integer];
    int64_t n = b->shape[b->rank - 1 - spmx_node_attribute(product, "transpose_b")->integer];
    return mask->sparse && !a->sparse && !b->sparse && m == mask->shape[mask->rank - 2] &&
           n == mask->shape[mask->rank - 1] && within_batch(a, mask) && within_batch(b, mask);
}

static spmx_status expand_sampled(spmx_expansion *e, spmx_value **result) {
    spmx_value *mask = e->operands[0], *left = e->operands[1], *right = e->operands[2];
    if (!samples(e->node, &mask->type))
        return expand_whole_product(e, result);
    if (spmx_node_attribute(e->node, "transpose_a")->integer)
        SPMX_TRY(spmx_emit_swap(e, &left));
    if (!spmx_node_attribute(e->node, "transpose_b")->integer)
        SPMX_TRY(spmx_emit_swap(e, &right));
    int leading = mask->type.rank - 1;
    spmx_gathering g = {mask, mask, right, .by_columns = true, leading, mask->type, .needs_rows = true};
    g.type.sparse = false;
    g.type.shape[leading] = right->type.shape[right->type.rank - 1];
    SPMX_TRY(spmx_gathering_lay_out(e, &g));
    spmx_layout layout = {0};
    for (int d = 0, same = mask->type.rank - left->type.rank; same < leading; d++, same++)
        if (left->type.shape[d] == mask->type.shape[same])
            layout.dim[d] = g.layout.dim[same];
    SPMX_TRY(spmx_relayout(e, &left, &layout));
    SPMX_TRY(spmx_emit_bags(e, &g, true));
    SPMX_TRY(spmx_emit_route(e, &g));
    return emit_samples(e, &g, left, result);
}

SPMX_REGISTER_OP(sampled_matmul, "sampled_matmul",
                 "mask, a, b, transpose_a: bool = false, transpose_b: bool = false", .type = type_sampled,
                 .expand = expand_whole_product, .summary = "mask * (a @ b), which is rewritten to it.",
                 .sparse_summary = "With a sparse mask and dense factors, only the mask's entries are "
                                   "computed. A sparse factor makes the whole product first.");
SPMX_REGISTER_SPARSE(at_the_masks_entries, "sampled_matmul", expand_sampled, .priority = 0);

static spmx_status sample_product(spmx_nodes *nodes, spmx_node *mul) {
    for (int side = 0; side < 2; side++) {
        spmx_node *mask = mul->operands[side], *product = mul->operands[!side];
        if (spmx_node_is(product, "matmul") && samples(product, &mask->type))
            return spmx_make_node(nodes->pool, "sampled_matmul",
                                  (spmx_node *[]){mask, product->operands[0], product->operands[1]}, 3,
                                  transposes_of(product).text, mul->line, &mul->replacement);
    }
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(mask_into_product, "mul", sample_product, .priority = 60,
                      .summary = "mask * (a @ b) with a sparse mask becomes sampled_matmul.");
