/* The layouts of a gathering. The ids stay where they are if they can, and the table's rows always do: the
 * halo plan brings the two together. */
#include "expanders/gather/gather.h"
#include "mesh/move.h"
#include "spmx/spmx.h"

#include <math.h>

/* Which axes may cut the columns of the table and of the result. Along those, the ranks all need the same
 * ids. */
typedef enum column_cuts {
    ANY_AXES,     /* where one cuts the ids too, they give way */
    UNUSED_AXES,  /* those that this proposal does not cut the ids by */
    REPLICA_AXES, /* those along which a sparse matrix has copies already, so that it gets no new ones */
} column_cuts;

typedef struct proposal {
    column_cuts column_cuts;
    bool takes_wanted; /* the ids go where the result is wanted */
    spmx_layout ids, table, result;
    spmx_split inner; /* of the ids, along the bags */
    double cost;
} proposal;

static int lead_of(const spmx_gathering *g) {
    return g->type.rank - 1;
}

/* The dimension of the result that dimension `d` of an operand becomes, or -1 if it broadcasts. `count` of
 * the operand's dimensions line up with those of the result before `end`. */
static int kept_as(const spmx_gathering *g, const spmx_value *operand, int d, int count, int end) {
    return operand->type.shape[d] == g->type.shape[d + end - count] ? d + end - count : -1;
}

static int ids_kept_as(const spmx_gathering *g, int d) {
    return kept_as(g, g->ids, d, g->leading, lead_of(g));
}

static int batch_kept_as(const spmx_gathering *g, int d) {
    return kept_as(g, g->table, d, g->table->type.rank - 2, lead_of(g) - 1);
}

static spmx_axes axes_in_use(const proposal *p) {
    return spmx_layout_axes(&p->result) | spmx_split_axes(&p->inner);
}

static spmx_axes axes_of(const spmx_value *value) {
    return value->open ? 0 : spmx_layout_axes(&value->layout);
}

/* A matrix that is cut by columns alone is better cut by rows, if that is free or nothing else will do. */
static bool may_cut_bags(const spmx_expansion *e, const spmx_gathering *g, const proposal *p) {
    bool fetches = e->plan->exchange == SPMX_EXCHANGE_PULL || e->plan->exchange == SPMX_EXCHANGE_GATHER;
    return g->by_columns && !g->whole_bags &&
           (spmx_layout_axes(&p->result) || !(g->ids->constant || g->needs_rows || fetches));
}

static void follow_ids(const spmx_expansion *e, const spmx_gathering *g, proposal *p) {
    const spmx_value *ids = g->ids;
    for (int d = 0; p->takes_wanted && d < lead_of(g); d++)
        p->result.dim[d] = g->wanted->dim[d];
    if (p->takes_wanted || ids->open)
        return;
    for (int d = 0; d < g->leading; d++)
        if (ids_kept_as(g, d) >= 0)
            p->result.dim[ids_kept_as(g, d)] = ids->layout.dim[d];
    if (may_cut_bags(e, g, p))
        p->inner = ids->layout.dim[g->leading];
    else if (g->by_columns && !spmx_layout_axes(&p->result) &&
             ids->type.shape[g->leading] == ids->type.shape[g->leading - 1])
        p->result.dim[lead_of(g) - 1] = ids->layout.dim[g->leading];
}

/* The axes that are kept for cutting the ids. */
static spmx_axes reserved_axes(const spmx_expansion *e, const spmx_gathering *g, const proposal *p) {
    if (p->column_cuts != REPLICA_AXES)
        return 0;
    return g->ids->open ? spmx_mesh_axes(e->mesh) : axes_of(g->ids);
}

static spmx_status follow_table(spmx_expansion *e, const spmx_gathering *g, proposal *p) {
    const spmx_value *table = g->table;
    int batch = table->type.rank - 2;
    spmx_split columns = table->open || g->whole_rows ? (spmx_split){0} : table->layout.dim[batch + 1];
    const bool keeps_columns = p->column_cuts == ANY_AXES;
    const spmx_axes reserved = reserved_axes(e, g, p);
    const spmx_axes contested = spmx_split_axes(&columns) & (axes_in_use(p) | reserved);
    for (int d = 0; keeps_columns && d < lead_of(g); d++)
        SPMX_TRY(spmx_split_coarsen(e->mesh, &p->result.dim[d], contested, e->pool));
    SPMX_TRY(spmx_split_coarsen(e->mesh, keeps_columns ? &p->inner : &columns, contested, e->pool));
    p->result.dim[lead_of(g)] = columns;
    for (int d = 0; d < batch && !table->open; d++) {
        int to = batch_kept_as(g, d);
        if (to >= 0 && !p->result.dim[to].count && !(spmx_split_axes(&table->layout.dim[d]) & axes_in_use(p)))
            p->result.dim[to] = table->layout.dim[d];
    }
    const spmx_split *wanted = g->wanted && !g->whole_rows ? &g->wanted->dim[lead_of(g)] : NULL;
    if (wanted && !columns.count && !(spmx_split_axes(wanted) & (axes_in_use(p) | reserved | axes_of(table))))
        p->result.dim[lead_of(g)] = *wanted;
    return SPMX_OK;
}

/* No two ranks that fetch rows may make the same bag: each would add its terms in another order. */
static spmx_status use_idle_axes(spmx_expansion *e, const spmx_gathering *g, proposal *p) {
    bool large_table = g->table->open && !spmx_is_small(&g->table->type);
    spmx_axes axes = axes_of(g->table) | (p->takes_wanted ? 0 : axes_of(g->ids));
    if (large_table || (!g->wanted && (g->ids->open || !spmx_is_small(&g->type))))
        axes = spmx_mesh_axes(e->mesh);
    axes = (axes | reserved_axes(e, g, p)) & ~axes_in_use(p);
    if (lead_of(g) == 0) {
        p->result.partial = g->type.dtype == SPMX_STR ? 0 : axes; /* Strings cannot be summed. */
        return SPMX_OK;
    }
    int chosen = 0;
    int64_t longest = -1;
    for (int d = 0; d < lead_of(g) && longest < spmx_mesh_span(e->mesh, axes); d++) {
        int64_t each = g->type.shape[d] / spmx_split_parts(e->mesh, &p->result.dim[d]);
        chosen = each > longest ? d : chosen;
        longest = spmx_max(longest, each);
    }
    return spmx_split_refine(e->mesh, &p->result.dim[chosen], axes, e->pool);
}

static spmx_status place_operands(spmx_expansion *e, const spmx_gathering *g, proposal *p) {
    const spmx_value *table = g->table;
    int batch = table->type.rank - 2;
    for (int d = 0; d < g->leading; d++)
        if (ids_kept_as(g, d) >= 0)
            p->ids.dim[d] = p->result.dim[ids_kept_as(g, d)];
    if (p->inner.count)
        p->ids.dim[g->leading] = p->inner;
    for (int d = 0; d < batch; d++)
        if (batch_kept_as(g, d) >= 0)
            p->table.dim[d] = p->result.dim[batch_kept_as(g, d)];
    p->table.dim[batch + 1] = p->result.dim[lead_of(g)];
    spmx_axes taken = spmx_layout_axes(&p->table);
    spmx_split *rows = &p->table.dim[batch];
    bool small = spmx_is_small(&table->type);
    if (!table->open || p->inner.count)
        *rows = table->open ? p->inner : table->layout.dim[batch];
    else if (!small && g->by_columns && table->type.shape[batch] == g->type.shape[lead_of(g) - 1])
        *rows = p->result.dim[lead_of(g) - 1];
    SPMX_TRY(spmx_split_coarsen(e->mesh, rows, taken, e->pool));
    spmx_axes left_over = small ? 0 : table->open ? spmx_mesh_axes(e->mesh) : axes_of(table);
    return spmx_split_refine(e->mesh, rows, left_over & ~spmx_layout_axes(&p->table), e->pool);
}

static double cost_of(const spmx_expansion *e, const spmx_gathering *g, const proposal *p) {
    const spmx_type *table = &g->table->type;
    double cost = spmx_relayout_cost(e, g->ids, &p->ids) + spmx_relayout_cost(e, g->table, &p->table);
    if (g->weights && g->weights != g->ids)
        cost += spmx_relayout_cost(e, g->weights, &p->ids);
    if (g->wanted)
        cost += spmx_type_dense_bytes(&g->type) *
                spmx_change_traffic(e->mesh, &(spmx_change){g->type, p->result, *g->wanted});
    double others = spmx_split_parts(e->mesh, &p->table.dim[table->rank - 2]) - 1;
    double named = g->ids->entries * (double)table->shape[table->rank - 1] *
                   (double)spmx_dtype_size(table->dtype) / (others + 1);
    return cost + others * fmin(named, fmin(spmx_type_dense_bytes(table), spmx_type_dense_bytes(&g->type)));
}

static spmx_status propose(spmx_expansion *e, const spmx_gathering *g, proposal *p) {
    follow_ids(e, g, p);
    SPMX_TRY(follow_table(e, g, p));
    SPMX_TRY(use_idle_axes(e, g, p));
    SPMX_TRY(place_operands(e, g, p));
    p->cost = cost_of(e, g, p);
    return SPMX_OK;
}

/* Never to give up the ids' own bounds, which may balance their entries, or to repeat their work. */
static bool may_take_wanted(const spmx_expansion *e, const spmx_gathering *g) {
    if (!g->wanted || g->ids->open)
        return g->wanted != NULL;
    spmx_axes own = axes_of(g->ids), wanted = spmx_layout_split_axes(g->wanted, 0, lead_of(g));
    bool bags_whole = own == spmx_layout_split_axes(&g->ids->layout, 0, g->leading);
    return own != wanted && bags_whole && spmx_mesh_span(e->mesh, wanted) >= spmx_mesh_span(e->mesh, own);
}

spmx_status spmx_gathering_lay_out(spmx_expansion *e, spmx_gathering *g) {
    proposal best = {.cost = INFINITY};
    const column_cuts last = g->by_columns ? REPLICA_AXES : UNUSED_AXES;
    for (int takes_wanted = may_take_wanted(e, g); takes_wanted >= 0; takes_wanted--)
        for (column_cuts cuts = ANY_AXES; cuts <= last; cuts++) {
            proposal p = {.column_cuts = cuts, .takes_wanted = takes_wanted};
            SPMX_TRY(propose(e, g, &p));
            if (p.cost < best.cost)
                best = p;
        }
    g->layout = best.result;
    g->layout.partial |= spmx_split_axes(&best.inner);
    SPMX_TRY(spmx_relayout(e, &g->ids, &best.ids));
    if (g->weights)
        SPMX_TRY(spmx_relayout(e, &g->weights, &best.ids));
    return spmx_relayout(e, &g->table, &best.table);
}
