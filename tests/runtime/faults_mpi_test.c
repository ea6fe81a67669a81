/* Faults on one rank. The linker sends spmx's calls of posix_memalign and pwrite here first. */
#include "tests/runtime/model.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct fault {
    const char *words;
    _Atomic int64_t calls; /* a stream reads ahead on another thread */
    int64_t first, last;   /* the calls that fail, from 1 */
} fault;

static fault no_memory = {.words = "not enough memory"}, full_disk = {.words = "No space left on device"};

static bool strikes(fault *f) {
    return ++f->calls >= f->first && f->calls <= f->last;
}

int __real_posix_memalign(void **memory, size_t alignment, size_t size);
int __wrap_posix_memalign(void **memory, size_t alignment, size_t size);
ssize_t __real_pwrite(int descriptor, const void *bytes, size_t size, off_t offset);
ssize_t __wrap_pwrite(int descriptor, const void *bytes, size_t size, off_t offset);

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size) {
    return strikes(&no_memory) ? ENOMEM : __real_posix_memalign(memory, alignment, size);
}

ssize_t __wrap_pwrite(int descriptor, const void *bytes, size_t size, off_t offset) {
    return strikes(&full_disk) ? (errno = ENOSPC, -1) : __real_pwrite(descriptor, bytes, size, offset);
}

/* Whether the fault has struck on any rank. */
static bool disarm(fault *f) {
    int64_t struck = f->last && f->calls >= f->first;
    f->first = f->last = 0;
    assert_ok(spmx_reduce(world, &struck, 1, SPMX_REDUCE_MAX));
    return struck;
}

/* Fails each call that `attempt` makes on one rank in turn, and then lets it succeed. On rank 0 all later
 * calls fail too. Leaks show when the test ends. */
static void fail_each_call(fault *f, int victim, spmx_status (*attempt)(void), void (*check_failure)(void)) {
    for (int64_t n = 1;; n++) {
        *f = (fault){f->words, 0, n, world->rank != victim ? 0 : victim ? n : INT64_MAX};
        spmx_status status = attempt();
        if (!disarm(f)) {
            assert_ok(status);
            assert_true(n > 1);
            print_message("%s: %" PRId64 " calls failed in turn on rank %d\n", f->words, n - 1, victim);
            return;
        }
        assert_fails(status, f->words);
        assert_ok(
            spmx_context_compare(context, spmx_error_message(), strlen(spmx_error_message()), "the message"));
        if (check_failure)
            check_failure();
    }
}

static void fail_each_call_on_two_ranks(fault *f, spmx_status (*attempt)(void), void (*check_failure)(void)) {
    if (world->size != 3)
        return;
#ifndef __SANITIZE_ADDRESS__ /* under which one rank takes as long as two do otherwise */
    fail_each_call(f, 0, attempt, check_failure);
#endif
    fail_each_call(f, 1, attempt, check_failure);
}

static program model;

static spmx_status use_arrays_and_variables(void) {
    spmx_context *own = NULL;
    spmx_tensor *rows = NULL, *dense = NULL, *snapshot = NULL, *whole = NULL;
    spmx_variable *variable = NULL;
    spmx_status status = SPMX_OK;
    char summary[256];
    SPMX_TRY_DONE(spmx_context_create(MPI_COMM_WORLD, NULL, &own));
    SPMX_TRY_DONE(spmx_tensor_from_csr(own, SPARSE(3, 2), 1, (int64_t[]){0, 2}, 2, (int64_t[]){1, 0},
                                       (double[]){1, 2}, OPTIONS(tensor, .layout = "_,x"), &rows));
    SPMX_TRY_DONE(spmx_tensor_from_dense(own, MATRIX(3, 2), 2, (double[]){1, 2}, NULL, &dense));
    SPMX_TRY_DONE(spmx_variable_create(dense, &variable));
    SPMX_TRY_DONE(spmx_variable_read(variable, &snapshot));
    SPMX_TRY_DONE(spmx_variable_add(variable, rows));
    SPMX_TRY_DONE(spmx_variable_assign(variable, snapshot, true));
    SPMX_TRY_DONE(spmx_tensor_copy(rows, OPTIONS(tensor, .layout = "_,_"), &whole));
    status = spmx_tensor_summary(whole, summary, sizeof summary);
done:
    spmx_variable_release(variable);
    spmx_tensor *tensors[] = {rows, dense, snapshot, whole};
    for (int t = 0; t < 4; t++)
        spmx_tensor_release(tensors[t]);
    spmx_context_destroy(own);
    return status;
}

static spmx_status load_and_compile(void) {
    spmx_function *function = NULL;
    spmx_status status = compile_model(&function);
    spmx_function_destroy(function);
    return status;
}

/* A run that fails leaves the variable alone, and the next one succeeds. */
static spmx_status run_model(spmx_instance *instance) {
    spmx_variable *table = NULL;
    spmx_tensor *before = NULL, *after = NULL;
    assert_ok(spmx_function_variable(model.function, 0, &table));
    assert_ok(spmx_variable_read(table, &before));
    spmx_status status = spmx_instance_run(instance);
    if (status != SPMX_OK) {
        fault armed = no_memory;
        spmx_label message = {""};
        spmx_label_add(&message, "%s", spmx_error_message());
        no_memory.last = 0;
        assert_ok(spmx_variable_read(table, &after));
        assert_ptr_equal(after, before);
        assert_ok(spmx_instance_run(instance));
        no_memory = armed;
        spmx_fail(status, "%s", message.text);
    }
    spmx_tensor_release(before);
    spmx_tensor_release(after);
    return status;
}

static spmx_status run_two_batches(void) {
    spmx_instance *instance = NULL;
    spmx_status status = spmx_instance_create(model.function, NULL, &instance);
    for (int step = 0; step < 2 && status == SPMX_OK; step++)
        if ((status = spmx_instance_load(instance, step, NULL)) == SPMX_OK)
            status = run_model(instance);
    spmx_instance_destroy(instance);
    return status;
}

static const char *const outputs[] = {"out/back.npy", "out/paths.npz", "out/scores.mtx.gz", "out/both.csv",
                                      "out/total.safetensors"};
enum { OUTPUT_COUNT = sizeof outputs / sizeof *outputs };

static void put_older_outputs(void) {
    for (int i = 0; i < OUTPUT_COUNT; i++)
        put_file(outputs[i], "older", 5);
}

static spmx_status save_results(void) {
    spmx_target targets[OUTPUT_COUNT];
    for (int i = 0; i < OUTPUT_COUNT; i++)
        targets[i] = (spmx_target){result_of(model, i), outputs[i], "key"};
    spmx_status status = spmx_tensor_save(context, targets, OUTPUT_COUNT);
    if (status == SPMX_OK)
        put_older_outputs();
    return status;
}

static void assert_outputs_are_older(void) {
    assert_int_equal(count_files("out"), OUTPUT_COUNT);
    for (int i = 0; world->rank == 0 && i < OUTPUT_COUNT; i++) {
        struct stat about;
        assert_true(stat(outputs[i], &about) == 0 && about.st_size == 5);
    }
}

static void start_model(void) {
    put_model_files();
    assert_ok(compile_model(&model.function));
    assert_ok(spmx_instance_create(model.function, NULL, &model.instance));
    assert_ok(spmx_instance_run(model.instance));
}

static void each_allocation_fails_in_turn(void **state) {
    (void)state;
    put_model_files();
    fail_each_call_on_two_ranks(&no_memory, use_arrays_and_variables, NULL);
    fail_each_call_on_two_ranks(&no_memory, load_and_compile, NULL);
    assert_ok(compile_model(&model.function));
    fail_each_call_on_two_ranks(&no_memory, run_two_batches, NULL);
    spmx_function_destroy(model.function);
}

static void failed_saves_leave_older_files(void **state) {
    (void)state;
    start_model();
    assert_true(world->rank != 0 || mkdir("out", 0777) == 0);
    put_older_outputs();
    fail_each_call_on_two_ranks(&no_memory, save_results, assert_outputs_are_older);
    fail_each_call_on_two_ranks(&full_disk, save_results, assert_outputs_are_older);
    close_program(model);
}

static void steady_steps_allocate_nothing(void **state) {
    (void)state;
    no_memory.calls = 0;
    start_model();
    assert_true(no_memory.calls > 0);
    for (int step = 0; step < 2; step++) {
        assert_ok(spmx_instance_load(model.instance, step, NULL));
        assert_ok(spmx_instance_run(model.instance));
        no_memory.calls = 0;
        for (int run = 0; run < 5; run++) {
            assert_ok(spmx_instance_run(model.instance));
            hash_results(model);
        }
        assert_int_equal(no_memory.calls, 0);
    }
    close_program(model);
}

/* A table, a sparse product, dropout, and both replicated and sharded weights. */
static spmx_status compile_trainer(spmx_function **function) {
    return compile_text("const a: sparse f64[27, 27]\n"
                        "input ids: i64[27, 2]\n"
                        "var t: f64[9, 3] on [x, _] = 0.5\n"
                        "var w: f64[3, 2] on [_, _] = glorot([3, 2], \"f64\")\n"
                        "def layer(h): return a @ (dropout(h, 0.5) @ w)\n"
                        "loss = reduce_mean(layer(embedding_bag(t, (ids + step()) % 9)) ** 2)\n"
                        "minimize loss over t with adagrad(0.1, initial=1)\n"
                        "minimize loss with adam(0.1)\n",
                        function, BINDINGS(SOURCE("a", "stencil:points=7"), SOURCE("ids", "fill:1")));
}

static spmx_status try_to_compile_trainer(void) {
    spmx_function *function = NULL;
    spmx_status status = compile_trainer(&function);
    spmx_function_destroy(function);
    return status;
}

static void each_allocation_for_training_fails_in_turn(void **state) {
    (void)state;
    if (world->size == 3)
        fail_each_call(&no_memory, 1, try_to_compile_trainer, NULL);
}

/* The var goes back to the caller's order as a result and for a reader, and then into the inner one again. */
static spmx_status use_an_inner_order(void) {
    static const char text[] = "const a: sparse f64[27, 27]\nvar h: f64[27, 2]\nupdate h = a @ h\noutput h\n";
    spmx_binding a = SOURCE("a", "stencil:points=7");
    spmx_graph *graph = NULL;
    program p = {0};
    spmx_variable *h = NULL;
    spmx_tensor *read = NULL;
    const spmx_tensor *result = NULL;
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(spmx_context_agree(context, spmx_graph_parse(text, strlen(text), "order.spmx", &graph)));
    SPMX_TRY_DONE(spmx_compile(context, graph,
                               OPTIONS(compile, &a, 1, .reorder = SPMX_REORDER_ALWAYS, .lazy_results = true),
                               &p.function));
    SPMX_TRY_DONE(spmx_instance_create(p.function, NULL, &p.instance));
    SPMX_TRY_DONE(spmx_instance_result(p.instance, 0, &result));
    SPMX_TRY_DONE(spmx_function_variable(p.function, 0, &h));
    SPMX_TRY_DONE(spmx_variable_read(h, &read));
    status = spmx_instance_run(p.instance);
done:
    spmx_tensor_release(read);
    close_program(p);
    spmx_graph_destroy(graph);
    return status;
}

static void each_allocation_for_reordering_fails_in_turn(void **state) {
    (void)state;
    if (world->size == 3)
        fail_each_call(&no_memory, 1, use_an_inner_order, NULL);
}

static void steady_training_steps_allocate_nothing(void **state) {
    (void)state;
    assert_ok(compile_trainer(&model.function));
    assert_ok(spmx_instance_create(model.function, NULL, &model.instance));
    for (int step = 0; step < 30; step++) {
        no_memory.calls = step == 10 ? 0 : no_memory.calls; /* By then every owner has had the ids. */
        assert_ok(spmx_instance_run(model.instance));
    }
    assert_int_equal(no_memory.calls, 0);
    close_program(model);
}

/* Columns of one table, sorted entries, and entries that have to be loaded. Row i has the number i in each.
 */
static spmx_status compile_batches(spmx_function **function) {
    static const char text[] = "input x: f64[b]\ninput word: str[b]\n"
                               "input s: sparse f64[b, 2]\ninput t: f64[b, 2]\n"
                               "total = reduce_sum(x) + reduce_sum(s) + reduce_sum(t)\noutput total\n";
    spmx_binding bindings[] = {SOURCE("x", "t.csv:x"), SOURCE("word", "t.csv:word"), SOURCE("s", "up.edges"),
                               SOURCE("t", "down.edges")};
    spmx_graph *graph = NULL;
    spmx_status status =
        spmx_context_agree(context, spmx_graph_parse(text, strlen(text), "batches.spmx", &graph));
    if (status == SPMX_OK)
        status = spmx_compile(context, graph,
                              OPTIONS(compile, .bindings = bindings, .binding_count = 4, .batch = {"b", 2}),
                              function);
    spmx_graph_destroy(graph);
    return status;
}

static void put_batch_files(void) {
    static const char table[] = "x,word\n0,a\n1,b\n2,c\n3,d\n4,e\n5,f\n";
    static const char up[] = "0 0 0\n1 1 1\n2 0 2\n3 1 3\n4 0 4\n5 1 5\n";
    static const char down[] = "5 1 5\n4 0 4\n3 1 3\n2 0 2\n1 1 1\n0 0 0\n";
    put_file("t.csv", table, strlen(table));
    put_file("up.edges", up, strlen(up));
    put_file("down.edges", down, strlen(down));
}

static spmx_status try_to_compile_batches(void) {
    spmx_function *function = NULL;
    spmx_status status = compile_batches(&function);
    spmx_function_destroy(function);
    return status;
}

static void each_allocation_for_batches_fails_in_turn(void **state) {
    (void)state;
    put_batch_files();
    if (world->size == 3)
        fail_each_call(&no_memory, 1, try_to_compile_batches, NULL);
}

/* The steps jump between epochs too, which drops the window that was being read ahead. */
static void steady_batches_allocate_nothing(void **state) {
    (void)state;
    put_batch_files();
    assert_ok(compile_batches(&model.function));
    assert_int_equal(spmx_function_batches(model.function), 3);
    assert_ok(spmx_instance_create(model.function, NULL, &model.instance));
    for (int64_t i = 0; i < 30; i++) {
        int64_t step = i < 20 ? i : 1000 - 7 * i;
        no_memory.calls = i == 10 ? 0 : no_memory.calls;
        assert_ok(spmx_instance_load(model.instance, step, NULL));
        assert_ok(spmx_instance_run(model.instance));
        assert_true(*(double *)spmx_tensor_block(result_of(model, 0))->values ==
                    3.0 * (double)(4 * (step % 3) + 1));
    }
    assert_int_equal(no_memory.calls, 0);
    assert_fails(spmx_instance_load(model.instance, -1, NULL), "no batch -1");
    close_program(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {test_with_context(steady_steps_allocate_nothing),
                                       test_with_context(each_allocation_fails_in_turn),
                                       test_with_context(steady_training_steps_allocate_nothing),
                                       test_with_context(each_allocation_for_training_fails_in_turn),
                                       test_with_context(each_allocation_for_reordering_fails_in_turn),
                                       test_with_context(steady_batches_allocate_nothing),
                                       test_with_context(each_allocation_for_batches_fails_in_turn),
                                       test_with_context(failed_saves_leave_older_files)};
    return run_on_ranks(tests);
}
