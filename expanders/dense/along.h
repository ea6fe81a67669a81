/* Steps that work along one axis of a block. */
#ifndef SPMX_EXPANDERS_DENSE_ALONG_H
#define SPMX_EXPANDERS_DENSE_ALONG_H

#include "expanders/dense/dense.h"

typedef enum spmx_axis_work {
    SPMX_SUM,
    SPMX_MIN,
    SPMX_MAX,
    SPMX_ARGMAX,
    SPMX_SOFTMAX,
    SPMX_LOG_SOFTMAX
} spmx_axis_work;

/* Work along the middle axis of an array [outer, n, inner]. */
typedef struct spmx_axis_step {
    int64_t work, outer, n, inner;
    double divisor; /* of a sum, if `divides` */
    int64_t divides;
    int64_t first_index; /* what argmax calls the first element */
} spmx_axis_step;

/* Along the dimensions `first` up to `end` of an array, taken as one. */
spmx_axis_step spmx_axis_step_of(spmx_axis_work work, const int64_t *extent, int rank, int first, int end);
spmx_status spmx_emit_along(spmx_expansion *e, const spmx_axis_step *step, spmx_value *from, spmx_value **to);

#endif
