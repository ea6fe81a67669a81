/* Neighbouring rows of a mesh or a stencil have many sources in common. Up to four such segments form a row
 * group, whose kernel loads each of their sources once. */
#ifndef SPMX_KERNELS_ROW_GROUPS_H
#define SPMX_KERNELS_ROW_GROUPS_H

#include "kernels/kernels.h"
#include "kernels/segments.h"

/* A place in each array of spmx_row_groups. */
typedef struct spmx_group_place {
    int64_t group, source, term;
} spmx_group_place;

/* Starts as all zeros. */
typedef struct spmx_row_groups {
    spmx_group_place end;
    spmx_row_group *groups;
    uint32_t *source;
    void *weights; /* by term; NULL if all are 1 */
    spmx_buffer group_memory, source_memory, weight_memory;
} spmx_row_groups;

typedef struct spmx_grouping {
    const spmx_segments *segments;
    const void *weights; /* or NULL */
    size_t weight_size;
    int64_t least_saving; /* the loads that a group must save for each of its loops */
} spmx_grouping;

/* Appends the groups that pay among the segments from `first` up to `last`. `grouped[i]` says whether segment
 * first + i is in one. Only segments whose sources ascend are grouped. */
spmx_status spmx_group_rows(spmx_row_groups *groups, const spmx_grouping *how, int64_t first, int64_t last,
                            bool *grouped);
void spmx_row_groups_release(spmx_row_groups *groups);

#endif
