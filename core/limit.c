/* How much memory the node, and the cgroups around this process, allow. */
#include "core/memory.h"
#include "core/number.h"
#include "core/type.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int64_t limit;

/* The tightest limit of `group` and its ancestors. A file that is absent or says "max" sets none. */
static void apply_group(const char *root, char *group, const char *name) {
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        char path[2 * PATH_MAX], text[32];
        snprintf(path, sizeof path, "%s%s/%s", root, group, name);
        FILE *file = fopen(path, "re");
        if (!file)
            continue;
        int64_t bytes = 0;
        if (fgets(text, sizeof text, file) && spmx_parse_integer(text, text + strlen(text), &bytes))
            limit = spmx_min(limit, bytes);
        fclose(file);
    }
}

static void find_limit(void) {
    limit = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        char *version_1 = strstr(line, ":memory:");
        if (strncmp(line, "0::", 3) == 0)
            apply_group("/sys/fs/cgroup", line + 3, "memory.max");
        else if (version_1)
            apply_group("/sys/fs/cgroup/memory", version_1 + strlen(":memory:"), "memory.limit_in_bytes");
    }
    fclose(groups);
}

int64_t spmx_memory_limit(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_limit);
    return limit;
}
