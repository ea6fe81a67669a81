#include "tests/runtime/client.h"

#include <stdlib.h>

spmx_context *context;

int enter_context(void **state) {
    return enter_folder(state) || spmx_context_create(MPI_COMM_WORLD, NULL, &context) != SPMX_OK;
}

int leave_context(void **state) {
    spmx_context_destroy(context);
    return leave_folder(state);
}

void reopen_context(spmx_context_options options) {
    options.struct_size = sizeof options;
    spmx_context_destroy(context);
    assert_ok(spmx_context_create(MPI_COMM_WORLD, &options, &context));
}

bool is_last_rank(void) {
    return spmx_context_rank(context) == spmx_context_size(context) - 1;
}

double known(const spmx_type *type, int64_t salt, int64_t row, int64_t column) {
    int64_t value = value_at((int64_t[]){row, column}, 2, salt);
    return type->sparse && value % 3 ? 0 : (double)value;
}

void fill_known(const spmx_block *block, int64_t salt) {
    for (int64_t e = 0; e < block->count; e++)
        ((double *)block->values)[e] = known(MATRIX(0, 0), salt, block->offset[0] + e / block->extent[1],
                                             block->offset[1] + e % block->extent[1]);
}

/* The entries are dealt to the ranks like cards, from the last one back. */
spmx_tensor *known_matrix(const spmx_type *type, int64_t salt, const char *layout) {
    int64_t total = type->shape[0] * type->shape[1], count = 0;
    int64_t *coords = calloc((size_t)total + 1, 2 * sizeof *coords);
    double *values = calloc((size_t)total + 1, sizeof *values);
    spmx_tensor *tensor = NULL;
    for (int64_t e = total - 1 - spmx_context_rank(context); e >= 0; e -= spmx_context_size(context)) {
        coords[2 * count] = e / type->shape[1];
        coords[2 * count + 1] = e % type->shape[1];
        values[count] = known(type, salt, coords[2 * count], coords[2 * count + 1]);
        count += values[count] != 0;
    }
    assert_ok(spmx_tensor_from_coo(context, type, count, coords, values, OPTIONS(tensor, .layout = layout),
                                   &tensor));
    free(coords);
    free(values);
    return tensor;
}

double element_of(const spmx_block *block, int64_t row, int64_t column) {
    const double *values = block->values;
    if (!block->sparse)
        return values[(row - block->offset[0]) * block->extent[1] + column - block->offset[1]];
    for (int64_t r = 0; r < block->rows; r++)
        for (int64_t e = block->row_start[r]; block->row_coords[r] == row && e < block->row_start[r + 1]; e++)
            if (block->columns[e] == column)
                return values[e];
    return 0;
}

void assert_layout(const spmx_tensor *tensor, const char *layout) {
    char text[32];
    spmx_tensor_layout(tensor, text, sizeof text);
    assert_string_equal(text, spmx_context_size(context) > 1 ? layout : "_,_");
}

spmx_status compile_text(const char *text, spmx_function **function, const spmx_binding *bindings,
                         int count) {
    spmx_graph *graph = NULL;
    spmx_status status =
        spmx_context_agree(context, spmx_graph_parse(text, strlen(text), "test.spmx", &graph));
    if (status == SPMX_OK)
        status = spmx_compile(context, graph, OPTIONS(compile, .bindings = bindings, .binding_count = count),
                              function);
    spmx_graph_destroy(graph);
    return status;
}

program open_program(const char *text, const spmx_binding *bindings, int count) {
    program p = {0};
    assert_ok(compile_text(text, &p.function, bindings, count));
    assert_ok(spmx_instance_create(p.function, NULL, &p.instance));
    return p;
}

void close_program(program p) {
    spmx_instance_destroy(p.instance);
    spmx_function_destroy(p.function);
}

const spmx_tensor *result_of(program p, int index) {
    const spmx_tensor *result = NULL;
    assert_ok(spmx_instance_result(p.instance, index, &result));
    return result;
}

void give_argument(program p, int index, spmx_tensor *tensor) {
    assert_ok(spmx_instance_set(p.instance, index, tensor));
    spmx_tensor_release(tensor);
}
