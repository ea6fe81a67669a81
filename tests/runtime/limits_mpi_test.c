/* A caller that starts MPI itself, for one thread, inside a small cgroup. The linker sends spmx's calls of
 * fopen here first, to show it that cgroup. */
#include "runtime/context.h"
#include "tests/runtime/model.h"

#include <omp.h>
#include <stdio.h>

enum { MIB = 1 << 20 };

FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode);

FILE *__wrap_fopen(const char *path, const char *mode) {
    static const char *const files[][2] = {{"/proc/self/cgroup", "0::/job/step\n"},
                                           {"/sys/fs/cgroup//job/step/memory.max", "max\n"},
                                           {"/sys/fs/cgroup//job/memory.max", "104857600\n"},
                                           {"/sys/fs/cgroup//job/cpu.max", "150000 100000\n"}};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        if (strcmp(path, files[i][0]) == 0)
            return fmemopen((char *)files[i][1], strlen(files[i][1]), "r");
    return strstr(path, "/sys/fs/cgroup") ? NULL : __real_fopen(path, mode);
}

static void work_must_fit_the_cgroup_with_all_its_ranks(void **state) {
    (void)state;
    spmx_tensor *tensor = NULL;
    assert_fails(spmx_tensor_load(context, "fill:1", MATRIX(1024, 20480), NULL, &tensor),
                 "not enough memory: 160.");
    assert_non_null(strstr(spmx_error_message(), "100.0 MiB"));
    spmx_status status =
        spmx_tensor_load(context, "fill:1", MATRIX(1024, 5120), OPTIONS(tensor, .layout = "_,_"), &tensor);
    assert_int_equal(status, world->size < 3 ? SPMX_OK : SPMX_NO_MEMORY);
    spmx_tensor_release(tensor);

    spmx_function *function = NULL;
    spmx_instance *instance = NULL;
    assert_ok(compile_text("input a: f64[2800, 1]\nb = a * transpose(a)\nc = a - transpose(a)\noutput b, c",
                           &function, NULL, 0));
    assert_fails(spmx_instance_create(function, NULL, &instance), "test.spmx: not enough memory");
    spmx_function_destroy(function);
}

/* The product has 9 million entries. On three ranks or more, each one's part would fit by itself. */
static void so_must_results_whose_size_shows_late(void **state) {
    (void)state;
    program p = open_program("input a: sparse f64[3000, 1] on [x, _]\nb = a @ transpose(a)\noutput b",
                             BINDINGS(SOURCE("a", "fill:1")));
    assert_fails(spmx_instance_run(p.instance), "test.spmx:2: matmul: not enough memory");
    give_argument(p, 0, known_matrix(SPARSE(3000, 1), 0, "x,_"));
    assert_ok(spmx_instance_run(p.instance));
    close_program(p);
}

static void default_threads_keep_to_the_quota(void **state) {
    (void)state;
    omp_set_num_threads(8);
    reopen_context((spmx_context_options){0});
    assert_int_equal(context->options.threads, 1);
}

static uint64_t run_model_with(int64_t largest_message) {
    program p = {0};
    uint64_t digest = 0;
    context->mesh->largest_message = largest_message;
    put_model_files();
    assert_ok(compile_model(&p.function));
    assert_ok(spmx_instance_create(p.function, NULL, &p.instance));
    for (int step = 0; step < 2; step++) {
        assert_ok(spmx_instance_load(p.instance, step, NULL));
        assert_ok(spmx_instance_run(p.instance));
        digest = 31 * digest + hash_results(p);
    }
    close_program(p);
    return digest;
}

static void tiny_messages_give_the_same_bits(void **state) {
    (void)state;
    uint64_t whole = run_model_with(context->mesh->largest_message);
    assert_int_equal(run_model_with(3 * sizeof(double)), whole);
    assert_int_equal(run_model_with(13), whole);
}

static void *run_elsewhere(void *instance) {
    assert_fails(spmx_instance_run(instance), "MPI_THREAD_MULTIPLE");
    return NULL;
}

static void other_threads_are_refused(void **state) {
    (void)state;
    program p = open_program("var n: f64[1, 1]\nupdate n += 1\noutput n", NULL, 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_elsewhere, p.instance), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_ok(spmx_instance_run(p.instance));
    assert_elements(result_of(p, 0), 1);
    close_program(p);
}

int main(void) {
    const struct CMUnitTest tests[] = {test_with_context(work_must_fit_the_cgroup_with_all_its_ranks),
                                       test_with_context(so_must_results_whose_size_shows_late),
                                       test_with_context(default_threads_keep_to_the_quota),
                                       test_with_context(tiny_messages_give_the_same_bits),
                                       test_with_context(other_threads_are_refused)};
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &(int){0});
    int failed = run_on_ranks(tests);
    MPI_Finalize();
    return failed;
}
