/* An MPI program that makes its own rows of a sparse matrix and has spmx solve A x = b by Jacobi's method.
 *     mpicc csr_rows.c $(pkg-config --cflags --libs spmx) -o csr_rows && mpirun -n 3 ./csr_rows */
#include <spmx/spmx.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS_EACH = 100, STEPS = 50 };

/* A has 4 on its diagonal and -1 beside it. b is its row sums, so the solution is all ones. */
static const char program[] = "const a: sparse f64[n, n]\n"
                              "var x: f64[n, 1]\n"
                              "b = reduce_sum(a, axis=1, keepdims=true)\n"
                              "update x += (b - a @ x) / 4\n"
                              "output x\n";

typedef struct solver {
    spmx_context *context;
    spmx_tensor *matrix;
    spmx_graph *graph;
    spmx_function *function;
    spmx_instance *instance;
} solver;

static spmx_status make_matrix(solver *s) {
    int64_t n = (int64_t)ROWS_EACH * spmx_context_size(s->context);
    int64_t first = (int64_t)ROWS_EACH * spmx_context_rank(s->context);
    int64_t row_start[ROWS_EACH + 1] = {0}, columns[3 * ROWS_EACH], count = 0;
    double values[3 * ROWS_EACH];
    for (int64_t row = first; row < first + ROWS_EACH; row++) {
        for (int64_t column = row > 0 ? row - 1 : 0; column <= row + 1 && column < n; column++) {
            columns[count] = column;
            values[count++] = column == row ? 4 : -1;
        }
        row_start[row - first + 1] = count;
    }
    spmx_type type = {.dtype = SPMX_F64, .sparse = true, .rank = 2, .shape = {n, n}};
    return spmx_tensor_from_csr(s->context, &type, ROWS_EACH, row_start, count, columns, values, NULL,
                                &s->matrix);
}

/* Gives the largest error in this rank's block of x. */
static spmx_status solve(solver *s, double *error) {
    SPMX_TRY(spmx_context_create(MPI_COMM_WORLD, NULL, &s->context));
    SPMX_TRY(make_matrix(s));
    SPMX_TRY(spmx_graph_parse(program, strlen(program), "jacobi", &s->graph));
    spmx_binding binding = {.name = "a", .tensor = s->matrix};
    spmx_compile_options options = {.struct_size = sizeof options, .bindings = &binding, .binding_count = 1};
    SPMX_TRY(spmx_compile(s->context, s->graph, &options, &s->function));
    SPMX_TRY(spmx_instance_create(s->function, NULL, &s->instance));
    for (int step = 0; step < STEPS; step++)
        SPMX_TRY(spmx_instance_run(s->instance));

    const spmx_tensor *x = NULL;
    SPMX_TRY(spmx_instance_result(s->instance, 0, &x));
    const spmx_block *block = spmx_tensor_block(x);
    for (int64_t i = 0; i < block->count; i++) {
        double off = ((const double *)block->values)[i] - 1;
        *error = off > *error ? off : -off > *error ? -off : *error;
    }
    return SPMX_OK;
}

int main(int argc, char **argv) {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    solver s = {0};
    double error = 0;
    spmx_status status = solve(&s, &error);
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0 && status != SPMX_OK)
        fprintf(stderr, "csr_rows: %s\n", spmx_error_message());
    else if (rank == 0)
        printf("after %d steps, x is off by %.0e at most\n", STEPS, error);

    spmx_instance_destroy(s.instance);
    spmx_function_destroy(s.function);
    spmx_graph_destroy(s.graph);
    spmx_tensor_release(s.matrix);
    spmx_context_destroy(s.context);
    MPI_Finalize();
    return status == SPMX_OK && error < 1e-12 ? EXIT_SUCCESS : EXIT_FAILURE;
}
