/* spmx run. */
#include "cli/run.h"

#include "cli/process.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "cli/watchdog.h"

#include <inttypes.h>
#include <stdlib.h>

/* Makes every check that it can before the sources are loaded, since loading may take long. */
static spmx_status prepare(spmx_cli_run_state *run) {
    spmx_cli_job *job = run->job;
    spmx_graph *graph = NULL;
    spmx_status status = spmx_cli_read_program(job, &graph);
    if (status == SPMX_OK)
        status = spmx_cli_check_outputs(run);
    if (status == SPMX_OK)
        status = spmx_cli_check_reports(job);
    if (status == SPMX_OK)
        status = spmx_cli_compile(job, graph, &run->function);
    spmx_graph_destroy(graph);
    SPMX_TRY(status);
    SPMX_TRY(spmx_cli_find_scalars(run));
    SPMX_TRY(spmx_cli_resume(run));
    SPMX_TRY(spmx_cli_check_log(run));
    SPMX_TRY(spmx_cli_check_outputs(run));
    spmx_instance_options options = {.struct_size = sizeof options,
                                     .profile = job->options.profile,
                                     .trace = job->options.trace != NULL,
                                     .stop = &spmx_cli_warned,
                                     .never_set = true};
    SPMX_TRY(spmx_instance_create(run->function, &options, &run->instance));
    return spmx_instance_set_step(run->instance, run->step);
}

static bool any_per_step(const spmx_cli_pairs *pairs) {
    for (int i = 0; i < pairs->count; i++)
        if (spmx_cli_is_per_step(pairs->items[i].text))
            return true;
    return false;
}

/* Says which step failed, where there is more than one. A failed step changes no variable, so the steps
 * before a bad batch are saved. */
static spmx_status at_step(spmx_cli_run_state *run, spmx_status status) {
    if (status == SPMX_OK || run->job->options.steps == 1)
        return status;
    spmx_fail(status, "%s (in step %" PRId64 ")", spmx_error_message(), run->step);
    return run->job->options.batch.count && run->step > run->first_step ? spmx_cli_rescue(run, status)
                                                                        : status;
}

static int64_t find_end_step(const spmx_cli_run_state *run) {
    const spmx_cli_options *options = &run->job->options;
    int64_t end = options->steps == SPMX_CLI_ALL_STEPS ? INT64_MAX : options->steps;
    int64_t batches = spmx_function_batches(run->function);
    return batches && options->epochs <= end / batches ? options->epochs * batches : end;
}

/* After a step: its figures, its files, and whether it was the last. */
static spmx_status end_step(spmx_cli_run_state *run, bool saves) {
    const spmx_cli_options *options = &run->job->options;
    if (options->stats)
        SPMX_TRY(spmx_cli_record_step(run));
    if (saves)
        SPMX_TRY(spmx_cli_save_step(run));
    if (options->until || options->log) {
        spmx_status status = spmx_cli_read_scalars(run);
        status = spmx_context_agree(run->job->context, status == SPMX_OK ? spmx_cli_log_step(run) : status);
        if (status != SPMX_OK)
            return spmx_cli_rescue(run, status);
        SPMX_TRY(spmx_cli_check_until(run));
    }
    spmx_cli_show_step(run);
    run->interrupted =
        spmx_instance_should_stop(run->instance) && run->step != run->end_step && !run->converged;
    return SPMX_OK;
}

static spmx_status take_steps(spmx_cli_run_state *run) {
    const spmx_cli_options *options = &run->job->options;
    bool all = options->steps == SPMX_CLI_ALL_STEPS, found = true;
    bool loads = options->batch.count || any_per_step(&options->sources),
         saves = any_per_step(&options->outputs);
    bool while_found = all && options->steps_given && (loads || !options->until);
    run->end_step = find_end_step(run);
    run->start_time = spmx_cli_now();
    while (run->step < run->end_step && !run->interrupted && !run->converged) {
        spmx_cli_note_activity("a step of", options->operands[0]);
        if (loads || while_found)
            SPMX_TRY(at_step(run, spmx_instance_load(run->instance, run->step, while_found ? &found : NULL)));
        if (!found)
            break;
        if (run->checkpoint && run->step == run->first_step) /* A job that takes no step only reads. */
            SPMX_TRY(spmx_checkpoint_lock(run->checkpoint));
        SPMX_TRY(spmx_cli_save_checkpoint(run, false));
        SPMX_TRY(at_step(run, spmx_instance_run(run->instance)));
        run->step++;
        SPMX_TRY(end_step(run, saves));
    }
    spmx_cli_clear_progress();
    return SPMX_OK;
}

static spmx_status write_trace(spmx_cli_run_state *run) {
    const char *path = run->job->options.trace;
    spmx_cli_text text = {0};
    spmx_status status = spmx_cli_open_text(run->job, path, &text);
    if (status == SPMX_OK)
        status = spmx_instance_write_trace(run->instance, text.stream);
    if (status == SPMX_OK)
        status = spmx_cli_write_text(run->job, path, &text);
    spmx_cli_close_text(&text);
    return status;
}

static spmx_status print_results(spmx_cli_run_state *run) {
    bool summarised = false;
    spmx_cli_note_activity("writing to standard output", "");
    SPMX_TRY(spmx_cli_summarise(run, &summarised));
    if (summarised)
        SPMX_TRY(spmx_cli_print_stats(run));
    if (run->job->options.profile)
        SPMX_TRY(spmx_instance_write_profile(run->instance, stdout));
    return spmx_context_agree(run->job->context, spmx_cli_flush_output());
}

/* Reports are drafted before the outputs replace older files, so that they cannot fail the run after that. */
static spmx_status deliver(spmx_cli_run_state *run) {
    SPMX_TRY(print_results(run));
    if (run->job->options.trace)
        SPMX_TRY(write_trace(run));
    SPMX_TRY(spmx_cli_write_stats(run));
    return spmx_cli_save_last(run);
}

/* The last checkpoint is saved after the outputs: a job that is killed in between then still has a step to
 * take when it is run again, and so writes them. After SIGUSR1 the checkpoint comes first, since steps are
 * left anyway and time is short. --stats is written a second time at the end, because saving may have raised
 * the peak memory. */
static spmx_status work(spmx_cli_run_state *run) {
    SPMX_TRY(prepare(run));
    SPMX_TRY(take_steps(run));
    if (run->interrupted)
        SPMX_TRY(spmx_cli_save_checkpoint(run, true));
    spmx_cli_warn_of_steps(run);
    spmx_status status = deliver(run);
    if (status != SPMX_OK)
        return spmx_cli_rescue(run, status);
    SPMX_TRY(spmx_cli_save_checkpoint(run, true));
    return spmx_cli_write_stats(run);
}

spmx_status spmx_cli_run(spmx_cli_job *job) {
    spmx_cli_run_state run = {.job = job};
    spmx_status status = work(&run);
    spmx_checkpoint_close(run.checkpoint);
    spmx_instance_destroy(run.instance);
    spmx_function_destroy(run.function);
    free(run.times);
    free(run.scalars);
    if (run.log)
        fclose(run.log);
    return status;
}
