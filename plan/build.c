#include "plan/build.h"

#include "plan/step.h"

#include <string.h>
#include <xxhash.h>

/* Until an expander knows better, a sparse tensor is taken to have this many entries in each row. */
enum { USUAL_ROW_ENTRIES = 16 };

/* Bounds are as many as the ranks, so values share those that the plan has already. */
static spmx_status keep_layout(spmx_expansion *e, spmx_layout *layout) {
    for (spmx_split *split = layout->dim; split < layout->dim + SPMX_MAX_RANK; split++) {
        if (!split->bounds || spmx_index_next(&e->plan->bounds, (uintptr_t)split->bounds, &(int64_t){0}))
            continue;
        spmx_layout kept = {.dim = {*split}};
        SPMX_TRY(spmx_layout_keep(e->mesh, &kept, e->pool));
        *split = kept.dim[0];
        SPMX_TRY(spmx_index_add(&e->plan->bounds, e->pool, (uintptr_t)split->bounds, split->bounds));
    }
    return SPMX_OK;
}

static spmx_status add_value(spmx_expansion *e, const spmx_type *type, const spmx_layout *layout,
                             spmx_value **out) {
    spmx_plan *plan = e->plan;
    spmx_value *value = NULL;
    SPMX_TRY(spmx_pool_extend(e->pool, &plan->values, plan->value_count, sizeof(spmx_value *)));
    SPMX_TRY(SPMX_POOL_NEW(e->pool, value, 1));
    spmx_box box = spmx_layout_box(e->mesh, type, layout, e->mesh->rank);
    *value = (spmx_value){.type = *type,
                          .layout = *layout,
                          .entries = 1,
                          .pattern = type->sparse ? value : NULL,
                          .id = plan->value_count,
                          .grows = type->sparse || type->dtype == SPMX_OPAQUE,
                          .block = spmx_block_outline(type, &box),
                          .original = value,
                          .arena_offset = -1};
    for (int d = 0; d < type->rank; d++) {
        bool thin = type->sparse && d == type->rank - 1;
        value->entries *= (double)(thin ? spmx_min(type->shape[d], USUAL_ROW_ENTRIES) : type->shape[d]);
    }
    SPMX_TRY(keep_layout(e, &value->layout));
    *out = plan->values[plan->value_count++] = value;
    return SPMX_OK;
}

spmx_status spmx_new_value(spmx_expansion *e, const spmx_type *type, const spmx_layout *layout,
                           spmx_value **value) {
    SPMX_TRY(add_value(e, type, layout, value));
    if ((*value)->grows || e->plan->sketch)
        return SPMX_OK;
    spmx_type part = *type;
    memcpy(part.shape, (*value)->block.extent, sizeof part.shape);
    if (spmx_type_dense_bytes(&part) <= (double)spmx_memory_limit())
        return SPMX_OK;
    return spmx_fail(SPMX_NO_MEMORY,
                     "not enough memory: %s needs %s, %s of it on one rank, whose node has %s",
                     spmx_type_text(type).text, spmx_bytes_text(spmx_type_dense_bytes(type)).text,
                     spmx_bytes_text(spmx_type_dense_bytes(&part)).text,
                     spmx_bytes_text((double)spmx_memory_limit()).text);
}

spmx_status spmx_new_like(spmx_expansion *e, spmx_value *like, spmx_dtype dtype, spmx_value **value) {
    spmx_type type = like->type;
    type.dtype = dtype;
    like->open = false;
    SPMX_TRY(spmx_new_value(e, &type, &like->layout, value));
    (*value)->pattern = like->pattern;
    (*value)->entries = like->entries;
    return SPMX_OK;
}

spmx_status spmx_new_buffer(spmx_expansion *e, spmx_dtype dtype, int64_t count, spmx_value **value) {
    spmx_type type = {.dtype = dtype, .rank = 1, .shape = {spmx_max(count, 0)}};
    SPMX_TRY(spmx_new_value(e, &type, &(spmx_layout){0}, value));
    (*value)->local = true;
    (*value)->grows = count < 0;
    return SPMX_OK;
}

spmx_status spmx_new_object(spmx_expansion *e, spmx_value **value) {
    return spmx_new_buffer(e, SPMX_OPAQUE, -1, value);
}

spmx_status spmx_new_external(spmx_expansion *e, spmx_dtype dtype, spmx_value **value) {
    SPMX_TRY(spmx_new_buffer(e, dtype, 0, value));
    (*value)->origin = SPMX_EXTERNAL;
    return SPMX_OK;
}

static uint64_t outline_key(const spmx_expansion *e, const spmx_value *value) {
    return spmx_layout_hash(e->mesh, &value->type, &value->layout);
}

/* Equal for values of equal types and layouts, even if only one of them spells out its even bounds. */
static uint64_t placement_hash(const spmx_expansion *e, const spmx_value *value) {
    spmx_box box = spmx_layout_box(e->mesh, &value->type, &value->layout, e->mesh->rank);
    size_t bytes = (size_t)value->type.rank * sizeof(int64_t);
    uint64_t hash = XXH3_64bits_withSeed(value->type.shape, bytes, value->type.dtype);
    return XXH3_64bits_withSeed(box.extent, bytes, XXH3_64bits_withSeed(box.offset, bytes, hash));
}

static bool placed_alike(const spmx_expansion *e, const spmx_value *a, const spmx_value *b) {
    return spmx_same_type(&a->type, &b->type) && spmx_layout_equal(e->mesh, &a->type, &a->layout, &b->layout);
}

spmx_status spmx_new_outline(spmx_expansion *e, spmx_value *like, spmx_value **value) {
    like->open = false;
    uint64_t hash = placement_hash(e, like);
    for (int64_t cursor = 0; (*value = spmx_index_next(&e->plan->outlines, hash, &cursor));)
        if (placed_alike(e, *value, like))
            return SPMX_OK;
    SPMX_TRY(add_value(e, &like->type, &like->layout, value));
    (*value)->origin = SPMX_OUTLINE;
    (*value)->constant = (*value)->ready = true;
    (*value)->key = outline_key(e, *value);
    return spmx_index_add(&e->plan->outlines, e->pool, hash, *value);
}

spmx_status spmx_new_constant(spmx_expansion *e, const spmx_type *type, const spmx_layout *layout,
                              const spmx_block *block, uint64_t key, spmx_value **value) {
    SPMX_TRY(add_value(e, type, layout, value));
    spmx_block_view(&(*value)->block, block);
    (*value)->constant = (*value)->ready = true;
    (*value)->key = XXH3_64bits_withSeed(&key, sizeof key, outline_key(e, *value));
    return SPMX_OK;
}

static spmx_status new_step(spmx_expansion *e, const spmx_step_kind *kind, const void *params,
                            size_t params_size, spmx_value *const *inputs, int input_count,
                            spmx_value *output, spmx_step **out) {
    spmx_step *step = NULL;
    void *copy = NULL;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, step, 1));
    SPMX_TRY(spmx_pool_take(e->pool, &copy, 1, params_size));
    *step = (spmx_step){.kind = kind,
                        .params = params_size ? memcpy(copy, params, params_size) : copy,
                        .params_size = params_size,
                        .input_count = input_count,
                        .need_count = input_count + (output->pattern && output->pattern != output),
                        .output = output,
                        .node = e->node,
                        .source = e->source,
                        .level = -1};
    SPMX_TRY(spmx_pool_take(e->pool, &step->inputs, step->need_count, sizeof(spmx_value *)));
    for (int i = 0; i < step->need_count; i++) {
        step->inputs[i] = i < input_count ? inputs[i] : output->pattern;
        step->inputs[i]->open = false;
        step->inputs[i]->readers++;
    }
    *out = step;
    return SPMX_OK;
}

/* The size of a local value differs between ranks, and must not decide whether two steps become one. */
static uint64_t step_hash(const spmx_expansion *e, const spmx_step *step) {
    uint64_t hash = (uintptr_t)step->kind + (step->output->local ? 0 : placement_hash(e, step->output));
    hash = XXH3_64bits_withSeed(step->params, step->params_size, hash);
    return XXH3_64bits_withSeed(step->inputs, (size_t)step->input_count * sizeof(spmx_value *), hash);
}

static bool are_equal_steps(const spmx_expansion *e, const spmx_step *a, const spmx_step *b) {
    if (a->kind != b->kind || a->input_count != b->input_count || a->params_size != b->params_size ||
        a->output->local != b->output->local ||
        (a->params_size && memcmp(a->params, b->params, a->params_size) != 0) ||
        (a->input_count && memcmp(a->inputs, b->inputs, (size_t)a->input_count * sizeof(spmx_value *)) != 0))
        return false;
    return a->output->local ? a->output->type.dtype == b->output->type.dtype
                            : placed_alike(e, a->output, b->output);
}

static const spmx_step *find_equal_step(const spmx_expansion *e, const spmx_step *wanted) {
    uint64_t hash = step_hash(e, wanted);
    const spmx_step *step = NULL;
    for (int64_t cursor = 0; (step = spmx_index_next(&e->plan->shared_steps, hash, &cursor));)
        if (are_equal_steps(e, step, wanted))
            break;
    return step;
}

static uint64_t step_key(const spmx_expansion *e, const spmx_step *step) {
    uint64_t head[] = {(uintptr_t)step->kind->run, step->kind->flags, outline_key(e, step->output),
                       step->kind->flags & SPMX_SHARED || !step->node ? 0 : spmx_node_hash(step->node)};
    uint64_t key = XXH3_64bits_withSeed(step->params, step->params_size, XXH3_64bits(head, sizeof head));
    for (int i = 0; i < step->need_count; i++)
        key = XXH3_64bits_withSeed(&step->inputs[i]->key, sizeof key, key);
    return key;
}

spmx_status spmx_emit(spmx_expansion *e, const spmx_step_kind *kind, const void *params, size_t params_size,
                      spmx_value *const *inputs, int input_count, spmx_value **output) {
    spmx_plan *plan = e->plan;
    spmx_value *value = *output;
    spmx_step wanted = {kind, params, params_size, input_count, (spmx_value **)inputs, .output = value};
    const spmx_step *equal = kind->flags & SPMX_SHARED ? find_equal_step(e, &wanted) : NULL;
    if (equal) {
        *output = equal->output;
        return SPMX_OK;
    }
    SPMX_TRY(spmx_pool_extend(e->pool, &plan->steps, plan->step_count, sizeof(spmx_step *)));
    SPMX_TRY(new_step(e, kind, params, params_size, inputs, input_count, value, &value->maker));
    spmx_step *step = plan->steps[plan->step_count++] = value->maker;
    value->constant = !(kind->flags & SPMX_STATEFUL) && (plan->once || !(kind->flags & SPMX_VARIES));
    for (int i = 0; i < step->need_count; i++) {
        value->constant &= step->inputs[i]->constant;
        value->sees_variable |= step->inputs[i]->sees_variable && spmx_step_borrows(step, i);
    }
    if (value->constant)
        value->key = step_key(e, step);
    return kind->flags & SPMX_SHARED ? spmx_index_add(&plan->shared_steps, e->pool, step_hash(e, step), step)
                                     : SPMX_OK;
}

spmx_status spmx_emit_commit(spmx_expansion *e, const spmx_step_kind *kind, const void *params,
                             size_t params_size, spmx_value *const *inputs, int input_count,
                             spmx_value *variable) {
    spmx_plan *plan = e->plan;
    spmx_step *step = NULL;
    SPMX_TRY(SPMX_POOL_EXTEND(e->pool, plan->commits, plan->commit_count));
    SPMX_TRY(new_step(e, kind, params, params_size, inputs, input_count, variable, &step));
    variable->open = false;
    plan->commits[plan->commit_count++] = (spmx_commit){variable->port, .step = step};
    return SPMX_OK;
}

spmx_status spmx_emit_view(spmx_expansion *e, spmx_value *of, const spmx_type *type,
                           const spmx_layout *layout, spmx_value **view) {
    spmx_value *pattern = NULL;
    if (type->sparse && of->pattern != of) {
        spmx_type pattern_type = *type;
        pattern_type.dtype = of->pattern->type.dtype;
        SPMX_TRY(spmx_emit_view(e, of->pattern, &pattern_type, layout, &pattern));
    }
    SPMX_TRY(add_value(e, type, layout, view));
    if (type->sparse)
        (*view)->entries = of->entries;
    if (pattern)
        (*view)->pattern = pattern;
    return SPMX_EMIT_PLAIN(e, &spmx_view_step, view, of);
}

static spmx_status run_copy(spmx_call *call) {
    if (call->out->sparse)
        return spmx_block_copy(call->out, call->in[0]);
    if (call->out->count)
        memcpy(call->out->values, call->in[0]->values,
               (size_t)call->out->count * spmx_dtype_size(call->out->dtype));
    return spmx_block_own_text(call->out);
}

static const spmx_step_kind copy_step = {"copy", run_copy, 0};

spmx_status spmx_detach(spmx_expansion *e, spmx_value **value) {
    spmx_value *of = *value;
    if (!of->sees_variable)
        return SPMX_OK;
    of->open = false;
    SPMX_TRY(spmx_new_value(e, &of->type, &of->layout, value));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &copy_step, value, of));
    (*value)->sees_variable = false;
    return SPMX_OK;
}

spmx_status spmx_emit_exchange(spmx_expansion *e, spmx_value *schedule, size_t unit, spmx_value *from,
                               spmx_value **into) {
    return SPMX_EMIT(e, &spmx_exchange_step, &unit, into, schedule, from);
}

spmx_status spmx_emit_all_to_all(spmx_expansion *e, spmx_value *outbox, spmx_value **inbox) {
    SPMX_TRY(spmx_new_object(e, inbox));
    return SPMX_EMIT_PLAIN(e, &spmx_all_to_all_step, inbox, outbox);
}

bool spmx_place(spmx_value *piece, spmx_value *whole, int64_t column) {
    const spmx_value *first = piece;
    for (int readers = 0;; readers = 1, first = first->maker->inputs[0]) {
        if (first->constant || first->grows || !first->maker || first->home || first->readers != readers ||
            !(first->maker->kind->flags & SPMX_STRIDES) || first->maker->source != piece->maker->source)
            return false;
        if (!(first->maker->kind->flags & SPMX_UPDATES))
            break;
    }
    for (;; piece = piece->maker->inputs[0]) {
        piece->home = whole;
        piece->home_column = column;
        if (piece == first)
            return true;
    }
}
