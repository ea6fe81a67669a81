/* What a reader tells the user besides its faults: warnings, advice, and the form that it took a file to
 * have. All of it is local. */
#ifndef SPMX_IO_REMARKS_H
#define SPMX_IO_REMARKS_H

#include "io/format.h"
#include "io/formats/dialect.h"

/* The kinds of warnings. */
typedef enum spmx_doubt {
    SPMX_DOUBT_FORMAT,
    SPMX_DOUBT_HEADER,
    SPMX_DOUBT_COLUMNS,
    SPMX_DOUBT_QUOTES,
    SPMX_DOUBT_NODES
} spmx_doubt;

/* Warns, unless a warning of this kind has been given. The message gets the file's name, and `line` if that
 * is not 0. */
void spmx_source_warn(spmx_source *source, spmx_doubt kind, int64_t line, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Adds the way on to the message of a failure that the file's contents caused, and returns `status`. */
static inline spmx_status spmx_advise(spmx_status status, const char *advice) {
    return status == SPMX_INVALID ? spmx_fail(status, "%s; %s", spmx_error_message(), advice) : status;
}

/* Sets what spmx_source_form gives. `header_line` is 0 if there is no header, and else `names` are its cells.
 */
spmx_status spmx_source_note_form(spmx_source *source, const char *what, const char *separator,
                                  int64_t header_line, const spmx_span *names, int64_t count);

#endif
