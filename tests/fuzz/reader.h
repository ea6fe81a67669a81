/* What the targets of the file readers share. */
#ifndef SPMX_TESTS_FUZZ_READER_H
#define SPMX_TESTS_FUZZ_READER_H

#include "io/source.h"

/* One way to read the input. */
typedef struct reading {
    const char *source;        /* "f", an extension, and perhaps a key and options */
    const spmx_type *declared; /* may be NULL */
    const char *missing;
} reading;

#define DENSE(type, dimensions)                                                                              \
    &(const spmx_type) {                                                                                     \
        .dtype = SPMX_##type, .rank = (dimensions), .shape = { -1, -1, -1, -1, -1 }                          \
    }
#define SPARSE(type, dimensions)                                                                             \
    &(const spmx_type) {                                                                                     \
        .dtype = SPMX_##type, .sparse = true, .rank = (dimensions), .shape = { -1, -1, -1, -1, -1 }          \
    }

/* Aborts unless each reading gives a sound tensor or a message that names the file, and frees all that it
 * took. One with a declaration is streamed by rows too, and must then give the same. A NULL source ends the
 * list. Returns 0. */
int read_every_way(const uint8_t *data, size_t size, const reading *readings);

#endif
