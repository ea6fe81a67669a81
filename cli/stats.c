/* A run's figures: a line on the terminal, and the file of --stats. */
#include "cli/report.h"
#include "cli/run.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

/* The members of --stats that have a time for each step. All but the first come from the profile. */
static const char *const time_names[] = {"step_seconds", "compute_seconds", "exchange_seconds",
                                         "wait_seconds"};
enum { TIME_COUNT = sizeof time_names / sizeof *time_names };

struct spmx_cli_step_times {
    double seconds[TIME_COUNT];
};

static spmx_status make_room(spmx_cli_run_state *run) {
    size_t capacity = 2 * run->step_capacity + 1024;
    spmx_cli_step_times *larger = reallocarray(run->times, capacity, sizeof *larger);
    if (!larger)
        return spmx_fail(SPMX_NO_MEMORY, "not enough memory: --stats needs %zu bytes",
                         capacity * sizeof *larger);
    run->times = larger;
    run->step_capacity = capacity;
    return SPMX_OK;
}

spmx_status spmx_cli_record_step(spmx_cli_run_state *run) {
    const spmx_stats *stats = NULL;
    size_t index = (size_t)(run->step - run->first_step - 1);
    if (index == run->step_capacity)
        SPMX_TRY(spmx_context_agree(run->job->context, make_room(run)));
    SPMX_TRY(spmx_instance_stats(run->instance, &stats));
    run->times[index] = (spmx_cli_step_times){
        {stats->step_seconds, stats->compute_seconds, stats->exchange_seconds, stats->wait_seconds}};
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

/* Gives NULL if memory runs out. */
static json_t *list_texts(const char *const *texts, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        if (json_array_append_new(list, json_string(texts[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    return list;
}

static bool add_times(json_t *all, const spmx_cli_run_state *run) {
    const spmx_cli_options *options = &run->job->options;
    int kinds = options->profile || options->trace ? TIME_COUNT : 1, failures = 0;
    for (int kind = 0; kind < kinds; kind++) {
        json_t *list = json_array();
        for (int64_t i = 0; i < run->step - run->first_step; i++)
            failures |= json_array_append_new(list, json_real(run->times[i].seconds[kind]));
        failures |= json_object_set_new(all, time_names[kind], list);
    }
    return !failures;
}

static bool write_figures(FILE *file, const void *content) {
    const spmx_cli_run_state *run = ((const figures *)content)->run;
    const spmx_stats *stats = ((const figures *)content)->stats;
    int ranks = spmx_context_size(run->job->context), failures = 0;
    json_t *peaks = json_array();
    for (int rank = 0; rank < ranks; rank++)
        failures |= json_array_append_new(peaks, json_integer(stats->peak_rss_bytes[rank]));
    // clang-format off
    json_t *all = json_pack("{ss ss si si so ss sf sf sI sI sI sI so so}",
        "version", spmx_version(),
        "mpi", stats->mpi,
        "ranks", ranks,
        "nodes", stats->nodes,
        "processors", list_texts(stats->processors, ranks),
        "isa", stats->isa,
        "load_seconds", stats->load_seconds,
        "compile_seconds", stats->compile_seconds,
        "first_step", (json_int_t)run->first_step,
        "bytes_exchanged", (json_int_t)stats->bytes_exchanged,
        "most_messages", (json_int_t)stats->most_messages,
        "arena_bytes", (json_int_t)stats->arena_bytes,
        "peak_rss_bytes", peaks,
        "densified", list_texts(stats->densified, stats->densified_count));
    // clang-format on
    errno = ENOMEM;
    bool written = all && !failures && add_times(all, run) &&
                   json_dumpf(all, file, JSON_INDENT(2) | JSON_REAL_PRECISION(9)) == 0 &&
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
