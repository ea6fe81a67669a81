/* What the parser, the printer and the checks must agree on: operators, names and words. */
#ifndef SPMX_GRAPH_SYNTAX_H
#define SPMX_GRAPH_SYNTAX_H

#include "graph/program.h"

typedef enum spmx_precedence {
    SPMX_BINDS_COMPARISON,
    SPMX_BINDS_SUM,
    SPMX_BINDS_PRODUCT,
    SPMX_BINDS_SIGN,
    SPMX_BINDS_POWER
} spmx_precedence;

typedef struct spmx_infix {
    const char *symbol, *op;
    spmx_precedence precedence;
} spmx_infix;

/* Each gives NULL if there is none. */
const spmx_infix *spmx_operator_find(const char *symbol, spmx_precedence precedence);
const spmx_infix *spmx_operator_of(const spmx_expr *expr);
/* Whether an operand of `operation`, which has an operator, is written in parentheses. */
bool spmx_needs_parentheses(const spmx_expr *operation, int operand);

/* The text of arithmetic in a dimension, cut off if it is long. */
spmx_label spmx_formula_text(const spmx_expr *formula);

const char *spmx_role_word(spmx_role role);

static inline bool spmx_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool spmx_is_name_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || spmx_is_digit(c);
}

/* Refuses text that the parser would not read as one name or, if `dotted`, as several joined by dots. */
spmx_status spmx_check_spelling(const char *name, bool dotted);
spmx_status spmx_check_nesting(int nesting);
spmx_status spmx_check_depth(int depth);

static inline const char *spmx_parameter_name(const spmx_expr *signature, int index) {
    return signature->keywords[index] ? signature->keywords[index] : signature->items[index]->text;
}

#endif
