#include "expanders/rewrites/einsums.h"

#include "expanders/dense/equation.h"

#include <string.h>

SPMX_BUILTIN(rewrites_einsums);

enum { MOST_PRODUCT_RANK = 5 };

typedef struct lowering {
    spmx_pool *pool;
    const spmx_node *node;
    spmx_equation q;
    spmx_label terms[SPMX_OUTPUT_TERM + 1]; /* the letters of each; Z stands for every dimension of size 1 */
} lowering;

static spmx_status begin(spmx_pool *pool, const spmx_node *node, lowering *l) {
    *l = (lowering){.pool = pool, .node = node};
    SPMX_TRY(spmx_read_equation(node, &l->q));
    for (int term = 0; term <= SPMX_OUTPUT_TERM; term++)
        for (int d = 0; d < l->q.ranks[term]; d++)
            l->terms[term].text[d] =
                (char)(l->q.maps[term].of[d] == SPMX_WHOLE ? 'Z' : 'A' + l->q.maps[term].of[d]);
    return SPMX_OK;
}

/* The distinct letters of `from` that `in` has and `out` has not, in their order. */
static spmx_label letters(const char *from, const char *in, const char *out) {
    spmx_label found = {""};
    for (; *from; from++)
        if (*from != 'Z' && strchr(in, *from) && !strchr(out, *from) && !strchr(found.text, *from))
            spmx_label_add(&found, "%c", *from);
    return found;
}

static int64_t size_of(const lowering *l, const char *group) {
    int64_t sizes[SPMX_MAX_FACTORS];
    int count = 0;
    for (; group[count]; count++)
        sizes[count] = l->q.sizes[group[count] - 'A'];
    return spmx_product(sizes, count);
}

static spmx_status reshape(const lowering *l, const int64_t *shape, int rank, spmx_node **x) {
    if ((*x)->type.rank == rank && memcmp((*x)->type.shape, shape, (size_t)rank * sizeof *shape) == 0)
        return SPMX_OK;
    return SPMX_REWRITE(l->pool, l->node, *x, NULL, x, "reshape(x, %s)", spmx_list_text(shape, rank).text);
}

static spmx_status permute(const lowering *l, const char *from, const char *to, spmx_node **x) {
    return strcmp(from, to) == 0
               ? SPMX_OK
               : SPMX_REWRITE(l->pool, l->node, *x, NULL, x, "einsum(\"%s->%s\", x)", from, to);
}

/* Gives a dense operand one dimension for each group of letters, and sums over the other letters. */
static spmx_status group_dense(const lowering *l, int side, const spmx_label *groups, int count,
                               spmx_node **made) {
    spmx_label order = {""};
    int64_t shape[SPMX_MAX_RANK];
    for (int g = 0; g < count; g++) {
        spmx_label own = letters(groups[g].text, l->terms[side].text, "");
        spmx_label_add(&order, "%s", own.text);
        shape[g] = size_of(l, own.text);
    }
    *made = l->node->operands[side];
    SPMX_TRY(permute(l, l->terms[side].text, order.text, made));
    return reshape(l, shape, count, made);
}

/* The same for the sparse one. The letters of each group must come in that operand's order. */
static spmx_status group_sparse(const lowering *l, int side, const spmx_label *groups, int count,
                                spmx_node **made) {
    const char *term = l->terms[side].text;
    int64_t group[SPMX_MAX_RANK], same[SPMX_MAX_RANK], perm[SPMX_MAX_RANK];
    int rank = l->q.ranks[side];
    bool transposes = rank == count;
    for (int d = 0; d < rank; d++) {
        same[d] = strchr(term, term[d]) - term;
        group[d] = -1;
        for (int g = 0; g < count && same[d] == d; g++)
            group[d] = strchr(groups[g].text, term[d]) ? g : group[d];
        transposes = transposes && group[d] >= 0 && strlen(groups[group[d]].text) == 1;
        perm[transposes ? group[d] : 0] = d;
    }
    spmx_node *x = l->node->operands[side];
    if (transposes)
        return SPMX_REWRITE(l->pool, l->node, x, NULL, made, "transpose(x, %s)",
                            spmx_list_text(perm, rank).text);
    return SPMX_REWRITE(l->pool, l->node, x, NULL, made, "_regroup(x, %d, %s, %s)", count,
                        spmx_list_text(group, rank).text, spmx_list_text(same, rank).text);
}

/* Turns a dense value, whose elements lie in the order of the letters `order`, into the einsum's result. */
static spmx_status finish(const lowering *l, const char *order, spmx_node **x) {
    const char *output = l->terms[SPMX_OUTPUT_TERM].text;
    int64_t shape[SPMX_MAX_RANK];
    int rank = 0;
    for (; order[rank]; rank++)
        shape[rank] = l->q.sizes[order[rank] - 'A'];
    SPMX_TRY(reshape(l, shape, rank, x));
    SPMX_TRY(permute(l, order, letters(output, output, "").text, x));
    return reshape(l, l->node->type.shape, l->node->type.rank, x);
}

/* Takes the diagonals, and then sums. */
static spmx_status lower_alone(const lowering *l, spmx_node **made) {
    const char *term = l->terms[0].text, *output = l->terms[SPMX_OUTPUT_TERM].text;
    spmx_label own = letters(term, term, ""), groups[SPMX_MAX_RANK] = {0};
    int64_t axes[SPMX_MAX_RANK];
    int rank = 0, summed = 0;
    for (; own.text[rank]; rank++) {
        groups[rank].text[0] = own.text[rank];
        if (!strchr(output, own.text[rank]))
            axes[summed++] = rank;
    }
    SPMX_TRY(group_sparse(l, 0, groups, (int)spmx_max(rank, 2), made));
    SPMX_TRY(summed ? SPMX_REWRITE(l->pool, l->node, *made, NULL, made, "reduce_sum(x, axis=%s)",
                                   spmx_list_text(axes, summed).text)
                    : SPMX_REWRITE(l->pool, l->node, *made, NULL, made, "_spread(x)"));
    return finish(l, letters(term, output, "").text, made);
}

spmx_status spmx_lower_sparse_einsum(spmx_pool *pool, const spmx_node *node, spmx_node **made) {
    lowering l;
    SPMX_TRY(begin(pool, node, &l));
    if (node->operand_count == 1)
        return lower_alone(&l, made);
    int side = !node->operands[0]->type.sparse;
    const char *own = l.terms[side].text, *other = l.terms[!side].text,
               *output = l.terms[SPMX_OUTPUT_TERM].text;
    spmx_label batch = letters(letters(own, other, "").text, output, ""), rows = letters(own, output, other);
    spmx_label inner = letters(own, other, output), columns = letters(other, output, own), order = batch;
    int absent = !batch.text[0];
    spmx_node *matrices = NULL, *table = NULL;
    SPMX_TRY(group_sparse(&l, side, (spmx_label[]){batch, rows, inner} + absent, 3 - absent, &matrices));
    SPMX_TRY(group_dense(&l, !side, (spmx_label[]){batch, inner, columns} + absent, 3 - absent, &table));
    SPMX_TRY(SPMX_REWRITE(pool, node, matrices, table, made, "x @ y"));
    spmx_label_add(&order, "%s%s", rows.text, columns.text);
    return finish(&l, order.text, made);
}

/* The longest dimension of the output that only operand `side` has, or -1. */
static int outer_dimension(const lowering *l, int side) {
    const char *output = l->terms[SPMX_OUTPUT_TERM].text;
    const int64_t *shape = l->node->type.shape;
    int best = -1;
    for (int d = 0; output[d]; d++)
        if (output[d] != 'Z' && !strchr(l->terms[!side].text, output[d]) &&
            (best < 0 || shape[d] >= shape[best]))
            best = d;
    return best;
}

spmx_status spmx_einsum_as_product(spmx_pool *pool, const spmx_node *node, spmx_node **product, int *perm) {
    lowering l;
    SPMX_TRY(begin(pool, node, &l));
    const char *output = l.terms[SPMX_OUTPUT_TERM].text;
    int rank = node->type.rank, outer[] = {outer_dimension(&l, 0), outer_dimension(&l, 1)}, batch = 0;
    spmx_label groups[SPMX_MAX_RANK] = {0};
    spmx_node *factors[2] = {0};
    *product = NULL;
    if (outer[0] < 0 || outer[1] < 0 || rank > MOST_PRODUCT_RANK)
        return SPMX_OK;
    for (int d = 0; d < rank; d++) {
        perm[d] = d == outer[0] ? rank - 2 : d == outer[1] ? rank - 1 : batch++;
        groups[perm[d]].text[0] = output[d];
    }
    groups[rank - 1] = letters(l.terms[0].text, l.terms[1].text, output);
    for (int side = 0; side < 2; side++) {
        groups[rank - 2].text[0] = output[outer[side]];
        SPMX_TRY(group_dense(&l, side, groups, rank, &factors[side]));
    }
    return SPMX_REWRITE(pool, node, factors[0], factors[1], product, "matmul(x, y, transpose_b=true)");
}

/* A plugin that has a sparse expander for einsum keeps it. */
static spmx_status lower_if_sparse(spmx_nodes *nodes, spmx_node *node) {
    int sparse = 0;
    for (int i = 0; i < node->operand_count; i++)
        sparse += node->operands[i]->type.sparse;
    if (sparse != 1 || spmx_next_sparse_expander("einsum", NULL))
        return SPMX_OK;
    return spmx_lower_sparse_einsum(nodes->pool, node, &node->replacement);
}

SPMX_REGISTER_REWRITE(sparse_einsum, "einsum", lower_if_sparse, .priority = 992,
                      .summary = "An einsum with one sparse operand becomes an SpMM, or a sum of entries.");
