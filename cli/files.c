/* spmx info and spmx convert. */
#include "cli/job.h"
#include "cli/terminal.h"
#include "cli/watchdog.h"

static spmx_status load(spmx_cli_job *job, spmx_tensor **tensor) {
    spmx_tensor_options options = {.struct_size = sizeof options, .missing = job->options.missing};
    spmx_cli_note_activity("loading", job->options.operands[0]);
    spmx_status status = spmx_tensor_load(job->context, job->options.operands[0], NULL, &options, tensor);
    spmx_cli_clear_progress();
    return status;
}

spmx_status spmx_cli_info(spmx_cli_job *job) {
    spmx_tensor *tensor = NULL;
    char text[SPMX_CLI_SUMMARY_SIZE];
    SPMX_TRY(load(job, &tensor));
    spmx_status status = spmx_tensor_summary(tensor, text, sizeof text);
    if (status == SPMX_OK && job->leads)
        puts(text);
    spmx_tensor_release(tensor);
    return status;
}

spmx_status spmx_cli_convert(spmx_cli_job *job) {
    spmx_target target = {.file = job->options.operands[1]};
    spmx_tensor *tensor = NULL;
    SPMX_TRY(spmx_tensor_check_targets(job->context, &target, NULL, 1));
    SPMX_TRY(load(job, &tensor));
    target.tensor = tensor;
    spmx_cli_note_activity("writing", target.file);
    spmx_status status = spmx_tensor_save(job->context, &target, 1);
    spmx_tensor_release(tensor);
    return status;
}
