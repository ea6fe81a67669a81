/* einsum, in three stages: take the diagonals of repeated letters, sum over the letters that only one operand
 * has, and compute the rest as a batch of matrix products. */
#include "expanders/dense/along.h"
#include "expanders/dense/equation.h"
#include "expanders/dense/fused_map.h"

#include <string.h>

SPMX_BUILTIN(dense_einsum);

static spmx_status type_einsum(const spmx_node *node, spmx_type *result) {
    spmx_equation q;
    SPMX_TRY(spmx_check_computes(node, false));
    SPMX_TRY(spmx_read_equation(node, &q));
    *result = (spmx_type){.dtype = node->operands[0]->type.dtype, .rank = q.ranks[SPMX_OUTPUT_TERM]};
    for (int d = 0; d < result->rank; d++)
        result->shape[d] =
            q.maps[SPMX_OUTPUT_TERM].of[d] == SPMX_WHOLE ? 1 : q.sizes[q.maps[SPMX_OUTPUT_TERM].of[d]];
    return SPMX_OK;
}

/* Distinct factors, in the order of a row-major array's dimensions. The choice of steps depends only on these
 * orders, not on sizes, so all ranks choose alike. */
typedef struct order {
    int count;
    uint32_t set;
    int8_t of[SPMX_MAX_FACTORS];
} order;

/* This rank's block of an operand, or of what has been made of it. */
typedef struct term {
    spmx_value *value;
    order order;
    bool diagonal; /* so not a row-major array */
    int64_t offset, strides[SPMX_MAX_FACTORS];
} term;

typedef struct contraction {
    spmx_expansion *e;
    int64_t extents[SPMX_MAX_FACTORS]; /* on this rank */
    order output;
    spmx_value **result;
} contraction;

/* `head`, followed by those of `from` that are in `set`. */
static order extend(order head, const order *from, uint32_t set) {
    for (int i = 0; i < from->count; i++)
        if (from->of[i] != SPMX_WHOLE && (set & ~head.set) >> from->of[i] & 1) {
            head.of[head.count++] = from->of[i];
            head.set |= 1U << from->of[i];
        }
    return head;
}

static order only(const order *from, uint32_t set) {
    return extend((order){0}, from, set);
}

static order order_of(const spmx_factor_map *map, int rank) {
    order all = {.count = rank};
    memcpy(all.of, map->of, (size_t)rank);
    return only(&all, ~0U);
}

/* Whether `part` comes in `whole` as one run. */
static bool is_run(const order *part, const order *whole) {
    for (int at = 0; at + part->count <= whole->count; at++)
        if (memcmp(whole->of + at, part->of, (size_t)part->count) == 0)
            return true;
    return false;
}

static int64_t count_of(const contraction *c, const order *o, int first, int end) {
    int64_t extents[SPMX_MAX_FACTORS];
    for (int i = first; i < end; i++)
        extents[i - first] = c->extents[o->of[i]];
    return spmx_product(extents, end - first);
}

static term term_of(contraction *c, spmx_value *value, const spmx_factor_map *map) {
    term t = {.value = value, .order = order_of(map, value->type.rank)};
    int64_t strides[SPMX_MAX_RANK];
    spmx_row_major(spmx_extents(value), value->type.rank, strides);
    for (int d = 0; d < value->type.rank; d++) {
        if (map->of[d] == SPMX_WHOLE)
            continue;
        int64_t first = (const int8_t *)memchr(map->of, map->of[d], SPMX_MAX_RANK) - map->of;
        c->extents[map->of[d]] = spmx_extents(value)[first];
        t.strides[map->of[d]] += strides[d];
        t.diagonal |= first != d;
        t.offset += first != d ? value->block.offset[first] * strides[d] : 0;
    }
    return t;
}

/* Creates the term that a step will write. If this is the last step and `o` is the output's order, that is
 * the result itself. */
static spmx_status new_term(const contraction *c, order o, bool last, term *t) {
    *t = (term){.value = *c->result, .order = o};
    for (int i = 0; i < o.count; i++)
        t->strides[o.of[i]] = count_of(c, &o, 0, o.count) ? count_of(c, &o, i + 1, o.count) : 0;
    if (last && o.count == c->output.count && is_run(&o, &c->output))
        return SPMX_OK;
    return spmx_new_buffer(c->e, t->value->type.dtype, count_of(c, &o, 0, o.count), &t->value);
}

static spmx_status rearrange(const contraction *c, term *t, order o, bool last) {
    term from = *t;
    spmx_strided walk = {.rank = o.count, .offset = from.offset};
    for (int i = 0; i < o.count; i++) {
        walk.extent[i] = c->extents[o.of[i]];
        walk.strides[i] = from.strides[o.of[i]];
    }
    SPMX_TRY(new_term(c, o, last, t));
    return spmx_emit_strided(c->e, walk, from.value, &t->value);
}

/* Takes diagonals and sums the factors that are not `needed`, one run of them at a time. */
static spmx_status reduce(const contraction *c, term *t, uint32_t needed, bool last) {
    if (t->diagonal)
        SPMX_TRY(rearrange(c, t, t->order, last));
    while (t->order.set & ~needed) {
        term from = *t;
        const order *o = &from.order;
        uint32_t left = o->set;
        int first = 0, end = 0;
        while (needed >> o->of[first] & 1)
            first++;
        for (end = first; end < o->count && !(needed >> o->of[end] & 1); end++)
            left &= ~(1U << o->of[end]);
        spmx_axis_step step = {.work = SPMX_SUM,
                               .outer = count_of(c, o, 0, first),
                               .n = count_of(c, o, first, end),
                               .inner = count_of(c, o, end, o->count)};
        SPMX_TRY(new_term(c, only(o, left), last, t));
        SPMX_TRY(spmx_emit_along(c->e, &step, from.value, &t->value));
    }
    return SPMX_OK;
}

/* Nothing is summed, so this is a mul that broadcasts. */
static spmx_status multiply_elements(const contraction *c, term terms[2]) {
    spmx_dtype dtype = (*c->result)->type.dtype;
    spmx_fused_map fused;
    memset(&fused, 0, sizeof fused);
    fused.chain =
        spmx_chain_of((spmx_operation){.code = SPMX_MUL, .from = (uint8_t)dtype, .to = (uint8_t)dtype});
    fused.rank = c->output.count;
    for (int side = 0; side < 2; side++) {
        order wanted = only(&c->output, terms[side].order.set);
        if (!is_run(&wanted, &terms[side].order))
            SPMX_TRY(rearrange(c, &terms[side], wanted, false));
        for (int d = 0; d < fused.rank; d++) {
            fused.extent[d] = c->extents[c->output.of[d]];
            fused.strides[side][d] = terms[side].strides[c->output.of[d]];
        }
    }
    return spmx_emit_fused_map(c->e, &fused, (spmx_value *[]){terms[0].value, terms[1].value}, c->result);
}

static bool ends_in(const order *o, const order *part) {
    return part->count && o->count && o->of[o->count - 1] == part->of[part->count - 1];
}

/* Makes the term a batch of matrices, copying only if it must; says how those are stored. */
static spmx_status as_matrices(const contraction *c, term *t, const order *rows, const order *columns,
                               int32_t *transposed, int64_t *stride) {
    bool empty = !rows->count && !columns->count;
    if (!is_run(rows, &t->order) || !is_run(columns, &t->order) ||
        !(empty || ends_in(&t->order, rows) || ends_in(&t->order, columns))) {
        order batch = only(&t->order, ~(rows->set | columns->set));
        SPMX_TRY(rearrange(c, t, extend(extend(batch, rows, ~0U), columns, ~0U), false));
    }
    *transposed = ends_in(&t->order, rows);
    const order *outer = *transposed ? columns : rows, *inner = *transposed ? rows : columns;
    *stride = outer->count ? t->strides[outer->of[outer->count - 1]] : count_of(c, inner, 0, inner->count);
    return SPMX_OK;
}

static spmx_status multiply_matrices(const contraction *c, term terms[2], bool no_terms, term *product) {
    uint32_t both = terms[0].order.set & terms[1].order.set;
    order own = only(&c->output, ~both), batch = only(&c->output, both);
    bool swaps = own.count && terms[1].order.set >> own.of[0] & 1 && terms[0].order.set & own.set;
    term *a = &terms[swaps], *b = &terms[!swaps];
    bool b_leads = c->e->operands[!swaps]->entries > c->e->operands[swaps]->entries;
    order m = only(&a->order, ~both), n = only(&b->order, ~both);
    order k = only(b_leads ? &b->order : &a->order, both & ~batch.set);
    spmx_products shape = {.m = count_of(c, &m, 0, m.count),
                           .k = no_terms ? 0 : count_of(c, &k, 0, k.count),
                           .n = count_of(c, &n, 0, n.count),
                           .batch_rank = batch.count};
    SPMX_TRY(as_matrices(c, a, &m, &k, &shape.transpose_a, &shape.a_stride));
    SPMX_TRY(as_matrices(c, b, &k, &n, &shape.transpose_b, &shape.b_stride));
    for (int i = 0; i < batch.count; i++) {
        shape.batch[i] = c->extents[batch.of[i]];
        shape.next[0][i] = a->strides[batch.of[i]];
        shape.next[1][i] = b->strides[batch.of[i]];
    }
    SPMX_TRY(new_term(c, extend(extend(batch, &m, ~0U), &n, ~0U), true, product));
    return spmx_emit_products(c->e, shape, a->value, b->value, !batch.count, &product->value);
}

static spmx_status expand_einsum(spmx_expansion *e, spmx_value **result) {
    spmx_equation q;
    SPMX_TRY(spmx_read_equation(e->node, &q));
    SPMX_TRY(spmx_lay_out(e, q.maps, &q.maps[SPMX_OUTPUT_TERM], result));
    contraction c = {
        .e = e, .output = order_of(&q.maps[SPMX_OUTPUT_TERM], q.ranks[SPMX_OUTPUT_TERM]), .result = result};
    term terms[2] = {0}, made = {0};
    for (int side = 0; side < e->node->operand_count; side++)
        terms[side] = term_of(&c, e->operands[side], &q.maps[side]);
    order summed = extend(only(&terms[0].order, ~c.output.set), &terms[1].order, ~c.output.set);
    for (int side = 0; side < e->node->operand_count; side++)
        SPMX_TRY(reduce(&c, &terms[side], c.output.set | terms[!side].order.set, !terms[1].value));
    if (!terms[1].value)
        made = terms[0];
    else if (!summed.count)
        return multiply_elements(&c, terms);
    else /* An empty sum gives 0, even where the other operand is infinite. */
        SPMX_TRY(multiply_matrices(&c, terms, count_of(&c, &summed, 0, summed.count) == 0, &made));
    return made.value == *result ? SPMX_OK : rearrange(&c, &made, c.output, true);
}

static spmx_letters carry_einsum(const spmx_node *node, int operand) {
    spmx_equation q;
    if (spmx_read_equation(node, &q) != SPMX_OK)
        return (spmx_letters){0};
    return spmx_letters_of_factors(q.maps[operand == SPMX_THE_RESULT ? SPMX_OUTPUT_TERM : operand]);
}

SPMX_REGISTER_OP(
    einsum, "einsum", "equation: str, a, b?", .type = type_einsum, .carry = carry_einsum,
    .expand = expand_einsum,
    .summary = "Products and sums of one or two operands by an equation with an explicit output, such as "
               "\"bh,bsh->bs\". A letter that an operand has twice takes its diagonal, and `...` stands for "
               "dimensions that broadcast.",
    .sparse_summary =
        "One sparse operand costs its entries, and the result is dense. Two fall back to the dense form.");

static spmx_status einsum_back(spmx_backward *b, spmx_node **gradient) {
    spmx_equation q;
    SPMX_TRY(spmx_read_equation(b->node, &q));
    return spmx_contract_back(b, &q, gradient);
}

SPMX_REGISTER_GRADIENT(einsum, "einsum", "", .rule = einsum_back);
