/* What a job's ranks run on, for the record of a measurement. */
#ifndef SPMX_RUNTIME_PLATFORM_H
#define SPMX_RUNTIME_PLATFORM_H

#include "core/memory.h"
#include "mesh/mesh.h"

#include <stdio.h>

/* All texts are printable ASCII. */
typedef struct spmx_platform {
    int nodes;               /* groups of ranks that share memory; 0 until a survey has succeeded */
    const char **processors; /* by rank */
    spmx_label mpi;          /* this rank's library and its version */
} spmx_platform;

/* Collective. The texts last as long as `pool`. */
spmx_status spmx_platform_survey(spmx_mesh *mesh, spmx_pool *pool, spmx_platform *platform);

/* The model that `cpuinfo` names, in the format of /proc/cpuinfo. Where there is none, or `cpuinfo` is NULL,
 * it is `architecture` and the numbers by which Arm tells its cores apart. */
spmx_label spmx_processor_name(FILE *cpuinfo, const char *architecture);

#endif
