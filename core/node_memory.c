#include "core/node_memory.h"

#include "core/status.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t own;
static _Atomic int64_t *shared;

static spmx_label name_of(uint64_t token) {
    spmx_label name = {""};
    spmx_label_add(&name, "/spmx-%" PRIx64, token);
    return name;
}

static _Atomic int64_t *map_count(uint64_t token) {
    int descriptor = shm_open(name_of(token).text, O_RDWR | O_CREAT, 0600);
    if (descriptor < 0)
        return NULL;
    void *count = posix_fallocate(descriptor, 0, sizeof *shared) == 0
                      ? mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
                      : MAP_FAILED;
    close(descriptor);
    return count == MAP_FAILED ? NULL : count;
}

void spmx_node_join(uint64_t token) {
    pthread_mutex_lock(&lock);
    if (!shared && (shared = map_count(token)))
        *shared += own;
    pthread_mutex_unlock(&lock);
}

void spmx_node_unlink(uint64_t token) {
    shm_unlink(name_of(token).text);
}

int64_t spmx_node_count(int64_t bytes) {
    pthread_mutex_lock(&lock);
    own += bytes;
    int64_t others = shared ? (*shared += bytes) - own : 0;
    pthread_mutex_unlock(&lock);
    return others;
}
