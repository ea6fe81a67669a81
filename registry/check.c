#include "registry/check.h"

#include "registry/descriptor.h"
#include "registry/signature.h"

#include <string.h>

static spmx_status check_dotted(const char *name) {
    char word[SPMX_PARAMETER_NAME_SIZE];
    const char *at = name;
    bool sound = strchr(name, '.') && !strchr(name, ' ');
    do
        sound = sound && spmx_read_word(&at, word) && !strchr("0123456789", *word);
    while (sound && spmx_read_mark(&at, "."));
    return sound && !*at
               ? SPMX_OK
               : spmx_fail(SPMX_INVALID, "a plugin's names have a dot, as in vendor.name, unlike '%s'", name);
}

static spmx_status check_op(const spmx_op *op) {
    if (!op->name || !op->signature || !op->type)
        return spmx_fail(SPMX_INVALID, "an op needs a name, a signature and a type rule");
    return spmx_fail_at(spmx_signature_parse(op->signature, &(spmx_signature){0}), "op %s", op->name);
}

spmx_status spmx_check_form(const spmx_registration *r, bool built_in) {
    const spmx_sparse_expander *expander = r->descriptor;
    const spmx_opaque *opaque = r->descriptor;
    const spmx_gradient *gradient = r->descriptor;
    if (!built_in)
        SPMX_TRY(spmx_check_descriptor(r));
    if (r->kind == SPMX_REGISTERS_SPARSE && (!expander->name || !expander->op || !expander->expand))
        return spmx_fail(SPMX_INVALID, "a sparse expander needs a name, an op and an expand function");
    if (r->kind == SPMX_REGISTERS_OPAQUE && (!opaque->name || !opaque->size))
        return spmx_fail(SPMX_INVALID, "an opaque type needs a name and a size");
    if (r->kind == SPMX_REGISTERS_GRADIENT && (!gradient->op || !gradient->formulas))
        return spmx_fail(SPMX_INVALID, "a gradient needs an op and formulas");
    return r->kind == SPMX_REGISTERS_OP ? check_op(r->descriptor) : SPMX_OK;
}

spmx_status spmx_check_plugin_name(const spmx_registration *r) {
    if (r->kind == SPMX_REGISTERS_SPARSE || r->kind == SPMX_REGISTERS_GRADIENT)
        return SPMX_OK;
    return check_dotted(r->kind == SPMX_REGISTERS_OP ? ((const spmx_op *)r->descriptor)->name
                                                     : ((const spmx_opaque *)r->descriptor)->name);
}
