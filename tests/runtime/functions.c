#include "tests/runtime/library.h"

static const char layer[] = "const w: f64[k, 3]\n"
                            "input a: f64[batch, k] on [x, _]\n"
                            "var total: f64[1, 3]\n"
                            "y = a @ (w + w) on [x, _]\n"
                            "update total += reduce_sum(y, axis=0, keepdims=true)\n"
                            "output y, total";

/* Compiled for a batch of 5. */
static program start_layer(void) {
    spmx_tensor *w = known_matrix(MATRIX(4, 3), 100, NULL);
    spmx_graph *graph = NULL;
    program p = {0};
    assert_ok(spmx_graph_parse(layer, strlen(layer), "layer.spmx", &graph));
    assert_ok(spmx_compile(context, graph,
                           OPTIONS(compile, .bindings = &(spmx_binding){"w", .tensor = w}, .binding_count = 1,
                                   .dimensions = &(spmx_dimension){"batch", 5}, .dimension_count = 1),
                           &p.function));
    spmx_graph_destroy(graph);
    spmx_tensor_release(w);
    assert_ok(spmx_instance_create(p.function, NULL, &p.instance));
    return p;
}

static double layer_at(const spmx_type *a, int64_t salt, int64_t i, int64_t j) {
    double sum = 0;
    for (int64_t k = 0; k < 4; k++)
        sum += known(a, salt, i, k) * 2 * known(MATRIX(4, 3), 100, k, j);
    return sum;
}

static void assert_layer_gives(program p, int64_t batch, int64_t salt) {
    assert_ok(spmx_instance_run(p.instance));
    assert_int_equal(spmx_tensor_type(result_of(p, 0))->shape[0], batch);
    assert_elements(result_of(p, 0), layer_at(MATRIX(batch, 4), salt, i, j));
}

void ports_are_found_by_name_and_index(void **state) {
    (void)state;
    program p = start_layer();
    const spmx_port *port = NULL;
    int index = 0;
    assert_int_equal(spmx_function_count(p.function, SPMX_ARGUMENT), 1);
    assert_int_equal(spmx_function_count(p.function, SPMX_VARIABLE), 1);
    assert_int_equal(spmx_function_count(p.function, SPMX_RESULT), 2);
    assert_ok(spmx_function_find(p.function, SPMX_RESULT, "total", &index));
    assert_int_equal(index, 1);
    assert_ok(spmx_function_port(p.function, SPMX_ARGUMENT, 0, &port));
    assert_string_equal(port->name, "a");
    assert_string_equal(port->layout, world->size > 1 ? "x,_" : "_,_");
    assert_true(port->type.dtype == SPMX_F64 && port->type.shape[0] == 5 && port->type.shape[1] == 4);
    int64_t before = 0, total = 0;
    assert_ok(spmx_prefix_sum(world, port->extent[0], &before, &total));
    assert_true(port->offset[0] == before && total == 5);

    const char *const unknown[] = {"w", "y", "", NULL};
    for (int n = 0; n < 4; n++)
        assert_int_equal(spmx_function_find(p.function, SPMX_ARGUMENT, unknown[n], &index), SPMX_NOT_FOUND);
    assert_int_equal(spmx_function_port(p.function, SPMX_RESULT, 2, &port), SPMX_NOT_FOUND);
    assert_int_equal(spmx_function_port(p.function, SPMX_RESULT, -1, &port), SPMX_NOT_FOUND);
    close_program(p);
}

void spmx_owns_the_buffers(void **state) {
    (void)state;
    program p = start_layer();
    const spmx_block *buffer = NULL;
    assert_fails(spmx_instance_run(p.instance), "layer.spmx:2: a:");
    assert_ok(spmx_instance_buffer(p.instance, 0, &buffer));
    assert_int_equal((uintptr_t)buffer->values % 64, 0);
    for (int run = 0; run < 3; run++) {
        fill_known(buffer, run);
        assert_layer_gives(p, 5, run);
    }
    spmx_tensor *kept = NULL;
    assert_ok(spmx_tensor_copy(result_of(p, 0), NULL, &kept));
    fill_known(buffer, 9);
    assert_layer_gives(p, 5, 9);
    close_program(p);
    assert_elements(kept, layer_at(MATRIX(5, 4), 2, i, j));
    spmx_tensor_release(kept);
}

void caller_owns_the_buffers(void **state) {
    (void)state;
    program p = open_program("input a: f64[5, 4] on [x, _]\nb = relu(a) + 1\noutput a, b", NULL, 0);
    const spmx_port *port = NULL;
    double values[20];
    spmx_tensor *wrapped = NULL;
    assert_ok(spmx_function_port(p.function, SPMX_ARGUMENT, 0, &port));
    assert_ok(spmx_tensor_from_dense(context, &port->type, port->extent[0] * 4, values,
                                     OPTIONS(tensor, .layout = port->layout, .wrap = true), &wrapped));
    assert_ok(spmx_instance_set(p.instance, 0, wrapped));
    for (int run = 0; run < 3; run++) {
        fill_known(spmx_tensor_block(wrapped), run);
        assert_ok(spmx_instance_run(p.instance));
        assert_ptr_equal(spmx_tensor_block(result_of(p, 0))->values, values);
        assert_elements(wrapped, known(&port->type, run, i, j));
        assert_elements(result_of(p, 1), known(&port->type, run, i, j) + 1);
    }
    spmx_tensor_release(wrapped);
    close_program(p);
}

/* More shapes than an instance keeps plans for, some of them twice. */
void batch_changes_from_run_to_run(void **state) {
    (void)state;
    static const int64_t batches[] = {5, 2, 40, 0, 1, 5, 3, 4, 6, 7, 8, 9, 2, 40, 5};
    static const char *const layouts[] = {"x,_", "x,_", "_,x", "_,_"};
    program p = start_layer();
    double total[3] = {0};
    for (int run = 0; run < 15; run++) {
        const spmx_type *type = MATRIX(batches[run], 4);
        give_argument(p, 0, known_matrix(type, run, layouts[run % 4]));
        assert_layer_gives(p, batches[run], run);
        assert_layout(result_of(p, 0), "x,_");
        for (int64_t e = 0; e < 3 * batches[run]; e++)
            total[e % 3] += layer_at(type, run, e / 3, e % 3);
        assert_elements(result_of(p, 1), total[j]);
    }
    give_argument(p, 0, known_matrix(MATRIX(5, 6), 0, NULL));
    assert_fails(spmx_instance_run(p.instance), "k is 4");
    give_argument(p, 0, known_matrix(SPARSE(5, 4), 0, NULL));
    assert_fails(spmx_instance_run(p.instance), "declared dense");
    give_argument(p, 0, known_matrix(MATRIX(7, 4), 3, NULL));
    assert_layer_gives(p, 7, 3);
    close_program(p);
}

void arena_is_reused_by_lifetime(void **state) {
    (void)state;
    program p = open_program("const w: f64[32, 32] on [_, _]\ninput a: f64[96, 32] on [x, _]\n"
                             "b = (((((((a @ w) @ w) @ w) @ w) @ w) @ w) @ w) @ w\noutput b",
                             BINDINGS(SOURCE("w", "random:"), SOURCE("a", "random:")));
    const spmx_stats *stats = NULL;
    assert_ok(spmx_instance_run(p.instance));
    assert_ok(spmx_instance_stats(p.instance, &stats));
    const spmx_block *b = spmx_tensor_block(result_of(p, 0));
    assert_int_equal((uintptr_t)b->values % 64, 0);
    assert_in_range(stats->arena_bytes, 8 * b->count, 3 * (8 * b->count));
    close_program(p);
}

void failed_run_leaves_the_function_usable(void **state) {
    (void)state;
    program p = open_program("input d: i64[12, 1] on [x, _]\nvar n: f64[1, 1]\n"
                             "r = cast(7 % d, \"f64\") on [_, _]\nupdate n += 1\noutput r, n",
                             NULL, 0);
    const spmx_block *d = NULL;
    const spmx_tensor *result = NULL;
    assert_ok(spmx_instance_buffer(p.instance, 0, &d));
    for (int run = 1; run <= 2; run++) {
        for (int64_t e = 0; e < d->count; e++)
            ((int64_t *)d->values)[e] = is_last_rank() && e == 1 ? 0 : 4;
        assert_fails(spmx_instance_run(p.instance), "test.spmx:3: floormod");
        assert_fails(spmx_instance_result(p.instance, 0, &result), "no run has succeeded");
        ((int64_t *)d->values)[1] = 4;
        assert_ok(spmx_instance_run(p.instance));
        assert_elements(result_of(p, 0), 3);
        assert_elements(result_of(p, 1), run);
    }
    close_program(p);
}

void arguments_that_differ_between_ranks_are_refused(void **state) {
    (void)state;
    if (world->size == 1)
        return;
    program p = start_layer();
    spmx_tensor *usual = known_matrix(MATRIX(5, 4), 0, NULL), *longer = known_matrix(MATRIX(9, 4), 1, NULL);
    if (!is_last_rank())
        assert_ok(spmx_instance_set(p.instance, 0, usual));
    assert_fails(spmx_instance_run(p.instance), "layer.spmx:2: a:");
    assert_ok(spmx_instance_set(p.instance, 0, is_last_rank() ? longer : usual));
    assert_fails(spmx_instance_run(p.instance), "differs between ranks");
    give_argument(p, 0, usual);
    assert_layer_gives(p, 5, 0);
    assert_ok(spmx_instance_set(p.instance, 0, is_last_rank() ? longer : usual));
    assert_fails(spmx_instance_run(p.instance), "differs between ranks");
    give_argument(p, 0, longer);
    assert_layer_gives(p, 9, 1);
    close_program(p);
}

void counters_are_optional(void **state) {
    (void)state;
    program p = start_layer();
    const spmx_counter *counter = NULL;
    assert_fails(spmx_instance_counter(p.instance, 0, &counter), "profile");
    spmx_instance_destroy(p.instance);
    assert_ok(spmx_instance_create(p.function, OPTIONS(instance, .profile = true), &p.instance));
    give_argument(p, 0, known_matrix(MATRIX(5, 4), 0, NULL));
    assert_layer_gives(p, 5, 0);
    assert_layer_gives(p, 5, 0);
    double flops = 0;
    for (int c = 0; spmx_instance_counter(p.instance, c, &counter) == SPMX_OK; c++) {
        assert_int_equal(counter->runs, 2);
        flops += counter->line == 4 ? counter->flops : 0;
    }
    assert_true(flops == 2 * (2 * 4 * (double)spmx_tensor_block(result_of(p, 0))->count));
    close_program(p);
}
