/* Failures: a status to return, and a message kept for each thread. */
#ifndef SPMX_CORE_STATUS_H
#define SPMX_CORE_STATUS_H

#include "spmx/types.h"

#include <inttypes.h>

enum { SPMX_MESSAGE_SIZE = 1024 };

/* Puts "PLACE: " before the message of a failure and returns `status`; does nothing for SPMX_OK. */
spmx_status spmx_fail_at(spmx_status status, const char *place_format, ...)
    __attribute__((format(printf, 2, 3)));

/* SPMX_TRY for a function with a `status` variable and a `done` label that cleans up. */
#define SPMX_TRY_DONE(call)                                                                                  \
    do {                                                                                                     \
        status = (call);                                                                                     \
        if (status != SPMX_OK)                                                                               \
            goto done;                                                                                       \
    } while (0)

/* A short text returned by value, for use as an argument: spmx_fail(..., "%s", spmx_type_text(t).text). */
typedef struct spmx_label {
    char text[256];
} spmx_label;

/* Appends to a label, cutting off what does not fit. */
void spmx_label_add(spmx_label *label, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
