/* A linked-in plugin whose expander and kernel each test supplies, and what the tests share. */
#ifndef SPMX_TESTS_PLUGIN_PROBE_H
#define SPMX_TESTS_PLUGIN_PROBE_H

#include "core/status.h"
#include "spmx/plugin.h"
#include "tests/runtime/client.h"

/* For test.op(a, b?, ...attributes) and test.stateful(x..., k=0), dense or sparse. Their result has the type
 * of the first operand, unless `type` is set. Without `expand`, they emit `kernel` on their operands, all in
 * the layout of the first. */
typedef struct probe_settings {
    spmx_status (*type)(const spmx_node *node, spmx_type *result);
    spmx_expand_function *expand;
    spmx_kernel kernel;
} probe_settings;
extern probe_settings probe;
extern const int probe_config;

#define KERNEL(...) ((spmx_kernel){.struct_size = sizeof(spmx_kernel), __VA_ARGS__})
spmx_status expand_probe(spmx_expansion *e, spmx_value **result);

/* The file of a plugin that make has built, such as "examples/plugins", "momentum". */
spmx_label built_plugin(const char *folder, const char *name);

/* A context whose mesh has the axes x and y, of any sizes. */
void reopen_on_random_mesh(uint64_t *seed);
/* known_matrix, of f32 or f64, in a random layout that is often uneven. */
spmx_tensor *scattered_matrix(uint64_t *seed, const spmx_type *type, int64_t salt);
/* Compiles and runs once. Inputs that the text declares as f64[6, 4] hold known(salt = their index). */
spmx_status try_program(const char *text, program *p);
program run_once(const char *text);
/* Compiling or running fails on every rank with these words. */
#define assert_program_fails(text, words)                                                                    \
    do {                                                                                                     \
        program failing = {0};                                                                               \
        assert_fails(try_program(text, &failing), words);                                                    \
        close_program(failing);                                                                              \
    } while (0)
#define DENSE(salt) known(MATRIX(6, 4), salt, i, j)
#define STORED(salt) known(SPARSE(6, 4), salt, i, j)
/* Of spmx, in this process. */
int64_t allocations(void);

void refuses_bad_files(void **state);
void refuses_bad_registrations(void **state);
void loads_on_all_ranks_or_none(void **state);
void neighbour_max_is_right_on_every_layout(void **state);
void diagonal_matmul_takes_only_diagonals(void **state);
void momentum_is_right_on_every_layout(void **state);
void threads_lock_in_opposite_orders(void **state);
void expanders_emit_ops_and_ask_for_layouts(void **state);
void results_can_be_partial(void **state);
void partial_results_take_a_reduction(void **state);
void expanders_are_checked(void **state);
void expanders_build_on_those_they_outrank(void **state);
void dense_form_takes_what_is_declined(void **state);
void kernels_find_inputs_and_attributes(void **state);
void kernels_forward_without_a_copy(void **state);
void kernels_make_sparse_and_string_results(void **state);
void kernels_keep_temporaries(void **state);
void kernels_fail_on_every_rank(void **state);
void unreserved_outputs_are_refused(void **state);
void nulls_are_refused(void **state);
void rows_are_gathered_and_scattered_on_every_layout(void **state);
void the_exchange_is_checked(void **state);
void attributes_are_typed_or_text(void **state);
void large_sparse_operands_stay_cut(void **state);
void gathered_rows_are_no_tensor(void **state);
void kernels_use_the_threads(void **state);
void plans_that_differ_are_refused(void **state);
void constant_kernels_run_once(void **state);
void writes_follow_the_program(void **state);
void writes_wait_for_success(void **state);
void writes_are_checked(void **state);
void steady_steps_allocate_nothing(void **state);
void opaque_values_add_up(void **state);
void opaque_values_are_checked(void **state);

#endif
