/* spmx_explain: plans the function on real or simulated ranks without running it, and writes the reports that
 * were asked for. */
#include "mesh/simulated.h"
#include "runtime/forecast.h"
#include "runtime/regather.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

typedef struct explaining {
    spmx_context *context;
    const spmx_graph *graph;
    const spmx_compile_options *compiling;
    spmx_explain_options options;
    spmx_regathered gathered; /* for simulated ranks */
} explaining;

static spmx_status write_figures(const spmx_function *function, const spmx_forecast *forecast, FILE *file) {
    int ranks = function->plan.mesh->size, failures = 0;
    json_t *peaks = json_array(), *densified = json_array();
    for (int rank = 0; rank < ranks; rank++)
        failures |= json_array_append_new(peaks, json_integer(forecast->ranks[rank].peak));
    for (int i = 0; i < function->densified_count; i++)
        failures |= json_array_append_new(densified, json_string(function->densified[i]));
    // clang-format off
    json_t *all = json_pack("{si sI sI sb so sb so}",
        "ranks", ranks,
        "bytes_exchanged", (json_int_t)forecast->bytes_exchanged,
        "most_messages", (json_int_t)forecast->most_messages,
        "estimate", forecast->basis != SPMX_FROM_CONSTANTS,
        "peak_bytes", peaks,
        "peak_is_floor", forecast->ranks->floor,
        "densified", densified);
    // clang-format on
    bool written = all && !failures && json_dumpf(all, file, JSON_INDENT(2)) == 0 && fputc('\n', file) != EOF;
    json_decref(all);
    return written ? SPMX_OK : spmx_fail(SPMX_IO_ERROR, "cannot write the figures: %s", strerror(errno));
}

static spmx_status sketch(spmx_context *context, const explaining *x, spmx_function **function) {
    if (!x->options.ranks)
        return spmx_sketch(context, x->graph, x->compiling, function);
    spmx_regathered own = {0};
    spmx_status status = spmx_regather_deal(context, x->graph, &x->gathered, &own);
    if (status == SPMX_OK)
        status = spmx_sketch(context, x->graph, &own.options, function);
    spmx_regathered_release(&own);
    return status;
}

static spmx_status explain_on(spmx_context *context, const explaining *x) {
    spmx_memory_counter counter = {0}, *outer = spmx_memory_counter_switch(&counter);
    spmx_function *function = NULL;
    spmx_forecast forecast;
    spmx_status status = sketch(context, x, &function);
    if (status == SPMX_OK)
        status = spmx_agree(context->mesh, spmx_forecast_make(function, &counter, &forecast));
    if (status == SPMX_OK && context->mesh->rank == 0) {
        if (x->options.text)
            spmx_forecast_describe(function, &forecast, x->options.text);
        if (x->options.dot)
            spmx_forecast_draw(function, &forecast, x->options.dot);
        if (x->options.json)
            status = write_figures(function, &forecast, x->options.json);
    }
    spmx_function_destroy(function);
    spmx_memory_counter_switch(outer);
    return status;
}

static spmx_status explain_as_rank(void *job, spmx_mesh *mesh) {
    const explaining *x = job;
    spmx_context context = {.mesh = mesh,
                            .kernels = x->context->kernels,
                            .options = {.mesh = x->options.mesh, .threads = 1},
                            .concurrent = x->context->concurrent,
                            .creator = pthread_self()};
    mesh->context = &context;
    if (x->options.mesh)
        SPMX_TRY(spmx_mesh_shape(mesh, x->options.mesh));
    spmx_status status = explain_on(&context, x);
    spmx_catalogs_release(&context.catalogs);
    return status;
}

static spmx_status explain(explaining *x, const spmx_explain_options *options) {
    SPMX_TRY(spmx_read_options(&x->options, sizeof x->options, options));
    if (x->options.ranks < 0)
        return spmx_fail(SPMX_INVALID, "there cannot be %d ranks", x->options.ranks);
    if (x->options.mesh && !x->options.ranks)
        return spmx_fail(SPMX_INVALID, "a mesh to explain for needs a number of ranks");
    SPMX_TRY(spmx_check_same(x->context->mesh, (uint64_t)x->options.ranks, "the number of ranks to explain"));
    if (!x->options.ranks)
        return explain_on(x->context, x);
    SPMX_TRY(spmx_regather(x->context, x->compiling, &x->gathered));
    return x->context->mesh->rank == 0 ? spmx_mesh_simulate(x->options.ranks, explain_as_rank, x) : SPMX_OK;
}

spmx_status spmx_explain(spmx_context *context, const spmx_graph *graph,
                         const spmx_compile_options *compiling, const spmx_explain_options *options) {
    SPMX_REQUIRE(context);
    SPMX_TRY(spmx_context_enter(context->mesh, "explaining"));
    explaining x = {.context = context, .graph = graph, .compiling = compiling};
    spmx_status status = explain(&x, options);
    spmx_regathered_release(&x.gathered);
    return spmx_conclude(context->mesh, status);
}
