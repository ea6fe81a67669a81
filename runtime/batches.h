/* The inputs that take their rows in mini-batches. io/stream/ does the reading. */
#ifndef SPMX_RUNTIME_BATCHES_H
#define SPMX_RUNTIME_BATCHES_H

#include "runtime/instance.h"
#include "runtime/sizes.h"

/* Finds the dimension that the options name and its inputs, and refuses any other use of it. */
spmx_status spmx_batches_find_inputs(spmx_function *function);

/* Collective: opens the source of such an input into `sources`, which is by statement. */
spmx_status spmx_batches_open_source(const spmx_function *function, int statement, const int64_t *sizes,
                                     spmx_source **sources);

/* These two are collective, and do nothing in a function without batches. */

/* Given the sizes with all rows, takes the sources of the batched inputs out of `sources`, and leaves the
 * sizes with one batch. The first batch becomes those inputs' `given` tensors. Both arrays are by statement.
 */
spmx_status spmx_batches_open(spmx_sizing *sizing, spmx_function *function, spmx_source **sources,
                              spmx_tensor **given, spmx_scratch *scratch);
/* Makes the batch of `step` the instance's arguments. After a failure they are unset. */
spmx_status spmx_batches_load(spmx_instance *instance, int64_t step);

#endif
