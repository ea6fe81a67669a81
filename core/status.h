/* Failures: a status to return, and a message kept for each thread. */
#ifndef SPMX_CORE_STATUS_H
#define SPMX_CORE_STATUS_H

#include "spmx/types.h"

#include <assert.h>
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

/* An invariant, which only the builds for tests check. A failure there is a bug in spmx, and ends the
 * process. */
#ifdef SPMX_ASSERTIONS
#define SPMX_ASSERT(condition) assert(condition)
#else
#define SPMX_ASSERT(condition) ((void)(0 && (condition)))
#endif

/* For a public function: returns a failure that names the function and `pointer`, if that is NULL. */
#define SPMX_REQUIRE(pointer) SPMX_TRY(SPMX_PRESENT(pointer))
#define SPMX_PRESENT(pointer)                                                                                \
    ((pointer) ? SPMX_OK : spmx_fail(SPMX_INVALID, "%s: %s is NULL", __func__, #pointer))
/* For a public function: what it creates is NULL after any failure, so it starts with this. */
#define SPMX_CLEAR(out) ((out) ? (void)(*(out) = NULL) : (void)0)

/* A short text returned by value, for use as an argument: spmx_fail(..., "%s", spmx_type_text(t).text). */
typedef struct spmx_label {
    char text[256];
} spmx_label;

/* Appends to a label, cutting off what does not fit. */
void spmx_label_add(spmx_label *label, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
