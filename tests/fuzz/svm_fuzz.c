/* The matrix and the labels of libsvm files. */
#include "tests/fuzz/reader.h"

static const reading readings[] = {{"f.svm", NULL, NULL},
                                   {"f.svm", SPARSE(F32, 2), NULL},
                                   {"f.libsvm.gz:base=0,skip=1", DENSE(I32, 2), NULL},
                                   {"f.svm:labels", NULL, NULL},
                                   {"f.svm:labels", DENSE(F64, 1), NULL},
                                   {0}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return read_every_way(data, size, readings);
}
