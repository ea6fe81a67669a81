#include "io/file.h"

#include "core/type.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { SAMPLE_BYTES = 16 << 10 };

spmx_status spmx_file_open_local(const char *path, spmx_file *file) {
    /* Without O_NONBLOCK, opening a FIFO waits for a writer. */
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    file->is_open = file->descriptor >= 0;
    struct stat about;
    if (!file->is_open || fstat(file->descriptor, &about) != 0)
        return spmx_fail(errno == ENOENT ? SPMX_NOT_FOUND : SPMX_IO_ERROR, "cannot open the file: %s",
                         strerror(errno));
    if (S_ISDIR(about.st_mode))
        return spmx_fail(SPMX_INVALID, "this is a directory, not a file");
    if (!S_ISREG(about.st_mode))
        return spmx_fail(SPMX_INVALID, "this is a pipe or a device; spmx reads regular files only");
    file->size = about.st_size;
    return SPMX_OK;
}

/* Hashes the size, the head and the tail; in an archive or a .gz file, the tail holds checksums of the rest.
 */
static spmx_status fingerprint(const spmx_file *file, uint64_t *digest) {
    char sample[2 * SAMPLE_BYTES];
    int64_t bytes = spmx_min(file->size, SAMPLE_BYTES);
    SPMX_TRY(spmx_file_read(file, 0, sample, bytes));
    SPMX_TRY(spmx_file_read(file, file->size - bytes, sample + bytes, bytes));
    *digest = XXH3_64bits_withSeed(sample, 2 * (size_t)bytes, (uint64_t)file->size);
    return SPMX_OK;
}

spmx_status spmx_file_open(spmx_mesh *mesh, const char *path, spmx_file *file) {
    uint64_t digest = 0;
    spmx_status status = spmx_file_open_local(path, file);
    if (status == SPMX_OK)
        status = fingerprint(file, &digest);
    /* If rank 0 fails too, its message wins; so one that names a rank tells of a fault on some ranks only. */
    if (status != SPMX_OK && mesh->rank > 0)
        return spmx_fail_at(status, "on rank %d", mesh->rank);
    SPMX_TRY(status);
    return spmx_check_same(mesh, digest, "the file");
}

spmx_status spmx_file_read(const spmx_file *file, int64_t offset, void *to, int64_t bytes) {
    for (int64_t done = 0; done < bytes;) {
        ssize_t got = pread(file->descriptor, (char *)to + done, (size_t)(bytes - done), offset + done);
        if (got == 0)
            return spmx_fail(SPMX_INVALID, "the file is cut short: it ends before byte %" PRId64,
                             offset + bytes);
        if (got < 0 && errno != EINTR)
            return spmx_fail(SPMX_IO_ERROR, "cannot read the file: %s", strerror(errno));
        done += spmx_max(got, 0);
    }
    return SPMX_OK;
}

void spmx_file_close(spmx_file *file) {
    if (file->is_open)
        close(file->descriptor);
    *file = (spmx_file){0};
}
