/* Values whose size depends on the data have no place in the arena. Those whose lifetimes do not overlap
 * share one storage instead, which grows to fit the largest of them and is kept from run to run. */
#include "plan/passes.h"

#include <string.h>
#include <xxhash.h>

/* Storage is shared only by values that use it in the same way: by sparse patterns, by plain arrays, or by
 * the objects of equal steps. This is the free storage of one such class. */
typedef struct free_list {
    const spmx_step *maker; /* of objects: one of those steps */
    spmx_value *top;        /* the value that died last, or NULL */
} free_list;

typedef struct tenancy {
    free_list *list;   /* where the storage goes when the value dies; NULL if it is not the value's to give */
    spmx_value *below; /* in that list */
} tenancy;

typedef struct sharing {
    spmx_pool *pool;
    tenancy *tenancies; /* by value */
    free_list patterns, arrays;
    spmx_index objects; /* free lists, by their step */
} sharing;

/* A plugin's object, or that of a stateful step, may hold what an earlier run left in it. */
static bool can_share(const spmx_step *step) {
    const spmx_value *value = step->output;
    bool keeps_state =
        value->type.dtype == SPMX_OPAQUE && (!value->local || step->kind->flags & SPMX_STATEFUL);
    return value->grows && value->origin != SPMX_EXTERNAL && !(step->kind->flags & SPMX_VIEWS) &&
           !keeps_state;
}

static bool make_alike_objects(const spmx_step *a, const spmx_step *b) {
    return a->kind == b->kind && a->input_count == b->input_count && a->params_size == b->params_size &&
           memcmp(a->params, b->params, a->params_size) == 0;
}

static spmx_status find_free_list(sharing *s, const spmx_step *step, free_list **list) {
    const spmx_value *value = step->output;
    *list = value->pattern == value ? &s->patterns : &s->arrays;
    if (value->type.dtype != SPMX_OPAQUE)
        return SPMX_OK;
    uint64_t hash = XXH3_64bits_withSeed(step->params, step->params_size, (uintptr_t)step->kind);
    for (int64_t cursor = 0; (*list = spmx_index_next(&s->objects, hash, &cursor));)
        if (make_alike_objects((*list)->maker, step))
            return SPMX_OK;
    SPMX_TRY(SPMX_POOL_NEW(s->pool, *list, 1));
    (*list)->maker = step;
    return spmx_index_add(&s->objects, s->pool, hash, *list);
}

/* The value whose storage the output of the step at `at` takes over, or NULL. */
static spmx_value *take_storage(sharing *s, const spmx_lifetimes *lifetimes, const spmx_step *step, int at) {
    spmx_value *updated = step->kind->flags & SPMX_UPDATES ? step->inputs[0] : NULL;
    if (updated && s->tenancies[updated->id].list && spmx_may_overwrite(lifetimes, step, at, 0)) {
        s->tenancies[updated->id].list = NULL;
        return updated;
    }
    free_list *list = s->tenancies[step->output->id].list;
    spmx_value *dead = list->top;
    if (dead)
        list->top = s->tenancies[dead->id].below;
    return dead;
}

spmx_status spmx_plan_share_storage(spmx_plan *plan, const spmx_lifetimes *lifetimes) {
    sharing s = {.pool = &plan->pool};
    SPMX_TRY(SPMX_POOL_NEW(s.pool, s.tenancies, plan->value_count));
    for (int at = 0; at < plan->order_count; at++) {
        const spmx_step *step = plan->order[at];
        if (can_share(step)) {
            SPMX_TRY(find_free_list(&s, step, &s.tenancies[step->output->id].list));
            const spmx_value *previous = take_storage(&s, lifetimes, step, at);
            step->output->storage_of = previous ? previous->storage_of : step->output;
        }
        for (spmx_value *dead = lifetimes->dying[at]; dead; dead = lifetimes->of[dead->id].next_dying) {
            tenancy *ended = &s.tenancies[dead->id];
            if (ended->list) {
                ended->below = ended->list->top;
                ended->list->top = dead;
            }
        }
    }
    return SPMX_OK;
}
