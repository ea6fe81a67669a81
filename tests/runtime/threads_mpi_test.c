/* Instances on the caller's threads. `scripts/test races` runs this under ThreadSanitizer. */
#include "tests/runtime/client.h"

#include <pthread.h>

enum { RUNS = 40 };

static void run_on_two_threads(void *(*work)(void *), void *first, void *second) {
    pthread_t threads[2];
    assert_int_equal(pthread_create(&threads[0], NULL, work, first), 0);
    assert_int_equal(pthread_create(&threads[1], NULL, work, second), 0);
    assert_int_equal(pthread_join(threads[0], NULL), 0);
    assert_int_equal(pthread_join(threads[1], NULL), 0);
}

typedef struct worker {
    program program;
    spmx_tensor *batches[2];
    int64_t salt;
    int64_t seen[RUNS];
} worker;

static void *multiply(void *argument) {
    worker *w = argument;
    for (int run = 0; run < RUNS; run++) {
        const spmx_tensor *a = w->batches[run % 2];
        assert_ok(spmx_instance_set(w->program.instance, 0, w->batches[run % 2]));
        assert_ok(spmx_instance_run(w->program.instance));
        assert_int_equal(spmx_tensor_type(result_of(w->program, 0))->shape[0], spmx_tensor_type(a)->shape[0]);
        assert_elements(result_of(w->program, 0), 6 * (known(spmx_tensor_type(a), w->salt, i, 0) +
                                                       known(spmx_tensor_type(a), w->salt, i, 1)));
    }
    return NULL;
}

/* Each thread also has to plan for a second batch size, from the constants that they share. */
static void instances_of_one_function_run_at_once(void **state) {
    (void)state;
    worker workers[2] = {{.salt = 1}, {.salt = 2}};
    spmx_function *function = NULL;
    reopen_context((spmx_context_options){.threads = 1});
    for (int w = 0; w < 2; w++)
        for (int b = 0; b < 2; b++)
            workers[w].batches[b] = known_matrix(SPARSE(7 + b * (w + 1), 2), workers[w].salt, "x,_");
    assert_ok(compile_text("const w: f64[2, 5] on [x, _]\ninput a: sparse f64[batch, 2]\n"
                           "y = a @ (w + w) on [_, x]\noutput y",
                           &function,
                           BINDINGS(SOURCE("w", "fill:3"), {"a", .tensor = workers[0].batches[0]})));
    for (int w = 0; w < 2; w++)
        assert_ok(spmx_instance_create(function, NULL, &workers[w].program.instance));
    run_on_two_threads(multiply, &workers[0], &workers[1]);
    for (int w = 0; w < 2; w++) {
        spmx_instance_destroy(workers[w].program.instance);
        spmx_tensor_release(workers[w].batches[0]);
        spmx_tensor_release(workers[w].batches[1]);
    }
    spmx_function_destroy(function);
}

static void *update(void *argument) {
    worker *w = argument;
    for (int run = 0; run < RUNS; run++) {
        assert_ok(spmx_instance_run(w->program.instance));
        const spmx_block *a = spmx_tensor_block(result_of(w->program, 0));
        w->seen[run] = (int64_t)element_of(a, a->offset[0], a->offset[1]);
        assert_elements(result_of(w->program, 1), 0);
    }
    return NULL;
}

/* Every run keeps b at twice a, and `gap` would show a run that saw only half of another's updates. */
static void two_threads_update_two_variables_in_opposite_orders(void **state) {
    (void)state;
    spmx_variable *variables[2];
    reopen_context((spmx_context_options){.threads = 1});
    for (int v = 0; v < 2; v++) {
        spmx_tensor *zeros = NULL;
        assert_ok(spmx_tensor_load(context, "fill:0", MATRIX(9, 8),
                                   OPTIONS(tensor, .layout = v ? "_,x" : "x,_"), &zeros));
        assert_ok(spmx_variable_create(zeros, &variables[v]));
        spmx_tensor_release(zeros);
    }
    spmx_binding both[] = {{"a", .variable = variables[0]}, {"b", .variable = variables[1]}};
    worker workers[2] = {{.program = open_program("var a: f64[9, 8]\nvar b: f64[9, 8]\ngap = b - 2 * a\n"
                                                  "update a += 1\nupdate b += 2\noutput a, gap",
                                                  both, 2)},
                         {.program = open_program("var b: f64[9, 8]\nvar a: f64[9, 8]\ngap = b - 2 * a\n"
                                                  "update b += 200\nupdate a += 100\noutput a, gap",
                                                  both, 2)}};
    run_on_two_threads(update, &workers[0], &workers[1]);
    for (int v = 0; v < 2; v++) {
        spmx_tensor *sum = NULL;
        assert_ok(
            spmx_context_compare(context, workers[v].seen, sizeof workers[v].seen, "the order of runs"));
        assert_ok(spmx_variable_read(variables[v], &sum));
        assert_elements(sum, (v + 1) * 101 * RUNS);
        spmx_tensor_release(sum);
        spmx_variable_release(variables[v]);
        close_program(workers[v].program);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_with_context(instances_of_one_function_run_at_once),
        test_with_context(two_threads_update_two_variables_in_opposite_orders)};
    return run_on_ranks(tests);
}
