/* The elements of binary files, and their way into dtypes and back. */
#ifndef SPMX_IO_FORMATS_ELEMENT_H
#define SPMX_IO_FORMATS_ELEMENT_H

#include "core/memory.h"
#include "core/type.h"

/* NumPy's letters, where it has one. */
typedef enum spmx_kind {
    SPMX_KIND_BOOL = 'b',
    SPMX_KIND_SIGNED = 'i',
    SPMX_KIND_UNSIGNED = 'u',
    SPMX_KIND_FLOAT = 'f',
    SPMX_KIND_BFLOAT = '?',
    SPMX_KIND_BYTES = 'S',  /* padded with NULs */
    SPMX_KIND_UNICODE = 'U' /* UCS-4, padded with NULs */
} spmx_kind;

typedef struct spmx_element {
    spmx_kind kind;
    int64_t size; /* in bytes */
    bool big_endian;
} spmx_element;

/* The element that holds a numeric dtype as it is. */
spmx_element spmx_element_of(spmx_dtype dtype);
/* The narrowest dtype for such elements. */
spmx_dtype spmx_element_dtype(const spmx_element *element);
/* Whether such elements are values of `dtype` as they stand. */
bool spmx_element_is(const spmx_element *element, spmx_dtype dtype);

/* `raw` must be aligned, and may be overwritten. The bytes of strings go to `text`. */
spmx_status spmx_elements_decode(const spmx_element *element, void *raw, int64_t count, spmx_dtype dtype,
                                 void *values, spmx_pool *text);

#endif
