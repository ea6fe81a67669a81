/* A plugin's kernel on the rank's threads. */
#include "tests/plugin/probe.h"

#include <sched.h>
#include <stdatomic.h>

enum { THREADS = 2 };

typedef struct doubling {
    const spmx_block *in, *out;
    atomic_int threads_seen; /* a bit for each */
} doubling;

/* Each task waits until every thread has begun one, so the kernel ends only if it has them all. */
static void double_row(void *context, int64_t row, int thread) {
    doubling *work = context;
    work->threads_seen |= 1 << thread;
    while (work->threads_seen < (1 << THREADS) - 1)
        sched_yield();
    for (int64_t at = row * work->in->extent[1]; at < (row + 1) * work->in->extent[1]; at++)
        ((double *)work->out->values)[at] += 2 * ((const double *)work->in->values)[at];
}

static spmx_status double_rows(spmx_call *call) {
    doubling work = {spmx_call_input(call, 0), spmx_call_output(call), 0};
    assert_int_equal(spmx_call_threads(call), THREADS);
    assert_fails(spmx_call_parallel(call, 1, NULL, NULL), "task is NULL");
    assert_ok(spmx_call_parallel(call, 0, double_row, NULL));
    assert_ok(spmx_call_parallel(call, work.in->extent[0], double_row, &work));
    assert_int_equal(work.threads_seen, (1 << THREADS) - 1);
    return SPMX_OK;
}

void kernels_use_the_threads(void **state) {
    (void)state;
    reopen_context((spmx_context_options){.threads = THREADS});
    probe = (probe_settings){.kernel = KERNEL(.run = double_rows)};
    program p = run_once("input a: f64[400, 300]\ny = test.op(a)\noutput y");
    assert_elements(result_of(p, 0), 2 * known(MATRIX(400, 300), 0, i, j));
    close_program(p);
    assert_fails(spmx_call_parallel(NULL, 1, double_row, NULL), "call is NULL");
    assert_int_equal(spmx_call_threads(NULL), 1);
}
