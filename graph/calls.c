/* The calls of spmx/graph.h. They build a graph with the same functions as the parser, and add the file and
 * line to each message. */
#include "graph/expr.h"
#include "graph/parser.h"

#include <stdio.h>
#include <string.h>

static const spmx_expr *keep_failure(spmx_graph *graph, spmx_status status, const spmx_expr *const *made) {
    if (status == SPMX_OK)
        return *made;
    if (graph->failure == SPMX_OK) {
        graph->failure = status;
        snprintf(graph->failure_message, sizeof graph->failure_message, "%s", spmx_error_message());
    }
    return NULL;
}

static spmx_status report_failure(spmx_graph *graph, const spmx_expr *value) {
    spmx_status failure = graph->failure;
    graph->failure = SPMX_OK;
    return value || failure == SPMX_OK ? SPMX_OK : spmx_fail(failure, "%s", graph->failure_message);
}

static const spmx_expr *literal(spmx_graph *graph, spmx_expr model) {
    const spmx_expr *expr = NULL;
    return graph ? keep_failure(graph, spmx_make_literal(graph, model, &expr), &expr) : NULL;
}

const spmx_expr *spmx_expr_integer(spmx_graph *graph, int64_t value) {
    return literal(graph, (spmx_expr){.kind = SPMX_EXPR_INTEGER, .integer = value});
}

const spmx_expr *spmx_expr_real(spmx_graph *graph, double value) {
    return literal(graph, (spmx_expr){.kind = SPMX_EXPR_REAL, .real = value});
}

const spmx_expr *spmx_expr_bool(spmx_graph *graph, bool value) {
    return literal(graph, (spmx_expr){.kind = SPMX_EXPR_BOOL, .integer = value});
}

const spmx_expr *spmx_expr_string(spmx_graph *graph, const char *bytes, size_t size) {
    return literal(graph, (spmx_expr){.kind = SPMX_EXPR_STRING, .text = bytes, .size = (int64_t)size});
}

const spmx_expr *spmx_expr_name(spmx_graph *graph, const char *name) {
    const spmx_expr *expr = NULL;
    return graph ? keep_failure(graph, spmx_make_name(graph, name, &expr), &expr) : NULL;
}

const spmx_expr *spmx_expr_list(spmx_graph *graph, int count, const spmx_expr *const *items) {
    const spmx_expr *expr = NULL;
    return graph ? keep_failure(graph, spmx_make_list(graph, count, items, &expr), &expr) : NULL;
}

const spmx_expr *spmx_expr_call(spmx_graph *graph, const char *op, int count,
                                const spmx_expr *const *arguments, const char *const *keywords) {
    const spmx_expr *expr = NULL;
    return graph ? keep_failure(graph, spmx_make_call(graph, op, count, arguments, keywords, &expr), &expr)
                 : NULL;
}

/* The arguments of one statement call. */
typedef struct request {
    spmx_role role;
    const char *name, *mesh, *type, *layout;
    const char *text; /* a size or a signature */
    const spmx_expr *value, *optimizer;
    int count;
    const char *const *names;
} request;

static spmx_status start_text(spmx_parser *parser, const char *text, const char *what) {
    return text ? spmx_parser_start(parser, text, strlen(text))
                : spmx_fail(SPMX_INVALID, "the %s is NULL", what);
}

static spmx_status end_text(spmx_parser *parser, int line) {
    parser->graph->line = line;
    if (parser->lexer.token.kind == SPMX_TOKEN_NEWLINE)
        return spmx_fail(SPMX_INVALID, "a mesh, type, layout, size or signature is written on one line");
    return parser->lexer.token.kind == SPMX_TOKEN_END ? SPMX_OK
                                                      : spmx_parser_refuse(parser, "the end of the line");
}

static spmx_status read_layout(spmx_parser *parser, const char *text, spmx_written_layout *layout) {
    int line = parser->graph->line;
    if (!text)
        return SPMX_OK;
    SPMX_TRY(start_text(parser, text, "layout"));
    SPMX_TRY(spmx_parse_layout(parser, NULL, layout));
    return end_text(parser, line);
}

static spmx_status set_mesh(spmx_parser *parser, const request *call) {
    int line = parser->graph->line;
    const char *mesh = NULL;
    SPMX_TRY(start_text(parser, call->mesh, "mesh"));
    SPMX_TRY(spmx_parse_mesh(parser, &mesh));
    SPMX_TRY(end_text(parser, line));
    return spmx_add_mesh(parser->graph, mesh);
}

static spmx_status read_free_expr(spmx_parser *parser, const char *text, const char *what,
                                  const spmx_expr **expr) {
    int line = parser->graph->line;
    SPMX_TRY(start_text(parser, text, what));
    SPMX_TRY(spmx_parse_free_expr(parser, expr));
    return end_text(parser, line);
}

static spmx_status dimension(spmx_parser *parser, const request *call) {
    const spmx_expr *size = NULL;
    SPMX_TRY(read_free_expr(parser, call->text, "size", &size));
    return spmx_add_dimension(parser->graph, call->name, size);
}

static spmx_status declare(spmx_parser *parser, const request *call) {
    int line = parser->graph->line;
    spmx_written_type type;
    spmx_written_layout layout = {0};
    SPMX_TRY(start_text(parser, call->type, "type"));
    SPMX_TRY(spmx_parse_type(parser, &type));
    SPMX_TRY(end_text(parser, line));
    SPMX_TRY(read_layout(parser, call->layout, &layout));
    return spmx_add_declaration(parser->graph, call->role, call->name, &type, layout, call->value);
}

static spmx_status declare_var(spmx_parser *parser, const request *call) {
    SPMX_TRY(report_failure(parser->graph, call->value));
    SPMX_TRY(spmx_check_expr(parser->graph, call->value));
    return declare(parser, call);
}

static spmx_status assign(spmx_parser *parser, const request *call) {
    spmx_written_layout layout = {0};
    SPMX_TRY(report_failure(parser->graph, call->value));
    SPMX_TRY(read_layout(parser, call->layout, &layout));
    return spmx_add_assignment(parser->graph, call->name, call->value, layout);
}

static spmx_status update(spmx_parser *parser, const request *call) {
    SPMX_TRY(report_failure(parser->graph, call->value));
    return spmx_add_update(parser->graph, call->name, call->value);
}

static spmx_status output(spmx_parser *parser, const request *call) {
    return spmx_add_output(parser->graph, call->name);
}

static spmx_status minimize(spmx_parser *parser, const request *call) {
    SPMX_TRY(report_failure(parser->graph, call->optimizer ? call->value : NULL));
    return spmx_add_minimize(parser->graph, call->value, call->count, call->names, call->optimizer);
}

static spmx_status begin_function(spmx_parser *parser, const request *call) {
    const spmx_expr *signature = NULL;
    SPMX_TRY(read_free_expr(parser, call->text, "signature", &signature));
    if (signature->kind != SPMX_EXPR_CALL || signature->is_operator)
        return spmx_fail(SPMX_INVALID, "a signature is a name and parameters, as in f(a, b=1)");
    return spmx_begin_function(parser->graph, signature);
}

static spmx_status begin_loop(spmx_parser *parser, const request *call) {
    SPMX_TRY(report_failure(parser->graph, call->value));
    return spmx_begin_loop(parser->graph, call->name, call->value);
}

static spmx_status end(spmx_parser *parser, const request *call) {
    SPMX_TRY(report_failure(parser->graph, call->value));
    return spmx_end_block(parser->graph, call->value);
}

static spmx_status add_line(spmx_graph *graph, spmx_status (*add)(spmx_parser *, const request *),
                            request call) {
    if (!graph)
        return spmx_fail(SPMX_INVALID, "the graph is NULL");
    int line = graph->line;
    spmx_parser parser = {.graph = graph};
    spmx_status status = add(&parser, &call);
    spmx_pool_release(&parser.scratch);
    graph->line = line + (status == SPMX_OK);
    return spmx_graph_fail_here(graph, status);
}

spmx_status spmx_graph_set_mesh(spmx_graph *graph, const char *mesh) {
    return add_line(graph, set_mesh, (request){.mesh = mesh});
}

spmx_status spmx_graph_declare(spmx_graph *graph, spmx_role role, const char *name, const char *type,
                               const char *layout) {
    return add_line(graph, declare, (request){.role = role, .name = name, .type = type, .layout = layout});
}

spmx_status spmx_graph_assign(spmx_graph *graph, const char *name, const spmx_expr *value,
                              const char *layout) {
    return add_line(graph, assign, (request){.name = name, .value = value, .layout = layout});
}

spmx_status spmx_graph_update(spmx_graph *graph, const char *name, const spmx_expr *value) {
    return add_line(graph, update, (request){.name = name, .value = value});
}

spmx_status spmx_graph_output(spmx_graph *graph, const char *name) {
    return add_line(graph, output, (request){.name = name});
}

spmx_status spmx_graph_dimension(spmx_graph *graph, const char *name, const char *size) {
    return add_line(graph, dimension, (request){.name = name, .text = size});
}

spmx_status spmx_graph_declare_var(spmx_graph *graph, const char *name, const char *type, const char *layout,
                                   const spmx_expr *first_value) {
    return add_line(
        graph, declare_var,
        (request){.role = SPMX_VAR, .name = name, .type = type, .layout = layout, .value = first_value});
}

spmx_status spmx_graph_minimize(spmx_graph *graph, const spmx_expr *loss, int count, const char *const *names,
                                const spmx_expr *optimizer) {
    return add_line(graph, minimize,
                    (request){.value = loss, .count = count, .names = names, .optimizer = optimizer});
}

spmx_status spmx_graph_begin_function(spmx_graph *graph, const char *signature) {
    return add_line(graph, begin_function, (request){.text = signature});
}

spmx_status spmx_graph_begin_loop(spmx_graph *graph, const char *name, const spmx_expr *range) {
    return add_line(graph, begin_loop, (request){.name = name, .value = range});
}

spmx_status spmx_graph_end(spmx_graph *graph, const spmx_expr *result) {
    return add_line(graph, end, (request){.value = result});
}
