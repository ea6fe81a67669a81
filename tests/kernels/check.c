#include "tests/kernels/check.h"

#include <float.h>
#include <sys/mman.h>

enum { SLOTS = 12, SLOT_BYTES = 8 << 20, FENCE_BYTES = 64 << 10, GUARD_BYTES = 256, GUARD = 0xa5 };

const spmx_kernels *kernels;
static uint64_t seed = 1;
static struct { unsigned char *memory, *guard; } slots[SLOTS];
static int used;

int reseed(void **state) {
    (void)state;
    seed = 1;
    return 0;
}

int64_t pick(int64_t limit) {
    return random_below(&seed, limit);
}
uint64_t pick_bits(void) {
    return random_bits(&seed);
}
double pick_real(void) {
    return random_real(&seed);
}

void *guarded(int64_t count, size_t size) {
    size_t bytes = (size_t)count * size;
    assert_true(used < SLOTS && bytes + GUARD_BYTES <= SLOT_BYTES);
    if (!slots[used].memory) {
        unsigned char *all =
            mmap(NULL, SLOT_BYTES + 2 * FENCE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_true(all != MAP_FAILED);
        slots[used].memory = all + FENCE_BYTES;
        assert_int_equal(mprotect(slots[used].memory, SLOT_BYTES, PROT_READ | PROT_WRITE), 0);
    }
    bool at_end = pick(4) != 0;
    unsigned char *array = slots[used].memory + (at_end ? SLOT_BYTES - bytes : 0);
    slots[used].guard = at_end ? array - GUARD_BYTES : array + bytes;
    memset(slots[used++].guard, GUARD, GUARD_BYTES);
    memset(array, 0xff, bytes);
    return array;
}

void *guarded_copy(const void *array, int64_t count, size_t size) {
    return memcpy(guarded(count, size), array, (size_t)count * size);
}

void release_guarded(void) {
    unsigned char intact[GUARD_BYTES];
    memset(intact, GUARD, sizeof intact);
    while (used > 0)
        assert_memory_equal(slots[--used].guard, intact, GUARD_BYTES);
}

void put(spmx_dtype dtype, void *array, int64_t index, double value) {
    if (spmx_dtype_is_float(dtype))
        spmx_store_real(dtype, array, index, value);
    else
        spmx_store_integer(dtype, array, index, (int64_t)value);
}

void *guarded_numbers(spmx_dtype dtype, int64_t count, bool exact) {
    void *array = guarded(count, spmx_dtype_size(dtype));
    for (int64_t i = 0; i < count; i++)
        put(dtype, array, i, exact ? (double)(pick_bits() >> 59) - 16 : pick_real());
    return array;
}

int64_t *guarded_starts(int64_t rows) {
    int64_t *start = guarded(rows + 1, sizeof *start);
    start[0] = 0;
    for (int64_t r = 0; r < rows; r++)
        start[r + 1] = start[r] + pick(pick(5) == 0 ? 90 : 6);
    return start;
}

uint32_t *guarded_indices(int64_t count, int64_t limit) {
    uint32_t *indices = guarded(count, sizeof *indices);
    for (int64_t i = 0; i < count; i++)
        indices[i] = (uint32_t)pick(limit);
    return indices;
}

uint32_t *guarded_permutation(int64_t count) {
    uint32_t *order = guarded(count, sizeof *order);
    for (int64_t i = 0; i < count; i++) {
        int64_t other = pick(i + 1);
        order[i] = order[other];
        order[other] = (uint32_t)i;
    }
    return order;
}

int64_t span(int64_t rows, int64_t stride, int64_t width) {
    return rows == 0 ? 0 : (rows - 1) * stride + width;
}

double least(spmx_dtype dtype) {
    return dtype == SPMX_I32 ? -0x1p31 : dtype == SPMX_I64 ? -0x1p63 : -INFINITY;
}

double larger(double a, double b) {
    return isnan(a) || a > b ? a : b;
}

double ulps(spmx_dtype dtype, double got, long double exact) {
    bool single = dtype == SPMX_F32;
    double rounded = single ? (float)exact : (double)exact;
    if (!isfinite(got) || !isfinite(rounded))
        return got == rounded || (isnan(got) && isnan(rounded)) ? 0 : INFINITY;
    int exponent = ilogbl(fmaxl(fabsl(exact), single ? FLT_MIN : DBL_MIN));
    return (double)ldexpl(fabsl(got - exact), (single ? 23 : 52) - exponent);
}

void assert_same_numbers(spmx_dtype dtype, const void *got, const void *expected, int64_t count) {
    if (memcmp(got, expected, (size_t)count * spmx_dtype_size(dtype)) == 0)
        return;
    for (int64_t i = 0; i < count; i++) {
        double a = spmx_load_real(dtype, got, i), b = spmx_load_real(dtype, expected, i);
        if (spmx_dtype_is_float(dtype)
                ? a != b && !(isnan(a) && isnan(b))
                : spmx_load_integer(dtype, got, i) != spmx_load_integer(dtype, expected, i))
            fail_msg("%s element %" PRId64 " of %" PRId64 " is %.17g, not %.17g", spmx_dtype_name(dtype), i,
                     count, a, b);
    }
}
