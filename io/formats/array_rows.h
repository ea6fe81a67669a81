/* Any rows of an array in a binary file, for one rank, through a buffer of bounded size. All of it is local.
 */
#ifndef SPMX_IO_FORMATS_ARRAY_ROWS_H
#define SPMX_IO_FORMATS_ARRAY_ROWS_H

#include "io/formats/array.h"

/* Starts as all zeros, but for the members up to `context`. */
typedef struct spmx_array_cursor {
    spmx_array array; /* of rank 1 or more */
    spmx_dtype dtype; /* to convert to */
    /* Reads exactly `size` bytes. `offset` counts as the array's does. */
    spmx_status (*fetch)(void *context, int64_t offset, void *to, int64_t size);
    void *context;
    spmx_buffer chunk, raw, values;
    int64_t first, count; /* the rows in `chunk` */
    spmx_pool text;
} spmx_array_cursor;

/* A cursor on an array that lies in the source's file as it is. */
spmx_array_cursor spmx_array_cursor_in_file(spmx_source *source, const spmx_array *array, spmx_dtype dtype);
/* `count` rows, in row-major order. They last until the next call. */
spmx_status spmx_array_cursor_read(spmx_array_cursor *cursor, int64_t first, int64_t count, void **values);
void spmx_array_cursor_release(spmx_array_cursor *cursor);

/* Makes a copy of `cursor` the source's `rows`. */
spmx_status spmx_array_rows_open(spmx_source *source, const spmx_array_cursor *cursor);
/* The hook open_rows, for a format that uses spmx_array_adopt. */
spmx_status spmx_array_open_adopted_rows(spmx_source *source, const spmx_type *type);

#endif
