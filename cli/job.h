/* What every command works with, and the commands. Each of those fails on all ranks or on none. */
#ifndef SPMX_CLI_JOB_H
#define SPMX_CLI_JOB_H

#include "cli/options.h"

enum { SPMX_CLI_SUMMARY_SIZE = 2048, SPMX_CLI_MESSAGE_SIZE = 1024 };

typedef struct spmx_cli_job {
    spmx_cli_options options;
    spmx_context *context;
    bool leads; /* this is the rank that prints */
} spmx_cli_job;

spmx_status spmx_cli_run(spmx_cli_job *job);
spmx_status spmx_cli_explain(spmx_cli_job *job);
spmx_status spmx_cli_ops(spmx_cli_job *job);
spmx_status spmx_cli_info(spmx_cli_job *job);
spmx_status spmx_cli_convert(spmx_cli_job *job);

/* Collective. Reads the program, and refuses an -o or --until that names none of its outputs. */
spmx_status spmx_cli_read_program(spmx_cli_job *job, spmx_graph **graph);

/* What the options say about compiling. Starts as all zeros. */
typedef struct spmx_cli_request {
    spmx_compile_options options;
    spmx_binding *bindings;
    spmx_dimension *dimensions;
} spmx_cli_request;

/* Collective. */
spmx_status spmx_cli_make_request(spmx_cli_job *job, spmx_cli_request *request);
void spmx_cli_request_release(spmx_cli_request *request);
/* Collective. Compiles the program as the options say. */
spmx_status spmx_cli_compile(spmx_cli_job *job, const spmx_graph *graph, spmx_function **function);

#endif
