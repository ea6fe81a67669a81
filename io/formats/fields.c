#include "io/formats/fields.h"

#include "core/number.h"
#include "io/convert.h"
#include "io/formats/cell.h"
#include "io/formats/digits.h"

#include <string.h>

static bool starts_comment(char c) {
    return c == '#' || c == '%';
}

static inline const char *skip_blanks(const char *at) {
    while (spmx_is_blank(*at))
        at++;
    return at;
}

const char *spmx_fields_split(const char *at, char separator, spmx_fields *fields) {
    fields->count = 0;
    for (at = skip_blanks(at); *at != '\n' && !starts_comment(*at); fields->count++) {
        const char *start = at;
        while (*at != '\n' && *at != separator && !spmx_is_blank(*at))
            at++;
        if (fields->count < SPMX_MOST_FIELDS)
            fields->field[fields->count] = (spmx_span){start, at};
        at = skip_blanks(at);
        at = skip_blanks(at + (*at == separator));
    }
    return (const char *)rawmemchr(at, '\n') + 1;
}

spmx_status spmx_fields_of_header(spmx_text *text, spmx_fields *fields) {
    fields->count = 0;
    for (spmx_span line; !fields->count;) {
        SPMX_TRY(spmx_text_header_line(text, &line));
        if (line.at == line.end)
            break;
        spmx_fields_split(line.at, ' ', fields);
    }
    return SPMX_OK;
}

spmx_status spmx_mirror_last(spmx_entries *entries, spmx_symmetry symmetry) {
    spmx_dtype dtype = entries->dtype;
    int64_t from = entries->count - 1, *coords = entries->coords + 2 * from;
    if (symmetry == SPMX_GENERAL || coords[0] == coords[1])
        return SPMX_OK;
    int64_t to = entries->count++;
    coords[2] = coords[1];
    coords[3] = coords[0];
    if (symmetry == SPMX_SYMMETRIC) {
        spmx_copy_element(entries->values, to, entries->values, from, spmx_dtype_size(dtype));
        return SPMX_OK;
    }
    if (spmx_dtype_is_float(dtype))
        return spmx_convert_real(dtype, entries->values, to, -spmx_load_real(dtype, entries->values, from));
    int64_t value = spmx_load_integer(dtype, entries->values, from);
    if (value == INT64_MIN || !spmx_dtype_holds(dtype, -value))
        return spmx_fail(SPMX_INVALID,
                         "the matrix is skew-symmetric, and %s cannot hold the negative of %" PRId64,
                         spmx_dtype_name(dtype), value);
    return spmx_convert_integer(dtype, entries->values, to, -value);
}

/* Takes in the entry that has been written after the list's last. */
static inline spmx_status accept(spmx_field_parser *p) {
    if (p->parsed++ >= p->most)
        return spmx_fail(SPMX_INVALID, "there are more entries than the header states");
    p->list.entries.count++;
    return p->symmetry == SPMX_GENERAL ? SPMX_OK : spmx_mirror_last(&p->list.entries, p->symmetry);
}

static spmx_status convert_fields(spmx_field_parser *p, const spmx_fields *fields) {
    spmx_entries *entries = &p->list.entries;
    int rank = entries->rank;
    if (fields->count != rank + p->has_value)
        return spmx_fail(SPMX_INVALID,
                         "this line has %d field%s, but an entry here has %d: %d %s and %s value",
                         fields->count, fields->count == 1 ? "" : "s", rank + p->has_value, rank,
                         rank == 1 ? "index" : "indices", p->has_value ? "a" : "no");
    for (int d = 0; d < rank; d++)
        SPMX_TRY(spmx_cell_coord(fields->field[d], p->base, p->shape[d],
                                 &entries->coords[entries->count * rank + d]));
    if (!p->has_value)
        return spmx_convert_integer(entries->dtype, entries->values, entries->count, 1);
    return spmx_list_set_number(&p->list, fields->field[rank]);
}

/* Digits that a blank or the line's end follows; NULL for anything else. */
static inline const char *read_digits(const char *at, uint64_t *number) {
    const char *end = spmx_take_digits(at, number);
    return end > at && end - at <= SPMX_WORD_DIGITS && (spmx_is_blank(*end) || *end == '\n') ? end : NULL;
}

static inline const char *read_plain_value(spmx_entries *entries, const char *at, const char *end) {
    if (spmx_dtype_is_integer(entries->dtype)) {
        int64_t integer = 0;
        at = spmx_parse_integer(at, end, &integer);
        spmx_store_integer(entries->dtype, entries->values, entries->count, integer);
        return spmx_dtype_holds(entries->dtype, integer) ? at : NULL;
    }
    double real = 0;
    const char *stop = spmx_take_real(at, end, &real);
    if (!stop)
        stop = spmx_parse_real(at, end, &real);
    spmx_store_real(entries->dtype, entries->values, entries->count, real);
    return stop;
}

/* The fast path: splits and converts a well-formed line in one pass. Returns the start of the next line, or
 * NULL to leave this one to the general code. */
static inline const char *read_plain_line(spmx_field_parser *p, const char *at, const char *end) {
    spmx_entries *entries = &p->list.entries;
    int64_t *coords = entries->coords + entries->count * entries->rank;
    at = skip_blanks(at);
    for (int d = 0; d < entries->rank; d++) {
        uint64_t index = 0;
        at = read_digits(at, &index);
        index -= (uint64_t)p->base;
        if (!at || index >= (uint64_t)p->shape[d])
            return NULL;
        coords[d] = (int64_t)index;
        at = skip_blanks(at);
    }
    if (!p->has_value)
        spmx_store_integer(entries->dtype, entries->values, entries->count, 1);
    else if (!(at = read_plain_value(entries, at, end)))
        return NULL;
    at = skip_blanks(at);
    return *at == '\n' ? at + 1 : NULL;
}

spmx_status spmx_fields_parse(void *parser, spmx_span records, int64_t *lines) {
    spmx_field_parser *p = parser;
    for (const char *at = records.at, *next = NULL; at < records.end; at = next, ++*lines) {
        if (p->list.entries.count + 2 > p->list.capacity)
            SPMX_TRY(spmx_list_reserve(&p->list, 2));
        next = read_plain_line(p, at, records.end);
        if (!next) {
            spmx_fields fields;
            next = spmx_fields_split(at, p->separator, &fields);
            if (!fields.count)
                continue;
            SPMX_TRY(convert_fields(p, &fields));
        }
        SPMX_TRY(accept(p));
    }
    return SPMX_OK;
}
