#include "tests/plugin/probe.h"

int main(void) {
    const struct CMUnitTest plugins[] = {
        cmocka_unit_test(refuses_bad_registrations),
        cmocka_unit_test(refuses_bad_files),
        cmocka_unit_test(loads_on_all_ranks_or_none),
        test_with_context(neighbour_max_is_right_on_every_layout),
        test_with_context(diagonal_matmul_takes_only_diagonals),
        test_with_context(momentum_is_right_on_every_layout),
        test_with_context(threads_lock_in_opposite_orders),
        test_with_context(expanders_emit_ops_and_ask_for_layouts),
        test_with_context(results_can_be_partial),
        test_with_context(partial_results_take_a_reduction),
        test_with_context(expanders_are_checked),
        test_with_context(expanders_build_on_those_they_outrank),
        test_with_context(dense_form_takes_what_is_declined),
        test_with_context(kernels_find_inputs_and_attributes),
        test_with_context(kernels_forward_without_a_copy),
        test_with_context(kernels_make_sparse_and_string_results),
        test_with_context(kernels_keep_temporaries),
        test_with_context(kernels_fail_on_every_rank),
        test_with_context(unreserved_outputs_are_refused),
        test_with_context(nulls_are_refused),
        test_with_context(rows_are_gathered_and_scattered_on_every_layout),
        test_with_context(the_exchange_is_checked),
        test_with_context(attributes_are_typed_or_text),
        test_with_context(large_sparse_operands_stay_cut),
        test_with_context(gathered_rows_are_no_tensor),
        test_with_context(kernels_use_the_threads),
        test_with_context(plans_that_differ_are_refused),
        test_with_context(constant_kernels_run_once),
        test_with_context(writes_follow_the_program),
        test_with_context(writes_wait_for_success),
        test_with_context(writes_are_checked),
        test_with_context(steady_steps_allocate_nothing),
        test_with_context(opaque_values_add_up),
        test_with_context(opaque_values_are_checked),
    };
    keeps_memory = true;
    return run_on_ranks(plugins);
}
