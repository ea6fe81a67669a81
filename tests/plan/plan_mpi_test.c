/* What plans look like: rewrites, memory, layouts and updates. */
#include "tests/support/program.h"

#include <stdio.h>

enum { KIB = 1024 };

static spmx_context *context;

static int open_rows(void **state) {
    (void)state;
    context = context_on_mesh("x=*");
    return 0;
}

static int close_rows(void **state) {
    (void)state;
    spmx_context_destroy(context);
    return 0;
}

#define assert_steps(text, name, count) assert_int_equal(steps_of(text, name), count)

static int steps_of(const char *text, const char *name) {
    program p = run_program(context, text);
    int count = count_steps(&p, name);
    end_program(&p);
    return count;
}

static int64_t bytes_of(const char *text) {
    program p = run_program(context, text);
    int64_t bytes = bytes_exchanged(&p);
    end_program(&p);
    return bytes;
}

/* Without the bytes of the agreement that ends every step. */
static int64_t moved_by(const char *text) {
    return bytes_of(text) - bytes_of("input a: f32[1]\noutput a");
}

static void dead_code_is_dropped(void **state) {
    (void)state;
    assert_steps("input a: i32[4, 4]\nunused = a @ a % (a - a)\ny = -a\noutput y", NULL, 1);
}

static void constants_are_computed_once(void **state) {
    (void)state;
    assert_steps("const a: f32[4, 4]\ninput b: f32[4, 4]\ny = softmax(a @ a) * exp(a) + b\noutput y", NULL,
                 1);
    assert_steps("input a: f32[4, 4]\ninput b: f32[4, 4]\ny = softmax(a @ a) * exp(a) + b\noutput y", NULL,
                 3);
    program p = run_program(context, "const a: f32[4]\ninput b: f32[4]\ny = exp(a) * 2 + b\noutput y");
    assert_int_equal(p.function->plan.order[0]->input_count, 2);
    end_program(&p);
}

static void common_subexpressions_are_merged(void **state) {
    (void)state;
    assert_steps("input a: f32[4, 4]\ny = softmax(a @ a) + softmax(a @ a, axis=-1)\noutput y", NULL, 3);
    assert_steps("input a: f32[4, 4]\ny = softmax(a @ a) + softmax(a @ a, axis=0)\noutput y", NULL, 4);
}

static void transposes_become_flags(void **state) {
    (void)state;
    assert_steps("input a: f32[3, 4]\ninput b: f32[5, 3]\ny = transpose(a) @ transpose(b)\noutput y", NULL,
                 1);
    assert_steps("input a: f32[2, 3, 4]\ny = a @ transpose(a, [0, 2, 1])\noutput y", NULL, 1);
    assert_steps("input a: f32[3, 3, 3]\ny = a @ transpose(a, [1, 0, 2])\noutput y", "rearrange", 1);
    program p =
        run_program(context, "input a: sparse f32[9, 8]\ninput b: f32[9, 2]\ny = transpose(a) @ b\noutput y");
    assert_int_equal(p.function->plan.choice_count, 1);
    assert_true(spmx_node_attribute(p.function->plan.choices[0].node, "transpose_a")->integer);
    end_program(&p);
}

static void elementwise_ops_fuse(void **state) {
    (void)state;
    assert_steps("input a: f32[9]\ninput b: f32[9]\ny = cast(exp(a) * (b - 1) + relu(-b), \"f16\")\noutput y",
                 NULL, 1);
    assert_steps("input a: f32[9]\nh = exp(a)\ny = h + 1\noutput h, y", NULL, 2);
    assert_steps("input a: f32[9, 9]\ninput row: f32[9]\ny = a + exp(row)\noutput y", NULL, 2);
    assert_steps("input a: f32[4, 4]\ninput bias: f32[4]\ny = sigmoid(a @ a + bias)\noutput y", NULL, 1);
    assert_steps("input a: f32[4, 4]\nh = a @ a\ny = relu(h)\noutput h, y", "product", 1);
    assert_steps(
        "const a: sparse f32[8, 8] on [_, _]\ninput b: f32[8, 4] on [_, _]\ny = relu(a @ b + 1)\noutput y",
        "map", 0);
}

static void bags_are_written_into_a_concat(void **state) {
    (void)state;
    program p =
        run_program(context, "const t: f32[4, 6]\ninput ids: i64[8, 3]\ninput one: i64[8]\n"
                             "input d: f32[8, 2]\nkept = embedding_bag(t, ids, combiner=\"max\")\n"
                             "y = concat(d, embedding_bag(t, ids), kept, embedding_lookup(t, one), axis=1)\n"
                             "output y, kept");
    const spmx_step *concat = p.function->plan.results[0]->maker;
    for (int i = 0; i < 4; i++)
        assert_ptr_equal(concat->inputs[i]->home, i % 2 ? concat->output : NULL);
    end_program(&p);
}

static int64_t arena_of(const char *op, int length) {
    char text[4096] = "input h0: f32[128, 128] on [_, _]\n";
    for (int i = 1; i <= length; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "h%d = %s(h%d) on [_, _]\n", i, op, i - 1);
    snprintf(text + strlen(text), sizeof text - strlen(text), "output h%d", length);
    program p = run_program(context, text);
    int64_t bytes = p.function->plan.arena_bytes, in_use = spmx_memory_in_use();
    assert_ok(spmx_instance_run(p.instance));
    assert_int_equal(spmx_memory_in_use(), in_use);
    end_program(&p);
    return bytes;
}

static void the_arena_is_reused(void **state) {
    (void)state;
    assert_int_equal(arena_of("softmax", 20), 64 * KIB);
    assert_int_equal(arena_of("transpose", 20), 128 * KIB);
}

static bool is_replicated(const program *p, int statement) {
    return !spmx_layout_axes(&p->function->plan.declared[statement]->layout);
}

static void small_operands_are_replicated_and_large_ones_are_not(void **state) {
    (void)state;
    const char *layers = "input rows: f32[8192, 64]\ninput w: f32[64, 64]\nconst bias: f32[64]\n"
                         "y = softmax(relu(rows @ w + bias) @ w)\noutput y";
    const char *wide = "input few: f32[4, 512]\ninput w: f32[512, 1024]\ny = relu(few @ w)\noutput y";
    program p = run_program(context, layers);
    assert_true(is_replicated(&p, 0) == (world->size == 1) && is_replicated(&p, 1) && is_replicated(&p, 2));
    end_program(&p);
    p = run_program(context, wide);
    assert_true(is_replicated(&p, 1) == (world->size == 1));
    end_program(&p);
    assert_int_equal(moved_by(layers), 0);
    assert_int_equal(moved_by(wide), 0);
}

static void only_what_must_move_does(void **state) {
    (void)state;
    const int64_t ranks = world->size, tensor = (int64_t)600 * 600 * 4,
                  crossing = tensor / ranks * (ranks - 1);
    static const struct {
        const char *text;
        int tensors; /* that cross from rows to columns */
    } cases[] = {{"turned = r on [_, x]\ny = turned on [x, _]", 0},
                 {"y = transpose(r) + c", 0},
                 {"y = reshape(r, [1200, 300])", 0},
                 {"y = concat(r, slice(r, 1, 5, 50), axis=1)", 0},
                 {"y = r + c on [_, x]", 1},
                 {"y = softmax(c + r)", 1},
                 {"y = cast(cast(r + c, \"i32\") % 7, \"f32\") on [_, x]", 1},
                 {"y = c @ r - c", 0 /* and a sum */}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[512];
        snprintf(text, sizeof text,
                 "input r: f32[600, 600] on [x, _]\ninput c: f32[600, 600] on [_, x]\n%s\noutput y",
                 cases[i].text);
        int64_t least = strchr(cases[i].text, '@') ? tensor * (ranks - 1) : cases[i].tensors * crossing;
        int64_t moved = moved_by(text);
        if (moved != least)
            fail_msg("%s moves %" PRId64 " bytes, not %" PRId64, cases[i].text, moved, least);
    }
    assert_true(moved_by("input r: f32[600, 600] on [x, _]\ny = softmax(r, axis=0)\nz = argmax(r, axis=0)\n"
                         "output y, z") <= 40 * 600 * (ranks - 1) * ranks);
}

static void assert_all(const program *p, int result, int64_t value) {
    const spmx_block *block = spmx_tensor_block(program_result(p, result));
    for (int64_t i = 0; i < block->count; i++)
        assert_int_equal(spmx_load_integer(block->dtype, block->values, i), value);
}

/* The fourth step divides by zero, after its other updates have been worked out. */
static void updates_take_effect_together_or_not_at_all(void **state) {
    (void)state;
    program p;
    assert_ok(start_program(
        context,
        "var a: i64[6, 6] on [x, _]\nvar b: i64[6, 6] on [_, x]\nvar n: i64[]\n"
        "old = reshape(a, [36])\nupdate a = transpose(b)\nupdate b += a + 1 + 0 * (1 % (3 - n))\n"
        "update n += 1\noutput a, b, old",
        NULL, &p));
    static const int64_t expected[][3] = {{0, 1, 0}, {1, 2, 0}, {2, 4, 1}};
    for (int step = 0; step < 3; step++) {
        assert_ok(spmx_instance_run(p.instance));
        for (int result = 0; result < 3; result++)
            assert_all(&p, result, expected[step][result]);
    }
    assert_fails(spmx_instance_run(p.instance), "test.spmx:6: floormod");
    for (int v = 0; v < 3; v++) {
        spmx_tensor *value = NULL;
        assert_ok(spmx_variable_read(p.function->variables[v], &value));
        for (int64_t i = 0; i < value->block.count; i++)
            assert_int_equal(((const int64_t *)value->block.values)[i], v < 2 ? expected[2][v] : 3);
        spmx_tensor_release(value);
    }
    end_program(&p);
}

static void bad_calls_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"a + v", "f32[2, 3] and f32[4] do not broadcast"},
                                           {"a + i", "differ in dtype"},
                                           {"i / i", "needs f32 or f64, not i32"},
                                           {"-cast(a, \"f16\")", "cast it first"},
                                           {"cast(a, \"float\")", "no dtype 'float'"},
                                           {"a @ a", "inner sizes 3 and 2 differ"},
                                           {"v @ 2", "rank 1 to 5"},
                                           {"add_n(a, v)", "differ in shape"},
                                           {"concat(a, v)", "may differ only along axis 0"},
                                           {"concat(a, a, axis=2)", "axis 2 is out of range"},
                                           {"reduce_sum(a, axis=[1, -1])", "named twice"},
                                           {"argmax(slice(a, 1, 0, 0))", "is empty"},
                                           {"transpose(a, [0])", "each of the 2 axes"},
                                           {"reshape(a, [4, -1])", "6 elements"},
                                           {"reshape(a, [-1, -1])", "one -1"},
                                           {"einsum(\"ij\", a)", "and for the output"},
                                           {"einsum(\"i2->i\", a)", "must be letters"},
                                           {"einsum(\"...,...->...\", a, v)", "... stands for both 3 and 4"},
                                           {"einsum(\"ij,j->i\", a, v)", "j stands for both 3 and 4"},
                                           {"einsum(\"ii->i\", a)", "i stands for both 2 and 3"},
                                           {"einsum(\"i->i\", a)", "a letter for each dimension"},
                                           {"einsum(\"ij->k\", a)", "though no operand does"},
                                           {"a * (1 / 0)", "division by zero"},
                                           {"i * (9223372036854775807 + 1)", "overflow"},
                                           {"cast(i - 300, \"i8\")", "i8 cannot hold -"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[256];
        program p;
        snprintf(text, sizeof text,
                 "input a: f32[2, 3]\ninput v: f32[4]\ninput i: i32[2, 3]\ny = %s\noutput y", cases[i][0]);
        spmx_status status = start_program(context, text, NULL, &p);
        assert_fails(status == SPMX_OK ? spmx_instance_run(p.instance) : status, cases[i][1]);
        assert_non_null(strstr(spmx_error_message(), "test.spmx:4"));
        end_program(&p);
    }
}

static void numbers_are_worked_out_as_in_python(void **state) {
    (void)state;
    program p = run_program(
        context, "var z: i64[3]\na = z + -7 % 3\nb = z + 7 / 2 * 4\nc = z + maximum(sqrt(81), 7.5 % -2)\n"
                 "d = z + (9007199254740993 - 1 + 1)\noutput a, b, c, d");
    static const int64_t expected[] = {2, 14, 9, 9007199254740993};
    for (int result = 0; result < 4; result++)
        assert_all(&p, result, expected[result]);
    end_program(&p);
}

#define test_on_rows(test) cmocka_unit_test_setup_teardown(test, open_rows, close_rows)

int main(void) {
    const struct CMUnitTest plans[] = {test_on_rows(dead_code_is_dropped),
                                       test_on_rows(constants_are_computed_once),
                                       test_on_rows(common_subexpressions_are_merged),
                                       test_on_rows(transposes_become_flags),
                                       test_on_rows(elementwise_ops_fuse),
                                       test_on_rows(bags_are_written_into_a_concat),
                                       test_on_rows(the_arena_is_reused),
                                       test_on_rows(small_operands_are_replicated_and_large_ones_are_not),
                                       test_on_rows(only_what_must_move_does),
                                       test_on_rows(updates_take_effect_together_or_not_at_all),
                                       test_on_rows(bad_calls_are_refused),
                                       test_on_rows(numbers_are_worked_out_as_in_python)};
    return run_on_ranks(plans);
}
