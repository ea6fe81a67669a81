/* Rows added into a tensor, by a halo plan run backward. Each rank first sums its own repeats, so that an id
 * travels once. */
#include "expanders/gather/scatter.h"
#include "spmx/spmx.h"

SPMX_BUILTIN(gather_scatter_add);

static spmx_status type_scatter_add(const spmx_node *node, spmx_type *result) {
    const spmx_type *x = &node->operands[0]->type, *ids = &node->operands[1]->type;
    spmx_type rows = node->operands[2]->type,
              expected = {x->dtype, rows.sparse, ids->rank + x->rank - 1, {0}};
    if (x->rank == 0 || !spmx_dtype_computes(x->dtype))
        return spmx_fail(SPMX_INVALID, "cannot add rows to %s", spmx_type_text(x).text);
    if ((ids->dtype != SPMX_I32 && ids->dtype != SPMX_I64) || expected.rank > SPMX_MAX_RANK)
        return spmx_fail(SPMX_INVALID, "the ids must be i32 or i64 of rank %d at most, not %s",
                         SPMX_MAX_RANK + 1 - x->rank, spmx_type_text(ids).text);
    for (int d = 0; d < expected.rank; d++)
        expected.shape[d] = d < ids->rank ? ids->shape[d] : x->shape[d - ids->rank + 1];
    if (!spmx_same_type(&rows, &expected))
        return spmx_fail(SPMX_INVALID, "the rows for %s and ids of %s must be %s, not %s",
                         spmx_type_text(x).text, spmx_type_text(ids).text, spmx_type_text(&expected).text,
                         spmx_type_text(&rows).text);
    *result = *x;
    result->sparse = false;
    return SPMX_OK;
}

static void add_tile(const spmx_call *call, const spmx_tile_of_totals *tile, const void *unused) {
    enum { AT_ONCE = 256 };
    int64_t width = ((const spmx_totals_params *)call->params)->width;
    uint32_t source[AT_ONCE];
    (void)unused;
    for (int64_t first = 0; first < tile->count; first += AT_ONCE) {
        spmx_gather gather = {.last = spmx_min(AT_ONCE, tile->count - first),
                              .source = source,
                              .target = tile->target + first,
                              .from = tile->totals,
                              .to = call->out->values,
                              .from_stride = width,
                              .to_stride = width,
                              .width = width,
                              .accumulate = true};
        for (int64_t i = 0; i < gather.last; i++)
            source[i] = (uint32_t)(first + i);
        call->kernels->gather[SPMX_REDUCE_SUM][call->out->dtype](&gather);
    }
}

static spmx_status add_totals(spmx_call *call) {
    spmx_for_totals(call, add_tile, NULL);
    return SPMX_OK;
}

/* The tensor stays where it is, and so do the rows, but for the cuts of their width. */
static spmx_status lay_out(spmx_expansion *e, spmx_value *x, spmx_value **ids, spmx_value **rows) {
    int leading = (*ids)->type.rank;
    spmx_layout layout = {0};
    spmx_axes width_axes = spmx_layout_split_axes(&x->layout, 1, x->type.rank);
    for (int d = 0; d < leading; d++) {
        layout.dim[d] = ((*rows)->open && !(*ids)->open ? *ids : *rows)->layout.dim[d];
        SPMX_TRY(spmx_split_coarsen(e->mesh, &layout.dim[d], width_axes, e->pool));
    }
    spmx_axes freed = spmx_layout_axes(&(*rows)->layout) & ~width_axes & ~spmx_layout_axes(&layout);
    if (leading)
        SPMX_TRY(spmx_split_refine(e->mesh, &layout.dim[0], freed, e->pool));
    SPMX_TRY(spmx_relayout(e, ids, &layout));
    for (int d = 1; d < x->type.rank; d++)
        layout.dim[leading + d - 1] = x->layout.dim[d];
    return spmx_relayout(e, rows, &layout);
}

static spmx_status emit_addition(spmx_expansion *e, const spmx_scatter *scatter, spmx_value *x,
                                 spmx_value **result) {
    static const spmx_step_kind in_place = {"add rows", add_totals, 0},
                                to_a_copy = {"add rows", add_totals, SPMX_UPDATES};
    spmx_totals_params params = {.first_input = e->replaces != x};
    spmx_value *inputs[1 + SPMX_TOTALS_INPUTS] = {x};
    SPMX_TRY(spmx_prepare_totals(e, scatter, x, &params, inputs));
    if (e->replaces == x) {
        spmx_label_add(&e->reason, "changes the touched rows of the variable in place");
        return spmx_emit_commit(e, &in_place, &params, sizeof params, inputs, SPMX_TOTALS_INPUTS,
                                *result = x);
    }
    SPMX_TRY(spmx_new_like(e, x, x->type.dtype, result));
    return spmx_emit(e, &to_a_copy, &params, sizeof params, inputs, 1 + SPMX_TOTALS_INPUTS, result);
}

static spmx_status expand_scatter_add(spmx_expansion *e, spmx_value **result) {
    spmx_value *x = e->operands[0], *ids = e->operands[1];
    spmx_scatter scatter = {.rows = e->operands[2],
                            .width = spmx_product(x->block.extent + 1, x->type.rank - 1)};
    spmx_halo_request request = {.table = x, .options.strategy = SPMX_EXCHANGE_PULL};
    spmx_halo halo;
    x->open = false;
    SPMX_TRY(lay_out(e, x, &ids, &scatter.rows));
    request.among = spmx_layout_axes(&ids->layout);
    SPMX_TRY(spmx_emit_single_bags(e, ids, SPMX_IDS_IN_VALUES, &request.bags));
    SPMX_TRY(spmx_emit_halo(e, &request, &halo));
    SPMX_TRY(spmx_emit_reverse(e, &halo, 0, &scatter));
    SPMX_TRY(spmx_emit_arrivals(e, &halo, &scatter));
    return emit_addition(e, &scatter, x, result);
}

static spmx_letters carry_scatter_add(const spmx_node *node, int operand) {
    return spmx_lookup_letters(&node->type, &node->operands[1]->type, 0, false,
                               operand < 1    ? SPMX_ROLE_TABLE
                               : operand == 1 ? SPMX_ROLE_IDS
                                              : SPMX_ROLE_ROWS);
}

SPMX_REGISTER_OP(scatter_add, "scatter_add", "x, ids, rows", .type = type_scatter_add,
                 .carry = carry_scatter_add, .expand = expand_scatter_add,
                 .summary = "x with rows[i] added to row ids[i]. Repeats add up, and id -1 adds nothing. In "
                            "`update t = scatter_add(t, ...)` it costs the touched rows only.");

SPMX_REGISTER_GRADIENT(scatter_add, "scatter_add", "d_x = d_result; d_rows = take(d_result, ids)");

/* With a sparse operand, a plugin's expander might take the op, and would not know to change the variable. */
static spmx_status mark_in_place(spmx_nodes *nodes, spmx_node *node) {
    (void)nodes;
    node->adds_in_place = !spmx_node_has_sparse_operand(node);
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(
    scatter_adds_in_place, "scatter_add", mark_in_place, .priority = -100,
    .summary = "Nested scatter_adds in one update each change the variable's touched rows.");
