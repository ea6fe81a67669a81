#include "core/number.h"
#include "core/type.h"
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>

static uint16_t narrow(spmx_dtype dtype, double value) {
    uint16_t half = 0;
    spmx_store_real(dtype, &half, 0, value);
    return half;
}

/* IEEE 754's definition; the pattern of infinity gives the power of two that rounding treats it as. */
static double meaning(int bits, int fraction_bits) {
    int exponent = bits >> fraction_bits, fraction = bits % (1 << fraction_bits);
    int bias = (1 << (14 - fraction_bits)) - 1;
    return ldexp(exponent ? fraction + (1 << fraction_bits) : fraction,
                 (exponent ? exponent : 1) - bias - fraction_bits);
}

static void check_every_half(spmx_dtype dtype, int fraction_bits) {
    int infinity = 0x7fff >> fraction_bits << fraction_bits;
    for (int bits = 0; bits <= 0xffff; bits++) {
        int size = bits & 0x7fff;
        double sign = bits == size ? 1 : -1, value = spmx_load_real(dtype, &(uint16_t){(uint16_t)bits}, 0);
        if (size > infinity) {
            assert_true(isnan(value) && (narrow(dtype, value) & 0x7fff) > infinity);
            continue;
        }
        assert_true(value == sign * (size == infinity ? INFINITY : meaning(size, fraction_bits)));
        assert_int_equal(narrow(dtype, value), bits);
        if (size == infinity)
            continue;
        double tie = (value + sign * meaning(size + 1, fraction_bits)) / 2;
        assert_int_equal(narrow(dtype, tie), bits + bits % 2);
        assert_int_equal(narrow(dtype, nextafter(tie, 0)), bits);
        assert_int_equal(narrow(dtype, nextafter(tie, 2 * tie)), bits + 1);
    }
    assert_int_equal(narrow(dtype, 1e300), infinity);
    assert_int_equal(narrow(dtype, -1e-300), 0x8000);
}

static void halves_round_to_nearest_even(void **state) {
    (void)state;
    check_every_half(SPMX_F16, 10);
    check_every_half(SPMX_BF16, 7);
}

static void integers_round_once(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 100000; i++) {
        int64_t value = (int64_t)((random_bits(&seed) << 39) + random_bits(&seed) % 3 - 1) >> i % 12;
        float stored = 0;
        spmx_store_integer(SPMX_F32, &stored, 0, value);
        assert_true(stored == (float)value);
    }
}

static void text_agrees_with_the_c_library(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int i = 0; i < 20000; i++) {
        char text[SPMX_NUMBER_SIZE] = "";
        int64_t integer = (int64_t)random_bits(&seed), integer_read = 0;
        double real = ldexp(random_real(&seed), i % 2100 - 1076), real_read = 0;
        char *end = spmx_print_integer(text, integer);
        assert_ptr_equal(spmx_parse_integer(text, end, &integer_read), end);
        assert_true(integer_read == integer && strtoll(text, NULL, 10) == integer);
        *(end = spmx_print_real(text, real)) = '\0';
        assert_ptr_equal(spmx_parse_real(text, end, &real_read), end);
        assert_true(real_read == real && strtod(text, NULL) == real);
    }
    static const char *const edges[] = {"+1.5",
                                        "1e999",
                                        "-1e999",
                                        "1e-999",
                                        "-0.01e-400",
                                        "1e99999999999999999999",
                                        "1000e-99999999999999999999",
                                        "2e-324",
                                        "3e-324",
                                        "1e",
                                        "-inf"};
    for (size_t i = 0; i < sizeof edges / sizeof *edges; i++) {
        char *end = NULL;
        double wanted = strtod(edges[i], &end), got = 0;
        assert_ptr_equal(spmx_parse_real(edges[i], strchr(edges[i], '\0'), &got), end);
        assert_memory_equal(&got, &wanted, sizeof got);
    }
    const char *large = "9223372036854775808";
    assert_null(spmx_parse_integer(large, strchr(large, '\0'), &(int64_t){0}));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(halves_round_to_nearest_even),
                                       cmocka_unit_test(integers_round_once),
                                       cmocka_unit_test(text_agrees_with_the_c_library)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
