/* All-reduce, reduce-scatter and all-gather along mesh axes, for changes of layout in which a rank would
 * otherwise send a small message to each of many others. Nothing here communicates: the caller packs its
 * block, runs one exchange for each hop and merges what came, and unpacks.
 *
 * The ranks along the axes form a group. It is cut into at most four nearly equal parts, and each part
 * likewise, down to single ranks. In one hop a rank deals with its counterparts in the sibling parts on one
 * level of that tree: an all-reduce and an all-gather go up it, and a reduce-scatter goes down. Terms are
 * combined in the order of the ranks, so the bits do not depend on timing, and replicas get the same ones. */
#ifndef SPMX_MESH_AXIS_COLLECTIVE_H
#define SPMX_MESH_AXIS_COLLECTIVE_H

#include "mesh/move.h"

/* These two give the same answer on every rank. */
/* Whether a direct move would have a rank send a small message to each of many along `axes`. */
bool spmx_has_many_small_messages(const spmx_mesh *mesh, const spmx_change *change, spmx_axes axes);
/* The hops of a change of dense numbers. It is 0 if the change is none of the three collectives, or if a
 * direct move is as good. */
int spmx_collective_hops(const spmx_mesh *mesh, const spmx_change *change);

enum { SPMX_HOP_RADIX = 4 };

/* Starts as all zeros. A rank holds one flat array before a hop, which it sends from, and another after. */
typedef struct spmx_hop {
    spmx_schedule schedule;
    int64_t count_before, count_after;
    spmx_reduction reduction;
    int term_count;
    struct spmx_hop_term {
        bool own;      /* it comes from the array before the hop, not from what was received */
        bool combines; /* with the terms before it, rather than being copied */
        int64_t from, to, count;
    } terms[2 * SPMX_HOP_RADIX];
    /* The boxes of the block that make up the array: before the first hop, and after the last. */
    struct spmx_boxes {
        int count;
        spmx_box *boxes;
        spmx_buffer memory;
    } packed, unpacked;
} spmx_hop;

spmx_status spmx_hop_plan(spmx_hop *hop, const spmx_mesh *mesh, const spmx_change *change, int index);
void spmx_hop_pack(const spmx_hop *first, const spmx_block *from, void *array);
void spmx_hop_merge(const spmx_hop *hop, spmx_dtype dtype, const void *before, const void *received,
                    void *after);
void spmx_hop_unpack(const spmx_hop *last, const void *array, spmx_block *to);
void spmx_hop_release(spmx_hop *hop);

#endif
