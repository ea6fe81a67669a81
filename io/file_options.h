/* The `OPTION=VALUE,...` that a file's source may end in. All of it is local. */
#ifndef SPMX_IO_FILE_OPTIONS_H
#define SPMX_IO_FILE_OPTIONS_H

#include "core/status.h"

/* One bit for each option. */
enum {
    SPMX_OPTION_FORMAT = 1 << 0,
    SPMX_OPTION_HEADER = 1 << 1,
    SPMX_OPTION_SKIP = 1 << 2,
    SPMX_OPTION_SEP = 1 << 3,
    SPMX_OPTION_QUOTES = 1 << 4,
    SPMX_OPTION_BASE = 1 << 5,
    SPMX_OPTION_SYMMETRIC = 1 << 6,
    SPMX_OPTION_VALUES = 1 << 7,
    SPMX_OPTION_RENUMBER = 1 << 8,
    SPMX_TABLE_OPTIONS = SPMX_OPTION_HEADER | SPMX_OPTION_SEP | SPMX_OPTION_QUOTES,
    SPMX_EDGE_OPTIONS = SPMX_OPTION_BASE | SPMX_OPTION_SYMMETRIC | SPMX_OPTION_VALUES | SPMX_OPTION_RENUMBER
};

enum { SPMX_WORD_SIZE = 24 };

typedef struct spmx_file_options {
    unsigned given;
    char format[SPMX_WORD_SIZE], separator[SPMX_WORD_SIZE];
    char unknown[SPMX_WORD_SIZE]; /* the start of the first name that is no option's, or "" */
    int skip, base;
    bool header, quotes, symmetric, values, renumber;
} spmx_file_options;

/* What follows the first colon in `text` after which there are only options, known or not; NULL if there is
 * no such colon. */
const char *spmx_file_options_find(const char *text);
/* Whether `format` is among the options that spmx_file_options_find gave. */
bool spmx_file_options_name_format(const char *text);
/* A NULL text gives the defaults. An unknown name is left for spmx_file_options_check. */
spmx_status spmx_file_options_parse(const char *text, spmx_file_options *options);
/* Refuses any option but the `applicable` ones, and lists those. `what` is the kind of file, as in "a table".
 */
spmx_status spmx_file_options_check(const spmx_file_options *options, unsigned applicable, const char *what);

#endif
