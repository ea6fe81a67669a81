#include "io/formats/cell.h"

#include "core/number.h"
#include "io/convert.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SHOWN_BYTES = 40, LONGEST_FORTRAN_NUMBER = 128 };

spmx_span spmx_cell_trim(spmx_span cell) {
    while (cell.at < cell.end && spmx_is_blank(*cell.at))
        cell.at++;
    while (cell.at < cell.end && spmx_is_blank(cell.end[-1]))
        cell.end--;
    return cell;
}

spmx_label spmx_cell_text(spmx_span cell) {
    spmx_label label = {"'"};
    for (const char *at = cell.at; at < cell.end && at < cell.at + SHOWN_BYTES; at++)
        spmx_label_add(&label, *at >= ' ' && *at <= '~' ? "%c" : "\\x%02x", (unsigned char)*at);
    spmx_label_add(&label, "%s'", cell.end - cell.at > SHOWN_BYTES ? "..." : "");
    return label;
}

static char lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

bool spmx_cell_is(spmx_span cell, const char *word) {
    while (cell.at < cell.end && *word && lower(*cell.at) == *word)
        cell.at++, word++;
    return cell.at == cell.end && !*word;
}

static bool read_real(spmx_span cell, double *value) {
    const char *stop = cell.at < cell.end ? spmx_parse_real(cell.at, cell.end, value) : NULL;
    if (!stop || stop == cell.end)
        return stop != NULL;
    char copy[LONGEST_FORTRAN_NUMBER];
    size_t size = (size_t)(cell.end - cell.at);
    if (lower(*stop) != 'd' || size > sizeof copy)
        return false;
    memcpy(copy, cell.at, size);
    copy[stop - cell.at] = 'e';
    return spmx_parse_real(copy, copy + size, value) == copy + size;
}

bool spmx_cell_is_number(spmx_span cell) {
    double value = 0;
    return read_real(spmx_cell_trim(cell), &value);
}

static bool scale_by_ten(uint64_t *number, int64_t times) {
    for (; times > 0 && *number; times--)
        if (__builtin_mul_overflow(*number, 10, number))
            return false;
    return true;
}

/* The integer that a well-formed real stands for, if any. Going through a double would lose digits. */
static bool read_whole_real(spmx_span cell, int64_t *value) {
    bool negative = *cell.at == '-', past_point = false;
    const char *at = cell.at + (negative || *cell.at == '+');
    uint64_t digits = 0;
    int64_t zeros = 0, decimals = 0, exponent = 0;
    for (; at < cell.end && (is_digit(*at) || *at == '.'); at++) {
        decimals += past_point;
        past_point |= *at == '.';
        zeros += *at == '0';
        if (*at == '.' || *at == '0')
            continue;
        if (!scale_by_ten(&digits, zeros + 1) || __builtin_add_overflow(digits, *at - '0', &digits))
            return false;
        zeros = 0;
    }
    if (at < cell.end && spmx_parse_integer(at + 1, cell.end, &exponent) != cell.end)
        return false;
    exponent = spmx_clamp(exponent, INT32_MIN, INT32_MAX) + zeros - decimals;
    if ((digits && exponent < 0) || !scale_by_ten(&digits, exponent) ||
        digits > (uint64_t)INT64_MAX + negative)
        return false;
    *value = (int64_t)(negative ? 0 - digits : digits);
    return true;
}

bool spmx_cell_integer(spmx_span cell, int64_t *value) {
    double real = 0;
    return spmx_parse_integer(cell.at, cell.end, value) == cell.end ||
           (read_real(cell, &real) && read_whole_real(cell, value));
}

bool spmx_cell_is_rounded_integer(spmx_span cell, double value) {
    char exact[DBL_MAX_10_EXP + 2];
    cell.at += *cell.at == '-' || *cell.at == '+';
    while (cell.at < cell.end && *cell.at == '0')
        cell.at++;
    const char *end = cell.at;
    while (end < cell.end && is_digit(*end))
        end++;
    for (const char *at = end; at < cell.end; at++)
        if (*at != (at == end ? '.' : '0'))
            return false;
    return snprintf(exact, sizeof exact, "%.0f", fabs(value)) != end - cell.at ||
           memcmp(exact, cell.at, (size_t)(end - cell.at)) != 0;
}

bool spmx_cell_has_decimal_comma(spmx_span cell) {
    bool parted = false;
    for (const char *at = cell.at; at < cell.end; at++) {
        if (!is_digit(*at) && !strchr(",;\t .+-eE", *at))
            return false;
        parted |= at > cell.at && is_digit(at[-1]) && strchr(",;\t", *at);
    }
    return parted;
}

static spmx_status refuse_word(spmx_span cell) {
    return spmx_fail(SPMX_INVALID, "%s is not a number%s", spmx_cell_text(cell).text,
                     spmx_cell_has_decimal_comma(cell)
                         ? "; write numbers with a decimal point, and no decimal comma or thousands separator"
                         : "");
}

spmx_status spmx_cell_number(spmx_span cell, spmx_dtype dtype, void *values, int64_t index) {
    int64_t integer = 0;
    double real = 0;
    if (spmx_dtype_is_integer(dtype) && spmx_cell_integer(cell, &integer))
        return spmx_convert_integer(dtype, values, index, integer);
    if (!read_real(cell, &real))
        return refuse_word(cell);
    if (spmx_dtype_is_integer(dtype))
        return spmx_fail(SPMX_INVALID, "%s cannot hold the value %s", spmx_dtype_name(dtype),
                         spmx_cell_text(cell).text);
    spmx_store_real(dtype, values, index, real);
    return SPMX_OK;
}

spmx_status spmx_cell_coord(spmx_span cell, int base, int64_t size, int64_t *coord) {
    int64_t index = 0;
    if (!spmx_cell_integer(cell, &index))
        return spmx_fail(SPMX_INVALID,
                         "%s is not an index: it must be a whole number below 2^63, as this file is read as "
                         "a list of entries",
                         spmx_cell_text(cell).text);
    if (index < base)
        return spmx_fail(SPMX_INVALID, "index %" PRId64 " is out of range: this format counts from %d", index,
                         base);
    if (index - base >= size)
        return spmx_fail(SPMX_INVALID, "index %" PRId64 " is out of range for a dimension of size %" PRId64,
                         index, size);
    *coord = index - base;
    return SPMX_OK;
}
