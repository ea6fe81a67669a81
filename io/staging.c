#include "io/staging.h"

#include "core/memory.h"
#include "io/disk.h"
#include "io/save.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

static spmx_staging *_Atomic staged;
static atomic_bool abandoned;
static pthread_mutex_t staged_lock =
    PTHREAD_MUTEX_INITIALIZER; /* for changes to the list; a signal handler reads it without */

/* Unlike realpath, follows a link to a file that is yet to be made. */
static spmx_status resolve(const char *path, char *target) {
    char current[PATH_MAX], link[PATH_MAX], folder[PATH_MAX];
    SPMX_TRY(spmx_path_print(current, "%s", path));
    ssize_t length = 0;
    for (int hops = 0; hops < MOST_LINKS && (length = readlink(current, link, sizeof link - 1)) > 0; hops++) {
        SPMX_TRY(
            spmx_path_print(folder, "%.*s", link[0] == '/' ? 0 : spmx_path_folder_length(current), current));
        SPMX_TRY(spmx_path_print(current, "%s%.*s", folder, (int)length, link));
    }
    SPMX_TRY(spmx_path_print(link, "%.*s.", spmx_path_folder_length(current), current));
    if (!realpath(link, folder))
        return errno == ENOENT ? spmx_fail(SPMX_NOT_FOUND, "the folder %.*s does not exist",
                                           spmx_path_folder_length(current), current)
                               : spmx_disk_fail("reach its folder");
    return spmx_path_print(target, "%s/%s", folder[1] ? folder : "",
                           current + spmx_path_folder_length(current));
}

static spmx_status check_target(const char *target) {
    struct stat older;
    if (stat(target, &older) != 0)
        return errno == ENOENT ? SPMX_OK : spmx_disk_fail("write");
    if (!S_ISREG(older.st_mode))
        return spmx_fail(SPMX_INVALID, "cannot write: it is %s",
                         S_ISDIR(older.st_mode) ? "a directory" : "not a regular file");
    return access(target, W_OK) == 0 ? SPMX_OK : spmx_disk_fail("write");
}

spmx_status spmx_staging_choose(const char *path, spmx_staging_names *names) {
    uint64_t token = 0;
    spmx_disk_refresh(path);
    SPMX_TRY(resolve(path, names->target));
    SPMX_TRY(check_target(names->target));
    SPMX_TRY(spmx_disk_token(&token));
    int folder = spmx_path_folder_length(names->target);
    SPMX_TRY(spmx_path_print(names->draft, "%.*s.spmx-%016" PRIx64 ".new", folder, names->target, token));
    return spmx_path_print(names->backup, "%.*s.spmx-%016" PRIx64 ".old", folder, names->target, token);
}

spmx_status spmx_staging_begin(const spmx_staging_names *names, spmx_staging **staging) {
    SPMX_TRY(SPMX_NEW(*staging, 1));
    (*staging)->names = *names;
    pthread_mutex_lock(&staged_lock);
    (*staging)->next = staged;
    staged = *staging;
    pthread_mutex_unlock(&staged_lock);
    return SPMX_OK;
}

void spmx_staging_end(spmx_staging *staging) {
    if (!staging)
        return;
    pthread_mutex_lock(&staged_lock);
    spmx_staging *_Atomic *link = &staged;
    while (*link != staging)
        link = &(*link)->next;
    *link = staging->next;
    pthread_mutex_unlock(&staged_lock);
    if (!abandoned) /* Otherwise a handler on another thread may still be reading it. */
        spmx_free(staging);
}

void spmx_save_abandon(void) {
    int saved = errno;
    abandoned = true;
    for (const spmx_staging *staging = staged; staging; staging = staging->next) {
        unlink(staging->names.draft);
        unlink(staging->names.backup);
        unlink(staging->spool);
    }
    errno = saved;
}

spmx_status spmx_staging_create(const spmx_staging *staging, int *descriptor) {
    struct stat older;
    bool replacing = stat(staging->names.target, &older) == 0;
    mode_t mode = replacing ? (older.st_mode & 0777) | S_IWUSR : 0666;
    *descriptor = open(staging->names.draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (*descriptor < 0)
        return spmx_disk_fail("create a file in its folder");
    if (replacing)
        fchmod(*descriptor, mode); /* undoes the umask, on disks that keep permissions */
    return SPMX_OK;
}

spmx_status spmx_staging_spool(spmx_staging *staging, int *descriptor) {
    SPMX_TRY(spmx_path_print(staging->spool, "%s-XXXXXX", staging->names.draft));
    *descriptor = mkostemp(staging->spool, O_CLOEXEC);
    if (*descriptor < 0)
        return spmx_disk_fail("create a file in its folder");
    unlink(staging->spool);
    return SPMX_OK;
}

/* Publishes the first, then the rest. */
spmx_status spmx_staging_publish(spmx_staging *const *stagings, int count) {
    if (count == 0)
        return SPMX_OK;
    const spmx_staging_names *names = &stagings[0]->names;
    bool backed_up = count > 1 && link(names->target, names->backup) == 0;
    bool is_new = count > 1 && !backed_up && errno == ENOENT;
    spmx_status status = SPMX_OK;
    if (rename(names->draft, names->target) != 0)
        status = spmx_fail_at(spmx_disk_fail("put the file in place"), "%s", names->target);
    else if ((status = spmx_staging_publish(stagings + 1, count - 1)) != SPMX_OK && backed_up)
        rename(names->backup, names->target);
    else if (status != SPMX_OK && is_new)
        unlink(names->target);
    if (backed_up)
        unlink(names->backup);
    return status;
}
