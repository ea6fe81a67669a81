/* A better expander for an existing op: the product of a constant diagonal matrix and a dense one only scales
 * rows. Every other product is left to the built-in expanders. */
#include <spmx/plugin.h>

static bool is_diagonal(const spmx_block *a, const void *unused) {
    (void)unused;
    if (a->count != a->rows)
        return false;
    for (int64_t r = 0; r < a->rows; r++)
        if (a->columns[r] != a->row_coords[r])
            return false;
    return true;
}

/* A row with no entry stays zero, whatever b holds there. */
static spmx_status scale_rows(spmx_call *call) {
    const spmx_block *a = spmx_call_input(call, 0), *b = spmx_call_input(call, 1);
    const float *factors = a->values, *from = b->values;
    float *to = spmx_call_output(call)->values;
    int64_t width = b->extent[1];
    for (int64_t r = 0; r < a->rows; r++) {
        int64_t start = (a->row_coords[r] - b->offset[0]) * width;
        for (int64_t i = start; i < start + width; i++)
            to[i] = factors[r] * from[i];
    }
    return SPMX_OK;
}

static spmx_status expand(spmx_expansion *e, spmx_value **result) {
    spmx_value *inputs[] = {spmx_expansion_operand(e, 0), spmx_expansion_operand(e, 1)};
    const spmx_type *a = spmx_value_type(inputs[0]), *b = spmx_value_type(inputs[1]);
    bool transpose_b = false, diagonal = false;
    SPMX_TRY(spmx_node_bool(spmx_expansion_node(e), "transpose_b", &transpose_b));
    if (a->dtype != SPMX_F32 || a->rank != 2 || a->shape[0] != a->shape[1] || b->sparse || b->rank != 2 ||
        transpose_b)
        return SPMX_DECLINED;
    SPMX_TRY(spmx_value_test(e, inputs[0], is_diagonal, NULL, &diagonal));
    if (!diagonal)
        return SPMX_DECLINED;

    spmx_kernel kernel = {.struct_size = sizeof kernel, .run = scale_rows, .name = "scale rows"};
    spmx_expansion_explain(e, "the matrix is diagonal");
    SPMX_TRY(spmx_emit_align(e, "i_,ik->ik", inputs, 2, &kernel.layout));
    return spmx_emit_kernel(e, &kernel, inputs, 2, result);
}

SPMX_REGISTER_SPARSE(diagonal_matmul, "matmul", expand, .priority = 10);
