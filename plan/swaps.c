/* An update's value is made beside its variable, because the step may fail. Copying a large one into the
 * variable would take a pass over memory. So its part of the arena becomes a buffer of its own, and the two
 * change places. The values that use that part earlier in the step go with it. */
#include "plan/passes.h"
#include "plan/step.h"

#include <limits.h>

/* A smaller copy stays in the cache. Many variables of that size are rare, which bounds the passes below. */
enum { LEAST_SWAPPED_BYTES = 256 << 10 };

static int64_t bytes_of(const spmx_value *value) {
    return value->block.count * (int64_t)spmx_dtype_size(value->type.dtype);
}

/* Whether nothing reads the value after the step, when its memory would be the variable's. */
static bool ends_with_step(const spmx_plan *plan, const spmx_lifetimes *lifetimes, const spmx_value *value) {
    bool ends = !value->kept && !value->saved && lifetimes->of[value->id].lent_until < INT_MAX;
    for (int r = 0; r < plan->result_count; r++)
        ends &= plan->results[r] != value;
    return ends;
}

/* Whether no value lies partly in its room and partly outside. */
static bool can_be_cut_out(const spmx_plan *plan, const spmx_value *value) {
    const int64_t first = value->arena_offset, end = first + bytes_of(value);
    bool can = first >= 0 && first < plan->arena_bytes && !value->home &&
               !(value->maker->kind->flags & SPMX_BORROWS);
    for (int v = 0; can && v < plan->value_count; v++) {
        const spmx_value *other = plan->values[v];
        int64_t start = other->arena_offset, stop = start + bytes_of(other);
        can = start < 0 || other->home || stop <= first || start >= end || (start >= first && stop <= end);
    }
    return can;
}

static bool can_swap(const spmx_plan *plan, const spmx_lifetimes *lifetimes, const spmx_commit *commit) {
    if (commit->step->kind != &spmx_assign_step)
        return false;
    const spmx_value *value = commit->step->inputs[0];
    bool can = bytes_of(value) >= LEAST_SWAPPED_BYTES && value->type.dtype != SPMX_STR;
    for (const spmx_commit *other = plan->commits; can && other < plan->commits + plan->commit_count; other++)
        can = other == commit || other->port != commit->port;
    return can && ends_with_step(plan, lifetimes, value) && can_be_cut_out(plan, value);
}

/* Moves the value's room to the end of all offsets, and closes the gap. */
static void cut_out(spmx_plan *plan, const spmx_value *value) {
    const int64_t first = value->arena_offset;
    const int64_t bytes = spmx_divide_up(bytes_of(value), SPMX_ALIGNMENT) * SPMX_ALIGNMENT;
    const int64_t distance = plan->arena_bytes + plan->swapped_bytes - bytes - first;
    for (int v = 0; v < plan->value_count; v++) {
        int64_t *offset = &plan->values[v]->arena_offset;
        *offset += *offset < first ? 0 : *offset < first + bytes ? distance : -bytes;
    }
    plan->arena_bytes -= bytes;
    plan->swapped_bytes += bytes;
}

/* Plans for other shapes share their instance's arena, so a buffer for each would cost memory. */
void spmx_plan_set_swaps_apart(spmx_plan *plan, const spmx_lifetimes *lifetimes) {
    for (spmx_commit *commit = plan->commits; commit && commit < plan->commits + plan->commit_count; commit++)
        if ((commit->swaps = !plan->donor && can_swap(plan, lifetimes, commit)))
            cut_out(plan, commit->step->inputs[0]);
}
