/* safetensors, with and without a key. */
#include "tests/fuzz/reader.h"

static const reading readings[] = {{"f.safetensors", NULL, NULL},
                                   {"f.safetensors:a", DENSE(I32, 1), NULL},
                                   {"f.safetensors:b", SPARSE(F32, 2), NULL},
                                   {0}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return read_every_way(data, size, readings);
}
