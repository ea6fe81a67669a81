/* Gives each value of known size an offset in the one arena: best fit by lifetime, and in place where a step
 * allows it. */
#include "plan/passes.h"

#include <string.h>

typedef struct free_block {
    int64_t offset, bytes;
} free_block;

typedef struct arena {
    spmx_plan *plan;
    const spmx_lifetimes *lifetimes;
    int64_t *owned;          /* by value: the bytes that become free when it dies */
    free_block *free_blocks; /* by ascending offset */
    int free_count;
} arena;

static void remove_free_block(arena *a, int h) {
    memmove(a->free_blocks + h, a->free_blocks + h + 1,
            (size_t)(--a->free_count - h) * sizeof *a->free_blocks);
}

static int64_t best_fit(arena *a, int64_t bytes) {
    int best = -1;
    for (int h = 0; h < a->free_count; h++)
        if (a->free_blocks[h].bytes >= bytes &&
            (best < 0 || a->free_blocks[h].bytes < a->free_blocks[best].bytes))
            best = h;
    if (best < 0) {
        const free_block *top = a->free_count ? &a->free_blocks[a->free_count - 1] : NULL;
        int64_t offset = a->plan->arena_bytes;
        if (top && top->offset + top->bytes == offset)
            offset = a->free_blocks[--a->free_count].offset;
        a->plan->arena_bytes = offset + bytes;
        return offset;
    }
    int64_t offset = a->free_blocks[best].offset;
    a->free_blocks[best].offset += bytes;
    a->free_blocks[best].bytes -= bytes;
    if (a->free_blocks[best].bytes == 0)
        remove_free_block(a, best);
    return offset;
}

static void give_back(arena *a, free_block freed) {
    int h = 0;
    while (h < a->free_count && a->free_blocks[h].offset < freed.offset)
        h++;
    if (h < a->free_count && a->free_blocks[h].offset == freed.offset + freed.bytes) {
        freed.bytes += a->free_blocks[h].bytes;
        remove_free_block(a, h);
    }
    if (h > 0 && a->free_blocks[h - 1].offset + a->free_blocks[h - 1].bytes == freed.offset) {
        a->free_blocks[h - 1].bytes += freed.bytes;
        return;
    }
    memmove(a->free_blocks + h + 1, a->free_blocks + h,
            (size_t)(a->free_count++ - h) * sizeof *a->free_blocks);
    a->free_blocks[h] = freed;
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
    a->owned[value->id] = (bytes + SPMX_ALIGNMENT - 1) / SPMX_ALIGNMENT * SPMX_ALIGNMENT;
    value->arena_offset = overwritten ? overwritten->arena_offset : best_fit(a, a->owned[value->id]);
    if (overwritten)
        a->owned[overwritten->id] = 0;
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
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, a.owned, plan->value_count));
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, a.free_blocks, plan->order_count + 1));
    for (int at = 0; at < plan->order_count; at++) {
        place_output(&a, plan->order[at], at);
        for (const spmx_value *dead = lifetimes->dying[at]; dead; dead = lifetimes->of[dead->id].next_dying)
            if (a.owned[dead->id])
                give_back(&a, (free_block){dead->arena_offset, a.owned[dead->id]});
    }
    return SPMX_OK;
}
