/* For tests that run under mpirun. */
#ifndef SPMX_TESTS_SUPPORT_RANKS_H
#define SPMX_TESTS_SUPPORT_RANKS_H

#include "mesh/mpi.h"
#include "mesh/tensor.h"
#include "tests/support/test.h"

/* All ranks, from run_on_ranks until it returns. */
extern spmx_mesh *world;

/* For a test to set if it loads plugins, whose records last as long as the process. */
extern bool keeps_memory;

/* The whole of main. Only rank 0 reports; a failed assertion on any rank ends the job, and so does memory of
 * spmx's that is left at the end. */
#define run_on_ranks(tests) run_tests_on_ranks(#tests, tests, sizeof(tests) / sizeof(tests)[0])
int run_tests_on_ranks(const char *name, const struct CMUnitTest *tests, size_t count);

/* Gives the mesh the axes x, y and z, of any sizes. All ranks must bring the same seed. */
void random_mesh(uint64_t *seed, spmx_mesh *mesh);
/* Any layout without partial axes, often with uneven and empty parts; the bounds come from `pool`. */
spmx_layout random_layout(uint64_t *seed, const spmx_mesh *mesh, const spmx_type *type, spmx_pool *pool);

#endif
