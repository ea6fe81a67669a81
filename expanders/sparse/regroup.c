/* `.regroup` gives each entry of a sparse tensor new coordinates, and adds up those that then coincide. So it
 * is a transpose, a reshape, a diagonal and a sum, all with a sparse result.
 *
 * Dimension d of the operand goes into dimension groups[d] of the result, or is summed over if that is -1.
 * The members of a group are flattened in their order. Only the entries whose coordinate d equals their
 * coordinate same[d] are kept. */
#include "core/entries.h"
#include "expanders/sparse/sparse.h"

SPMX_BUILTIN(sparse_regroup);

typedef struct grouping {
    int64_t group[SPMX_MAX_RANK], same[SPMX_MAX_RANK], stride[SPMX_MAX_RANK];
} grouping;

static grouping grouping_of(const spmx_node *node, spmx_type *result) {
    const spmx_type *x = &node->operands[0]->type;
    grouping g = {0};
    *result = (spmx_type){x->dtype, true, (int)spmx_node_attribute(node, "rank")->integer, {0}};
    for (int d = 0; d < result->rank; d++)
        result->shape[d] = 1;
    for (int d = x->rank - 1; d >= 0; d--) {
        g.group[d] = spmx_node_attribute(node, "groups")->items[d].integer;
        g.same[d] = spmx_node_attribute(node, "same")->items[d].integer;
        if (g.group[d] < 0)
            continue;
        g.stride[d] = result->shape[g.group[d]];
        result->shape[g.group[d]] = spmx_product((int64_t[]){g.stride[d], x->shape[d]}, 2);
    }
    return g;
}

static spmx_status type_regroup(const spmx_node *node, spmx_type *result) {
    grouping_of(node, result);
    return spmx_type_check(result);
}

static spmx_status regroup_entries(spmx_call *call) {
    const grouping *g = call->params;
    const spmx_block *in = call->in[0];
    const int rank = call->out->rank;
    int64_t *coords = NULL;
    void *values = NULL;
    spmx_entries entries;
    SPMX_TRY(spmx_block_entries(in, call->scratch, &entries));
    SPMX_TRY(SPMX_TAKE(call->scratch, coords, in->count * rank));
    SPMX_TRY(spmx_scratch_take(call->scratch, &values, in->count, spmx_dtype_size(in->dtype)));
    entries.count = 0;
    for (int64_t i = 0; i < in->count; i++) {
        const int64_t *from = entries.coords + i * in->rank;
        int64_t *to = coords + entries.count * rank;
        bool kept = true;
        for (int d = 0; d < rank; d++)
            to[d] = 0;
        for (int d = 0; d < in->rank; d++) {
            kept &= from[d] == from[g->same[d]];
            to[spmx_max(g->group[d], 0)] += from[d] * g->stride[d];
        }
        spmx_copy_element(values, entries.count, in->values, i, spmx_dtype_size(in->dtype));
        entries.count += kept;
    }
    entries.rank = rank;
    entries.coords = coords;
    entries.values = values;
    return spmx_block_from_entries(call->out, &entries, SPMX_REPEATS_ADD, call->scratch);
}

/* A group is cut where its first member is. Any other cut leaves a pending sum. */
static spmx_status lay_out(spmx_expansion *e, const grouping *g, const spmx_value *x, spmx_layout *layout) {
    unsigned begun = 0;
    for (int d = 0; d < x->type.rank; d++) {
        const spmx_split *split = &x->layout.dim[d];
        bool leads = g->group[d] >= 0 && !(begun >> g->group[d] & 1);
        begun |= leads ? 1U << g->group[d] : 0;
        layout->partial |= leads ? 0 : spmx_split_axes(split);
        if (!leads || !split->count)
            continue;
        int parts = spmx_split_parts(e->mesh, split);
        int64_t *bounds = NULL;
        SPMX_TRY(SPMX_POOL_NEW(e->pool, bounds, parts + 1));
        for (int part = 0; part <= parts; part++)
            bounds[part] = spmx_split_bound(e->mesh, split, x->type.shape[d], part) * g->stride[d];
        layout->dim[g->group[d]] = *split;
        layout->dim[g->group[d]].bounds = bounds;
    }
    return SPMX_OK;
}

static spmx_status expand_regroup(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"regroup entries", regroup_entries, SPMX_SHARED};
    spmx_value *x = e->operands[0];
    spmx_type type;
    grouping g = grouping_of(e->node, &type);
    spmx_rearrangement how = {&kind, &g, sizeof g, .entries = x->entries};
    bool sums = false;
    SPMX_TRY(spmx_keep_layout(e, &x));
    SPMX_TRY(lay_out(e, &g, x, &how.layout));
    for (int d = 0; d < x->type.rank; d++)
        sums |= g.group[d] < 0 && g.same[d] == d && x->type.shape[d] > 1;
    if (!sums && !how.layout.partial)
        return spmx_emit_rearrangement(e, &how, &x, 1, result);
    SPMX_TRY(spmx_new_sparse(e, &type, &how.layout, x->entries, result));
    return SPMX_EMIT(e, &kind, &g, result, x);
}

/* Dimensions that are flattened into one keep the caller's numbering, and so do those on their diagonals. */
static spmx_letters carry_regroup(const spmx_node *node, int operand) {
    spmx_type type;
    const spmx_type *x = &node->operands[0]->type;
    grouping g = grouping_of(node, &type);
    spmx_letters letters = {0};
    bool flattened[SPMX_MAX_RANK] = {0};
    for (int d = 0; d < x->rank; d++)
        flattened[g.same[d]] |= g.group[d] >= 0 && type.shape[g.group[d]] != x->shape[d];
    for (int d = 0; d < x->rank; d++)
        if (!flattened[g.same[d]] && x->shape[d] > 1 && (operand != SPMX_THE_RESULT || g.group[d] >= 0))
            letters.of[operand == SPMX_THE_RESULT ? g.group[d] : d] = (int8_t)(g.same[d] + 1);
    return letters;
}

SPMX_REGISTER_OP(regroup, ".regroup", "x, rank: int, groups: ints, same: ints", .type = type_regroup,
                 .carry = carry_regroup);
SPMX_REGISTER_SPARSE(regroup_entries, ".regroup", expand_regroup, .priority = 0);
