#include "expanders/gather/rows.h"

#include "expanders/gather/gather.h"
#include "expanders/gather/scatter.h"

/* Where gathered rows came from. */
struct spmx_row_source {
    spmx_halo halo;
    spmx_type type; /* of the table */
    /* The table's. It is partial along axes that cut the pattern but not the table, because each copy of the
     * table then gets back only some of the terms. */
    spmx_layout layout;
};

/* A matrix that only this rank has. If `count` is negative, each run sets the number of its rows. */
static spmx_status new_rows(spmx_expansion *e, const struct spmx_row_source *source, spmx_dtype dtype,
                            int64_t count, int64_t width, spmx_value **rows) {
    SPMX_TRY(spmx_new_value(e, &(spmx_type){dtype, false, 2, {spmx_max(count, 0), width}}, &(spmx_layout){0},
                            rows));
    (*rows)->local = true;
    (*rows)->grows = count < 0;
    (*rows)->row_source = source;
    return SPMX_OK;
}

spmx_status spmx_new_rows_like(spmx_expansion *e, const spmx_value *rows, spmx_dtype dtype,
                               spmx_value **value) {
    return new_rows(e, rows->row_source, dtype, rows->grows ? -1 : rows->type.shape[0], rows->type.shape[1],
                    value);
}

spmx_status spmx_reserve_rows_like(spmx_block *block, const spmx_block *rows) {
    block->extent[0] = rows->extent[0];
    return spmx_block_reserve_values(block, rows->count);
}

/* These two views also run after a failure, when the leaves may be missing. */

/* Inputs: the ghost rows or the table, and the leaves. */
static spmx_status view_rows(spmx_call *call) {
    const spmx_leaves *leaves = call->in[1]->values;
    call->out->values = call->in[0]->values;
    if (call->step->output->grows && leaves) {
        call->out->extent[0] = leaves->ghosts;
        call->out->count = leaves->ghosts * call->out->extent[1];
    }
    return SPMX_OK;
}

/* Inputs: the leaves and the pattern. The parameter says whether the terms are all remote or all local.
 * Either way one list has a term for each entry, in the pattern's order. */
static spmx_status view_places(spmx_call *call) {
    const spmx_leaves *leaves = call->in[0]->values;
    spmx_block_view_pattern(call->out, call->in[1]);
    if (leaves)
        call->out->values = *(const bool *)call->params ? leaves->remote.source : leaves->local.source;
    return SPMX_OK;
}

static spmx_status emit_rows(spmx_expansion *e, const spmx_gathering *g, spmx_value **rows) {
    static const spmx_step_kind kind = {"view gathered rows", view_rows, SPMX_VIEWS};
    spmx_gather_reduce gather = spmx_gather_reduce_of(e, g);
    const spmx_block *table = &g->table->block;
    const spmx_leaves *known = NULL;
    struct spmx_row_source *source = NULL;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, source, 1));
    *source = (struct spmx_row_source){g->halo, g->table->type, g->table->layout};
    source->layout.partial = spmx_layout_axes(&g->ids->layout) & ~spmx_layout_axes(&g->table->layout);
    SPMX_TRY(spmx_emit_ghosts(e, &g->halo, &gather));
    SPMX_TRY(spmx_known_object(e, g->halo.leaves, &known));
    int64_t count = !gather.ghosts ? spmx_product(table->extent, table->rank - 1)
                    : known        ? known->ghosts
                                   : -1;
    SPMX_TRY(new_rows(e, source, table->dtype, count, gather.width, rows));
    return SPMX_EMIT_PLAIN(e, &kind, rows, gather.ghosts ? gather.ghosts : g->table, g->halo.leaves);
}

static spmx_status check_operands(const spmx_value *pattern, const spmx_value *table, unsigned whole) {
    const spmx_type *p = &pattern->type, *t = &table->type;
    if (whole > (SPMX_WHOLE_PATTERN_ROWS | SPMX_WHOLE_TABLE_ROWS))
        return spmx_fail(SPMX_INVALID, "%u is no combination of spmx_whole_rows", whole);
    if (!p->sparse || t->sparse || t->rank < 2 || t->dtype == SPMX_STR || table->local ||
        !spmx_within_batch(t, p) || t->shape[t->rank - 2] != p->shape[p->rank - 1])
        return spmx_fail(
            SPMX_INVALID,
            "gathering takes a sparse pattern, and a dense table of numbers with a row for each of "
            "its columns, not %s and %s",
            spmx_type_text(p).text, spmx_type_text(t).text);
    return SPMX_OK;
}

spmx_status spmx_emit_gather(spmx_expansion *e, spmx_value **pattern, spmx_value *table, unsigned whole,
                             spmx_value **rows, spmx_value **places, const spmx_layout **layout) {
    static const spmx_step_kind kind = {"renumber columns", view_places, SPMX_VIEWS | SPMX_SHARED};
    SPMX_REQUIRE(e);
    SPMX_REQUIRE(pattern);
    SPMX_REQUIRE(*pattern);
    SPMX_REQUIRE(table);
    SPMX_REQUIRE(rows);
    SPMX_REQUIRE(places);
    SPMX_TRY(check_operands(*pattern, table, whole));
    spmx_gathering *g = NULL;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, g, 1));
    *g = (spmx_gathering){*pattern,
                          NULL,
                          table,
                          .by_columns = true,
                          (*pattern)->type.rank - 1,
                          (*pattern)->type,
                          .needs_rows = true,
                          whole & SPMX_WHOLE_TABLE_ROWS,
                          whole & SPMX_WHOLE_PATTERN_ROWS};
    g->type.sparse = false;
    g->type.dtype = table->type.dtype;
    g->type.shape[g->leading] = table->type.shape[table->type.rank - 1];
    g->wanted = !e->node->type.sparse && spmx_same_shape(&g->type, &e->node->type) ? e->wanted : NULL;
    SPMX_TRY(spmx_settle(e, &g->ids));
    SPMX_TRY(spmx_settle(e, &g->table));
    SPMX_TRY(spmx_gathering_lay_out(e, g));
    SPMX_TRY(spmx_emit_bags(e, g, true));
    SPMX_TRY(spmx_emit_gathering_halo(e, g));
    SPMX_TRY(emit_rows(e, g, rows));
    *pattern = g->ids;
    if (layout)
        *layout = &g->layout;
    SPMX_TRY(spmx_new_like(e, g->ids, SPMX_I32, places));
    return SPMX_EMIT(e, &kind, &g->halo.all_ghosts, places, g->halo.leaves, g->ids->pattern);
}

spmx_status spmx_emit_scatter_reduce(spmx_expansion *e, spmx_value *rows, spmx_reduction reduction,
                                     spmx_value **result) {
    SPMX_REQUIRE(e);
    SPMX_REQUIRE(rows);
    SPMX_REQUIRE(result);
    if (!rows->row_source)
        return spmx_fail(
            SPMX_INVALID,
            "only rows from spmx_emit_gather, or from a kernel that keeps them, can be scattered");
    if ((unsigned)reduction >= SPMX_REDUCTION_COUNT || !spmx_dtype_computes(rows->type.dtype))
        return spmx_fail(SPMX_INVALID, "rows of %s cannot take reduction %d",
                         spmx_dtype_name(rows->type.dtype), (int)reduction);
    const spmx_halo *halo = &rows->row_source->halo;
    spmx_type type = rows->row_source->type;
    spmx_layout layout = rows->row_source->layout;
    spmx_scatter scatter = {.rows = rows, .width = rows->type.shape[1], .reduction = reduction};
    type.dtype = rows->type.dtype;
    layout.reduction = layout.partial ? reduction : SPMX_REDUCE_SUM;
    if (!halo->roots)
        return spmx_emit_view(e, rows, &type, &layout, result);
    SPMX_TRY(spmx_emit_reverse(e, halo, SPMX_EVERY_ROW | SPMX_GHOSTS_GIVEN, &scatter));
    SPMX_TRY(spmx_emit_return(e, halo, rows, &scatter));
    SPMX_TRY(spmx_new_value(e, &type, &layout, result));
    return spmx_emit_every_row(e, &scatter, result);
}
