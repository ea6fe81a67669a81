/* Lines of coordinates and a value, parted by blanks: the body of .mtx, .tns and edge lists. */
#ifndef SPMX_IO_FORMATS_FIELDS_H
#define SPMX_IO_FORMATS_FIELDS_H

#include "core/number.h"
#include "io/formats/digits.h"
#include "io/formats/list.h"

enum { SPMX_MOST_FIELDS = SPMX_MAX_RANK + 1 };

typedef struct spmx_fields {
    int count; /* on the line; only the first SPMX_MOST_FIELDS are kept */
    spmx_span field[SPMX_MOST_FIELDS];
} spmx_fields;

/* Splits the line at `at` up to a comment, which starts with '#' or '%'. `separator` parts fields as a blank
 * does. Returns the start of the next line. */
const char *spmx_fields_split(const char *at, char separator, spmx_fields *fields);

/* Moves lines to the header, up to and including the first that has fields. There are none at the file's end.
 */
spmx_status spmx_fields_of_header(spmx_text *text, spmx_fields *fields);

/* What parts the fields of the body's first line that has any (' ', ',' or ';'), and how many it has. */
spmx_status spmx_fields_form(spmx_text *text, char *separator, int *count);
/* The words of a line that starts with one or more '%'; none for any other line. */
void spmx_fields_of_comment(spmx_span line, spmx_fields *words);
/* Whether the line starts as that of a Matrix Market file does. */
bool spmx_is_banner(spmx_span line);

static inline const char *spmx_skip_blanks(const char *at) {
    while (spmx_is_blank(*at))
        at++;
    return at;
}

/* These two are for the fast paths. Each returns where its number ends, or NULL to leave it to general code.
 */

/* Digits that a blank or the line's end follows. */
static inline const char *spmx_read_plain_index(const char *at, uint64_t *number) {
    const char *end = spmx_take_digits(at, number);
    return end > at && end - at <= SPMX_WORD_DIGITS && (spmx_is_blank(*end) || *end == '\n') ? end : NULL;
}

/* Sets the value after the list's last. */
static inline const char *spmx_read_plain_value(spmx_list *list, const char *at, const char *end) {
    spmx_entries *entries = &list->entries;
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
    return spmx_list_may_round(list, real) ? NULL : stop;
}

typedef struct spmx_field_parser {
    spmx_list list;
    int base;                     /* the first index: 0 or 1 */
    int64_t shape[SPMX_MAX_RANK]; /* that the entries must lie in */
    char separator;               /* ' ' if only blanks part the fields */
    bool has_value;               /* if not, every value is 1 */
    spmx_symmetry symmetry;       /* of a matrix; an entry off the diagonal is followed by its mirror image */
    int64_t parsed, most;         /* lines with an entry; one more than `most` is a fault, and is counted */
} spmx_field_parser;

/* An spmx_record_parser whose context is an spmx_field_parser. */
spmx_status spmx_fields_parse(void *parser, spmx_span records, int64_t *lines);

#endif
