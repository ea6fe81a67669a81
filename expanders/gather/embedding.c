/* Lookups and bags. */
#include "expanders/gather/embedding.h"

#include "expanders/gather/combiners.h"
#include "expanders/gather/sparse_table.h"

#include <string.h>

SPMX_BUILTIN(gather_embedding);

const char *const spmx_use_names[] = {"sum", "mean", "sqrtn", "max", "lookup", "product"};

spmx_row_use spmx_use_named(const spmx_literal *name) {
    spmx_row_use use = SPMX_USE_SUM;
    while (use < SPMX_USE_COUNT && (strcmp(name->text, spmx_use_names[use]) != 0 ||
                                    (size_t)name->count != strlen(spmx_use_names[use])))
        use++;
    return use;
}

static spmx_row_use combiner_of(const spmx_node *node) {
    return spmx_use_named(spmx_node_attribute(node, "combiner"));
}

/* The result has the first `leading` dimensions of the ids, and the table's width. */
static spmx_status type_rows(const spmx_node *node, int leading, spmx_type *result) {
    const spmx_type *table = &node->operands[0]->type, *ids = &node->operands[1]->type;
    bool half = table->dtype == SPMX_F16 || table->dtype == SPMX_BF16;
    if (table->rank != 2 || !(half || spmx_dtype_computes(table->dtype)))
        return spmx_fail(SPMX_INVALID,
                         "the table must be a matrix of f32, f64, f16, bf16, i32 or i64, not %s",
                         spmx_type_text(table).text);
    if (ids->dtype != SPMX_I32 && ids->dtype != SPMX_I64)
        return spmx_fail(SPMX_INVALID, "the ids must be i32 or i64, not %s%s", spmx_type_text(ids).text,
                         ids->dtype == SPMX_STR ? "; hash_bucket() makes ids of strings" : "");
    if (leading < 0 || leading >= SPMX_MAX_RANK)
        return spmx_fail(SPMX_INVALID, "the ids cannot have rank %d", ids->rank);
    *result = (spmx_type){.dtype = half ? SPMX_F32 : table->dtype, .rank = leading + 1};
    memcpy(result->shape, ids->shape, (size_t)leading * sizeof *ids->shape);
    result->shape[leading] = table->shape[1];
    return SPMX_OK;
}

static spmx_status type_lookup(const spmx_node *node, spmx_type *result) {
    const spmx_type *ids = &node->operands[1]->type;
    SPMX_TRY(type_rows(node, ids->rank, result));
    if (!ids->sparse)
        return SPMX_OK;
    return spmx_fail(
        SPMX_INVALID,
        "the absent entries of %s would be looked up as id 0; use embedding_bag() for sparse ids, "
        "or to_dense(ids + pattern(ids)) - 1 to pad them",
        spmx_type_text(ids).text);
}

static spmx_status check_weights(const spmx_node *node, const spmx_type *result) {
    spmx_type expected = node->operands[1]->type;
    expected.dtype = result->dtype;
    if (combiner_of(node) == SPMX_USE_MAX)
        return spmx_fail(SPMX_INVALID, "the combiner \"max\" takes no weights");
    if (!spmx_same_type(&node->operands[2]->type, &expected))
        return spmx_fail(SPMX_INVALID,
                         "the weights must be %s, with the shape and pattern of the ids, not %s",
                         spmx_type_text(&expected).text, spmx_type_text(&node->operands[2]->type).text);
    return SPMX_OK;
}

static spmx_status type_bag(const spmx_node *node, spmx_type *result) {
    spmx_row_use c = combiner_of(node);
    const char *name = spmx_node_attribute(node, "combiner")->text;
    if (c > SPMX_USE_MAX)
        return spmx_fail(SPMX_INVALID, "there is no combiner \"%s\"; there are sum, mean, sqrtn and max",
                         name);
    SPMX_TRY(type_rows(node, node->operands[1]->type.rank - 1, result));
    if ((c == SPMX_USE_MEAN || c == SPMX_USE_SQRTN) && !spmx_dtype_is_float(result->dtype))
        return spmx_fail(SPMX_INVALID, "the combiner \"%s\" is for tables of floats, not %s", name,
                         spmx_type_text(&node->operands[0]->type).text);
    return node->operand_count > 2 ? check_weights(node, result) : SPMX_OK;
}

/* Inputs: the bags, and any weights. */
static spmx_status find_divisors(spmx_call *call) {
    spmx_find_divisors(call->out->values, call->out->dtype, call->in[0]->values,
                       call->input_count > 1 ? call->in[1]->values : NULL, *(const bool *)call->params);
    return SPMX_OK;
}

static spmx_status match_patterns(spmx_call *call) {
    if (!spmx_block_same_pattern(call->in[0], call->in[1]))
        return spmx_fail(SPMX_INVALID, "the weights do not have the pattern of the ids");
    call->out->values = call->in[1]->values;
    return SPMX_OK;
}

spmx_status spmx_match_weights(spmx_expansion *e, spmx_gathering *g) {
    static const spmx_step_kind kind = {"match patterns", match_patterns, SPMX_SHARED | SPMX_BORROWS};
    spmx_value *weights = g->weights;
    if (!weights || weights->pattern == g->ids->pattern)
        return SPMX_OK;
    SPMX_TRY(spmx_new_like(e, g->ids, weights->type.dtype, &g->weights));
    return SPMX_EMIT_PLAIN(e, &kind, &g->weights, g->ids, weights);
}

spmx_status spmx_emit_divisors(spmx_expansion *e, const spmx_gathering *g, spmx_row_use use,
                               spmx_value **divisors) {
    static const spmx_step_kind kind = {"find divisors", find_divisors, SPMX_SHARED};
    bool root = use == SPMX_USE_SQRTN;
    SPMX_TRY(spmx_new_buffer(e, g->type.dtype, spmx_product(g->ids->block.extent, g->leading), divisors));
    return spmx_emit(e, &kind, &root, sizeof root, (spmx_value *[]){g->bags, g->weights}, g->weights ? 2 : 1,
                     divisors);
}

spmx_status spmx_plan_bags(spmx_expansion *e, spmx_gathering *g) {
    const spmx_gathering given = *g;
    SPMX_TRY(spmx_gathering_lay_out(e, g));
    SPMX_TRY(spmx_match_weights(e, g));
    SPMX_TRY(spmx_emit_bags(e, g, false));
    SPMX_TRY(spmx_emit_gathering_halo(e, g));
    return spmx_remember_gathering(e, &given, g);
}

static spmx_status emit_rows(spmx_expansion *e, spmx_row_use c, spmx_value **result) {
    spmx_gathering g = {.ids = e->operands[1],
                        .weights = e->node->operand_count > 2 ? e->operands[2] : NULL,
                        .table = e->operands[0],
                        .leading = e->node->type.rank - 1,
                        .type = e->node->type,
                        .wanted = e->wanted,
                        .reduction = c == SPMX_USE_MAX ? SPMX_REDUCE_MAX : SPMX_REDUCE_SUM,
                        .whole_rows = spmx_is_quantized(e->operands[0]->type.dtype, e->node->type.dtype)};
    spmx_value *divisors = NULL;
    if (g.table->type.sparse)
        return spmx_expand_sparse_table(e, &g, c, result);
    SPMX_TRY(spmx_plan_bags(e, &g));
    SPMX_TRY(spmx_new_value(e, &g.type, &g.layout, result));
    if (c != SPMX_USE_SUM && c != SPMX_USE_LOOKUP)
        SPMX_TRY(spmx_emit_divisors(e, &g, c, &divisors));
    return spmx_emit_gathered(e, &g, divisors, result);
}

static spmx_status expand_lookup(spmx_expansion *e, spmx_value **result) {
    return emit_rows(e, SPMX_USE_LOOKUP, result);
}

static spmx_status expand_bag(spmx_expansion *e, spmx_value **result) {
    return emit_rows(e, combiner_of(e->node), result);
}

static spmx_letters carry_lookup(const spmx_node *node, int operand) {
    return spmx_lookup_letters(&node->operands[0]->type, &node->operands[1]->type, 0,
                               spmx_node_is(node, "embedding_bag"),
                               operand == SPMX_THE_RESULT ? SPMX_ROLE_ROWS : (spmx_lookup_role)operand);
}

SPMX_REGISTER_OP(
    embedding_lookup, "embedding_lookup", "table, ids", .type = type_lookup, .carry = carry_lookup,
    .expand = expand_lookup,
    .summary = "The table's row for each id: ids of shape S give S + [width]. Id -1 gives zeros. "
               "An f16 or bf16 table gives f32.",
    .sparse_summary = "A sparse table of floats costs the rows that are named, and the result is dense. "
                      "Sparse ids are an error: use embedding_bag.");
SPMX_REGISTER_OP(
    embedding_bag, "embedding_bag", "table, ids, weights?, combiner: str = \"mean\"", .type = type_bag,
    .carry = carry_lookup, .expand = expand_bag,
    .summary = "Combines the table's rows along the last axis of the ids: \"sum\" is the weighted "
               "sum, \"mean\" divides it by the sum of the weights, \"sqrtn\" by the root of the "
               "sum of their squares, and \"max\" takes no weights. Id -1 does not count. An empty "
               "bag or a zero divisor gives zeros.",
    .sparse_summary = "The stored values of sparse ids are the ids; weights have the same pattern. A sparse "
                      "table costs the rows that are named, and the result is dense.");
SPMX_REGISTER_SPARSE(lookup_in_sparse_table, "embedding_lookup", expand_lookup, .priority = 0);
SPMX_REGISTER_SPARSE(bags_of_sparse_ids, "embedding_bag", expand_bag, .priority = 0);
SPMX_REGISTER_GRADIENT(embedding_lookup, "embedding_lookup",
                       "d_table = _table_gradient(table, d_result, ids, use=\"lookup\")");
SPMX_REGISTER_GRADIENT(embedding_bag, "embedding_bag",
                       "d_table = _table_gradient(table, d_result, ids, weights, use=combiner);"
                       "d_weights = _weight_gradient(table, d_result, ids, weights, use=combiner)");

static spmx_row_use use_of(const spmx_node *node) {
    return spmx_use_named(spmx_node_attribute(node, "use"));
}

static spmx_status type_quantized(const spmx_node *node, spmx_type *result) {
    *result = node->operands[1]->type;
    result->rank += use_of(node) == SPMX_USE_LOOKUP;
    result->shape[result->rank - 1] = node->operands[0]->type.shape[1] - SPMX_SCALE_BYTES;
    result->dtype = SPMX_F32;
    result->sparse = false;
    return SPMX_OK;
}

static spmx_status expand_quantized(spmx_expansion *e, spmx_value **result) {
    return emit_rows(e, use_of(e->node), result);
}

/* A lookup or bags, by the spmx_row_use `use`, of `dequantize_rows(table)`. */
SPMX_REGISTER_OP(quantized_rows, ".quantized_rows", "table, ids, weights?, use: str", .type = type_quantized,
                 .expand = expand_quantized);
SPMX_REGISTER_SPARSE(quantized_bags_of_sparse_ids, ".quantized_rows", expand_quantized, .priority = 0);

static spmx_status place_rows(spmx_nodes *nodes, spmx_node *concat) {
    int axis = 0;
    (void)nodes;
    SPMX_TRY(spmx_node_axis(concat, "axis", concat->type.rank, &axis));
    for (int i = 0; i < concat->operand_count && axis == concat->type.rank - 1; i++) {
        spmx_node *piece = concat->operands[i];
        piece->placed |= piece->uses == 1 && !concat->constant &&
                         (spmx_node_is(piece, "embedding_lookup") || spmx_node_is(piece, "embedding_bag") ||
                          spmx_node_is(piece, ".quantized_rows"));
    }
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(rows_into_concat, "concat", place_rows, .priority = -100,
                      .summary = "Bags and lookups are written straight into the concat that follows them.");
