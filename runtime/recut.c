#include "runtime/recut.h"

#include "mesh/balance.h"

/* The instance's threads may communicate only on its own mesh. The view shares the tensor's memory. */
static spmx_tensor view_on(spmx_mesh *mesh, const spmx_tensor *tensor) {
    return (spmx_tensor){.transient = true,
                         .mesh = mesh,
                         .type = tensor->type,
                         .layout = tensor->layout,
                         .block = tensor->block};
}

static bool can_recut_for(const spmx_instance *instance, const spmx_plan *plan) {
    const spmx_function *function = instance->function;
    for (int kind = SPMX_ARGUMENT; kind <= SPMX_VARIABLE; kind++)
        for (int p = 0; p < function->port_counts[kind]; p++) {
            int s = function->port_statements[kind][p];
            const spmx_tensor *tensor = instance->given[s];
            spmx_layout layout = tensor->layout;
            if (kind == SPMX_ARGUMENT && tensor->free_cut &&
                layout.dim[0].count == plan->declared[s]->layout.dim[0].count)
                layout.dim[0].bounds = plan->declared[s]->layout.dim[0].bounds;
            if (!spmx_same_type(&tensor->type, &plan->declared[s]->type) ||
                !spmx_layout_equal(instance->mesh, &tensor->type, &layout, &plan->declared[s]->layout))
                return false;
        }
    return true;
}

/* Collective: the sum of the arguments' heaviest parts under the cuts of `plan`, or if that is NULL, their
 * own. */
static spmx_status weigh(const spmx_instance *instance, const spmx_plan *plan, double *weight) {
    *weight = 0;
    for (int a = 0; a < instance->function->port_counts[SPMX_ARGUMENT]; a++) {
        int s = instance->function->port_statements[SPMX_ARGUMENT][a];
        spmx_tensor view = view_on(instance->mesh, instance->given[s]);
        double heaviest = 0;
        if (instance->given[s]->free_cut)
            SPMX_TRY(
                spmx_heaviest_part(&view, plan ? plan->declared[s]->layout.dim : view.layout.dim, &heaviest));
        *weight += heaviest;
    }
    return SPMX_OK;
}

static spmx_status recut(spmx_instance *instance, const spmx_plan *plan) {
    for (int a = 0; a < instance->function->port_counts[SPMX_ARGUMENT]; a++) {
        int s = instance->function->port_statements[SPMX_ARGUMENT][a];
        spmx_tensor view = view_on(instance->mesh, instance->given[s]);
        if (spmx_layout_equal(instance->mesh, &view.type, &view.layout, &plan->declared[s]->layout))
            continue;
        SPMX_TRY(spmx_tensor_move(&view, &plan->declared[s]->layout, &instance->recut[a]));
        instance->given[s] = instance->recut[a];
    }
    return SPMX_OK;
}

spmx_status spmx_recut_arguments(spmx_instance *instance, spmx_variant **chosen) {
    double own = 0, best = 0;
    *chosen = NULL;
    for (spmx_variant *v = instance->variants; v < instance->variants + SPMX_KEPT_PLANS; v++) {
        double weight = 0;
        if (!v->frame.plan || !can_recut_for(instance, v->frame.plan))
            continue;
        SPMX_TRY(weigh(instance, v->frame.plan, &weight));
        if (!*chosen || weight < best) {
            *chosen = v;
            best = weight;
        }
    }
    if (*chosen)
        SPMX_TRY(weigh(instance, NULL, &own));
    if (best > 2 * own + SPMX_NEGLIGIBLE_WEIGHT)
        *chosen = NULL;
    return *chosen ? spmx_agree(instance->mesh, recut(instance, (*chosen)->frame.plan)) : SPMX_OK;
}
