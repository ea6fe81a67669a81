/* A program that plugins are linked into or loaded by. Usage: host PROGRAM ADJ X [PLUGIN...] */
#include <spmx/spmx.h>

#include <stdio.h>

enum { STEPS = 3 };

/* The options below are given by position, and end where those of the first release did. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static spmx_status run(spmx_context *context, int argc, char **argv) {
    for (int i = 4; i < argc; i++)
        SPMX_TRY(spmx_plugin_load(context, argv[i]));
    spmx_binding bindings[] = {{.name = "adj", .source = argv[2]}, {.name = "x", .source = argv[3]}};
    spmx_compile_options options = {sizeof options, bindings, 2,   &(spmx_dimension){"n", 64}, 1,
                                    NULL,           0,        true};
    spmx_graph *graph = NULL;
    spmx_function *function = NULL;
    spmx_instance *instance = NULL;
    SPMX_TRY(spmx_graph_read(argv[1], &graph));
    SPMX_TRY(spmx_compile(context, graph, &options, &function));
    SPMX_TRY(spmx_instance_create(function, NULL, &instance));
    for (int step = 0; step < STEPS; step++)
        SPMX_TRY(spmx_instance_run(instance));
    spmx_target w = {.file = "w.npy"};
    SPMX_TRY(spmx_instance_result(instance, 1, &w.tensor));
    SPMX_TRY(spmx_tensor_save(context, &w, 1));
    spmx_instance_destroy(instance);
    spmx_function_destroy(function);
    spmx_graph_destroy(graph);
    return SPMX_OK;
}

int main(int argc, char **argv) {
    spmx_context *context = NULL;
    spmx_status status = spmx_context_create(MPI_COMM_WORLD, NULL, &context);
    if (status == SPMX_OK)
        status = run(context, argc, argv);
    if (status != SPMX_OK)
        fprintf(stderr, "host: %s\n", spmx_error_message());
    spmx_context_destroy(context);
    return status != SPMX_OK;
}
