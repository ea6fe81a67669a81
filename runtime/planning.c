/* The passes from the typed graph to a plan: rewrite, expand, finish. */
#include "expanders/dense/elementwise.h"
#include "expanders/dense/optimize.h"
#include "expanders/dense/pending_sums.h"
#include "plan/step.h"
#include "plan/workspace.h"
#include "registry/registry.h"
#include "runtime/first_values.h"
#include "runtime/loading.h"
#include "runtime/reordering.h"

#include <string.h>

typedef struct planning {
    const spmx_function *function;
    spmx_plan *plan;
    spmx_nodes nodes;
    spmx_value **declared; /* by statement */
    spmx_value **values;   /* by node, as are the rest */
    const spmx_layout **wanted;
    spmx_value **replaces;
    const spmx_node *
        *followers; /* the element-wise op of the same shape, or the optimizer, that alone reads a node */
} planning;

/* The layout wanted of a result is passed back through at most this many element-wise ops. Most have been
 * fused anyway. */
enum { MOST_FOLLOWERS = 4 };

static spmx_expansion expansion_of(spmx_plan *plan, const spmx_node *node) {
    return (spmx_expansion){
        .plan = plan, .mesh = plan->mesh, .pool = &plan->pool, .node = node, .source = node};
}

/* The layout that `text` states, or else the default one, cut where the parts of `ordering` end. By default,
 * a tensor that has an order is cut along it, however small it is. */
static spmx_status layout_for(const planning *p, const char *text, const spmx_type *type,
                              const spmx_ordering *ordering, spmx_layout *layout) {
    *layout = spmx_default_layout(p->plan->mesh, type);
    for (int d = type->rank - 1; d >= 0; d--)
        if (ordering->of[d])
            *layout = spmx_layout_along(p->plan->mesh, d);
    if (text)
        SPMX_TRY(spmx_layout_parse(p->plan->mesh, text, type->rank, layout));
    return spmx_layout_inner(p->plan->mesh, ordering, layout, &p->plan->pool);
}

typedef struct late_source {
    const spmx_function *function;
    int64_t statement;
} late_source;

/* This step communicates, which steps normally may not. It is safe here because it makes a constant, and all
 * ranks make those in the same order. */
static spmx_status load_late(spmx_call *call) {
    const late_source *late = call->params;
    return spmx_load_late(late->function, (int)late->statement, call->step->output, call->out);
}

static const spmx_step_kind load_step = {"load", load_late, SPMX_VIEWS};

static spmx_status declare(planning *p, int index, const spmx_type *type, const spmx_tensor *given) {
    const spmx_slot *slot = &p->function->slots[index];
    const spmx_graph *graph = p->function->graph;
    spmx_role role = graph->statements[index].role;
    spmx_expansion e = expansion_of(p->plan, NULL);
    spmx_value **value = &p->declared[index];
    spmx_layout layout;
    if (given)
        layout = given->layout;
    else
        SPMX_TRY(layout_for(p, slot->layout, type, &slot->ordering, &layout));
    if (role == SPMX_CONST && !slot->tensor) {
        SPMX_TRY(spmx_new_value(&e, type, &layout, value));
        SPMX_TRY(spmx_emit(&e, &load_step, &(late_source){p->function, index}, sizeof(late_source), NULL, 0,
                           value));
    } else if (role == SPMX_CONST) {
        SPMX_TRY(spmx_new_constant(&e, type, &layout, &slot->tensor->block, (uint64_t)index, value));
    } else {
        SPMX_TRY(spmx_new_value(&e, type, &layout, value));
        (*value)->origin = role == SPMX_VAR ? SPMX_OF_VARIABLE : SPMX_OF_ARGUMENT;
        (*value)->sees_variable = role == SPMX_VAR;
        (*value)->port = slot->port;
        /* An optimizer's slot takes its var's layout, whatever the order. */
        bool follows = index >= graph->statement_count - graph->slot_count;
        (*value)->open = !given && !slot->layout && (follows || !spmx_is_reordered(&slot->ordering));
    }
    if (type->sparse && given) {
        int64_t entries = given->block.count * spmx_layout_is_first_replica(e.mesh, &layout);
        SPMX_TRY(spmx_reduce(p->plan->mesh, &entries, 1, SPMX_REDUCE_SUM));
        (*value)->entries = (double)entries;
    }
    return SPMX_OK;
}

static spmx_status store_number(spmx_call *call) {
    const spmx_literal *number = &call->step->node->number;
    if (number->kind == SPMX_INTEGER)
        spmx_store_integer(call->out->dtype, call->out->values, 0, number->integer);
    else
        spmx_store_real(call->out->dtype, call->out->values, 0, number->real);
    return SPMX_OK;
}

static const spmx_step_kind number_step = {"number", store_number, 0};

/* The layout of another operand of the element-wise op `follower`, if that is known, split and of the op's
 * shape. A result in this layout would not have to move. NULL if there is none. */
static const spmx_layout *layout_to_meet(const planning *p, const spmx_node *follower) {
    for (int i = 0; i < follower->operand_count; i++) {
        const spmx_node *node = follower->operands[i];
        const spmx_value *value =
            node->kind == SPMX_NODE_DECLARED ? p->declared[node->statement] : p->values[node->index];
        if (value && !value->open && !value->constant && !value->layout.partial &&
            spmx_layout_axes(&value->layout) && spmx_same_shape(&value->type, &follower->type))
            return &value->layout;
    }
    return NULL;
}

/* The layout that the node's result will be converted to, at once or after element-wise ops; NULL if that is
 * not known. */
static const spmx_layout *wanted_of(const planning *p, const spmx_node *node) {
    const spmx_layout *to_meet = NULL;
    for (int passed = 0; node && passed <= MOST_FOLLOWERS; passed++) {
        const spmx_value *variable = p->replaces[node->index];
        if (p->wanted[node->index] || (variable && !variable->open))
            return p->wanted[node->index] ? p->wanted[node->index] : &variable->layout;
        node = p->followers[node->index];
        to_meet = to_meet || !node ? to_meet : layout_to_meet(p, node);
    }
    return to_meet;
}

static spmx_status expand_node(planning *p, const spmx_node *node, spmx_value **value) {
    spmx_expansion e = expansion_of(p->plan, node);
    spmx_layout layout;
    if (node->kind == SPMX_NODE_NUMBER) {
        SPMX_TRY(spmx_new_value(&e, &node->type, &(spmx_layout){0}, value));
        return spmx_emit(&e, &number_step, NULL, 0, NULL, 0, value);
    }
    if (node->kind != SPMX_NODE_OP) {
        *value = node->operand_count ? p->values[node->operands[0]->index] : p->declared[node->statement];
        /* A variable that functions share keeps the layout that it has. */
        if (!node->layout || (!node->operand_count && (*value)->sees_variable))
            return SPMX_OK;
        SPMX_TRY(layout_for(p, node->layout, &node->type, &node->ordering, &layout));
        return spmx_relayout(&e, value, &layout);
    }
    SPMX_TRY(spmx_pool_take(e.pool, &e.operands, node->operand_count, sizeof(spmx_value *)));
    for (int i = 0; i < node->operand_count; i++)
        e.operands[i] = p->values[node->operands[i]->index];
    e.wanted = wanted_of(p, node);
    if (!e.wanted && !node->operand_count && spmx_is_reordered(&node->ordering)) {
        SPMX_TRY(layout_for(p, NULL, &node->type, &node->ordering, &layout));
        e.wanted = &layout;
    }
    e.replaces = p->replaces[node->index];
    e.has_follower = p->followers[node->index];
    if (spmx_node_is(node, "add_n"))
        SPMX_TRY(spmx_merge_pending_sums(&e));
    SPMX_TRY(spmx_expand(&e, value));
    return e.wanted && (*value)->layout.partial ? spmx_relayout(&e, value, e.wanted) : SPMX_OK;
}

/* Tells each node what will become of its result. */
static spmx_status look_ahead(planning *p) {
    const spmx_graph *graph = p->function->graph;
    for (int u = 0; u < p->nodes.update_count; u++) {
        const spmx_node *root = p->nodes.roots[graph->output_count + u];
        p->declared[p->nodes.updated[u]]->updated = true;
        for (const spmx_node *node = root; node->uses == 1; node = node->operands[0]) {
            p->replaces[node->index] = p->declared[p->nodes.updated[u]];
            if (!node->adds_in_place || !node->operands[0]->adds_in_place)
                break;
        }
    }
    for (int n = 0; n < p->nodes.count; n++) {
        const spmx_node *node = p->nodes.order[n];
        spmx_layout *layout = NULL;
        for (int i = 0; i < node->operand_count && spmx_is_dense_elementwise(node); i++)
            if (node->operands[i]->uses == 1 && spmx_same_shape(&node->operands[i]->type, &node->type))
                p->followers[node->operands[i]->index] = node;
        if (spmx_node_is(node, ".optimize") && node->operands[SPMX_TRAINED_GRADIENT]->uses == 1)
            p->followers[node->operands[SPMX_TRAINED_GRADIENT]->index] = node;
        if (node->kind != SPMX_NODE_LAYOUT)
            continue;
        SPMX_TRY(SPMX_POOL_NEW(&p->plan->pool, layout, 1));
        SPMX_TRY(layout_for(p, node->layout, &node->type, &node->ordering, layout));
        p->wanted[node->operands[0]->index] = layout;
    }
    return SPMX_OK;
}

static spmx_status emit_assignment(spmx_expansion *e, spmx_value *value, spmx_value *variable) {
    if (value == variable)
        return SPMX_OK;
    spmx_layout layout = variable->layout;
    variable->open = false;
    SPMX_TRY(spmx_relayout(e, &value, &layout));
    SPMX_TRY(spmx_detach(e, &value));
    return spmx_emit_commit(e, &spmx_assign_step, NULL, 0, &value, 1, variable);
}

static spmx_status emit_update(planning *p, const spmx_node *root, spmx_value *variable) {
    spmx_expansion e = expansion_of(p->plan, root);
    return emit_assignment(&e, p->values[root->index], variable);
}

static spmx_status emit_effects(planning *p) {
    for (int r = p->nodes.first_root; r < p->nodes.root_count; r++)
        p->values[p->nodes.roots[r]->index]->kept = true;
    for (int s = 0; p->plan->writer_count && s < p->function->graph->statement_count; s++) {
        spmx_expansion e = expansion_of(p->plan, NULL);
        spmx_value *next = NULL;
        if (!p->declared[s])
            continue;
        SPMX_TRY(spmx_emit_writes(&e, p->declared[s], &next));
        SPMX_TRY(emit_assignment(&e, next, p->declared[s]));
    }
    return SPMX_OK;
}

/* A result that names the `declared` var is that var after the step. */
static spmx_status emit_result(planning *p, const spmx_node *root, const spmx_value *declared) {
    spmx_expansion e = expansion_of(p->plan, root);
    spmx_value **result = &p->plan->results[p->plan->result_count++];
    *result = p->values[root->index];
    if (*result == declared)
        return SPMX_OK;
    SPMX_TRY(spmx_settle(&e, result));
    return spmx_detach(&e, result);
}

static spmx_status expand_nodes(planning *p) {
    p->plan->nodes = p->nodes;
    SPMX_TRY(look_ahead(p));
    for (int n = 0; n < p->nodes.count; n++)
        SPMX_TRY(
            spmx_fail_at_node(expand_node(p, p->nodes.order[n], &p->values[n]), p->plan, p->nodes.order[n]));
    p->plan->node_values = p->values;
    return SPMX_OK;
}

static spmx_status emit_roots(planning *p) {
    const spmx_graph *graph = p->function->graph;
    for (int r = 0; r < p->nodes.first_root; r++) {
        const spmx_node *root = p->nodes.roots[r];
        int update = r - graph->output_count;
        spmx_status status = update < 0 ? emit_result(p, root, p->declared[graph->outputs[r]])
                             : update < p->nodes.update_count
                                 ? emit_update(p, root, p->declared[p->nodes.updated[update]])
                                 : emit_result(p, root, NULL);
        SPMX_TRY(spmx_fail_at_node(status, p->plan, root));
    }
    return emit_effects(p);
}

static planning begin_planning(const spmx_function *function, spmx_mesh *mesh, spmx_plan *plan) {
    *plan = (spmx_plan){.mesh = mesh,
                        .kernels = function->context->kernels,
                        .file = function->graph->file,
                        .threads = function->context->options.threads,
                        .exchange = function->options.exchange,
                        .orders = function->orders,
                        .seed = function->options.seed,
                        .no_densify = function->options.no_densify,
                        .sketch = function->sketch};
    return (planning){.function = function, .plan = plan, .nodes.pool = &plan->pool};
}

/* `first_values` is NULL, or has the var that each root is the first value of. */
static spmx_status reorder(planning *p, const spmx_tensor *const *given, const int *first_values) {
    const spmx_function *function = p->function;
    spmx_ordering *by_statement = NULL, *by_root = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&p->plan->pool, by_root, p->nodes.root_count));
    p->plan->orderings = by_root;
    if (!function->order_count)
        return SPMX_OK;
    SPMX_TRY(SPMX_POOL_NEW(&p->plan->pool, by_statement, function->graph->statement_count));
    for (int s = 0; s < function->graph->statement_count; s++)
        by_statement[s] = given && given[s] && function->graph->statements[s].role == SPMX_VAR
                              ? given[s]->ordering
                              : function->slots[s].ordering;
    for (int r = 0; first_values && r < p->nodes.root_count; r++)
        by_root[r] = by_statement[first_values[r]];
    return spmx_carry_orders(function, by_statement, !first_values && function->options.lazy_results, by_root,
                             &p->nodes);
}

/* Rewrites the typed nodes, and declares what they may read. With no `given`, that is the constants alone. */
static spmx_status prepare(planning *p, const int64_t *sizes, const spmx_tensor *const *given,
                           const int *first_values) {
    const spmx_function *function = p->function;
    const spmx_graph *graph = function->graph;
    spmx_pool *pool = &p->plan->pool;
    SPMX_TRY(spmx_run_rewrites(&p->nodes, SPMX_BEFORE_REORDERING, graph->file));
    SPMX_TRY(reorder(p, given, first_values));
    SPMX_TRY(spmx_run_rewrites(&p->nodes, SPMX_BEFORE_EXPANSION, graph->file));
    SPMX_TRY(spmx_pool_take(pool, &p->values, p->nodes.count, sizeof(spmx_value *)));
    SPMX_TRY(spmx_pool_take(pool, &p->replaces, p->nodes.count, sizeof(spmx_value *)));
    SPMX_TRY(spmx_pool_take(pool, &p->followers, p->nodes.count, sizeof(spmx_node *)));
    SPMX_TRY(spmx_pool_take(pool, &p->wanted, p->nodes.count, sizeof(spmx_layout *)));
    SPMX_TRY(spmx_pool_take(pool, &p->plan->results, p->nodes.root_count, sizeof(spmx_value *)));
    SPMX_TRY(spmx_pool_take(pool, &p->declared, graph->statement_count, sizeof(spmx_value *)));
    p->plan->declared = p->declared;
    for (int s = 0; s < graph->statement_count; s++) {
        bool constant = graph->statements[s].role == SPMX_CONST;
        if (graph->statements[s].value || !(constant || given))
            continue;
        spmx_type type = spmx_declared_type(&graph->statements[s], sizes);
        SPMX_TRY(spmx_fail_at_statement(declare(p, s, &type, constant ? function->slots[s].tensor : given[s]),
                                        function, s));
    }
    return SPMX_OK;
}

spmx_status spmx_plan_function(const spmx_function *function, spmx_mesh *mesh, const int64_t *sizes,
                               const spmx_tensor *const *given, spmx_plan *plan) {
    planning p = begin_planning(function, mesh, plan);
    plan->donor = plan == &function->plan ? NULL : &function->plan;
    SPMX_TRY(spmx_check_same(mesh, spmx_registry_digest(), "the set of plugins"));
    SPMX_TRY(spmx_type_program(function, sizes, &p.nodes));
    SPMX_TRY(prepare(&p, sizes, given, NULL));
    SPMX_TRY(expand_nodes(&p));
    SPMX_TRY(emit_roots(&p));
    return spmx_plan_finish(plan);
}

spmx_status spmx_plan_first_values(const spmx_function *function, const int *statements, int count,
                                   spmx_plan *plan) {
    planning p = begin_planning(function, function->context->mesh, plan);
    plan->once = true;
    SPMX_TRY(spmx_type_first_values(function, statements, count, &p.nodes));
    SPMX_TRY(prepare(&p, function->sizes, NULL, statements));
    for (int r = 0; r < count; r++)
        p.wanted[p.nodes.roots[r]->index] = &function->plan.declared[statements[r]]->layout;
    SPMX_TRY(expand_nodes(&p));
    for (int r = 0; r < count; r++) {
        spmx_expansion e = expansion_of(plan, p.nodes.roots[r]);
        spmx_value **result = &plan->results[plan->result_count++];
        *result = p.values[e.node->index];
        SPMX_TRY(spmx_fail_at_node(spmx_relayout(&e, result, &function->plan.declared[statements[r]]->layout),
                                   plan, e.node));
    }
    return spmx_plan_finish(plan);
}
