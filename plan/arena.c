/* Offsets in the one arena: best fit by lifetime, and in place where a step allows it. */
#include "plan/passes.h"
#include "plan/step.h"

#include <limits.h>
#include <string.h>

/* Step p of the order runs at time 2p. A round that ends after it ends at 2p + 1. */
typedef struct life {
    int last;       /* the last time that its memory is read */
    int lent_until; /* the last time that it is read through another value */
    int64_t bytes;  /* that it must give back */
    int next_dying; /* id + 1 of another value that dies at the same step */
} life;

typedef struct hole {
    int64_t offset, bytes;
} hole;

typedef struct arena {
    spmx_plan *plan;
    life *lives; /* by id */
    int *dying;  /* by position: id + 1 */
    hole *holes; /* by ascending offset */
    int hole_count;
} arena;

static void read_at(life *life, int time) {
    life->last = (int)spmx_max(life->last, time);
}

static void find_lifetimes(const spmx_plan *plan, life *lives) {
    for (int r = 0; r < plan->result_count; r++)
        read_at(&lives[plan->results[r]->id], INT_MAX);
    for (int c = 0; c < plan->commit_count; c++)
        for (int i = 0; i < plan->commits[c].step->need_count; i++)
            read_at(&lives[plan->commits[c].step->inputs[i]->id], INT_MAX);
    for (int at = plan->order_count - 1, stage = plan->stage_count - 1; at >= 0; at--) {
        const spmx_step *step = plan->order[at];
        while (stage > 0 && plan->stages[stage].first > at)
            stage--;
        for (int i = 0; i < step->need_count; i++) {
            life *input = &lives[step->inputs[i]->id];
            read_at(input, spmx_step_exchanges(step) ? 2 * plan->stages[stage].finish - 1 : 2 * at);
            if (spmx_step_borrows(step, i)) {
                input->lent_until = (int)spmx_max(input->lent_until, lives[step->output->id].last);
                read_at(input, input->lent_until);
            }
        }
    }
}

static void remove_hole(arena *a, int h) {
    memmove(a->holes + h, a->holes + h + 1, (size_t)(--a->hole_count - h) * sizeof *a->holes);
}

static int64_t take(arena *a, int64_t bytes) {
    int best = -1;
    for (int h = 0; h < a->hole_count; h++)
        if (a->holes[h].bytes >= bytes && (best < 0 || a->holes[h].bytes < a->holes[best].bytes))
            best = h;
    if (best < 0) {
        const hole *top = a->hole_count ? &a->holes[a->hole_count - 1] : NULL;
        int64_t offset = a->plan->arena_bytes;
        if (top && top->offset + top->bytes == offset)
            offset = a->holes[--a->hole_count].offset;
        a->plan->arena_bytes = offset + bytes;
        return offset;
    }
    int64_t offset = a->holes[best].offset;
    a->holes[best].offset += bytes;
    a->holes[best].bytes -= bytes;
    if (a->holes[best].bytes == 0)
        remove_hole(a, best);
    return offset;
}

static void give_back(arena *a, hole freed) {
    int h = 0;
    while (h < a->hole_count && a->holes[h].offset < freed.offset)
        h++;
    if (h < a->hole_count && a->holes[h].offset == freed.offset + freed.bytes) {
        freed.bytes += a->holes[h].bytes;
        remove_hole(a, h);
    }
    if (h > 0 && a->holes[h - 1].offset + a->holes[h - 1].bytes == freed.offset) {
        a->holes[h - 1].bytes += freed.bytes;
        return;
    }
    memmove(a->holes + h + 1, a->holes + h, (size_t)(a->hole_count++ - h) * sizeof *a->holes);
    a->holes[h] = freed;
}

/* The input whose memory the output of the step at `at` can have, or NULL. */
static spmx_value *find_donor(const arena *a, const spmx_step *step, int at) {
    unsigned flags = step->kind->flags;
    int candidates = flags & SPMX_UPDATES ? 1 : flags & SPMX_IN_PLACE ? step->input_count : 0;
    for (int i = 0; i < candidates; i++) {
        spmx_value *input = step->inputs[i];
        const life *life = &a->lives[input->id];
        bool fits = life->bytes && life->last == 2 * at && life->lent_until < 2 * at &&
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

static void house(arena *a, spmx_value *value, spmx_value *donor) {
    life *life = &a->lives[value->id];
    int64_t bytes = spmx_max(value->block.count * (int64_t)spmx_dtype_size(value->type.dtype), 1);
    life->bytes = (bytes + SPMX_ALIGNMENT - 1) / SPMX_ALIGNMENT * SPMX_ALIGNMENT;
    value->arena_offset = donor ? donor->arena_offset : take(a, life->bytes);
    if (donor)
        a->lives[donor->id].bytes = 0;
    if (life->last < INT_MAX) {
        life->next_dying = a->dying[life->last / 2];
        a->dying[life->last / 2] = value->id + 1;
    }
}

static void house_output(arena *a, const spmx_step *step, int at) {
    spmx_value *value = step->output, *home = value->home;
    if (value->grows || step->kind->flags & SPMX_VIEWS || value->arena_offset >= 0)
        return;
    if (!home) {
        house(a, value, find_donor(a, step, at));
        return;
    }
    if (home->arena_offset < 0)
        house(a, home, NULL);
    int64_t column = home->block.count ? value->home_column : 0;
    value->arena_offset = home->arena_offset + column * (int64_t)spmx_dtype_size(value->type.dtype);
}

spmx_status spmx_plan_lay_out_arena(spmx_plan *plan) {
    arena a = {.plan = plan};
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, a.lives, plan->value_count));
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, a.dying, plan->order_count));
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, a.holes, plan->order_count + 1));
    find_lifetimes(plan, a.lives);
    for (int at = 0; at < plan->order_count; at++) {
        house_output(&a, plan->order[at], at);
        for (int link = a.dying[at]; link; link = a.lives[link - 1].next_dying)
            if (a.lives[link - 1].bytes)
                give_back(&a, (hole){plan->values[link - 1]->arena_offset, a.lives[link - 1].bytes});
    }
    return SPMX_OK;
}
