#include "cli/report.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static char draft[PATH_MAX + 32];
static atomic_bool drafting;

void spmx_cli_abandon_files(void) {
    spmx_abandon_saves();
    if (drafting)
        unlink(draft);
}

static spmx_status refuse(const char *path) {
    return spmx_fail(SPMX_IO_ERROR, "%s: cannot write: %s", path, strerror(errno));
}

static void drop_draft(void) {
    if (drafting)
        unlink(draft);
    drafting = false;
}

/* Opens a draft beside `target`, which is `path` with its links followed. A device or a pipe has no older
 * contents to keep, and is opened itself. */
static spmx_status open_draft(const char *path, char *target, FILE **file) {
    char folder[PATH_MAX];
    struct stat older;
    bool exists = stat(path, &older) == 0;
    if ((!exists && errno != ENOENT) || (exists && access(path, W_OK) != 0))
        return refuse(path);
    if (exists && !S_ISREG(older.st_mode))
        return (*file = fopen(path, "ae")) ? SPMX_OK : refuse(path);
    if (!realpath(path, target))
        snprintf(target, PATH_MAX, "%s", path);
    snprintf(folder, sizeof folder, "%s", target);
    snprintf(draft, sizeof draft, "%s/.spmx-%d-%lx.new", dirname(folder), (int)getpid(),
             (unsigned long)time(NULL));
    drafting = true;
    if (!(*file = fopen(draft, "wxe")))
        return refuse(path);
    if (exists)
        fchmod(fileno(*file), older.st_mode & 0777);
    return SPMX_OK;
}

spmx_status spmx_cli_check_report(spmx_cli_job *job, const char *path) {
    if (!path)
        return SPMX_OK;
    char target[PATH_MAX];
    struct stat older;
    FILE *file = NULL;
    spmx_status status = SPMX_OK;
    /* Closing a pipe would tell its reader that all has been said. */
    if (job->leads && !(stat(path, &older) == 0 && S_ISFIFO(older.st_mode)))
        status = open_draft(path, target, &file);
    if (file)
        fclose(file);
    drop_draft();
    return spmx_context_agree(job->context, status);
}

static spmx_status write_whole(const char *path, bool (*write)(FILE *file, const void *content),
                               const void *content) {
    char target[PATH_MAX];
    FILE *file = NULL;
    SPMX_TRY(open_draft(path, target, &file));
    bool written = write(file, content) && fflush(file) == 0 && (!drafting || fsync(fileno(file)) == 0);
    spmx_status status = written ? SPMX_OK : refuse(path);
    if (fclose(file) != 0 && written)
        return refuse(path);
    return written && drafting && rename(draft, target) != 0 ? refuse(path) : status;
}

spmx_status spmx_cli_write_report(spmx_cli_job *job, const char *path,
                                  bool (*write)(FILE *file, const void *content), const void *content) {
    if (!path)
        return SPMX_OK;
    spmx_status status = job->leads ? write_whole(path, write, content) : SPMX_OK;
    drop_draft();
    return spmx_context_agree(job->context, status);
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
