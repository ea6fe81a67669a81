/* The grammar: whole programs, and the pieces that C calls take as text. Messages here name no place; the
 * graph's line is left where the fault is. */
#ifndef SPMX_GRAPH_PARSER_H
#define SPMX_GRAPH_PARSER_H

#include "graph/lexer.h"
#include "graph/statement.h"

/* Starts as all zeros but for `graph`. The texts that it gives last until `scratch` is released. */
typedef struct spmx_parser {
    spmx_graph *graph;
    spmx_pool scratch;
    spmx_lexer lexer;
    int nesting;
} spmx_parser;

/* Tokens. */
spmx_status spmx_parser_start(spmx_parser *parser, const char *text, size_t size);
spmx_status spmx_parser_advance(spmx_parser *parser);
/* Whether the current token, or the one after it, is this symbol or word. */
bool spmx_parser_at(const spmx_parser *parser, const char *text);
spmx_status spmx_parser_before(spmx_parser *parser, const char *text, bool *found);
/* Fails, saying that the current token is not what was `expected`. */
spmx_status spmx_parser_refuse(spmx_parser *parser, const char *expected);
/* Each moves past what it names, or fails. */
spmx_status spmx_parse_symbol(spmx_parser *parser, const char *symbol);
spmx_status spmx_parse_name(spmx_parser *parser, const char *expected, const char **name);
spmx_status spmx_parse_signed(spmx_parser *parser, bool negative, int64_t *value);
/* A list ends at `closer`, or where that is NULL at the end of the line. After an item comes a comma, which
 * is skipped, or the end. */
bool spmx_parser_at_list_end(const spmx_parser *parser, const char *closer);
spmx_status spmx_parse_separator(spmx_parser *parser, const char *closer);

/* Text that grows in the parser's scratch. Starts as all zeros, and has a NUL after any append. */
typedef struct spmx_parser_text {
    char *bytes;
    int64_t size;
} spmx_parser_text;
spmx_status spmx_parser_append(spmx_parser *parser, spmx_parser_text *text, const char *more);

/* Phrases. */
spmx_status spmx_parse_expr(spmx_parser *parser, const spmx_expr **expr);
/* Its names need not be defined yet. The statement that takes it checks them. */
spmx_status spmx_parse_free_expr(spmx_parser *parser, const spmx_expr **expr);
spmx_status spmx_parse_type(spmx_parser *parser, spmx_written_type *type);
/* The entries of a layout, up to `closer`. */
spmx_status spmx_parse_layout(spmx_parser *parser, const char *closer, spmx_written_layout *layout);
spmx_status spmx_parse_mesh(spmx_parser *parser, const char **mesh);

/* Statements. Each is read from after its first word, which is on `line`, up to the end of its last line. */
spmx_status spmx_parse_assignment(spmx_parser *parser, int line, const char *name);
spmx_status spmx_parse_function(spmx_parser *parser, int line);
spmx_status spmx_parse_loop(spmx_parser *parser, int line);
/* The rest of a statement that began on `line`; `layout` is NULL if it may have none. */
spmx_status spmx_parse_ending(spmx_parser *parser, int line, spmx_written_layout *layout);

#endif
