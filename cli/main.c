/* The spmx command: picks the command, starts the job, and turns its end into one message and an exit status.
 */
#include "cli/process.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "cli/watchdog.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_WRONG_CALL = 2 };

static const spmx_cli_command commands[] = {
    {"run",
     SPMX_CLI_RUN,
     {"PROGRAM"},
     true,
     "Runs a program, on the ranks that mpirun starts or on one.",
     spmx_cli_run,
     false},
    {"explain",
     SPMX_CLI_EXPLAIN,
     {"PROGRAM"},
     true,
     "Tells what a run with the same options would do, exchange and need; runs nothing.",
     spmx_cli_explain,
     false},
    {"ops",
     SPMX_CLI_OPS,
     {NULL},
     false,
     "Lists the ops, their sparse expanders and the rewrites.",
     spmx_cli_ops,
     true},
    {"info", SPMX_CLI_INFO, {"SOURCE"}, false, "Describes the tensor in a file.", spmx_cli_info, false},
    {"convert",
     SPMX_CLI_CONVERT,
     {"SOURCE", "FILE"},
     false,
     "Writes a tensor in the format of FILE's extension.",
     spmx_cli_convert,
     false},
};
enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

static void print_help(const spmx_cli_command *only) {
    puts("Usage: [mpirun -n RANKS] spmx COMMAND ...\n       spmx --help | --version");
    for (const spmx_cli_command *command = commands; command < commands + COMMAND_COUNT; command++) {
        if (only && command != only)
            continue;
        printf("\nspmx %s", command->name);
        for (int i = 0; i < 2 && command->operands[i]; i++)
            printf(" %s", command->operands[i]);
        printf("%s [OPTION ...]\n  %s\n", command->takes_sources ? " [NAME=SOURCE ...]" : "",
               command->summary);
        spmx_cli_print_options(command->bit);
    }
    puts("\nA SOURCE is FILE[:KEY][:OPTION=VALUE,...] (.mtx .npy .npz .safetensors .tns .csv .tsv .table\n"
         ".svm .libsvm .edges .txt; text may end in .gz), or a generator: fill:V, random:, rmat:, stencil:,\n"
         "zipf:. It may also be a number, or DIR:KEY for a tensor of a checkpoint.\n"
         "{step} in an input's source or an output's file stands for the step's number, from 0.\n"
         "SPMX_ISA=avx512|avx2|neon|portable picks the kernels.\n"
         "SIGUSR1 ends a run after the step under way, with its checkpoint and outputs saved.\n"
         "Exit status: 0 success, 1 a fault in the program, the data or the run, 2 a wrong call.");
}

static void show_warning(void *listener, const char *message) {
    (void)listener;
    spmx_cli_say("warning: %s", message);
}

static void show_progress(void *listener, const char *what, double fraction) {
    (void)listener;
    spmx_cli_progress("%3.0f%% of %s", 100 * fraction, what);
}

static void end_stalled(void *listener, const char *message) {
    (void)listener;
    spmx_cli_abandon_files();
    if (message)
        spmx_cli_say("%s", message);
    _exit(EXIT_FAILURE);
}

static spmx_status start(spmx_cli_job *job, bool with_options) {
    const spmx_cli_options *given = with_options ? &job->options : &(spmx_cli_options){0};
    spmx_context_options options = {.struct_size = sizeof options,
                                    .mesh = given->ranks ? NULL : given->mesh,
                                    .threads = (int)given->threads,
                                    .scheduling = (spmx_scheduling)given->scheduling,
                                    .affinity = (spmx_affinity)given->affinity,
                                    .single_threaded = true,
                                    .timeout = given->timeout,
                                    .warn = show_warning,
                                    .progress = show_progress,
                                    .stalled = end_stalled};
    /* Without mpirun, Open MPI would start a daemon that only spawning needs. */
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    spmx_status status = spmx_context_create(MPI_COMM_WORLD, &options, &job->context);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank); /* a context that failed cannot say */
    job->leads = rank == 0;
    SPMX_TRY(status);
    return spmx_context_agree(job->context, job->leads && given->timeout
                                                ? spmx_cli_start_watchdog(given->timeout, end_stalled)
                                                : SPMX_OK);
}

static int finish(const spmx_cli_job *job, spmx_status status) {
    status = spmx_cli_publish_reports(status == SPMX_OK ? spmx_cli_flush_output() : status);
    spmx_cli_clear_progress();
    if (status != SPMX_OK && job->leads)
        spmx_cli_say("%s", spmx_error_message());
    return status == SPMX_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

static spmx_status run_with_plugins(spmx_cli_job *job, const spmx_cli_command *command) {
    for (int i = 0; i < job->options.plugins.count; i++)
        SPMX_TRY(spmx_plugin_load(job->context, job->options.plugins.items[i].text));
    return command->run(job);
}

/* Even a wrong command line starts MPI, so that only rank 0 prints the message. */
static int run_on_ranks(spmx_cli_job *job, const spmx_cli_command *command, spmx_status parsed) {
    char complaint[SPMX_CLI_MESSAGE_SIZE];
    snprintf(complaint, sizeof complaint, "%s", spmx_error_message());
    spmx_status status = start(job, parsed == SPMX_OK);
    if (status != SPMX_OK)
        return finish(job, status);
    status = spmx_context_agree(job->context, spmx_fail(parsed, "%s; see spmx --help", complaint));
    if (status != SPMX_OK) {
        finish(job, status);
        return status == SPMX_INVALID ? EXIT_WRONG_CALL : EXIT_FAILURE;
    }
    status =
        spmx_context_compare(job->context, job->options.shared, job->options.shared_size, "the command line");
    return finish(job, status == SPMX_OK && command ? run_with_plugins(job, command) : status);
}

static const spmx_cli_command *find_command(const char *name) {
    for (int i = 0; i < COMMAND_COUNT; i++)
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
    return NULL;
}

static int dispatch(spmx_cli_job *job, int argc, char **argv) {
    if (argc < 2)
        return run_on_ranks(job, NULL, spmx_fail(SPMX_INVALID, "no command given"));
    if (strcmp(argv[1], "--version") == 0) {
        printf("spmx %s\n", spmx_version());
        return finish(job, SPMX_OK);
    }
    const spmx_cli_command *command = find_command(argv[1]);
    spmx_status parsed =
        command ? spmx_cli_parse(command, argc - 1, argv + 1, &job->options)
                : spmx_fail(SPMX_INVALID, "unknown %s '%s'", *argv[1] == '-' ? "option" : "command", argv[1]);
    if (job->options.help || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_help(command);
        return finish(job, SPMX_OK);
    }
    if (command && command->is_local && parsed == SPMX_OK)
        return finish(job, run_with_plugins(job, command));
    return run_on_ranks(job, command, parsed);
}

int main(int argc, char **argv) {
    spmx_cli_job job = {.leads = true};
    spmx_cli_set_up_process();
    int exit_status = dispatch(&job, argc, argv);
    /* No rank exits before the message is out, since the launcher would then end the one that prints it. */
    if (job.context)
        spmx_context_agree(job.context, SPMX_OK);
    spmx_context_destroy(job.context);
    spmx_cli_options_release(&job.options);
    return exit_status;
}
