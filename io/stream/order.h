/* The order of the rows in an epoch: a function of these members and the epoch, and never of the mesh.
 *
 * Rows are read in a sequence of blocks, and a row's `place` is its number in that sequence. The places are
 * cut into windows of whole batches. Within its window, a row goes to a `slot`, and each batch takes the next
 * slots. Shuffling permutes the blocks, and the slots of each window. */
#ifndef SPMX_IO_STREAM_ORDER_H
#define SPMX_IO_STREAM_ORDER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct spmx_order {
    int64_t rows;                 /* in an epoch; at least 1 */
    int64_t batch, window, block; /* the rows in each, but for the last */
    bool shuffles_slots, shuffles_blocks;
    uint64_t seed;
} spmx_order;

typedef struct spmx_window {
    int64_t epoch, first, rows; /* `first` is a place */
} spmx_window;

/* Sets `window` and `block` from the other members, for rows that take so many bytes of memory. */
void spmx_order_fit(spmx_order *order, double row_bytes);
/* In an epoch. */
int64_t spmx_order_batches(const spmx_order *order);
/* The window that holds a step's batch, and the batch's first slot. */
spmx_window spmx_order_window(const spmx_order *order, int64_t step, int64_t *slot);
spmx_window spmx_order_next(const spmx_order *order, const spmx_window *window);
/* The row at `place`, and how many rows from there on follow one another in the source. */
int64_t spmx_order_row(const spmx_order *order, int64_t epoch, int64_t place, int64_t *run);
int64_t spmx_order_slot(const spmx_order *order, const spmx_window *window, int64_t place);

#endif
