/* --log: a row of scalar outputs for each step. Rank 0 does the work. */
#include "cli/report.h"
#include "cli/run.h"
#include "cli/watchdog.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static spmx_status refuse(const spmx_cli_run_state *run) {
    return spmx_fail(SPMX_IO_ERROR, "%s: cannot write: %s", run->job->options.log, strerror(errno));
}

/* As opposed to a pipe, a device or standard output, which are only added to. */
static bool can_rewrite(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode) && !spmx_cli_is_own_output(&about);
}

static bool is_header(const spmx_cli_run_state *run, const char *line) {
    for (int i = -1; i < run->scalar_count; i++) {
        const char *name = i < 0 ? "step" : run->scalars[i].name;
        if ((i >= 0 && *line++ != ',') || strncmp(line, name, strlen(name)) != 0)
            return false;
        line += strlen(name);
    }
    return strcmp(line, "\n") == 0 || strcmp(line, "\r\n") == 0;
}

/* A run that was killed has logged steps that its checkpoint does not hold, the last perhaps in part. */
static spmx_status measure_kept_rows(spmx_cli_run_state *run) {
    const char *path = run->job->options.log;
    char *line = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "re");
    if (!file)
        return refuse(run);
    ssize_t size = getline(&line, &capacity, file);
    bool is_ours = size <= 0 || is_header(run, line);
    for (; is_ours && size > 0 && line[size - 1] == '\n' && strtoll(line, NULL, 10) < run->first_step;
         size = getline(&line, &capacity, file))
        run->kept_log_bytes += size;
    spmx_status status = ferror(file) ? refuse(run) : SPMX_OK;
    free(line);
    fclose(file);
    return is_ours ? status
                   : spmx_fail(SPMX_INVALID,
                               "%s: its header is not this program's, so the resumed run cannot add to it; "
                               "give --log another file",
                               path);
}

spmx_status spmx_cli_check_log(spmx_cli_run_state *run) {
    const char *path = run->job->options.log;
    if (!path || run->first_step == 0)
        return SPMX_OK;
    return spmx_context_agree(run->job->context,
                              run->job->leads && can_rewrite(path) ? measure_kept_rows(run) : SPMX_OK);
}

static spmx_status open_log(spmx_cli_run_state *run) {
    const char *path = run->job->options.log;
    if ((can_rewrite(path) && truncate(path, run->kept_log_bytes) != 0) || !(run->log = fopen(path, "ae")))
        return refuse(run);
    if (run->kept_log_bytes)
        return SPMX_OK;
    fputs("step", run->log);
    for (int i = 0; i < run->scalar_count; i++)
        fprintf(run->log, ",%s", run->scalars[i].name);
    fputc('\n', run->log);
    return SPMX_OK;
}

static spmx_status add_row(spmx_cli_run_state *run) {
    char number[SPMX_CLI_NUMBER_SIZE];
    spmx_cli_note_activity("writing", run->job->options.log);
    if (!run->log)
        SPMX_TRY(open_log(run));
    fprintf(run->log, "%" PRId64, run->step - 1);
    for (int i = 0; i < run->scalar_count; i++) {
        spmx_cli_print_scalar(&run->scalars[i], 17, number);
        fprintf(run->log, ",%s", number);
    }
    fputc('\n', run->log);
    /* A reader that has left, as head does, is no reason to stop training. */
    return fflush(run->log) == 0 || errno == EPIPE ? SPMX_OK : refuse(run);
}

spmx_status spmx_cli_log_step(spmx_cli_run_state *run) {
    return run->job->options.log && run->job->leads ? add_row(run) : SPMX_OK;
}
