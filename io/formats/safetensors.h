/* The header of a safetensors file, which the shards of checkpoints share. All of it is local. */
#ifndef SPMX_IO_FORMATS_SAFETENSORS_H
#define SPMX_IO_FORMATS_SAFETENSORS_H

#include "io/formats/array.h"

typedef struct spmx_safetensors_index spmx_safetensors_index;

/* Reads the header. The index is the caller's to release after success. */
spmx_status spmx_safetensors_read_index(const spmx_file *file, spmx_safetensors_index **index);
void spmx_safetensors_release_index(spmx_safetensors_index *index);
/* Finds a tensor; `key` may be NULL if the file holds one. `array` starts as all zeros. */
spmx_status spmx_safetensors_locate(const spmx_safetensors_index *index, const char *key, spmx_array *array);
spmx_status spmx_safetensors_check_key(const char *key);

/* A dense tensor of numbers in a file that is being written. */
typedef struct spmx_safetensor {
    const char *key;
    spmx_type type;
    int64_t offset, size; /* its bytes in the file */
} spmx_safetensor;

/* Places the tensors, each aligned to its element, and makes the file's first bytes in `pool`. */
spmx_status spmx_safetensors_lay_out(spmx_safetensor *tensors, int count, spmx_pool *pool,
                                     spmx_string *header);

#endif
