/* Queries: entries that go to the rank which owns their coordinates, for ops whose work must be done there.
 * Values then follow them, or answers come back, with no coordinates. Constant queries travel once. */
#ifndef SPMX_EXPANDERS_GATHER_QUERIES_H
#define SPMX_EXPANDERS_GATHER_QUERIES_H

#include "core/entries.h"
#include "expanders/gather/halo.h"

/* The queries that a rank asks for the elements of a block, or those that have arrived. */
typedef struct spmx_query_list {
    spmx_entries entries;
    int64_t elements;
    int64_t *numbers; /* by element: its query, which others may share, or -1 for none */
    spmx_scratch memory;
} spmx_query_list;

/* Within a step: makes its output an empty list, with room for a query from each element. */
spmx_status spmx_begin_queries(spmx_call *call, const spmx_type *type, int64_t elements,
                               spmx_query_list **list);

typedef struct spmx_queries {
    spmx_value *arrived; /* an object, the spmx_query_list, by sender */
    spmx_value *outline, *outbox, *inbox;
    spmx_value *places; /* by element: the place of its query among those that were sent, or -1 */
} spmx_queries;

/* Sends the object `list`, whose entries are those of a tensor of `type` under `layout`. If that has
 * replicas, a query goes to one of them. */
spmx_status spmx_emit_queries(spmx_expansion *e, spmx_value *list, const spmx_type *type,
                              const spmx_layout *layout, spmx_queries *queries);

/* Sends each element of `values` after its query, which it shares with no other. `*arrived` is a new buffer.
 */
spmx_status spmx_emit_query_values(spmx_expansion *e, const spmx_queries *queries, spmx_value *values,
                                   spmx_value **arrived);

/* A new buffer with `width` elements for each query that has arrived. The step that fills it starts with the
 * second call. */
spmx_status spmx_new_answers(spmx_expansion *e, const spmx_queries *queries, spmx_dtype dtype, int64_t width,
                             spmx_value **answers);
static inline spmx_status spmx_reserve_answers(spmx_call *call, int64_t count) {
    return call->step->output->grows ? spmx_block_reserve_values(call->out, count) : SPMX_OK;
}
/* Sends the answers back into `*result`, a new value with `width` elements for each that was listed. Those
 * with no query get -1 if they are integers, and else 0. */
spmx_status spmx_emit_answers(spmx_expansion *e, const spmx_queries *queries, spmx_value *answers,
                              int64_t width, spmx_value **result);

/* Keeps the cuts of the first dimension, and cuts it further, over all the other axes. */
spmx_status spmx_cut_by_rows(spmx_expansion *e, const spmx_value *value, spmx_layout *layout);

#endif
