/* Keys and options. The input's first line follows the colon of the source, and the rest is the file. */
#include "tests/fuzz/reader.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_SOURCE = 160 };

static const char *const names[] = {"f", "f.csv", "f.tsv.gz", "f.txt"};
static char sources[4][LONGEST_SOURCE];
static const reading readings[] = {{sources[0], NULL, NULL},
                                   {sources[1], DENSE(F64, 2), NULL},
                                   {sources[2], DENSE(STR, 1), NULL},
                                   {sources[3], SPARSE(F32, 2), NULL},
                                   {0}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *end = memchr(data, '\n', size);
    if (!end)
        return -1;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        snprintf(sources[i], LONGEST_SOURCE, "%s:%.*s", names[i], (int)(end - data), (const char *)data);
    return read_every_way(end + 1, size - (size_t)(end + 1 - data), readings);
}
