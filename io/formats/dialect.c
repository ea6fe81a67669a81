#include "io/formats/dialect.h"

#include <string.h>

static bool opens_quote(const char *first, const char *quote, const spmx_dialect *dialect) {
    ptrdiff_t size = dialect->separator[1] ? (ptrdiff_t)strlen(dialect->separator) : 1;
    for (; quote > first && quote[-1] != '\n'; quote--) {
        if (quote - first >= size && spmx_is_separator(quote - size, dialect))
            return true;
        if (!spmx_is_blank(quote[-1]))
            return false;
    }
    return true;
}

static bool ends_cell(const char *at, const spmx_dialect *dialect) {
    at = spmx_skip_padding(at, dialect);
    return *at == '\n' || spmx_is_separator(at, dialect);
}

bool spmx_ends_quoted(spmx_span lines, const spmx_dialect *dialect, bool quoted, bool *malformed) {
    for (const char *at = lines.at; (at = memchr(at, '"', (size_t)(lines.end - at))); at++) {
        if (!quoted) {
            quoted = opens_quote(lines.at, at, dialect);
        } else if (at[1] == '"') {
            at++;
        } else {
            quoted = false;
            *malformed |= !ends_cell(at + 1, dialect);
        }
    }
    return quoted;
}

const char *spmx_record_end(spmx_span lines, const spmx_dialect *dialect, bool *malformed) {
    for (bool quoted = false; lines.at < lines.end;) {
        spmx_span line = {lines.at, (const char *)rawmemchr(lines.at, '\n') + 1};
        quoted = dialect->quotes && spmx_ends_quoted(line, dialect, quoted, malformed);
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

spmx_label spmx_separator_text(const char *separator) {
    spmx_label text = {""};
    if (!*separator || strcmp(separator, "\t") == 0)
        spmx_label_add(&text, "%s", *separator ? "tab" : "blanks");
    else
        spmx_label_add(&text, "'%s'", separator);
    return text;
}
