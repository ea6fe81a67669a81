/* The steps that make a halo plan (mesh/halo/halo.h) and run it forward. Where the ids are constant, so is
 * the plan, and the sizes of its messages are known in advance. */
#ifndef SPMX_EXPANDERS_GATHER_HALO_H
#define SPMX_EXPANDERS_GATHER_HALO_H

#include "expanders/gather/segment_reduce.h"
#include "mesh/halo/halo.h"

/* A halo plan, as values. */
typedef struct spmx_halo {
    spmx_value *leaves;         /* an object, the spmx_leaves */
    spmx_value *roots;          /* the spmx_roots; NULL if no rank names a row of another's */
    spmx_value *weights;        /* in the order of the leaves' terms; NULL if all are 1 */
    spmx_value *pushed_weights; /* those that came from other ranks, or NULL */
    bool pushes;                /* some owner may push rows */
    bool all_ghosts;            /* as in spmx_owners */
    bool adds_weights;          /* as in spmx_gather */
} spmx_halo;

typedef struct spmx_halo_request {
    spmx_value *bags;    /* an object that starts with an spmx_bags */
    spmx_value *weights; /* one for each id, or NULL */
    spmx_value *table;   /* Only its type and layout count and, if it is a sparse matrix, its pattern. */
    int dimension;       /* of the table, along which ids count; those before it stack matrices */
    spmx_axes among;     /* as in spmx_ownership; with none, nothing is exchanged */
    bool all_ghosts, adds_weights;
    spmx_halo_options options;
} spmx_halo_request;

spmx_status spmx_emit_halo(spmx_expansion *e, const spmx_halo_request *request, spmx_halo *halo);
/* Its first step alone: a constant object, the spmx_owners. */
spmx_status spmx_emit_owners(spmx_expansion *e, const spmx_halo_request *request, spmx_value **owners);

typedef enum spmx_id_source {
    SPMX_IDS_IN_VALUES,  /* of a dense or sparse block */
    SPMX_IDS_OF_ROWS,    /* the numbers of the rows that a sparse matrix stores */
    SPMX_IDS_OF_COLUMNS, /* those in an spmx_column_index */
} spmx_id_source;

/* An object, the spmx_bags in which each of those ids is a bag of its own. */
spmx_status spmx_emit_single_bags(spmx_expansion *e, spmx_value *of, spmx_id_source source,
                                  spmx_value **bags);

/* An object for a step to plan into, which it keeps from run to run. */
spmx_status spmx_reserve_leaves(spmx_block *block, spmx_leaves **leaves);

/* One kind of a halo plan's traffic: its schedule, and the exchange of rows of `width` by a schedule. `*into`
 * is a new buffer of the dtype of `from`. */
spmx_status spmx_emit_schedule(spmx_expansion *e, const spmx_halo *halo, spmx_halo_traffic traffic,
                               spmx_value **schedule);
spmx_status spmx_emit_row_exchange(spmx_expansion *e, spmx_value *schedule, int64_t width, spmx_value *from,
                                   spmx_value **into);
/* How that one sends strings, whose sizes the receivers do not know. `*into` exists already. */
spmx_status spmx_emit_string_exchange(spmx_expansion *e, spmx_value *schedule, int64_t width,
                                      spmx_value *from, spmx_value **into);

/* A gather-reduce, from the table to a row for each bag. */
typedef struct spmx_gather_reduce {
    spmx_value *table; /* rows of `width` */
    int64_t width;
    spmx_dtype dtype; /* of the result: the table's, or f32 for one of half precision or of 8-bit rows */
    spmx_reduction reduction;
    int64_t tiling_width; /* see spmx_segment_reduce */
    spmx_value *divisors; /* the same */
    spmx_value *served;   /* what this rank sends; set by spmx_emit_served and spmx_emit_ghosts */
    spmx_value *ghosts;   /* set by spmx_emit_ghosts; they have the table's dtype unless some may be pushed */
} spmx_gather_reduce;

/* The width of this rank's rows of a dense table, once they have been read as `dtype`. */
static inline int64_t spmx_width_of(const spmx_value *table, spmx_dtype dtype) {
    return table->block.extent[table->type.rank - 1] -
           (spmx_is_quantized(table->type.dtype, dtype) ? SPMX_SCALE_BYTES : 0);
}

/* The rows that others ask for, as SPMX_HALO_ROWS, or one of the two kinds, lays them out. */
spmx_status spmx_emit_served(spmx_expansion *e, const spmx_halo *halo, spmx_halo_traffic traffic,
                             spmx_gather_reduce *gather);
/* Serves and exchanges. It does nothing if the plan has no roots. */
spmx_status spmx_emit_ghosts(spmx_expansion *e, const spmx_halo *halo, spmx_gather_reduce *gather);
/* Reduces the bags into `*result`, a new value or buffer: this rank's own rows while the ghost rows travel,
 * and then those. `partial` holds the first half, and may be NULL for a new value like the result. */
spmx_status spmx_emit_gather_reduce(spmx_expansion *e, const spmx_halo *halo,
                                    const spmx_gather_reduce *gather, spmx_value *partial,
                                    spmx_value **result);
/* Pulls the rows of a matrix that single bags name into a new buffer of `dtype`, one after another. There are
 * `count` bags, or a number that only a run knows if that is negative. */
spmx_status spmx_emit_named_rows(spmx_expansion *e, spmx_value *table, spmx_value *bags, int64_t count,
                                 spmx_dtype dtype, spmx_value **rows);

#endif
