/* The optimizers of `minimize`. Each var that it trains has one node as its update:
 *
 *     .optimize(x, gradient, rate, slots..., optimizer="adam", epsilon=1e-8, ...)
 *
 * `x` and the slots are declared vars, `rate` is an f64[], and the gradient has the dtype of the slots. The
 * node changes them in place, by a commit, and gives `x`. A rewrite may put another such node in its place.
 */
#ifndef SPMX_EXPANDERS_DENSE_OPTIMIZE_H
#define SPMX_EXPANDERS_DENSE_OPTIMIZE_H

#include "registry/registry.h"

enum { SPMX_MOST_SLOTS = 3 };
enum { SPMX_TRAINED, SPMX_TRAINED_GRADIENT, SPMX_TRAINED_RATE, SPMX_TRAINED_SLOTS };

/* The attributes, for the signature of an op that takes over. */
#define SPMX_OPTIMIZER_ATTRIBUTES                                                                            \
    "optimizer: str, momentum: real = 0, weight_decay: real = 0, epsilon: real = 0, initial: real = 0, "     \
    "beta1: real = 0, beta2: real = 0"

/* What a var carries from step to step for its optimizer. */
typedef struct spmx_slot_kind {
    const char *name;
    int most_rank; /* it has the var's first dimensions, and at most this many */
    bool counts;   /* it is an i64; the others have the dtype of the gradient */
} spmx_slot_kind;

typedef struct spmx_optimizer_settings {
    spmx_rule rule;
    bool lazy;      /* as SparseAdam, whose epsilon is added before the correction for bias */
    bool decoupled; /* weight decay shrinks the weights, and does not go through the gradient */
    double momentum, weight_decay, epsilon, initial, beta1, beta2;
    int slot_count;
    const spmx_slot_kind *slots;
} spmx_optimizer_settings;

/* Checks a call such as adam(rate=0.1). `*call` has the rate as its operand, and the rest as attributes. */
spmx_status spmx_call_optimizer(spmx_pool *pool, const char *name, const spmx_argument *arguments, int count,
                                int line, spmx_node **call);
/* Of such a call, or of a node that has SPMX_OPTIMIZER_ATTRIBUTES. */
spmx_optimizer_settings spmx_optimizer_of(const spmx_node *node);
/* The update of vars[0], whose slots follow it. */
spmx_status spmx_optimize_node(spmx_pool *pool, const spmx_node *call, spmx_node *loss,
                               spmx_node *const *vars, spmx_node **node);

/* The dtype of the gradient and the slots of a var. */
static inline spmx_dtype spmx_training_dtype(spmx_dtype stored) {
    return stored == SPMX_F64 ? SPMX_F64 : SPMX_F32;
}

/* Fixes the layout of `x`, and gives its `count` slots the same. */
spmx_status spmx_place_slots(spmx_expansion *e, spmx_value *x, spmx_value *const *slots, int count);
/* The kernel's rule and numbers for one step. It counts the step in `*steps`, which only Adam has. */
spmx_update spmx_begin_update(const spmx_optimizer_settings *optimizer, double rate, int64_t *steps);

#endif
