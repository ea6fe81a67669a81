/* Every call of spmx.h and embedding.h, with NULL where it needs something. */
#include "spmx/embedding.h"
#include "tests/runtime/library.h"

#define assert_refuses(call) assert_fails(call, "NULL")

static void refuse_for_tensors(void) {
    spmx_tensor *tensor = (spmx_tensor *)&tensor;
    spmx_variable *variable = NULL;
    char text[8] = "?";
    assert_refuses(spmx_tensor_from_dense(NULL, MATRIX(0, 0), 0, NULL, NULL, &tensor));
    assert_null(tensor);
    assert_refuses(spmx_tensor_from_coo(NULL, SPARSE(2, 2), 0, NULL, NULL, NULL, &tensor));
    assert_refuses(spmx_tensor_from_csr(NULL, SPARSE(0, 2), 0, NULL, 0, NULL, NULL, NULL, &tensor));
    assert_refuses(spmx_tensor_load(NULL, "fill:1", MATRIX(2, 2), NULL, &tensor));
    assert_refuses(spmx_tensor_copy(NULL, NULL, &tensor));
    assert_refuses(spmx_tensor_keep(NULL, &tensor));
    assert_refuses(spmx_tensor_from_entries(context, SPARSE(2, 2), NULL, NULL, &tensor));
    assert_refuses(spmx_tensor_summary(NULL, text, sizeof text));
    assert_refuses(spmx_tensor_save(NULL, NULL, 0));
    assert_refuses(spmx_describe_source(NULL, "a.npy", NULL, text, sizeof text));
    assert_refuses(spmx_convert_source(NULL, "a.npy", "b.npy", NULL, NULL));
    assert_refuses(spmx_tensor_check_targets(NULL, NULL, NULL, 0));
    assert_null(spmx_tensor_type(NULL));
    assert_null(spmx_tensor_block(NULL));
    assert_int_equal(spmx_tensor_layout(NULL, text, sizeof text), 0);
    assert_string_equal(text, "");
    assert_refuses(spmx_variable_create(NULL, &variable));
    assert_refuses(spmx_variable_assign(NULL, NULL, false));
    assert_refuses(spmx_variable_add(NULL, NULL));
    assert_refuses(spmx_variable_subtract(NULL, NULL));
    assert_refuses(spmx_variable_read(NULL, &tensor));
}

static void refuse_for_functions(void) {
    assert_refuses(spmx_compile(NULL, NULL, NULL, &(spmx_function *){NULL}));
    assert_refuses(spmx_explain(NULL, NULL, NULL, NULL));
    assert_int_equal(spmx_function_count(NULL, SPMX_RESULT), 0);
    assert_refuses(spmx_function_find(NULL, SPMX_RESULT, "a", &(int){0}));
    assert_refuses(spmx_function_port(NULL, SPMX_RESULT, 0, &(const spmx_port *){NULL}));
    assert_refuses(spmx_function_variable(NULL, 0, &(spmx_variable *){NULL}));
    assert_refuses(spmx_instance_create(NULL, NULL, &(spmx_instance *){NULL}));
    assert_refuses(spmx_instance_buffer(NULL, 0, &(const spmx_block *){NULL}));
    assert_refuses(spmx_instance_set(NULL, 0, NULL));
    assert_refuses(spmx_instance_load(NULL, 0, NULL));
    assert_refuses(spmx_instance_run(NULL));
    assert_refuses(spmx_instance_backward(NULL, NULL, NULL));
    assert_false(spmx_instance_should_stop(NULL));
    assert_refuses(spmx_instance_result(NULL, 0, &(const spmx_tensor *){NULL}));
    assert_refuses(spmx_instance_stats(NULL, &(const spmx_stats *){NULL}));
    assert_refuses(spmx_instance_counter(NULL, 0, &(const spmx_counter *){NULL}));
    assert_refuses(spmx_instance_write_profile(NULL, stdout));
    assert_refuses(spmx_instance_write_trace(NULL, stdout));
}

static void refuse_for_engines(void) {
    assert_refuses(spmx_embedding_create(NULL, NULL, &(spmx_embedding *){NULL}));
    assert_refuses(spmx_embedding_initialize(NULL));
    assert_refuses(spmx_embedding_placement(NULL, 0, 0, &(const spmx_embedding_shard *){NULL}));
    assert_refuses(spmx_embedding_batch_state_create(&(spmx_combiner){SPMX_COMBINE_SUM}, 1, NULL));
    assert_refuses(spmx_embedding_enqueue(NULL, NULL));
    assert_refuses(spmx_embedding_progress(NULL, NULL));
    assert_refuses(spmx_embedding_receive(NULL, 0, NULL, 0));
    assert_refuses(spmx_embedding_send_gradients(NULL, 0, NULL, 0, NULL));
    assert_refuses(spmx_embedding_skip_gradients(NULL));
    assert_refuses(spmx_embedding_read(NULL, NULL, NULL));
    assert_refuses(spmx_embedding_write(NULL, NULL, NULL));
    assert_refuses(spmx_embedding_import(NULL, NULL, "a.npy"));
    assert_refuses(spmx_embedding_export(NULL, NULL, 0, "a.npy"));
    assert_refuses(spmx_embedding_track(NULL, NULL));
}

void null_handles_are_refused(void **state) {
    (void)state;
    assert_int_equal(spmx_context_rank(NULL), -1);
    assert_int_equal(spmx_context_size(NULL), 0);
    assert_refuses(spmx_context_agree(NULL, SPMX_OK));
    assert_refuses(spmx_context_compare(NULL, "", 0, "nothing"));
    assert_refuses(spmx_context_reduce(NULL, NULL, 0, SPMX_REDUCE_SUM));
    assert_refuses(spmx_report_open(NULL, &(spmx_report *){NULL}, &(FILE *){NULL}));
    assert_refuses(spmx_report_read(NULL, &(const char *){NULL}));
    assert_refuses(spmx_registry_list(NULL, NULL));
    assert_refuses(spmx_checkpoint_open(NULL, "c", &(spmx_checkpoint *){NULL}));
    assert_refuses(spmx_checkpoint_track(NULL, "v", NULL));
    assert_refuses(spmx_checkpoint_resume(NULL, &(int64_t){0}));
    assert_refuses(spmx_checkpoint_lock(NULL));
    assert_refuses(spmx_checkpoint_save(NULL, 0));
    refuse_for_tensors();
    refuse_for_functions();
    refuse_for_engines();
}

#define LAST_NULL(pointer) (is_last_rank() ? NULL : (pointer))

static void refuse_tensors_on_last_rank(spmx_tensor *tensor, spmx_variable *variable) {
    spmx_tensor *made = NULL;
    char text[8];
    assert_refuses(spmx_tensor_from_dense(context, MATRIX(0, 0), 0, NULL, NULL, LAST_NULL(&made)));
    assert_refuses(spmx_tensor_from_coo(context, SPARSE(2, 2), 0, NULL, NULL, NULL, LAST_NULL(&made)));
    assert_refuses(
        spmx_tensor_from_csr(context, SPARSE(0, 2), 0, NULL, 0, NULL, NULL, NULL, LAST_NULL(&made)));
    assert_refuses(spmx_tensor_load(context, "fill:1", MATRIX(2, 2), NULL, LAST_NULL(&made)));
    assert_refuses(spmx_tensor_copy(tensor, NULL, LAST_NULL(&made)));
    assert_refuses(spmx_tensor_summary(tensor, LAST_NULL(text), sizeof text));
    assert_refuses(spmx_describe_source(context, "a.npy", NULL, LAST_NULL(text), sizeof text));
    assert_refuses(spmx_convert_source(context, "a.npy", LAST_NULL("b.npy"), NULL, NULL));
    assert_refuses(spmx_tensor_save(context, LAST_NULL(&((spmx_target){tensor, "a.npy", NULL})), 1));
    assert_refuses(spmx_variable_create(tensor, LAST_NULL(&(spmx_variable *){NULL})));
    assert_refuses(spmx_variable_assign(variable, LAST_NULL(tensor), true));
    assert_refuses(spmx_variable_add(LAST_NULL(variable), tensor));
    assert_refuses(spmx_variable_read(variable, LAST_NULL(&made)));
    assert_null(made);
}

void null_on_one_rank_fails_on_all(void **state) {
    (void)state;
    const char *text = "input a: f64[5, 4]\noutput a";
    program p = open_program(text, NULL, 0);
    spmx_tensor *tensor = known_matrix(MATRIX(5, 4), 0, NULL);
    spmx_variable *variable = NULL;
    spmx_checkpoint *checkpoint = NULL;
    assert_ok(spmx_variable_create(tensor, &variable));
    refuse_tensors_on_last_rank(tensor, variable);
    assert_refuses(spmx_context_create(MPI_COMM_WORLD, NULL, LAST_NULL(&(spmx_context *){NULL})));
    assert_refuses(spmx_context_compare(context, LAST_NULL("a"), 1, "a"));
    assert_refuses(compile_text(text, LAST_NULL(&(spmx_function *){NULL}), NULL, 0));
    assert_refuses(compile_text(text, &(spmx_function *){NULL}, NULL, is_last_rank()));
    assert_refuses(spmx_instance_create(p.function, NULL, LAST_NULL(&(spmx_instance *){NULL})));
    assert_refuses(spmx_instance_buffer(p.instance, 0, LAST_NULL(&(const spmx_block *){NULL})));
    assert_refuses(spmx_instance_stats(p.instance, LAST_NULL(&(const spmx_stats *){NULL})));
    assert_refuses(spmx_instance_result(p.instance, 0, NULL));
    assert_refuses(spmx_function_find(p.function, SPMX_RESULT, "a", NULL));
    assert_refuses(spmx_embedding_create(context, NULL, NULL));
    assert_refuses(spmx_checkpoint_open(context, "c", LAST_NULL(&checkpoint)));
    assert_ok(spmx_checkpoint_open(context, "c", &checkpoint));
    assert_refuses(spmx_checkpoint_resume(checkpoint, LAST_NULL(&(int64_t){0})));
    spmx_checkpoint_close(checkpoint);
    spmx_variable_release(variable);
    spmx_tensor_release(tensor);
    close_program(p);
}
