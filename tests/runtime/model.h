/* A small model that meets every kind of source, product, exchange and update. */
#ifndef SPMX_TESTS_RUNTIME_MODEL_H
#define SPMX_TESTS_RUNTIME_MODEL_H

#include "tests/runtime/client.h"

enum { MODEL_RESULTS = 6 };

/* Into the working folder. The batch of step 1 is shorter than that of step 0. */
void put_model_files(void);
spmx_status compile_model(spmx_function **function);
/* This rank's part of the results, down to the last bit. */
uint64_t hash_results(program p);

#endif
