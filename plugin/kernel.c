/* Emitting a plugin's kernel. */
#include "plugin/kernel.h"

#include "core/options.h"
#include "expanders/gather/rows.h"
#include "registry/registry.h"
#include "registry/signature.h"

#include <string.h>

static spmx_status make_params(spmx_expansion *e, const spmx_kernel *kernel, spmx_kernel_params **params,
                               size_t *size) {
    const char *names = kernel->inputs ? kernel->inputs : e->node->op->signature;
    SPMX_TRY(spmx_signature_parse(names, &(spmx_signature){0}));
    *size = sizeof **params + kernel->data_size + strlen(names) + 1;
    SPMX_TRY(spmx_pool_take(e->pool, params, 1, *size));
    (*params)->run = kernel->run;
    (*params)->threads = spmx_max(e->plan->threads, 1);
    for (int i = 0; i < e->node->operand_count; i++)
        (*params)->operand_types = (*params)->operand_types * 31 +
                                   spmx_layout_hash(e->mesh, &e->node->operands[i]->type, &(spmx_layout){0});
    (*params)->data_size = kernel->data_size;
    if (kernel->data_size)
        memcpy((*params)->bytes, kernel->data, kernel->data_size);
    memcpy((*params)->bytes + kernel->data_size, names, strlen(names) + 1);
    return SPMX_OK;
}

static spmx_status make_kind(spmx_expansion *e, const spmx_kernel *kernel, spmx_step_kind **kind) {
    const char *name = kernel->name ? kernel->name : e->node->op->name;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, *kind, 1));
    (*kind)->run = spmx_run_kernel;
    (*kind)->flags = (kernel->forwards ? SPMX_BORROWS : 0) | (e->node->op->stateful ? SPMX_STATEFUL : 0);
    return spmx_pool_copy(e->pool, &(*kind)->name, name, strlen(name));
}

static spmx_status make_result(spmx_expansion *e, const spmx_kernel *kernel, spmx_value *first,
                               spmx_value **result) {
    const spmx_type *type = kernel->type ? kernel->type : &e->node->type;
    const spmx_layout whole = {0}, *layout = kernel->layout;
    SPMX_TRY(spmx_check_result_type(type));
    if (kernel->keeps_rows)
        return first && first->row_source && !type->sparse && spmx_dtype_size(type->dtype) &&
                       type->dtype != SPMX_STR
                   ? spmx_new_rows_like(e, first, type->dtype, result)
                   : spmx_fail(
                         SPMX_INVALID,
                         "to keep rows, a kernel has gathered rows as input 0, and makes dense numbers");
    if (!layout && type->dtype != SPMX_OPAQUE)
        SPMX_TRY(spmx_refuse_local(first, "input 0 of a kernel that sets neither layout nor keeps_rows"));
    if (!layout)
        layout = first && type->dtype != SPMX_OPAQUE ? &first->layout : &whole;
    SPMX_TRY(spmx_fail_at(spmx_check_layout(e->mesh, layout, type), "a kernel's result"));
    if (!kernel->keeps_pattern)
        return spmx_new_value(e, type, layout, result);
    if (!first || !first->type.sparse || !type->sparse || !spmx_same_shape(type, &first->type) ||
        !spmx_layout_equal(e->mesh, type, layout, &first->layout))
        return spmx_fail(
            SPMX_INVALID,
            "to keep a pattern, a kernel's result and input 0 are sparse, of one shape and layout");
    return spmx_new_like(e, first, type->dtype, result);
}

static spmx_status note_writers(spmx_expansion *e, const spmx_step *step) {
    spmx_plan *plan = e->plan;
    for (int i = 0; i < step->input_count; i++) {
        const spmx_value *variable = step->inputs[i]->original;
        bool writable = variable->origin == SPMX_OF_VARIABLE && !variable->updated;
        for (int earlier = 0; earlier < i && writable; earlier++) {
            if (step->inputs[earlier]->original != variable)
                continue;
            if (step->inputs[earlier] != step->inputs[i])
                return spmx_fail(SPMX_INVALID, "a kernel that may write a var cannot get it in two layouts");
            writable = false;
        }
        if (!writable)
            continue;
        SPMX_TRY(SPMX_POOL_EXTEND(e->pool, plan->writers, plan->writer_count));
        plan->writers[plan->writer_count++] = (spmx_writer){step, step->inputs[i]};
    }
    return SPMX_OK;
}

spmx_status spmx_emit_kernel(spmx_expansion *e, const spmx_kernel *given, spmx_value *const *inputs,
                             int count, spmx_value **result) {
    SPMX_REQUIRE(e);
    SPMX_REQUIRE(result);
    spmx_kernel kernel = {0};
    SPMX_TRY(spmx_read_options(&kernel, sizeof kernel, given));
    if (!kernel.run || count < 0 || (count && !inputs) || (kernel.data_size && !kernel.data))
        return spmx_fail(SPMX_INVALID,
                         "a kernel needs a run function, and the inputs and data that it counts");
    spmx_value **complete = NULL;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, complete, count));
    for (int i = 0; i < count; i++) {
        complete[i] = inputs[i];
        SPMX_TRY(spmx_complete(e, &complete[i]));
    }
    spmx_kernel_params *params = NULL;
    spmx_step_kind *kind = NULL;
    size_t size = 0;
    SPMX_TRY(make_params(e, &kernel, &params, &size));
    SPMX_TRY(make_kind(e, &kernel, &kind));
    SPMX_TRY(make_result(e, &kernel, count ? complete[0] : NULL, result));
    SPMX_TRY(spmx_emit(e, kind, params, size, complete, count, result));
    return kind->flags & SPMX_STATEFUL ? note_writers(e, (*result)->maker) : SPMX_OK;
}
