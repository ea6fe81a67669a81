/* Runs every test on every variant: natively if this processor can, and otherwise through SIMDe. */
#include "kernels/variants.h"
#include "tests/kernels/check.h"

#include <stdlib.h>
#include <string.h>

static void test_choice(void **state) {
    (void)state;
    const spmx_kernels *chosen;
    assert_int_equal(unsetenv("SPMX_ISA"), 0);
    assert_ok(spmx_kernels_choose(1U << SPMX_PORTABLE, &chosen));
    assert_string_equal(chosen->name, "portable");
    assert_ok(spmx_kernels_choose(~0U, &chosen));
    assert_string_not_equal(chosen->name, "portable");
    assert_int_equal(setenv("SPMX_ISA", "portable", 1), 0);
    assert_ok(spmx_kernels_choose(~0U, &chosen));
    assert_string_equal(chosen->name, "portable");
    assert_int_equal(setenv("SPMX_ISA", "avx512", 1), 0);
    assert_fails(spmx_kernels_choose(1U << SPMX_PORTABLE, &chosen), "SPMX_ISA=avx512 needs instructions");
    assert_int_equal(setenv("SPMX_ISA", "sse", 1), 0);
    assert_fails(spmx_kernels_choose(1U << SPMX_PORTABLE, &chosen),
                 "no instruction set; choose from portable");
}

static int test_variant(const spmx_kernels *variant) {
    struct CMUnitTest tests[] = {
        cmocka_unit_test(test_gather),        cmocka_unit_test(test_gather_cuts),
        cmocka_unit_test(test_ties),          cmocka_unit_test(test_quantize),
        cmocka_unit_test(test_sample),        cmocka_unit_test(test_copy_rows),
        cmocka_unit_test(test_concat),        cmocka_unit_test(test_transpose),
        cmocka_unit_test(test_local_rows),    cmocka_unit_test(test_casts),
        cmocka_unit_test(test_halves),        cmocka_unit_test(test_map),
        cmocka_unit_test(test_zero_divisors), cmocka_unit_test(test_approximations),
        cmocka_unit_test(test_reductions),    cmocka_unit_test(test_first_above),
        cmocka_unit_test(test_long_sums),     cmocka_unit_test(test_softmax),
        cmocka_unit_test(test_segments),      cmocka_unit_test(test_matmul),
        cmocka_unit_test(test_matmul_cuts),   cmocka_unit_test(test_update),
        cmocka_unit_test(test_long_gathers),  cmocka_unit_test(test_long_samples),
        cmocka_unit_test(test_where),         cmocka_unit_test(test_powers),
        cmocka_unit_test(test_cross_entropy), cmocka_unit_test(test_gather_groups),
#ifndef WITHOUT_OPENBLAS
        cmocka_unit_test(test_long_products), cmocka_unit_test(test_matmul_run),
#endif
    };
    for (int i = 0; i < COUNT(tests); i++)
        tests[i].setup_func = reseed;
    kernels = variant;
    print_message("Kernels: %s\n", variant->name);
    return cmocka_run_group_tests_name(variant->name, tests, NULL, NULL);
}

/* Given "neon", as under emulation, the portable variant is left out. */
int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_choice)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (argc < 2 || strcmp(argv[1], "neon") != 0)
        failures += test_variant(&spmx_kernels_portable);
#ifdef __x86_64__
    extern const spmx_kernels spmx_kernels_emulated_avx2, spmx_kernels_emulated_avx512;
    unsigned available = spmx_isa_available();
    failures += test_variant(available >> SPMX_AVX2 & 1 ? &spmx_kernels_avx2 : &spmx_kernels_emulated_avx2);
    failures +=
        test_variant(available >> SPMX_AVX512 & 1 ? &spmx_kernels_avx512 : &spmx_kernels_emulated_avx512);
#elif defined(__aarch64__)
    failures += test_variant(&spmx_kernels_neon);
#endif
    return failures != 0;
}
