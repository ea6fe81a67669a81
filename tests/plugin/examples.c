/* The plugins in examples/plugins, which loading.c has loaded. */
#include "runtime/function.h"
#include "tests/plugin/probe.h"

#include <math.h>
#include <pthread.h>

enum { ROUNDS = 24 };

#define FLOATS(sparse, rows, columns) (&(spmx_type){SPMX_F32, sparse, 2, {rows, columns}})

static program start_on_tensors(const char *text, spmx_binding *bindings, int count) {
    program p = open_program(text, bindings, count);
    for (int b = 0; b < count; b++)
        spmx_tensor_release(bindings[b].tensor);
    return p;
}

static const char *random_result_layout(uint64_t *seed) {
    static const char *const layouts[] = {NULL, NULL, "x,_", "_,y", "y,x", "_,_", "y.x,_", "_,x.y"};
    return layouts[random_below(seed, 8)];
}

/* Of x - 60, so that some maxima are negative. */
static double neighbour_max(const spmx_type *adj, int salt, int64_t i, int64_t j) {
    double best = -INFINITY;
    for (int64_t n = 0; n < adj->shape[1]; n++)
        if (known(adj, salt, i, n) != 0)
            best = fmax(best, known(MATRIX(0, 0), salt + 1, n, j) - 60);
    return isinf(best) ? 0 : best;
}

void neighbour_max_is_right_on_every_layout(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        if (round % 8 == 0)
            reopen_on_random_mesh(&seed);
        int64_t rows = random_below(&seed, 12), nodes = random_below(&seed, 12),
                width = random_below(&seed, 6);
        const spmx_type *adj = FLOATS(true, rows, nodes);
        spmx_label text = {""};
        spmx_label_add(&text,
                       "%s adj: sparse f32[m, n]\n%s x: f32[n, k]\n"
                       "y = example.neighbour_max(adj, x - 60)\nwide = cast(y, \"f64\")\noutput wide",
                       round & 1 ? "const" : "input", round & 2 ? "const" : "input");
        spmx_binding bindings[] = {{"adj", .tensor = scattered_matrix(&seed, adj, round)},
                                   {"x", .tensor = NULL},
                                   {"y", .layout = random_result_layout(&seed)}};
        bindings[1].tensor = scattered_matrix(&seed, FLOATS(false, nodes, width), round + 1);
        program p = start_on_tensors(text.text, bindings, 3);
        assert_ok(spmx_instance_run(p.instance));
        assert_elements(result_of(p, 0), neighbour_max(adj, round, i, j));
        close_program(p);
    }
}

static bool uses_expander(program p, const char *name) {
    const spmx_plan *plan = &p.function->plan;
    for (int c = 0; c < plan->choice_count; c++)
        if (strcmp(plan->choices[c].expander, name) == 0)
            return true;
    return false;
}

/* Rows 1, 4 and 7 are empty. A stray entry is in the last row, which only one rank may see. */
static spmx_tensor *diagonal_matrix(uint64_t *seed, bool stray) {
    static const int64_t coords[][2] = {{0, 0}, {2, 2}, {3, 3}, {5, 5}, {6, 6}, {8, 8}, {8, 1}};
    static const float values[] = {1, 3, 4, 6, 7, 9, 100};
    spmx_tensor *tensor = NULL;
    spmx_tensor_options options = {sizeof options, .layout = random_result_layout(seed)};
    assert_ok(spmx_tensor_from_coo(context, FLOATS(true, 9, 9), is_last_rank() ? 6 + stray : 0, coords[0],
                                   values, &options, &tensor));
    return tensor;
}

void diagonal_matmul_takes_only_diagonals(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 6 == 0)
            reopen_on_random_mesh(&seed);
        bool stray = round % 4 == 1, constant = round % 4 != 3;
        spmx_label text = {""};
        spmx_label_add(&text,
                       "%s a: sparse f32[9, 9]\ninput b: f32[9, k]\ny = a @ b\n"
                       "wide = cast(y, \"f64\")\noutput wide",
                       constant ? "const" : "input");
        spmx_binding bindings[] = {{"a", .tensor = diagonal_matrix(&seed, stray)},
                                   {"b", .tensor = NULL},
                                   {"y", .layout = random_result_layout(&seed)}};
        bindings[1].tensor = scattered_matrix(&seed, FLOATS(false, 9, round % 5), 0);
        program p = start_on_tensors(text.text, bindings, 3);
        assert_int_equal(uses_expander(p, "diagonal_matmul"), constant && !stray);
        for (int step = 0; step < 2; step++) {
            assert_ok(spmx_instance_run(p.instance));
            assert_elements(result_of(p, 0),
                            (i % 3 == 1 ? 0 : (i + 1) * DENSE(step)) +
                                (stray && i == 8 ? 100 * known(MATRIX(0, 0), step, 1, j) : 0));
            give_argument(p, !constant, scattered_matrix(&seed, FLOATS(false, 9, 3), 1));
        }
        close_program(p);
    }
}

void momentum_is_right_on_every_layout(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 6 == 0)
            reopen_on_random_mesh(&seed);
        const spmx_type *type = FLOATS(false, round % 7, 5);
        spmx_binding bindings[] = {{.name = "w"}, {.name = "v"}, {.name = "g"}};
        for (int b = 0; b < 3; b++)
            bindings[b].tensor = scattered_matrix(&seed, type, b);
        program p =
            start_on_tensors("var w: f32[m, n]\nvar v: f32[m, n]\ninput g: f32[m, n]\n"
                             "unused = example.momentum(w, v, g, rate=2, momentum=0.5)\n"
                             "old_w = cast(w, \"f64\")\nold_v = cast(v, \"f64\")\noutput old_w, old_v",
                             bindings, 3);
        for (int step = 0; step < 3; step++)
            assert_ok(spmx_instance_run(p.instance));
        assert_elements(result_of(p, 0), DENSE(0) - 1.5 * DENSE(1) - 5 * DENSE(2));
        assert_elements(result_of(p, 1), DENSE(1) / 4 + 1.5 * DENSE(2));
        close_program(p);
    }
    assert_program_fails("input g: f64[6, 4]\nvar w: f32[6, 4]\nf = cast(g, \"f32\")\n"
                         "y = example.momentum(w, f, f, 1)\noutput y",
                         "test.spmx:4: example.momentum: input 1 of (weights, velocity, gradient");
}

enum { STEPS = 40 };

static void *run_steps(void *instance) {
    for (int step = 0; step < STEPS; step++)
        if (spmx_instance_run(instance) != SPMX_OK)
            return instance;
    return NULL;
}

/* Sets both variables to one more than the second, so that a step out of turn would lose a count. */
static spmx_status add_one_to_both(spmx_call *call) {
    const spmx_block *out = spmx_call_output(call);
    for (int64_t e = 0; e < out->count; e++)
        ((double *)out->values)[e] = ((const double *)spmx_call_input(call, 1)->values)[e] + 1;
    SPMX_TRY(spmx_call_lock(call, (int[]){0, 1}, 2));
    SPMX_TRY(spmx_call_assign(call, 0, out, NULL));
    return spmx_call_assign(call, 1, out, NULL);
}

void threads_lock_in_opposite_orders(void **state) {
    (void)state;
    probe = (probe_settings){.kernel = KERNEL(.run = add_one_to_both)};
    static const char text[] = "var p: f64[6, 4] on [x, _]\nvar q: f64[6, 4] on [x, _]\n"
                               "y = test.stateful(p, q)\noutput p, q";
    program programs[2] = {open_program(text, NULL, 0)};
    spmx_variable *p = NULL, *q = NULL;
    assert_ok(spmx_function_variable(programs[0].function, 0, &p));
    assert_ok(spmx_function_variable(programs[0].function, 1, &q));
    programs[1] = open_program(text, BINDINGS({"p", .variable = q}, {"q", .variable = p}));
    pthread_t threads[2];
    for (int t = 0; t < 2; t++)
        assert_int_equal(pthread_create(&threads[t], NULL, run_steps, programs[t].instance), 0);
    for (int t = 0; t < 2; t++) {
        void *failed = NULL;
        pthread_join(threads[t], &failed);
        assert_null(failed);
    }
    for (int t = 0; t < 2; t++) {
        spmx_tensor *count = NULL;
        assert_ok(spmx_variable_read(t ? q : p, &count));
        assert_elements(count, 2 * STEPS);
        spmx_tensor_release(count);
    }
    close_program(programs[0]);
    close_program(programs[1]);
}
