/* The step that all random ops share. */
#ifndef SPMX_EXPANDERS_RANDOM_DRAW_H
#define SPMX_EXPANDERS_RANDOM_DRAW_H

#include "core/random.h"
#include "registry/registry.h"

/* The key of the seed and of this call of a random op. */
static inline uint64_t spmx_stream_key(const spmx_expansion *e) {
    /* An op that a plugin's expander emits has no stream, and takes one from the node that it serves. */
    uint64_t stream = e->node->stream ? (uint64_t)e->node->stream : ~(uint64_t)e->source->index;
    return spmx_draw(spmx_draw(0, e->plan->seed), stream);
}

/* The only place where a row's global coordinates enter a key. */
static inline uint64_t spmx_row_key(uint64_t key, const int64_t *coords, int count) {
    for (int d = 0; d < count; d++)
        key = spmx_draw(key, (uint64_t)coords[d]);
    return key;
}

/* Emits the step that fills `*result`, a new value, as `how` says; only its distribution and parameters are
 * read. `operand` is NULL, or for dropout a value with the layout and the pattern of the result. */
spmx_status spmx_emit_draw(spmx_expansion *e, spmx_random how, spmx_value *operand, spmx_value **result);

#endif
