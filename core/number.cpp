#include "core/number.h"

#include <algorithm>
#include <charconv>
#include <cmath>

static const char *skip_plus(const char *text, const char *end) {
    return end - text > 1 && text[0] == '+' && text[1] != '-' ? text + 1 : text;
}

const char *spmx_parse_integer(const char *text, const char *end, int64_t *value) {
    auto [stop, error] = std::from_chars(skip_plus(text, end), end, *value);
    return error == std::errc() ? stop : nullptr;
}

/* from_chars reports a number out of range without saying at which end. */
static bool is_huge(const char *text, const char *stop) {
    const char *mark = std::find_if(text, stop, [](char c) { return c == 'e' || c == 'E'; });
    const char *leading = std::find_if(text, mark, [](char c) { return c >= '1' && c <= '9'; });
    int64_t exponent = 0;
    if (mark != stop && !spmx_parse_integer(mark + 1, stop, &exponent))
        return mark[1] != '-';
    return exponent > leading - std::find(text, mark, '.');
}

const char *spmx_parse_real(const char *text, const char *end, double *value) {
    auto [stop, error] = std::from_chars(skip_plus(text, end), end, *value);
    if (error == std::errc::result_out_of_range)
        *value = std::copysign(is_huge(text, stop) ? HUGE_VAL : 0.0, *text == '-' ? -1.0 : 1.0);
    return error == std::errc::invalid_argument ? nullptr : stop;
}

char *spmx_print_integer(char *text, int64_t value) {
    return std::to_chars(text, text + SPMX_NUMBER_SIZE - 1, value).ptr;
}

char *spmx_print_real(char *text, double value) {
    return std::to_chars(text, text + SPMX_NUMBER_SIZE - 1, value).ptr;
}
