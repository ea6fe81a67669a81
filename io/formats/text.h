/* A text file, plain or compressed, seen through a window of bounded size. A byte-order mark is dropped, and
 * every line, the last one too, ends in '\n'. A record is a line, or more where quotes hold line breaks. */
#ifndef SPMX_IO_FORMATS_TEXT_H
#define SPMX_IO_FORMATS_TEXT_H

#include "io/format.h"

/* A piece stays in the cache between being read and being parsed. */
enum { SPMX_TEXT_PIECE = 256 << 10, SPMX_LONGEST_RECORD = 64 << 20 };

typedef struct spmx_span {
    const char *at, *end;
} spmx_span;

typedef struct spmx_text {
    spmx_source *source;
    char separator;           /* if not 0, it parts cells that may be quoted */
    int64_t body, body_lines; /* the bytes and lines of the header, which spmx_text_read passes over */
    /* `room` is how much the declaration can hold, and `taken` how much this rank has parsed. The parser
     * chooses the unit, such as cells. */
    int64_t room, taken;
    struct gzFile_s *packed;
    spmx_buffer window;
    int64_t offset, used,
        filled; /* the window starts at `offset` in the text; `used` is the position in it */
    bool ended, ends_lines_with_cr;
} spmx_text;

/* All but spmx_text_read are local. A span lasts until the next call that gives one, or seeks. */
spmx_status spmx_text_open(spmx_source *source, spmx_text *text);
void spmx_text_close(spmx_text *text);
spmx_status spmx_text_seek(spmx_text *text, int64_t offset);
/* Takes some whole records that start before the offset `stop`; none only if there is none. A record that is
 * too long is SPMX_UNSUPPORTED. */
spmx_status spmx_text_take(spmx_text *text, int64_t stop, spmx_span *records);
/* The first lines of the body, enough to tell its form by. They stay in the body. */
spmx_status spmx_text_sample(spmx_text *text, spmx_span *lines);
/* Moves the body's first line, if it has one, to the header. */
spmx_status spmx_text_header_line(spmx_text *text, spmx_span *line);
/* Gives a failure the place of a line, counted from 1. */
spmx_status spmx_text_fault(const spmx_text *text, int64_t line, spmx_status status);

static inline bool spmx_is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

/* Whether whole lines end within quotes, given whether they start so. Sets `*malformed` if text follows a
 * closing quote. A quote in the middle of an unquoted cell is an ordinary character. */
bool spmx_ends_quoted(spmx_span lines, char separator, bool quoted, bool *malformed);
/* Where the first record of whole lines ends; NULL if it goes on past them. */
const char *spmx_record_end(spmx_span lines, char separator, bool *malformed);
int64_t spmx_count_lines(spmx_span span);

/* Parses whole records, and adds to `*lines` those that it got past. */
typedef spmx_status spmx_record_parser(void *context, spmx_span records, int64_t *lines);

/* Collective: each rank parses one run of the body's records, the runs in the order of the ranks. A rank
 * stops at its first fault, which it gets in `*fault` with the line set. Nobody has agreed on it yet, so the
 * caller may still read again; spmx_agree picks the first in the file. Soon after the records of a long text
 * take more than its room, reading stops and the source is marked as outgrown. */
spmx_status spmx_text_read(spmx_text *text, spmx_record_parser *parse, void *context, spmx_status *fault);

#endif
