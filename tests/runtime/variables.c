#include "tests/runtime/library.h"

static const spmx_type dense = {SPMX_F64, false, 2, {5, 4}}, sparse = {SPMX_F64, true, 2, {5, 4}};

static spmx_variable *known_variable(int64_t salt, const char *layout) {
    spmx_tensor *value = known_matrix(&dense, salt, layout);
    spmx_variable *variable = NULL;
    assert_ok(spmx_variable_create(value, &variable));
    spmx_tensor_release(value);
    return variable;
}

static spmx_tensor *read_variable(spmx_variable *variable) {
    spmx_tensor *snapshot = NULL;
    assert_ok(spmx_variable_read(variable, &snapshot));
    return snapshot;
}

#define assert_holds(variable, expected)                                                                     \
    do {                                                                                                     \
        spmx_tensor *now = read_variable(variable);                                                          \
        assert_elements(now, expected);                                                                      \
        spmx_tensor_release(now);                                                                            \
    } while (0)

/* Reads no further than the address. */
static const void *memory_of(spmx_variable *variable) {
    spmx_tensor *snapshot = read_variable(variable);
    const void *values = spmx_tensor_block(snapshot)->values;
    spmx_tensor_release(snapshot);
    return values;
}

void variables_are_assigned_added_to_and_read(void **state) {
    (void)state;
    spmx_variable *v = known_variable(1, "x,_"), *refused = NULL;
    spmx_tensor *a = known_matrix(&dense, 2, "_,x"), *s = known_matrix(&sparse, 3, NULL);
    spmx_tensor *other = known_matrix(MATRIX(2, 7), 4, "_,x"), *floats = NULL;
    assert_ok(spmx_tensor_load(context, "fill:1", &(spmx_type){SPMX_F32, false, 2, {5, 4}}, NULL, &floats));
    const void *memory = memory_of(v);
    assert_ok(spmx_variable_add(v, a));
    assert_ok(spmx_variable_subtract(v, s));
    assert_ptr_equal(memory_of(v), memory);

    assert_fails(spmx_variable_create(s, &refused), "dense");
    assert_fails(spmx_variable_add(v, other), "cannot add f64[2, 7] to a variable of f64[5, 4]");
    assert_fails(spmx_variable_subtract(v, floats), "cannot subtract f32[5, 4]");
    assert_fails(spmx_variable_assign(v, floats, false), "cannot assign f32[5, 4]");
    assert_fails(spmx_variable_assign(v, other, true), "cannot assign f64[2, 7]");
    assert_holds(v, known(&dense, 1, i, j) + known(&dense, 2, i, j) - known(&sparse, 3, i, j));

    assert_ok(spmx_variable_assign(v, a, true));
    assert_ok(spmx_variable_add(v, a));
    assert_holds(v, 2 * known(&dense, 2, i, j));
    assert_elements(a, known(&dense, 2, i, j));
    assert_ok(spmx_variable_assign(v, other, false));
    assert_holds(v, known(&dense, 4, i, j));
    spmx_tensor *tensors[] = {a, s, other, floats};
    for (int t = 0; t < 4; t++)
        spmx_tensor_release(tensors[t]);
    spmx_variable_release(v);
}

/* Adds 1 to row 3. */
static const char touch_row[] = "var v: f64[5, 4]\ninput ids: i64[1]\ninput rows: f64[1, 4]\n"
                                "update v = scatter_add(v, ids, rows)\noutput v";

void snapshots_outlast_updates(void **state) {
    (void)state;
    spmx_variable *v = known_variable(1, "x,_");
    spmx_tensor *s = known_matrix(&sparse, 3, "_,x"), *first = read_variable(v);
    program p = open_program(
        touch_row, BINDINGS({"v", .variable = v}, SOURCE("ids", "fill:3"), SOURCE("rows", "fill:1")));
    assert_ok(spmx_instance_run(p.instance));
    assert_ok(spmx_variable_add(v, s));
    assert_elements(result_of(p, 0), known(&dense, 1, i, j) + (i == 3));

    spmx_tensor *second = read_variable(v);
    if (!is_last_rank()) /* Ranks need not let go together. */
        spmx_tensor_release(second);
    assert_ok(spmx_instance_run(p.instance));
    if (is_last_rank()) {
        assert_elements(second, known(&dense, 1, i, j) + known(&sparse, 3, i, j) + (i == 3));
        spmx_tensor_release(second);
    }
    const void *memory = memory_of(v);
    assert_ok(spmx_instance_run(p.instance));
    assert_ptr_equal(memory_of(v), memory);
    assert_ok(spmx_variable_subtract(v, s));
    assert_holds(v, known(&dense, 1, i, j) + 3 * (i == 3));
    close_program(p);
    spmx_variable_release(v);
    assert_elements(first, known(&dense, 1, i, j));
    spmx_tensor_release(first);
    spmx_tensor_release(s);
}

void functions_share_variables(void **state) {
    (void)state;
    spmx_tensor *start = known_matrix(&dense, 1, "_,x"), *wider = known_matrix(MATRIX(3, 9), 2, NULL);
    spmx_variable *a = NULL, *b = known_variable(2, "_,_");
    program swap = open_program("var a: f64[n, 4]\nvar b: f64[n, 4]\nupdate a = b\nupdate b = a + 1",
                                BINDINGS({"a", .tensor = start}, {"b", .variable = b}));
    assert_ok(spmx_function_variable(swap.function, 0, &a));
    program reader =
        open_program("var v: f64[n, k] on [x, _]\ny = 2 * v\noutput y", BINDINGS({"v", .variable = a}));
    assert_ok(spmx_instance_run(swap.instance));
    assert_ok(spmx_instance_run(reader.instance));
    assert_elements(result_of(reader, 0), 2 * known(&dense, 2, i, j));
    assert_holds(b, known(&dense, 1, i, j) + 1);
    assert_elements(start, known(&dense, 1, i, j));

    assert_ok(spmx_variable_assign(a, wider, false));
    assert_fails(spmx_instance_run(swap.instance), "4 is declared");
    close_program(swap);
    assert_ok(spmx_instance_run(reader.instance));
    assert_int_equal(spmx_tensor_type(result_of(reader, 0))->shape[1], 9);
    assert_elements(result_of(reader, 0), 2 * known(&dense, 2, i, j));
    close_program(reader);
    spmx_variable_release(b);
    spmx_tensor_release(start);
    spmx_tensor_release(wider);
}

void variables_of_strings_own_their_bytes(void **state) {
    (void)state;
    char word[] = "first";
    spmx_tensor *words = NULL;
    assert_ok(spmx_tensor_from_dense(context, &(spmx_type){SPMX_STR, false, 1, {world->size}}, 1,
                                     &(spmx_string){word, 5}, OPTIONS(tensor, .wrap = false), &words));
    memcpy(word, "later", sizeof word);
    program p = open_program("input s: str[n]\nvar last: str[n] on [_]\nupdate last = s\noutput last",
                             BINDINGS({"s", .tensor = words}));
    spmx_tensor_release(words);
    spmx_variable *last = NULL;
    assert_ok(spmx_instance_run(p.instance));
    assert_ok(spmx_function_variable(p.function, 0, &last));
    spmx_tensor *snapshot = read_variable(last);
    close_program(p);
    const spmx_string *strings = spmx_tensor_block(snapshot)->values;
    for (int r = 0; r < world->size; r++)
        assert_true(strings[r].size == 5 && memcmp(strings[r].bytes, "first", 5) == 0);
    spmx_tensor_release(snapshot);
}

/* The gradient is 1, and id 5 makes a step fail. */
void large_updates_swap_and_only_on_success(void **state) {
    (void)state;
    static const char text[] = "var v: f64[400, 400] on [x, _]\nupdate v = v + 1\n"
                               "y = embedding_lookup(v, 100 * step())\noutput y";
    program p = open_program(text, NULL, 0);
    spmx_variable *v = NULL;
    assert_ok(spmx_function_variable(p.function, 0, &v));
    const void *first = memory_of(v);
    assert_ok(spmx_instance_run(p.instance));
    assert_ptr_not_equal(memory_of(v), first);
    assert_ok(spmx_instance_run(p.instance));
    assert_ptr_equal(memory_of(v), first);

    spmx_tensor *held = read_variable(v);
    assert_ok(spmx_instance_run(p.instance));
    assert_ok(spmx_instance_run(p.instance));
    assert_fails(spmx_instance_run(p.instance), "embedding_lookup");
    assert_elements(held, 2);
    spmx_tensor_release(held);
    spmx_tensor *last = read_variable(v);
    close_program(p);
    assert_elements(last, 4);
    spmx_tensor_release(last);
}

void slots_change_in_place_and_only_on_success(void **state) {
    (void)state;
    static const char text[] = "var v: f64[5, 4] on [x, _]\ny = embedding_lookup(v, step())\n"
                               "minimize reduce_sum(v) with sgd(1, momentum=0.5)\noutput y";
    program p = open_program(text, NULL, 0);
    spmx_variable *v = NULL, *momentum = NULL;
    int index = 0;
    assert_ok(spmx_function_find(p.function, SPMX_VARIABLE, "v.momentum", &index));
    assert_ok(spmx_function_variable(p.function, index, &momentum));
    assert_ok(spmx_function_variable(p.function, 0, &v));
    const void *memory[] = {memory_of(v), memory_of(momentum)};
    assert_ok(spmx_instance_run(p.instance));
    assert_ptr_equal(memory_of(v), memory[0]);
    assert_ptr_equal(memory_of(momentum), memory[1]);

    spmx_tensor *held = read_variable(momentum);
    assert_layout(held, "x,_");
    assert_ok(spmx_instance_set_step(p.instance, 4));
    assert_ok(spmx_instance_run(p.instance));
    assert_fails(spmx_instance_run(p.instance), "embedding_lookup");
    assert_elements(held, 1);
    assert_holds(momentum, 1.5);
    assert_holds(v, -2.5);
    spmx_tensor_release(held);

    program other = open_program(text, BINDINGS({"v", .variable = v}, {"v.momentum", .variable = momentum}));
    assert_ok(spmx_instance_run(other.instance));
    assert_holds(v, -4.25);
    close_program(other);
    close_program(p);
}
