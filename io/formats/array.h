/* A dense array in a binary file, to and from a tensor in any layout, a bounded tile at a time.
 *
 * Where every block lies in long runs of the file, each rank reads or writes its own. Otherwise the ranks
 * share the file evenly and relay the tiles, so that no byte is read twice and none in small pieces. */
#ifndef SPMX_IO_FORMATS_ARRAY_H
#define SPMX_IO_FORMATS_ARRAY_H

#include "io/format.h"
#include "io/formats/element.h"
#include "io/sink.h"

typedef struct spmx_array {
    spmx_element element;
    spmx_box box; /* the part of the tensor that it holds */
    bool fortran_order;
    int64_t offset; /* of its first byte in the file */
} spmx_array;

spmx_type spmx_array_type(const spmx_array *array);
/* Refuses an array that needs more than `available` bytes. */
spmx_status spmx_array_check_size(const spmx_array *array, int64_t available);

/* The CRC-32 of the bytes of a file up to `end`, from pieces that any rank may add in any order. */
typedef struct spmx_crc {
    int64_t end;
    uint32_t value;
} spmx_crc;

/* Does nothing if `crc` is NULL. */
void spmx_crc_add(spmx_crc *crc, int64_t offset, const void *bytes, int64_t size);
/* Collective: gives every rank the value for all ranks' pieces. */
spmx_status spmx_crc_combine(spmx_mesh *mesh, spmx_crc *crc);

/* How an array is read, if not simply at offsets of the source's file. */
typedef struct spmx_array_input {
    /* If set: the array comes in order, and to rank 0 alone. */
    spmx_status (*next)(void *stream, void *bytes, int64_t size);
    void *stream;
    spmx_crc *crc; /* if set, gets each byte once over all ranks */
} spmx_array_input;

/* Collective. `type` is dense and has the array's shape. `input` may be NULL. */
spmx_status spmx_array_load(spmx_source *source, const spmx_array *array, const spmx_array_input *input,
                            const spmx_type *type, const spmx_layout *layout, spmx_tensor **tensor);
/* Collective: the hooks of a format whose source is one array, which rank 0 has found. */
spmx_status spmx_array_adopt(spmx_source *source, spmx_array *array);
spmx_status spmx_array_load_adopted(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                                    spmx_tensor **tensor);

/* Collective: writes a dense tensor in C order, at an offset that was claimed. `element` is the dtype's own
 * or, for strings, bytes enough for the longest. `crc` may be NULL. */
spmx_status spmx_array_write(const spmx_tensor *tensor, const spmx_element *element, spmx_sink *sink,
                             int64_t offset, spmx_crc *crc);

#endif
