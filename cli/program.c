/* From the command line to a compiled function. */
#include "cli/run.h"
#include "cli/watchdog.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static spmx_status check_output_name(const spmx_graph *graph, const char *program, const char *option,
                                     const char *name) {
    char known[512] = "";
    const char *output = NULL;
    for (int i = 0; (output = spmx_graph_output_name(graph, i)); i++) {
        if (strcmp(output, name) == 0)
            return SPMX_OK;
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", i ? ", " : "", output);
    }
    return spmx_fail(SPMX_NOT_FOUND, "%s %s: %s has no output of that name; it has %s", option, name, program,
                     *known ? known : "none");
}

/* For a rank other than 0. Some launchers give all ranks the standard input, and mpirun does not. */
static spmx_status check_program_arrived(const spmx_graph *graph, const char *program) {
    struct stat file, input;
    size_t size = 0;
    if (stat(program, &file) != 0 || fstat(STDIN_FILENO, &input) != 0 || file.st_dev != input.st_dev ||
        file.st_ino != input.st_ino)
        return SPMX_OK;
    SPMX_TRY(spmx_graph_print(graph, NULL, 0, &size));
    return size ? SPMX_OK
                : spmx_fail(
                      SPMX_INVALID,
                      "%s: only rank 0 gets the standard input; put the program in a file that all ranks see",
                      program);
}

spmx_status spmx_cli_read_program(spmx_cli_job *job, spmx_graph **graph) {
    const spmx_cli_options *options = &job->options;
    spmx_cli_note_activity("reading", options->operands[0]);
    spmx_status status = spmx_graph_read(options->operands[0], graph);
    if (status == SPMX_OK && !job->leads)
        status = check_program_arrived(*graph, options->operands[0]);
    /* The message names this rank. It is shown only if rank 0 has not failed too. */
    if (status != SPMX_OK && !job->leads)
        spmx_fail(status, "on rank %d: %s", spmx_context_rank(job->context), spmx_error_message());
    for (int i = 0; status == SPMX_OK && i < options->outputs.count; i++)
        status = check_output_name(*graph, options->operands[0], "-o", options->outputs.items[i].name);
    if (status == SPMX_OK && options->until)
        status = check_output_name(*graph, options->operands[0], "--until", options->until);
    return spmx_context_agree(job->context, status);
}

static spmx_dimension to_dimension(const spmx_cli_pair *pair) {
    return (spmx_dimension){pair->name, strtoll(pair->text, NULL, 10)};
}

static spmx_status translate(const spmx_cli_options *options, spmx_binding **bindings,
                             spmx_dimension **dimensions) {
    const spmx_cli_pairs *sources = &options->sources, *layouts = &options->layouts,
                         *sizes = &options->dimensions;
    SPMX_TRY(spmx_cli_allocate(bindings, (size_t)sources->count + (size_t)layouts->count, sizeof **bindings));
    SPMX_TRY(spmx_cli_allocate(dimensions, (size_t)sizes->count, sizeof **dimensions));
    for (int i = 0; i < sources->count; i++)
        (*bindings)[i] = (spmx_binding){.name = sources->items[i].name, .source = sources->items[i].text};
    for (int i = 0; i < layouts->count; i++)
        (*bindings)[sources->count + i] =
            (spmx_binding){.name = layouts->items[i].name, .layout = layouts->items[i].text};
    for (int i = 0; i < sizes->count; i++)
        (*dimensions)[i] = to_dimension(&sizes->items[i]);
    return SPMX_OK;
}

/* A run whose end depends on the data counts as long. */
static int64_t expected_steps(const spmx_cli_options *options) {
    bool open_ended = options->until || options->steps == SPMX_CLI_ALL_STEPS ||
                      (options->batch.count && !options->steps_given);
    return open_ended ? INT64_MAX : options->steps;
}

static bool saves_each_step(const spmx_cli_options *options) {
    for (int i = 0; i < options->outputs.count; i++)
        if (spmx_cli_is_per_step(options->outputs.items[i].text))
            return true;
    return false;
}

spmx_status spmx_cli_make_request(spmx_cli_job *job, spmx_cli_request *request) {
    const spmx_cli_options *options = &job->options;
    spmx_cli_note_activity("loading the sources of", options->operands[0]);
    SPMX_TRY(spmx_context_agree(job->context, translate(options, &request->bindings, &request->dimensions)));
    request->options =
        (spmx_compile_options){.struct_size = sizeof request->options,
                               .bindings = request->bindings,
                               .binding_count = options->sources.count + options->layouts.count,
                               .dimensions = request->dimensions,
                               .dimension_count = options->dimensions.count,
                               .missing = options->missing,
                               .exchange = (spmx_exchange_strategy)options->exchange,
                               .no_densify = options->no_densify,
                               .seed = options->seed,
                               .shuffle = options->shuffle,
                               .reorder = (spmx_reorder)options->reorder,
                               .expected_steps = expected_steps(options),
                               .lazy_results = !saves_each_step(options)};
    if (options->batch.count)
        request->options.batch = to_dimension(options->batch.items);
    return SPMX_OK;
}

void spmx_cli_request_release(spmx_cli_request *request) {
    free(request->bindings);
    free(request->dimensions);
}

spmx_status spmx_cli_compile(spmx_cli_job *job, const spmx_graph *graph, spmx_function **function) {
    spmx_cli_request request = {0};
    spmx_status status = spmx_cli_make_request(job, &request);
    if (status == SPMX_OK)
        status = spmx_compile(job->context, graph, &request.options, function);
    spmx_cli_request_release(&request);
    return status;
}
