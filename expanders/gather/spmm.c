/* SpMM: products of a sparse and a dense operand, on either side. All are turned into sparse @ dense. */
#include "expanders/gather/gather.h"
#include "expanders/gather/scatter.h"
#include "expanders/sparse/broadcast.h"
#include "spmx/spmx.h"

SPMX_BUILTIN(gather_spmm);

/* Gives the sparse operand all of the result's batch dimensions. */
static spmx_status broadcast_batch(spmx_expansion *e, spmx_gathering *g) {
    int last = g->type.rank - 1;
    spmx_type type = g->type;
    spmx_layout layout = spmx_layout_reduced(&g->layout);
    type.shape[last] = g->ids->type.shape[g->leading];
    layout.dim[last] = g->ids->layout.dim[g->leading];
    if (spmx_same_shape(&type, &g->ids->type))
        return SPMX_OK;
    SPMX_TRY(spmx_emit_repeated(e, &type, &layout, &g->ids));
    g->weights = g->ids;
    g->leading = last;
    return SPMX_OK;
}

/* Straight to where the result is wanted, unless that sends each row to more than two ranks. */
static spmx_status choose_owners(spmx_expansion *e, const spmx_gathering *g, spmx_axes among,
                                 spmx_layout *layout) {
    *layout = g->layout;
    *layout = spmx_layout_reduced(layout);
    spmx_axes wanted = g->wanted ? spmx_split_axes(&g->wanted->dim[0]) : 0, copied = among & ~wanted;
    if (!g->wanted || wanted & spmx_split_axes(&layout->dim[1]) || spmx_mesh_span(e->mesh, copied) > 2 ||
        copied & (~g->layout.partial | spmx_split_axes(&g->wanted->dim[1])))
        return spmx_split_refine(e->mesh, &layout->dim[0], g->layout.partial, e->pool);
    layout->dim[0] = g->wanted->dim[0];
    return SPMX_OK;
}

spmx_status spmx_plan_product(spmx_expansion *e, spmx_gathering *g) {
    const spmx_gathering given = *g;
    SPMX_TRY(spmx_gathering_lay_out(e, g));
    g->by_blocks = g->layout.partial && g->type.rank == 2;
    SPMX_TRY(g->by_blocks ? choose_owners(e, g, spmx_layout_axes(&g->ids->layout), &g->owners)
                          : broadcast_batch(e, g));
    SPMX_TRY(spmx_emit_bags(e, g, g->by_blocks));
    SPMX_TRY(spmx_emit_gathering_halo(e, g));
    return spmx_remember_gathering(e, &given, g);
}

/* With its columns cut, the matrix stays where it is. Each rank makes partial sums for the rows that it has
 * entries in, and a scatter-reduce adds those up. */
static spmx_status emit_by_blocks(spmx_expansion *e, const spmx_gathering *g, spmx_value **result) {
    spmx_halo_request request = {
        .table = *result, .among = spmx_layout_axes(&g->ids->layout), .options.strategy = SPMX_EXCHANGE_PULL};
    spmx_scatter scatter = {.width = g->table->block.extent[1], .reduction = g->reduction};
    const spmx_bags *known = NULL;
    spmx_halo halo;
    spmx_label_add(&e->reason, "; a scatter-reduce takes the partial sums to their owners");
    SPMX_TRY(spmx_emit_single_bags(e, g->ids->pattern, SPMX_IDS_OF_ROWS, &request.bags));
    SPMX_TRY(spmx_known_object(e, request.bags, &known));
    SPMX_TRY(spmx_new_buffer(e, g->type.dtype, known ? known->count * scatter.width : -1, &scatter.rows));
    SPMX_TRY(spmx_emit_gathered(e, g, NULL, &scatter.rows));
    SPMX_TRY(spmx_emit_halo(e, &request, &halo));
    SPMX_TRY(spmx_emit_reverse(e, &halo, SPMX_EVERY_ROW, &scatter));
    SPMX_TRY(spmx_emit_arrivals(e, &halo, &scatter));
    return spmx_emit_every_row(e, &scatter, result);
}

spmx_status spmx_emit_product(spmx_expansion *e, spmx_gathering *g, spmx_value **result) {
    SPMX_TRY(spmx_plan_product(e, g));
    SPMX_TRY(spmx_new_value(e, &g->type, g->by_blocks ? &g->owners : &g->layout, result));
    return g->by_blocks ? emit_by_blocks(e, g, result) : spmx_emit_gathered(e, g, NULL, result);
}

static spmx_status expand_spmm(spmx_expansion *e, spmx_value **result) {
    static const char *const transposes[] = {"transpose_a", "transpose_b"};
    if (e->operands[0]->type.sparse == e->operands[1]->type.sparse)
        return SPMX_DECLINED;
    bool swapped = e->operands[1]->type.sparse;
    for (int side = 0; side < 2; side++)
        if (spmx_node_attribute(e->node, transposes[side])->integer != swapped)
            SPMX_TRY(spmx_emit_swap(e, &e->operands[side]));
    spmx_value *matrix = e->operands[swapped];
    spmx_gathering g = {.ids = matrix,
                        .weights = matrix,
                        .table = e->operands[!swapped],
                        .by_columns = true,
                        .leading = matrix->type.rank - 1,
                        .type = e->node->type,
                        .wanted = e->wanted};
    if (!swapped)
        return spmx_emit_product(e, &g, result);
    spmx_layout wanted = e->wanted ? *e->wanted : (spmx_layout){0};
    for (int d = g.type.rank - 2, other = d + 1; d < g.type.rank; d++, other--) {
        g.type.shape[d] = e->node->type.shape[other];
        wanted.dim[d] = e->wanted ? e->wanted->dim[other] : wanted.dim[d];
    }
    g.wanted = e->wanted ? &wanted : NULL;
    SPMX_TRY(spmx_emit_product(e, &g, result));
    return spmx_emit_swap(e, result);
}

SPMX_REGISTER_SPARSE(sparse_times_dense, "matmul", expand_spmm, .priority = 0);
