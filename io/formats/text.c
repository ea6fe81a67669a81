#include "io/formats/text.h"

#include "io/formats/gzip.h"

#include <string.h>

enum { SAMPLE_LINES = 32 };

spmx_status spmx_text_fault(const spmx_text *text, int64_t line, spmx_status status) {
    text->source->fault_line = status == SPMX_OK ? 0 : line;
    return status;
}

void spmx_text_doubt_quotes(const spmx_text *text, int64_t line) {
    if (text->doubts_quotes)
        spmx_source_warn(text->source, SPMX_DOUBT_QUOTES, line,
                         "a quote joins several lines into one row; give quotes=false if quotes are ordinary "
                         "characters here, or quotes=true");
}

static void translate_line_ends(char *at, const char *end) {
    while ((at = memchr(at, '\r', (size_t)(end - at))))
        *at = '\n';
}

/* Drops what is used and reads more. The window must hold less than the longest record. */
static spmx_status fill(spmx_text *text) {
    int64_t kept = text->filled - text->used;
    int64_t wanted = spmx_min(spmx_max(SPMX_TEXT_PIECE, kept), SPMX_LONGEST_RECORD - kept);
    int64_t unread = text->source->file.size - text->offset - text->filled;
    int64_t got = text->packed ? wanted : spmx_clamp(unread, 0, wanted);
    char *window = NULL;
    SPMX_TRY(SPMX_GROW(&text->window, window, kept + got + 1));
    memmove(window, window + text->used, (size_t)kept);
    text->offset += text->used;
    text->used = 0;
    text->filled = kept;
    SPMX_TRY(text->packed ? spmx_gzip_read(text->packed, text->offset + kept, window + kept, &got)
                          : spmx_file_read(&text->source->file, text->offset + kept, window + kept, got));
    text->filled += got;
    text->ended = got < wanted;
    if (text->ends_lines_with_cr)
        translate_line_ends(window + kept, window + text->filled);
    if (text->ended && text->filled && window[text->filled - 1] != '\n')
        window[text->filled++] = '\n';
    return SPMX_OK;
}

static spmx_status inspect_start(spmx_text *text) {
    char *start = text->window.data, *end = start + text->filled, *at = start;
    if (text->filled >= 2 && memcmp(start, "\x1f\x8b", 2) == 0)
        return spmx_fail(SPMX_INVALID, "this is compressed with gzip; add .gz to its name, or to format=");
    while (at < end && *at && *at != '\n' && *at != '\r')
        at++;
    if (text->filled >= 2 && (memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0))
        return spmx_fail(SPMX_INVALID, "the encoding is UTF-16 or UTF-32; save the file as UTF-8");
    if (at < end && !*at)
        return spmx_fail(SPMX_INVALID, "this holds NUL bytes, as UTF-16 and binary files do; save it as "
                                       "UTF-8 text, or " SPMX_PYTHON_ADVICE);
    if (text->filled >= 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0)
        text->body = 3;
    while (at < end && *at == '\r')
        at++;
    text->ends_lines_with_cr = at < end && *at != '\n';
    if (text->ends_lines_with_cr)
        translate_line_ends(start, end);
    return SPMX_OK;
}

spmx_status spmx_text_open(spmx_source *source, spmx_text *text) {
    *text = (spmx_text){.source = source, .room = INT64_MAX};
    if (source->address.compressed)
        SPMX_TRY(spmx_gzip_open(&source->file, &text->packed));
    SPMX_TRY(fill(text));
    SPMX_TRY(spmx_text_fault(text, 1, inspect_start(text)));
    for (spmx_span line; text->body_lines < source->file_options.skip;) {
        SPMX_TRY(spmx_text_header_line(text, &line));
        if (line.at == line.end)
            return spmx_fail(SPMX_INVALID, "skip=%d passes the end of the file, which has %" PRId64 " line%s",
                             source->file_options.skip, text->body_lines, text->body_lines == 1 ? "" : "s");
    }
    return SPMX_OK;
}

void spmx_text_close(spmx_text *text) {
    spmx_gzip_close(text->packed);
    spmx_buffer_release(&text->window);
    *text = (spmx_text){0};
}

void spmx_text_seek(spmx_text *text, int64_t offset) {
    if (offset >= text->offset && offset <= text->offset + text->filled) {
        text->used = offset - text->offset;
        return;
    }
    text->offset = offset;
    text->used = text->filled = 0;
    text->ended = false;
}

static const char *line_end(const char *at, const char *end) {
    return (const char *)memchr(at, '\n', (size_t)(end - at)) + 1;
}

static spmx_span whole_lines(const spmx_text *text) {
    const char *at = (const char *)text->window.data + text->used;
    const char *last = memrchr(at, '\n', (size_t)(text->filled - text->used));
    return (spmx_span){at, last ? last + 1 : at};
}

/* The whole records that start in the first `bytes`, which is not 0. */
static spmx_span whole_records(const spmx_text *text, int64_t bytes) {
    spmx_span lines = whole_lines(text), records = {lines.at, lines.at};
    if (!text->dialect.quotes || !memchr(lines.at, '"', (size_t)(lines.end - lines.at)))
        return bytes < lines.end - lines.at ? (spmx_span){lines.at, line_end(lines.at + bytes - 1, lines.end)}
                                            : lines;
    bool malformed = false;
    while (records.end - records.at < bytes &&
           (lines.at = spmx_record_end(lines, &text->dialect, &malformed)))
        records.end = lines.at;
    return records;
}

spmx_status spmx_text_take(spmx_text *text, int64_t stop, spmx_span *records) {
    int64_t bytes = stop - text->offset - text->used;
    *records = (spmx_span){0};
    while (bytes > 0 && !(text->ended && text->used == text->filled)) {
        *records = whole_records(text, bytes);
        text->used += records->end - records->at;
        if (records->at < records->end)
            break;
        if (text->ended)
            return spmx_fail(SPMX_INVALID, "a quote in this row is never closed; " SPMX_QUOTES_ADVICE);
        if (text->filled - text->used >= SPMX_LONGEST_RECORD)
            return spmx_fail(SPMX_UNSUPPORTED, "this line is longer than the limit of %s%s",
                             spmx_bytes_text(SPMX_LONGEST_RECORD).text,
                             text->dialect.quotes ? ", or a quote in it is not closed; " SPMX_QUOTES_ADVICE
                                                  : "");
        SPMX_TRY(fill(text));
    }
    return SPMX_OK;
}

spmx_status spmx_text_sample(spmx_text *text, spmx_span *lines) {
    spmx_text_seek(text, text->body);
    while (!text->ended && text->filled - text->used < SPMX_LONGEST_RECORD &&
           spmx_count_lines(whole_lines(text)) < SAMPLE_LINES)
        SPMX_TRY(fill(text));
    *lines = whole_lines(text);
    return SPMX_OK;
}

spmx_status spmx_text_header_line(spmx_text *text, spmx_span *line) {
    spmx_text_seek(text, text->body);
    SPMX_TRY(spmx_text_fault(text, text->body_lines + 1, spmx_text_take(text, text->body + 1, line)));
    text->body += line->end - line->at;
    text->body_lines += line->at < line->end;
    return SPMX_OK;
}
