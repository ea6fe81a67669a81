/* The parts of `spmx run`. All are collective, and fail on all ranks or on none. */
#ifndef SPMX_CLI_RUN_H
#define SPMX_CLI_RUN_H

#include "cli/job.h"

typedef struct spmx_cli_step_times spmx_cli_step_times;

typedef struct spmx_cli_run_state {
    spmx_cli_job *job;
    spmx_function *function;
    spmx_instance *instance;
    spmx_checkpoint *checkpoint; /* or NULL */
    int64_t first_step;          /* above 0 after resuming */
    int64_t step;                /* the next one */
    spmx_cli_step_times *times;  /* for --stats: one for each step taken; owned */
    int64_t saved_step;          /* that the checkpoint holds */
    bool interrupted;            /* by SIGUSR1, with steps left to take */
    size_t step_capacity;
} spmx_cli_run_state;

bool spmx_cli_is_per_step(const char *text);
/* Local. The caller frees `*file`. */
spmx_status spmx_cli_fill_in_step(const char *pattern, int64_t step, char **file);

/* Refuses files that cannot be written and, once there is a function, that cannot hold their outputs. */
spmx_status spmx_cli_check_outputs(spmx_cli_run_state *run);
/* Write the files whose names hold {step}, for the step just taken; and all the others. */
spmx_status spmx_cli_save_step(spmx_cli_run_state *run);
spmx_status spmx_cli_save_last(spmx_cli_run_state *run);
/* Prints the outputs that have no file, and says whether there were any. */
spmx_status spmx_cli_summarise(spmx_cli_run_state *run, bool *any);

/* Loads the variables and the step, if there is a checkpoint. */
spmx_status spmx_cli_resume(spmx_cli_run_state *run);
/* Saves one if it is due; at the end, if the last step has not been saved. */
spmx_status spmx_cli_save_checkpoint(spmx_cli_run_state *run, bool at_end);
/* Saves the last checkpoint even though the run has failed with `status` since its last step. */
spmx_status spmx_cli_rescue(spmx_cli_run_state *run, spmx_status status);
/* A resumed run with no step left to take has only its variables to show. */
bool spmx_cli_has_result(const spmx_cli_run_state *run, const char *name);
/* Warns if no step was left to take, or if not all were taken. */
void spmx_cli_warn_of_steps(const spmx_cli_run_state *run);

spmx_status spmx_cli_record_step(spmx_cli_run_state *run);
spmx_status spmx_cli_print_stats(spmx_cli_run_state *run);
spmx_status spmx_cli_write_stats(spmx_cli_run_state *run);

#endif
