#include "tests/support/test.h"

void check_status(spmx_status status, const char *words, const char *file, int line) {
    if (words ? status != SPMX_OK && strstr(spmx_error_message(), words) : status == SPMX_OK)
        return;
    print_error("%s:%d: wanted %s, got: %s\n", file, line, words ? words : "success",
                status == SPMX_OK ? "success" : spmx_error_message());
    _fail(file, line);
}

uint64_t random_bits(uint64_t *seed) {
    uint64_t bits = *seed += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

int64_t random_below(uint64_t *seed, int64_t limit) {
    return (int64_t)(random_bits(seed) % (uint64_t)limit);
}

double random_real(uint64_t *seed) {
    return (double)(random_bits(seed) >> 11) * 0x1p-52 - 1;
}
