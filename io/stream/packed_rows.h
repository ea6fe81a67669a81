/* Rows as bytes, in which they travel between ranks and wait for their batch. All of it is local. */
#ifndef SPMX_IO_STREAM_PACKED_ROWS_H
#define SPMX_IO_STREAM_PACKED_ROWS_H

#include "io/source.h"

/* Starts as all zeros. */
typedef struct spmx_packing {
    spmx_buffer bytes;
    int64_t size;
} spmx_packing;

/* Adds `size` bytes, for the caller to fill. Earlier ones may move. */
spmx_status spmx_packing_extend(spmx_packing *packing, int64_t size, char **added);

/* Adds a row of a tensor of rank `rank`, as spmx_source_read_row gave it. */
spmx_status spmx_row_pack(const spmx_entries *row, int rank, spmx_packing *packing);

/* Fills a block from one packed row for each of its own, and moves each pointer past its row. `access` is
 * that of their source. */
spmx_status spmx_rows_unpack(const char **rows, const spmx_row_access *access, spmx_block *block,
                             spmx_scratch *scratch);

#endif
