/* A graph back to text. */
#include "core/number.h"
#include "graph/syntax.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct open_expr {
    const spmx_expr *expr;
    int next_item;
    bool parenthesized;
} open_expr;

typedef struct printer {
    const spmx_graph *graph;
    char *text;
    size_t capacity, size;
    open_expr *path; /* room for the deepest tree */
} printer;

static void put_character(printer *out, char c) {
    if (out->size + 1 < out->capacity)
        out->text[out->size] = c;
    out->size++;
}

static void put(printer *out, const char *text) {
    for (; *text; text++)
        put_character(out, *text);
}

static void put_list(printer *out, const char *compact) {
    for (; *compact; compact++) {
        put_character(out, *compact);
        put(out, *compact == ',' ? " " : "");
    }
}

static void put_integer(printer *out, int64_t value) {
    char text[SPMX_NUMBER_SIZE];
    *spmx_print_integer(text, value) = '\0';
    put(out, text);
}

static void put_real(printer *out, double value) {
    char text[SPMX_NUMBER_SIZE];
    if (isinf(value)) {
        put(out, value < 0 ? "-1e999" : "1e999");
        return;
    }
    *spmx_print_real(text, value) = '\0';
    put(out, text);
    put(out, strpbrk(text, ".e") ? "" : ".0");
}

static void put_string(printer *out, const char *bytes, int64_t size) {
    put(out, "\"");
    for (int64_t i = 0; i < size; i++) {
        char text[sizeof "\\xff"] = {bytes[i]};
        if (bytes[i] < ' ' || bytes[i] > '~')
            snprintf(text, sizeof text, "\\x%02x", (unsigned char)bytes[i]);
        put(out, bytes[i] == '"' || bytes[i] == '\\' ? "\\" : "");
        put(out, text);
    }
    put(out, "\"");
}

/* All that comes before the first item. */
static void put_opening(printer *out, const spmx_expr *expr) {
    switch (expr->kind) {
    case SPMX_EXPR_INTEGER:
        put_integer(out, expr->integer);
        break;
    case SPMX_EXPR_REAL:
        put_real(out, expr->real);
        break;
    case SPMX_EXPR_BOOL:
        put(out, expr->integer ? "true" : "false");
        break;
    case SPMX_EXPR_STRING:
        put_string(out, expr->text, expr->size);
        break;
    case SPMX_EXPR_NAME:
        put(out, expr->text);
        break;
    case SPMX_EXPR_LIST:
        put(out, "[");
        break;
    case SPMX_EXPR_CALL:
        if (!spmx_operator_of(expr)) {
            put(out, expr->text);
            put(out, "(");
        }
    }
}

static open_expr open_item(printer *out, const spmx_expr *expr, int item) {
    const spmx_infix *sign = spmx_operator_of(expr);
    open_expr opened = {expr->items[item], 0, sign && spmx_needs_parentheses(expr, item)};
    if (sign && item == expr->count - 1) {
        put(out, item ? " " : "");
        put(out, sign->symbol);
    }
    put(out, !item ? "" : sign ? " " : ", ");
    if (expr->kind == SPMX_EXPR_CALL && expr->keywords[item]) {
        put(out, expr->keywords[item]);
        put(out, "=");
    }
    put(out, opened.parenthesized ? "(" : "");
    put_opening(out, opened.expr);
    return opened;
}

static void put_expr(printer *out, const spmx_expr *root) {
    out->path[0] = (open_expr){.expr = root};
    put_opening(out, root);
    for (int depth = 0; depth >= 0;) {
        open_expr *top = &out->path[depth];
        if (top->next_item < top->expr->count) {
            out->path[++depth] = open_item(out, top->expr, top->next_item++);
            continue;
        }
        put(out, top->expr->kind == SPMX_EXPR_LIST ? "]" : "");
        put(out, top->expr->kind == SPMX_EXPR_CALL && !spmx_operator_of(top->expr) ? ")" : "");
        put(out, top->parenthesized ? ")" : "");
        depth--;
    }
}

spmx_label spmx_formula_text(const spmx_expr *formula) {
    spmx_label label = {""};
    open_expr path[SPMX_MAX_SIZE_TERMS];
    put_expr(&(printer){.text = label.text, .capacity = sizeof label.text, .path = path}, formula);
    return label;
}

static void put_declaration(printer *out, const spmx_statement *statement) {
    put(out, spmx_role_word(statement->role));
    put(out, " ");
    put(out, statement->name);
    put(out, statement->sparse ? ": sparse " : ": ");
    put(out, spmx_dtype_name(statement->dtype));
    put(out, "[");
    for (int d = 0; d < statement->rank; d++) {
        put(out, d ? ", " : "");
        if (statement->shape[d].formula)
            put_expr(out, statement->shape[d].formula);
        else if (statement->shape[d].index < 0)
            put_integer(out, statement->shape[d].size);
        else
            put(out, out->graph->dimensions[statement->shape[d].index]);
    }
    put(out, "]");
}

static void put_minimize(printer *out, const spmx_statement *statement) {
    for (int i = 0; statement->over && i < statement->over->count; i++) {
        put(out, i ? ", " : " over ");
        put(out, statement->over->items[i]->text);
    }
    put(out, " with ");
    put_expr(out, statement->optimizer);
}

static void put_statement(printer *out, const spmx_statement *statement) {
    /* The name stands before `sign`, in the kinds that have one. */
    static const struct {
        const char *word, *sign, *end;
    } forms[] = {[SPMX_DECLARATION] = {"", NULL, "\n"},       [SPMX_ASSIGNMENT] = {"", " = ", "\n"},
                 [SPMX_DIMENSION] = {"dim ", " = ", "\n"},    [SPMX_UPDATE] = {"update ", " = ", "\n"},
                 [SPMX_MINIMIZE] = {"minimize ", NULL, "\n"}, [SPMX_FUNCTION] = {"def ", NULL, ":\n"},
                 [SPMX_RETURN] = {"return ", NULL, "\n"},     [SPMX_LOOP] = {"for ", " in ", ":\n"}};
    for (int block = statement->parent; block >= 0; block = out->graph->statements[block].parent)
        put(out, "    ");
    put(out, forms[statement->kind].word);
    if (forms[statement->kind].sign) {
        put(out, statement->name);
        put(out, forms[statement->kind].sign);
    }
    if (statement->value)
        put_expr(out, statement->value);
    else
        put_declaration(out, statement);
    if (statement->layout) {
        put(out, " on [");
        put_list(out, statement->layout);
        put(out, "]");
    }
    if (statement->first_value) {
        put(out, " = ");
        put_expr(out, statement->first_value);
    }
    if (statement->optimizer)
        put_minimize(out, statement);
    put(out, forms[statement->kind].end);
}

spmx_status spmx_graph_print(const spmx_graph *graph, char *text, size_t capacity, size_t *size) {
    if (!graph || (!text && capacity))
        return spmx_fail(SPMX_INVALID, "the graph to print, or the place for its text, is NULL");
    SPMX_TRY(spmx_graph_check_complete(graph));
    printer out = {.graph = graph, .text = text, .capacity = capacity};
    SPMX_TRY(spmx_allocate(&out.path, graph->expr_count, sizeof *out.path));
    if (graph->mesh) {
        put(&out, "mesh ");
        put_list(&out, graph->mesh);
        put(&out, "\n");
    }
    for (int s = 0; s < graph->statement_count; s++)
        put_statement(&out, &graph->statements[s]);
    for (int i = 0; i < graph->output_count; i++) {
        put(&out, i ? ", " : "output ");
        put(&out, graph->statements[graph->outputs[i]].name);
    }
    put(&out, graph->output_count ? "\n" : "");
    spmx_free(out.path);
    if (capacity)
        text[out.size < capacity ? out.size : capacity - 1] = '\0';
    if (size)
        *size = out.size;
    return SPMX_OK;
}
