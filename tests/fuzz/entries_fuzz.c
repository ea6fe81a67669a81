/* The lists of entries without a header: .tns and edge lists. */
#include "tests/fuzz/reader.h"

static const reading readings[] = {{"f.tns", NULL, NULL},          {"f.tns.gz", SPARSE(I64, 3), NULL},
                                   {"f.tns", DENSE(F32, 1), NULL}, {"f.edges", NULL, NULL},
                                   {"f.txt", DENSE(U8, 2), NULL},  {0}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return read_every_way(data, size, readings);
}
