/* What a finished plan must satisfy, worked out apart from the passes that made it. Only test builds check.
 */
#include "plan/passes.h"
#include "plan/step.h"

#include <limits.h>
#include <xxhash.h>

#ifdef SPMX_ASSERTIONS
static const bool checks = true;
#else
static const bool checks = false;
#endif

/* Positions in the order of a run, for one value. */
typedef struct span {
    int start; /* of the first step that writes its memory; -1 if no step of a run does */
    int ready; /* from which steps may read it */
    int end;   /* of the last step during which its memory is in use */
} span;

static void assert_split(const spmx_mesh *mesh, const spmx_split *split, int64_t size, spmx_axes *used) {
    for (int a = 0; a < split->count; a++) {
        spmx_axes axis = (spmx_axes)1 << split->axes[a];
        SPMX_ASSERT(axis & spmx_mesh_axes(mesh) & ~*used);
        *used |= axis;
    }
    int parts = spmx_split_parts(mesh, split);
    SPMX_ASSERT(spmx_split_bound(mesh, split, size, 0) == 0);
    SPMX_ASSERT(spmx_split_bound(mesh, split, size, parts) == size);
    for (int part = 0; split->bounds && part < parts; part++)
        SPMX_ASSERT(split->bounds[part] <= split->bounds[part + 1]);
}

static void assert_layout(const spmx_mesh *mesh, const spmx_value *value) {
    spmx_axes used = value->layout.partial;
    SPMX_ASSERT(!(used & ~spmx_mesh_axes(mesh)));
    SPMX_ASSERT(!spmx_layout_split_axes(&value->layout, value->type.rank, SPMX_MAX_RANK));
    for (int d = 0; d < value->type.rank; d++)
        assert_split(mesh, &value->layout.dim[d], value->type.shape[d], &used);
    SPMX_ASSERT(!value->local || !used);
    if (value->local || value->constant)
        return;
    spmx_box box = spmx_layout_box(mesh, &value->type, &value->layout, mesh->rank);
    for (int d = 0; d < value->type.rank; d++)
        SPMX_ASSERT(value->block.offset[d] == box.offset[d] && value->block.extent[d] == box.extent[d]);
}

/* Sets `start` and `ready`. The exchanges are exactly the steps that the stages list. */
static void assert_stages(const spmx_plan *plan, span *spans) {
    for (int v = 0; v < plan->value_count; v++)
        spans[v].start = -1;
    int exchanges = 0;
    for (int at = 0; at < plan->order_count; at++) {
        span *made = &spans[plan->order[at]->output->id];
        SPMX_ASSERT(made->start < 0 && !plan->order[at]->output->constant);
        *made = (span){at, at + 1, at};
        exchanges += spmx_step_exchanges(plan->order[at]);
    }
    for (int s = 0; s < plan->stage_count; s++) {
        const spmx_stage *stage = &plan->stages[s];
        SPMX_ASSERT(stage->first >= (s ? stage[-1].finish : 0) && stage->first < stage->end);
        SPMX_ASSERT(stage->end <= stage->finish && stage->finish <= plan->order_count);
        for (int at = stage->first; at < stage->end; at++, exchanges--) {
            SPMX_ASSERT(spmx_step_exchanges(plan->order[at]));
            SPMX_ASSERT(plan->order[at]->level == plan->order[stage->first]->level);
            spans[plan->order[at]->output->id] = (span){stage->first, stage->finish, stage->finish - 1};
        }
    }
    SPMX_ASSERT(exchanges == 0);
}

static void assert_readable(const spmx_plan *plan, const span *spans, const spmx_value *value, int at) {
    if (value->constant)
        SPMX_ASSERT(value->ready || plan->sketch);
    else if (value->maker)
        SPMX_ASSERT(spans[value->id].start >= 0 && spans[value->id].ready <= at);
}

static void assert_order(const spmx_plan *plan, const span *spans) {
    for (int at = 0; at < plan->order_count; at++) {
        const spmx_step *step = plan->order[at];
        SPMX_ASSERT(step->level >= (at ? plan->order[at - 1]->level : 0));
        for (int i = 0; i < step->need_count; i++) {
            const spmx_step *maker = step->inputs[i]->constant ? NULL : step->inputs[i]->maker;
            assert_readable(plan, spans, step->inputs[i], spans[step->output->id].start);
            SPMX_ASSERT(!maker || maker->level + spmx_step_exchanges(maker) <= step->level);
        }
    }
}

static void use_until(span *used, int end) {
    used->end = (int)spmx_max(used->end, end);
}

static void use_after_run(const spmx_plan *plan, span *spans, const spmx_value *value) {
    assert_readable(plan, spans, value, plan->order_count);
    use_until(&spans[value->id], INT_MAX);
}

static void find_ends(const spmx_plan *plan, span *spans) {
    for (int r = 0; r < plan->result_count; r++)
        use_after_run(plan, spans, plan->results[r]);
    for (int c = 0; c < plan->commit_count; c++)
        for (int i = 0; i < plan->commits[c].step->need_count; i++)
            use_after_run(plan, spans, plan->commits[c].step->inputs[i]);
    for (int at = plan->order_count - 1; at >= 0; at--) {
        const spmx_step *step = plan->order[at];
        const span *made = &spans[step->output->id];
        for (int i = 0; i < step->need_count; i++)
            use_until(&spans[step->inputs[i]->id], spmx_step_borrows(step, i) ? made->end : made->ready - 1);
        if (step->output->home) {
            span *home = &spans[step->output->home->id];
            home->start = (int)spmx_min(home->start, made->start);
        }
    }
}

static int64_t arena_end(const spmx_value *value) {
    return value->arena_offset + value->block.count * (int64_t)spmx_dtype_size(value->type.dtype);
}

static bool overlap(const spmx_value *a, const spmx_value *b) {
    return spmx_max(a->arena_offset, b->arena_offset) < spmx_min(arena_end(a), arena_end(b));
}

/* Whether `step` may write its output over `input`, given that nothing reads that later. */
static inline bool works_in_place(const spmx_step *step, const spmx_value *input) {
    unsigned flags = step->kind->flags;
    bool allowed = flags & SPMX_UPDATES && step->inputs[0] == input;
    for (int i = 0; flags & SPMX_IN_PLACE && i < step->input_count; i++)
        allowed |= step->inputs[i] == input;
    return allowed && input->arena_offset == step->output->arena_offset;
}

/* `live` has room for the id of every value. */
static void assert_arena(const spmx_plan *plan, const span *spans, int *live) {
    for (int at = 0, count = 0; at < plan->order_count; at++) {
        const spmx_step *step = plan->order[at];
        const spmx_value *value = step->output->home ? step->output->home : step->output;
        if (value->arena_offset < 0 || (!spmx_step_exchanges(step) && spans[value->id].start != at))
            continue;
        SPMX_ASSERT(value->arena_offset % SPMX_ALIGNMENT == 0 &&
                    arena_end(value) <= plan->arena_bytes + plan->swapped_bytes);
        for (int i = count - 1; i >= 0; i--) {
            const spmx_value *other = plan->values[live[i]];
            if (spans[other->id].end < spans[value->id].start)
                live[i] = live[--count];
            else if (overlap(value, other))
                SPMX_ASSERT(spans[other->id].end == at && works_in_place(step, other));
        }
        live[count++] = value->id;
    }
}

/* Growing values that share a storage use it one after another. `users` has, by storage, the last so far. */
static void assert_storage(const spmx_plan *plan, const span *spans, int *users) {
    for (int at = 0; at < plan->order_count; at++) {
        const spmx_value *value = plan->order[at]->output;
        if (!value->storage_of)
            continue;
        int *user = &users[value->storage_of->id];
        if (value->storage_of != value && spans[*user].end >= spans[value->id].start)
            SPMX_ASSERT(spans[*user].end == at && works_in_place(plan->order[at], plan->values[*user]));
        *user = value->id;
    }
}

static int64_t unit_of(const spmx_step *exchange) {
    const size_t *unit = exchange->params;
    return (int64_t)*unit;
}

static uint64_t hash_parcels(const spmx_step *step, const spmx_manifest *manifest, int rank, bool outgoing) {
    uint64_t sum = 0;
    for (int p = 0; p < manifest->count; p++) {
        const spmx_parcel *parcel = &manifest->parcels[p];
        int64_t bytes = parcel->count * unit_of(step);
        int64_t message[] = {step->output->id, outgoing ? rank : parcel->peer, outgoing ? parcel->peer : rank,
                             bytes};
        sum += bytes ? (uint32_t)XXH3_64bits(message, sizeof message) : 0;
    }
    return sum;
}

static inline bool fits(const spmx_step *step, const spmx_manifest *manifest, const spmx_value *buffer) {
    return buffer->grows || buffer->origin == SPMX_EXTERNAL ||
           manifest->end * unit_of(step) <=
               buffer->block.count * (int64_t)spmx_dtype_size(buffer->type.dtype);
}

/* Collective: under the constant schedules, each rank expects exactly the bytes that the others send it. */
static spmx_status assert_schedules_match(const spmx_plan *plan) {
    int64_t unmatched = 0;
    for (int at = 0; at < plan->order_count && !plan->sketch; at++) {
        const spmx_step *step = plan->order[at];
        if (step->kind != &spmx_exchange_step || !step->inputs[0]->constant)
            continue;
        const spmx_schedule *schedule = step->inputs[0]->block.values;
        SPMX_ASSERT(fits(step, &schedule->sends, step->inputs[1]) &&
                    fits(step, &schedule->receives, step->output));
        unmatched += (int64_t)hash_parcels(step, &schedule->sends, plan->mesh->rank, true) -
                     (int64_t)hash_parcels(step, &schedule->receives, plan->mesh->rank, false);
    }
    SPMX_TRY(spmx_reduce(plan->mesh, &unmatched, 1, SPMX_REDUCE_SUM));
    SPMX_ASSERT(unmatched == 0);
    return SPMX_OK;
}

spmx_status spmx_plan_assert_invariants(spmx_plan *plan) {
    if (!checks)
        return SPMX_OK;
    span *spans = NULL;
    int *live = NULL, *users = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, spans, plan->value_count));
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, live, plan->value_count));
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, users, plan->value_count));
    for (int v = 0; v < plan->value_count; v++)
        assert_layout(plan->mesh, plan->values[v]);
    assert_stages(plan, spans);
    assert_order(plan, spans);
    find_ends(plan, spans);
    assert_arena(plan, spans, live);
    assert_storage(plan, spans, users);
    return assert_schedules_match(plan);
}
