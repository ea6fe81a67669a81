/* What expanders build plans with. All of it must be called alike on every rank. */
#ifndef SPMX_PLAN_BUILD_H
#define SPMX_PLAN_BUILD_H

#include "plan/plan.h"

struct spmx_expansion {
    spmx_plan *plan;
    const spmx_mesh *mesh;
    spmx_pool *pool; /* lasts as long as the plan */
    const spmx_node *node;
    const spmx_node *source;   /* `node`, or under spmx_emit_op the node of the program that it serves */
    spmx_value **operands;     /* [node->operand_count], none partial; the expander may change the array */
    const spmx_layout *wanted; /* what the result will be turned into, or NULL */
    bool has_follower;         /* an element-wise op or an optimizer alone reads the result */
    const void *config;        /* of the registration */
    spmx_label reason;         /* for the expander to say what it chose and why */
    /* If not NULL, the result will only replace this var, so the expander may change the var with
     * spmx_emit_commit instead, and give the var as its result. */
    spmx_value *replaces;
    const spmx_expansion *outer;          /* that emitted this op, or NULL */
    const spmx_sparse_expander *expander; /* at work on it, or NULL */
};

/* New values, each to be the output of one step. A sparse one gets a pattern of its own, and an estimate of
 * its `entries` that the caller should improve on. */
spmx_status spmx_new_value(spmx_expansion *e, const spmx_type *type, const spmx_layout *layout,
                           spmx_value **value);
/* The shape and layout of `like`, and its pattern if it is sparse. */
spmx_status spmx_new_like(spmx_expansion *e, spmx_value *like, spmx_dtype dtype, spmx_value **value);
/* Something that only this rank has: an object (spmx_block_reserve_object), or an array of `count` elements;
 * with a negative count the step reserves them. */
spmx_status spmx_new_object(spmx_expansion *e, spmx_value **value);
spmx_status spmx_new_buffer(spmx_expansion *e, spmx_dtype dtype, int64_t count, spmx_value **value);
/* The same, but in memory that whoever runs the plan provides. It may be the output of a step, or of none. */
spmx_status spmx_new_external(spmx_expansion *e, spmx_dtype dtype, spmx_value **value);
/* A constant with the type and layout of `like` and no data, for steps that need only those. */
spmx_status spmx_new_outline(spmx_expansion *e, spmx_value *like, spmx_value **value);

/* A constant that views the block of a tensor, which outlasts the plan. `key` tells it from the others. */
spmx_status spmx_new_constant(spmx_expansion *e, const spmx_type *type, const spmx_layout *layout,
                              const spmx_block *block, uint64_t key, spmx_value **value);

/* Adds the step that makes `*output`. The parameters are copied; those of a constant step should hold no
 * pointers into the plan, or its result cannot be kept when a batch size changes. Under SPMX_SHARED,
 * `*output` may become that of an equal step. */
spmx_status spmx_emit(spmx_expansion *e, const spmx_step_kind *kind, const void *params, size_t params_size,
                      spmx_value *const *inputs, int input_count, spmx_value **output);
/* SPMX_EMIT(e, &kind, &params, &output, inputs...), where `params` is a pointer to the struct. */
#define SPMX_EMIT(e, kind, params, output, ...)                                                              \
    spmx_emit(e, kind, params, sizeof *(params), SPMX_INPUTS(__VA_ARGS__), output)
/* The same with no parameters. */
#define SPMX_EMIT_PLAIN(e, kind, output, ...) spmx_emit(e, kind, NULL, 0, SPMX_INPUTS(__VA_ARGS__), output)
#define SPMX_INPUTS(...)                                                                                     \
    (spmx_value *[]){__VA_ARGS__}, (int)(sizeof((spmx_value *[]){__VA_ARGS__}) / sizeof(spmx_value *))

/* A step that changes `variable` in place, once the whole run has succeeded. Its inputs must not be or point
 * into variables, except for slots, which nothing else reads and which the step may change too. */
spmx_status spmx_emit_commit(spmx_expansion *e, const spmx_step_kind *kind, const void *params,
                             size_t params_size, spmx_value *const *inputs, int input_count,
                             spmx_value *variable);

/* The block of `of` under another type and layout, at no cost. A dense block must keep its number of bytes; a
 * sparse one its coordinates. */
spmx_status spmx_emit_view(spmx_expansion *e, spmx_value *of, const spmx_type *type,
                           const spmx_layout *layout, spmx_value **view);
/* Replaces `*value`, if it is a variable or points into one, by a copy. */
spmx_status spmx_detach(spmx_expansion *e, spmx_value **value);

/* Exchanges. All that are equally many exchanges deep in a plan travel in one round. */
/* Sends units of `from` into those of `*into` by the spmx_schedule that starts the object `schedule`. */
spmx_status spmx_emit_exchange(spmx_expansion *e, spmx_value *schedule, size_t unit, spmx_value *from,
                               spmx_value **into);
/* Delivers the spmx_peer_bytes that starts the object `outbox`; `*inbox` is a new object, an spmx_peer_bytes.
 */
spmx_status spmx_emit_all_to_all(spmx_expansion *e, spmx_value *outbox, spmx_value **inbox);

/* Replaces `*value` by the same tensor under `layout`, which has no partial axes. Each conversion is made
 * once. */
spmx_status spmx_relayout(spmx_expansion *e, spmx_value **value, const spmx_layout *layout);
/* Takes a pending sum, into the cheapest layout. */
spmx_status spmx_settle(spmx_expansion *e, spmx_value **value);
/* An estimate, the same on every rank, of the bytes that spmx_relayout would move in each run. A constant
 * moves only once and counts for little. Copies of a large tensor count too, though an open value moves
 * nothing. */
double spmx_relayout_cost(const spmx_expansion *e, const spmx_value *value, const spmx_layout *layout);
/* Bytes in the whole tensor, indices included; an estimate if it is sparse. */
double spmx_value_bytes(const spmx_value *value);

/* Collective: makes a constant now, so that the expander can look at its block. It first checks that the
 * ranks' plans are the same so far, so any other collective in an expander must come right after it. */
spmx_status spmx_evaluate(spmx_expansion *e, spmx_value *constant);

/* Has the steps that made `piece` write it straight into `whole`, from `column` of its last dimension, if
 * they can; says whether they will. The step that makes `whole` must be the only one to read `piece`, and
 * finds it in place. */
bool spmx_place(spmx_value *piece, spmx_value *whole, int64_t column);

#endif
