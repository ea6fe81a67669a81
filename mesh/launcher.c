#include "mesh/launcher.h"

#include "core/number.h"

#include <stdlib.h>
#include <string.h>

static int64_t largest_of(const char *const *names, const char **variable) {
    int64_t largest = 0, number = 0;
    for (; *names; names++) {
        const char *text = getenv(*names);
        if (text && spmx_parse_integer(text, text + strlen(text), &number) && number > largest) {
            largest = number;
            *variable = *names;
        }
    }
    return largest;
}

/* SLURM_NTASKS is left out: a batch script has it too, and may well run a program on one rank. */
int64_t spmx_launched_ranks(const char **variable) {
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",      "MV2_COMM_WORLD_SIZE",
                                        "SLURM_STEP_NUM_TASKS", "FLUX_JOB_SIZE", NULL};
    return largest_of(names, variable);
}

int64_t spmx_launched_ranks_on_node(void) {
    static const char *const names[] = {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
                                        "MV2_COMM_WORLD_LOCAL_SIZE", "PALS_LOCAL_SIZE", NULL};
    return largest_of(names, &(const char *){NULL});
}
