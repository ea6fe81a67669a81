#include "embedding/queue.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

/* The thread polls often at first, and seldom while it waits for a rank that is far behind. */
enum { SHORTEST_NAP_NS = 20000, LONGEST_NAP_NS = 500000 };

void spmx_batch_note(spmx_held_batch *batch, spmx_status status) {
    batch->status = status;
    if (status != SPMX_OK)
        snprintf(batch->message, sizeof batch->message, "%s", spmx_error_message());
}

static spmx_status plan_round(spmx_queue *queue, const spmx_held_batch *batch, int count) {
    SPMX_TRY(queue->discovery.status);
    return spmx_round_plan(&queue->round, queue->mesh, batch->requests, count);
}

/* Takes the batch's requests as far as they can go. The phases are those of a round in the executor, with a
 * vote for the agreement, so that no rank waits unless it asks to. */
static spmx_delivery deliver(spmx_queue *queue, spmx_held_batch *batch, bool wait) {
    spmx_mesh *mesh = queue->mesh;
    int count = SPMX_TRANSFERS_PER_TABLE * queue->table_count, failures = 0, inferring = 0;
    if (queue->phase == SPMX_QUEUE_IDLE) {
        spmx_discovery_start(&queue->discovery, mesh, batch->status == SPMX_OK ? batch->requests : NULL,
                             count, count);
        queue->phase = SPMX_QUEUE_DISCOVERS;
    }
    if (queue->phase == SPMX_QUEUE_DISCOVERS) {
        bool over = spmx_discovery_advance(&queue->discovery, mesh, wait);
        /* A failure is noted at once, while this thread still has its message. */
        if (batch->status == SPMX_OK)
            spmx_batch_note(batch, over ? plan_round(queue, batch, count) : queue->discovery.status);
        if (!over)
            return SPMX_UNDER_WAY;
        spmx_vote_start(&queue->vote, mesh, batch->status != SPMX_OK, batch->inference);
        queue->phase = SPMX_QUEUE_VOTES;
    }
    if (queue->phase == SPMX_QUEUE_VOTES) {
        if (!spmx_vote_advance(&queue->vote, mesh, wait, &failures, &inferring))
            return SPMX_UNDER_WAY;
        if (failures || (inferring > 0 && inferring < mesh->size))
            return failures ? SPMX_CANCELLED : SPMX_DISPUTED;
        spmx_round_start(&queue->round, mesh, batch->requests);
        queue->phase = SPMX_QUEUE_EXCHANGES;
    }
    if (wait)
        spmx_round_finish(&queue->round, mesh);
    return spmx_round_test(&queue->round, mesh) ? SPMX_DELIVERED : SPMX_UNDER_WAY;
}

/* With the lock held. Waits for the batches numbered below `awaited`. */
static bool advance(spmx_queue *queue, int64_t awaited) {
    for (; queue->delivered < queue->enqueued; queue->delivered++, queue->phase = SPMX_QUEUE_IDLE) {
        spmx_held_batch *batch = queue->in_order[queue->delivered % queue->length];
        batch->delivery = deliver(queue, batch, batch->number < awaited);
        if (batch->delivery == SPMX_UNDER_WAY)
            return false;
    }
    return true;
}

static void *keep_advancing(void *argument) {
    spmx_queue *queue = argument;
    pthread_mutex_lock(&queue->lock);
    for (long nap = SHORTEST_NAP_NS; !queue->closing;) {
        int64_t delivered = queue->delivered;
        if (advance(queue, 0)) {
            pthread_cond_wait(&queue->woken, &queue->lock);
        } else {
            pthread_mutex_unlock(&queue->lock);
            nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
            pthread_mutex_lock(&queue->lock);
        }
        nap = queue->delivered > delivered ? SHORTEST_NAP_NS : spmx_min(nap + nap / 4, LONGEST_NAP_NS);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

spmx_status spmx_queue_open(spmx_queue *queue, spmx_mesh *mesh, int length, int table_count, bool with_thread,
                            spmx_pool *pool) {
    *queue = (spmx_queue){
        .table_count = table_count, .lock = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER};
    SPMX_TRY(spmx_mesh_duplicate(mesh, &queue->mesh));
    SPMX_TRY(spmx_discovery_reserve(&queue->discovery, mesh, SPMX_TRANSFERS_PER_TABLE * table_count));
    queue->mesh->activity = "exchanging a batch's ids";
    SPMX_TRY(SPMX_POOL_NEW(pool, queue->batches, length));
    SPMX_TRY(SPMX_POOL_NEW(pool, queue->in_order, length));
    for (; queue->length < length; queue->length++) {
        SPMX_TRY(SPMX_POOL_NEW(pool, queue->batches[queue->length].tables, table_count));
        SPMX_TRY(SPMX_POOL_NEW(pool, queue->batches[queue->length].requests,
                               SPMX_TRANSFERS_PER_TABLE * table_count));
    }
    int error = with_thread ? pthread_create(&queue->thread, NULL, keep_advancing, queue) : 0;
    queue->has_thread = with_thread && !error;
    return error ? spmx_fail(SPMX_UNSUPPORTED, "cannot start the progress thread: %s", strerror(error))
                 : SPMX_OK;
}

static void end_thread(spmx_queue *queue) {
    if (!queue->has_thread)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->closing = true;
    pthread_cond_signal(&queue->woken);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->thread, NULL);
    queue->has_thread = false;
}

void spmx_queue_drain(spmx_queue *queue, spmx_mesh *mesh) {
    int64_t most = queue->enqueued;
    end_thread(queue);
    spmx_conclude(mesh, spmx_reduce(mesh, &most, 1, SPMX_REDUCE_MAX));
    advance(queue, INT64_MAX);
    for (; queue->enqueued < most; queue->enqueued++, queue->phase = SPMX_QUEUE_IDLE)
        deliver(queue, &(spmx_held_batch){.status = SPMX_INVALID}, true);
}

void spmx_queue_close(spmx_queue *queue) {
    end_thread(queue);
    spmx_mesh_close(queue->mesh);
    spmx_discovery_release(&queue->discovery);
    spmx_round_release(&queue->round);
    for (int b = 0; b < queue->length; b++)
        for (int t = 0; t < queue->table_count; t++)
            spmx_table_batch_release(&queue->batches[b].tables[t]);
}

spmx_held_batch *spmx_queue_find(const spmx_queue *queue, int state) {
    spmx_held_batch *oldest = NULL;
    for (spmx_held_batch *batch = queue->batches; batch < queue->batches + queue->length; batch++)
        if ((int)batch->state == state &&
            (!oldest || (state != SPMX_BATCH_FREE && batch->number < oldest->number)))
            oldest = batch;
    return oldest;
}

void spmx_queue_add(spmx_queue *queue, spmx_held_batch *batch) {
    pthread_mutex_lock(&queue->lock);
    batch->state = SPMX_BATCH_ENQUEUED;
    batch->number = queue->enqueued++;
    queue->in_order[batch->number % queue->length] = batch;
    if (!advance(queue, 0))
        pthread_cond_signal(&queue->woken);
    pthread_mutex_unlock(&queue->lock);
}

bool spmx_queue_advance(spmx_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    bool idle = advance(queue, 0);
    pthread_mutex_unlock(&queue->lock);
    return idle;
}

void spmx_queue_await(spmx_queue *queue, const spmx_held_batch *batch) {
    pthread_mutex_lock(&queue->lock);
    advance(queue, batch->number + 1);
    pthread_mutex_unlock(&queue->lock);
}
