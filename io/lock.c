/* The job that creates the file owns it. It shows that it is alive in two ways: it holds an fcntl lock on the
 * file, and it touches the file every second. Another job that sees the lock knows that the owner is alive.
 * If it sees none, the owner is surely dead only if both use the same mount on the same node, since a file
 * system may refuse locks or keep them within a node. Anywhere else it waits ten seconds for a touch. */
#include "io/lock.h"

#include "core/memory.h"
#include "io/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { SILENT_SECONDS = 10, LOOKS_A_SECOND = 5, MOST_TRIES = 10, BOOT_ID_BYTES = 36 };

struct spmx_lock {
    char path[PATH_MAX];
    int descriptor;
    spmx_label record; /* the file's text: a random token and, if the fcntl lock was granted, the mount */
    pthread_t toucher;
    bool is_touching;
    sem_t released;
};

/* The file at one moment. */
typedef struct lock_state {
    bool exists, is_locked, is_dead;
    spmx_label record;
    struct timespec touched;
} lock_state;

/* Names the running kernel and its mount of the file; empty if it cannot. */
static spmx_label mount_of(int descriptor) {
    char boot_id[BOOT_ID_BYTES + 1] = "";
    struct stat about;
    spmx_label mount = {""};
    int kernel = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (kernel >= 0 && read(kernel, boot_id, BOOT_ID_BYTES) > 0 && fstat(descriptor, &about) == 0)
        spmx_label_add(&mount, " %s:%" PRIu64 "\n", boot_id, (uint64_t)about.st_dev);
    spmx_disk_close(&kernel);
    return mount;
}

/* An NFS 4 client that only reads a file may get a delegation, and then answers from its cache. Opening for
 * writing prevents that, but is not allowed if the file is another user's. */
static int open_to_look(const char *path) {
    int descriptor = spmx_disk_open(path, O_RDWR | O_NOFOLLOW);
    return descriptor < 0 && errno == EACCES ? spmx_disk_open(path, O_RDONLY | O_NOFOLLOW) : descriptor;
}

static spmx_status look(const char *path, lock_state *seen) {
    struct flock whole = {.l_type = F_RDLCK};
    struct stat about;
    *seen = (lock_state){0};
    spmx_disk_refresh(path);
    int descriptor = open_to_look(path);
    seen->exists = descriptor >= 0 && fstat(descriptor, &about) == 0 &&
                   read(descriptor, seen->record.text, sizeof seen->record.text - 1) >= 0;
    spmx_status status =
        seen->exists || errno == ENOENT || errno == ESTALE ? SPMX_OK : spmx_disk_fail("read the lock file");
    if (seen->exists) {
        /* An owner locks before it writes its record, so the record is read first. */
        bool has_locks = fcntl(descriptor, F_OFD_GETLK, &whole) == 0;
        spmx_label mount = mount_of(descriptor);
        seen->touched = about.st_mtim;
        seen->is_locked = has_locks && whole.l_type != F_UNLCK;
        seen->is_dead = has_locks && !seen->is_locked && *mount.text && strstr(seen->record.text, mount.text);
    }
    spmx_disk_close(&descriptor);
    return status;
}

static bool is_unchanged(const lock_state *before, const lock_state *now) {
    return strcmp(now->record.text, before->record.text) == 0 &&
           now->touched.tv_sec == before->touched.tv_sec && now->touched.tv_nsec == before->touched.tv_nsec;
}

static spmx_status refuse(const char *path) {
    return spmx_fail(SPMX_IO_ERROR, "another job is saving there, and holds %s", path);
}

/* Two jobs may find the owner dead at the same time, and the slower must not remove the file that the faster
 * has made since. So each locks the dead file, and removes it only if the path still leads there. */
static spmx_status remove_dead(const char *path, const lock_state *dead) {
    lock_state now = {0};
    int descriptor = open_to_look(path);
    bool is_taken =
        fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0 && errno == EAGAIN;
    spmx_status status = is_taken ? refuse(path) : look(path, &now);
    if (now.exists && is_unchanged(dead, &now) && unlink(path) != 0 && errno != ENOENT)
        status = spmx_disk_fail("remove a dead job's lock file");
    spmx_disk_close(&descriptor);
    return status;
}

/* Refuses if the file's owner is alive, and removes the file if it is dead. After success, creating it is
 * worth another try. */
static spmx_status clear(const char *path) {
    lock_state first, now;
    SPMX_TRY(look(path, &first));
    for (int looks = 0;; looks++) {
        SPMX_TRY(look(path, &now));
        if (!first.exists || !now.exists)
            return SPMX_OK;
        if (now.is_locked || !is_unchanged(&first, &now))
            return refuse(path);
        if (now.is_dead || looks == SILENT_SECONDS * LOOKS_A_SECOND)
            return remove_dead(path, &now);
        for (struct timespec rest = {.tv_nsec = 1000000000 / LOOKS_A_SECOND}; nanosleep(&rest, &rest) != 0;)
            continue;
    }
}

static void *keep_touching(void *held) {
    spmx_lock *lock = held;
    for (struct timespec next;; futimens(lock->descriptor, NULL)) {
        clock_gettime(CLOCK_REALTIME, &next);
        next.tv_sec++;
        if (sem_timedwait(&lock->released, &next) == 0)
            return NULL;
    }
}

/* The thread takes none of the caller's signals. */
static spmx_status start_touching(spmx_lock *lock) {
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    int error = pthread_create(&lock->toucher, NULL, keep_touching, lock);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    lock->is_touching = error == 0;
    errno = error;
    return error ? spmx_disk_fail("start the thread that keeps the lock") : SPMX_OK;
}

static spmx_status write_record(spmx_lock *lock) {
    uint64_t token = 0;
    bool granted = fcntl(lock->descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
    SPMX_TRY(spmx_disk_token(&token));
    spmx_label_add(&lock->record, "%016" PRIx64 "%s", token,
                   granted ? mount_of(lock->descriptor).text : "\n");
    SPMX_TRY(spmx_disk_write(lock->descriptor, 0, lock->record.text, strlen(lock->record.text)));
    return fsync(lock->descriptor) == 0 || errno == EINVAL ? SPMX_OK : spmx_disk_fail("write");
}

static spmx_status take(spmx_lock *lock, const char *path) {
    SPMX_TRY(spmx_path_print(lock->path, "%s", path));
    for (int tries = 1; (lock->descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0;
         tries++)
        SPMX_TRY(errno == EEXIST && tries < MOST_TRIES
                     ? clear(path)
                     : spmx_fail_at(spmx_disk_fail("create the file"), "%s", path));
    spmx_status status = write_record(lock);
    if (status != SPMX_OK)
        unlink(path);
    return status == SPMX_OK ? start_touching(lock) : status;
}

spmx_status spmx_lock_take(const char *path, spmx_lock **lock) {
    *lock = NULL;
    SPMX_TRY(SPMX_NEW(*lock, 1));
    (*lock)->descriptor = -1;
    sem_init(&(*lock)->released, 0, 0);
    spmx_status status = take(*lock, path);
    if (status != SPMX_OK) {
        spmx_lock_release(*lock);
        *lock = NULL;
    }
    return status;
}

bool spmx_lock_is_held(const spmx_lock *lock) {
    lock_state seen;
    return lock && *lock->record.text && look(lock->path, &seen) == SPMX_OK &&
           strcmp(seen.record.text, lock->record.text) == 0;
}

void spmx_lock_release(spmx_lock *lock) {
    if (!lock)
        return;
    sem_post(&lock->released);
    if (lock->is_touching)
        pthread_join(lock->toucher, NULL);
    if (spmx_lock_is_held(lock))
        unlink(lock->path);
    spmx_disk_close(&lock->descriptor);
    sem_destroy(&lock->released);
    spmx_free(lock);
}
