#include "io/formats/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { SAMPLE_LINES = 32 };

spmx_status spmx_text_fault(const spmx_text *text, int64_t line, spmx_status status) {
    text->source->fault_line = status == SPMX_OK ? 0 : line;
    return status;
}

static spmx_status inflate_into(gzFile packed, char *to, int64_t *bytes) {
    int code = Z_OK, wanted = (int)*bytes;
    *bytes = gzread(packed, to, (unsigned)wanted);
    if (*bytes < wanted)
        gzerror(packed, &code);
    if (code == Z_ERRNO)
        return spmx_fail(SPMX_IO_ERROR, "cannot read the file: %s", strerror(errno));
    if (code == Z_MEM_ERROR)
        return spmx_fail(SPMX_NO_MEMORY, "not enough memory to unpack the file");
    if (code != Z_OK)
        return spmx_fail(SPMX_INVALID, "the compressed data is %s",
                         code == Z_BUF_ERROR ? "cut short" : "damaged");
    return SPMX_OK;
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
    SPMX_TRY(text->packed ? inflate_into(text->packed, window + kept, &got)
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
        return spmx_fail(SPMX_INVALID, "this is compressed with gzip; add .gz to its name");
    while (at < end && *at && *at != '\n' && *at != '\r')
        at++;
    if (text->filled >= 2 && (memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0))
        return spmx_fail(SPMX_INVALID, "the encoding is UTF-16 or UTF-32; save the file as UTF-8");
    if (at < end && !*at)
        return spmx_fail(SPMX_INVALID,
                         "this holds NUL bytes, as UTF-16 and binary files do; it must be UTF-8");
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
    if (source->address.compressed) {
        int descriptor = fcntl(source->file.descriptor, F_DUPFD_CLOEXEC, 0);
        text->packed = gzdopen(descriptor, "rb");
        if (!text->packed) {
            spmx_status status = spmx_fail(SPMX_IO_ERROR, "cannot open the file: %s", strerror(errno));
            close(descriptor);
            return status;
        }
    }
    SPMX_TRY(fill(text));
    return spmx_text_fault(text, 1, inspect_start(text));
}

void spmx_text_close(spmx_text *text) {
    if (text->packed)
        gzclose(text->packed);
    spmx_buffer_release(&text->window);
    *text = (spmx_text){0};
}

spmx_status spmx_text_seek(spmx_text *text, int64_t offset) {
    if (offset >= text->offset && offset <= text->offset + text->filled) {
        text->used = offset - text->offset;
        return SPMX_OK;
    }
    text->offset = offset;
    text->used = text->filled = 0;
    text->ended = false;
    if (text->packed && ((offset < gztell(text->packed) && gzrewind(text->packed) < 0) ||
                         gzseek(text->packed, offset, SEEK_SET) < 0))
        return spmx_fail(SPMX_IO_ERROR, "cannot read the file again: %s", strerror(errno));
    return SPMX_OK;
}

static bool opens_quote(const char *first, const char *quote, char separator) {
    while (quote > first && quote[-1] != separator && spmx_is_blank(quote[-1]))
        quote--;
    return quote == first || quote[-1] == separator || quote[-1] == '\n';
}

static bool ends_cell(const char *at, char separator) {
    while (*at != separator && spmx_is_blank(*at))
        at++;
    return *at == separator || *at == '\n';
}

bool spmx_ends_quoted(spmx_span lines, char separator, bool quoted, bool *malformed) {
    for (const char *at = lines.at; (at = memchr(at, '"', (size_t)(lines.end - at))); at++) {
        if (!quoted) {
            quoted = opens_quote(lines.at, at, separator);
        } else if (at[1] == '"') {
            at++;
        } else {
            quoted = false;
            *malformed |= !ends_cell(at + 1, separator);
        }
    }
    return quoted;
}

static const char *line_end(const char *at, const char *end) {
    return (const char *)memchr(at, '\n', (size_t)(end - at)) + 1;
}

const char *spmx_record_end(spmx_span lines, char separator, bool *malformed) {
    for (bool quoted = false; lines.at < lines.end;) {
        spmx_span line = {lines.at, line_end(lines.at, lines.end)};
        quoted = spmx_ends_quoted(line, separator, quoted, malformed);
        if (!quoted)
            return line.end;
        lines.at = line.end;
    }
    return NULL;
}

int64_t spmx_count_lines(spmx_span span) {
    int64_t count = 0;
    for (; (span.at = memchr(span.at, '\n', (size_t)(span.end - span.at))); span.at++)
        count++;
    return count;
}

static spmx_span whole_lines(const spmx_text *text) {
    const char *at = (const char *)text->window.data + text->used;
    const char *last = memrchr(at, '\n', (size_t)(text->filled - text->used));
    return (spmx_span){at, last ? last + 1 : at};
}

/* The whole records that start in the first `bytes`, which is not 0. */
static spmx_span whole_records(const spmx_text *text, int64_t bytes) {
    spmx_span lines = whole_lines(text), records = {lines.at, lines.at};
    if (!text->separator || !memchr(lines.at, '"', (size_t)(lines.end - lines.at)))
        return bytes < lines.end - lines.at ? (spmx_span){lines.at, line_end(lines.at + bytes - 1, lines.end)}
                                            : lines;
    bool malformed = false;
    while (records.end - records.at < bytes &&
           (lines.at = spmx_record_end(lines, text->separator, &malformed)))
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
            return spmx_fail(SPMX_INVALID, "a quote in this row is never closed");
        if (text->filled - text->used >= SPMX_LONGEST_RECORD)
            return spmx_fail(SPMX_UNSUPPORTED, "this line is longer than the limit of %s%s",
                             spmx_bytes_text(SPMX_LONGEST_RECORD).text,
                             text->separator ? ", or a quote in it is not closed" : "");
        SPMX_TRY(fill(text));
    }
    return SPMX_OK;
}

spmx_status spmx_text_sample(spmx_text *text, spmx_span *lines) {
    SPMX_TRY(spmx_text_seek(text, text->body));
    while (!text->ended && text->filled - text->used < SPMX_LONGEST_RECORD &&
           spmx_count_lines(whole_lines(text)) < SAMPLE_LINES)
        SPMX_TRY(fill(text));
    *lines = whole_lines(text);
    return SPMX_OK;
}

spmx_status spmx_text_header_line(spmx_text *text, spmx_span *line) {
    SPMX_TRY(spmx_text_seek(text, text->body));
    SPMX_TRY(spmx_text_fault(text, text->body_lines + 1, spmx_text_take(text, text->body + 1, line)));
    text->body += line->end - line->at;
    text->body_lines += line->at < line->end;
    return SPMX_OK;
}
