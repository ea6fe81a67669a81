/* What the expanders with a sparse operand or result share. */
#ifndef SPMX_EXPANDERS_SPARSE_SPARSE_H
#define SPMX_EXPANDERS_SPARSE_SPARSE_H

#include "expanders/dense/dense.h"

/* The number of columns in the result of the string op `split`, if the program states none. It is small
 * enough that concatenating billions of such results cannot overflow a size. */
#define SPMX_NOMINAL_WIDTH (INT64_C(1) << 31)

/* A new sparse value with a pattern of its own, of about `entries`. */
spmx_status spmx_new_sparse(spmx_expansion *e, const spmx_type *type, const spmx_layout *layout,
                            double entries, spmx_value **value);

/* A step that only moves or drops entries, as a transpose, a slice or a concatenation does, and so works for
 * any dtype; and the layout and size of its result. */
typedef struct spmx_rearrangement {
    const spmx_step_kind *kind;
    const void *params;
    size_t params_size;
    spmx_layout layout;
    double entries;
} spmx_rearrangement;

/* Makes the node's result. If the patterns are constant and the values are not, the step runs once, with each
 * entry's index in place of its value. Each run then only gathers the values by those indices. */
spmx_status spmx_emit_rearrangement(spmx_expansion *e, const spmx_rearrangement *how,
                                    spmx_value *const *operands, int count, spmx_value **result);

/* The pattern of `like`, with the same `number` in every entry. */
spmx_status spmx_emit_filled(spmx_expansion *e, spmx_value *like, int64_t number, spmx_value **result);

/* Replaces a sparse value by its dense form, under the same layout. */
spmx_status spmx_emit_dense_form(spmx_expansion *e, spmx_value **value);

/* Adjusts the split of a dimension of `size` for a slice of `length` elements from `start`, so that every
 * element stays on its rank. */
spmx_status spmx_split_window(spmx_expansion *e, spmx_split *split, int64_t size, int64_t start,
                              int64_t length);

/* Runs `work` on ranges of the block's rows that have about equally many entries, on the step's threads. */
void spmx_for_rows(spmx_call *call, const spmx_block *block,
                   void (*work)(spmx_call *call, int64_t first, int64_t last));

static inline const int64_t *spmx_row_coords(const spmx_block *block, int64_t row) {
    return block->row_coords + row * (block->rank - 1);
}

/* Negative, zero or positive as `a` comes before, at or after `b`. */
static inline int spmx_compare_coords(const int64_t *a, const int64_t *b, int count) {
    for (int d = 0; d < count; d++)
        if (a[d] != b[d])
            return a[d] < b[d] ? -1 : 1;
    return 0;
}

/* Sets the elements `first` up to `end` to `*value`, and may also change later ones before `limit`. Rows are
 * short and of any length, so writing past the end saves most of the mispredicted branches. */
static inline __attribute__((always_inline)) void spmx_fill_elements(void *restrict to, int64_t first,
                                                                     int64_t end, int64_t limit,
                                                                     const void *restrict value,
                                                                     size_t size) {
    enum { AT_ONCE = 16 };
    for (; first < end && first + AT_ONCE <= limit; first += AT_ONCE)
#pragma GCC unroll 16
        for (int i = 0; i < AT_ONCE; i++)
            spmx_copy_element(to, first + i, value, 0, size);
    for (; first < end; first++)
        spmx_copy_element(to, first, value, 0, size);
}

/* Reserves room in a block that is then written row by row, by appending entries and calling spmx_end_row. */
spmx_status spmx_begin_rows(spmx_block *block, int64_t most_rows, int64_t most_entries);

/* Makes the entries appended since the last call, if there are any, the row at `coords`. */
static inline void spmx_end_row(spmx_block *block, const int64_t *coords) {
    if (block->count == block->row_start[block->rows])
        return;
    for (int d = 0; d < block->rank - 1; d++)
        block->row_coords[block->rows * (block->rank - 1) + d] = coords[d];
    block->row_start[++block->rows] = block->count;
}

/* Appends the entries `first` up to `last` of `from`, with `shift` added to their columns. */
static inline void spmx_append_entries(spmx_block *block, const spmx_block *from, int64_t first, int64_t last,
                                       int64_t shift, size_t size) {
    int64_t *columns = block->columns + block->count;
    for (int64_t i = 0; i < last - first; i++)
        columns[i] = from->columns[first + i] + shift;
    __builtin_memcpy((char *)block->values + (size_t)block->count * size,
                     (const char *)from->values + (size_t)first * size, (size_t)(last - first) * size);
    block->count += last - first;
}

#endif
