/* Mini-batches of the rows of several sources. The ranks read a window of rows at a time, each its share, and
 * exchange them once; the window's batches are then made without any traffic. docs/batches.md has more. */
#ifndef SPMX_IO_STREAM_STREAM_H
#define SPMX_IO_STREAM_STREAM_H

#include "io/source.h"

typedef struct spmx_stream spmx_stream;

typedef struct spmx_stream_input {
    const char *name;    /* for messages; it outlasts the stream */
    spmx_source *source; /* opened with the option by_rows */
    spmx_type type;      /* of all its rows; all inputs have as many, and at least one */
    spmx_layout layout;  /* of its batches, without bounds. spmx_layout_along(mesh, 0) costs the least */
} spmx_stream_input;

typedef struct spmx_stream_options {
    int64_t batch; /* rows, from 1 to those of the inputs */
    bool shuffle;
    uint64_t seed;
} spmx_stream_options;

/* Collective. After success the stream owns the sources. */
spmx_status spmx_stream_open(spmx_mesh *mesh, const spmx_stream_input *inputs, int count,
                             const spmx_stream_options *options, spmx_stream **stream);
void spmx_stream_close(spmx_stream *stream);

/* In an epoch. */
int64_t spmx_stream_batches(const spmx_stream *stream);
/* Collective, on the stream's mesh or a duplicate. Sets a tensor for each input to the batch of `step`,
 * counted over all epochs; the steps may come in any order. `tensors` holds NULLs or references, which are
 * replaced or, if they are the only ones, filled again. After a failure they are all NULL, on all ranks. */
spmx_status spmx_stream_load(spmx_stream *stream, spmx_mesh *mesh, int64_t step, spmx_tensor **tensors);
/* Local. Starts to read the window after that of the last load, on another thread. */
void spmx_stream_read_ahead(spmx_stream *stream);

#endif
