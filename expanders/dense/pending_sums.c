#include "expanders/dense/pending_sums.h"

#include "expanders/dense/elementwise.h"

/* The operand as it was before any sum was taken, if nothing else needs that sum; or else NULL. */
static spmx_value *pending(const spmx_expansion *e, int operand) {
    spmx_value *value = e->operands[operand]->original;
    bool sums = value->layout.partial && value->layout.reduction == SPMX_REDUCE_SUM && !value->type.sparse;
    return sums && !value->constant && e->node->operands[operand]->uses == 1 ? value : NULL;
}

static spmx_status add_locally(spmx_expansion *e, spmx_value **total, spmx_value *term) {
    spmx_chain chain = spmx_chain_of(spmx_operation_of(e->node));
    spmx_value *terms[] = {*total, term};
    SPMX_TRY(spmx_new_like(e, term, term->type.dtype, total));
    return spmx_emit_chain(e, &chain, terms, -1, total);
}

spmx_status spmx_merge_pending_sums(spmx_expansion *e) {
    spmx_node *fewer = NULL;
    spmx_value *total = NULL;
    int place = 0;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, fewer, 1));
    *fewer = *e->node;
    fewer->operand_count = 0;
    SPMX_TRY(spmx_pool_take(e->pool, &fewer->operands, e->node->operand_count, sizeof(spmx_node *)));
    for (int i = 0; i < e->node->operand_count; i++) {
        spmx_value *term = pending(e, i);
        if (term && total && spmx_layout_equal(e->mesh, &term->type, &term->layout, &total->layout)) {
            SPMX_TRY(add_locally(e, &total, term));
            continue;
        }
        if (term && !total) {
            total = term;
            place = fewer->operand_count;
        }
        e->operands[fewer->operand_count] = e->operands[i];
        fewer->operands[fewer->operand_count++] = e->node->operands[i];
    }
    if (fewer->operand_count == e->node->operand_count)
        return SPMX_OK;
    e->node = fewer;
    e->operands[place] = total;
    return e->wanted ? spmx_relayout(e, &e->operands[place], e->wanted) : SPMX_OK;
}
