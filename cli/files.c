/* spmx info and spmx convert. */
#include "cli/job.h"
#include "cli/terminal.h"
#include "cli/watchdog.h"

spmx_status spmx_cli_info(spmx_cli_job *job) {
    spmx_tensor_options options = {.struct_size = sizeof options, .missing = job->options.missing};
    char text[SPMX_CLI_SUMMARY_SIZE];
    spmx_cli_note_activity("loading", job->options.operands[0]);
    spmx_status status =
        spmx_describe_source(job->context, job->options.operands[0], &options, text, sizeof text);
    spmx_cli_clear_progress();
    if (status == SPMX_OK && job->leads)
        puts(text);
    return status;
}

spmx_status spmx_cli_convert(spmx_cli_job *job) {
    const spmx_cli_options *given = &job->options;
    spmx_tensor_options options = {.struct_size = sizeof options, .missing = given->missing};
    spmx_cli_note_activity("converting", given->operands[0]);
    spmx_status status =
        spmx_convert_source(job->context, given->operands[0], given->operands[1], given->labels, &options);
    spmx_cli_clear_progress();
    return status;
}
