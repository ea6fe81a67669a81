/* For LD_PRELOAD: makes a local disk behave as those of clusters do. The words in SPMX_TEST_DISK say how.
 *   pages        An output's writes are widened to whole pages, when Linux's NFS client would widen them.
 *   no-locks     Locks are refused, as on Lustre without `flock`.
 *   local-locks  Each process is a node whose locks no other sees, as on Lustre with `localflock`.
 *   stop-at=N    The process stops itself before it opens a shard for the Nth time.
 *   stop-unlink  The process stops itself before it first removes a checkpoint's lock file.
 *   term-spool   SIGTERM arrives between the making of a spool and the removal of its name. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
enum { PAGE = 4096, DESCRIPTORS = 1024 };

/* By descriptor: what this process has written to a file whose writes are widened; 0 for other files. */
static int caches[DESCRIPTORS];

static const char *setting(const char *word) {
    const char *words = getenv("SPMX_TEST_DISK");
    return words ? strstr(words, word) : NULL;
}

static int cache_of(int descriptor) {
    return descriptor >= 0 && descriptor < DESCRIPTORS ? caches[descriptor] : 0;
}

static void drop_cache(int descriptor) {
    if (cache_of(descriptor)) {
        syscall(SYS_close, caches[descriptor]);
        caches[descriptor] = 0;
    }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORT int open(const char *path, int flags, ...) {
    static int shards_opened;
    va_list rest;
    va_start(rest, flags);
    unsigned mode = va_arg(rest, unsigned);
    va_end(rest);
    const char *stop = setting("stop-at=");
    if (stop && strstr(path, "/spmx-") && strstr(path, ".safetensors") &&
        ++shards_opened == strtol(strchr(stop, '=') + 1, NULL, 10))
        raise(SIGSTOP);
    if (setting("local-locks") && strcmp(path, "/proc/sys/kernel/random/boot_id") == 0)
        path = "/proc/sys/kernel/random/uuid";
    int descriptor = (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    if (descriptor >= 0 && descriptor < DESCRIPTORS && setting("pages") && strstr(path, "/.spmx-") &&
        !(flags & O_DSYNC))
        caches[descriptor] = memfd_create("cache", MFD_CLOEXEC);
    return descriptor;
}

EXPORT int close(int descriptor) {
    drop_cache(descriptor);
    return (int)syscall(SYS_close, descriptor);
}

EXPORT int unlink(const char *path) {
    static int locks_removed, spools_removed;
    if (setting("stop-unlink") && strstr(path, "spmx.lock") && ++locks_removed == 1)
        raise(SIGSTOP);
    if (setting("term-spool") && strstr(path, ".new-") && ++spools_removed == 1)
        raise(SIGTERM);
    return (int)syscall(SYS_unlinkat, AT_FDCWD, path, 0);
}

EXPORT int fcntl(int descriptor, int command, ...) {
    va_list rest;
    va_start(rest, command);
    struct flock *lock = va_arg(rest, struct flock *);
    va_end(rest);
    bool asks = command == F_OFD_GETLK || command == F_GETLK,
         sets = command == F_OFD_SETLK || command == F_SETLK;
    if ((asks || sets) && setting("no-locks")) {
        errno = ENOLCK;
        return -1;
    }
    if (sets && (lock->l_start || lock->l_len))
        drop_cache(descriptor);
    if (!(asks || sets) || !setting("local-locks"))
        return (int)syscall(SYS_fcntl, descriptor, command, lock);
    if (asks)
        lock->l_type = F_UNLCK;
    return 0;
}

EXPORT ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset) {
    int cache = cache_of(descriptor);
    ssize_t put = syscall(SYS_pwrite64, cache ? cache : descriptor, bytes, size, offset);
    char page[PAGE];
    for (off_t at = offset / PAGE * PAGE; cache && at < offset + put; at += PAGE)
        syscall(SYS_pwrite64, descriptor, page, pread(cache, page, PAGE, at), at);
    return put;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
