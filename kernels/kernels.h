/* Local arithmetic on plain arrays: one table of kernels for each instruction set. */
#ifndef SPMX_KERNELS_KERNELS_H
#define SPMX_KERNELS_KERNELS_H

#include "core/type.h"

/* to[target[r], :] = the sum, over the entries e of row r, of weights[e] * from[source[e], :].
 *
 * `to` and `weights` have the dtype of `from`, or f32 if that is f16 or bf16. A row's entries are added in an
 * order that depends on nothing but the row and the width, so any cut into calls gives the same bits. */
typedef struct spmx_gather {
    int64_t first, last;    /* the rows r to do: first <= r < last */
    const int64_t *start;   /* row r has entries start[r] up to start[r + 1]; NULL: entry r alone */
    const uint32_t *source; /* by entry */
    const void *weights;    /* by entry; NULL: all 1 */
    const uint32_t *target; /* by row; NULL: r itself */
    const void *from;
    void *to;
    int64_t from_stride, to_stride, width; /* in elements */
    int64_t from_rows;                     /* tells the kernel whether `from` fits in a cache */
    bool accumulate;                       /* start from what `to` holds */
} spmx_gather;

/* values[e] = the dot product of left[target[r], :] and right[source[e], :], for the entries e of row r. */
typedef struct spmx_sample {
    int64_t first, last;
    const int64_t *start;
    const uint32_t *source;
    const uint32_t *target; /* NULL: r itself */
    const void *left, *right;
    int64_t width, right_rows;
    void *values;
} spmx_sample;

typedef enum spmx_isa { SPMX_PORTABLE, SPMX_NEON, SPMX_AVX2, SPMX_AVX512, SPMX_ISA_COUNT } spmx_isa;

/* Arrays are indexed by dtype, and hold NULL where a kernel does not apply. */
typedef struct spmx_kernels {
    const char *name; /* as in SPMX_ISA */
    /* By the dtype of `from`: f32, f64, i32, i64 (wrapping), f16, bf16. An empty row gives zeros. */
    void (*gather_sum[SPMX_DTYPE_COUNT])(const spmx_gather *);
    /* The maximum for the sum, without weights; NaN wins. An empty row gives -inf or the least integer. */
    void (*gather_max[SPMX_DTYPE_COUNT])(const spmx_gather *);
    void (*sample[SPMX_DTYPE_COUNT])(const spmx_sample *);
    /* to[target[r], :] = from[source[r], :] for r < rows, bit for bit; `target` may be NULL. */
    void (*copy_rows)(void *to, const uint32_t *target, const void *from, const uint32_t *source,
                      int64_t rows, size_t row_bytes);
} spmx_kernels;

/* The instruction sets that this build has and this processor runs: bit 1 << isa for each. */
unsigned spmx_isa_available(void);
/* The table that the variable SPMX_ISA names or, without it, the best among `available`. */
spmx_status spmx_kernels_choose(unsigned available, const spmx_kernels **kernels);

#endif
