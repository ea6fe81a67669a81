#include "io/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

spmx_status spmx_disk_fail(const char *action) {
    char reason[128];
    spmx_status status = errno == ENOENT ? SPMX_NOT_FOUND : SPMX_IO_ERROR;
    return spmx_fail(status, "cannot %s: %s", action, strerror_r(errno, reason, sizeof reason));
}

spmx_status spmx_path_print(char *path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= PATH_MAX)
        return spmx_fail(SPMX_UNSUPPORTED, "the path is longer than %d bytes", PATH_MAX - 1);
    return SPMX_OK;
}

spmx_status spmx_disk_token(uint64_t *token) {
    return getentropy(token, sizeof *token) == 0 ? SPMX_OK : spmx_disk_fail("draw a random name");
}

int spmx_path_folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* Has the client ask the server whether the folder in the first `length` bytes has changed. False if it takes
 * the folder itself for missing. */
static bool refresh_folder(const char *path, int length) {
    char folder[PATH_MAX];
    struct statx about;
    snprintf(folder, sizeof folder, "%.*s.", length, path);
    return statx(AT_FDCWD, folder, AT_STATX_FORCE_SYNC, STATX_MTIME | STATX_CTIME, &about) == 0 ||
           errno != ENOENT;
}

void spmx_disk_refresh(const char *path) {
    int length = spmx_path_folder_length(path);
    if (refresh_folder(path, length))
        return;
    for (int end = 0; end <= length; end++)
        if (end == 0 || path[end - 1] == '/')
            refresh_folder(path, end);
}

/* O_NONBLOCK also refuses a regular file that is under a lease, as a file server's files are while a client
 * has them open. The second try waits until the lease is given up. */
int spmx_disk_open(const char *path, int flags) {
    int descriptor = open(path, flags | O_CLOEXEC | O_NONBLOCK);
    return descriptor < 0 && errno == EWOULDBLOCK ? open(path, flags | O_CLOEXEC) : descriptor;
}

/* Linux's NFS client widens a write to whole pages, and so sends zeros over a neighbour's bytes. It does not
 * if it holds a lock on a part of the file, or if the write is synchronous, which is slower. */
int spmx_disk_open_shared(const char *path, int writer) {
    struct flock past_the_end = {.l_type = F_WRLCK, .l_start = (INT64_C(1) << 62) + writer, .l_len = 1};
    spmx_disk_refresh(path);
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0 || fcntl(descriptor, F_OFD_SETLK, &past_the_end) == 0)
        return descriptor;
    close(descriptor);
    return open(path, O_WRONLY | O_CLOEXEC | O_DSYNC);
}

spmx_status spmx_disk_write(int descriptor, int64_t offset, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(descriptor, (const char *)bytes + done, size - done, offset + (int64_t)done);
        if (put < 0 && errno != EINTR)
            return spmx_disk_fail("write");
        done += put > 0 ? (size_t)put : 0;
    }
    return SPMX_OK;
}

spmx_status spmx_disk_settle(int *descriptor) {
    /* EINVAL: this kind of file has nothing to sync. */
    spmx_status status = fsync(*descriptor) == 0 || errno == EINVAL ? SPMX_OK : spmx_disk_fail("write");
    if (close(*descriptor) != 0 && status == SPMX_OK)
        status = spmx_disk_fail("write");
    *descriptor = -1;
    return status;
}

void spmx_disk_close(int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}
