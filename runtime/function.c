/* A function's ports: its arguments, variables and results. */
#include "runtime/function.h"

#include "mesh/order.h"
#include "runtime/variable.h"

#include <string.h>

static const char *const kind_names[SPMX_PORT_KINDS] = {"input", "var", "output"};

spmx_status spmx_function_number_ports(spmx_function *function) {
    const spmx_graph *graph = function->graph;
    function->port_statements[SPMX_RESULT] = graph->outputs;
    function->port_counts[SPMX_RESULT] = graph->output_count;
    for (int r = 0; r < graph->output_count; r++)
        function->slots[graph->outputs[r]].result = r;
    for (int s = 0; s < graph->statement_count; s++) {
        if (graph->statements[s].value || graph->statements[s].role == SPMX_CONST)
            continue;
        int kind = graph->statements[s].role == SPMX_INPUT ? SPMX_ARGUMENT : SPMX_VARIABLE;
        SPMX_TRY(
            SPMX_POOL_EXTEND(&function->pool, function->port_statements[kind], function->port_counts[kind]));
        function->slots[s].port = function->port_counts[kind]++;
        function->port_statements[kind][function->slots[s].port] = s;
    }
    return SPMX_OK;
}

static spmx_status describe(spmx_function *function, const char *name, const spmx_value *value,
                            const spmx_ordering *ordering, spmx_port *port) {
    const spmx_mesh *mesh = function->context->mesh;
    spmx_label layout = spmx_layout_text(mesh, &value->layout, value->type.rank);
    spmx_layout outer = spmx_layout_outer(ordering, &value->layout);
    spmx_box box = spmx_layout_box(mesh, &value->type, &outer, mesh->rank);
    *port = (spmx_port){.name = name, .type = value->type};
    memcpy(port->offset, box.offset, sizeof port->offset);
    memcpy(port->extent, box.extent, sizeof port->extent);
    return spmx_pool_copy(&function->pool, &port->layout, layout.text, strlen(layout.text));
}

spmx_status spmx_function_describe_ports(spmx_function *function) {
    SPMX_TRY(spmx_pool_take(&function->pool, &function->variables, function->port_counts[SPMX_VARIABLE],
                            sizeof(spmx_variable *)));
    for (int kind = 0; kind < SPMX_PORT_KINDS; kind++) {
        SPMX_TRY(SPMX_POOL_NEW(&function->pool, function->ports[kind], function->port_counts[kind]));
        for (int p = 0; p < function->port_counts[kind]; p++) {
            int s = function->port_statements[kind][p];
            const spmx_value *value =
                kind == SPMX_RESULT ? function->plan.results[p] : function->plan.declared[s];
            SPMX_TRY(
                describe(function, function->graph->statements[s].name, value,
                         kind == SPMX_RESULT ? &function->plan.orderings[p] : &function->slots[s].ordering,
                         &function->ports[kind][p]));
            if (kind == SPMX_VARIABLE)
                function->variables[p] = function->slots[s].variable;
        }
    }
    return SPMX_OK;
}

void spmx_function_destroy(spmx_function *function) {
    if (!function)
        return;
    spmx_stream_close(function->stream);
    spmx_plan_release(&function->plan);
    for (int s = 0; function->slots && s < function->graph->statement_count; s++) {
        spmx_tensor_release(function->slots[s].tensor);
        spmx_variable_release(function->slots[s].variable);
    }
    for (int i = 0; i < function->order_count; i++)
        spmx_order_release(function->orders[i]);
    spmx_graph_destroy(function->graph);
    spmx_pool_release(&function->pool);
    spmx_free(function);
}

int spmx_function_count(const spmx_function *function, spmx_port_kind kind) {
    return function && (unsigned)kind < SPMX_PORT_KINDS ? function->port_counts[kind] : 0;
}

static const char *kind_name(spmx_port_kind kind) {
    return (unsigned)kind < SPMX_PORT_KINDS ? kind_names[kind] : "port";
}

spmx_status spmx_function_find(const spmx_function *function, spmx_port_kind kind, const char *name,
                               int *index) {
    SPMX_REQUIRE(function);
    SPMX_REQUIRE(index);
    int s = spmx_graph_find_statement(function->graph, name);
    *index = s < 0 ? 0 : kind == SPMX_RESULT ? function->slots[s].result : function->slots[s].port;
    if (*index < spmx_function_count(function, kind) && function->port_statements[kind][*index] == s)
        return SPMX_OK;
    *index = -1;
    return spmx_fail(SPMX_NOT_FOUND, "%s has no %s named '%s'", function->graph->file, kind_name(kind),
                     name ? name : "");
}

spmx_status spmx_function_port(const spmx_function *function, spmx_port_kind kind, int index,
                               const spmx_port **port) {
    SPMX_CLEAR(port);
    SPMX_REQUIRE(function);
    SPMX_REQUIRE(port);
    bool exists = index >= 0 && index < spmx_function_count(function, kind);
    *port = exists ? &function->ports[kind][index] : NULL;
    return exists ? SPMX_OK
                  : spmx_fail(SPMX_NOT_FOUND, "%s has no %s number %d", function->graph->file,
                              kind_name(kind), index);
}

spmx_status spmx_function_variable(const spmx_function *function, int index, spmx_variable **variable) {
    SPMX_CLEAR(variable);
    SPMX_REQUIRE(function);
    SPMX_REQUIRE(variable);
    const spmx_port *port = NULL;
    SPMX_TRY(spmx_function_port(function, SPMX_VARIABLE, index, &port));
    *variable = function->variables[index];
    return SPMX_OK;
}
