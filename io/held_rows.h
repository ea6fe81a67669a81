/* The rows of a source that cannot be streamed: it is loaded whole, and each rank serves those that it holds.
 */
#ifndef SPMX_IO_HELD_ROWS_H
#define SPMX_IO_HELD_ROWS_H

#include "io/format.h"

/* Collective. Sets source->rows. */
spmx_status spmx_held_rows_open(spmx_source *source, const spmx_type *type);

#endif
