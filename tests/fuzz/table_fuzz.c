/* Tables parted by blanks. */
#include "tests/fuzz/reader.h"

static const reading readings[] = {{"f.txt:format=table", NULL, NULL},
                                   {"f.txt:format=table", SPARSE(F32, 2), NULL},
                                   {"f.gz:#1:format=table", DENSE(STR, 1), NULL},
                                   {"f.txt:a..b:format=table,skip=1", DENSE(I64, 2), NULL},
                                   {0}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return read_every_way(data, size, readings);
}
