#include "registry/signature.h"

#include "core/number.h"

#include <string.h>

bool spmx_read_mark(const char **text, const char *mark) {
    *text += strspn(*text, " ");
    if (strncmp(*text, mark, strlen(mark)) != 0)
        return false;
    *text += strlen(mark);
    *text += strspn(*text, " ");
    return true;
}

bool spmx_read_word(const char **text, char word[SPMX_PARAMETER_NAME_SIZE]) {
    spmx_read_mark(text, "");
    size_t length = strspn(*text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (length == 0 || length >= SPMX_PARAMETER_NAME_SIZE)
        return false;
    memcpy(word, *text, length);
    word[length] = '\0';
    *text += length;
    return spmx_read_mark(text, "");
}

static spmx_status read_list(const char **text, spmx_pool *pool, spmx_literal *list) {
    spmx_literal *items = NULL, item;
    *list = (spmx_literal){.kind = SPMX_LIST};
    while (!spmx_read_mark(text, "]")) {
        if (list->count && !spmx_read_mark(text, ","))
            return spmx_fail(SPMX_INVALID, "expected , or ] at '%s'", *text);
        SPMX_TRY(spmx_read_literal(text, pool, &item));
        if (pool) {
            SPMX_TRY(SPMX_POOL_EXTEND(pool, items, list->count));
            items[list->count] = item;
        }
        list->count++;
    }
    list->items = items;
    return SPMX_OK;
}

spmx_status spmx_read_literal(const char **text, spmx_pool *pool, spmx_literal *literal) {
    if (spmx_read_mark(text, "["))
        return read_list(text, pool, literal);
    const char *start = *text, *end = start + strcspn(start, ",] ");
    *literal = (spmx_literal){.kind = SPMX_BOOL, .integer = spmx_read_mark(text, "true")};
    if (literal->integer || spmx_read_mark(text, "false"))
        return SPMX_OK;
    if (*start == '"' && strchr(start + 1, '"')) {
        end = strchr(start + 1, '"') + 1;
        *literal = (spmx_literal){.kind = SPMX_STRING, .count = end - start - 2};
        if (pool)
            SPMX_TRY(spmx_pool_copy(pool, &literal->text, start + 1, (size_t)literal->count));
    } else if (spmx_parse_real(start, end, &literal->real) == end) {
        literal->kind = spmx_parse_integer(start, end, &literal->integer) == end ? SPMX_INTEGER : SPMX_REAL;
        literal->integer *= literal->kind == SPMX_INTEGER;
    } else {
        return spmx_fail(SPMX_INVALID, "expected a value at '%s'", start);
    }
    *text = end + strspn(end, " ");
    return SPMX_OK;
}

static bool read_type(const char **text, spmx_parameter *parameter) {
    static const struct {
        const char *name;
        spmx_literal_kind kind;
        bool list;
    } types[] = {{"int", SPMX_INTEGER, false}, {"real", SPMX_REAL, false},   {"bool", SPMX_BOOL, false},
                 {"str", SPMX_STRING, false},  {"ints", SPMX_INTEGER, true}, {"reals", SPMX_REAL, true},
                 {"strs", SPMX_STRING, true}};
    char name[SPMX_PARAMETER_NAME_SIZE];
    if (!spmx_read_word(text, name))
        return false;
    for (size_t t = 0; t < sizeof types / sizeof *types; t++)
        if (strcmp(name, types[t].name) == 0) {
            parameter->kind = types[t].kind;
            parameter->list = types[t].list;
            return true;
        }
    return false;
}

static bool read_parameter(const char **text, spmx_parameter *parameter) {
    *parameter = (spmx_parameter){0};
    if (!spmx_read_word(text, parameter->name))
        return false;
    parameter->variadic = spmx_read_mark(text, "...");
    parameter->optional = spmx_read_mark(text, "?");
    if (!spmx_read_mark(text, ":"))
        return true;
    if (parameter->variadic || !read_type(text, parameter))
        return false;
    parameter->optional |= spmx_read_mark(text, "?");
    if (!spmx_read_mark(text, "="))
        return true;
    parameter->fallback = *text;
    return spmx_read_literal(text, NULL, &(spmx_literal){0}) == SPMX_OK;
}

spmx_status spmx_signature_parse(const char *text, spmx_signature *signature) {
    const char *at = text;
    bool tensors_ended = false;
    for (signature->count = 0; *at; signature->count++) {
        spmx_parameter *parameter = &signature->parameters[signature->count];
        if (signature->count == SPMX_MAX_PARAMETERS)
            return spmx_fail(SPMX_UNSUPPORTED, "a signature has %d parameters at most", SPMX_MAX_PARAMETERS);
        if ((signature->count && !spmx_read_mark(&at, ",")) || !read_parameter(&at, parameter))
            return spmx_fail(SPMX_INVALID, "the signature (%s) cannot be read at '%s'", text, at);
        if (parameter->kind != SPMX_ABSENT)
            continue;
        if (tensors_ended)
            return spmx_fail(SPMX_INVALID, "in the signature (%s), only the last tensor may have ? or ...",
                             text);
        tensors_ended = parameter->optional || parameter->variadic;
    }
    return SPMX_OK;
}
