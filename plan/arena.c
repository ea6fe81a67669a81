/* Offsets in the one arena: best fit by lifetime, and in place where a step allows it. */
#include "plan/passes.h"
#include "plan/step.h"

#include <limits.h>
#include <string.h>

/* Step p of the order runs at time 2p. A round that ends after it ends at 2p + 1. */
typedef struct lifetime {
    int last;       /* the last time that its memory is read */
    int lent_until; /* the last time that it is read through another value */
    int64_t bytes;  /* that it must give back */
    int next_dying; /* id + 1 of another value that dies at the same step */
} lifetime;

typedef struct free_block {
    int64_t offset, bytes;
} free_block;

typedef struct arena {
    spmx_plan *plan;
    lifetime *lifetimes;     /* by id */
    int *dying;              /* by position: id + 1 */
    free_block *free_blocks; /* by ascending offset */
    int free_count;
} arena;

static void read_at(lifetime *span, int time) {
    span->last = (int)spmx_max(span->last, time);
}

static void find_lifetimes(const spmx_plan *plan, lifetime *lifetimes) {
    for (int r = 0; r < plan->result_count; r++)
        read_at(&lifetimes[plan->results[r]->id], INT_MAX);
    for (int c = 0; c < plan->commit_count; c++)
        for (int i = 0; i < plan->commits[c].step->need_count; i++)
            read_at(&lifetimes[plan->commits[c].step->inputs[i]->id], INT_MAX);
    for (int at = plan->order_count - 1, stage = plan->stage_count - 1; at >= 0; at--) {
        const spmx_step *step = plan->order[at];
        while (stage > 0 && plan->stages[stage].first > at)
            stage--;
        for (int i = 0; i < step->need_count; i++) {
            lifetime *input = &lifetimes[step->inputs[i]->id];
            read_at(input, spmx_step_exchanges(step) ? 2 * plan->stages[stage].finish - 1 : 2 * at);
            if (spmx_step_borrows(step, i)) {
                input->lent_until = (int)spmx_max(input->lent_until, lifetimes[step->output->id].last);
                read_at(input, input->lent_until);
            }
        }
    }
}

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
static spmx_value *find_donor(const arena *a, const spmx_step *step, int at) {
    unsigned flags = step->kind->flags;
    int candidates = flags & SPMX_UPDATES ? 1 : flags & SPMX_IN_PLACE ? step->input_count : 0;
    for (int i = 0; i < candidates; i++) {
        spmx_value *input = step->inputs[i];
        const lifetime *span = &a->lifetimes[input->id];
        bool fits = span->bytes && span->last == 2 * at && span->lent_until < 2 * at &&
                    input->block.count == step->output->block.count &&
                    spmx_dtype_size(input->type.dtype) == spmx_dtype_size(step->output->type.dtype) &&
                    !(input->maker->kind->flags & SPMX_BORROWS && flags & SPMX_IN_PLACE);
        for (int other = 1; other < step->input_count && flags & SPMX_UPDATES; other++)
            fits &= step->inputs[other] != input;
        if (fits)
            return input;
    }
    return NULL;
}

static void place(arena *a, spmx_value *value, spmx_value *donor) {
    lifetime *span = &a->lifetimes[value->id];
    int64_t bytes = spmx_max(value->block.count * (int64_t)spmx_dtype_size(value->type.dtype), 1);
    span->bytes = (bytes + SPMX_ALIGNMENT - 1) / SPMX_ALIGNMENT * SPMX_ALIGNMENT;
    value->arena_offset = donor ? donor->arena_offset : best_fit(a, span->bytes);
    if (donor)
        a->lifetimes[donor->id].bytes = 0;
    if (span->last < INT_MAX) {
        span->next_dying = a->dying[span->last / 2];
        a->dying[span->last / 2] = value->id + 1;
    }
}

static void place_output(arena *a, const spmx_step *step, int at) {
    spmx_value *value = step->output, *home = value->home;
    if (value->grows || value->origin == SPMX_EXTERNAL || step->kind->flags & SPMX_VIEWS ||
        value->arena_offset >= 0)
        return;
    if (!home) {
        place(a, value, find_donor(a, step, at));
        return;
    }
    if (home->arena_offset < 0)
        place(a, home, NULL);
    int64_t column = home->block.count ? value->home_column : 0;
    value->arena_offset = home->arena_offset + column * (int64_t)spmx_dtype_size(value->type.dtype);
}

spmx_status spmx_plan_lay_out_arena(spmx_plan *plan) {
    arena a = {.plan = plan};
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, a.lifetimes, plan->value_count));
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, a.dying, plan->order_count));
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, a.free_blocks, plan->order_count + 1));
    find_lifetimes(plan, a.lifetimes);
    for (int at = 0; at < plan->order_count; at++) {
        place_output(&a, plan->order[at], at);
        for (int link = a.dying[at]; link; link = a.lifetimes[link - 1].next_dying)
            if (a.lifetimes[link - 1].bytes)
                give_back(&a,
                          (free_block){plan->values[link - 1]->arena_offset, a.lifetimes[link - 1].bytes});
    }
    return SPMX_OK;
}
