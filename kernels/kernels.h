/* Local arithmetic on plain arrays: one table of kernels for each instruction set.
 *
 * No kernel allocates, starts a thread, or touches a byte outside its arrays, which need only their elements'
 * alignment. Any size may be 0. Callers share work among threads by cutting it into ranges, and every cut
 * gives the same bits. Strides count elements unless they say otherwise. Integers wrap. */
#ifndef SPMX_KERNELS_KERNELS_H
#define SPMX_KERNELS_KERNELS_H

#include "core/type.h"

/* The rounding error of a sum of floats does not grow with its length: no accumulator takes many more terms
 * than SPMX_PLAIN_TERMS, and the sums of such runs are added with compensation. A dense product has several
 * accumulators or blocks for each element, so its runs are longer. */
enum { SPMX_PLAIN_TERMS = 1024, SPMX_MATMUL_RUN = 8 * SPMX_PLAIN_TERMS };

/* An 8-bit row has a byte for each element, and then two f32 at any alignment: an element is the first times
 * its byte, plus the second. */
enum { SPMX_SCALE_BYTES = 8 };

/* to[target[r], :] = the sum, over the entries e of row r, of weights[e] * from[source[e], :].
 *
 * `to` and `weights` have the dtype of `from`, or f32 if that is f16, bf16 or u8. A row's entries are added
 * in an order that depends on nothing but the row and the width, so any cut into calls gives the same bits.
 */
typedef struct spmx_gather {
    int64_t first, last;    /* the rows r to do: first <= r < last */
    const int64_t *start;   /* row r has entries start[r] up to start[r + 1]; NULL: entry r alone */
    const uint32_t *source; /* by entry */
    const void *weights;    /* by entry; NULL: all 1 */
    const uint32_t *target; /* by row; NULL: r itself */
    const void *from;
    const void *scales; /* of 8-bit rows: where the bytes of the first one end */
    void *to;
    int64_t from_stride, to_stride, width; /* in elements */
    int64_t from_rows;                     /* tells the kernel whether `from` fits in a cache */
    int64_t to_rows; /* of the whole result, or 0: a large one is written past the caches */
    bool accumulate; /* start from what `to` holds */
    bool all_short;  /* no row has more than SPMX_PLAIN_TERMS entries, so the kernel need not look for one */
    bool adds_weights; /* a minimum or maximum is of weights[e] + from[source[e], :] */
} spmx_gather;

enum { SPMX_GROUP_ROWS = 4, SPMX_GROUP_SUBSETS = 1 << SPMX_GROUP_ROWS };

/* Rows of a gather-sum that are made together. Their sources are listed by the subset of the rows that has
 * them, in which bit r stands for row r. Each source has a weight for each row of its subset. */
typedef struct spmx_row_group {
    uint32_t target[SPMX_GROUP_ROWS];        /* the last row's fills up the array */
    uint16_t counts[SPMX_GROUP_SUBSETS - 1]; /* of sources, for each subset from 1 on */
    uint16_t rows;
} spmx_row_group;

/* The gradient of a gather's minimum or maximum, whose cotangent is in `gather.to`. The terms that tie for an
 * element share that evenly. It is added to `gradient`, which is laid out like `from` or like the weights. */
typedef struct spmx_ties {
    spmx_gather gather; /* with a `start` */
    void *gradient;
    bool by_weights;
} spmx_ties;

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

typedef enum spmx_rule { SPMX_SGD, SPMX_ADAGRAD, SPMX_ROWWISE_ADAGRAD, SPMX_ADAM, SPMX_MOMENTUM } spmx_rule;

/* One step of an optimizer on the distinct rows target[r], r < rows, of `weights` and its slots:
 *
 *     SGD      w -= rate g
 *     Momentum first = beta1 first + g;  w -= rate first
 *     Adagrad  first += g^2, or row-wise the mean of g^2;  w -= rate g / (sqrt(first) + epsilon)
 *     Adam     first and second move towards g and g^2;  w -= rate first / (sqrt(second) + epsilon)
 *
 * Before that, g += decay w, and then w -= shrink w. Gradients and slots have the dtype of the weights, or
 * f32 if that is f16 or bf16. */
typedef struct spmx_update {
    spmx_rule rule;
    int64_t rows, known_rows; /* `target` goes on for later calls, whose rows are prefetched */
    const uint32_t *target;
    void *weights, *first, *second; /* rows of `width`; a row-wise slot has one number for each */
    const void *gradients;          /* [rows, gradient_width], of which the weights' start at `column` */
    int64_t width, gradient_width, column;
    const void *mean_squares; /* [rows] for the row-wise rule, or NULL to take them of `gradients` */
    double rate, epsilon, beta1, beta2, decay, shrink;
} spmx_update;

typedef enum spmx_operator {
    SPMX_NEG,
    SPMX_RELU, /* keeps NaN */
    SPMX_ABS,
    SPMX_FLOOR,
    SPMX_SQRT, /* from here to SPMX_LOG, floats only */
    SPMX_RSQRT,
    SPMX_SIGMOID,
    SPMX_EXP,
    SPMX_SIGN, /* 0 for NaN */
    SPMX_TANH,
    SPMX_SOFTPLUS,
    SPMX_ELU,
    SPMX_ELU_SLOPE, /* a > 0 ? 1 : exp(a) */
    SPMX_LOG1P,
    SPMX_LOG,
    SPMX_ADD, /* from here on, two operands */
    SPMX_SUB,
    SPMX_MUL,
    SPMX_MAXIMUM, /* NaN wins */
    SPMX_MINIMUM, /* NaN wins */
    SPMX_LESS,    /* from here to SPMX_NOT_EQUAL, 1 or 0 */
    SPMX_LESS_EQUAL,
    SPMX_GREATER,
    SPMX_GREATER_EQUAL,
    SPMX_EQUAL,
    SPMX_NOT_EQUAL,
    SPMX_POW,           /* as C's pow; a negative power of an integer is truncated, and 0 for 0 */
    SPMX_FLOORMOD,      /* takes the divisor's sign, with the bits of NumPy's `%` */
    SPMX_DIV,           /* from here on, floats only */
    SPMX_DIV_OR_ZERO,   /* 0 wherever the divisor is 0 */
    SPMX_LEAKY_RELU,    /* a > 0 ? a : a * b */
    SPMX_LEAKY_SLOPE,   /* a > 0 ? 1 : b */
    SPMX_IF_POSITIVE,   /* a <= 0 ? 0 : b */
    SPMX_LOGISTIC_LOSS, /* softplus(a) - a * b */
    SPMX_OPERATOR_COUNT
} spmx_operator;

static inline bool spmx_operator_needs_floats(int code) {
    return (code >= SPMX_SQRT && code <= SPMX_LOG) || (code >= SPMX_DIV && code < SPMX_OPERATOR_COUNT);
}

/* Element [r, c] is data[r * stride + c * step], so {x, width, 1} is a matrix, {x, 0, 1} one row for all
 * rows, {x, 1, 0} one column for all columns, and {x, 0, 0} a scalar. */
typedef struct spmx_map_operand {
    const void *data;
    int64_t stride;
    int64_t step; /* 0 or 1 */
} spmx_map_operand;

/* to[r * to_stride + c] = a[r, c] OPERATOR b[r, c]. `to` may be an operand that is laid out like it, and
 * overlaps none otherwise. */
typedef struct spmx_map {
    int64_t rows, width;
    void *to;
    int64_t to_stride;
    spmx_map_operand a, b; /* operators of one operand ignore `b` */
} spmx_map;

/* Work along the middle axis of [outer, n, inner], whose element [o, i, j] is from[(o * n + i) * stride + j].
 * A reduction writes to[o * stride + j]; a softmax writes `to` laid out like `from`, and may work in place.
 */
typedef struct spmx_along {
    int64_t outer, n, inner;
    int64_t stride; /* `inner`, or more if this call does only some of the columns */
    const void *from;
    void *to;
} spmx_along;

/* Work on the segments first <= r < last, each from[start[r]] up to from[start[r + 1]]. A sum writes
 * to[target[r]]; a softmax writes `to` laid out like `from`, and may work in place. */
typedef struct spmx_segmented {
    int64_t first, last;
    const int64_t *start;
    const uint32_t *target; /* NULL: r itself */
    const void *from;
    void *to;
} spmx_segmented;

typedef enum spmx_distribution { SPMX_UNIFORM, SPMX_NORMAL, SPMX_DROPOUT } spmx_distribution;

#define SPMX_COUNTER_STEP 0x9e3779b9U

/* Fills `runs` runs of `length` elements, which lie one after the other. Element i of run r is a function of
 * keys[r] and counters[r] + i * SPMX_COUNTER_STEP alone, with the same bits in every table.
 *
 *     uniform   shift + scale * [0, 1), but no more than `most`; for integers, least + [0, range)
 *     normal    shift + scale * N(0, 1)
 *     dropout   0 with the chance threshold / 2^31, and else scale * from; `to` may be `from` */
typedef struct spmx_random {
    spmx_distribution distribution;
    int32_t threshold;
    double shift, scale, most;
    uint64_t least, range;
    int64_t runs, length;
    const uint32_t *counters, *keys;
    const void *from;
    void *to;
} spmx_random;

/* Logits [rows, classes], and for each row a label that is one of the classes, or -1 to leave the row out. */
typedef struct spmx_labelled {
    int64_t rows, classes;
    const void *logits, *labels;
    spmx_dtype label_dtype; /* i32 or i64 */
} spmx_labelled;

/* One operand of a concatenation: its row r is the `bytes` bytes at data + r * stride. */
typedef struct spmx_concat_piece {
    const void *data;
    size_t bytes, stride; /* both in bytes */
} spmx_concat_piece;

/* c[m, n] = a[m, k] @ b[k, n] for each of `batch` products; k = 0 gives zeros. All are row-major, and a
 * transposed operand is stored as [k, m] or [n, k]. `c` overlaps neither. */
typedef struct spmx_matmul {
    int64_t m, k, n;
    int64_t first, last; /* the rows of each `c` to do; the method depends on the whole shape only */
    const void *a, *b;
    void *c;
    int64_t a_stride, b_stride, c_stride; /* between rows as stored */
    int64_t batch;                        /* 1 for a single product */
    int64_t a_next, b_next, c_next;       /* between products; 0 uses an operand for all */
    bool transpose_a, transpose_b;
    bool accumulate;       /* add to what `c` holds */
    const void *packed_b;  /* NULL, or what pack_b made of `b`, which then serves all products */
    void *workspace;       /* spmx_matmul_workspace_bytes at a multiple of 64, one for each thread */
    const void *read_next; /* NULL, or an array like `c` whose same rows the caller will read at once */
    int64_t whole_k;       /* 0, or the k of the product that this is one run of */
} spmx_matmul;

/* What the kernel itself takes of the workspace. */
enum { SPMX_MATMUL_WORKSPACE = 512 << 10 };

typedef enum spmx_isa { SPMX_PORTABLE, SPMX_NEON, SPMX_AVX2, SPMX_AVX512, SPMX_ISA_COUNT } spmx_isa;

/* Arrays are indexed by dtype, and hold NULL where a kernel does not apply. */
typedef struct spmx_kernels {
    const char *name; /* as in SPMX_ISA */
    /* By the reduction, and the dtype of `from`: f32, f64, i32, i64 (wrapping), f16, bf16, and u8 for 8-bit
     * rows. A minimum or maximum of the last three takes no weights. An empty row gives the reduction's
     * identity. */
    void (*gather[SPMX_REDUCTION_COUNT][SPMX_DTYPE_COUNT])(const spmx_gather *);
    /* Floats only: the sums of groups `first` up to `last`. `source` and `weights` are where those of the
     * first start, and SPMX_GROUP_ROWS more weights can be read. `start` and `target` are not used. */
    void (*gather_groups[SPMX_DTYPE_COUNT])(const spmx_gather *, const spmx_row_group *);
    /* Floats only, and no sums. */
    void (*ties[SPMX_REDUCTION_COUNT][SPMX_DTYPE_COUNT])(const spmx_ties *);
    /* f32, f64, i32, i64, like all below that do not say otherwise. */
    void (*sample[SPMX_DTYPE_COUNT])(const spmx_sample *);
    /* to[target[r], :] = from[source[r], :] for r < rows, bit for bit; `target` may be NULL. */
    void (*copy_rows)(void *to, const uint32_t *target, const void *from, const uint32_t *source,
                      int64_t rows, size_t row_bytes);
    /* rows[i] = ids[i] - offset, for i32 or i64 ids and 0 <= count <= 2^32. Returns whether all ids lay in
     * [offset, offset + count); the rows of those that did not are unspecified. */
    bool (*local_rows[SPMX_DTYPE_COUNT])(uint32_t *rows, const void *ids, int64_t n, int64_t offset,
                                         int64_t count);

    /* By the dtype of the weights: f32, f64, f16, bf16. */
    void (*update[SPMX_DTYPE_COUNT])(const spmx_update *);

    /* Returns false if an integer SPMX_FLOORMOD met a zero divisor, which leaves `to` unspecified. */
    bool (*map[SPMX_OPERATOR_COUNT][SPMX_DTYPE_COUNT])(const spmx_map *);
    /* to = test != 0 ? a : b, where `test` has their dtype and may be `to` as they may. */
    void (*where[SPMX_DTYPE_COUNT])(const spmx_map *, spmx_map_operand test);

    /* An empty sum is 0. */
    void (*sum[SPMX_DTYPE_COUNT])(const spmx_along *);
    void (*segment_sum[SPMX_DTYPE_COUNT])(const spmx_segmented *);
    /* NaN wins. With n = 0, -inf or the least integer. */
    void (*max[SPMX_DTYPE_COUNT])(const spmx_along *);
    /* NaN wins. With n = 0, inf or the greatest integer. */
    void (*min[SPMX_DTYPE_COUNT])(const spmx_along *);
    /* Writes int64_t: the place of the first NaN or else of the first maximum, and 0 if n = 0. */
    void (*argmax[SPMX_DTYPE_COUNT])(const spmx_along *);
    /* The place of the first element that is larger than the threshold, or n. NaN is the largest of all. */
    int64_t (*first_above[SPMX_DTYPE_COUNT])(const void *from, int64_t n, const void *threshold);
    /* Floats only. An entry of -inf counts for nothing. NaN, +inf, or nothing but -inf makes all NaN. */
    void (*softmax[SPMX_DTYPE_COUNT])(const spmx_along *);
    void (*log_softmax[SPMX_DTYPE_COUNT])(const spmx_along *);
    void (*segment_softmax[SPMX_DTYPE_COUNT])(const spmx_segmented *);
    /* Floats only. The sum of -log_softmax at the labels; another cut of the rows rounds it differently. */
    double (*cross_entropy[SPMX_DTYPE_COUNT])(const spmx_labelled *);
    /* Floats only. Writes `scale` times the gradient of that sum by the logits. */
    void (*cross_entropy_gradient[SPMX_DTYPE_COUNT])(const spmx_labelled *, double scale, void *gradient);

    /* Integers are uniform only. */
    void (*random[SPMX_DTYPE_COUNT])(const spmx_random *);

    /* Between any two numeric dtypes. Floats round to nearest even, once; float to integer truncates. Returns
     * -1, or the index of the first value that an integer `to_dtype` cannot hold. The arrays do not overlap.
     */
    int64_t (*cast)(spmx_dtype to_dtype, void *to, spmx_dtype from_dtype, const void *from, int64_t n);
    /* Between rows of `width` f32 and 8-bit rows. */
    void (*quantize)(uint8_t *to, const float *from, int64_t rows, int64_t width);
    void (*dequantize)(float *to, const uint8_t *from, int64_t rows, int64_t width);
    /* to[c * to_stride + r] = from[r * from_stride + c], for elements of any `size` in bytes. */
    void (*transpose)(void *to, int64_t to_stride, const void *from, int64_t from_stride, int64_t rows,
                      int64_t columns, size_t size);
    /* For first <= r < last, lays the pieces' rows r side by side at to + r * to_stride, in bytes. */
    void (*concat)(void *to, size_t to_stride, const spmx_concat_piece *pieces, int64_t count, int64_t first,
                   int64_t last);

    /* Our own product, for any shape. spmx_matmul_run cuts a long k into runs, and chooses between it and the
     * BLAS. */
    void (*matmul[SPMX_DTYPE_COUNT])(const spmx_matmul *);
    /* Floats only. Repacks one constant `b` into spmx_matmul_packed_bytes bytes at a multiple of 64, for use
     * with this table. Reads only k, n, b, b_stride and transpose_b. */
    void (*pack_b[SPMX_DTYPE_COUNT])(const spmx_matmul *, void *packed);
    int vector_bytes;
} spmx_kernels;

/* The instruction sets that this build has and this processor runs: bit 1 << isa for each. */
unsigned spmx_isa_available(void);
/* The table that the variable SPMX_ISA names or, without it, the best among `available`. */
spmx_status spmx_kernels_choose(unsigned available, const spmx_kernels **kernels);

/* The product, by the BLAS (kernels/blas.h) or by the table's kernel, whichever is faster for the shape. Only
 * with the BLAS may the bits depend on `first` and `last`, so cut rows without regard to the number of
 * threads. */
void spmx_matmul_run(const spmx_kernels *kernels, spmx_dtype dtype, const spmx_matmul *product);
/* The workspace for calls that do at most `rows` rows each: a multiple of 64. Reads only k and n. */
int64_t spmx_matmul_workspace_bytes(spmx_dtype dtype, const spmx_matmul *product, int64_t rows);
/* Whether spmx_matmul_run would use the BLAS. Reads only the sizes, strides and transposes, and whether
 * `packed_b` is set. */
bool spmx_matmul_uses_blas(const spmx_kernels *kernels, spmx_dtype dtype, const spmx_matmul *product);
/* The size of a packed `b`, or 0 if packing would gain nothing. Reads only k and n. */
int64_t spmx_matmul_packed_bytes(const spmx_kernels *kernels, spmx_dtype dtype, const spmx_matmul *product);

#endif
