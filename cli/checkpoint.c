/* --checkpoint and --checkpoint-every. */
#include "cli/run.h"
#include "cli/terminal.h"

#include <inttypes.h>
#include <unistd.h>

spmx_status spmx_cli_resume(spmx_cli_run_state *run) {
    const spmx_cli_options *options = &run->job->options;
    const spmx_port *port = NULL;
    if (!options->checkpoint)
        return SPMX_OK;
    SPMX_TRY(spmx_checkpoint_open(run->job->context, options->checkpoint, &run->checkpoint));
    for (int i = 0; spmx_function_port(run->function, SPMX_VARIABLE, i, &port) == SPMX_OK; i++) {
        spmx_variable *variable = NULL;
        SPMX_TRY(spmx_function_variable(run->function, i, &variable));
        SPMX_TRY(spmx_checkpoint_track(run->checkpoint, port->name, variable));
    }
    SPMX_TRY(spmx_checkpoint_resume(run->checkpoint, &run->first_step));
    run->step = run->saved_step = run->first_step;
    return SPMX_OK;
}

spmx_status spmx_cli_save_checkpoint(spmx_cli_run_state *run, bool at_end) {
    int64_t every = run->job->options.checkpoint_every;
    if (!run->checkpoint || run->step == run->saved_step || !(at_end || (every && run->step % every == 0)))
        return SPMX_OK;
    if (run->log) /* The rows of the saved steps must outlast a crash too. A pipe refuses this. */
        fdatasync(fileno(run->log));
    SPMX_TRY(spmx_checkpoint_save(run->checkpoint, run->step));
    run->saved_step = run->step;
    return SPMX_OK;
}

spmx_status spmx_cli_rescue(spmx_cli_run_state *run, spmx_status status) {
    char cause[SPMX_CLI_MESSAGE_SIZE];
    if (!run->checkpoint)
        return status;
    snprintf(cause, sizeof cause, "%s", spmx_error_message());
    if (spmx_cli_save_checkpoint(run, true) != SPMX_OK)
        return spmx_fail(status, "%s; %s", cause, spmx_error_message());
    return spmx_fail(status, "%s; checkpoint %s holds step %" PRId64, cause, run->job->options.checkpoint,
                     run->step);
}

bool spmx_cli_has_result(const spmx_cli_run_state *run, const char *name) {
    return run->step > run->first_step ||
           spmx_function_find(run->function, SPMX_VARIABLE, name, &(int){0}) == SPMX_OK;
}

void spmx_cli_warn_of_steps(const spmx_cli_run_state *run) {
    const char *folder = run->job->options.checkpoint, *plural = run->step == 1 ? "" : "s";
    if (!run->job->leads)
        return;
    if (run->interrupted && folder)
        spmx_cli_say("warning: SIGUSR1 has ended the run after %" PRId64
                     " step%s; the same command resumes it from checkpoint %s",
                     run->step, plural, folder);
    else if (run->interrupted)
        spmx_cli_say("warning: SIGUSR1 has ended the run after %" PRId64
                     " step%s; without --checkpoint it cannot be resumed",
                     run->step, plural);
    else if (run->first_step > 0 && run->step == run->first_step)
        spmx_cli_say("warning: checkpoint %s has taken %" PRId64
                     " step%s already, so none is run, and only outputs that are variables are given",
                     folder, run->step, plural);
    else if (run->until && !run->converged)
        spmx_cli_say("warning: --until %s: it is still zero after %" PRId64 " step%s, where the run ends",
                     run->until->name, run->step, plural);
}
