#include "registry/gradient.h"

#include <string.h>

typedef struct formula {
    char name[SPMX_PARAMETER_NAME_SIZE]; /* d_PARAMETER */
    const char *text;
    int size;
} formula;

/* Reads the formula at `*at`, and moves that to the next one. False at the end, or at what is no formula. */
static bool next_formula(const char **at, formula *f) {
    const char *text = *at + strspn(*at, " \n");
    if (!spmx_read_word(&text, f->name) || strncmp(f->name, "d_", 2) != 0 || !spmx_read_mark(&text, "="))
        return false;
    f->text = text;
    for (bool quoted = false; *text && (quoted || *text != ';'); text++)
        quoted ^= *text == '"';
    f->size = (int)(text - f->text);
    while (f->size && strchr(" \n", f->text[f->size - 1]))
        f->size--;
    *at = text + (*text == ';');
    return true;
}

static bool has_parameter(const spmx_signature *signature, const char *name, bool tensor) {
    for (int p = 0; p < signature->count; p++)
        if (strcmp(signature->parameters[p].name, name) == 0)
            return !tensor || signature->parameters[p].kind == SPMX_ABSENT;
    return false;
}

static spmx_status check_formulas(const char *at, const spmx_op *op) {
    spmx_signature signature;
    SPMX_TRY(spmx_signature_parse(op->signature, &signature));
    if (has_parameter(&signature, "result", false) || has_parameter(&signature, "d_result", false))
        return spmx_fail(SPMX_INVALID, "no parameter of the op may be named result or d_result");
    for (formula f; next_formula(&at, &f);) {
        if (!has_parameter(&signature, f.name + 2, true))
            return spmx_fail(SPMX_INVALID, "%s: (%s) has no tensor %s", f.name, op->signature, f.name + 2);
        SPMX_TRY(spmx_fail_at(spmx_check_formula(f.text, (size_t)f.size), "%s", f.name));
    }
    at += strspn(at, " \n");
    return *at ? spmx_fail(SPMX_INVALID, "expected 'd_PARAMETER = FORMULA', found '%s'", at) : SPMX_OK;
}

spmx_status spmx_check_formulas(const spmx_gradient *gradient, const spmx_op *op) {
    return spmx_fail_at(check_formulas(gradient->formulas, op), "the gradient of %s", op->name);
}

static const char *parameter_of(const spmx_signature *signature, int operand) {
    for (int p = 0; p < signature->count; p++)
        if (signature->parameters[p].kind == SPMX_ABSENT && (!operand-- || signature->parameters[p].variadic))
            return signature->parameters[p].name;
    return "";
}

static bool find_formula(const spmx_gradient *gradient, const char *parameter, formula *f) {
    for (const char *at = gradient ? gradient->formulas : ""; next_formula(&at, f);)
        if (strcmp(f->name + 2, parameter) == 0)
            return true;
    return false;
}

bool spmx_has_slope(const spmx_node *node, int operand) {
    spmx_signature signature;
    formula f;
    return node->kind != SPMX_NODE_OP || spmx_signature_parse(node->op->signature, &signature) != SPMX_OK ||
           !find_formula(spmx_find_gradient(node->op->name), parameter_of(&signature, operand), &f) ||
           f.size != 1 || *f.text != '0';
}

static void name_parameters(spmx_backward *b, const spmx_signature *signature) {
    const spmx_node *node = b->node;
    for (int p = 0, i = 0; p < signature->count; p++) {
        const spmx_parameter *parameter = &signature->parameters[p];
        spmx_argument *value = &b->scope.names[b->scope.count++];
        *value = (spmx_argument){.keyword = parameter->name};
        if (parameter->kind != SPMX_ABSENT)
            value->literal = *spmx_node_attribute(node, parameter->name);
        else if (i < node->operand_count)
            value->node = node->operands[parameter->variadic && b->operand > i ? b->operand : i++];
    }
    spmx_scope_name(&b->scope, "result", b->node);
    spmx_scope_name(&b->scope, "d_result", b->cotangent);
}

static spmx_status rework(spmx_scope *scope, spmx_node **d, const char *format, const char *detail) {
    spmx_scope_name(scope, "d", *d);
    return spmx_formula(scope, d, format, detail);
}

/* Sums over the axes along which a tensor of `type` was broadcast. */
static spmx_status undo_broadcast(spmx_scope *scope, const spmx_type *type, spmx_node **d) {
    const spmx_type given = (*d)->type;
    int64_t axes[SPMX_MAX_RANK];
    int count = 0, extra = given.rank - type->rank;
    for (int a = 0; a < given.rank; a++) {
        int64_t size = a < extra ? 1 : type->shape[a - extra];
        if (given.shape[a] != size && given.shape[a] != 1 && size != 1)
            return spmx_fail(SPMX_INVALID, "its rule gives %s for %s", spmx_type_text(&given).text,
                             spmx_type_text(type).text);
        if (a < extra || (size == 1 && given.shape[a] != 1))
            axes[count++] = a;
    }
    if (!count)
        return SPMX_OK;
    if (count == extra)
        return rework(scope, d, "reduce_sum(d, axis=%s)", spmx_list_text(axes, count).text);
    SPMX_TRY(rework(scope, d, "reduce_sum(d, axis=%s, keepdims=true)", spmx_list_text(axes, count).text));
    return extra > 0
               ? rework(scope, d, "reshape(d, %s)", spmx_list_text((*d)->type.shape + extra, type->rank).text)
               : SPMX_OK;
}

/* Gives `*d` the type of the gradient by `operand`. */
static spmx_status conform(spmx_scope *scope, spmx_node *operand, spmx_node **d) {
    const spmx_type *type = &operand->type;
    spmx_dtype dtype = type->dtype == SPMX_F64 ? SPMX_F64 : SPMX_F32;
    if (type->dtype == SPMX_OPAQUE || (*d)->type.dtype == SPMX_OPAQUE)
        return spmx_same_type(&(*d)->type, type)
                   ? SPMX_OK
                   : spmx_fail(SPMX_INVALID, "its rule gives %s for %s", spmx_type_text(&(*d)->type).text,
                               spmx_type_text(type).text);
    if ((*d)->type.sparse && !(type->sparse && spmx_same_shape(&(*d)->type, type)))
        SPMX_TRY(rework(scope, d, "%s(d)", "_spread"));
    SPMX_TRY(undo_broadcast(scope, type, d));
    if ((*d)->type.dtype != dtype)
        SPMX_TRY(rework(scope, d, "cast(d, \"%s\")", spmx_dtype_name(dtype)));
    bool same_shape = spmx_same_shape(&(*d)->type, type);
    spmx_scope_name(scope, "operand", operand);
    if (type->sparse)
        return rework(scope, d, "%s(operand, d)", "_at_entries");
    return same_shape ? SPMX_OK
                      : rework(scope, d, "broadcast_to(d, %s)", spmx_list_text(type->shape, type->rank).text);
}

spmx_status spmx_pull_back(spmx_pool *pool, spmx_node *node, int operand, spmx_node *cotangent,
                           spmx_node **gradient) {
    *gradient = cotangent;
    if (node->kind == SPMX_NODE_LAYOUT)
        return SPMX_OK;
    spmx_backward b = {{.pool = pool, .origin = node}, node, operand, cotangent};
    const spmx_gradient *rule = spmx_find_gradient(node->op->name);
    spmx_signature signature;
    formula f;
    SPMX_TRY(spmx_signature_parse(node->op->signature, &signature));
    name_parameters(&b, &signature);
    const char *parameter = parameter_of(&signature, operand);
    if (find_formula(rule, parameter, &f))
        SPMX_TRY(spmx_formula(&b.scope, gradient, "%.*s", f.size, f.text));
    else if (rule && rule->rule)
        SPMX_TRY(rule->rule(&b, gradient));
    else
        return spmx_fail(SPMX_UNSUPPORTED,
                         "it has no gradient by its operand %s; stop_gradient() there would count it as 0",
                         parameter);
    spmx_scope scope = {.pool = pool, .origin = node};
    return *gradient ? conform(&scope, node->operands[operand], gradient) : SPMX_OK;
}
