/* A plugin's kernel as a step of the plan. */
#ifndef SPMX_PLUGIN_KERNEL_H
#define SPMX_PLUGIN_KERNEL_H

#include "plan/build.h"

/* The step's parameters. They point to nothing in the plan, so that a constant result can outlast it. */
typedef struct spmx_kernel_params {
    spmx_status (*run)(spmx_call *call);
    uint64_t operand_types; /* a digest: the kernel can see them through its node */
    size_t data_size;
    int64_t threads;
    /* The kernel's data, and then the names of its inputs as a signature. */
    _Alignas(max_align_t) char bytes[];
} spmx_kernel_params;

spmx_status spmx_run_kernel(spmx_call *call);

/* Refuses a layout that is not one for `type`. */
spmx_status spmx_check_layout(const spmx_mesh *mesh, const spmx_layout *layout, const spmx_type *type);
/* Takes a pending sum and leaves the blocks where they are, as spmx_value_layout says they will be. */
spmx_status spmx_complete(spmx_expansion *e, spmx_value **value);

#endif
