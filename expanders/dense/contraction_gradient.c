/* The gradient of a contraction by one operand is the contraction of the cotangent with the other operand. */
#include "expanders/dense/equation.h"

#include <string.h>

/* Each factor has a letter, and all dimensions that have no factor, and so size 1, share the last one. */
static char letter_of(int factor) {
    return (char)(factor == SPMX_WHOLE ? 'Z' : 'A' + factor);
}

static spmx_label term_of(const spmx_equation *q, int term) {
    spmx_label letters = {""};
    for (int d = 0; d < q->ranks[term]; d++)
        letters.text[d] = letter_of(q->maps[term].of[d]);
    return letters;
}

/* Keeps `*gradient` where the coordinates of two dimensions are equal, and makes it 0 elsewhere. */
static spmx_status keep_diagonal(spmx_backward *b, int first, int second, spmx_node **gradient) {
    const spmx_type *x = &b->node->operands[b->operand]->type;
    int64_t shape[SPMX_MAX_RANK];
    for (int d = 0; d < x->rank; d++)
        shape[d] = d == first || d == second ? x->shape[d] : 1;
    spmx_scope_name(&b->scope, "d", *gradient);
    return spmx_formula(&b->scope, gradient, "where(reshape(to_dense(eye(%" PRId64 ")), %s), d, 0)",
                        x->shape[first], spmx_list_text(shape, x->rank).text);
}

spmx_status spmx_contract_back(spmx_backward *b, const spmx_equation *q, spmx_node **gradient) {
    const spmx_type *x = &b->node->operands[b->operand]->type;
    spmx_label own = term_of(q, b->operand), given = term_of(q, SPMX_OUTPUT_TERM), kept = {""};
    const char *other = b->node->operand_count == 1 ? "" : b->operand ? ", a" : ", b";
    if (*other)
        spmx_label_add(&given, ",%s", term_of(q, !b->operand).text);
    /* The gradient does not vary along a factor that only this operand has, so it keeps size 1 there. */
    int64_t shape[SPMX_MAX_RANK];
    for (int d = 0; d < x->rank; d++) {
        bool varies = q->maps[b->operand].of[d] != SPMX_WHOLE && strchr(given.text, own.text[d]) &&
                      !strchr(kept.text, own.text[d]);
        shape[d] = varies ? x->shape[d] : 1;
        if (varies)
            spmx_label_add(&kept, "%c", own.text[d]);
    }
    SPMX_TRY(
        spmx_formula(&b->scope, gradient, "einsum(\"%s->%s\", d_result%s)", given.text, kept.text, other));
    spmx_scope_name(&b->scope, "d", *gradient);
    if ((*gradient)->type.rank != x->rank)
        SPMX_TRY(spmx_formula(&b->scope, gradient, "reshape(d, %s)", spmx_list_text(shape, x->rank).text));
    for (int d = 0; d < x->rank; d++) {
        int first = (int)(strchr(own.text, own.text[d]) - own.text);
        if (first != d && x->shape[d] != 1)
            SPMX_TRY(keep_diagonal(b, first, d, gradient));
    }
    return SPMX_OK;
}
