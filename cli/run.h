/* The parts of `spmx run`. All are collective, and fail on all ranks or on none. */
#ifndef SPMX_CLI_RUN_H
#define SPMX_CLI_RUN_H

#include "cli/job.h"

typedef struct spmx_cli_run_state {
    spmx_cli_job *job;
    spmx_function *function;
    spmx_instance *instance;
    int64_t first_step;   /* above 0 after resuming */
    int64_t step;         /* the next one */
    double *step_seconds; /* for --stats: one for each step taken; owned */
    size_t step_capacity;
} spmx_cli_run_state;

bool spmx_cli_is_per_step(const char *text);

/* Refuses files that cannot be written and, once there is a function, that cannot hold their outputs. */
spmx_status spmx_cli_check_outputs(spmx_cli_run_state *run);
/* Write the files whose names hold {step}, for the step just taken; and all the others. */
spmx_status spmx_cli_save_step(spmx_cli_run_state *run);
spmx_status spmx_cli_save_last(spmx_cli_run_state *run);
/* Prints the outputs that have no file, and says whether there were any. */
spmx_status spmx_cli_summarise(spmx_cli_run_state *run, bool *any);

spmx_status spmx_cli_record_step(spmx_cli_run_state *run);
spmx_status spmx_cli_print_stats(spmx_cli_run_state *run);
spmx_status spmx_cli_write_stats(spmx_cli_run_state *run);

#endif
