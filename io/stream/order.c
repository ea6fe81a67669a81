#include "io/stream/order.h"

#include "io/generators/generator.h"

/* docs/batches.md states these. Changing those of a shuffle changes the order of a run that is resumed. */
enum { SHUFFLED_WINDOW_BYTES = 32 << 20, PLAIN_WINDOW_BYTES = 4 << 20, BLOCKS_IN_WINDOW = 64 };
enum { LEAST_BITS = 8, DOUBLE_ROUNDS = 4 };
typedef enum purpose { BLOCKS, SHORT_BLOCK, SLOTS } purpose;

void spmx_order_fit(spmx_order *order, double row_bytes) {
    double rows = (order->shuffles_slots ? SHUFFLED_WINDOW_BYTES : PLAIN_WINDOW_BYTES) / row_bytes;
    order->window = rows >= (double)order->rows ? spmx_order_batches(order) * order->batch
                                                : spmx_max((int64_t)rows / order->batch, 1) * order->batch;
    order->shuffles_blocks &= order->window < order->rows;
    order->block = spmx_max(order->window / BLOCKS_IN_WINDOW, 1);
}

int64_t spmx_order_batches(const spmx_order *order) {
    return (order->rows - 1) / order->batch + 1;
}

static spmx_window window_at(const spmx_order *order, int64_t epoch, int64_t first) {
    return (spmx_window){epoch, first, spmx_min(order->window, order->rows - first)};
}

spmx_window spmx_order_window(const spmx_order *order, int64_t step, int64_t *slot) {
    int64_t batches = spmx_order_batches(order), before = step % batches * order->batch;
    *slot = before % order->window;
    return window_at(order, step / batches, before - *slot);
}

spmx_window spmx_order_next(const spmx_order *order, const spmx_window *window) {
    int64_t end = window->first + window->rows;
    return end < order->rows ? window_at(order, window->epoch, end)
                             : window_at(order, window->epoch + (window->epoch < INT64_MAX), 0);
}

static uint64_t key_for(const spmx_order *order, int64_t epoch, purpose use) {
    return spmx_draw(spmx_draw(spmx_draw(~order->seed, 0), (uint64_t)epoch), use);
}

/* A Feistel network with cycle walking: a permutation of [0, size) that needs no table. Unlike the
 * generators' cheaper one, whose values are released, it is close to uniform for a handful of rows too. */
static int64_t permute(uint64_t key, int64_t size, int64_t number) {
    int bits = (int)spmx_max(spmx_bits_below(size), LEAST_BITS), low_bits = bits / 2;
    uint64_t low_mask = (UINT64_C(1) << low_bits) - 1, high_mask = (UINT64_C(1) << (bits - low_bits)) - 1;
    uint64_t low = (uint64_t)number & low_mask, high = (uint64_t)number >> low_bits;
    do
        for (uint64_t round = 0; round < DOUBLE_ROUNDS; round++) {
            low ^= spmx_draw(key, high << 8 | 2 * round) & low_mask;
            high ^= spmx_draw(key, low << 8 | (2 * round + 1)) & high_mask;
        }
    while ((high << low_bits | low) >= (uint64_t)size);
    return (int64_t)(high << low_bits | low);
}

/* The short block at the end of the source goes between any two of the whole ones. */
int64_t spmx_order_row(const spmx_order *order, int64_t epoch, int64_t place, int64_t *run) {
    if (!order->shuffles_blocks) {
        *run = order->rows - place;
        return place;
    }
    int64_t block = order->block, whole = order->rows / block, rest = order->rows % block;
    int64_t gap =
        block * (int64_t)spmx_draw_below(key_for(order, epoch, SHORT_BLOCK), 0, (uint64_t)whole + 1);
    if (place >= gap && place < gap + rest) {
        *run = gap + rest - place;
        return order->rows - *run;
    }
    place -= place >= gap ? rest : 0;
    *run = block - place % block;
    return permute(key_for(order, epoch, BLOCKS), whole, place / block) * block + place % block;
}

int64_t spmx_order_slot(const spmx_order *order, const spmx_window *window, int64_t place) {
    if (!order->shuffles_slots)
        return place - window->first;
    return permute(spmx_draw(key_for(order, window->epoch, SLOTS), (uint64_t)window->first), window->rows,
                   place - window->first);
}
