/* A program that uses the library, for environment_test.py. It leaves MPI to spmx.
 *   caller exit RANKS   The last RANKS ranks exit with status 3, and any others wait for them in spmx.
 *   caller threads      Prints the threads of its own parallel region, after a product by the BLAS. */
#include "spmx/spmx.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static spmx_status multiply(spmx_context *context) {
    static const char text[] = "const a: f32[600, 600]\nb = a @ a\noutput b";
    spmx_binding a = {.name = "a", .source = "random:"};
    spmx_compile_options options = {.struct_size = sizeof options, .bindings = &a, .binding_count = 1};
    spmx_graph *graph = NULL;
    spmx_function *function = NULL;
    SPMX_TRY(spmx_graph_parse(text, strlen(text), NULL, &graph));
    spmx_status status = spmx_compile(context, graph, &options, &function);
    spmx_function_destroy(function);
    spmx_graph_destroy(graph);
    return status;
}

int main(int argc, char **argv) {
    spmx_context *context = NULL;
    spmx_context_options options = {.struct_size = sizeof options, .threads = 1};
    if (argc < 2 || spmx_context_create(MPI_COMM_WORLD, &options, &context) != SPMX_OK)
        return 1;
    int rank = spmx_context_rank(context), threads = 0;
    if (argc == 3 && rank >= spmx_context_size(context) - strtol(argv[2], NULL, 10)) {
        usleep(rank == 0 ? 500000 : 0);
        printf("last words of rank %d\n", rank);
        exit(3);
    }
    if (multiply(context) != SPMX_OK)
        return 1;
#pragma omp parallel reduction(+ : threads)
    threads++;
    printf("%d threads\n", threads);
    spmx_context_destroy(context);
    return 0;
}
