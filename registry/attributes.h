/* The attributes with which expanders and rewrites make nodes. */
#ifndef SPMX_REGISTRY_ATTRIBUTES_H
#define SPMX_REGISTRY_ATTRIBUTES_H

#include "graph/node.h"

/* The pair of arguments `attributes, attribute_count`: SPMX_ATTRIBUTES(SPMX_INT_ATTRIBUTE("axis", 1), ...).
 */
#define SPMX_ATTRIBUTES(...)                                                                                 \
    (spmx_op_attribute[]){__VA_ARGS__},                                                                      \
        (int)(sizeof((spmx_op_attribute[]){__VA_ARGS__}) / sizeof(spmx_op_attribute))
#define SPMX_NO_ATTRIBUTES NULL, 0
#define SPMX_INT_ATTRIBUTE(key, value)                                                                       \
    { .name = (key), .type = SPMX_ATTRIBUTE_INT, .integer = (value) }
#define SPMX_BOOL_ATTRIBUTE(key, value)                                                                      \
    { .name = (key), .type = SPMX_ATTRIBUTE_BOOL, .boolean = (value) }

/* Checks an attribute, and copies its value into `pool`. */
spmx_status spmx_attribute_literal(spmx_pool *pool, const spmx_op_attribute *attribute,
                                   spmx_literal *literal);
/* Reads text such as "axis=-1, perm=[1, 0], combiner=\"sum\"". NULL has no attributes. */
spmx_status spmx_parse_attributes(spmx_pool *pool, const char *text, spmx_op_attribute **attributes,
                                  int *count);

#endif
