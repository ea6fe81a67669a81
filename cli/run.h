/* The parts of `spmx run`. All are collective, and fail on all ranks or on none. */
#ifndef SPMX_CLI_RUN_H
#define SPMX_CLI_RUN_H

#include "cli/job.h"

typedef struct spmx_cli_step_times spmx_cli_step_times;

enum { SPMX_CLI_NUMBER_SIZE = 32 };

/* An output of rank 0. Its value is in the member that suits its dtype, and the other is 0. */
typedef struct spmx_cli_scalar {
    const char *name;
    int result;
    spmx_dtype dtype;
    int64_t integer;
    double real;
} spmx_cli_scalar;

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
    int64_t end_step;         /* that is not taken; INT64_MAX if only the data can end the run */
    double start_time;        /* of the first step */
    spmx_cli_scalar *scalars; /* owned */
    int scalar_count;
    const spmx_cli_scalar *until; /* or NULL */
    bool converged;               /* it was not zero in the last step */
    FILE *log;                    /* on rank 0, from the end of the first step on */
    int64_t kept_log_bytes;       /* the header and the rows of the steps before `first_step` */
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

/* Lists the scalar outputs, and refuses an --until that names another. */
spmx_status spmx_cli_find_scalars(spmx_cli_run_state *run);
/* Sets `converged` from the scalars as last read. */
spmx_status spmx_cli_check_until(spmx_cli_run_state *run);
/* Refuses a log that a resumed run cannot add to. Changes no file. */
spmx_status spmx_cli_check_log(spmx_cli_run_state *run);
/* These four are local. The first takes the values of the last step, which the second adds to the log. */
spmx_status spmx_cli_read_scalars(spmx_cli_run_state *run);
spmx_status spmx_cli_log_step(spmx_cli_run_state *run);
/* Redraws the terminal's line, if that is due. */
void spmx_cli_show_step(spmx_cli_run_state *run);
/* With as many digits as tell a float from its neighbours, up to `most_digits`. */
void spmx_cli_print_scalar(const spmx_cli_scalar *scalar, int most_digits, char text[SPMX_CLI_NUMBER_SIZE]);

/* Loads the variables and the step, if there is a checkpoint. */
spmx_status spmx_cli_resume(spmx_cli_run_state *run);
/* Saves one if it is due; at the end, if the last step has not been saved. */
spmx_status spmx_cli_save_checkpoint(spmx_cli_run_state *run, bool at_end);
/* Saves the last checkpoint even though the run has failed with `status` since its last step. */
spmx_status spmx_cli_rescue(spmx_cli_run_state *run, spmx_status status);
/* A resumed run with no step left to take has only its variables to show. */
bool spmx_cli_has_result(const spmx_cli_run_state *run, const char *name);
/* Warns if no step was left to take, if not all were taken, or if they ran out before --until held. */
void spmx_cli_warn_of_steps(const spmx_cli_run_state *run);

spmx_status spmx_cli_record_step(spmx_cli_run_state *run);
spmx_status spmx_cli_print_stats(spmx_cli_run_state *run);
spmx_status spmx_cli_write_stats(spmx_cli_run_state *run);

#endif
