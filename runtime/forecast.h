/* What a run of a sketched function would send and hold. */
#ifndef SPMX_RUNTIME_FORECAST_H
#define SPMX_RUNTIME_FORECAST_H

#include "runtime/footprint.h"
#include "runtime/node_work.h"

#include <stdio.h>

/* From the most certain to the least. */
typedef enum spmx_basis { SPMX_FROM_CONSTANTS, SPMX_FROM_FIRST_INPUTS, SPMX_FROM_SHAPES } spmx_basis;

/* Of one exchange, in one run. With only shapes to go by, the messages are not known. */
typedef struct spmx_traffic {
    spmx_basis basis;
    int64_t bytes, messages;           /* of all ranks */
    int64_t most_bytes, most_messages; /* that one rank sends */
} spmx_traffic;

typedef struct spmx_forecast {
    spmx_basis basis;
    int64_t bytes_exchanged; /* as in spmx_stats */
    int64_t control_bytes;   /* of those, the sizes and agreements */
    int64_t most_messages;   /* as in spmx_stats */
    spmx_traffic *traffic;   /* by the id of an exchange's output */
    spmx_footprint *ranks;   /* on rank 0 only */
    spmx_node_work *nodes;   /* by index, on rank 0 only */
} spmx_forecast;

/* Collective. `counter` has been open since before the function was compiled. The arrays are the function's,
 * whose plan is good only for looking at afterwards. */
spmx_status spmx_forecast_make(spmx_function *function, spmx_memory_counter *counter,
                               spmx_forecast *forecast);

/* The forms of `spmx explain`, for rank 0. */
void spmx_forecast_describe(const spmx_function *function, const spmx_forecast *forecast, FILE *file);
void spmx_forecast_draw(const spmx_function *function, const spmx_forecast *forecast, FILE *file);

/* What both forms say. */
spmx_label spmx_value_text(const spmx_mesh *mesh, const spmx_value *value); /* f32[3, 4] on [x,_] */

#endif
