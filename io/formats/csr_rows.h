/* Streams the rows of a CSR matrix from its three arrays. */
#ifndef SPMX_IO_FORMATS_CSR_ROWS_H
#define SPMX_IO_FORMATS_CSR_ROWS_H

#include "io/formats/array_rows.h"

enum { SPMX_CSR_POINTERS, SPMX_CSR_COLUMNS, SPMX_CSR_VALUES, SPMX_CSR_ARRAYS };

/* Local. Sets the source's `rows`, from copies of the cursors, of which the first two give i64. */
spmx_status spmx_csr_rows_open(spmx_source *source, const spmx_array_cursor cursors[SPMX_CSR_ARRAYS]);

#endif
