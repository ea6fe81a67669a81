/* Segments: lists of rows, each of which is reduced to one row. They are the index arrays of a gather-reduce.
 */
#ifndef SPMX_KERNELS_SEGMENTS_H
#define SPMX_KERNELS_SEGMENTS_H

#include "core/memory.h"
#include "core/type.h"

enum { SPMX_PADDING = -1 };
#define SPMX_NO_NUMBER UINT32_MAX

/* Starts as all zeros; its memory only grows. */
typedef struct spmx_segments {
    int64_t count, terms;
    int64_t *start;   /* [count + 1]: segment s has terms start[s] up to start[s + 1]; NULL: term s alone */
    uint32_t *source; /* [terms]: the row that each term is */
    uint32_t *target; /* [count], ascending: the row that each segment goes to; NULL: row s */
    int64_t first_weight; /* the place of term 0 among the weights */
    spmx_buffer start_memory, source_memory, target_memory;
} spmx_segments;

enum spmx_segments_arrays { SPMX_WITH_START = 1, SPMX_WITH_TARGET = 2 };

/* Sets `count` and `terms`, which the caller may lower later, and start[0]. One term more may be written. */
spmx_status spmx_segments_reserve(spmx_segments *segments, int64_t count, int64_t terms, unsigned arrays);
void spmx_segments_release(spmx_segments *segments);

/* Puts each i below `places` into segment numbers[i], of `count`, in ascending order. */
spmx_status spmx_segments_group(spmx_segments *segments, int64_t count, const uint32_t *numbers,
                                int64_t places);
/* The first half of that counting sort, for reserved segments. Returns, by segment, where its first term
 * goes. `start` is complete once the caller has advanced those past all the terms. */
int64_t *spmx_segments_count_terms(spmx_segments *segments, const uint32_t *numbers, int64_t places);

static inline int64_t spmx_segments_start(const spmx_segments *segments, int64_t segment) {
    return segments->start ? segments->start[segment] : segment;
}

static inline uint32_t spmx_segments_target(const spmx_segments *segments, int64_t segment) {
    return segments->target ? segments->target[segment] : (uint32_t)segment;
}

/* One more than the highest source. */
int64_t spmx_segments_reach(const spmx_segments *segments);
/* The first segment that goes to `row` or a later one. */
int64_t spmx_segments_find(const spmx_segments *segments, int64_t row);
/* The number of tasks, of some tens of microseconds each, for making `rows` rows of `width`. */
int64_t spmx_segments_tasks(const spmx_segments *segments, int64_t rows, int64_t width);
/* The row at which a task starts, chosen so that all have about equally many terms. */
int64_t spmx_segments_cut(const spmx_segments *segments, int64_t rows, int64_t task, int64_t tasks);

/* The distinct ids among some, in ascending order, and for each of the given ones its place among them. */
typedef struct spmx_numbering {
    int64_t count;
    int64_t *ids;
    uint32_t *numbers; /* SPMX_NO_NUMBER for padding */
} spmx_numbering;

/* Ids are SPMX_PADDING, or from 0 up to `limit`. Time and memory follow `count`; the arrays come from
 * `scratch`. */
spmx_status spmx_number_ids(const int64_t *ids, int64_t count, int64_t limit, spmx_scratch *scratch,
                            spmx_numbering *numbering);

/* `ids` are i32 or i64. */
static inline int64_t spmx_id_at(const void *ids, spmx_dtype dtype, int64_t i) {
    return dtype == SPMX_I32 ? ((const int32_t *)ids)[i] : ((const int64_t *)ids)[i];
}

/* Fails, naming the id, if one is neither padding nor a row of a table of `rows`. */
spmx_status spmx_check_ids(const void *ids, spmx_dtype dtype, int64_t count, int64_t rows);
/* Fails if there are too many rows for the 32-bit numbers that kernels take. */
spmx_status spmx_check_local_rows(int64_t rows);

#endif
