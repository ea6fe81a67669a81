#include "registry/formula.h"

#include "graph/parser.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void spmx_scope_name(spmx_scope *scope, const char *name, spmx_node *node) {
    int at = 0;
    while (at < scope->count && strcmp(scope->names[at].keyword, name) != 0)
        at++;
    SPMX_ASSERT(at < (int)(sizeof scope->names / sizeof *scope->names));
    scope->names[at] = (spmx_argument){.keyword = name, .node = node};
    scope->count += at == scope->count;
}

static spmx_status look_up(const spmx_scope *scope, const char *name, spmx_argument *value) {
    for (int i = 0; i < scope->count; i++)
        if (strcmp(scope->names[i].keyword, name) == 0) {
            *value = scope->names[i];
            return SPMX_OK;
        }
    return spmx_fail(SPMX_INVALID, "'%s' is not defined", name);
}

static bool is_absent(const spmx_argument *argument) {
    return !argument->node && argument->literal.kind == SPMX_ABSENT;
}

/* An optional parameter that was left out of the op is left out of the calls in its formulas too. */
static spmx_status call(const spmx_scope *scope, const spmx_expr *expr, spmx_argument *arguments,
                        spmx_argument *value) {
    spmx_label op = {""};
    int count = 0;
    bool unlisted = expr->text[0] == '_' && !strchr(expr->text, '.');
    spmx_label_add(&op, "%s%s", unlisted ? "." : "", expr->text + unlisted);
    for (int i = 0; i < expr->count; i++) {
        arguments[i].keyword = expr->keywords[i];
        if (!is_absent(&arguments[i]))
            arguments[count++] = arguments[i];
    }
    SPMX_TRY(spmx_apply(scope->pool, op.text, arguments, count, scope->origin->line, value));
    if (value->node && value->node->op->random)
        value->node->stream = scope->origin->stream;
    return SPMX_OK;
}

static spmx_status evaluate(const spmx_scope *scope, const spmx_expr *expr, spmx_argument *value) {
    spmx_argument *items = NULL;
    *value = (spmx_argument){0};
    if (expr->kind == SPMX_EXPR_NAME)
        return look_up(scope, expr->text, value);
    if (expr->kind != SPMX_EXPR_CALL && expr->kind != SPMX_EXPR_LIST) {
        value->literal = spmx_literal_of(expr);
        return expr->kind == SPMX_EXPR_STRING
                   ? spmx_pool_copy(scope->pool, &value->literal.text, expr->text, (size_t)expr->size)
                   : SPMX_OK;
    }
    SPMX_TRY(SPMX_POOL_NEW(scope->pool, items, expr->count));
    for (int i = 0; i < expr->count; i++)
        SPMX_TRY(evaluate(scope, expr->items[i], &items[i]));
    return expr->kind == SPMX_EXPR_CALL ? call(scope, expr, items, value)
                                        : spmx_list_of(scope->pool, items, expr->count, &value->literal);
}

static spmx_status parse(spmx_parser *parser, const char *text, size_t size, const spmx_expr **expr) {
    SPMX_TRY(spmx_parser_start(parser, text, size));
    SPMX_TRY(spmx_parse_expr(parser, expr));
    return parser->lexer.token.kind == SPMX_TOKEN_END ? SPMX_OK
                                                      : spmx_parser_refuse(parser, "the end of the formula");
}

/* With no scope, it only parses. */
static spmx_status work_out(const spmx_scope *scope, const char *text, size_t size, spmx_argument *value) {
    spmx_graph graph = {.line = 1, .free_names = true};
    spmx_parser parser = {.graph = &graph};
    const spmx_expr *expr = NULL;
    spmx_status status = parse(&parser, text, size, &expr);
    if (status == SPMX_OK && scope)
        status = evaluate(scope, expr, value);
    spmx_pool_release(&parser.scratch);
    spmx_pool_release(&graph.pool);
    return status;
}

spmx_status spmx_check_formula(const char *text, size_t size) {
    return work_out(NULL, text, size, NULL);
}

spmx_status spmx_formula(const spmx_scope *scope, spmx_node **node, const char *format, ...) {
    char text[4096];
    spmx_argument value = {0};
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (size >= sizeof text)
        return spmx_fail(SPMX_UNSUPPORTED, "a formula is longer than %zu bytes", sizeof text - 1);
    SPMX_TRY(work_out(scope, text, size, &value));
    *node = value.node;
    if (*node)
        return SPMX_OK;
    if (value.literal.kind != SPMX_INTEGER && value.literal.kind != SPMX_REAL)
        return spmx_fail(SPMX_INVALID, "the formula %s gives no tensor", text);
    return spmx_number_node(scope->pool, &value.literal, SPMX_F64, scope->origin->line, node);
}
