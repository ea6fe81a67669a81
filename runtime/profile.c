#include "runtime/profile.h"

#include "core/clock.h"
#include "runtime/instance.h"

#include <string.h>

/* A viewer copes with about this many stretches from all ranks together. */
enum { TIMELINE_STRETCHES = 1 << 20, LEAST_STRETCHES = 1 << 10 };
enum { TOTALS_WORDS = sizeof(spmx_totals) / sizeof(int64_t) };

spmx_status spmx_profile_init(spmx_profile *profile, const spmx_graph *graph, int ranks, bool trace) {
    int64_t last = 0;
    for (int e = 0; e < graph->expr_count; e++)
        last = spmx_max(last, graph->exprs[e]->line);
    for (int s = 0; s < graph->statement_count; s++)
        last = spmx_max(last, graph->statements[s].line);
    *profile = (spmx_profile){.line_count = (int)last + 1, .start = spmx_now()};
    SPMX_TRY(SPMX_NEW(profile->lines, profile->line_count));
    if (!trace)
        return SPMX_OK;
    profile->capacity = spmx_max(TIMELINE_STRETCHES / ranks, LEAST_STRETCHES);
    return spmx_allocate(&profile->timeline, profile->capacity, sizeof *profile->timeline);
}

void spmx_profile_release(spmx_profile *profile) {
    if (!profile)
        return;
    spmx_free(profile->lines);
    spmx_free(profile->timeline);
}

double spmx_profile_clock(const spmx_profile *profile) {
    return profile ? spmx_now() : 0;
}

double spmx_profile_start_run(spmx_profile *profile) {
    if (profile)
        memset(profile->last_run, 0, sizeof profile->last_run);
    return spmx_profile_clock(profile);
}

void spmx_profile_record(spmx_profile *profile, spmx_stretch stretch) {
    if (!profile)
        return;
    stretch.end = stretch.end > 0 ? stretch.end : spmx_now();
    if (profile->stretch_count < profile->capacity)
        profile->timeline[profile->stretch_count++] = stretch;
    if (stretch.phase == SPMX_ENCLOSING)
        return;
    spmx_totals *totals = &profile->lines[stretch.line < profile->line_count ? stretch.line : 0];
    int64_t nanoseconds = (int64_t)(1e9 * (stretch.end - stretch.start));
    profile->last_run[stretch.phase] += nanoseconds;
    totals->nanoseconds[stretch.phase] += nanoseconds;
    totals->bytes += stretch.bytes;
    totals->flops += stretch.flops;
    totals->stretches++;
}

spmx_status spmx_profile_last_run(const spmx_profile *profile, spmx_mesh *mesh,
                                  double seconds[SPMX_ENCLOSING]) {
    int64_t sums[SPMX_ENCLOSING] = {0};
    if (profile)
        memcpy(sums, profile->last_run, sizeof sums);
    SPMX_TRY(spmx_reduce(mesh, sums, SPMX_ENCLOSING, SPMX_REDUCE_SUM));
    for (int phase = 0; phase < SPMX_ENCLOSING; phase++)
        seconds[phase] = (double)sums[phase] / 1e9 / mesh->size;
    return SPMX_OK;
}

static void add(spmx_totals *sum, const spmx_totals *more) {
    for (int phase = 0; phase < SPMX_ENCLOSING; phase++)
        sum->nanoseconds[phase] += more->nanoseconds[phase];
    sum->bytes += more->bytes;
    sum->flops += more->flops;
    sum->stretches += more->stretches;
}

/* `sum` is over the ranks, and `most` the largest among them. */
static void print_row(const spmx_instance *instance, const char *line, const char *title,
                      const spmx_totals *sum, const spmx_totals *most, FILE *file) {
    double runs = (double)instance->runs, ranks = instance->mesh->size;
    double slowest = (double)most->nanoseconds[SPMX_COMPUTING];
    spmx_label rate = {""}, imbalance = {""};
    if (slowest > 0 && sum->flops > 0)
        spmx_label_add(&rate, "%.2f", (double)sum->flops / slowest);
    if (slowest > 0)
        spmx_label_add(&imbalance, "%.2f", slowest * ranks / (double)sum->nanoseconds[SPMX_COMPUTING]);
    fprintf(file, "%5s", line);
    for (int phase = 0; phase < SPMX_ENCLOSING; phase++)
        fprintf(file, " %11.3f", (double)sum->nanoseconds[phase] / 1e6 / ranks / runs);
    fprintf(file, " %12.0f %8s %12s  %s\n", (double)sum->bytes / runs, *rate.text ? rate.text : "-",
            *imbalance.text ? imbalance.text : "-", title);
}

static spmx_label title_of(const spmx_function *function, int line) {
    if (line == 0)
        return (spmx_label){"(end of the step)"};
    spmx_label title = spmx_line_title(function->graph, line);
    const char *last = NULL;
    for (const spmx_choice *c = function->plan.choices;
         c < function->plan.choices + function->plan.choice_count; c++)
        if (c->node->line == line && !c->result->constant && spmx_node_name(c->node) != last) {
            spmx_label_add(&title, "%s%s", last ? ", " : ": ", spmx_node_name(c->node));
            last = spmx_node_name(c->node);
        }
    return title;
}

static void print_table(const spmx_instance *instance, const spmx_totals *sums, const spmx_totals *most,
                        FILE *file) {
    int count = instance->profile->line_count, ranks = instance->mesh->size;
    fprintf(file, "Profile of %s: the mean of %" PRId64 " step%s on %d rank%s\n",
            instance->function->graph->file, instance->runs, instance->runs == 1 ? "" : "s", ranks,
            ranks == 1 ? "" : "s");
    fprintf(file, "%5s %11s %11s %11s %12s %8s %12s\n", "line", "compute ms", "exchange ms", "waiting ms",
            "bytes", "GFLOP/s", "slowest/mean");
    for (int row = 1; row <= count; row++) {
        int line = row % count;
        spmx_label number = {""};
        if (line)
            spmx_label_add(&number, "%d", line);
        if (sums[line].stretches)
            print_row(instance, number.text, title_of(instance->function, line).text, &sums[line],
                      &most[line], file);
    }
    if (instance->runs)
        print_row(instance, "all", "", &sums[count], &most[count], file);
}

static spmx_status write_profile(const spmx_instance *instance, spmx_scratch *scratch, FILE *file) {
    const spmx_profile *profile = instance->profile;
    if (!instance->options.profile)
        return spmx_fail(SPMX_INVALID, "the instance was created without the profile option");
    int count = profile->line_count;
    spmx_totals *sums = NULL, *most = NULL;
    SPMX_TRY(spmx_check_same(instance->mesh, (uint64_t)count, "the program's number of lines"));
    SPMX_TRY(SPMX_TAKE(scratch, sums, count + 1));
    SPMX_TRY(SPMX_TAKE(scratch, most, count + 1));
    sums[count] = (spmx_totals){0};
    for (int line = 0; line < count; line++) {
        sums[line] = profile->lines[line];
        add(&sums[count], &sums[line]);
    }
    memcpy(most, sums, (size_t)(count + 1) * sizeof *sums);
    SPMX_TRY(spmx_reduce(instance->mesh, (int64_t *)sums, (count + 1) * TOTALS_WORDS, SPMX_REDUCE_SUM));
    SPMX_TRY(spmx_reduce(instance->mesh, (int64_t *)most, (count + 1) * TOTALS_WORDS, SPMX_REDUCE_MAX));
    if (instance->mesh->rank == 0 && file)
        print_table(instance, sums, most, file);
    return SPMX_OK;
}

spmx_status spmx_instance_write_profile(spmx_instance *instance, FILE *file) {
    SPMX_REQUIRE(instance);
    SPMX_TRY(spmx_context_enter(instance->mesh, "gathering the profile"));
    instance->scratch.used = 0;
    return spmx_conclude(instance->mesh, write_profile(instance, &instance->scratch, file));
}
