#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[SPMX_MESSAGE_SIZE];

const char *spmx_error_message(void) {
    return message;
}

spmx_status spmx_fail(spmx_status status, const char *format, ...) {
    char text[SPMX_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* A message is one line, whatever names and file contents it quotes. */
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    memcpy(message, text, strlen(text) + 1);
    return status;
}

spmx_status spmx_fail_at(spmx_status status, const char *place_format, ...) {
    if (status == SPMX_OK)
        return status;
    char place[SPMX_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, place_format);
    vsnprintf(place, sizeof place, place_format, arguments);
    va_end(arguments);
    return spmx_fail(status, "%s: %s", place, message);
}

void spmx_label_add(spmx_label *label, const char *format, ...) {
    size_t used = strlen(label->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(label->text + used, sizeof label->text - used, format, arguments);
    va_end(arguments);
}
