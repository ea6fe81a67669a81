/* Lines of coordinates and a value, parted by blanks: the body of .mtx, .tns and edge lists. */
#ifndef SPMX_IO_FORMATS_FIELDS_H
#define SPMX_IO_FORMATS_FIELDS_H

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

typedef enum spmx_symmetry { SPMX_GENERAL, SPMX_SYMMETRIC, SPMX_SKEW_SYMMETRIC } spmx_symmetry;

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
/* Adds the mirror image of a matrix's last entry, if it has one. There must be room. */
spmx_status spmx_mirror_last(spmx_entries *entries, spmx_symmetry symmetry);

#endif
