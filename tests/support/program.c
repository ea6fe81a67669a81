#include "tests/support/program.h"

#include <stdio.h>

enum { MOST_SOURCES = 32 };

spmx_context *context_on_mesh(const char *mesh) {
    spmx_context *context = NULL;
    spmx_context_options options = {
        .struct_size = sizeof options, .mesh = mesh, .threads = world->size > 1 ? 1 : 2};
    assert_ok(spmx_context_create(MPI_COMM_WORLD, &options, &context));
    return context;
}

spmx_status start_program(spmx_context *context, const char *text, const spmx_compile_options *options,
                          program *started) {
    spmx_graph *graph = NULL;
    spmx_compile_options own = options ? *options : (spmx_compile_options){0};
    spmx_binding bindings[MOST_SOURCES];
    char sources[MOST_SOURCES][64];
    *started = (program){0};
    assert_ok(spmx_graph_parse(text, strlen(text), "test.spmx", &graph));
    own.struct_size = sizeof own;
    own.bindings = own.bindings ? own.bindings : bindings;
    for (int s = 0; s < graph->statement_count && own.bindings == bindings; s++) {
        const spmx_statement *statement = &graph->statements[s];
        if (statement->value || statement->role == SPMX_VAR)
            continue;
        assert_true(own.binding_count < MOST_SOURCES);
        snprintf(sources[own.binding_count], sizeof *sources, "random:seed=%d,high=%d%s", s,
                 spmx_dtype_is_float(statement->dtype) ? 1 : 4, statement->sparse ? ",density=0.25" : "");
        bindings[own.binding_count] =
            (spmx_binding){.name = statement->name, .source = sources[own.binding_count]};
        own.binding_count++;
    }
    spmx_status status = spmx_compile(context, graph, &own, &started->function);
    spmx_graph_destroy(graph);
    return status == SPMX_OK ? spmx_instance_create(started->function, NULL, &started->instance) : status;
}

program run_program(spmx_context *context, const char *text) {
    program p;
    assert_ok(start_program(context, text, NULL, &p));
    assert_ok(spmx_instance_run(p.instance));
    return p;
}

void end_program(program *ended) {
    spmx_instance_destroy(ended->instance);
    spmx_function_destroy(ended->function);
    *ended = (program){0};
}

int count_steps(const program *p, const char *name) {
    const spmx_plan *plan = &p->function->plan;
    int count = 0;
    for (int at = 0; at < plan->order_count; at++)
        count += !name || strcmp(plan->order[at]->kind->name, name) == 0;
    return count;
}

int64_t bytes_exchanged(const program *p) {
    const spmx_stats *stats = NULL;
    assert_ok(spmx_instance_stats(p->instance, &stats));
    return stats->bytes_exchanged;
}

const spmx_tensor *program_result(const program *p, int index) {
    const spmx_tensor *result = NULL;
    assert_ok(spmx_instance_result(p->instance, index, &result));
    return result;
}
