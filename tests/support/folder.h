/* A temporary working folder that all ranks share, and tensors whose values follow from their coordinates. */
#ifndef SPMX_TESTS_SUPPORT_FOLDER_H
#define SPMX_TESTS_SUPPORT_FOLDER_H

#include "tests/support/ranks.h"

/* A test that runs in an empty folder, and must free all that it allocates. */
#define test_in_folder(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)
int enter_folder(void **state);
int leave_folder(void **state);

void wait_for_ranks(void);
/* Collective: rank 0 writes. */
void put_file(const char *path, const void *bytes, size_t size);
/* Collective. The caller frees the bytes, which are followed by a NUL. */
char *get_file(const char *path, size_t *size);
/* Collective: names in the folder, hidden ones included. */
int count_files(const char *path);

/* A whole number from 0 to 126, which every dtype holds. */
int64_t value_at(const int64_t *coords, int rank, int64_t salt);
spmx_tensor *known_tensor(const spmx_type *type, const spmx_layout *layout, int64_t salt);
bool is_known_tensor(const spmx_tensor *tensor, int64_t salt);
/* Dense numbers of rank 0 to 4, at times empty. */
spmx_type random_dense_type(uint64_t *seed);

/* Both are outermost calls. */
spmx_status load_source(const char *text, const spmx_type *type, const spmx_layout *layout,
                        spmx_tensor **tensor);
spmx_status save_tensor(spmx_tensor *tensor, const char *target);

#endif
