#include "runtime/platform.h"

#include "mesh/mpi.h"

#include <string.h>
#include <sys/utsname.h>

/* Leaves one space between words, in place of all that is blank or not ASCII. */
static spmx_label tidy(const char *text) {
    spmx_label words = {""};
    bool gap = false;
    for (; *text; text++) {
        bool visible = *text > ' ' && *text <= '~';
        if (visible)
            spmx_label_add(&words, "%s%c", gap && *words.text ? " " : "", *text);
        gap = !visible;
    }
    return words;
}

/* The value of the first line "KEY : VALUE", or nothing. */
static spmx_label look_up(FILE *cpuinfo, const char *key) {
    char line[1024];
    if (!cpuinfo || fseek(cpuinfo, 0, SEEK_SET) != 0)
        return tidy("");
    while (fgets(line, sizeof line, cpuinfo)) {
        char *value = line;
        if (strcmp(tidy(strsep(&value, ":")).text, key) == 0 && value)
            return tidy(value);
    }
    return tidy("");
}

spmx_label spmx_processor_name(FILE *cpuinfo, const char *architecture) {
    spmx_label name = look_up(cpuinfo, "model name");
    if (*name.text)
        return name;
    spmx_label maker = look_up(cpuinfo, "CPU implementer"), part = look_up(cpuinfo, "CPU part");
    name = tidy(architecture);
    if (*part.text)
        spmx_label_add(&name, " (implementer %s, part %s)", maker.text, part.text);
    return name;
}

static spmx_label own_processor(void) {
    struct utsname system = {0};
    uname(&system);
    FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
    spmx_label name = spmx_processor_name(cpuinfo, system.machine);
    if (cpuinfo)
        fclose(cpuinfo);
    return name;
}

/* Each of a node's n ranks adds 1/n, in fixed point, so the sum over all ranks is the number of nodes. */
static spmx_status count_nodes(spmx_mesh *mesh, int *nodes) {
    const int64_t whole = INT64_C(1) << 32;
    int64_t neighbours = 1;
    SPMX_TRY(spmx_agree(mesh, SPMX_OK));
    mesh->transport->ops->sum_on_node(mesh->transport, &neighbours, 1);
    int64_t shares = whole / neighbours;
    SPMX_TRY(spmx_reduce(mesh, &shares, 1, SPMX_REDUCE_SUM));
    *nodes = (int)((shares + whole / 2) / whole);
    return SPMX_OK;
}

spmx_status spmx_platform_survey(spmx_mesh *mesh, spmx_pool *pool, spmx_platform *platform) {
    spmx_label own = own_processor(), *names = NULL;
    SPMX_TRY(SPMX_POOL_NEW(pool, names, mesh->size));
    SPMX_TRY(spmx_pool_take(pool, (void *)&platform->processors, mesh->size, sizeof(char *)));
    SPMX_TRY(spmx_gather_all(mesh, &own, names, sizeof own));
    for (int rank = 0; rank < mesh->size; rank++)
        platform->processors[rank] = names[rank].text;
    platform->mpi = tidy(spmx_mpi_library().text);
    return count_nodes(mesh, &platform->nodes);
}
