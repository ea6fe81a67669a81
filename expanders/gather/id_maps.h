/* Lets a step translate the coordinates of a block between the inner and the outer order (mesh/order.h). */
#ifndef SPMX_EXPANDERS_GATHER_ID_MAPS_H
#define SPMX_EXPANDERS_GATHER_ID_MAPS_H

#include "expanders/sparse/spgemm.h"

/* By dimension: the input of the step that has the other ids of this rank's range, plus 1; or 0. For the
 * columns of a sparse block it has those of the distinct columns, and the next input is their
 * spmx_column_index. */
typedef struct spmx_id_maps {
    int8_t after[SPMX_MAX_RANK];
} spmx_id_maps;

enum { SPMX_MOST_ID_MAPS = SPMX_MAX_RANK + 1 };

/* A constant vector that gives inner ids for outer ones, or the reverse. */
spmx_status spmx_emit_order(spmx_expansion *e, const spmx_order *order, bool to_inner, spmx_value **ids);
/* Appends the maps for the blocks of `like` to the `*count` inputs. */
spmx_status spmx_emit_id_maps(spmx_expansion *e, spmx_value *like, const spmx_ordering *ordering,
                              bool to_inner, spmx_id_maps *maps, spmx_value **inputs, int *count);

static inline int64_t spmx_mapped_coord(const spmx_call *call, const spmx_id_maps *maps, int d,
                                        int64_t coord) {
    if (!maps->after[d])
        return coord;
    const spmx_block *ids = call->in[maps->after[d] - 1];
    return ((const int64_t *)ids->values)[coord - ids->offset[0]];
}

static inline int64_t spmx_mapped_column(const spmx_call *call, const spmx_id_maps *maps,
                                         const spmx_block *block, int64_t entry) {
    int after = (uint8_t)maps->after[block->rank - 1];
    if (!after)
        return block->columns[entry];
    const spmx_column_index *index = call->in[after]->values;
    return ((const int64_t *)call->in[after - 1]->values)[index->of[entry]];
}

#endif
