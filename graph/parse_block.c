/* Functions and loops: the statements that have an indented block. Only here does indentation matter. */
#include "graph/parser.h"

#include <string.h>

static bool starts_with(spmx_indent indent, spmx_indent prefix) {
    return indent.size >= prefix.size && memcmp(indent.text, prefix.text, prefix.size) == 0;
}

static bool same_indent(spmx_indent a, spmx_indent b) {
    return a.size == b.size && starts_with(a, b);
}

/* Looks past the end of the line, and past blank lines, at the next statement. */
static spmx_status look_ahead(spmx_parser *parser, spmx_lexer *next) {
    spmx_lexer saved = parser->lexer;
    while (parser->lexer.token.kind == SPMX_TOKEN_NEWLINE)
        SPMX_TRY(spmx_parser_advance(parser));
    *next = parser->lexer;
    parser->lexer = saved;
    return SPMX_OK;
}

/* Moves to the block's next statement, if it has one. `body` is empty until the first has set it. */
static spmx_status next_in_block(spmx_parser *parser, spmx_indent header, spmx_indent *body, bool *found) {
    spmx_lexer next;
    SPMX_TRY(look_ahead(parser, &next));
    spmx_indent indent = spmx_lexer_indent(&next);
    *found = next.token.kind != SPMX_TOKEN_END && !starts_with(header, indent);
    if (!*found)
        return SPMX_OK;
    parser->lexer = next;
    parser->graph->line = next.token.line;
    *body = body->size ? *body : indent;
    if (!starts_with(indent, header) || !(starts_with(indent, *body) || starts_with(*body, indent)))
        return spmx_fail(SPMX_INVALID,
                         "this line and those above it mix tabs and spaces in their indentation");
    return same_indent(indent, *body)
               ? SPMX_OK
               : spmx_fail(SPMX_INVALID, "this line is indented %s than the rest of its block",
                           indent.size > body->size ? "more" : "less");
}

/* Sets `*result` if the statement is a `return`. */
static spmx_status parse_member(spmx_parser *parser, const spmx_expr **result) {
    const spmx_graph *graph = parser->graph;
    int line = parser->graph->line = parser->lexer.token.line;
    const char *word = NULL;
    SPMX_TRY(spmx_parse_name(parser, "a statement", &word));
    if (spmx_parser_at(parser, "="))
        return spmx_parse_assignment(parser, line, word);
    if (strcmp(word, "for") == 0)
        return spmx_parse_loop(parser, line);
    if (strcmp(word, "return") != 0)
        return parser->lexer.token.kind == SPMX_TOKEN_NAME
                   ? spmx_fail(SPMX_INVALID, "a block holds only assignments and loops, not '%s'", word)
                   : spmx_parser_refuse(parser, "'='");
    if (graph->open_block != graph->open_function)
        return spmx_fail(SPMX_INVALID, "'return' is the last line of a function, and cannot be in a loop");
    SPMX_TRY(spmx_parse_expr(parser, result));
    return spmx_parse_ending(parser, line, NULL);
}

static spmx_status refuse_line_after_return(spmx_parser *parser, spmx_indent body) {
    spmx_lexer next;
    SPMX_TRY(look_ahead(parser, &next));
    if (!body.size || next.token.kind == SPMX_TOKEN_END || !same_indent(spmx_lexer_indent(&next), body))
        return SPMX_OK;
    parser->graph->line = next.token.line;
    return spmx_fail(SPMX_INVALID, "this line follows 'return', which ends its function");
}

/* From the colon on. As in Python, a block of one statement may stand right after it. */
static spmx_status parse_block(spmx_parser *parser, int line) {
    spmx_indent header = spmx_lexer_indent(&parser->lexer), body = {0};
    const spmx_expr *result = NULL;
    SPMX_TRY(spmx_parse_symbol(parser, ":"));
    bool more = spmx_parser_at_list_end(parser, NULL);
    if (!more && spmx_parser_at(parser, "for"))
        return spmx_parser_refuse(parser, "the end of the line");
    if (!more)
        SPMX_TRY(parse_member(parser, &result));
    while (more && !result) {
        SPMX_TRY(next_in_block(parser, header, &body, &more));
        if (more)
            SPMX_TRY(parse_member(parser, &result));
    }
    if (!result)
        parser->graph->line = line;
    SPMX_TRY(spmx_end_block(parser->graph, result));
    return result ? refuse_line_after_return(parser, body) : SPMX_OK;
}

spmx_status spmx_parse_function(spmx_parser *parser, int line) {
    const spmx_expr *signature = NULL;
    bool called = false;
    if (parser->lexer.token.kind == SPMX_TOKEN_NAME)
        SPMX_TRY(spmx_parser_before(parser, "(", &called));
    if (!called)
        return spmx_parser_refuse(parser, "a name and parameters, as in: def f(a, b=1):");
    SPMX_TRY(spmx_parse_free_expr(parser, &signature));
    if (signature->is_operator)
        return spmx_fail(SPMX_INVALID, "expected ':' after the parameters");
    parser->graph->line = line;
    SPMX_TRY(spmx_begin_function(parser->graph, signature));
    return parse_block(parser, line);
}

spmx_status spmx_parse_loop(spmx_parser *parser, int line) {
    const char *name = NULL;
    const spmx_expr *range = NULL;
    SPMX_TRY(spmx_parse_name(parser, "a name to count with", &name));
    SPMX_TRY(spmx_parse_symbol(parser, "in"));
    SPMX_TRY(spmx_parse_expr(parser, &range));
    parser->graph->line = line;
    SPMX_TRY(spmx_begin_loop(parser->graph, name, range));
    return parse_block(parser, line);
}
