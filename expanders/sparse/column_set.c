#include "expanders/sparse/column_set.h"

#include <string.h>

enum { FEW_NUMBERS = 16, WORDS_PER_NUMBER = 8 };

spmx_status spmx_column_set_take(spmx_scratch *scratch, int64_t range, spmx_column_set *set) {
    int64_t total = 0;
    SPMX_TRY(SPMX_TAKE(scratch, set->members, range + 1));
    for (int level = 0; level < SPMX_SET_LEVELS; level++) {
        range = set->words[level] = (range + 63) / 64;
        total += range + 1;
    }
    SPMX_TRY(SPMX_TAKE(scratch, set->bits[0], total));
    SPMX_TRY(SPMX_TAKE(scratch, set->touched[0], total));
    memset(set->bits[0], 0, (size_t)total * sizeof(uint64_t));
    for (int level = 1; level < SPMX_SET_LEVELS; level++) {
        set->bits[level] = set->bits[level - 1] + set->words[level - 1] + 1;
        set->touched[level] = set->touched[level - 1] + set->words[level - 1] + 1;
    }
    return SPMX_OK;
}

int64_t spmx_column_set_count(const spmx_column_set *set, int64_t touched) {
    int64_t count = 0;
    for (int64_t i = 0; i < touched; i++) {
        uint64_t *word = &set->bits[0][set->touched[0][i]];
        count += __builtin_popcountll(*word);
        *word = 0;
    }
    return count;
}

static void sort_touched(const spmx_column_set *set, int level, int64_t count);

/* Returns whether there was a bit to take, and writes a number either way. */
static inline bool take_lowest(uint64_t *word, uint32_t at, uint32_t *number) {
    uint64_t bits = *word;
    *number = at * 64 + (uint32_t)__builtin_ctzll(bits | UINT64_C(1) << 63);
    *word = bits & (bits - 1);
    return bits != 0;
}

/* The number of bits set in a word is unpredictable, so three are taken at a time without a branch. That may
 * write one number past the end. */
static int64_t drain(const spmx_column_set *set, int level, int64_t count, uint32_t *numbers) {
    uint64_t *bits = set->bits[level];
    const uint32_t *touched = set->touched[level];
    int64_t found = 0;
    sort_touched(set, level, count);
    for (int64_t i = 0; i < count; i++) {
        uint32_t at = touched[i];
        for (uint64_t word = bits[at]; word;) {
            found += take_lowest(&word, at, numbers + found);
            found += take_lowest(&word, at, numbers + found);
            found += take_lowest(&word, at, numbers + found);
        }
        bits[at] = 0;
    }
    return found;
}

static void sort_touched(const spmx_column_set *set, int level, int64_t count) {
    uint32_t *touched = set->touched[level];
    if (set->words[level] <= WORDS_PER_NUMBER * count) {
        for (int64_t word = 0, found = 0; word < set->words[level]; word++) {
            touched[found] = (uint32_t)word;
            found += set->bits[level][word] != 0;
        }
    } else if (count <= FEW_NUMBERS) {
        for (int64_t i = 1; i < count; i++) {
            uint32_t word = touched[i];
            int64_t place = i;
            for (; place > 0 && touched[place - 1] > word; place--)
                touched[place] = touched[place - 1];
            touched[place] = word;
        }
    } else {
        int64_t above = 0;
        for (int64_t i = 0; i < count; i++) {
            uint64_t *word = &set->bits[level + 1][touched[i] / 64];
            set->touched[level + 1][above] = touched[i] / 64;
            above += *word == 0;
            *word |= UINT64_C(1) << touched[i] % 64;
        }
        drain(set, level + 1, above, touched);
    }
}

int64_t spmx_column_set_drain(const spmx_column_set *set, int64_t touched) {
    return drain(set, 0, touched, set->members);
}
