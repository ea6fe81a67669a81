/* The usual spellings of numbers, in text that ends in a line break. This is where loading text spends its
 * time. Other spellings are for core/number.h. */
#ifndef SPMX_IO_FORMATS_DIGITS_H
#define SPMX_IO_FORMATS_DIGITS_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { SPMX_WORD_DIGITS = 19, SPMX_WORD_FIVES = 27 }; /* 10^19 and 5^27 fit in 64 bits */

// clang-format off
static const uint64_t spmx_powers_of_five[SPMX_WORD_FIVES + 1] = {
    1, 5, 25, 125, 625, 3125, 15625, 78125, 390625, 1953125, 9765625, 48828125, 244140625, 1220703125,
    6103515625, 30517578125, 152587890625, 762939453125, 3814697265625, 19073486328125, 95367431640625,
    476837158203125, 2384185791015625, 11920928955078125, 59604644775390625, 298023223876953125,
    1490116119384765625, 7450580596923828125};
// clang-format on

/* Appends the digits at `at`, if any, to `*number`, which may wrap. Returns where they end. */
static inline const char *spmx_take_digits(const char *at, uint64_t *number) {
    uint64_t sum = *number;
    for (unsigned digit; (digit = (unsigned char)*at - (unsigned)'0') < 10; at++)
        sum = sum * 10 + digit;
    *number = sum;
    return at;
}

/* The same for what may be many digits: eight at a time, while there are as many. */
static inline const char *spmx_take_many_digits(const char *at, const char *end, uint64_t *number) {
    const uint64_t each = 0x0101010101010101;
    for (uint64_t word = 0; end - at >= 8; at += 8) {
        memcpy(&word, at, sizeof word);
        word = le64toh(word) ^ each * '0';
        if (((word + each * (0x80 - 10)) | word) & each * 0x80)
            break;
        word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
        word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
        *number = *number * 100000000 + (uint32_t)(word * 10000 + (word >> 32));
    }
    return spmx_take_digits(at, number);
}

/* The double nearest to digits / 10^places. The quotient by 5^places has at least 62 bits, the last of which
 * notes any remainder; so converting it is the only rounding, and the rest is a power of two. */
static inline double spmx_shift_point(uint64_t digits, int places) {
    uint64_t fives = spmx_powers_of_five[places];
    int up = __builtin_clzll(digits | 1), down = __builtin_clzll(fives);
    unsigned __int128 dividend = (unsigned __int128)(digits << up) << 62;
    uint64_t quotient = (uint64_t)(dividend / (fives << down));
    quotient |= quotient * (fives << down) != (uint64_t)dividend;
    uint64_t scale_bits = (uint64_t)(1023 - 62 - up + down - places) << 52;
    double scale = 0;
    memcpy(&scale, &scale_bits, sizeof scale);
    return (double)(int64_t)quotient * scale;
}

/* A real such as 12, -0.5 or 1.25e-03, exactly rounded. Returns where it ends; NULL for one that is not so.
 */
static inline const char *spmx_take_real(const char *at, const char *end, double *value) {
    bool negative = *at == '-';
    const char *start = at + negative;
    uint64_t digits = 0, exponent = 0;
    at = spmx_take_digits(start, &digits);
    int64_t whole = at - start, places = 0;
    if (*at == '.') {
        start = at + 1;
        at = spmx_take_many_digits(start, end, &digits);
        places = at - start;
    }
    if (whole + places == 0 || whole + places > SPMX_WORD_DIGITS)
        return NULL;
    if (*at == 'e' || *at == 'E') {
        bool down = at[1] == '-';
        start = at + 1 + (down || at[1] == '+');
        at = spmx_take_digits(start, &exponent);
        if (at == start || at - start > 3)
            return NULL;
        places += down ? (int64_t)exponent : -(int64_t)exponent;
    }
    if (places < 0 || places > SPMX_WORD_FIVES)
        return NULL;
    *value = spmx_shift_point(digits, (int)places) * (1 - 2 * negative);
    return at;
}

#endif
