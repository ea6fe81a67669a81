/* CSV and TSV, with each kind of key. */
#include "tests/fuzz/reader.h"

static const reading readings[] = {{"f.csv", NULL, NULL},
                                   {"f.csv:a,b", DENSE(STR, 2), NULL},
                                   {"f.tsv:#1,#2-3", DENSE(I64, 2), "-1"},
                                   {"f.csv.gz:b", DENSE(F32, 1), NULL},
                                   {"f.csv", SPARSE(F64, 2), NULL},
                                   {"f.csv:a..c:sep=::", DENSE(F64, 2), NULL},
                                   {"f.tsv:quotes=false,skip=1", DENSE(STR, 2), NULL},
                                   {0}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return read_every_way(data, size, readings);
}
