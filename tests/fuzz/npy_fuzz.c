/* NumPy's .npy. */
#include "tests/fuzz/reader.h"

static const reading readings[] = {{"f.npy", NULL, NULL},
                                   {"f.npy", DENSE(I32, 1), NULL},
                                   {"f.npy", SPARSE(F32, 2), NULL},
                                   {"f.npy", SPARSE(STR, 2), NULL},
                                   {0}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return read_every_way(data, size, readings);
}
