/* Dtypes and shapes. */
#ifndef SPMX_CORE_TYPE_H
#define SPMX_CORE_TYPE_H

#include "core/status.h"

enum { SPMX_REDUCTION_COUNT = SPMX_REDUCE_MAX + 1 };

/* The dtypes that arrays have: all before SPMX_OPAQUE. */
enum { SPMX_DTYPE_COUNT = SPMX_OPAQUE };

bool spmx_dtype_parse(const char *name, spmx_dtype *dtype);

static inline bool spmx_dtype_is_float(spmx_dtype t) {
    return t == SPMX_F32 || t == SPMX_F64 || t == SPMX_F16 || t == SPMX_BF16;
}

static inline bool spmx_dtype_is_integer(spmx_dtype t) {
    return t == SPMX_I32 || t == SPMX_I64 || t == SPMX_I8 || t == SPMX_U8;
}

/* Whether arithmetic is done in this dtype; the others are only stored. */
static inline bool spmx_dtype_computes(spmx_dtype t) {
    return t == SPMX_F32 || t == SPMX_F64 || t == SPMX_I32 || t == SPMX_I64;
}

/* Single elements of a numeric dtype. Floats round to nearest even and integers wrap. */
double spmx_load_real(spmx_dtype dtype, const void *values, int64_t index);
int64_t spmx_load_integer(spmx_dtype integer_dtype, const void *values, int64_t index);
void spmx_store_real(spmx_dtype float_dtype, void *values, int64_t index, double value);
void spmx_store_integer(spmx_dtype dtype, void *values, int64_t index, int64_t value);
bool spmx_dtype_holds(spmx_dtype integer_dtype, int64_t value);

static inline int64_t spmx_divide_up(int64_t count, int64_t each) {
    return (count + each - 1) / each;
}

static inline int64_t spmx_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t spmx_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t spmx_clamp(int64_t x, int64_t low, int64_t high) {
    return spmx_min(spmx_max(x, low), high);
}

/* Where part `index` of `parts` starts when `size` things are shared evenly. Cutting in 2p parts refines
 * cutting in p. */
static inline int64_t spmx_share(int64_t size, int64_t index, int64_t parts) {
    return size / parts * index + size % parts * index / parts;
}

/* The product of `count` sizes, or INT64_MAX if it is larger. */
int64_t spmx_product(const int64_t *sizes, int count);

/* Bytes of the tensor in dense form; a double, because it may pass 2^64. */
double spmx_type_dense_bytes(const spmx_type *type);
bool spmx_same_shape(const spmx_type *a, const spmx_type *b);
bool spmx_same_type(const spmx_type *a, const spmx_type *b);
/* Refuses a dtype, rank or size that no tensor has. */
spmx_status spmx_type_check(const spmx_type *type);

spmx_label spmx_type_text(const spmx_type *type);             /* sparse f32[3, 4] */
spmx_label spmx_list_text(const int64_t *numbers, int count); /* [3, 4] */
spmx_label spmx_bytes_text(double bytes);                     /* 1.5 GiB */

#endif
