/* Text files from strings, and what they load as, in words. */
#ifndef SPMX_TESTS_IO_TEXT_H
#define SPMX_TESTS_IO_TEXT_H

#include "tests/support/folder.h"

/* Few samples need the last fields. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

typedef struct sample {
    const char *source;  /* the file's name, and perhaps a key */
    const char *as;      /* a declaration such as "f32[_]" or "sparse i64[_, 5]"; NULL for none */
    const char *content; /* compressed if the name ends in .gz */
    /* The type, then the elements or each entry as COORDINATES=VALUE; or the start of the message. */
    const char *result;
    const char *missing;
    const char *warning; /* part of one that it must give, or "" if it must give none; NULL: either */
} sample;

/* All are collective. */
void put_text(const char *source, const char *content, size_t size);
/* Loads what is in the file already. */
void assert_result(const sample *s);
void assert_samples(const sample *samples, size_t count);
#define assert_all(samples) assert_samples(samples, sizeof(samples) / sizeof *(samples))

#endif
