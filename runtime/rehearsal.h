/* Learns the sizes that depend on the data, for `explain`: runs the steps of a sketched function that lead to
 * them, and no others, on the first inputs. */
#ifndef SPMX_RUNTIME_REHEARSAL_H
#define SPMX_RUNTIME_REHEARSAL_H

#include "core/memory_counter.h"
#include "runtime/function.h"

/* What this rank has learned of one value. */
typedef struct spmx_rehearsed {
    bool sized;          /* its size depends on the data, and is known */
    int64_t bytes;       /* that its arrays use */
    int64_t added_bytes; /* that making an object or strings added to its storage */
    /* Of the output of an exchange: what this rank sends, or NULL on all ranks if that is not known. */
    const spmx_manifest *sends;
} spmx_rehearsed;

typedef struct spmx_rehearsal {
    spmx_rehearsed *values; /* by id, in the function's pool */
    int64_t scratch_bytes;  /* the most that one step took while it ran */
} spmx_rehearsal;

/* Whether the value's memory is not known from its shape. */
bool spmx_size_depends_on_data(const spmx_value *value);

/* Collective. It leaves out what depends on an input with no source or on a large dense tensor, and what does
 * not fit in half of the node's memory. `counter` is the open one. The plan cannot run afterwards. */
spmx_status spmx_rehearse(spmx_function *function, spmx_memory_counter *counter, spmx_rehearsal *rehearsal);

#endif
