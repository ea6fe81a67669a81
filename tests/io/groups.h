/* The groups of sources_mpi_test. Each returns whether it failed. */
#ifndef SPMX_TESTS_IO_GROUPS_H
#define SPMX_TESTS_IO_GROUPS_H

int test_archives(void);
int test_arrays(void);
int test_cuts(void);
int test_entries(void);
int test_generators(void);
int test_nodes(void);
int test_options(void);
int test_tables(void);

#endif
