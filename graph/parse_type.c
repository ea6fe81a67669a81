/* Types, layouts and meshes. */
#include "graph/parser.h"

#include <limits.h>

static spmx_status parse_extent(spmx_parser *parser, int64_t *size, const spmx_expr **expr) {
    spmx_token_kind kind = parser->lexer.token.kind;
    if (kind != SPMX_TOKEN_INTEGER && kind != SPMX_TOKEN_NAME && kind != SPMX_TOKEN_REAL &&
        !spmx_parser_at(parser, "(") && !spmx_parser_at(parser, "-"))
        return spmx_parser_refuse(parser, "a size (a whole number from 0, a name, or arithmetic on those)");
    SPMX_TRY(spmx_parse_free_expr(parser, expr));
    if ((*expr)->kind == SPMX_EXPR_INTEGER && (*expr)->integer >= 0) {
        *size = (*expr)->integer;
        *expr = NULL;
    }
    return SPMX_OK;
}

spmx_status spmx_parse_type(spmx_parser *parser, spmx_written_type *type) {
    *type = (spmx_written_type){.type.sparse = spmx_parser_at(parser, "sparse")};
    if (type->type.sparse)
        SPMX_TRY(spmx_parser_advance(parser));
    const spmx_token *token = &parser->lexer.token;
    if (token->kind != SPMX_TOKEN_NAME || !spmx_dtype_parse(token->text, &type->type.dtype))
        return spmx_parser_refuse(parser, "a dtype (f32, f64, i32, i64, f16, bf16, i8, u8 or str)");
    SPMX_TRY(spmx_parser_advance(parser));
    if (!spmx_parser_at(parser, "["))
        return spmx_parser_refuse(parser, "a shape, as in f32[n, 3] or, for a scalar, f32[]");
    SPMX_TRY(spmx_parser_advance(parser));
    for (; !spmx_parser_at(parser, "]"); type->type.rank++) {
        /* Dimensions past SPMX_MAX_RANK are counted but not kept. The declaration then refuses the rank. */
        int d = (int)spmx_min(type->type.rank, SPMX_MAX_RANK - 1);
        SPMX_TRY(parse_extent(parser, &type->type.shape[d], &type->sizes[d]));
        SPMX_TRY(spmx_parse_separator(parser, "]"));
    }
    return spmx_parser_advance(parser);
}

/* The axes of a layout or a mesh, and its text without blanks. */
typedef struct axis_list {
    spmx_parser_text text;
    const char **names;
    int count;
} axis_list;

static spmx_status parse_axis(spmx_parser *parser, const char *expected, axis_list *axes) {
    if (spmx_parser_at(parser, "_"))
        return spmx_parser_refuse(parser, expected);
    SPMX_TRY(SPMX_POOL_EXTEND(&parser->scratch, axes->names, axes->count));
    SPMX_TRY(spmx_parse_name(parser, expected, &axes->names[axes->count]));
    return spmx_parser_append(parser, &axes->text, axes->names[axes->count++]);
}

static spmx_status copy_symbol(spmx_parser *parser, const char *symbol, axis_list *axes) {
    SPMX_TRY(spmx_parse_symbol(parser, symbol));
    return spmx_parser_append(parser, &axes->text, symbol);
}

static spmx_status check_distinct(const axis_list *axes, const char *owner) {
    const char *repeat = NULL;
    SPMX_TRY(spmx_find_repeat(axes->names, axes->count, &repeat));
    return repeat ? spmx_fail(SPMX_INVALID, "the axis '%s' appears twice in the %s", repeat, owner) : SPMX_OK;
}

static spmx_status parse_layout_entry(spmx_parser *parser, axis_list *axes) {
    if (spmx_parser_at(parser, "_"))
        return copy_symbol(parser, "_", axes);
    SPMX_TRY(parse_axis(parser, "a mesh axis or '_'", axes));
    while (spmx_parser_at(parser, ".")) {
        SPMX_TRY(copy_symbol(parser, ".", axes));
        SPMX_TRY(parse_axis(parser, "a mesh axis", axes));
    }
    return SPMX_OK;
}

spmx_status spmx_parse_layout(spmx_parser *parser, const char *closer, spmx_written_layout *layout) {
    axis_list axes = {0};
    parser->graph->line = parser->lexer.token.line;
    for (layout->entries = 0; !spmx_parser_at_list_end(parser, closer); layout->entries++) {
        SPMX_TRY(spmx_parser_append(parser, &axes.text, layout->entries ? "," : ""));
        SPMX_TRY(parse_layout_entry(parser, &axes));
        SPMX_TRY(spmx_parse_separator(parser, closer));
    }
    layout->text = layout->entries ? axes.text.bytes : "";
    return check_distinct(&axes, "layout");
}

static spmx_status parse_axis_size(spmx_parser *parser, axis_list *axes, bool *starred) {
    const spmx_token *token = &parser->lexer.token;
    if (spmx_parser_at(parser, "*")) {
        if (*starred)
            return spmx_fail(SPMX_INVALID, "only one axis of the mesh can be '*'");
        *starred = true;
        return copy_symbol(parser, "*", axes);
    }
    if (token->kind != SPMX_TOKEN_INTEGER || token->magnitude < 1 || token->magnitude > INT_MAX)
        return spmx_parser_refuse(parser, "the size of a mesh axis ('*', or 1 to 2147483647)");
    spmx_label size = {""};
    spmx_label_add(&size, "%" PRIu64, token->magnitude);
    SPMX_TRY(spmx_parser_append(parser, &axes->text, size.text));
    return spmx_parser_advance(parser);
}

spmx_status spmx_parse_mesh(spmx_parser *parser, const char **mesh) {
    axis_list axes = {0};
    bool starred = false;
    do {
        SPMX_TRY(spmx_parser_append(parser, &axes.text, axes.count ? "," : ""));
        SPMX_TRY(parse_axis(parser, "the name of a mesh axis", &axes));
        SPMX_TRY(copy_symbol(parser, "=", &axes));
        SPMX_TRY(parse_axis_size(parser, &axes, &starred));
        SPMX_TRY(spmx_parse_separator(parser, NULL));
    } while (!spmx_parser_at_list_end(parser, NULL));
    *mesh = axes.text.bytes;
    return check_distinct(&axes, "mesh");
}
