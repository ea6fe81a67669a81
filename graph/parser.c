#include "graph/parser.h"

#include <string.h>

static spmx_status at_token(spmx_parser *parser, spmx_status status) {
    if (status != SPMX_OK)
        parser->graph->line = parser->lexer.token.line;
    return status;
}

spmx_status spmx_parser_start(spmx_parser *parser, const char *text, size_t size) {
    return at_token(parser,
                    spmx_lexer_start(&parser->lexer, &parser->scratch, text, size, parser->graph->line));
}

spmx_status spmx_parser_advance(spmx_parser *parser) {
    return at_token(parser, spmx_lexer_advance(&parser->lexer));
}

bool spmx_parser_at(const spmx_parser *parser, const char *text) {
    return parser->lexer.token.kind != SPMX_TOKEN_STRING && strcmp(parser->lexer.token.text, text) == 0;
}

spmx_status spmx_parser_before(spmx_parser *parser, const char *text, bool *found) {
    spmx_lexer saved = parser->lexer;
    SPMX_TRY(spmx_parser_advance(parser));
    *found = spmx_parser_at(parser, text);
    parser->lexer = saved;
    return SPMX_OK;
}

static const char *advice_on_symbol(const spmx_parser *parser) {
    static const char *const advice[][2] = {
        {"^", "; a power is written x ** y"},
        {"//", "; there is no floor division, and a comment starts with #"},
        {";", "; write one statement a line"},
        {"+=", "; only a var changes, by 'update NAME += ...'"},
        {"-=", "; only a var changes, by 'update NAME -= ...'"},
    };
    for (size_t i = 0; i < sizeof advice / sizeof *advice; i++)
        if (spmx_parser_at(parser, advice[i][0]))
            return advice[i][1];
    return "";
}

static bool bracket_stays_open(spmx_lexer scout) {
    while (scout.open_brackets && scout.token.kind != SPMX_TOKEN_END)
        if (spmx_lexer_advance(&scout) != SPMX_OK)
            return false;
    return scout.open_brackets;
}

spmx_status spmx_parser_refuse(spmx_parser *parser, const char *expected) {
    const spmx_token *token = &parser->lexer.token, *bracket = &parser->lexer.outermost_bracket;
    /* An unclosed bracket causes an error only on a later line, so the message points to the bracket instead.
     */
    if ((token->line > bracket->line || token->kind == SPMX_TOKEN_END) && bracket_stays_open(parser->lexer)) {
        parser->graph->line = bracket->line;
        return spmx_fail(SPMX_INVALID, "'%s' is never closed", bracket->text);
    }
    parser->graph->line = token->line;
    if (token->kind == SPMX_TOKEN_STRING)
        return spmx_fail(SPMX_INVALID, "expected %s, found a string", expected);
    if (spmx_parser_at_list_end(parser, NULL))
        return spmx_fail(SPMX_INVALID, "expected %s, found the end of the line", expected);
    return spmx_fail(SPMX_INVALID, "expected %s, found '%s'%s", expected, token->text,
                     advice_on_symbol(parser));
}

static spmx_status refuse_symbol(spmx_parser *parser, const char *alternative, const char *symbol) {
    spmx_label expected = {""};
    spmx_label_add(&expected, "%s'%s'", alternative, symbol);
    return spmx_parser_refuse(parser, expected.text);
}

spmx_status spmx_parse_symbol(spmx_parser *parser, const char *symbol) {
    return spmx_parser_at(parser, symbol) ? spmx_parser_advance(parser) : refuse_symbol(parser, "", symbol);
}

spmx_status spmx_parse_name(spmx_parser *parser, const char *expected, const char **name) {
    *name = parser->lexer.token.text;
    if (parser->lexer.token.kind != SPMX_TOKEN_NAME)
        return spmx_parser_refuse(parser, expected);
    return spmx_parser_advance(parser);
}

spmx_status spmx_parse_signed(spmx_parser *parser, bool negative, int64_t *value) {
    const spmx_token *token = &parser->lexer.token;
    if (token->magnitude > (uint64_t)INT64_MAX + negative)
        return at_token(parser, spmx_fail(SPMX_INVALID, "the integer %s%s does not fit in 64 bits",
                                          negative ? "-" : "", token->text));
    *value = (int64_t)(negative ? 0 - token->magnitude : token->magnitude);
    return spmx_parser_advance(parser);
}

bool spmx_parser_at_list_end(const spmx_parser *parser, const char *closer) {
    spmx_token_kind kind = parser->lexer.token.kind;
    return closer ? spmx_parser_at(parser, closer) : kind == SPMX_TOKEN_NEWLINE || kind == SPMX_TOKEN_END;
}

spmx_status spmx_parse_separator(spmx_parser *parser, const char *closer) {
    if (spmx_parser_at(parser, ","))
        return spmx_parser_advance(parser);
    if (spmx_parser_at_list_end(parser, closer))
        return SPMX_OK;
    return closer ? refuse_symbol(parser, "',' or ", closer)
                  : spmx_parser_refuse(parser, "',' or the end of the line");
}

spmx_status spmx_parser_append(spmx_parser *parser, spmx_parser_text *text, const char *more) {
    if (!text->bytes)
        SPMX_TRY(SPMX_POOL_EXTEND(&parser->scratch, text->bytes, 0));
    for (; *more; more++) {
        SPMX_TRY(SPMX_POOL_EXTEND(&parser->scratch, text->bytes, text->size + 1));
        text->bytes[text->size++] = *more;
    }
    return SPMX_OK;
}
