/* What parts the cells of a text, and so where its records end. A record is a line, or more where quotes hold
 * line breaks. */
#ifndef SPMX_IO_FORMATS_DIALECT_H
#define SPMX_IO_FORMATS_DIALECT_H

#include "io/file_options.h"

#define SPMX_QUOTES_ADVICE "quotes=false makes a quote an ordinary character"

typedef struct spmx_span {
    const char *at, *end;
} spmx_span;

/* All zeros is cells that runs of blanks part. */
typedef struct spmx_dialect {
    char separator[SPMX_WORD_SIZE]; /* with zeros after it */
    bool quotes;                    /* cells may be quoted; only with a separator */
} spmx_dialect;

static inline bool spmx_is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

/* Whether the dialect's separator, which it must have, stands at `at` in a text that ends in a line break. */
static inline bool spmx_is_separator(const char *at, const spmx_dialect *dialect) {
    const char *wanted = dialect->separator;
    if (*at != *wanted)
        return false;
    while (*++wanted && *++at == *wanted)
        continue;
    return !*wanted;
}

/* Passes the blanks that are no part of a separator. */
static inline const char *spmx_skip_padding(const char *at, const spmx_dialect *dialect) {
    while (spmx_is_blank(*at) && !spmx_is_separator(at, dialect))
        at++;
    return at;
}

/* Whether whole lines end within quotes, given whether they start so. Sets `*malformed` if text follows a
 * closing quote. A quote in the middle of an unquoted cell is an ordinary character. */
bool spmx_ends_quoted(spmx_span lines, const spmx_dialect *dialect, bool quoted, bool *malformed);
/* Where the first record of whole lines ends; NULL if it goes on past them. */
const char *spmx_record_end(spmx_span lines, const spmx_dialect *dialect, bool *malformed);
int64_t spmx_count_lines(spmx_span span);
/* For people to read: ',' or blanks, say. */
spmx_label spmx_separator_text(const char *separator);

#endif
