/* What every test program shares: cmocka, checks of statuses, and seeded random numbers. */
#ifndef SPMX_TESTS_SUPPORT_TEST_H
#define SPMX_TESTS_SUPPORT_TEST_H

#include "spmx/types.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* cmocka 2 deprecates assert_in_range, and cmocka 1 lacks what replaces it. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define assert_ok(call) check_status(call, NULL, __FILE__, __LINE__)
/* The call fails, with a message that holds `words`. */
#define assert_fails(call, words) check_status(call, words, __FILE__, __LINE__)
void check_status(spmx_status status, const char *words, const char *file, int line);

/* Any number seeds a sequence. */
uint64_t random_bits(uint64_t *seed);
int64_t random_below(uint64_t *seed, int64_t limit);
double random_real(uint64_t *seed); /* in [-1, 1) */

#endif
