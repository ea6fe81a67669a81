/* Some of a rank's rows, in a message: as a list or as a bit for each row, whichever is shorter. Sender and
 * receiver both know how many of how many rows these are. */
#ifndef SPMX_MESH_ROW_SET_H
#define SPMX_MESH_ROW_SET_H

#include <stdint.h>

int64_t spmx_row_set_words(int64_t count, int64_t extent);
/* `ids` ascend from `offset`, and are not read if they are all of the rows. */
void spmx_row_set_write(uint32_t *words, const int64_t *ids, int64_t count, int64_t offset, int64_t extent);
void spmx_row_set_read(uint32_t *rows, const uint32_t *words, int64_t count, int64_t extent);

#endif
