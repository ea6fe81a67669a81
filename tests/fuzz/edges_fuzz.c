/* Edge lists with their options, in both readers. */
#include "tests/fuzz/reader.h"

static const reading readings[] = {{"f.txt", SPARSE(F32, 2), NULL},
                                   {"f.edges:base=1,symmetric=true", SPARSE(F64, 2), NULL},
                                   {"f.edges.gz:values=false,header=true", SPARSE(I32, 2), NULL},
                                   {"f.edges:renumber=true", NULL, NULL},
                                   {"f.edges:renumber=true", DENSE(STR, 1), NULL},
                                   {"f.csv:renumber=true,symmetric=true,values=false", SPARSE(F32, 2), NULL},
                                   {"f:#2,#1:format=edges", NULL, NULL},
                                   {0}};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return read_every_way(data, size, readings);
}
