/* A new distributed sparse op. Row i of example.neighbour_max(adj, x) is the element-wise maximum of the rows
 * j of x for which adj[i, j] is stored, or zeros if there are none. */
#include <spmx/plugin.h>

#include <math.h>

static spmx_status type(const spmx_node *node, spmx_type *result) {
    const spmx_type *adj = spmx_node_operand(node, 0), *x = spmx_node_operand(node, 1);
    if (!adj->sparse || adj->rank != 2)
        return spmx_fail(SPMX_INVALID, "adj must be a sparse matrix");
    if (x->sparse || x->dtype != SPMX_F32 || x->rank != 2 || x->shape[0] != adj->shape[1])
        return spmx_fail(SPMX_INVALID, "x must be a dense f32 matrix with a row for each column of adj");
    *result = (spmx_type){.dtype = SPMX_F32, .rank = 2, .shape = {adj->shape[0], x->shape[1]}};
    return SPMX_OK;
}

static spmx_status take_maxima(spmx_call *call) {
    const spmx_block *adj = spmx_call_input(call, 0), *x = spmx_call_input(call, 1);
    const spmx_block *out = spmx_call_output(call);
    int64_t width = x->extent[1];
    for (int64_t r = 0; r < adj->rows; r++) {
        float *best = (float *)out->values + (adj->row_coords[r] - out->offset[0]) * width;
        for (int64_t e = adj->row_start[r]; e < adj->row_start[r + 1]; e++) {
            const float *neighbour = (const float *)x->values + adj->columns[e] * width;
            for (int64_t k = 0; k < width; k++)
                if (e == adj->row_start[r] || neighbour[k] > best[k] || isnan(neighbour[k]))
                    best[k] = neighbour[k];
        }
    }
    return SPMX_OK;
}

/* A maximum is no sum that spmx could finish, so a rank needs whole rows of adj and whole columns of x. */
static spmx_status expand(spmx_expansion *e, spmx_value **result) {
    spmx_value *inputs[] = {spmx_expansion_operand(e, 0), spmx_expansion_operand(e, 1)};
    spmx_kernel kernel = {.struct_size = sizeof kernel, .run = take_maxima};
    SPMX_TRY(spmx_emit_align(e, "i_,_k->ik", inputs, 2, &kernel.layout));
    return spmx_emit_kernel(e, &kernel, inputs, 2, result);
}

SPMX_REGISTER_OP(neighbour_max, "example.neighbour_max", "adj, x", .type = type,
                 .summary = "For each row of adj, the maximum over the rows of x that it has entries for.");
SPMX_REGISTER_SPARSE(maxima_by_rows, "example.neighbour_max", expand);
