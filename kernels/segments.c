#include "kernels/segments.h"

#include "core/sort.h"

#include <string.h>

enum {
    TASK_ELEMENTS = 1 << 19,
    NARROWEST_ROW = 16,        /* a narrower one takes about as long */
    MOST_TABLE_ROWS = 1 << 18, /* a larger table of numbers would not stay in the cache */
    AHEAD = 32,
    ROWS_PER_ID = 256 /* up to here, a bit for each row beats sorting */
};

spmx_status spmx_segments_reserve(spmx_segments *segments, int64_t count, int64_t terms, unsigned arrays) {
    segments->count = count;
    segments->terms = terms;
    segments->start = NULL;
    segments->target = NULL;
    if (arrays & SPMX_WITH_START) {
        SPMX_TRY(SPMX_RESERVE(&segments->start_memory, segments->start, count + 2));
        segments->start[0] = 0;
    }
    if (arrays & SPMX_WITH_TARGET)
        SPMX_TRY(SPMX_RESERVE(&segments->target_memory, segments->target, count));
    return SPMX_RESERVE(&segments->source_memory, segments->source, terms + 1);
}

void spmx_segments_release(spmx_segments *segments) {
    spmx_buffer_release(&segments->start_memory);
    spmx_buffer_release(&segments->source_memory);
    spmx_buffer_release(&segments->target_memory);
    *segments = (spmx_segments){0};
}

int64_t *spmx_segments_count_terms(spmx_segments *segments, const uint32_t *numbers, int64_t places) {
    int64_t *next = memset(segments->start + 1, 0, (size_t)(segments->count + 1) * sizeof *next);
    for (int64_t i = 0; i < places; i++) {
        __builtin_prefetch(&next[numbers[spmx_min(i + AHEAD, places - 1)]], 1);
        next[numbers[i] + 1]++;
    }
    for (int64_t s = 0; s < segments->count; s++)
        next[s + 1] += next[s];
    return next;
}

spmx_status spmx_segments_group(spmx_segments *segments, int64_t count, const uint32_t *numbers,
                                int64_t places) {
    SPMX_TRY(spmx_check_local_rows(places));
    SPMX_TRY(spmx_segments_reserve(segments, count, places, SPMX_WITH_START));
    int64_t *next = spmx_segments_count_terms(segments, numbers, places);
    for (int64_t i = 0; i < places; i++)
        segments->source[next[numbers[i]]++] = (uint32_t)i;
    return SPMX_OK;
}

int64_t spmx_segments_reach(const spmx_segments *segments) {
    int64_t reach = 0;
    for (int64_t t = 0; t < segments->terms; t++)
        reach = spmx_max(reach, (int64_t)segments->source[t] + 1);
    return reach;
}

int64_t spmx_segments_find(const spmx_segments *segments, int64_t row) {
    if (!segments->target)
        return spmx_min(row, segments->count);
    int64_t low = 0;
    for (int64_t high = segments->count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (segments->target[middle] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t spmx_segments_tasks(const spmx_segments *segments, int64_t rows, int64_t width) {
    return 1 + (segments->terms + rows) / (1 + TASK_ELEMENTS / spmx_max(width, NARROWEST_ROW));
}

int64_t spmx_segments_cut(const spmx_segments *segments, int64_t rows, int64_t task, int64_t tasks) {
    if (task == 0 || task == tasks)
        return task ? rows : 0;
    int64_t low = 0, before = spmx_share(segments->terms + rows, task, tasks);
    for (int64_t high = rows; low < high;) {
        int64_t middle = (low + high) / 2;
        if (middle + spmx_segments_start(segments, spmx_segments_find(segments, middle)) < before)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The baseline instruction set has no such instruction, and the library's function is slower. */
static inline uint32_t count_bits(uint32_t x) {
    x -= x >> 1 & 0x55555555;
    x = (x & 0x33333333) + (x >> 2 & 0x33333333);
    return ((x + (x >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

static spmx_status number_by_bits(const int64_t *ids, int64_t count, int64_t limit, spmx_scratch *scratch,
                                  spmx_numbering *numbering) {
    struct {
        uint32_t bits, before;
    } *words = NULL;
    int64_t word_count = limit / 32 + 1, distinct = 0;
    SPMX_TRY(SPMX_TAKE(scratch, words, word_count));
    memset(words, 0, (size_t)word_count * sizeof *words);
    for (int64_t i = 0; i < count; i++) {
        __builtin_prefetch(&words[spmx_max(ids[spmx_min(i + AHEAD, count - 1)], 0) >> 5], 1);
        if (ids[i] >= 0)
            words[ids[i] >> 5].bits |= UINT32_C(1) << (ids[i] & 31);
    }
    for (int64_t w = 0; w < word_count; w++) {
        words[w].before = (uint32_t)distinct;
        for (uint32_t bits = words[w].bits; bits; bits &= bits - 1)
            numbering->ids[distinct++] = w * 32 + __builtin_ctz(bits);
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t id = ids[i];
        __builtin_prefetch(&words[spmx_max(ids[spmx_min(i + AHEAD, count - 1)], 0) >> 5]);
        uint32_t below = (UINT32_C(1) << (id & 31)) - 1;
        numbering->numbers[i] =
            id < 0 ? SPMX_NO_NUMBER : words[id >> 5].before + count_bits(words[id >> 5].bits & below);
    }
    numbering->count = distinct;
    return SPMX_OK;
}

/* With no more rows than ids, a number for each row costs less than counting bits. */
static spmx_status number_by_table(const int64_t *ids, int64_t count, int64_t limit, spmx_scratch *scratch,
                                   spmx_numbering *numbering) {
    uint32_t *table = NULL; /* by id + 1, so that padding has a place */
    int64_t distinct = 0;
    SPMX_TRY(SPMX_TAKE(scratch, table, limit + 1));
    memset(table, 0, (size_t)(limit + 1) * sizeof *table);
    for (int64_t i = 0; i < count; i++)
        table[ids[i] + 1] = 1;
    table[0] = SPMX_NO_NUMBER;
    for (int64_t id = 0; id < limit; id++) {
        uint32_t named = table[id + 1];
        numbering->ids[distinct] = id;
        table[id + 1] = (uint32_t)distinct;
        distinct += named;
    }
    for (int64_t i = 0; i < count; i++)
        numbering->numbers[i] = table[ids[i] + 1];
    numbering->count = distinct;
    return SPMX_OK;
}

static spmx_status number_by_sorting(const int64_t *ids, int64_t count, spmx_scratch *scratch,
                                     spmx_numbering *numbering) {
    spmx_pair *pairs = NULL;
    int64_t pair_count = 0, distinct = 0;
    SPMX_TRY(SPMX_TAKE(scratch, pairs, count));
    for (int64_t i = 0; i < count; i++) {
        numbering->numbers[i] = SPMX_NO_NUMBER;
        if (ids[i] >= 0)
            pairs[pair_count++] = (spmx_pair){(uint64_t)ids[i], i};
    }
    SPMX_TRY(spmx_sort_pairs(pairs, pair_count, scratch));
    for (int64_t i = 0; i < pair_count; i++) {
        distinct += i == 0 || pairs[i].key != pairs[i - 1].key;
        numbering->ids[distinct - 1] = (int64_t)pairs[i].key;
        numbering->numbers[pairs[i].value] = (uint32_t)(distinct - 1);
    }
    numbering->count = distinct;
    return SPMX_OK;
}

spmx_status spmx_number_ids(const int64_t *ids, int64_t count, int64_t limit, spmx_scratch *scratch,
                            spmx_numbering *numbering) {
    SPMX_TRY(SPMX_TAKE(scratch, numbering->ids, spmx_min(count, limit)));
    SPMX_TRY(SPMX_TAKE(scratch, numbering->numbers, count));
    int used = scratch->used;
    SPMX_TRY(limit <= count && limit <= MOST_TABLE_ROWS
                 ? number_by_table(ids, count, limit, scratch, numbering)
             : limit / ROWS_PER_ID < count ? number_by_bits(ids, count, limit, scratch, numbering)
                                           : number_by_sorting(ids, count, scratch, numbering));
    scratch->used = used;
    return spmx_check_local_rows(numbering->count);
}

spmx_status spmx_check_ids(const void *ids, spmx_dtype dtype, int64_t count, int64_t rows) {
    for (int64_t i = 0; i < count; i++) {
        int64_t id = spmx_id_at(ids, dtype, i);
        if (id < SPMX_PADDING || id >= rows)
            return spmx_fail(SPMX_INVALID,
                             "id %" PRId64 " is outside the table, which has %" PRId64 " rows%s", id, rows,
                             id < 0 ? "; only -1 is padding" : "");
    }
    return SPMX_OK;
}

spmx_status spmx_check_local_rows(int64_t rows) {
    if (rows < UINT32_MAX)
        return SPMX_OK;
    return spmx_fail(SPMX_UNSUPPORTED,
                     "one rank would work on %" PRId64 " dense rows, and the limit is %" PRIu32
                     "; cut them over more ranks",
                     rows, UINT32_MAX - 1);
}
