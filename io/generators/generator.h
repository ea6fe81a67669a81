/* What the generators share. Every random number is a function of the seed and a counter, never of the rank
 * that draws it. */
#ifndef SPMX_IO_GENERATORS_GENERATOR_H
#define SPMX_IO_GENERATORS_GENERATOR_H

#include "core/entries.h"
#include "core/random.h"
#include "io/format.h"

/* Takes the dtype, sparsity and rank from the declaration, leaves the sizes free, and makes zeroed state. */
spmx_status spmx_generator_open(spmx_source *source, size_t state_size);

typedef struct spmx_generator_option {
    const char *name;
    const char *text; /* the default, or NULL */
} spmx_generator_option;

/* Sets the texts from the source's `NAME=VALUE,...`. The list ends with a NULL name. */
spmx_status spmx_parameters_parse(spmx_source *source, spmx_generator_option *parameters);
/* Each refuses a parameter that has no text. */
spmx_status spmx_parameter_integer(const spmx_generator_option *parameter, int64_t *value);
spmx_status spmx_parameter_real(const spmx_generator_option *parameter, double *value); /* finite */
spmx_status spmx_parameter_flag(const spmx_generator_option *parameter, bool *value);
/* A key for the seed, from which different purposes draw unrelated numbers. */
spmx_status spmx_parameter_seed(const spmx_generator_option *parameter, const char *purpose, uint64_t *key);

/* Sets `count` values, which start at row-major position `first` of the whole tensor. */
typedef void spmx_run_maker(const void *state, uint64_t first, int64_t count, spmx_dtype dtype, void *values);
/* Collective. */
spmx_status spmx_generate_dense(spmx_source *source, spmx_run_maker *make, const spmx_type *type,
                                const spmx_layout *layout, spmx_tensor **tensor);

/* Local: makes the source's rows those of that tensor, unless the source is stored sparse. */
spmx_status spmx_generate_rows(spmx_source *source, spmx_run_maker *make, const spmx_type *type);

/* This rank's share of the entries. The arrays grow as needed. */
typedef struct spmx_draws {
    spmx_entries entries;
    int64_t capacity;
    spmx_buffer coords, values;
    const spmx_source *source; /* to tell of progress */
} spmx_draws;

/* Adds an entry whose value, at index `entries.count - 1`, is the caller's to set. */
spmx_status spmx_draws_add(spmx_draws *draws, const int64_t *coords);

typedef spmx_status spmx_share_maker(const spmx_source *source, const spmx_type *type, spmx_draws *draws);
/* Collective: refuses about `expected` entries if they cannot fit, and otherwise assembles the ranks' shares.
 * Of entries with the same coordinates, the first stays. */
spmx_status spmx_generate_sparse(spmx_source *source, spmx_share_maker *make, double expected,
                                 const spmx_type *type, const spmx_layout *layout, spmx_tensor **tensor);

/* In [0, 1). */
static inline double spmx_draw_fraction(uint64_t key, uint64_t counter) {
    return (double)(int64_t)(spmx_draw(key, counter) >> 11) * 0x1p-53;
}

static inline uint64_t spmx_draw_below(uint64_t key, uint64_t counter, uint64_t limit) {
    return (uint64_t)((unsigned __int128)spmx_draw(key, counter) * limit >> 64);
}

/* Bits in the largest number below `size`. */
static inline int spmx_bits_below(int64_t size) {
    return size > 1 ? 64 - __builtin_clzll((uint64_t)size - 1) : 0;
}

/* A permutation of [0, size) that needs no table. */
typedef struct spmx_shuffle {
    uint64_t size, mask, keys[3];
    int shift;
} spmx_shuffle;

spmx_shuffle spmx_shuffle_of(uint64_t key, int64_t size);

/* Cycle walking: the three rounds permute all numbers that fit in `mask`. Repeating them until the result is
 * below the size gives a permutation of [0, size). */
static inline int64_t spmx_shuffled(const spmx_shuffle *shuffle, int64_t number) {
    uint64_t bits = (uint64_t)number;
    do
        for (int round = 0; round < 3; round++) {
            bits = (bits + shuffle->keys[round]) * UINT64_C(0xbf58476d1ce4e5b9) & shuffle->mask;
            bits ^= bits >> shuffle->shift;
        }
    while (bits >= shuffle->size);
    return (int64_t)bits;
}

#endif
