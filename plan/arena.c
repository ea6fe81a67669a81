/* Gives each value of known size an offset in the one arena: best fit by lifetime, and in place where a step
 * allows it. */
#include "plan/passes.h"

#include <sys/queue.h>

/* Free blocks are listed by the power of two of their size. A search looks at only so many of one list, so
 * that a long plan with many free blocks does not take quadratic time. */
enum { SIZE_CLASSES = 64, MOST_CANDIDATES = 64 };

/* The blocks, free or not, cover the arena. No two free ones are neighbours. */
typedef struct block {
    int64_t offset, bytes;
    bool free;
    struct block *below, *above;
    LIST_ENTRY(block) in_class;
} block;

typedef struct arena {
    spmx_plan *plan;
    const spmx_lifetimes *lifetimes;
    block **owned; /* by value: the block that becomes free when it dies, or NULL */
    block *top;
    block *unused; /* room for the one new block that each step may need */
    LIST_HEAD(, block) free_blocks[SIZE_CLASSES];
} arena;

static int size_class(int64_t bytes) {
    return SIZE_CLASSES - 1 - __builtin_clzll((uint64_t)bytes);
}

static void set_free(arena *a, block *b, bool free) {
    b->free = free;
    if (free)
        LIST_INSERT_HEAD(&a->free_blocks[size_class(b->bytes)], b, in_class);
    else
        LIST_REMOVE(b, in_class);
}

/* Makes `upper` the block after `lower`. Either may be NULL. */
static void link_blocks(arena *a, block *lower, block *upper) {
    if (lower)
        lower->above = upper;
    *(upper ? &upper->below : &a->top) = lower;
}

static block *insert_above(arena *a, block *lower, int64_t bytes) {
    block *b = a->unused++;
    *b = (block){lower ? lower->offset + lower->bytes : 0, .bytes = bytes};
    link_blocks(a, b, lower ? lower->above : NULL);
    link_blocks(a, lower, b);
    return b;
}

/* The smallest free block that is large enough, and the lowest of those; or NULL. */
static block *best_fit(const arena *a, int64_t bytes) {
    block *best = NULL;
    for (int c = size_class(bytes); c < SIZE_CLASSES && !best; c++) {
        block *b = LIST_FIRST(&a->free_blocks[c]);
        for (int seen = 0; b && seen < MOST_CANDIDATES; seen++, b = LIST_NEXT(b, in_class))
            if (b->bytes >= bytes &&
                (!best || b->bytes < best->bytes || (b->bytes == best->bytes && b->offset < best->offset)))
                best = b;
    }
    return best;
}

/* If nothing fits, the arena grows, from the start of its top block if that is free. */
static block *take(arena *a, int64_t bytes) {
    block *b = best_fit(a, bytes);
    if (!b && a->top && a->top->free)
        b = a->top;
    if (b) {
        int64_t rest = b->bytes - bytes;
        set_free(a, b, false);
        b->bytes = bytes;
        if (rest > 0)
            set_free(a, insert_above(a, b, rest), true);
    } else {
        b = insert_above(a, a->top, bytes);
    }
    a->plan->arena_bytes = a->top->offset + a->top->bytes;
    return b;
}

static void absorb_above(arena *a, block *b) {
    b->bytes += b->above->bytes;
    link_blocks(a, b, b->above->above);
}

static void give_back(arena *a, block *b) {
    if (b->above && b->above->free) {
        set_free(a, b->above, false);
        absorb_above(a, b);
    }
    if (b->below && b->below->free) {
        b = b->below;
        set_free(a, b, false);
        absorb_above(a, b);
    }
    set_free(a, b, true);
}

/* The input whose memory the output of the step at `at` can have, or NULL. */
static spmx_value *find_overwritten(const arena *a, const spmx_step *step, int at) {
    for (int i = 0; i < step->input_count; i++) {
        spmx_value *input = step->inputs[i];
        if (a->owned[input->id] && input->block.count == step->output->block.count &&
            spmx_may_overwrite(a->lifetimes, step, at, i))
            return input;
    }
    return NULL;
}

static void place(arena *a, spmx_value *value, const spmx_value *overwritten) {
    int64_t bytes = spmx_max(value->block.count * (int64_t)spmx_dtype_size(value->type.dtype), 1);
    bytes = (bytes + SPMX_ALIGNMENT - 1) / SPMX_ALIGNMENT * SPMX_ALIGNMENT;
    a->owned[value->id] = overwritten ? a->owned[overwritten->id] : take(a, bytes);
    value->arena_offset = a->owned[value->id]->offset;
    if (overwritten)
        a->owned[overwritten->id] = NULL;
}

static void place_output(arena *a, const spmx_step *step, int at) {
    spmx_value *value = step->output, *home = value->home;
    if (value->grows || value->origin == SPMX_EXTERNAL || step->kind->flags & SPMX_VIEWS ||
        value->arena_offset >= 0)
        return;
    if (!home) {
        place(a, value, find_overwritten(a, step, at));
        return;
    }
    if (home->arena_offset < 0)
        place(a, home, NULL);
    int64_t column = home->block.count ? value->home_column : 0;
    value->arena_offset = home->arena_offset + column * (int64_t)spmx_dtype_size(value->type.dtype);
}

spmx_status spmx_plan_lay_out_arena(spmx_plan *plan, const spmx_lifetimes *lifetimes) {
    arena a = {.plan = plan, .lifetimes = lifetimes};
    SPMX_TRY(spmx_pool_take(&plan->pool, &a.owned, plan->value_count, sizeof(block *)));
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, a.unused, plan->order_count));
    for (int at = 0; at < plan->order_count; at++) {
        place_output(&a, plan->order[at], at);
        for (const spmx_value *dead = lifetimes->dying[at]; dead; dead = lifetimes->of[dead->id].next_dying)
            if (a.owned[dead->id])
                give_back(&a, a.owned[dead->id]);
    }
    return SPMX_OK;
}
