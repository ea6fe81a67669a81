/* Program text to tokens. Messages here name no place: the token's line is where the fault is. */
#ifndef SPMX_GRAPH_LEXER_H
#define SPMX_GRAPH_LEXER_H

#include "core/memory.h"

typedef enum spmx_token_kind {
    SPMX_TOKEN_END,
    SPMX_TOKEN_NEWLINE, /* only outside brackets */
    SPMX_TOKEN_NAME,
    SPMX_TOKEN_SYMBOL,
    SPMX_TOKEN_INTEGER,
    SPMX_TOKEN_REAL,
    SPMX_TOKEN_STRING
} spmx_token_kind;

typedef struct spmx_token {
    spmx_token_kind kind;
    int line;
    const char *text;   /* in the lexer's pool, with a NUL: as written, or the bytes that a string means */
    int64_t size;       /* of a string */
    uint64_t magnitude; /* of an integer; UINT64_MAX for any larger one */
    double real;
} spmx_token;

/* A copy of a lexer reads on without moving the original. */
typedef struct spmx_lexer {
    spmx_pool *pool;
    const char *next, *end;
    int line;
    const char *line_start; /* of the token's logical line, which may go on over several lines of text */
    int open_brackets;
    spmx_token outermost_bracket; /* while any is open */
    spmx_token token;
} spmx_lexer;

/* Reads the first token of a text that starts on `line`. */
spmx_status spmx_lexer_start(spmx_lexer *lexer, spmx_pool *pool, const char *text, size_t size, int line);
spmx_status spmx_lexer_advance(spmx_lexer *lexer);

/* The blanks that start a line. */
typedef struct spmx_indent {
    const char *text;
    size_t size;
} spmx_indent;

spmx_indent spmx_lexer_indent(const spmx_lexer *lexer);

#endif
