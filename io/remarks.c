#include "io/remarks.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

enum { SHOWN_NAMES = 48, SHOWN_BYTES = 40, NAMES_BYTES = SPMX_FORM_SIZE * 2 / 3 };

void spmx_source_warn(spmx_source *source, spmx_doubt kind, int64_t line, const char *format, ...) {
    const spmx_source_options *options = &source->options;
    char text[SPMX_MESSAGE_SIZE], message[2 * SPMX_MESSAGE_SIZE];
    spmx_label place = {""};
    if (!options->warn ||
        atomic_fetch_or(options->warned ? options->warned : &source->warned, 1U << kind) >> kind & 1)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (line)
        spmx_label_add(&place, ":%" PRId64, line);
    snprintf(message, sizeof message, "%.*s%s: %s", SPMX_MESSAGE_SIZE / 2, source->address.path, place.text,
             text);
    options->warn(options->listener, message);
}

void spmx_source_sets_size(spmx_source *source, int d) {
    const int64_t *shape = source->stored.type.shape;
    if (source->absent_nodes > 0 && shape[d] >= shape[1 - d])
        spmx_source_warn(
            source, SPMX_DOUBT_NODES, 0,
            "the highest number makes this a graph of %" PRId64
            " nodes, of which %.0f%% are in no edge; give renumber=true to leave those out, base=1 "
            "if the file counts from 1, or renumber=false to keep them",
            shape[d], (double)(int)(100 * source->absent_nodes));
}

/* Writes a name in quotes, as a key would have it, cut short between characters. Returns where it ends. */
static char *put_name(char *to, spmx_span name) {
    int64_t size = spmx_min(name.end - name.at, SHOWN_BYTES);
    while (size && name.at + size < name.end && (name.at[size] & 0xc0) == 0x80)
        size--;
    *to++ = '"';
    for (const char *at = name.at; at < name.at + size; at++)
        *to++ = (char)((unsigned char)*at < ' ' || *at == '\x7f' ? '?' : *at);
    return to + sprintf(to, "%s\"", name.at + size < name.end ? "..." : "");
}

spmx_status spmx_source_note_form(spmx_source *source, const char *what, const char *separator,
                                  int64_t header_line, const spmx_span *names, int64_t count) {
    char text[SPMX_FORM_SIZE], *at = text;
    int64_t shown = 0;
    at += sprintf(at, "read as %s; separator: %.*s; header: ", what, SPMX_WORD_SIZE + 2,
                  spmx_separator_text(separator).text);
    at += header_line ? sprintf(at, "line %" PRId64 "\n  columns: ", header_line) : sprintf(at, "none");
    for (; header_line && shown < spmx_min(count, SHOWN_NAMES) && at < text + NAMES_BYTES; shown++)
        at = put_name(at + sprintf(at, "%s", shown ? ", " : ""), names[shown]);
    if (header_line && shown < count)
        at += sprintf(at, ", and %" PRId64 " more", count - shown);
    return spmx_pool_copy(&source->pool, &source->form, text, (size_t)(at - text));
}

const char *spmx_source_form(const spmx_source *source) {
    return source->form ? source->form : "";
}
