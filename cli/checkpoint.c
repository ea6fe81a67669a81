/* --checkpoint and --checkpoint-every. */
#include "cli/run.h"
#include "cli/terminal.h"

#include <inttypes.h>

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
    run->step = run->first_step;
    return SPMX_OK;
}

spmx_status spmx_cli_save_checkpoint(spmx_cli_run_state *run, bool at_end) {
    int64_t every = run->job->options.checkpoint_every;
    bool due =
        run->checkpoint && run->step > run->first_step && (at_end || (every && run->step % every == 0));
    return due ? spmx_checkpoint_save(run->checkpoint, run->step) : SPMX_OK;
}

bool spmx_cli_has_result(const spmx_cli_run_state *run, const char *name) {
    return run->step > run->first_step ||
           spmx_function_find(run->function, SPMX_VARIABLE, name, &(int){0}) == SPMX_OK;
}

void spmx_cli_warn_if_finished(const spmx_cli_run_state *run) {
    if (run->job->leads && run->first_step > 0 && run->step == run->first_step)
        spmx_cli_say("warning: checkpoint %s has taken %" PRId64
                     " step%s already, so none is run, and only outputs that are variables are given",
                     run->job->options.checkpoint, run->step, run->step == 1 ? "" : "s");
}
