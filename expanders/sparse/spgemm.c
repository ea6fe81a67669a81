/* SpGEMM: the layouts. The result has the rows of the left operand and the columns of the right. Of two
 * shardings, the one that moves and copies fewer bytes is taken:
 *
 * - By rows. A rank has whole rows of the left operand, and fetches the rows of the right one that they name.
 * - By the inner dimension. Both operands are cut alike along it, each rank multiplies its two blocks, and
 * the result is a pending sum. This suits a small result of large operands, such as transpose(a) @ a. */
#include "expanders/sparse/spgemm.h"

#include <math.h>

SPMX_BUILTIN(sparse_spgemm);

/* An entry of a pending sum is stored, sent, and then sorted in with the others. */
static const double partial_entry_weight = 3;

typedef struct sharding {
    spmx_layout left, right;
    spmx_axes partial; /* none, if it is by rows */
    double cost;
} sharding;

/* Axes that cut the columns go to the rows, as do those of `more`. */
static spmx_status move_to_rows(spmx_expansion *e, spmx_layout *layout, spmx_axes axes, spmx_axes more) {
    axes &= spmx_split_axes(&layout->dim[1]);
    SPMX_TRY(spmx_split_coarsen(e->mesh, &layout->dim[1], axes, e->pool));
    return spmx_split_refine(e->mesh, &layout->dim[0], axes | more, e->pool);
}

/* An estimate of the number of multiplications, which the entries of the result cannot exceed. */
static double count_products(const spmx_value *a, const spmx_value *b) {
    return a->entries * fmax(1, b->entries / fmax(1, (double)b->type.shape[0]));
}

static double entry_bytes(const spmx_value *value) {
    return spmx_value_bytes(value) / fmax(1, value->entries);
}

static double cost_of_operands(const spmx_expansion *e, const sharding *s) {
    return spmx_relayout_cost(e, e->operands[0], &s->left) + spmx_relayout_cost(e, e->operands[1], &s->right);
}

/* Fetched rows count in full even if they are constant, because each rank keeps its copies. */
static spmx_status shard_by_rows(spmx_expansion *e, sharding *s) {
    const spmx_value *a = e->operands[0], *b = e->operands[1];
    *s = (sharding){.left = a->layout, .right = b->layout};
    spmx_axes all = spmx_mesh_axes(e->mesh);
    spmx_axes idle = all & ~spmx_layout_axes(&s->left) & ~spmx_split_axes(&s->right.dim[1]);
    if (e->wanted)
        idle &= spmx_layout_axes(e->wanted);
    SPMX_TRY(move_to_rows(e, &s->left, all, idle));
    SPMX_TRY(move_to_rows(e, &s->right, spmx_split_axes(&s->left.dim[0]), 0));
    double named = fmin(b->entries, count_products(a, b) / spmx_split_parts(e->mesh, &s->left.dim[0]));
    double fetchers = spmx_mesh_span(e->mesh, all & ~spmx_split_axes(&s->right.dim[1]));
    double remote_share = 1 - 1.0 / spmx_split_parts(e->mesh, &s->right.dim[0]);
    s->cost = cost_of_operands(e, s) + fetchers * named * remote_share * entry_bytes(b);
    return SPMX_OK;
}

static spmx_status shard_by_inner(spmx_expansion *e, const spmx_split *inner, sharding *s) {
    const spmx_value *a = e->operands[0], *b = e->operands[1];
    *s = (sharding){.left.dim = {a->layout.dim[0], *inner},
                    .right.dim = {*inner, b->layout.dim[1]},
                    .partial = spmx_split_axes(inner)};
    SPMX_TRY(spmx_split_coarsen(e->mesh, &s->left.dim[0], s->partial, e->pool));
    SPMX_TRY(spmx_split_coarsen(e->mesh, &s->right.dim[1], spmx_layout_axes(&s->left), e->pool));
    double elements = (double)a->type.shape[0] * (double)b->type.shape[1];
    double entries = fmin(count_products(a, b), elements * spmx_mesh_span(e->mesh, s->partial));
    double copies = spmx_mesh_span(e->mesh, ~(spmx_layout_axes(&s->left) | spmx_layout_axes(&s->right)));
    s->cost = cost_of_operands(e, s) + partial_entry_weight * copies * entries * entry_bytes(b);
    return SPMX_OK;
}

/* The inner dimension may keep the cut that either operand has. */
static spmx_status choose_sharding(spmx_expansion *e, sharding *best) {
    SPMX_TRY(shard_by_rows(e, best));
    for (int side = 0; side < 2; side++) {
        const spmx_split *inner = &e->operands[side]->layout.dim[1 - side];
        sharding other;
        if (!inner->count)
            continue;
        SPMX_TRY(shard_by_inner(e, inner, &other));
        if (other.cost < best->cost)
            *best = other;
    }
    return SPMX_OK;
}

static spmx_status expand_spgemm(spmx_expansion *e, spmx_value **result) {
    static const char *const transposes[] = {"transpose_a", "transpose_b"};
    if (!e->node->type.sparse || e->node->type.rank != 2)
        return SPMX_DECLINED;
    for (int i = 0; i < 2; i++)
        if (spmx_node_attribute(e->node, transposes[i])->integer)
            SPMX_TRY(spmx_emit_op_with(e, "transpose", SPMX_INPUTS(e->operands[i]), SPMX_NO_ATTRIBUTES,
                                       &e->operands[i]));
    spmx_value *a = e->operands[0], *b = e->operands[1];
    sharding s;
    SPMX_TRY(choose_sharding(e, &s));
    SPMX_TRY(spmx_relayout(e, &a, &s.left));
    SPMX_TRY(spmx_relayout(e, &b, &s.right));
    spmx_layout layout = {.dim = {a->layout.dim[0], b->layout.dim[1]}, .partial = s.partial};
    double entries = count_products(a, b);
    if (s.partial) {
        spmx_label_add(&e->reason, "each rank multiplies its part of the inner dimension");
    } else if (b->layout.dim[0].count) {
        spmx_value *index = NULL;
        SPMX_TRY(spmx_emit_column_index(e, a, &index));
        SPMX_TRY(spmx_emit_ghost_matrix(e, index, &b));
        spmx_label_add(&e->reason, "each rank fetches the rows of the right operand that it names");
    }
    return spmx_emit_local_spgemm(e, a, b, &layout, entries, result);
}

SPMX_REGISTER_SPARSE(sparse_times_sparse, "matmul", expand_spgemm, .priority = 0);
