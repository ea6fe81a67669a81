/* Loads a dense source with its rows in another order, without ever holding it in the source's own. */
#ifndef SPMX_IO_DEAL_ROWS_H
#define SPMX_IO_DEAL_ROWS_H

#include "io/source.h"

/* Local: whether a source that has been opened can be dealt, once it is opened by rows. */
bool spmx_source_can_deal(const spmx_source *source, const spmx_type *type);

/* Collective, in place of spmx_source_load, for a source that was opened by rows. `places` is an i64 vector,
 * cut evenly over all ranks, that says which row of the result each row of the source becomes. */
spmx_status spmx_source_deal_rows(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                                  const spmx_tensor *places, spmx_tensor **tensor);

#endif
