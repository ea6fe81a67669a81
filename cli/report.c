#include "cli/report.h"

#include "cli/terminal.h"
#include "cli/watchdog.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOST_REPORTS = 4 };

typedef struct report {
    const char *path;
    char target[PATH_MAX];     /* `path`, with its links followed */
    char draft[PATH_MAX + 64]; /* beside the target */
    atomic_bool drafted;
    bool streamed; /* to a device or a pipe, which has no older contents to keep */
} report;

static report reports[MOST_REPORTS];

static void drop_draft(report *r) {
    if (r->drafted)
        unlink(r->draft);
    r->drafted = false;
}

void spmx_cli_abandon_files(void) {
    spmx_abandon_saves();
    for (int i = 0; i < MOST_REPORTS; i++)
        drop_draft(&reports[i]);
}

static spmx_status refuse(const char *path) {
    return spmx_fail(SPMX_IO_ERROR, "%s: cannot write: %s", path, strerror(errno));
}

/* Finds or adds the report for `path`. Pointers are compared, not texts: each option has its own. */
static report *report_for(const char *path) {
    report *r = reports;
    while (r->path && r->path != path)
        r++;
    r->path = path;
    return r;
}

bool spmx_cli_is_own_output(const struct stat *file) {
    struct stat output;
    return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file->st_dev &&
           output.st_ino == file->st_ino;
}

static spmx_status open_draft(report *r, FILE **file) {
    char folder[PATH_MAX];
    struct stat older;
    bool exists = stat(r->path, &older) == 0;
    if ((!exists && errno != ENOENT) || (exists && access(r->path, W_OK) != 0))
        return refuse(r->path);
    if (exists && (!S_ISREG(older.st_mode) || spmx_cli_is_own_output(&older)))
        return (*file = fopen(r->path, "ae")) ? SPMX_OK : refuse(r->path);
    if (!realpath(r->path, r->target))
        snprintf(r->target, sizeof r->target, "%s", r->path);
    snprintf(folder, sizeof folder, "%s", r->target);
    snprintf(r->draft, sizeof r->draft, "%s/.spmx-%d-%lx-%d.new", dirname(folder), (int)getpid(),
             (unsigned long)time(NULL), (int)(r - reports));
    r->drafted = true;
    if (!(*file = fopen(r->draft, "wxe")))
        return refuse(r->path);
    if (exists)
        fchmod(fileno(*file), older.st_mode & 0777);
    return SPMX_OK;
}

static spmx_status rehearse(const spmx_cli_options *options, const char *option, const char *path) {
    struct stat older;
    FILE *file = NULL;
    /* A pipe is not tried out, since closing it would give its reader an end of file. */
    if (!path || (stat(path, &older) == 0 && S_ISFIFO(older.st_mode)))
        return SPMX_OK;
    report *r = report_for(path);
    spmx_status status = open_draft(r, &file);
    if (file)
        fclose(file);
    if (status == SPMX_OK && r->drafted)
        status = spmx_cli_refuse_clash(options, option, path);
    drop_draft(r);
    return status;
}

static spmx_status rehearse_all(const spmx_cli_options *options) {
    SPMX_TRY(rehearse(options, "--stats", options->stats));
    SPMX_TRY(rehearse(options, "--trace", options->trace));
    SPMX_TRY(rehearse(options, "--log", options->log));
    return rehearse(options, "--dot", options->dot);
}

spmx_status spmx_cli_check_reports(spmx_cli_job *job) {
    return spmx_context_agree(job->context, job->leads ? rehearse_all(&job->options) : SPMX_OK);
}

static spmx_status write_draft(report *r, bool (*write)(FILE *file, const void *content),
                               const void *content) {
    FILE *file = NULL;
    if (r->streamed)
        return SPMX_OK;
    drop_draft(r);
    SPMX_TRY(spmx_cli_flush_output()); /* The report may be going there too. */
    SPMX_TRY(open_draft(r, &file));
    r->streamed = !r->drafted;
    bool written = write(file, content) && fflush(file) == 0 && (r->streamed || fsync(fileno(file)) == 0);
    spmx_status status = written ? SPMX_OK : refuse(r->path);
    return fclose(file) != 0 && written ? refuse(r->path) : status;
}

spmx_status spmx_cli_write_report(spmx_cli_job *job, const char *path,
                                  bool (*write)(FILE *file, const void *content), const void *content) {
    if (!path)
        return SPMX_OK;
    spmx_cli_note_activity("writing", path);
    return spmx_context_agree(job->context,
                              job->leads ? write_draft(report_for(path), write, content) : SPMX_OK);
}

spmx_status spmx_cli_publish_reports(spmx_status status) {
    for (report *r = reports; r < reports + MOST_REPORTS; drop_draft(r++))
        if (status == SPMX_OK && r->drafted && rename(r->draft, r->target) != 0)
            status = refuse(r->path);
    return status;
}

spmx_status spmx_cli_open_text(spmx_cli_job *job, const char *path, spmx_cli_text *text) {
    if (!path)
        return SPMX_OK;
    text->stream = job->leads ? open_memstream(&text->bytes, &text->size) : NULL;
    return spmx_context_agree(job->context, job->leads && !text->stream ? refuse(path) : SPMX_OK);
}

static bool copy_text(FILE *file, const void *content) {
    const spmx_cli_text *text = content;
    return fflush(text->stream) == 0 && !ferror(text->stream) &&
           fwrite(text->bytes, 1, text->size, file) == text->size;
}

spmx_status spmx_cli_write_text(spmx_cli_job *job, const char *path, const spmx_cli_text *text) {
    return spmx_cli_write_report(job, path, copy_text, text);
}

void spmx_cli_close_text(spmx_cli_text *text) {
    if (text->stream)
        fclose(text->stream);
    free(text->bytes);
}
