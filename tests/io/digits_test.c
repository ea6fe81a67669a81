/* The quick way to read reals, against the C library's. */
#include "io/formats/digits.h"
#include "tests/support/test.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Returns whether the quick way took the number. */
static bool check(const char *line) {
    char *stop = NULL;
    double quick = 0, wanted = strtod(line, &stop);
    const char *end = spmx_take_real(line, line + strlen(line), &quick);
    if (end) {
        assert_ptr_equal(end, stop);
        assert_memory_equal(&quick, &wanted, sizeof quick);
    }
    return end;
}

static void any_spelling_rounds_as_strtod_does(void **state) {
    (void)state;
    int taken = 0;
    for (uint64_t round = 0, seed = 1; round < 300000; round++) {
        char digits[32], line[64];
        int count =
            snprintf(digits, sizeof digits, "%" PRIu64, random_bits(&seed) >> random_below(&seed, 64));
        int whole = (int)random_below(&seed, count + 1);
        snprintf(line, sizeof line, "%s%.*s.%se%+d\n", round % 2 ? "-" : "", whole, digits, digits + whole,
                 (int)random_below(&seed, 30) - 20);
        taken += check(line);
    }
    assert_in_range(taken, 150000, 299999);
}

/* An odd number of 54 bits lies midway between two doubles, and so does its half, quarter and eighth. */
static void ties_go_to_even_and_their_neighbours_do_not(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 2; round < 60000; round++) {
        char line[64];
        int places = (int)(round / 3 % 4);
        uint64_t tie = (random_bits(&seed) >> 11 | UINT64_C(1) << 53 | 1) * spmx_powers_of_five[places];
        snprintf(line, sizeof line, "%" PRIu64 "e-%d\n", tie + round % 3 - 1, places);
        assert_true(check(line));
    }
}

static void only_plain_spellings_are_taken(void **state) {
    (void)state;
    assert_true(check("-0\n") && check("5.\n") && check(".5\n") && check("0.12345678:\n") &&
                check("0.1234567/\n"));
    assert_false(check("-\n") || check(".\n") || check("1e\n") || check("1e+\n") || check("nan\n") ||
                 check("1e-18446744073709551617\n"));
}

int main(void) {
    const struct CMUnitTest digits[] = {
        cmocka_unit_test(any_spelling_rounds_as_strtod_does),
        cmocka_unit_test(ties_go_to_even_and_their_neighbours_do_not),
        cmocka_unit_test(only_plain_spellings_are_taken),
    };
    return cmocka_run_group_tests(digits, NULL, NULL);
}
