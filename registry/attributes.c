#include "registry/attributes.h"

#include "registry/signature.h"

#include <string.h>

static spmx_literal integer_literal(int64_t integer) {
    return (spmx_literal){.kind = SPMX_INTEGER, .integer = integer, .real = (double)integer};
}

static spmx_status string_literal(spmx_pool *pool, spmx_string string, spmx_literal *literal) {
    if (string.size < 0 || (string.size && !string.bytes))
        return spmx_fail(SPMX_INVALID, "a string lacks the bytes that it counts");
    *literal = (spmx_literal){.kind = SPMX_STRING, .count = string.size};
    return spmx_pool_copy(pool, &literal->text, string.size ? string.bytes : "", (size_t)string.size);
}

static spmx_status list_literal(spmx_pool *pool, const spmx_op_attribute *list, spmx_literal *literal) {
    spmx_literal *items = NULL;
    if (list->count < 0 || (list->count && !list->integers))
        return spmx_fail(SPMX_INVALID, "a list lacks the items that it counts");
    SPMX_TRY(SPMX_POOL_NEW(pool, items, list->count));
    for (int i = 0; i < list->count; i++)
        if (list->type == SPMX_ATTRIBUTE_INTS)
            items[i] = integer_literal(list->integers[i]);
        else if (list->type == SPMX_ATTRIBUTE_REALS)
            items[i] = (spmx_literal){.kind = SPMX_REAL, .real = list->reals[i]};
        else
            SPMX_TRY(string_literal(pool, list->strings[i], &items[i]));
    *literal = (spmx_literal){.kind = SPMX_LIST, .count = list->count, .items = items};
    return SPMX_OK;
}

spmx_status spmx_attribute_literal(spmx_pool *pool, const spmx_op_attribute *attribute,
                                   spmx_literal *literal) {
    switch (attribute->type) {
    case SPMX_ATTRIBUTE_INT:
        *literal = integer_literal(attribute->integer);
        return SPMX_OK;
    case SPMX_ATTRIBUTE_REAL:
        *literal = (spmx_literal){.kind = SPMX_REAL, .real = attribute->real};
        return SPMX_OK;
    case SPMX_ATTRIBUTE_BOOL:
        *literal = (spmx_literal){.kind = SPMX_BOOL, .integer = attribute->boolean};
        return SPMX_OK;
    case SPMX_ATTRIBUTE_STR:
        return string_literal(pool, attribute->string, literal);
    case SPMX_ATTRIBUTE_INTS:
    case SPMX_ATTRIBUTE_REALS:
    case SPMX_ATTRIBUTE_STRS:
        return list_literal(pool, attribute, literal);
    }
    return spmx_fail(SPMX_INVALID, "%d is no type of attribute", (int)attribute->type);
}

/* A list of numbers is one of reals if any of them is real. */
static spmx_status take_list(spmx_pool *pool, const spmx_literal *list, spmx_op_attribute *attribute) {
    int64_t *integers = NULL;
    double *reals = NULL;
    spmx_string *strings = NULL;
    unsigned kinds = 0;
    SPMX_TRY(SPMX_POOL_NEW(pool, integers, list->count));
    SPMX_TRY(SPMX_POOL_NEW(pool, reals, list->count));
    SPMX_TRY(SPMX_POOL_NEW(pool, strings, list->count));
    for (int64_t i = 0; i < list->count; i++) {
        const spmx_literal *item = &list->items[i];
        kinds |= 1U << item->kind;
        integers[i] = item->integer;
        reals[i] = item->real;
        strings[i] = (spmx_string){item->text, item->count};
    }
    const char *name = attribute->name;
    int count = (int)list->count;
    if (kinds == 1U << SPMX_STRING)
        *attribute = (spmx_op_attribute){name, SPMX_ATTRIBUTE_STRS, count, .strings = strings};
    else if (kinds & ~(1U << SPMX_INTEGER | 1U << SPMX_REAL))
        return spmx_fail(SPMX_INVALID, "the list %s must be all numbers or all strings", name);
    else if (kinds & 1U << SPMX_REAL)
        *attribute = (spmx_op_attribute){name, SPMX_ATTRIBUTE_REALS, count, .reals = reals};
    else
        *attribute = (spmx_op_attribute){name, SPMX_ATTRIBUTE_INTS, count, .integers = integers};
    return SPMX_OK;
}

static spmx_status parse_attribute(spmx_pool *pool, const char **text, spmx_op_attribute *attribute) {
    char word[SPMX_PARAMETER_NAME_SIZE];
    const char *name = NULL;
    spmx_literal value;
    if (!spmx_read_word(text, word) || !spmx_read_mark(text, "="))
        return spmx_fail(SPMX_INVALID, "expected NAME=VALUE at '%s'", *text);
    SPMX_TRY(spmx_pool_copy(pool, &name, word, strlen(word)));
    SPMX_TRY(spmx_read_literal(text, pool, &value));
    spmx_read_mark(text, ",");
    *attribute = (spmx_op_attribute)SPMX_INT_ATTRIBUTE(name, value.integer);
    if (value.kind == SPMX_REAL)
        *attribute = (spmx_op_attribute){name, SPMX_ATTRIBUTE_REAL, .real = value.real};
    else if (value.kind == SPMX_BOOL)
        *attribute = (spmx_op_attribute)SPMX_BOOL_ATTRIBUTE(name, value.integer);
    else if (value.kind == SPMX_STRING)
        *attribute = (spmx_op_attribute){name, SPMX_ATTRIBUTE_STR, .string = {value.text, value.count}};
    return value.kind == SPMX_LIST ? take_list(pool, &value, attribute) : SPMX_OK;
}

spmx_status spmx_parse_attributes(spmx_pool *pool, const char *text, spmx_op_attribute **attributes,
                                  int *count) {
    *attributes = NULL;
    for (*count = 0; text && *text; ++*count) {
        SPMX_TRY(SPMX_POOL_EXTEND(pool, *attributes, *count));
        SPMX_TRY(parse_attribute(pool, &text, &(*attributes)[*count]));
    }
    return SPMX_OK;
}
