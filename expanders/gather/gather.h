/* What all ops of the form out[i] = Σ w·table[j] are made of: SpMM, SDDMM, lookups and bags. They choose
 * layouts, list the ids as bags, and make a halo plan. */
#ifndef SPMX_EXPANDERS_GATHER_GATHER_H
#define SPMX_EXPANDERS_GATHER_GATHER_H

#include "expanders/gather/halo.h"

typedef struct spmx_gathering {
    spmx_value *ids;     /* ids, or a sparse tensor whose columns are the ids */
    spmx_value *weights; /* like `ids`, or NULL */
    spmx_value *table;   /* [batch..., rows, width] */
    bool by_columns;
    int leading;    /* the dimensions of `ids` that tell bags apart; one more runs along each bag */
    spmx_type type; /* [leading..., width], with batch dimensions broadcast */
    const spmx_layout *wanted;
    spmx_reduction reduction;
    bool adds_weights; /* as in spmx_gather */
    bool needs_rows;   /* the op is no reduction: it wants the table's rows themselves, in one array */
    bool whole_rows;   /* with all their columns */
    bool whole_bags;   /* all ids of a bag must be on one rank */

    /* The three calls below set these, one each. */
    spmx_layout layout; /* of the result; partial if a bag's ids are on several ranks */
    spmx_value *bags;
    spmx_halo halo;

    /* If set, the bags are only the rows that the matrix stores, and their sums go on to `owners`. */
    bool by_blocks;
    spmx_layout owners;
    /* See spmx_remember_gathering. */
    const spmx_value *given_weights;
    const struct spmx_gathering *earlier;
} spmx_gathering;

/* Chooses the layouts that move the fewest bytes, and brings the operands into them. */
spmx_status spmx_gathering_lay_out(spmx_expansion *e, spmx_gathering *g);
/* An object, the spmx_bags: one for each row of this rank's block of the result, or only for the rows that
 * sparse `ids` store. */
spmx_status spmx_emit_bags(spmx_expansion *e, spmx_gathering *g, bool stored_only);
/* Makes the halo plan by the plan's exchange strategy, and gives the reason for `explain`. */
spmx_status spmx_emit_gathering_halo(spmx_expansion *e, spmx_gathering *g);

/* All of that for lookups and bags, and for a sparse matrix times a dense one. */
spmx_status spmx_plan_bags(spmx_expansion *e, spmx_gathering *g);
spmx_status spmx_plan_product(spmx_expansion *e, spmx_gathering *g);
/* Plans that product, and emits it. */
spmx_status spmx_emit_product(spmx_expansion *e, spmx_gathering *g, spmx_value **result);
/* Keeps what was `planned` for the operands in `given`, so that the backward pass can run the same halo plan
 * in reverse. The second call replaces `*g` by such a plan for its operands, and says whether there is one.
 */
spmx_status spmx_remember_gathering(spmx_expansion *e, const spmx_gathering *given,
                                    const spmx_gathering *planned);
bool spmx_recall_gathering(spmx_gathering *g);

/* The forward run of that plan, before its ghost rows are fetched. */
spmx_gather_reduce spmx_gather_reduce_of(const spmx_expansion *e, const spmx_gathering *g);
/* Reduces the bags into `*result`, a new value or buffer. See spmx_segment_reduce for `divisors`. */
spmx_status spmx_emit_gathered(spmx_expansion *e, const spmx_gathering *g, spmx_value *divisors,
                               spmx_value **result);

/* The place, in the first `count` dimensions of a dense block, of the row of a sparse one at `coords`. They
 * line up at `end` of the coordinates, and a dimension of one element broadcasts. */
static inline int64_t spmx_broadcast_place(const spmx_block *block, int count, const int64_t *coords,
                                           int end) {
    int64_t place = 0;
    for (int d = 0; d < count; d++)
        if (block->extent[d] != 1)
            place = place * block->extent[d] + coords[end - count + d] - block->offset[d];
    return place;
}

/* Whether the batch dimensions of a stack of matrices broadcast to those of `whole`. */
bool spmx_within_batch(const spmx_type *matrices, const spmx_type *whole);
/* Swaps the last two dimensions. */
spmx_status spmx_emit_swap(spmx_expansion *e, spmx_value **value);

#endif
