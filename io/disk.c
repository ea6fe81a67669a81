#include "io/disk.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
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
