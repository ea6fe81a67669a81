/* What all ops of the form out[i] = Σ w·table[j] are made of: products with a sparse matrix, lookups and
 * bags. See mesh/route.h for the exchange. */
#ifndef SPMX_EXPANDERS_GATHER_GATHER_H
#define SPMX_EXPANDERS_GATHER_GATHER_H

#include "expanders/gather/segment_reduce.h"
#include "mesh/route.h"

typedef struct spmx_gathering {
    spmx_value *ids;     /* ids, or a sparse tensor whose columns are the ids */
    spmx_value *weights; /* like `ids`, or NULL */
    spmx_value *table;   /* [batch..., rows, width] */
    bool by_columns;
    int leading;    /* the dimensions of `ids` that tell bags apart; one more runs along each bag */
    spmx_type type; /* [leading..., width], with batch dimensions broadcast */
    const spmx_layout *wanted;
    bool needs_rows; /* the op is no sum, and needs the table's rows themselves, whole */
    bool max;

    /* Set by spmx_gathering_lay_out. */
    spmx_layout layout; /* of the result; partial where no rank has a bag to itself */
    /* Set by spmx_emit_bags, and by spmx_emit_route. */
    spmx_value *bags, *route;
    spmx_value *route_weights; /* in the order of the route's terms; NULL if there are none */
    spmx_value *served;        /* the rows that this rank sends; NULL if no rank needs any */
    spmx_value *fetched;
} spmx_gathering;

/* Chooses the layouts that move the fewest bytes, and brings the operands into them. */
spmx_status spmx_gathering_lay_out(spmx_expansion *e, spmx_gathering *g);

/* The object `g->bags` starts with this. */
typedef struct spmx_listed_bags {
    spmx_bags bags;
    int64_t planes; /* matrices in this rank's block of the table; ids count through all of them */
} spmx_listed_bags;

/* A bag for each row of this rank's block of the result, or only for the rows that a sparse `ids` stores.
 */
spmx_status spmx_emit_bags(spmx_expansion *e, spmx_gathering *g, bool stored_only);
/* Plans the route, and fetches what it asks for. */
spmx_status spmx_emit_route(spmx_expansion *e, spmx_gathering *g);
/* Sums the bags into `*result`, a new value or buffer. See spmx_segment_reduce for `divisors`. */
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

/* Swaps the last two dimensions. */
spmx_status spmx_emit_swap(spmx_expansion *e, spmx_value **value);

#endif
