/* What a plugin's expander can look at, and how it asks for layouts. */
#include "expanders/sharding/factors.h"
#include "plugin/kernel.h"

#include <string.h>

const spmx_node *spmx_expansion_node(const spmx_expansion *e) {
    return e ? e->node : NULL;
}

const void *spmx_expansion_config(const spmx_expansion *e) {
    return e ? e->config : NULL;
}

spmx_value *spmx_expansion_operand(const spmx_expansion *e, int index) {
    return e && index >= 0 && index < e->node->operand_count ? e->operands[index] : NULL;
}

void spmx_expansion_explain(spmx_expansion *e, const char *reason) {
    if (e && reason)
        spmx_label_add(&e->reason, "%s%s", e->reason.text[0] ? "; " : "", reason);
}

const spmx_type *spmx_value_type(const spmx_value *value) {
    return value ? &value->type : NULL;
}

spmx_status spmx_complete(spmx_expansion *e, spmx_value **value) {
    if (!*value)
        return spmx_fail(SPMX_INVALID, "a value is null");
    spmx_layout layout = spmx_layout_reduced(&(*value)->layout);
    return (*value)->layout.partial ? spmx_relayout(e, value, &layout) : SPMX_OK;
}

spmx_status spmx_value_test(spmx_expansion *e, spmx_value *value,
                            bool (*test)(const spmx_block *block, const void *data), const void *data,
                            bool *holds) {
    SPMX_REQUIRE(e);
    SPMX_REQUIRE(holds);
    *holds = false;
    SPMX_TRY(spmx_refuse_local(value, "the value to test"));
    if (value && !value->constant)
        return SPMX_OK;
    SPMX_REQUIRE(test);
    SPMX_TRY(spmx_complete(e, &value));
    SPMX_TRY(spmx_evaluate(e, value));
    int64_t everywhere = test(&value->block, data);
    SPMX_TRY(spmx_reduce(e->plan->mesh, &everywhere, 1, SPMX_REDUCE_MIN));
    *holds = everywhere;
    return SPMX_OK;
}

static spmx_status hand_out(spmx_expansion *e, const spmx_layout *layout, const spmx_layout **kept) {
    spmx_layout *copy = NULL;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, copy, 1));
    *copy = *layout;
    *kept = copy;
    return SPMX_OK;
}

spmx_status spmx_value_layout(spmx_expansion *e, spmx_value *value, const spmx_layout **layout,
                              const char **text) {
    SPMX_REQUIRE(e);
    if (!value)
        return spmx_fail(SPMX_INVALID, "a value is null");
    SPMX_TRY(spmx_refuse_local(value, "a value with a layout"));
    value->open = false;
    spmx_layout completed = spmx_layout_reduced(&value->layout);
    spmx_label label = spmx_layout_text(e->mesh, &completed, value->type.rank);
    if (text)
        SPMX_TRY(spmx_pool_copy(e->pool, text, label.text, strlen(label.text)));
    return layout ? hand_out(e, &completed, layout) : SPMX_OK;
}

spmx_status spmx_expansion_layout(spmx_expansion *e, const char *text, const char *partial,
                                  const spmx_layout **layout) {
    SPMX_REQUIRE(e);
    SPMX_REQUIRE(text);
    SPMX_REQUIRE(layout);
    spmx_layout parsed, summed = {0};
    int rank = text[strspn(text, " ")] != '\0';
    for (const char *c = text; *c; c++)
        rank += *c == ',';
    SPMX_TRY(spmx_layout_parse(e->mesh, text, (int)spmx_min(rank, SPMX_MAX_RANK), &parsed));
    if (partial)
        SPMX_TRY(spmx_layout_parse(e->mesh, partial, 1, &summed));
    if (spmx_layout_axes(&parsed) & spmx_layout_axes(&summed))
        return spmx_fail(SPMX_INVALID, "layout [%s] cannot also be partial over %s", text, partial);
    parsed.partial = spmx_layout_axes(&summed);
    return hand_out(e, &parsed, layout);
}

spmx_status spmx_layout_with_reduction(spmx_expansion *e, const spmx_layout **layout,
                                       spmx_reduction reduction) {
    SPMX_REQUIRE(e);
    SPMX_REQUIRE(layout);
    SPMX_REQUIRE(*layout);
    if ((unsigned)reduction > SPMX_REDUCE_MAX)
        return spmx_fail(SPMX_INVALID, "there is no reduction %d", (int)reduction);
    spmx_layout changed = **layout;
    changed.reduction = changed.partial ? reduction : SPMX_REDUCE_SUM;
    return hand_out(e, &changed, layout);
}

spmx_status spmx_check_layout(const spmx_mesh *mesh, const spmx_layout *layout, const spmx_type *type) {
    for (int d = 0; d < SPMX_MAX_RANK; d++) {
        const spmx_split *split = &layout->dim[d];
        if (split->count && d >= type->rank)
            return spmx_fail(SPMX_INVALID, "the layout cuts dimension %d, which %s lacks", d,
                             spmx_type_text(type).text);
        if (split->count && split->bounds && split->bounds[spmx_split_parts(mesh, split)] != type->shape[d])
            return spmx_fail(SPMX_INVALID, "the layout cuts dimension %d for another size than %s has", d,
                             spmx_type_text(type).text);
    }
    if (layout->partial && (type->sparse || !spmx_dtype_computes(type->dtype)))
        return spmx_fail(SPMX_INVALID, "%s cannot be a partial %s", spmx_type_text(type).text,
                         layout->reduction == SPMX_REDUCE_SUM ? "sum" : "minimum or maximum");
    return SPMX_OK;
}

spmx_status spmx_emit_relayout(spmx_expansion *e, spmx_value **value, const spmx_layout *layout) {
    SPMX_REQUIRE(e);
    SPMX_REQUIRE(value);
    if (!*value || !layout)
        return spmx_fail(SPMX_INVALID, "a value or a layout is null");
    SPMX_TRY(spmx_refuse_local(*value, "the value to lay out"));
    if (layout->partial)
        return spmx_fail(SPMX_INVALID, "only a kernel's result can have a partial layout");
    SPMX_TRY(spmx_check_layout(e->mesh, layout, &(*value)->type));
    return spmx_relayout(e, value, layout);
}

typedef struct lettering {
    const char *at;
    char letters[SPMX_MAX_FACTORS + 1];
    int64_t sizes[SPMX_MAX_FACTORS];
} lettering;

static spmx_status read_operand(lettering *l, const spmx_type *type, spmx_factor_map *map) {
    if (strcspn(l->at, ",-") != (size_t)type->rank)
        return spmx_fail(SPMX_INVALID, "%s needs %d letters", spmx_type_text(type).text, type->rank);
    for (int d = 0; d < type->rank; d++, l->at++) {
        size_t factor = strcspn(l->letters, (char[]){*l->at, '\0'});
        map->of[d] = (int8_t)(*l->at == '_' ? SPMX_WHOLE : (int)factor);
        if (*l->at == '_')
            continue;
        if (factor == SPMX_MAX_FACTORS)
            return spmx_fail(SPMX_UNSUPPORTED, "there may be %d letters at most", SPMX_MAX_FACTORS);
        if (l->letters[factor] && l->sizes[factor] != type->shape[d])
            return spmx_fail(SPMX_INVALID, "%c is both %" PRId64 " and %" PRId64, *l->at, l->sizes[factor],
                             type->shape[d]);
        if (memchr(l->at - d, *l->at, (size_t)d))
            return spmx_fail(SPMX_INVALID, "%c is twice in one value", *l->at);
        l->letters[factor] = *l->at;
        l->sizes[factor] = type->shape[d];
    }
    return SPMX_OK;
}

/* The type serves to weigh the layouts, and takes a dimension that is whole from the node where it can. */
static spmx_status read_result(const lettering *l, const spmx_type *of_node, spmx_type *type,
                               spmx_factor_map *map) {
    *type = (spmx_type){.dtype = of_node->dtype == SPMX_OPAQUE ? SPMX_F32 : of_node->dtype,
                        .rank = (int)strlen(l->at)};
    if (type->rank > SPMX_MAX_RANK)
        return spmx_fail(SPMX_INVALID, "the result has more than %d letters", SPMX_MAX_RANK);
    type->sparse = of_node->sparse && of_node->rank == type->rank;
    for (int d = 0; d < type->rank; d++) {
        const char *letter = strchr(l->letters, l->at[d]);
        if (l->at[d] != '_' && (!letter || strchr(l->at + d + 1, *letter)))
            return spmx_fail(SPMX_INVALID, "%c is in no value, or twice in the result", l->at[d]);
        map->of[d] = (int8_t)(letter ? letter - l->letters : SPMX_WHOLE);
        type->shape[d] = letter                        ? l->sizes[letter - l->letters]
                         : of_node->rank == type->rank ? of_node->shape[d]
                                                       : 1;
    }
    return SPMX_OK;
}

/* Only the entries of a loaded constant have been counted. Any other value may have as many as its shape
 * allows. */
static bool may_be_large_sparse(const spmx_value *value) {
    enum { SMALL_BYTES = 1 << 20 };
    bool counted = value->constant && value->ready && !value->maker;
    return value->type.sparse && (spmx_value_bytes(value) > SMALL_BYTES ||
                                  (!counted && spmx_type_dense_bytes(&value->type) > SMALL_BYTES));
}

static spmx_status align(spmx_expansion *e, const char *dimensions, spmx_value **values, int count,
                         spmx_layout *layout) {
    lettering l = {.at = dimensions};
    spmx_factor_map *maps = NULL, result_map = {0};
    spmx_type result;
    if (count < 1)
        return spmx_fail(SPMX_INVALID, "there are no values");
    SPMX_TRY(SPMX_POOL_NEW(e->pool, maps, count));
    for (int i = 0; i < count; i++) {
        if (!values[i] || values[i]->type.dtype == SPMX_OPAQUE)
            return spmx_fail(SPMX_INVALID, "value %d is null or opaque", i);
        SPMX_TRY(spmx_refuse_local(values[i], "a value to align"));
        SPMX_TRY(spmx_settle(e, &values[i]));
        SPMX_TRY(read_operand(&l, &values[i]->type, &maps[i]));
        maps[i].stays_cut = may_be_large_sparse(values[i]);
        const char *mark = i + 1 < count ? "," : "->";
        if (strncmp(l.at, mark, strlen(mark)) != 0)
            return spmx_fail(SPMX_INVALID, "expected %s at '%s'", mark, l.at);
        l.at += strlen(mark);
    }
    SPMX_TRY(read_result(&l, &e->node->type, &result, &result_map));
    /* What is wanted of the node's result says nothing about a value of another shape on the way there. */
    const spmx_layout *wanted = e->wanted;
    e->wanted = spmx_same_shape(&result, &e->node->type) ? wanted : NULL;
    spmx_status status = spmx_align(e, values, maps, count, &result, &result_map, layout);
    e->wanted = wanted;
    return status;
}

spmx_status spmx_emit_align(spmx_expansion *e, const char *dimensions, spmx_value **values, int count,
                            const spmx_layout **layout) {
    SPMX_REQUIRE(e);
    SPMX_REQUIRE(dimensions);
    SPMX_REQUIRE(values);
    SPMX_REQUIRE(layout);
    spmx_layout chosen;
    SPMX_TRY(spmx_fail_at(align(e, dimensions, values, count, &chosen), "aligning \"%s\"", dimensions));
    return hand_out(e, &chosen, layout);
}
