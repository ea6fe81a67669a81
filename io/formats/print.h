/* Tensors as lines of text, in an order that does not depend on the layout. */
#ifndef SPMX_IO_FORMATS_PRINT_H
#define SPMX_IO_FORMATS_PRINT_H

#include "io/sink.h"
#include "mesh/tensor.h"

/* Collective: a line for each entry, or each element of a dense tensor: coordinates from `base`, then the
 * value.
 */
spmx_status spmx_print_entries(spmx_tensor *tensor, int base, spmx_sink *sink);
/* Collective, for dense tensors of rank 0 to 2: a line for each row; a line for each element, column by
 * column. */
spmx_status spmx_print_rows(spmx_tensor *tensor, char separator, spmx_sink *sink);
spmx_status spmx_print_columns(spmx_tensor *tensor, spmx_sink *sink);

#endif
