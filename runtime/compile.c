/* spmx_compile: binding names, loading what is bound, and making the first plan. */
#include "core/clock.h"
#include "registry/registry.h"
#include "runtime/batches.h"
#include "runtime/fill_in.h"
#include "runtime/first_values.h"
#include "runtime/loading.h"
#include "runtime/minimize.h"
#include "runtime/reordering.h"
#include "runtime/sizes.h"
#include "runtime/variable.h"

#include <string.h>
#include <xxhash.h>

typedef struct compiling {
    spmx_function *function;
    spmx_mesh *mesh;
    spmx_scratch scratch;
    spmx_source **sources; /* by statement, from opening until loading */
    spmx_tensor **given;   /* by statement: references to what inputs and vars start as */
    const spmx_binding *bindings;
    int binding_count;
} compiling;

static spmx_status keep_text(spmx_function *function, const char *text, const char **kept) {
    return text ? spmx_pool_copy(&function->pool, kept, text, strlen(text)) : SPMX_OK;
}

static spmx_status check_binding(const spmx_function *function, const spmx_binding *binding, int index) {
    const spmx_statement *statement = &function->graph->statements[index];
    const spmx_slot *slot = &function->slots[index];
    int values = !!binding->source + !!binding->tensor + !!binding->variable;
    if (values && statement->value)
        return spmx_fail(SPMX_INVALID, "it is computed, so it takes no source");
    if (values + (slot->source || slot->tensor || slot->variable) > 1)
        return spmx_fail(SPMX_INVALID, "it is given more than one source");
    if (binding->variable && statement->role != SPMX_VAR)
        return spmx_fail(SPMX_INVALID, "only a var can be bound to a variable");
    if (spmx_source_steps(binding->source) && statement->role != SPMX_INPUT)
        return spmx_fail(SPMX_INVALID, "only an input's source may hold {step}");
    if (binding->tensor && binding->tensor->mesh != function->context->mesh)
        return spmx_fail(SPMX_INVALID, "its tensor belongs to another context");
    const char *other =
        spmx_index_next(&function->variable_names, (uintptr_t)binding->variable, &(int64_t){0});
    if (other)
        return spmx_fail(SPMX_INVALID, "its variable is bound to %s too", other);
    return SPMX_OK;
}

static spmx_status bind(spmx_function *function, const spmx_binding *binding) {
    int index = binding->name ? spmx_graph_find_statement(function->graph, binding->name) : -1;
    if (index < 0 && binding->name && spmx_graph_find_dimension(function->graph, binding->name) >= 0)
        return spmx_fail(SPMX_NOT_FOUND, "%s has no tensor named '%s'; that is a dimension, which --dim sets",
                         function->graph->file, binding->name);
    if (index < 0)
        return spmx_fail(SPMX_NOT_FOUND, "%s has no tensor named '%s'", function->graph->file,
                         binding->name ? binding->name : "");
    SPMX_TRY(spmx_fail_at_statement(check_binding(function, binding, index), function, index));
    spmx_slot *slot = &function->slots[index];
    if (binding->tensor)
        SPMX_TRY(spmx_tensor_keep(binding->tensor, &slot->tensor));
    if (binding->variable) {
        slot->variable = spmx_variable_retain(binding->variable);
        SPMX_TRY(spmx_index_add(&function->variable_names, &function->pool, (uintptr_t)slot->variable,
                                function->graph->statements[index].name));
    }
    SPMX_TRY(keep_text(function, binding->layout, &slot->layout));
    return keep_text(function, binding->source, &slot->source);
}

/* Only the name of a slot has a dot. */
static spmx_status bind_all(const compiling *c, bool slots) {
    for (const spmx_binding *b = c->bindings; b && b < c->bindings + c->binding_count; b++)
        if ((b->name && strchr(b->name, '.')) == slots)
            SPMX_TRY(bind(c->function, b));
    return SPMX_OK;
}

static spmx_status state_size(spmx_function *function, const spmx_dimension *dimension) {
    int index = dimension->name ? spmx_graph_find_dimension(function->graph, dimension->name) : -1;
    if (index < 0)
        return spmx_fail(SPMX_NOT_FOUND, "%s has no dimension named '%s'", function->graph->file,
                         dimension->name ? dimension->name : "");
    if (dimension->size < 0)
        return spmx_fail(SPMX_INVALID, "dimension %s cannot be %" PRId64, dimension->name, dimension->size);
    function->stated_sizes[index] = dimension->size;
    return SPMX_OK;
}

static spmx_status take_gradients(spmx_function *function, const char *const *names, int count) {
    if (count < 0 || (count && !names))
        return spmx_fail(SPMX_INVALID, "the options count %d gradients, and do not name them", count);
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, function->differentiated, count));
    for (int g = 0; g < count; g++) {
        int s = function->differentiated[g] = spmx_graph_find_statement(function->graph, names[g]);
        const spmx_statement *input = s < 0 ? NULL : &function->graph->statements[s];
        if (!input || input->value || input->role != SPMX_INPUT || !spmx_dtype_is_float(input->dtype))
            return spmx_fail(SPMX_INVALID, "%s has no float input named '%s' to differentiate by",
                             function->graph->file, names[g] ? names[g] : "");
    }
    return SPMX_OK;
}

static spmx_status take_options(compiling *c, const spmx_compile_options *given) {
    spmx_function *function = c->function;
    const spmx_graph *graph = function->graph;
    spmx_compile_options options = {0};
    SPMX_TRY(spmx_read_options(&options, sizeof options, given));
    if ((unsigned)options.exchange > SPMX_EXCHANGE_MIXED)
        return spmx_fail(SPMX_INVALID, "%d is not an exchange strategy", (int)options.exchange);
    if ((unsigned)options.reorder > SPMX_REORDER_NEVER)
        return spmx_fail(SPMX_INVALID, "%d is not a choice for reordering", (int)options.reorder);
    if ((options.binding_count > 0 && !options.bindings) ||
        (options.dimension_count > 0 && !options.dimensions))
        return spmx_fail(SPMX_INVALID, "the options count bindings or dimensions that are NULL");
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, function->slots, spmx_most_statements(graph)));
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, function->sizes, graph->dimension_count));
    SPMX_TRY(SPMX_POOL_NEW(&function->pool, function->stated_sizes, graph->dimension_count));
    for (int s = 0; s < graph->statement_count; s++)
        function->slots[s].layout = graph->statements[s].value ? NULL : graph->statements[s].layout;
    spmx_state_program_sizes(function);
    c->bindings = options.bindings;
    c->binding_count = options.binding_count;
    SPMX_TRY(bind_all(c, false));
    for (int i = 0; i < options.dimension_count; i++)
        SPMX_TRY(state_size(function, &options.dimensions[i]));
    SPMX_TRY(take_gradients(function, options.gradients, options.gradient_count));
    options.gradients = NULL;
    options.bindings = NULL;
    options.dimensions = NULL;
    function->options = options;
    SPMX_TRY(spmx_batches_find_inputs(function));
    return keep_text(function, options.missing, &function->options.missing);
}

static uint64_t hash_text(const char *text, uint64_t seed) {
    return text ? XXH3_64bits_withSeed(text, strlen(text) + 1, seed) : seed + 1;
}

static spmx_status check_ranks_agree(const spmx_function *function, spmx_mesh *mesh) {
    const spmx_graph *graph = function->graph;
    SPMX_TRY(spmx_fail_at(spmx_check_same(mesh, spmx_graph_hash(graph), "the program"), "%s", graph->file));
    SPMX_TRY(spmx_check_same(mesh, function->options.seed, "the seed"));
    uint64_t digest = 2 * (uint64_t)function->options.exchange + function->options.no_densify;
    digest = XXH3_64bits_withSeed(function->stated_sizes, (size_t)graph->dimension_count * sizeof(int64_t),
                                  digest);
    digest = XXH3_64bits_withSeed(function->differentiated,
                                  (size_t)function->options.gradient_count * sizeof(int), digest);
    const spmx_compile_options *o = &function->options;
    int64_t numbers[] = {function->batch_dimension, o->batch.size,  o->shuffle, o->reorder,
                         o->expected_steps,         o->lazy_results};
    digest = XXH3_64bits_withSeed(numbers, sizeof numbers, digest);
    digest = hash_text(function->options.missing, hash_text(spmx_mesh_text(mesh).text, digest));
    for (int s = 0; s < graph->statement_count; s++) {
        const spmx_slot *slot = &function->slots[s];
        digest =
            hash_text(slot->layout, digest) + (slot->source != NULL) + 2 * (uint64_t)(slot->variable != NULL);
        if (slot->tensor)
            digest ^= spmx_layout_hash(mesh, &slot->tensor->type, &slot->tensor->layout);
    }
    return spmx_check_same(mesh, digest, "a source, layout, dimension or option");
}

/* Opens the sources that are not open yet, and works out the dimensions. */
static spmx_status find_sizes(compiling *c) {
    spmx_function *function = c->function;
    const spmx_graph *graph = function->graph;
    spmx_sizing sizing;
    SPMX_TRY(spmx_sizing_init(&sizing, function, &c->scratch));
    memcpy(sizing.sizes, function->stated_sizes, (size_t)graph->dimension_count * sizeof(int64_t));
    for (int s = 0; s < graph->statement_count; s++) {
        const spmx_statement *statement = &graph->statements[s];
        const spmx_slot *slot = &function->slots[s];

        if (slot->variable || slot->tensor) {
            spmx_tensor_release(c->given[s]);
            c->given[s] =
                slot->variable ? spmx_variable_snapshot(slot->variable) : spmx_tensor_retain(slot->tensor);
            if (slot->variable)
                SPMX_TRY(
                    spmx_fail_at_statement(spmx_variable_check_same(c->mesh, slot->variable), function, s));
            SPMX_TRY(spmx_sizing_take(&sizing, s, &c->given[s]->type, NULL));
        } else if (!slot->source && !statement->value && statement->role == SPMX_CONST) {
            return spmx_refuse_unbound(function, s);
        }
    }
    for (int s = 0; s < graph->statement_count; s++)
        if (function->slots[s].source && !c->given[s]) {
            if (!c->sources[s])
                SPMX_TRY(function->slots[s].is_batched
                             ? spmx_batches_open_source(function, s, sizing.sizes, c->sources)
                             : spmx_open_bound_source(function, c->mesh, s, sizing.sizes, 0, NULL,
                                                      &c->sources[s]));
            const spmx_source_shape *shape = spmx_source_shape_of(c->sources[s]);
            SPMX_TRY(spmx_sizing_take(&sizing, s, &shape->type, shape->claims));
        }
    SPMX_TRY(spmx_sizing_finish(&sizing, c->sources));
    SPMX_TRY(spmx_batches_open(&sizing, function, c->sources, c->given, &c->scratch));
    memcpy(function->sizes, sizing.sizes, (size_t)graph->dimension_count * sizeof(int64_t));
    return SPMX_OK;
}

/* Slots exist only once the sizes are known, so what is bound to them is checked in a second pass. */
static spmx_status add_slots(compiling *c) {
    SPMX_TRY(spmx_declare_slots(c->function));
    SPMX_TRY(bind_all(c, true));
    if (!c->function->graph->slot_count)
        return SPMX_OK;
    SPMX_TRY(check_ranks_agree(c->function, c->mesh));
    return find_sizes(c);
}

/* A mistake in the program should not wait for the data to load. */
static spmx_status check_types(const spmx_function *function) {
    spmx_pool pool = {0};
    spmx_status status = spmx_type_program(function, function->sizes, &(spmx_nodes){.pool = &pool});
    spmx_pool_release(&pool);
    return status;
}

static spmx_status load(compiling *c, int s, const spmx_layout *layout) {
    const spmx_statement *statement = &c->function->graph->statements[s];
    SPMX_TRY(spmx_load_declared(c->function, s, &c->sources[s], layout, &c->given[s]));
    if (statement->role != SPMX_VAR)
        c->function->slots[s].tensor = spmx_tensor_retain(c->given[s]);
    return SPMX_OK;
}

/* The layout that is stated, or else the default. */
static spmx_status first_layout(const compiling *c, int s, spmx_layout *layout) {
    const char *stated = c->function->slots[s].layout;
    spmx_type type = spmx_declared_type(&c->function->graph->statements[s], c->function->sizes);
    *layout = spmx_default_layout(c->mesh, &type);
    return stated ? spmx_layout_parse(c->mesh, stated, type.rank, layout) : SPMX_OK;
}

/* The orders come from the sparse constants, and a sparse tensor's layout follows its entries. */
static spmx_status load_before_ordering(compiling *c, int s) {
    const spmx_statement *statement = &c->function->graph->statements[s];
    const char *stated = c->function->slots[s].layout;
    spmx_layout layout;
    SPMX_TRY(first_layout(c, s, &layout));
    if (c->sources[s] && statement->sparse)
        return load(c, s, stated ? &layout : NULL);
    if (statement->role != SPMX_VAR || !c->function->slots[s].tensor)
        return SPMX_OK;
    spmx_slot *slot = &c->function->slots[s];
    spmx_tensor_release(c->given[s]);
    c->given[s] = NULL;
    SPMX_TRY(spmx_tensor_move(slot->tensor, stated ? &layout : &slot->tensor->layout, &c->given[s]));
    spmx_tensor_release(slot->tensor);
    slot->tensor = NULL;
    return SPMX_OK;
}

/* The constants are converted where the function holds them, so the references here go first. */
static spmx_status reorder(compiling *c) {
    spmx_function *function = c->function;
    for (int s = 0; s < function->graph->statement_count; s++)
        if (function->graph->statements[s].role == SPMX_CONST) {
            spmx_tensor_release(c->given[s]);
            c->given[s] = NULL;
        }
    SPMX_TRY(spmx_choose_orders(function));
    for (int s = 0; s < function->graph->statement_count; s++)
        if (c->given[s])
            SPMX_TRY(spmx_fail_at_statement(
                spmx_reorder_in_place(c->mesh, &c->given[s], &function->slots[s].ordering, NULL), function,
                s));
    return SPMX_OK;
}

/* Planning computes with the constants. */
static spmx_status load_before_planning(compiling *c, int s) {
    spmx_function *function = c->function;
    spmx_layout layout;
    if (!c->sources[s] || function->graph->statements[s].role != SPMX_CONST || function->sketch)
        return SPMX_OK;
    SPMX_TRY(first_layout(c, s, &layout));
    SPMX_TRY(spmx_layout_inner(c->mesh, &function->slots[s].ordering, &layout, &function->pool));
    return load(c, s, &layout);
}

static spmx_status load_after_planning(compiling *c, int s) {
    spmx_function *function = c->function;
    const spmx_value *value = function->plan.declared[s];
    if (function->sketch) {
        if (c->given[s] && !function->slots[s].tensor)
            function->slots[s].tensor = spmx_tensor_retain(c->given[s]);
        return SPMX_OK;
    }
    if (c->sources[s])
        SPMX_TRY(load(c, s, &value->layout));
    if (value->origin != SPMX_OF_VARIABLE || function->slots[s].variable)
        return SPMX_OK;
    if (!c->given[s])
        SPMX_TRY(spmx_fail_at_statement(
            spmx_tensor_zeros(c->mesh, &value->type, &value->layout, &c->given[s]), function, s));
    spmx_tensor_set_ordering(c->given[s], &function->slots[s].ordering);
    return spmx_variable_new(function->context, c->given[s], &function->slots[s].variable);
}

static spmx_status for_each_declaration(compiling *c, spmx_status (*visit)(compiling *, int)) {
    double start = spmx_now();
    for (int s = 0; s < c->function->graph->statement_count; s++)
        if (!c->function->graph->statements[s].value)
            SPMX_TRY(visit(c, s));
    c->function->load_seconds += spmx_now() - start;
    return SPMX_OK;
}

static spmx_status report_fallbacks(spmx_function *function, const spmx_plan *plan) {
    spmx_warn_of_fill_in(function, plan);
    for (int i = 0; i < plan->choice_count; i++) {
        const spmx_choice *choice = &plan->choices[i];
        if (choice->densified_bytes < 0)
            continue;
        const char *name = spmx_node_name(choice->node), *hint = choice->node->op->fallback_hint;
        spmx_context_warn(function->context,
                          "%s:%s: %s has no sparse form for these operands, so it makes them "
                          "dense: %s%s%s",
                          function->graph->file, spmx_place_text(choice->node->line, choice->node->site).text,
                          name, spmx_bytes_text(choice->densified_bytes).text, hint ? "; " : "",
                          hint ? hint : "");
        bool listed = false;
        for (int other = 0; other < function->densified_count; other++)
            listed |= function->densified[other] == name;
        if (listed)
            continue;
        SPMX_TRY(SPMX_POOL_EXTEND(&function->pool, function->densified, function->densified_count));
        function->densified[function->densified_count++] = name;
    }
    return SPMX_OK;
}

/* For the vars that have one, and nothing bound to them. */
static spmx_status make_first_values(compiling *c) {
    spmx_function *function = c->function;
    int *statements = NULL, count = 0;
    SPMX_TRY(SPMX_TAKE(&c->scratch, statements, function->graph->statement_count));
    for (int s = 0; s < function->graph->statement_count; s++)
        if (function->graph->statements[s].first_value && !c->given[s] && !c->sources[s])
            statements[count++] = s;
    if (!count || function->sketch)
        return SPMX_OK;
    spmx_plan plan;
    spmx_status status = spmx_plan_first_values(function, statements, count, &plan);
    for (int i = 0; status == SPMX_OK && i < count; i++)
        status = spmx_take_result(&plan, i, &c->given[statements[i]]);
    if (status == SPMX_OK)
        status = report_fallbacks(function, &plan);
    spmx_plan_release(&plan);
    return status;
}

static spmx_status compile(compiling *c, const spmx_graph *graph, const spmx_compile_options *options) {
    spmx_function *function = c->function;
    double start = spmx_now();
    SPMX_TRY(spmx_graph_check_complete(graph));
    SPMX_TRY(spmx_graph_copy(graph, &function->graph));
    SPMX_TRY(take_options(c, options));
    spmx_status fixed = spmx_context_fix_mesh(function->context, graph->mesh);
    SPMX_TRY(graph->mesh ? spmx_fail_at(fixed, "%s:%d", graph->file, graph->mesh_line) : fixed);
    SPMX_TRY(check_ranks_agree(function, c->mesh));
    SPMX_TRY(
        spmx_pool_take(&function->pool, &c->sources, spmx_most_statements(graph), sizeof(spmx_source *)));
    SPMX_TRY(spmx_pool_take(&function->pool, &c->given, spmx_most_statements(graph), sizeof(spmx_tensor *)));
    double opening = spmx_now();
    SPMX_TRY(find_sizes(c));
    function->load_seconds = spmx_now() - opening;
    SPMX_TRY(add_slots(c));
    SPMX_TRY(spmx_function_number_ports(function));
    SPMX_TRY(check_types(function));
    SPMX_TRY(for_each_declaration(c, load_before_ordering));
    SPMX_TRY(reorder(c));
    SPMX_TRY(for_each_declaration(c, load_before_planning));
    SPMX_TRY(spmx_plan_function(function, c->mesh, function->sizes, (const spmx_tensor *const *)c->given,
                                &function->plan));
    SPMX_TRY(make_first_values(c));
    SPMX_TRY(for_each_declaration(c, load_after_planning));
    SPMX_TRY(spmx_function_describe_ports(function));
    function->compile_seconds = spmx_now() - start - function->load_seconds;
    return report_fallbacks(function, &function->plan);
}

static spmx_status make_function(spmx_context *context, const spmx_graph *graph,
                                 const spmx_compile_options *options, bool sketch, spmx_function **function) {
    compiling c = {.mesh = context->mesh};
    spmx_status status =
        graph ? SPMX_NEW(c.function, 1) : spmx_fail(SPMX_INVALID, "there is no graph to compile");
    if (c.function) {
        c.function->context = context;
        c.function->sketch = sketch;
        status = compile(&c, graph, options);
    }
    for (int s = 0; c.given && s < c.function->graph->statement_count; s++) {
        spmx_source_close(c.sources[s]);
        spmx_tensor_release(c.given[s]);
    }
    spmx_scratch_release(&c.scratch);
    status = spmx_agree(c.mesh, status);
    if (status == SPMX_OK)
        *function = c.function;
    else
        spmx_function_destroy(c.function);
    return status;
}

spmx_status spmx_compile(spmx_context *context, const spmx_graph *graph, const spmx_compile_options *options,
                         spmx_function **function) {
    SPMX_CLEAR(function);
    SPMX_REQUIRE(context);
    SPMX_TRY(spmx_context_enter(context->mesh, "compiling"));
    SPMX_REQUIRE_ON(context->mesh, function);
    return spmx_conclude(context->mesh, make_function(context, graph, options, false, function));
}

spmx_status spmx_sketch(spmx_context *context, const spmx_graph *graph, const spmx_compile_options *options,
                        spmx_function **function) {
    return make_function(context, graph, options, true, function);
}
