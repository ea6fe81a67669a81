/* The memory of values whose size depends on the data. */
#include "plan/step.h"
#include "runtime/instance.h"
#include "tests/support/program.h"

#include <stdio.h>

/* What the runs of a chain hold, where each link makes the next `v` from the last. All of them equal `v0`. */
static int64_t held_by_chain(spmx_context *context, const char *link, int length) {
    char text[8192] =
        "input v0: sparse f64[301, 301]\ninput w: sparse f64[301, 301]\nconst p: sparse f64[301, 301]\n";
    for (int i = 1; i <= length; i++) {
        snprintf(text + strlen(text), sizeof text - strlen(text), "v%d = ", i);
        for (const char *c = link; *c; c++)
            snprintf(text + strlen(text), sizeof text - strlen(text), *c == '$' ? "v%d" : "%c",
                     *c == '$' ? i - 1 : *c);
        snprintf(text + strlen(text), sizeof text - strlen(text), "\n");
    }
    snprintf(text + strlen(text), sizeof text - strlen(text),
             "d = v%d - v0\nerror = reduce_sum(d * d) on []\noutput error", length);
    const spmx_binding bindings[] = {{"v0", .source = "random:density=0.2"},
                                     {"w", .source = "random:density=0.1,seed=5"},
                                     {"p", .source = "random:density=0.01,seed=6"}};
    program p;
    assert_ok(
        start_program(context, text, &(spmx_compile_options){.bindings = bindings, .binding_count = 3}, &p));
    int64_t before = spmx_memory_in_use(), held = 0;
    for (int run = 0; run < 3; run++) {
        assert_ok(spmx_instance_run(p.instance));
        held = run ? held : spmx_memory_in_use() - before;
        assert_int_equal(spmx_memory_in_use() - before, held);
        assert_true(*(const double *)program_result(&p, 0)->block.values < 1e-18);
    }
    end_program(&p);
    return held;
}

static void a_long_chain_holds_no_more_than_a_short_one(void **state) {
    (void)state;
    static const char *const links[] = {"$ * 0.5 + v0 * 0.5", "($ + w) - w",
                                        "transpose(transpose($) * 2) * 0.5", "$ + zeros_like($ @ p) * v0"};
    spmx_context *context = context_on_mesh("x=*");
    for (size_t i = 0; i < sizeof links / sizeof *links; i++)
        assert_in_range(held_by_chain(context, links[i], 24), 1, 3 * held_by_chain(context, links[i], 4) / 2);
    spmx_context_destroy(context);
}

/* The ghost rows of a changing pattern are completed by such steps. */
static void a_growing_buffer_is_updated_in_place(void **state) {
    (void)state;
    spmx_context *context = context_on_mesh("x=*");
    program p = run_program(context, "input a: sparse f64[40, 40] on [x, _]\ny = a @ a\noutput y");
    const spmx_frame *frame = p.instance->frame;
    int updates = 0;
    for (int at = 0; at < frame->plan->order_count; at++) {
        const spmx_step *step = frame->plan->order[at];
        if (step->kind->flags & SPMX_UPDATES && step->output->grows) {
            assert_ptr_equal(spmx_frame_block(frame, step->output)->storage,
                             spmx_frame_block(frame, step->inputs[0])->storage);
            updates++;
        }
    }
    assert_true(updates > 0 || world->size == 1);
    end_program(&p);
    spmx_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_long_chain_holds_no_more_than_a_short_one),
                                       cmocka_unit_test(a_growing_buffer_is_updated_in_place)};
    return run_on_ranks(tests);
}
