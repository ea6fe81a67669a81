/* What the tests of kernels share. */
#ifndef SPMX_TESTS_KERNELS_CHECK_H
#define SPMX_TESTS_KERNELS_CHECK_H

#include "kernels/kernels.h"
#include "tests/support/test.h"

#include <math.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* The table under test. */
extern const spmx_kernels *kernels;

/* The setup of each test, so that its numbers do not depend on the tests before it. */
int reseed(void **state);
/* A seeded number in [0, limit). */
int64_t pick(int64_t limit);
uint64_t pick_bits(void);
double pick_real(void);

/* An array of arbitrary bytes that touches an unreadable page at one end and guard values at the other. */
void *guarded(int64_t count, size_t size);
void *guarded_copy(const void *array, int64_t count, size_t size);
/* Checks the guard values of all arrays, and takes the arrays back. */
void release_guarded(void);
/* Small whole numbers, whose sums and products are exact in any order; or else reals in [-1, 1). */
void *guarded_numbers(spmx_dtype dtype, int64_t count, bool exact);
/* rows + 1 starts, with empty, short and long rows. */
int64_t *guarded_starts(int64_t rows);
uint32_t *guarded_indices(int64_t count, int64_t limit);
uint32_t *guarded_permutation(int64_t count);

/* The elements that `rows` rows of `width` span. */
int64_t span(int64_t rows, int64_t stride, int64_t width);
void put(spmx_dtype dtype, void *array, int64_t index, double value);
/* -inf, or the least integer. */
double least(spmx_dtype dtype);
/* The larger; NaN wins. */
double larger(double a, double b);
/* The distance from `exact` in units of its last place as f32 or f64; 0 if both are NaN or overflow alike. */
double ulps(spmx_dtype dtype, double got, long double exact);
/* Equal element by element, with NaN equal to NaN and 0 to -0. */
void assert_same_numbers(spmx_dtype dtype, const void *got, const void *expected, int64_t count);

/* The reference for a gather-reduce, in f64. It writes `to`, and not what `g` names. */
void gather_plainly(const spmx_gather *g, spmx_dtype stored, spmx_reduction how, void *to);

void test_gather(void **state);
void test_gather_cuts(void **state);
void test_gather_groups(void **state);
void test_update(void **state);
void test_ties(void **state);
void test_quantize(void **state);
void test_sample(void **state);
void test_copy_rows(void **state);
void test_concat(void **state);
void test_transpose(void **state);
void test_local_rows(void **state);
void test_casts(void **state);
void test_halves(void **state);
void test_map(void **state);
void test_where(void **state);
void test_powers(void **state);
void test_cross_entropy(void **state);
void test_zero_divisors(void **state);
void test_approximations(void **state);
void test_reductions(void **state);
void test_first_above(void **state);
void test_long_sums(void **state);
void test_long_gathers(void **state);
void test_long_samples(void **state);
void test_long_products(void **state);
void test_softmax(void **state);
void test_segments(void **state);
void test_matmul(void **state);
void test_matmul_cuts(void **state);
void test_matmul_run(void **state);

#endif
