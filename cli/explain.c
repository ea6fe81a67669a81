/* spmx explain. */
#include "cli/report.h"

static spmx_status explain(spmx_cli_job *job, const spmx_graph *graph, spmx_cli_request *request,
                           spmx_cli_text *drawing, spmx_cli_text *figures) {
    const spmx_cli_options *options = &job->options;
    SPMX_TRY(spmx_cli_check_reports(job));
    SPMX_TRY(spmx_cli_open_text(job, options->dot, drawing));
    SPMX_TRY(spmx_cli_open_text(job, options->stats, figures));
    SPMX_TRY(spmx_cli_make_request(job, request));
    spmx_explain_options explaining = {.struct_size = sizeof explaining,
                                       .ranks = (int)options->ranks,
                                       .mesh = options->ranks ? options->mesh : NULL,
                                       .text = stdout,
                                       .dot = drawing->stream,
                                       .json = figures->stream};
    SPMX_TRY(spmx_explain(job->context, graph, &request->options, &explaining));
    SPMX_TRY(spmx_cli_write_text(job, options->dot, drawing));
    return spmx_cli_write_text(job, options->stats, figures);
}

spmx_status spmx_cli_explain(spmx_cli_job *job) {
    spmx_graph *graph = NULL;
    spmx_cli_request request = {0};
    spmx_cli_text drawing = {0}, figures = {0};
    spmx_status status = spmx_cli_read_program(job, &graph);
    if (status == SPMX_OK)
        status = explain(job, graph, &request, &drawing, &figures);
    spmx_cli_close_text(&drawing);
    spmx_cli_close_text(&figures);
    spmx_cli_request_release(&request);
    spmx_graph_destroy(graph);
    return status;
}
