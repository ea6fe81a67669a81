/* What a plugin can ask of a node. */
#include "graph/node.h"

#include <string.h>

const spmx_type *spmx_node_operand(const spmx_node *node, int index) {
    return node && index >= 0 && index < node->operand_count ? &node->operands[index]->type : NULL;
}

static spmx_status find(const spmx_node *node, const char *name, const spmx_literal **value) {
    *value = name ? spmx_node_attribute(node, name) : NULL;
    if (!*value)
        return spmx_fail(SPMX_NOT_FOUND, "there is no attribute '%s'", name ? name : "");
    return (*value)->kind == SPMX_ABSENT ? spmx_fail(SPMX_NOT_FOUND, "%s is not given", name) : SPMX_OK;
}

static spmx_status store(const spmx_literal *item, const char *name, spmx_literal_kind kind, void *values,
                         int64_t index) {
    static const char *const kinds[] = {[SPMX_INTEGER] = "an int",
                                        [SPMX_REAL] = "a real",
                                        [SPMX_BOOL] = "a bool",
                                        [SPMX_STRING] = "a str",
                                        [SPMX_LIST] = "a list"};
    if (item->kind != kind && !(kind == SPMX_REAL && item->kind == SPMX_INTEGER))
        return spmx_fail(SPMX_INVALID, "%s holds %s, which cannot be read as %s", name, kinds[item->kind],
                         kinds[kind]);
    if (kind == SPMX_INTEGER)
        ((int64_t *)values)[index] = item->integer;
    else if (kind == SPMX_REAL)
        ((double *)values)[index] = item->real;
    else if (kind == SPMX_BOOL)
        ((bool *)values)[index] = item->integer != 0;
    else
        ((spmx_string *)values)[index] = (spmx_string){item->text, item->count};
    return SPMX_OK;
}

static spmx_status read_one(const spmx_node *node, const char *name, spmx_literal_kind kind, void *value) {
    const spmx_literal *literal = NULL;
    SPMX_TRY(find(node, name, &literal));
    return store(literal, name, kind, value, 0);
}

static spmx_status read_list(const spmx_node *node, const char *name, spmx_literal_kind kind, void *values,
                             int capacity, int *count) {
    const spmx_literal *list = NULL;
    *count = 0;
    SPMX_TRY(find(node, name, &list));
    if (list->kind != SPMX_LIST)
        return spmx_fail(SPMX_INVALID, "%s is not a list", name);
    *count = (int)list->count;
    if (values && *count > capacity)
        return spmx_fail(SPMX_INVALID, "%s has %d items, and may have %d at most", name, *count, capacity);
    for (int i = 0; values && i < *count; i++)
        SPMX_TRY(store(&list->items[i], name, kind, values, i));
    return SPMX_OK;
}

spmx_status spmx_node_int(const spmx_node *node, const char *name, int64_t *value) {
    SPMX_REQUIRE(node);
    SPMX_REQUIRE(value);
    return read_one(node, name, SPMX_INTEGER, value);
}

spmx_status spmx_node_real(const spmx_node *node, const char *name, double *value) {
    SPMX_REQUIRE(node);
    SPMX_REQUIRE(value);
    return read_one(node, name, SPMX_REAL, value);
}

spmx_status spmx_node_bool(const spmx_node *node, const char *name, bool *value) {
    SPMX_REQUIRE(node);
    SPMX_REQUIRE(value);
    return read_one(node, name, SPMX_BOOL, value);
}

spmx_status spmx_node_str(const spmx_node *node, const char *name, spmx_string *value) {
    SPMX_REQUIRE(node);
    SPMX_REQUIRE(value);
    return read_one(node, name, SPMX_STRING, value);
}

spmx_status spmx_node_ints(const spmx_node *node, const char *name, int64_t *values, int capacity,
                           int *count) {
    SPMX_REQUIRE(node);
    SPMX_REQUIRE(count);
    return read_list(node, name, SPMX_INTEGER, values, capacity, count);
}

spmx_status spmx_node_reals(const spmx_node *node, const char *name, double *values, int capacity,
                            int *count) {
    SPMX_REQUIRE(node);
    SPMX_REQUIRE(count);
    return read_list(node, name, SPMX_REAL, values, capacity, count);
}

spmx_status spmx_node_strs(const spmx_node *node, const char *name, spmx_string *values, int capacity,
                           int *count) {
    SPMX_REQUIRE(node);
    SPMX_REQUIRE(count);
    return read_list(node, name, SPMX_STRING, values, capacity, count);
}

spmx_status spmx_node_shape(const spmx_node *node, const char *name, spmx_type *type) {
    SPMX_REQUIRE(node);
    SPMX_REQUIRE(type);
    spmx_type read = {0};
    SPMX_TRY(spmx_node_ints(node, name, read.shape, SPMX_MAX_RANK, &read.rank));
    SPMX_TRY(spmx_fail_at(spmx_type_check(&read), "%s", name));
    type->rank = read.rank;
    memcpy(type->shape, read.shape, sizeof read.shape);
    return SPMX_OK;
}
