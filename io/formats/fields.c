#include "io/formats/fields.h"

#include "io/convert.h"
#include "io/formats/cell.h"

#include <string.h>

static bool starts_comment(char c) {
    return c == '#' || c == '%';
}

const char *spmx_fields_split(const char *at, char separator, spmx_fields *fields) {
    fields->count = 0;
    for (at = spmx_skip_blanks(at); *at != '\n' && !starts_comment(*at); fields->count++) {
        const char *start = at;
        while (*at != '\n' && *at != separator && !spmx_is_blank(*at))
            at++;
        if (fields->count < SPMX_MOST_FIELDS)
            fields->field[fields->count] = (spmx_span){start, at};
        at = spmx_skip_blanks(at);
        at = spmx_skip_blanks(at + (*at == separator));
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

/* A comma or semicolon in the first field can only be a separator; in a later one it may be a decimal comma.
 */
static char separator_in(spmx_span first_field) {
    for (const char *at = first_field.at; at < first_field.end; at++)
        if (*at == ',' || *at == ';')
            return *at;
    return ' ';
}

spmx_status spmx_fields_form(spmx_text *text, char *separator, int *count) {
    spmx_text_place top = spmx_text_top(text);
    spmx_fields first;
    SPMX_TRY(spmx_fields_of_header(text, &first));
    *separator = first.count ? separator_in(first.field[0]) : ' ';
    if (first.count)
        spmx_fields_split(first.field[0].at, *separator, &first);
    *count = first.count;
    spmx_text_set_top(text, top);
    return SPMX_OK;
}

void spmx_fields_of_comment(spmx_span line, spmx_fields *words) {
    const char *start = spmx_skip_blanks(line.at);
    words->count = 0;
    if (*start == '%')
        spmx_fields_split(start + strspn(start, "%"), ' ', words);
}

bool spmx_is_banner(spmx_span line) {
    spmx_fields words;
    spmx_fields_of_comment(line, &words);
    return words.count > 1 && spmx_cell_is(words.field[0], "matrixmarket") &&
           spmx_cell_is(words.field[1], "matrix");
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

/* The fast path: splits and converts a well-formed line in one pass. Returns the start of the next line, or
 * NULL to leave this one to the general code. */
static inline const char *read_plain_line(spmx_field_parser *p, const char *at, const char *end) {
    spmx_entries *entries = &p->list.entries;
    int64_t *coords = entries->coords + entries->count * entries->rank;
    at = spmx_skip_blanks(at);
    for (int d = 0; d < entries->rank; d++) {
        uint64_t index = 0;
        at = spmx_read_plain_index(at, &index);
        index -= (uint64_t)p->base;
        if (!at || index >= (uint64_t)p->shape[d])
            return NULL;
        coords[d] = (int64_t)index;
        at = spmx_skip_blanks(at);
    }
    if (!p->has_value)
        spmx_store_integer(entries->dtype, entries->values, entries->count, 1);
    else if (!(at = spmx_read_plain_value(&p->list, at, end)))
        return NULL;
    at = spmx_skip_blanks(at);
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
