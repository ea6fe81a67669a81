/* Statements and whole programs. */
#include "graph/expr.h"
#include "graph/parser.h"
#include "graph/syntax.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Outputs wait for the end of the program, so that an `output` line may stand anywhere. */
typedef struct output_list {
    struct output {
        const char *name;
        int line;
    } * items;
    int count;
} output_list;

static spmx_status parse_on(spmx_parser *parser, spmx_written_layout *layout) {
    if (!spmx_parser_at(parser, "on"))
        return SPMX_OK;
    SPMX_TRY(spmx_parser_advance(parser));
    SPMX_TRY(spmx_parse_symbol(parser, "["));
    SPMX_TRY(spmx_parse_layout(parser, "]", layout));
    return spmx_parser_advance(parser);
}

spmx_status spmx_parse_ending(spmx_parser *parser, int line, spmx_written_layout *layout) {
    if (layout)
        SPMX_TRY(parse_on(parser, layout));
    parser->graph->line = line;
    if (spmx_parser_at_list_end(parser, NULL))
        return SPMX_OK;
    return spmx_parser_refuse(parser, !layout && spmx_parser_at(parser, "on")
                                          ? "the end of the line (a layout follows a declaration's type or "
                                            "an assignment's value; an update keeps the layout of its var)"
                                          : "the end of the line");
}

static spmx_status parse_declaration(spmx_parser *parser, int line, spmx_role role) {
    const char *name = NULL;
    const spmx_expr *first_value = NULL;
    spmx_written_type type;
    spmx_written_layout layout = {0};
    SPMX_TRY(spmx_parse_name(parser, "a name to declare", &name));
    SPMX_TRY(spmx_parse_symbol(parser, ":"));
    SPMX_TRY(spmx_parse_type(parser, &type));
    SPMX_TRY(parse_on(parser, &layout));
    if (spmx_parser_at(parser, "=")) {
        SPMX_TRY(spmx_parser_advance(parser));
        SPMX_TRY(
            spmx_parse_free_expr(parser, &first_value)); /* The type may be the first to name a dimension. */
    }
    SPMX_TRY(spmx_parse_ending(parser, line, NULL));
    return spmx_add_declaration(parser->graph, role, name, &type, layout, first_value);
}

static spmx_status parse_dimension(spmx_parser *parser, int line) {
    const char *name = NULL;
    const spmx_expr *size = NULL;
    SPMX_TRY(spmx_parse_name(parser, "the name of a dimension", &name));
    SPMX_TRY(spmx_parse_symbol(parser, "="));
    SPMX_TRY(spmx_parse_free_expr(parser, &size));
    SPMX_TRY(spmx_parse_ending(parser, line, NULL));
    return spmx_add_dimension(parser->graph, name, size);
}

spmx_status spmx_parse_assignment(spmx_parser *parser, int line, const char *name) {
    const spmx_expr *value = NULL;
    spmx_written_layout layout = {0};
    SPMX_TRY(spmx_parser_advance(parser));
    SPMX_TRY(spmx_parse_expr(parser, &value));
    SPMX_TRY(spmx_parse_ending(parser, line, &layout));
    return spmx_add_assignment(parser->graph, name, value, layout);
}

static spmx_status parse_minimize(spmx_parser *parser, int line) {
    const spmx_expr *loss = NULL, *optimizer = NULL;
    const char **names = NULL;
    int count = 0;
    SPMX_TRY(spmx_parse_expr(parser, &loss));
    for (; spmx_parser_at(parser, count ? "," : "over"); count++) {
        SPMX_TRY(spmx_check_terms(count));
        SPMX_TRY(spmx_parser_advance(parser));
        SPMX_TRY(SPMX_POOL_EXTEND(&parser->scratch, names, count));
        SPMX_TRY(spmx_parse_name(parser, "the name of a var", &names[count]));
    }
    if (!spmx_parser_at(parser, "with"))
        return spmx_parser_refuse(parser, "'with' and an optimizer, as in: with sgd(rate=0.1)");
    SPMX_TRY(spmx_parser_advance(parser));
    bool called = false;
    SPMX_TRY(spmx_parser_before(parser, "(", &called));
    if (!called)
        return spmx_parser_refuse(parser, "the call of an optimizer, such as sgd(rate=0.1)");
    SPMX_TRY(spmx_parse_expr(parser, &optimizer));
    SPMX_TRY(spmx_parse_ending(parser, line, NULL));
    return spmx_add_minimize(parser->graph, loss, count, names, optimizer);
}

static spmx_status parse_update(spmx_parser *parser, int line) {
    const char *name = NULL;
    const spmx_expr *value = NULL;
    SPMX_TRY(spmx_parse_name(parser, "the name of a var", &name));
    const char *op = spmx_parser_at(parser, "+=") ? "add" : spmx_parser_at(parser, "-=") ? "sub" : NULL;
    if (!op && !spmx_parser_at(parser, "="))
        return spmx_parser_refuse(parser, "'=', '+=' or '-='");
    SPMX_TRY(spmx_parser_advance(parser));
    SPMX_TRY(spmx_parse_expr(parser, &value));
    SPMX_TRY(spmx_parse_ending(parser, line, NULL));
    if (op) {
        const spmx_expr *operands[2] = {NULL, value};
        SPMX_TRY(spmx_make_name(parser->graph, name, &operands[0]));
        SPMX_TRY(spmx_make_operation(parser->graph, op, 2, operands, &value));
    }
    return spmx_add_update(parser->graph, name, value);
}

static spmx_status parse_outputs(spmx_parser *parser, output_list *outputs) {
    do {
        SPMX_TRY(spmx_check_terms(outputs->count));
        SPMX_TRY(SPMX_POOL_EXTEND(&parser->scratch, outputs->items, outputs->count));
        struct output *output = &outputs->items[outputs->count++];
        output->line = parser->lexer.token.line;
        SPMX_TRY(spmx_parse_name(parser, "a name to output", &output->name));
        SPMX_TRY(spmx_parse_separator(parser, NULL));
    } while (!spmx_parser_at_list_end(parser, NULL));
    return SPMX_OK;
}

/* Keywords are not reserved: any word before '=' is the name being assigned. */
static spmx_status parse_statement(spmx_parser *parser, output_list *outputs) {
    int line = parser->graph->line = parser->lexer.token.line;
    const char *word = NULL, *mesh = NULL;
    SPMX_TRY(spmx_parse_name(parser, "a statement", &word));
    if (spmx_parser_at(parser, "="))
        return spmx_parse_assignment(parser, line, word);
    for (spmx_role role = SPMX_CONST; role <= SPMX_VAR; role++)
        if (strcmp(word, spmx_role_word(role)) == 0)
            return parse_declaration(parser, line, role);
    if (strcmp(word, "update") == 0)
        return parse_update(parser, line);
    if (strcmp(word, "dim") == 0)
        return parse_dimension(parser, line);
    if (strcmp(word, "minimize") == 0)
        return parse_minimize(parser, line);
    if (strcmp(word, "def") == 0)
        return spmx_parse_function(parser, line);
    if (strcmp(word, "for") == 0)
        return spmx_parse_loop(parser, line);
    if (strcmp(word, "return") == 0)
        return spmx_fail(
            SPMX_INVALID,
            "'return' is outside a function; it is the last line of the indented block of a def");
    if (strcmp(word, "output") == 0)
        return parse_outputs(parser, outputs);
    if (strcmp(word, "mesh") == 0) {
        SPMX_TRY(spmx_parse_mesh(parser, &mesh));
        return spmx_add_mesh(parser->graph, mesh);
    }
    if (parser->lexer.token.kind == SPMX_TOKEN_NAME || spmx_parser_at(parser, ":"))
        return spmx_fail(SPMX_INVALID,
                         "a statement starts with mesh, dim, const, input, var, def, for, update, minimize, "
                         "output or 'NAME =', not '%s'",
                         word);
    return spmx_parser_refuse(parser, "'='");
}

static spmx_status parse_program(spmx_parser *parser, const char *text, size_t size) {
    output_list outputs = {0};
    int next_line = 1;
    SPMX_TRY(spmx_parser_start(parser, text, size));
    while (parser->lexer.token.kind != SPMX_TOKEN_END) {
        if (parser->lexer.token.kind != SPMX_TOKEN_NEWLINE)
            SPMX_TRY(parse_statement(parser, &outputs));
        next_line = parser->lexer.token.line + 1;
        SPMX_TRY(spmx_parser_advance(parser));
    }
    for (int i = 0; i < outputs.count; i++) {
        parser->graph->line = outputs.items[i].line;
        SPMX_TRY(spmx_add_output(parser->graph, outputs.items[i].name));
    }
    parser->graph->line = next_line;
    return SPMX_OK;
}

spmx_status spmx_graph_parse(const char *text, size_t size, const char *file, spmx_graph **graph) {
    SPMX_TRY(spmx_graph_create(file, graph));
    spmx_parser parser = {.graph = *graph};
    spmx_status status = !text && size ? spmx_fail(SPMX_INVALID, "the text of the program is NULL")
                                       : parse_program(&parser, text ? text : "", size);
    spmx_pool_release(&parser.scratch);
    if (status != SPMX_OK) {
        spmx_graph_fail_here(*graph, status);
        spmx_graph_destroy(*graph);
        *graph = NULL;
    }
    return status;
}

static spmx_status refuse_file(const char *path) {
    return spmx_fail(errno == ENOENT ? SPMX_NOT_FOUND : SPMX_IO_ERROR, "%s: cannot read the program: %s",
                     path, strerror(errno));
}

/* Stops reading once past the size limit, since a pipe may never end. The parser then reports the limit. */
static spmx_status read_text(FILE *file, const char *path, spmx_buffer *buffer, size_t *size) {
    enum { CHUNK = 64 << 10 };
    do {
        char *text = NULL;
        SPMX_TRY(SPMX_GROW(buffer, text, (int64_t)*size + CHUNK));
        *size += fread(text + *size, 1, CHUNK, file);
        if (ferror(file))
            return refuse_file(path);
    } while (!feof(file) && *size <= SPMX_MAX_PROGRAM_BYTES);
    return SPMX_OK;
}

spmx_status spmx_graph_read(const char *path, spmx_graph **graph) {
    if (graph)
        *graph = NULL;
    if (!path)
        return spmx_fail(SPMX_INVALID, "the path of the program is NULL");
    FILE *file = fopen(path, "rbe");
    if (!file)
        return refuse_file(path);
    spmx_buffer buffer = {0};
    size_t size = 0;
    spmx_status status = read_text(file, path, &buffer, &size);
    fclose(file);
    if (status == SPMX_OK)
        status = spmx_graph_parse(buffer.data, size, path, graph);
    spmx_buffer_release(&buffer);
    return status;
}
