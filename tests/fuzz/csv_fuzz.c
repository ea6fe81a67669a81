/* CSV and TSV, with each kind of key. */
#include "tests/fuzz/reader.h"

#include <locale.h>

static const reading readings[] = {{"f.csv", NULL, NULL},
                                   {"f.csv:a,b", DENSE(STR, 2), NULL},
                                   {"f.tsv:#1,#2-3", DENSE(I64, 2), "-1"},
                                   {"f.csv.gz:b", DENSE(F32, 1), NULL},
                                   {"f.csv", SPARSE(F64, 2), NULL},
                                   {0}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* Held, so that the C library does not load it again for every reading. */
    static locale_t utf8;
    utf8 = utf8 ? utf8 : newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    return read_every_way(data, size, readings);
}
