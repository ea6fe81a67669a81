/* How much memory and processor time the node, and the cgroups around this process, allow. */
#include "core/memory.h"
#include "core/number.h"
#include "core/parallel.h"
#include "core/type.h"

#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int64_t limit;
static double quota = INFINITY;

/* Number `index`, from 0, on the first line of a file; -1 if the file is absent or says "max". */
static int64_t read_number(const char *folder, const char *name, int index) {
    char path[3 * PATH_MAX], text[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    int64_t number = -1;
    const char *at = fgets(text, sizeof text, file);
    fclose(file);
    for (; at && index >= 0; index--)
        at = spmx_parse_integer(at + (*at == ' '), text + strlen(text), &number);
    return at ? number : -1;
}

static void apply_bytes(int64_t bytes) {
    limit = bytes < 0 ? limit : spmx_min(limit, bytes);
}

static void apply_time(int64_t time, int64_t period) {
    if (time > 0 && period > 0)
        quota = fmin(quota, (double)time / (double)period);
}

/* The limits of `group` and its ancestors, under the names of either version of cgroups. */
static void apply_group(const char *controllers, char *group) {
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        char folder[2 * PATH_MAX];
        snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s%s", controllers, group);
        apply_bytes(read_number(folder, "memory.max", 0));
        apply_bytes(read_number(folder, "memory.limit_in_bytes", 0));
        apply_time(read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1));
        apply_time(read_number(folder, "cpu.cfs_quota_us", 0), read_number(folder, "cpu.cfs_period_us", 0));
    }
}

static void find_limits(void) {
    limit = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, groups)) { /* NUMBER:CONTROLLERS:GROUP */
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest)
            apply_group(controllers, strsep(&rest, "\n"));
    }
    fclose(groups);
}

static pthread_once_t once = PTHREAD_ONCE_INIT;

int64_t spmx_memory_limit(void) {
    pthread_once(&once, find_limits);
    return limit;
}

double spmx_processor_quota(void) {
    pthread_once(&once, find_limits);
    return quota;
}
