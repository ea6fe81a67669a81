/* The batches that an engine holds, and the sparse all-to-all that delivers their requests, one batch after
 * another. */
#ifndef SPMX_EMBEDDING_QUEUE_H
#define SPMX_EMBEDDING_QUEUE_H

#include "embedding/batch.h"
#include "mesh/discovery.h"

/* Starts as all zeros. */
typedef struct spmx_queue {
    int length, table_count;
    spmx_held_batch *batches; /* [length] */
    /* The progress thread shares the rest, and the batches that are not yet delivered. */
    pthread_mutex_t lock;
    pthread_cond_t woken;
    spmx_held_batch **in_order; /* by number modulo `length`, until they are received */
    int64_t enqueued, delivered;
    spmx_mesh *mesh; /* the queue's own */
    enum { SPMX_QUEUE_IDLE, SPMX_QUEUE_DISCOVERS, SPMX_QUEUE_VOTES, SPMX_QUEUE_EXCHANGES } phase;
    spmx_discovery discovery;
    spmx_vote vote;
    spmx_round round;
    bool has_thread, closing;
    pthread_t thread;
} spmx_queue;

/* Both are collective. The batches' own memory comes from `pool`. */
spmx_status spmx_queue_open(spmx_queue *queue, spmx_mesh *mesh, int length, int table_count, bool with_thread,
                            spmx_pool *pool);
void spmx_queue_close(spmx_queue *queue);
/* Collective: sees every delivery through, also of batches that only some ranks have enqueued. */
void spmx_queue_drain(spmx_queue *queue, spmx_mesh *mesh);

/* The oldest batch in that state, or NULL. */
spmx_held_batch *spmx_queue_find(const spmx_queue *queue, int state);
/* Keeps a failure, and this thread's message, with the batch. */
void spmx_batch_note(spmx_held_batch *batch, spmx_status status);
/* Enqueues a free batch whose requests are ready, or that has failed. */
void spmx_queue_add(spmx_queue *queue, spmx_held_batch *batch);
/* Does what can be done at once, and says whether nothing is left. */
bool spmx_queue_advance(spmx_queue *queue);
/* Waits for the delivery of a batch that every rank has enqueued. */
void spmx_queue_await(spmx_queue *queue, const spmx_held_batch *batch);

#endif
