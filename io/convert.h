/* Numbers from a file into the declared dtype. Floats round to nearest even; a value that an integer dtype
 * cannot hold exactly is an error. */
#ifndef SPMX_IO_CONVERT_H
#define SPMX_IO_CONVERT_H

#include "core/coo.h"

/* Each sets values[index]. */
spmx_status spmx_convert_integer(spmx_dtype dtype, void *values, int64_t index, int64_t value);
spmx_status spmx_convert_real(spmx_dtype dtype, void *values, int64_t index, double value);

/* Whole arrays, aligned and not overlapping. */
spmx_status spmx_convert_values(spmx_dtype to_dtype, void *to, spmx_dtype from_dtype, const void *from,
                                int64_t count);

/* The elements of a dense block that a sparse tensor stores, in arrays from `scratch`. */
spmx_status spmx_convert_to_entries(const spmx_block *block, spmx_scratch *scratch, spmx_entries *entries);

#endif
