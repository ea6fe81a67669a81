#include "io/file.h"

#include "core/type.h"
#include "io/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { SAMPLE_BYTES = 16 << 10 };

spmx_status spmx_file_open_local(const char *path, spmx_file *file) {
    spmx_disk_refresh(path);
    file->descriptor = spmx_disk_open(path, O_RDONLY);
    file->is_open = file->descriptor >= 0;
    struct stat about;
    if (!file->is_open || fstat(file->descriptor, &about) != 0)
        return spmx_fail(errno == ENOENT ? SPMX_NOT_FOUND : SPMX_IO_ERROR, "cannot open the file: %s",
                         strerror(errno));
    if (S_ISDIR(about.st_mode))
        return spmx_fail(SPMX_INVALID, "this is a directory, not a file");
    if (!S_ISREG(about.st_mode))
        return spmx_fail(SPMX_INVALID,
                         "this is a pipe or a device; spmx reads regular files only, so save it in one");
    file->size = about.st_size;
    file->version = XXH3_64bits_withSeed(&about.st_ctim, sizeof about.st_ctim, about.st_dev);
    /* The device's number is left out: each node has its own for a shared disk. */
    file->identity = (int64_t)XXH3_64bits_withSeed(&about.st_mtim, sizeof about.st_mtim, about.st_ino);
    return SPMX_OK;
}

/* Hashes the size and a sample at every `stride` bytes, and at the end. */
static spmx_status fingerprint(const spmx_file *file, int64_t stride, uint64_t *digest) {
    char sample[SAMPLE_BYTES];
    int64_t bytes = spmx_min(file->size, SAMPLE_BYTES), last = file->size - bytes;
    *digest = (uint64_t)file->size;
    for (int64_t at = 0;; at = spmx_min(at + stride, last)) {
        SPMX_TRY(spmx_file_read(file, at, sample, bytes));
        *digest = XXH3_64bits_withSeed(sample, (size_t)bytes, *digest);
        if (at == last)
            return SPMX_OK;
    }
}

/* When several ranks fail, the lowest one's message is shown. So a message that names a rank means that rank
 * 0 had no fault. */
static spmx_status name_rank(const spmx_mesh *mesh, spmx_status status) {
    return mesh->rank > 0 ? spmx_fail_at(status, "on rank %d", mesh->rank) : status;
}

spmx_status spmx_file_open(const spmx_mesh *mesh, const char *path, spmx_file *file) {
    SPMX_TRY(name_rank(mesh, spmx_file_open_local(path, file)));
    return name_rank(mesh, fingerprint(file, file->size, &file->ends));
}

/* If all ranks have opened the same file on a shared disk, only its first and last bytes are compared, which
 * is enough to catch a stale cache. Separate copies are hashed in full. */
spmx_status spmx_file_compare(spmx_mesh *mesh, spmx_file *file) {
    int64_t extremes[] = {file->identity, ~file->identity};
    SPMX_TRY(spmx_reduce(mesh, extremes, 2, SPMX_REDUCE_MAX));
    if (extremes[0] == ~extremes[1])
        return spmx_check_same(mesh, file->ends, "the file");
    uint64_t digest = file->whole;
    if (!digest) {
        SPMX_TRY(name_rank(mesh, fingerprint(file, SAMPLE_BYTES, &digest)));
        file->whole = digest;
    }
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
