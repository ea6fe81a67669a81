/* What the launcher of a job (mpirun, mpiexec or srun) says about it in the environment. */
#ifndef SPMX_MESH_LAUNCHER_H
#define SPMX_MESH_LAUNCHER_H

#include <stdint.h>

/* The most ranks that any launcher says it has started, and the variable that says so; 0 if none does. */
int64_t spmx_launched_ranks(const char **variable);
/* The same for this node. */
int64_t spmx_launched_ranks_on_node(void);

#endif
