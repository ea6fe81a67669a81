/* A run's figures: a line on the terminal, and the file of --stats. */
#include "cli/report.h"
#include "cli/run.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

static spmx_status make_room(spmx_cli_run_state *run) {
    size_t capacity = 2 * run->step_capacity + 1024;
    double *larger = reallocarray(run->step_seconds, capacity, sizeof *larger);
    if (!larger)
        return spmx_fail(SPMX_NO_MEMORY, "not enough memory: --stats needs %zu bytes",
                         capacity * sizeof *larger);
    run->step_seconds = larger;
    run->step_capacity = capacity;
    return SPMX_OK;
}

spmx_status spmx_cli_record_step(spmx_cli_run_state *run) {
    const spmx_stats *stats = NULL;
    size_t index = (size_t)(run->step - run->first_step - 1);
    if (index == run->step_capacity)
        SPMX_TRY(spmx_context_agree(run->job->context, make_room(run)));
    SPMX_TRY(spmx_instance_stats(run->instance, &stats));
    run->step_seconds[index] = stats->step_seconds;
    return SPMX_OK;
}

static void print_seconds(const char *what, double seconds) {
    if (seconds < 0.9995)
        printf("%s %.3g ms, ", what, 1e3 * seconds);
    else
        printf("%s %.2f s, ", what, seconds);
}

spmx_status spmx_cli_print_stats(spmx_cli_run_state *run) {
    const spmx_stats *stats = NULL;
    int64_t steps = run->step - run->first_step;
    int ranks = spmx_context_size(run->job->context);
    SPMX_TRY(spmx_instance_stats(run->instance, &stats));
    if (!run->job->leads)
        return SPMX_OK;
    printf("%" PRId64 " step%s on %d rank%s (%s): ", steps, steps == 1 ? "" : "s", ranks,
           ranks == 1 ? "" : "s", stats->isa);
    print_seconds("load", stats->load_seconds);
    print_seconds("compile", stats->compile_seconds);
    print_seconds(steps > 1 ? "last step" : "step", stats->step_seconds);
    printf("%" PRId64 " bytes exchanged\n", stats->bytes_exchanged);
    return SPMX_OK;
}

typedef struct figures {
    const spmx_cli_run_state *run;
    const spmx_stats *stats;
} figures;

static bool write_figures(FILE *file, const void *content) {
    const spmx_cli_run_state *run = ((const figures *)content)->run;
    const spmx_stats *stats = ((const figures *)content)->stats;
    int ranks = spmx_context_size(run->job->context), failures = 0;
    json_t *seconds = json_array(), *peaks = json_array(), *densified = json_array();
    for (int64_t i = 0; i < run->step - run->first_step; i++)
        failures |= json_array_append_new(seconds, json_real(run->step_seconds[i]));
    for (int rank = 0; rank < ranks; rank++)
        failures |= json_array_append_new(peaks, json_integer(stats->peak_rss_bytes[rank]));
    for (int i = 0; i < stats->densified_count; i++)
        failures |= json_array_append_new(densified, json_string(stats->densified[i]));
    // clang-format off
    json_t *all = json_pack("{si ss sf sf sI so sI sI so so}",
        "ranks", ranks,
        "isa", stats->isa,
        "load_seconds", stats->load_seconds,
        "compile_seconds", stats->compile_seconds,
        "first_step", (json_int_t)run->first_step,
        "step_seconds", seconds,
        "bytes_exchanged", (json_int_t)stats->bytes_exchanged,
        "arena_bytes", (json_int_t)stats->arena_bytes,
        "peak_rss_bytes", peaks,
        "densified", densified);
    // clang-format on
    errno = ENOMEM;
    bool written = all && !failures && json_dumpf(all, file, JSON_INDENT(2) | JSON_REAL_PRECISION(9)) == 0 &&
                   fputc('\n', file) != EOF;
    json_decref(all);
    return written;
}

spmx_status spmx_cli_write_stats(spmx_cli_run_state *run) {
    figures content = {.run = run};
    if (!run->job->options.stats)
        return SPMX_OK;
    SPMX_TRY(spmx_instance_stats(run->instance, &content.stats));
    return spmx_cli_write_report(run->job, run->job->options.stats, write_figures, &content);
}
