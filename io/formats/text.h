/* A text file, plain or compressed, seen through a window of bounded size. A byte-order mark is dropped, and
 * every line, the last one too, ends in '\n'. */
#ifndef SPMX_IO_FORMATS_TEXT_H
#define SPMX_IO_FORMATS_TEXT_H

#include "io/remarks.h"

/* A piece stays in the cache between being read and being parsed. */
enum { SPMX_TEXT_PIECE = 256 << 10, SPMX_LONGEST_RECORD = 64 << 20 };

typedef struct spmx_text {
    spmx_source *source;
    spmx_dialect dialect;
    /* If set, spmx_text_read warns of a line break within quotes. The parser notes the first on this rank:
     * see spmx_text_pass. */
    bool doubts_quotes;
    int64_t quoted_break;
    int64_t body, body_lines; /* the bytes and lines of the header, which spmx_text_read passes over */
    /* `room` is how much the declaration can hold, and `taken` how much this rank has parsed. The parser
     * chooses the unit, such as cells. */
    int64_t room, taken;
    struct spmx_gzip *packed;
    spmx_buffer window;
    int64_t offset, used,
        filled; /* the window starts at `offset` in the text; `used` is the position in it */
    bool ended, ends_lines_with_cr;
} spmx_text;

/* Where the body starts. */
typedef struct spmx_text_place {
    int64_t offset, lines;
} spmx_text_place;

static inline spmx_text_place spmx_text_top(const spmx_text *text) {
    return (spmx_text_place){text->body, text->body_lines};
}

static inline void spmx_text_set_top(spmx_text *text, spmx_text_place top) {
    text->body = top.offset;
    text->body_lines = top.lines;
}

/* All but spmx_text_read are local. A span lasts until the next call that gives one, or seeks. Opening moves
 * the lines of the option `skip` to the header. */
spmx_status spmx_text_open(spmx_source *source, spmx_text *text);
void spmx_text_close(spmx_text *text);
void spmx_text_seek(spmx_text *text, int64_t offset);
/* Takes some whole records that start before the offset `stop`; none only if there is none. A record that is
 * too long is SPMX_UNSUPPORTED. */
spmx_status spmx_text_take(spmx_text *text, int64_t stop, spmx_span *records);
/* The first lines of the body, enough to tell its form by. They stay in the body. */
spmx_status spmx_text_sample(spmx_text *text, spmx_span *lines);
/* Moves the body's first line, if it has one, to the header. */
spmx_status spmx_text_header_line(spmx_text *text, spmx_span *line);
/* Gives a failure the place of a line, counted from 1. */
spmx_status spmx_text_fault(const spmx_text *text, int64_t line, spmx_status status);

/* For a parser of spmx_text_read: adds the lines of a record that it has got past. */
static inline void spmx_text_pass(spmx_text *text, spmx_span record, int64_t *lines) {
    int64_t count = spmx_count_lines(record);
    if (count > 1 && !text->quoted_break)
        text->quoted_break = *lines + 1;
    *lines += count;
}

/* Warns that quotes hold a line break in the record on `line`, if the text doubts such quotes. */
void spmx_text_doubt_quotes(const spmx_text *text, int64_t line);

/* Parses whole records, and adds to `*lines` those that it got past. */
typedef spmx_status spmx_record_parser(void *context, spmx_span records, int64_t *lines);

/* Collective: each rank parses one run of the body's records, the runs in the order of the ranks. A rank
 * stops at its first fault, which it gets in `*fault` with the line set. Nobody has agreed on it yet, so the
 * caller may still read again; spmx_agree picks the first in the file. Soon after the records of a long text
 * take more than its room, reading stops and the source is marked as outgrown. */
spmx_status spmx_text_read(spmx_text *text, spmx_record_parser *parse, void *context, spmx_status *fault);

#endif
