/* Matrix Market. zlib passes plain text through, so any input also takes the way of a .gz file. */
#include "tests/fuzz/reader.h"

static const reading readings[] = {{"f.mtx", NULL, NULL},
                                   {"f.mtx", SPARSE(I32, 2), NULL},
                                   {"f.mtx", DENSE(F16, 1), NULL},
                                   {"f.mtx.gz", DENSE(F32, 2), NULL},
                                   {0}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return read_every_way(data, size, readings);
}
