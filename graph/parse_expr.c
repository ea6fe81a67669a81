/* Expressions, by recursive descent. Only brackets, signs and powers recurse, and their depth is limited. */
#include "graph/expr.h"
#include "graph/parser.h"
#include "graph/syntax.h"

typedef struct item_list {
    int count;
    const spmx_expr **items;
    const char **keywords;
} item_list;

static spmx_status descend(spmx_parser *parser) {
    parser->graph->line = parser->lexer.token.line;
    return spmx_check_nesting(++parser->nesting);
}

static spmx_status parse_keyword(spmx_parser *parser, const char **keyword) {
    bool found = false;
    if (parser->lexer.token.kind == SPMX_TOKEN_NAME)
        SPMX_TRY(spmx_parser_before(parser, "=", &found));
    if (!found)
        return SPMX_OK;
    SPMX_TRY(spmx_parse_name(parser, "a keyword", keyword));
    return spmx_parser_advance(parser);
}

/* From an opening bracket to past its `closer`. */
static spmx_status parse_items(spmx_parser *parser, const char *closer, bool keywords, item_list *list) {
    SPMX_TRY(descend(parser));
    SPMX_TRY(spmx_parser_advance(parser));
    for (; !spmx_parser_at(parser, closer); list->count++) {
        SPMX_TRY(spmx_check_terms(list->count));
        SPMX_TRY(SPMX_POOL_EXTEND(&parser->scratch, list->items, list->count));
        if (keywords) {
            SPMX_TRY(SPMX_POOL_EXTEND(&parser->scratch, list->keywords, list->count));
            SPMX_TRY(parse_keyword(parser, &list->keywords[list->count]));
        }
        SPMX_TRY(spmx_parse_expr(parser, &list->items[list->count]));
        SPMX_TRY(spmx_parse_separator(parser, closer));
    }
    parser->nesting--;
    return spmx_parser_advance(parser);
}

static spmx_status parse_list(spmx_parser *parser, const spmx_expr **expr) {
    int line = parser->lexer.token.line;
    item_list list = {0};
    SPMX_TRY(parse_items(parser, "]", false, &list));
    parser->graph->line = line;
    return spmx_make_list(parser->graph, list.count, list.items, expr);
}

static spmx_status parse_parentheses(spmx_parser *parser, const spmx_expr **expr) {
    SPMX_TRY(descend(parser));
    SPMX_TRY(spmx_parser_advance(parser));
    SPMX_TRY(spmx_parse_expr(parser, expr));
    parser->nesting--;
    if (spmx_parser_at(parser, ","))
        return spmx_parser_refuse(parser, "')' (a list is written [a, b])");
    return spmx_parse_symbol(parser, ")");
}

static spmx_status parse_call(spmx_parser *parser, int line, const char *name, const spmx_expr **expr) {
    spmx_parser_text op = {0};
    item_list list = {0};
    SPMX_TRY(spmx_parser_append(parser, &op, name));
    while (spmx_parser_at(parser, ".")) {
        SPMX_TRY(spmx_parser_advance(parser));
        SPMX_TRY(spmx_parse_name(parser, "the rest of an op's name", &name));
        SPMX_TRY(spmx_parser_append(parser, &op, "."));
        SPMX_TRY(spmx_parser_append(parser, &op, name));
    }
    parser->graph->line = line;
    if (!spmx_parser_at(parser, "("))
        return spmx_fail(SPMX_INVALID, "'%s' is not a call; tensors have no attributes, so write op(x)",
                         op.bytes);
    SPMX_TRY(parse_items(parser, ")", true, &list));
    parser->graph->line = line;
    return spmx_make_call(parser->graph, op.bytes, list.count, list.items, list.keywords, expr);
}

static spmx_status parse_word(spmx_parser *parser, const spmx_expr **expr) {
    int line = parser->lexer.token.line;
    bool truth = spmx_parser_at(parser, "true"), is_bool = truth || spmx_parser_at(parser, "false");
    const char *name = NULL;
    SPMX_TRY(spmx_parse_name(parser, "a value", &name));
    if (spmx_parser_at(parser, "(") || spmx_parser_at(parser, "."))
        return parse_call(parser, line, name, expr);
    parser->graph->line = line;
    if (is_bool)
        return spmx_make_literal(parser->graph, (spmx_expr){.kind = SPMX_EXPR_BOOL, .integer = truth}, expr);
    return spmx_make_name(parser->graph, name, expr);
}

static bool at_number(const spmx_parser *parser) {
    return parser->lexer.token.kind == SPMX_TOKEN_INTEGER || parser->lexer.token.kind == SPMX_TOKEN_REAL;
}

static spmx_status parse_literal(spmx_parser *parser, bool negative, const spmx_expr **expr) {
    spmx_token token = parser->lexer.token;
    spmx_expr literal = {.kind = SPMX_EXPR_INTEGER};
    if (token.kind == SPMX_TOKEN_INTEGER)
        SPMX_TRY(spmx_parse_signed(parser, negative, &literal.integer));
    else
        SPMX_TRY(spmx_parser_advance(parser));
    if (token.kind == SPMX_TOKEN_REAL)
        literal = (spmx_expr){.kind = SPMX_EXPR_REAL, .real = negative ? -token.real : token.real};
    if (token.kind == SPMX_TOKEN_STRING)
        literal = (spmx_expr){.kind = SPMX_EXPR_STRING, .text = token.text, .size = token.size};
    parser->graph->line = token.line;
    return spmx_make_literal(parser->graph, literal, expr);
}

static spmx_status parse_atom(spmx_parser *parser, const spmx_expr **expr) {
    if (at_number(parser) || parser->lexer.token.kind == SPMX_TOKEN_STRING)
        SPMX_TRY(parse_literal(parser, false, expr));
    else if (spmx_parser_at(parser, "("))
        SPMX_TRY(parse_parentheses(parser, expr));
    else if (spmx_parser_at(parser, "["))
        SPMX_TRY(parse_list(parser, expr));
    else
        SPMX_TRY(parse_word(parser, expr));
    if (spmx_parser_at(parser, "["))
        return spmx_parser_refuse(parser, "an operator (to index, use slice; before a layout, write 'on')");
    return SPMX_OK;
}

static spmx_status parse_signs(spmx_parser *parser, const spmx_expr **expr);

/* As in Python, -a ** -b ** c is -(a ** (-(b ** c))). */
static spmx_status parse_power(spmx_parser *parser, const spmx_expr **expr) {
    SPMX_TRY(parse_atom(parser, expr));
    if (!spmx_parser_at(parser, "**"))
        return SPMX_OK;
    int line = parser->lexer.token.line;
    const spmx_expr *operands[2] = {*expr};
    SPMX_TRY(descend(parser));
    SPMX_TRY(spmx_parser_advance(parser));
    SPMX_TRY(parse_signs(parser, &operands[1]));
    parser->nesting--;
    parser->graph->line = line;
    return spmx_make_operation(parser->graph, "pow", 2, operands, expr);
}

static spmx_status parse_signs(spmx_parser *parser, const spmx_expr **expr) {
    int line = parser->lexer.token.line;
    bool negative = spmx_parser_at(parser, "-"), is_base = false;
    if (!negative && !spmx_parser_at(parser, "+"))
        return parse_power(parser, expr);
    SPMX_TRY(spmx_parser_advance(parser));
    if (at_number(parser))
        SPMX_TRY(spmx_parser_before(parser, "**", &is_base));
    /* A minus before a number is parsed as part of it, because INT64_MIN is not the negation of any int64_t.
     */
    if (at_number(parser) && !is_base)
        return parse_literal(parser, negative, expr);
    const spmx_expr *operand = NULL;
    SPMX_TRY(descend(parser));
    SPMX_TRY(parse_signs(parser, negative ? &operand : expr));
    parser->nesting--;
    parser->graph->line = line;
    return negative ? spmx_make_operation(parser->graph, "neg", 1, &operand, expr) : SPMX_OK;
}

static spmx_status parse_chain(spmx_parser *parser, spmx_precedence precedence, const spmx_expr **expr) {
    if (precedence == SPMX_BINDS_SIGN)
        return parse_signs(parser, expr);
    SPMX_TRY(parse_chain(parser, precedence + 1, expr));
    for (bool first = true; parser->lexer.token.kind == SPMX_TOKEN_SYMBOL; first = false) {
        const spmx_infix *found = spmx_operator_find(parser->lexer.token.text, precedence);
        if (!found)
            break;
        int line = parser->graph->line = parser->lexer.token.line;
        if (precedence == SPMX_BINDS_COMPARISON && !first)
            return spmx_fail(SPMX_INVALID, "comparisons do not chain; for a < b < c write (a < b) * (b < c)");
        const spmx_expr *operands[2] = {*expr};
        SPMX_TRY(spmx_parser_advance(parser));
        SPMX_TRY(parse_chain(parser, precedence + 1, &operands[1]));
        parser->graph->line = line;
        SPMX_TRY(spmx_make_operation(parser->graph, found->op, 2, operands, expr));
    }
    return SPMX_OK;
}

spmx_status spmx_parse_expr(spmx_parser *parser, const spmx_expr **expr) {
    return parse_chain(parser, SPMX_BINDS_COMPARISON, expr);
}

spmx_status spmx_parse_free_expr(spmx_parser *parser, const spmx_expr **expr) {
    parser->graph->free_names = true;
    spmx_status status = spmx_parse_expr(parser, expr);
    parser->graph->free_names = false;
    return status;
}
