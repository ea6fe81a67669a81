/* The ranks of a job, their named axes, and how they come to one verdict.
 *
 * No failure on one rank may leave another waiting. Two rules see to that:
 *  - Every collective function begins with spmx_agree.
 *  - The outermost call, and only that one, ends with spmx_conclude.
 * So a rank that fails simply returns. Its spmx_conclude meets the others' next spmx_agree, wherever that is;
 * they return too, and all leave spmx_conclude with the same status and message. */
#ifndef SPMX_MESH_MESH_H
#define SPMX_MESH_MESH_H

#include "mesh/transport.h"

enum { SPMX_MAX_AXES = 64, SPMX_AXIS_NAME_SIZE = 64 };

/* A set of mesh axes: bit 1 << axis for each. */
typedef uint64_t spmx_axes;

typedef struct spmx_axis {
    char name[SPMX_AXIS_NAME_SIZE];
    int size, stride; /* a rank's coordinate is rank / stride % size */
} spmx_axis;

/* One thread at a time may communicate through a mesh. */
typedef struct spmx_mesh {
    spmx_transport *transport;
    int rank, size;
    int axis_count;
    spmx_axis axes[SPMX_MAX_AXES];
    int64_t largest_message; /* in bytes; longer ones are split */
    int64_t bytes_sent;      /* to other ranks, so far; a reduction counts its operand once */
    int64_t messages_sent;   /* likewise; a collective counts as spmx_collective_messages */
    spmx_status verdict;     /* the failure agreed on and not yet concluded */
    int culprit;
    bool abandoned;               /* by the culprit, so that every later agreement fails at once */
    struct spmx_context *context; /* that the mesh serves, or NULL; only runtime/ looks at it */
    /* What this rank is doing, for the message of a timeout. Each may be NULL or 0. */
    const char *activity, *file;
    int line;
} spmx_mesh;

/* Outermost and collective: a mesh with the one axis x on a duplicate of `transport`. */
spmx_status spmx_mesh_open(spmx_transport *transport, spmx_mesh **mesh);
/* Collective: the same axes on a transport of their own. */
spmx_status spmx_mesh_duplicate(spmx_mesh *mesh, spmx_mesh **copy);
void spmx_mesh_close(spmx_mesh *mesh);

/* Sets the axes from text such as "x=2,y=*". Changes nothing if it fails. */
spmx_status spmx_mesh_shape(spmx_mesh *mesh, const char *text);
spmx_label spmx_mesh_text(const spmx_mesh *mesh);

/* The axes of more than one rank; no others appear in layouts. */
spmx_axes spmx_mesh_axes(const spmx_mesh *mesh);
/* The number of ranks along `axes`. */
int spmx_mesh_span(const spmx_mesh *mesh, spmx_axes axes);
/* The rank that has the coordinates of `rank` on `axes`, and 0 on the others. */
int spmx_mesh_project(const spmx_mesh *mesh, int rank, spmx_axes axes);

/* Collective. If any rank brings a failure, all get that of the lowest such rank, with its message. */
spmx_status spmx_agree(spmx_mesh *mesh, spmx_status status);
/* The same, preferring the failure with the lowest `order`, which is below 2^31. */
spmx_status spmx_agree_in_order(spmx_mesh *mesh, spmx_status status, int64_t order);
/* The same. After success `*flag` is set on all ranks if it was on any, at no further cost. */
spmx_status spmx_agree_with_flag(spmx_mesh *mesh, spmx_status status, int64_t order, bool *flag);
spmx_status spmx_conclude(spmx_mesh *mesh, spmx_status status);
/* A rank's last call on the mesh. It meets the others' next agreement, which then fails, or this same call.
 */
void spmx_abandon(spmx_mesh *mesh);

/* An agreement that no rank has to wait for, and that passes on no error message: it counts the ranks that
 * have failed, and those that raise a flag. */
typedef struct spmx_vote {
    int64_t tally;
    _Alignas(void *) char request[SPMX_MOST_REQUEST_BYTES];
} spmx_vote;

/* Every rank must start the vote, which stays where it is until it is over. */
void spmx_vote_start(spmx_vote *vote, spmx_mesh *mesh, bool failed, bool flag);
/* Says whether the vote is over, as it always is with `wait`; and if so, sets the two counts. */
bool spmx_vote_advance(spmx_vote *vote, spmx_mesh *mesh, bool wait, int *failures, int *flags);

/* The messages that a rank is taken to send in a collective: log2 of the ranks, rounded up. */
int spmx_collective_messages(const spmx_mesh *mesh);
/* Adds a collective in which this rank sends `bytes` to the mesh's counts. */
void spmx_count_collective(spmx_mesh *mesh, int64_t bytes);

/* Collective, each for less than 2^31 bytes a rank. */
spmx_status spmx_reduce(spmx_mesh *mesh, int64_t *values, int count, spmx_reduction how);
spmx_status spmx_broadcast(spmx_mesh *mesh, void *data, size_t bytes, int root);
spmx_status spmx_gather_all(spmx_mesh *mesh, const void *mine, void *all, size_t bytes_each);
/* Collective: the sum of `value` over the ranks before this one, and over all. */
spmx_status spmx_prefix_sum(spmx_mesh *mesh, int64_t value, int64_t *before, int64_t *total);
/* Collective: fails with "WHAT differs between ranks" unless all bring the same `digest`. */
spmx_status spmx_check_same(spmx_mesh *mesh, uint64_t digest, const char *what);
/* The same without its opening agreement, for a caller that has just come from one. */
spmx_status spmx_compare_digests(spmx_mesh *mesh, uint64_t digest, const char *what);
/* Collective: an even share of the node's memory, for each of its ranks. */
spmx_status spmx_memory_share(spmx_mesh *mesh, int64_t *bytes);
/* Collective: refuses unless every node has room for what its ranks hold and the `bytes` each is about to
 * take. */
spmx_status spmx_check_memory(spmx_mesh *mesh, double bytes);

#endif
