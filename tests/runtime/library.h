/* The tests of library_mpi_test. */
#ifndef SPMX_TESTS_RUNTIME_LIBRARY_H
#define SPMX_TESTS_RUNTIME_LIBRARY_H

#include "tests/runtime/client.h"

#define LIBRARY_TESTS(X)                                                                                     \
    X(contexts_refuse_wrong_options)                                                                         \
    X(sub_communicators_work_apart)                                                                          \
    X(callers_messages_are_left_alone)                                                                       \
    X(first_program_gives_the_mesh)                                                                          \
    X(threads_are_pinned_within_the_ranks_cores)                                                             \
    X(cores_are_chosen_in_order_or_at_intervals)                                                             \
    X(dense_blocks_may_be_uneven_or_empty)                                                                   \
    X(entries_come_from_any_rank)                                                                            \
    X(csr_rows_stay_where_they_are)                                                                          \
    X(malformed_arrays_fail_on_every_rank)                                                                   \
    X(tensors_are_saved_and_loaded)                                                                          \
    X(ports_are_found_by_name_and_index)                                                                     \
    X(spmx_owns_the_buffers)                                                                                 \
    X(caller_owns_the_buffers)                                                                               \
    X(batch_changes_from_run_to_run)                                                                         \
    X(arena_is_reused_by_lifetime)                                                                           \
    X(failed_run_leaves_the_function_usable)                                                                 \
    X(arguments_that_differ_between_ranks_are_refused)                                                       \
    X(new_shape_on_one_rank_is_refused)                                                                      \
    X(tensors_that_differ_between_ranks_are_refused)                                                         \
    X(results_are_passed_back)                                                                               \
    X(results_are_bound_to_other_functions)                                                                  \
    X(any_rank_can_stop_a_loop)                                                                              \
    X(null_handles_are_refused)                                                                              \
    X(null_on_one_rank_fails_on_all)                                                                         \
    X(counters_are_optional)                                                                                 \
    X(variables_are_assigned_added_to_and_read)                                                              \
    X(snapshots_outlast_updates)                                                                             \
    X(large_updates_swap_and_only_on_success)                                                                \
    X(functions_share_variables)                                                                             \
    X(slots_change_in_place_and_only_on_success)                                                             \
    X(contexts_come_from_fortran_handles)                                                                    \
    X(declarations_are_known_before_compiling)                                                               \
    X(every_rank_brings_the_whole_tensor)                                                                    \
    X(results_outlive_later_runs)                                                                            \
    X(backward_pass_repeats_no_step)                                                                         \
    X(reports_reach_every_rank)                                                                              \
    X(variables_of_strings_own_their_bytes)

#define DECLARE_TEST(name) void name(void **state);
LIBRARY_TESTS(DECLARE_TEST)

#endif
