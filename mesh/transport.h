/* What carries bytes between ranks. Everything above plans against this table, and so runs unchanged on MPI
 * or on ranks that one process only simulates. A transport that fails ends the job. */
#ifndef SPMX_MESH_TRANSPORT_H
#define SPMX_MESH_TRANSPORT_H

#include "core/status.h"

/* One message: `count` spans, one after the other. The arrays last until the message has been waited for.
 * Messages between two ranks match in the order in which they were posted. */
typedef struct spmx_message {
    int peer;
    bool outgoing;
    int count;
    void **spans;
    int *lengths;
} spmx_message;

enum { SPMX_MOST_REQUEST_BYTES = 48 };

typedef struct spmx_transport spmx_transport;

typedef struct spmx_transport_ops {
    void (*reduce)(spmx_transport *, int64_t *values, int count, spmx_reduction how);
    void (*broadcast)(spmx_transport *, void *data, int bytes, int root);
    void (*gather_all)(spmx_transport *, const void *mine, void *all, int bytes_each);
    /* Sums over the ranks that share this rank's memory. */
    void (*sum_on_node)(spmx_transport *, int64_t *values, int count);

    size_t request_size;
    void (*post)(spmx_transport *, const spmx_message *message, void *request);
    bool (*test)(spmx_transport *, void *requests, int count);
    void (*wait)(spmx_transport *, void *requests, int count);

    /* Nonblocking collectives, one at a time. They match only their own kind. */
    void (*start_barrier)(spmx_transport *, void *request);
    void (*start_sum)(spmx_transport *, int64_t *value, void *request);

    /* A notice is a few words that the peer does not expect. Its request completes once it has been taken. */
    void (*send_notice)(spmx_transport *, int peer, int64_t *words, int count, void *request);
    /* False if no notice has come. */
    bool (*take_notice)(spmx_transport *, int *peer, int64_t *words, int count);
    /* True once the requests are complete; false as soon as there is a notice to take. */
    bool (*wait_unless_notice)(spmx_transport *, void *requests, int count);

    /* Collective: makes `copy`, which is `size` zeroed bytes, a transport whose traffic never meets this
     * one's. */
    size_t size;
    void (*duplicate)(spmx_transport *, spmx_transport *copy);
    void (*close)(spmx_transport *);
} spmx_transport_ops;

/* The first member of each transport's own struct. */
struct spmx_transport {
    const spmx_transport_ops *ops;
    int rank, size;
    const struct spmx_mesh *mesh; /* that it carries */
};

#endif
