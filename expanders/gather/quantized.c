/* 8-bit tables: making them, and turning the ops that read their rows into ones that read the bytes. */
#include "expanders/dense/dense.h"
#include "registry/formula.h"

SPMX_BUILTIN(gather_quantized);

static spmx_status type_quantize(const spmx_node *node, spmx_type *result) {
    const spmx_type *t = &node->operands[0]->type;
    if (t->rank != 2 || t->dtype != SPMX_F32 || t->shape[1] > INT64_MAX - SPMX_SCALE_BYTES)
        return spmx_fail(SPMX_INVALID, "the table must be a matrix of f32, not %s", spmx_type_text(t).text);
    *result = (spmx_type){SPMX_U8, false, 2, {t->shape[0], t->shape[1] + SPMX_SCALE_BYTES}};
    return SPMX_OK;
}

static spmx_status type_dequantize(const spmx_node *node, spmx_type *result) {
    const spmx_type *q = &node->operands[0]->type;
    if (q->rank != 2 || q->dtype != SPMX_U8 || q->sparse || q->shape[1] < SPMX_SCALE_BYTES)
        return spmx_fail(SPMX_INVALID,
                         "the table must be a dense u8[rows, width + 8], as quantize_rows gives, not %s",
                         spmx_type_text(q).text);
    *result = (spmx_type){SPMX_F32, false, 2, {q->shape[0], q->shape[1] - SPMX_SCALE_BYTES}};
    return SPMX_OK;
}

static int64_t count_tasks(const spmx_call *call) {
    return spmx_min(call->out->extent[0], call->out->count / SPMX_TASK_ELEMENTS + 1);
}

static void convert_some(void *context, int64_t task, int thread) {
    const spmx_call *call = context;
    const spmx_block *in = call->in[0], *out = call->out;
    const int64_t first = spmx_share(out->extent[0], task, count_tasks(call));
    const int64_t rows = spmx_share(out->extent[0], task + 1, count_tasks(call)) - first;
    (void)thread;
    if (out->dtype == SPMX_U8)
        call->kernels->quantize((uint8_t *)out->values + first * out->extent[1],
                                (const float *)in->values + first * in->extent[1], rows, in->extent[1]);
    else
        call->kernels->dequantize((float *)out->values + first * out->extent[1],
                                  (const uint8_t *)in->values + first * in->extent[1], rows, out->extent[1]);
}

static spmx_status convert_rows(spmx_call *call) {
    return spmx_call_parallel(call, count_tasks(call), convert_some, call);
}

static spmx_status expand_conversion(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"convert 8-bit rows", convert_rows, 0};
    spmx_factor_map whole_rows = spmx_factors_except(1U << 1);
    SPMX_TRY(spmx_lay_out(e, &whole_rows, &whole_rows, result));
    return SPMX_EMIT_PLAIN(e, &kind, result, e->operands[0]);
}

SPMX_REGISTER_OP(
    quantize_rows, "quantize_rows", "t", .type = type_quantize, .expand = expand_conversion,
    .summary = "f32[r, w] as u8[r, w + 8]. Each row has its elements as steps of 1/255 of its range, and "
               "then that step and its least value as f32, as PyTorch's embedding_bag_byte_prepack lays them "
               "out. A row with NaN or an infinity comes back as NaN.");
SPMX_REGISTER_OP(
    dequantize_rows, "dequantize_rows", "q", .type = type_dequantize, .expand = expand_conversion,
    .summary = "The f32[r, w] that a result of quantize_rows stands for. A lookup, bag or take of its rows "
               "reads the bytes and sends them between ranks, so the f32 table never exists.");

/* The `q` of a table that is `dequantize_rows(q)` under any layout, or else NULL. */
static spmx_node *bytes_of(const spmx_node *table) {
    while (table->kind == SPMX_NODE_LAYOUT)
        table = table->operands[0];
    return spmx_node_is(table, "dequantize_rows") ? table->operands[0] : NULL;
}

static spmx_status read_bytes(spmx_nodes *nodes, spmx_node *node) {
    spmx_scope scope = {.pool = nodes->pool, .origin = node};
    spmx_node *bytes = bytes_of(node->operands[0]);
    int axis = 0;
    if (bytes && spmx_node_is(node, "take"))
        SPMX_TRY(spmx_node_axis(node, "axis", 2, &axis));
    if (!bytes || axis)
        return SPMX_OK;
    spmx_scope_name(&scope, "bytes", bytes);
    spmx_scope_name(&scope, "ids", node->operands[1]);
    spmx_scope_name(&scope, "weights", node->operand_count > 2 ? node->operands[2] : NULL);
    return spmx_formula(&scope, &node->replacement, "_quantized_rows(bytes, ids, weights, use=\"%s\")",
                        spmx_node_is(node, "embedding_bag") ? spmx_node_attribute(node, "combiner")->text
                                                            : "lookup");
}

/* `.weight_gradient` takes the bytes as they are. */
static spmx_status read_bytes_backward(spmx_nodes *nodes, spmx_node *node) {
    spmx_node *bytes = bytes_of(node->operands[0]);
    (void)nodes;
    node->operands[0] = bytes ? bytes : node->operands[0];
    return SPMX_OK;
}

#define READS_BYTES .priority = 993, .summary = "Reads the bytes of a table that is dequantize_rows(q)."

SPMX_REGISTER_REWRITE(lookup_of_bytes, "embedding_lookup", read_bytes, READS_BYTES);
SPMX_REGISTER_REWRITE(bags_of_bytes, "embedding_bag", read_bytes, READS_BYTES);
SPMX_REGISTER_REWRITE(take_of_bytes, "take", read_bytes, READS_BYTES);
SPMX_REGISTER_REWRITE(weight_gradient_of_bytes, ".weight_gradient", read_bytes_backward, READS_BYTES);
