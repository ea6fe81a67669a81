/* Numbers to and from text: exact, and the same in every locale. */
#ifndef SPMX_CORE_NUMBER_H
#define SPMX_CORE_NUMBER_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each reads the number that starts at `text`, with an optional sign, and returns where it ends; NULL if
 * there is none. An integer past 64 bits is none; a real out of range becomes an infinity or zero. */
const char *spmx_parse_integer(const char *text, const char *end, int64_t *value);
const char *spmx_parse_real(const char *text, const char *end, double *value);

/* Each writes the shortest text that reads back exactly, at most SPMX_NUMBER_SIZE - 1 bytes with no NUL, and
 * returns where it ends. */
enum { SPMX_NUMBER_SIZE = 32 };
char *spmx_print_integer(char *text, int64_t value);
char *spmx_print_real(char *text, double value);

#ifdef __cplusplus
}
#endif
#endif
