#include "kernels/variants.h"

#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

static const struct {
    const char *name;
    const spmx_kernels *table;
} variants[SPMX_ISA_COUNT] = {
    [SPMX_PORTABLE] = {"portable", &spmx_kernels_portable},
#ifdef __aarch64__
    [SPMX_NEON] = {"neon", &spmx_kernels_neon},
#else
    [SPMX_NEON] = {"neon", NULL},
#endif
#ifdef __x86_64__
    [SPMX_AVX2] = {"avx2", &spmx_kernels_avx2},
    [SPMX_AVX512] = {"avx512", &spmx_kernels_avx512},
#else
    [SPMX_AVX2] = {"avx2", NULL},
    [SPMX_AVX512] = {"avx512", NULL},
#endif
};

unsigned spmx_isa_available(void) {
    unsigned available = 1U << SPMX_PORTABLE;
#ifdef __aarch64__
    available |= 1U << SPMX_NEON;
#endif
#ifdef __x86_64__
    unsigned eax, ebx, ecx, edx;
    bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
    if (!f16c || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return available;
    available |= 1U << SPMX_AVX2;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        available |= 1U << SPMX_AVX512;
#endif
    return available;
}

spmx_status spmx_kernels_choose(unsigned available, const spmx_kernels **kernels) {
    const char *wanted = getenv("SPMX_ISA");
    bool any_will_do = !wanted || !*wanted, known = false;
    spmx_label choices = {0};
    available |= 1U << SPMX_PORTABLE;
    for (int isa = SPMX_ISA_COUNT - 1; isa >= 0; isa--) {
        bool matches = any_will_do || strcmp(wanted, variants[isa].name) == 0;
        known |= matches;
        if (!(available >> isa & 1) || !variants[isa].table)
            continue;
        if (matches) {
            *kernels = variants[isa].table;
            return SPMX_OK;
        }
        spmx_label_add(&choices, "%s%s", *choices.text ? ", " : "", variants[isa].name);
    }
    return spmx_fail(SPMX_INVALID, "SPMX_ISA=%s %s; choose from %s", wanted,
                     known ? "needs instructions that a processor of this job lacks"
                           : "names no instruction set",
                     choices.text);
}
