#include "core/type.h"

#include "core/half.h"

#include <string.h>

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {
    [SPMX_F32] = {"f32", 4},       [SPMX_F64] = {"f64", 8}, [SPMX_I32] = {"i32", 4},
    [SPMX_I64] = {"i64", 8},       [SPMX_F16] = {"f16", 2}, [SPMX_BF16] = {"bf16", 2},
    [SPMX_I8] = {"i8", 1},         [SPMX_U8] = {"u8", 1},   [SPMX_STR] = {"str", sizeof(spmx_string)},
    [SPMX_OPAQUE] = {"opaque", 0},
};

const char *spmx_dtype_name(spmx_dtype dtype) {
    return (unsigned)dtype <= SPMX_OPAQUE ? dtypes[dtype].name : "?";
}

size_t spmx_dtype_size(spmx_dtype dtype) {
    return (unsigned)dtype <= SPMX_OPAQUE ? dtypes[dtype].size : 0;
}

bool spmx_dtype_parse(const char *name, spmx_dtype *dtype) {
    for (int t = 0; t < SPMX_DTYPE_COUNT; t++)
        if (strcmp(name, dtypes[t].name) == 0) {
            *dtype = (spmx_dtype)t;
            return true;
        }
    return false;
}

int64_t spmx_load_integer(spmx_dtype integer_dtype, const void *values, int64_t index) {
    switch (integer_dtype) {
    case SPMX_I32:
        return ((const int32_t *)values)[index];
    case SPMX_I8:
        return ((const int8_t *)values)[index];
    case SPMX_U8:
        return ((const uint8_t *)values)[index];
    default:
        return ((const int64_t *)values)[index];
    }
}

double spmx_load_real(spmx_dtype dtype, const void *values, int64_t index) {
    switch (dtype) {
    case SPMX_F32:
        return ((const float *)values)[index];
    case SPMX_F64:
        return ((const double *)values)[index];
    case SPMX_F16:
        return spmx_f16_widen(((const uint16_t *)values)[index]);
    case SPMX_BF16:
        return spmx_bf16_widen(((const uint16_t *)values)[index]);
    default:
        return (double)spmx_load_integer(dtype, values, index);
    }
}

void spmx_store_real(spmx_dtype float_dtype, void *values, int64_t index, double value) {
    switch (float_dtype) {
    case SPMX_F32:
        ((float *)values)[index] = (float)value;
        break;
    case SPMX_F16:
        ((uint16_t *)values)[index] = spmx_f16_narrow(spmx_f64_round_to_odd(value));
        break;
    case SPMX_BF16:
        ((uint16_t *)values)[index] = spmx_bf16_narrow(spmx_f64_round_to_odd(value));
        break;
    default:
        ((double *)values)[index] = value;
    }
}

/* Converts to a double whose lowest bit records whether any bits were lost (a sticky bit). Narrowing that to
 * a smaller float rounds as the integer itself would. */
static double keep_inexactness(int64_t value) {
    const int64_t exact = INT64_C(1) << 53, low = 0x7ff;
    if (value > -exact && value < exact)
        return (double)value;
    return (double)((value & ~low) | (value & low ? low + 1 : 0));
}

void spmx_store_integer(spmx_dtype dtype, void *values, int64_t index, int64_t value) {
    switch (dtype) {
    case SPMX_I64:
        ((int64_t *)values)[index] = value;
        break;
    case SPMX_I32:
        ((int32_t *)values)[index] = (int32_t)value;
        break;
    case SPMX_I8:
    case SPMX_U8:
        ((uint8_t *)values)[index] = (uint8_t)value;
        break;
    case SPMX_F64:
        ((double *)values)[index] = (double)value;
        break;
    default:
        spmx_store_real(dtype, values, index, keep_inexactness(value));
    }
}

bool spmx_dtype_holds(spmx_dtype integer_dtype, int64_t value) {
    int64_t bits = 8 * (int64_t)spmx_dtype_size(integer_dtype);
    if (integer_dtype == SPMX_U8)
        return value >= 0 && value <= UINT8_MAX;
    return bits == 64 || (value >= -(INT64_C(1) << (bits - 1)) && value < INT64_C(1) << (bits - 1));
}

int64_t spmx_product(const int64_t *sizes, int count) {
    int64_t product = 1;
    for (int i = 0; i < count; i++)
        if (__builtin_mul_overflow(product, sizes[i], &product))
            product = INT64_MAX;
    return product;
}

double spmx_type_dense_bytes(const spmx_type *type) {
    double bytes = (double)spmx_dtype_size(type->dtype);
    for (int d = 0; d < type->rank; d++)
        bytes *= (double)type->shape[d];
    return bytes;
}

bool spmx_same_shape(const spmx_type *a, const spmx_type *b) {
    return a->rank == b->rank && memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0;
}

bool spmx_same_type(const spmx_type *a, const spmx_type *b) {
    return a->dtype == b->dtype && a->sparse == b->sparse && spmx_same_shape(a, b) &&
           (a->dtype != SPMX_OPAQUE || a->shape[0] == b->shape[0]); /* which tells opaque types apart */
}

spmx_status spmx_type_check(const spmx_type *type) {
    if ((unsigned)type->dtype >= SPMX_DTYPE_COUNT)
        return spmx_fail(SPMX_INVALID, "%d is not the dtype of a tensor", (int)type->dtype);
    if (type->sparse && (type->rank < 2 || type->rank > SPMX_MAX_SPARSE_RANK))
        return spmx_fail(SPMX_INVALID, "a sparse tensor has rank 2 to %d, not %d", SPMX_MAX_SPARSE_RANK,
                         type->rank);
    if (type->rank < 0 || type->rank > SPMX_MAX_RANK)
        return spmx_fail(SPMX_INVALID, "a dense tensor has rank 0 to %d, not %d", SPMX_MAX_RANK, type->rank);
    for (int d = 0; d < type->rank; d++)
        if (type->shape[d] < 0)
            return spmx_fail(SPMX_INVALID, "%s has a negative size", spmx_type_text(type).text);
    return SPMX_OK;
}

spmx_label spmx_list_text(const int64_t *numbers, int count) {
    spmx_label label = {"["};
    for (int i = 0; i < count; i++)
        spmx_label_add(&label, "%s%" PRId64, i ? ", " : "", numbers[i]);
    spmx_label_add(&label, "]");
    return label;
}

spmx_label spmx_type_text(const spmx_type *type) {
    spmx_label label = {""};
    spmx_label_add(&label, "%s%s%s", type->sparse ? "sparse " : "", spmx_dtype_name(type->dtype),
                   spmx_list_text(type->shape, type->rank).text);
    return label;
}

spmx_label spmx_bytes_text(double bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    for (; bytes >= 1024 && unit < 6; unit++)
        bytes /= 1024;
    spmx_label label = {""};
    spmx_label_add(&label, "%.*f %s", unit ? 1 : 0, bytes, units[unit]);
    return label;
}
