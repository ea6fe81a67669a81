/* The header of NumPy's array format, which .npy files and the members of .npz files share. */
#ifndef SPMX_IO_FORMATS_NPY_H
#define SPMX_IO_FORMATS_NPY_H

#include "io/formats/array.h"

/* Local. Takes the header, and no more, from a stream of `size` bytes. The array's offset counts from there.
 */
spmx_status spmx_npy_read_header(spmx_status (*next)(void *stream, void *bytes, int64_t size), void *stream,
                                 int64_t size, spmx_array *array);

typedef struct spmx_npy_header {
    char bytes[320];
    int64_t size;
} spmx_npy_header;

spmx_npy_header spmx_npy_make_header(const spmx_element *element, int rank, const int64_t *shape);
spmx_status spmx_npy_check(const spmx_type *type);
/* Collective: the element that holds every value of a dense tensor. */
spmx_status spmx_npy_choose_element(const spmx_tensor *tensor, spmx_element *element);

#endif
