/* Each rank is a fiber. The last to come to a collective does it for all, and the later of two matching
 * messages copies the bytes. Collectives and discoveries happen one at a time, whichever mesh they are on. */
#include "mesh/simulated.h"

#include "core/memory.h"
#include "core/type.h"
#include "mesh/exchange.h"
#include "mesh/fibers.h"

#include <string.h>
#include <sys/resource.h>

/* What a rank brings to a collective. */
typedef struct participant {
    const void *brought;
    void *taken;
    int waiting;
} participant;

typedef struct request {
    struct request *next;
    const spmx_message *message;
    int64_t *words; /* of a notice, or of a sum */
    int *pending;   /* of the rank that waits for it, if one does */
    int channel, rank;
    bool complete;
} request;

_Static_assert(sizeof(request) <= SPMX_MOST_REQUEST_BYTES, "a vote has room for a request");

/* The notices that a rank has yet to take, oldest first. */
typedef struct notices {
    request *first, *last;
    int asleep; /* 1 while the rank waits for a notice or for any of its requests */
} notices;

typedef struct world {
    spmx_rank_body *body;
    void *context;
    int size, arrived;
    participant *participants;
    request **unmatched; /* [size][SPMX_PEERS_AT_ONCE]: chains, oldest first, by receiver and sender */
    notices *notices;    /* by receiver */
    request *started;    /* a chain of those in the nonblocking collective */
    int started_count;
} world;

typedef struct simulation {
    spmx_transport base;
    world *world;
    spmx_fibers *fibers;
    int channel, *channels; /* this transport's number, and how many the rank has made */
} simulation;

/* Gives all the participants to the last rank, which has to serve them before it next waits; NULL to the
 * others. */
static const participant *meet(spmx_transport *transport, const void *brought, void *taken) {
    simulation *self = (simulation *)transport;
    world *w = self->world;
    w->participants[transport->rank] = (participant){brought, taken, 1};
    if (++w->arrived < w->size) {
        spmx_fibers_wait(self->fibers, &w->participants[transport->rank].waiting);
        return NULL;
    }
    w->arrived = 0;
    for (int rank = 0; rank < w->size; rank++)
        w->participants[rank].waiting = 0;
    return w->participants;
}

static void copy_to_all(const participant *participants, int count, int from, size_t bytes) {
    for (int rank = 0; rank < count && bytes; rank++)
        if (rank != from)
            memcpy(participants[rank].taken, participants[from].taken, bytes);
}

static void reduce(spmx_transport *transport, int64_t *values, int count, spmx_reduction how) {
    const participant *participants = meet(transport, values, values);
    if (!participants)
        return;
    for (int rank = 0; rank < transport->size; rank++) {
        const int64_t *theirs = participants[rank].brought;
        for (int i = 0; i < count && rank != transport->rank; i++)
            values[i] = how == SPMX_REDUCE_SUM   ? (int64_t)((uint64_t)values[i] + (uint64_t)theirs[i])
                        : how == SPMX_REDUCE_MIN ? spmx_min(values[i], theirs[i])
                                                 : spmx_max(values[i], theirs[i]);
    }
    copy_to_all(participants, transport->size, transport->rank, (size_t)count * sizeof *values);
}

static void sum_on_node(spmx_transport *transport, int64_t *values, int count) {
    reduce(transport, values, count, SPMX_REDUCE_SUM);
}

static void broadcast(spmx_transport *transport, void *data, int bytes, int root) {
    const participant *participants = meet(transport, data, data);
    if (participants)
        copy_to_all(participants, transport->size, root, (size_t)bytes);
}

static void gather_all(spmx_transport *transport, const void *mine, void *all, int bytes_each) {
    const participant *participants = meet(transport, mine, all);
    size_t each = (size_t)bytes_each;
    if (!participants || !each)
        return;
    for (int rank = 0; rank < transport->size; rank++)
        memcpy((char *)all + (size_t)rank * each, participants[rank].brought, each);
    copy_to_all(participants, transport->size, transport->rank, (size_t)transport->size * each);
}

static void carry(const spmx_message *sent, const spmx_message *received) {
    for (int s = 0, r = 0, read = 0, written = 0; s < sent->count && r < received->count;) {
        int bytes = (int)spmx_min(sent->lengths[s] - read, received->lengths[r] - written);
        memcpy((char *)received->spans[r] + written, (const char *)sent->spans[s] + read, (size_t)bytes);
        read += bytes;
        written += bytes;
        if (read == sent->lengths[s]) {
            s++;
            read = 0;
        }
        if (written == received->lengths[r]) {
            r++;
            written = 0;
        }
    }
}

static bool match(const request *a, const request *b) {
    return a->rank == b->message->peer && b->rank == a->message->peer && a->channel == b->channel &&
           a->message->outgoing != b->message->outgoing;
}

static void complete(const world *w, request *done) {
    done->complete = true;
    w->notices[done->rank].asleep = 0;
    if (done->pending)
        --*done->pending;
}

static void post(spmx_transport *transport, const spmx_message *message, void *memory) {
    simulation *self = (simulation *)transport;
    request *mine = memory;
    *mine = (request){.message = message, .channel = self->channel, .rank = transport->rank};
    int64_t from = message->outgoing ? transport->rank : message->peer;
    int64_t to = message->outgoing ? message->peer : transport->rank;
    request **link = &self->world->unmatched[to * SPMX_PEERS_AT_ONCE + from % SPMX_PEERS_AT_ONCE];
    while (*link && !match(*link, mine))
        link = &(*link)->next;
    request *theirs = *link;
    if (!theirs) {
        *link = mine;
        return;
    }
    *link = theirs->next;
    carry(message->outgoing ? message : theirs->message, message->outgoing ? theirs->message : message);
    complete(self->world, mine);
    complete(self->world, theirs);
}

static int count_pending(request *requests, int count, int *counter) {
    int pending = 0;
    for (int i = 0; i < count; i++) {
        requests[i].pending = counter;
        pending += !requests[i].complete;
    }
    return pending;
}

static bool test(spmx_transport *transport, void *requests, int count) {
    spmx_fibers_yield(((simulation *)transport)->fibers);
    return count_pending(requests, count, NULL) == 0;
}

static void wait_for(spmx_transport *transport, void *requests, int count) {
    simulation *self = (simulation *)transport;
    int *pending = &self->world->participants[transport->rank].waiting;
    *pending = count_pending(requests, count, pending);
    spmx_fibers_wait(self->fibers, pending);
}

/* A barrier is a sum with no value. */
static void start_sum(spmx_transport *transport, int64_t *value, void *memory) {
    world *w = ((simulation *)transport)->world;
    int64_t sum = 0;
    *(request *)memory = (request){.next = w->started, .words = value, .rank = transport->rank};
    w->started = memory;
    if (++w->started_count < w->size)
        return;
    for (const request *each = w->started; each && value; each = each->next)
        sum += *each->words;
    for (w->started_count = 0; w->started; w->started = w->started->next) {
        if (value)
            *w->started->words = sum;
        complete(w, w->started);
    }
}

static void start_barrier(spmx_transport *transport, void *memory) {
    start_sum(transport, NULL, memory);
}

static void send_notice(spmx_transport *transport, int peer, int64_t *words, int count, void *memory) {
    notices *theirs = &((simulation *)transport)->world->notices[peer];
    (void)count;
    *(request *)memory = (request){.words = words, .rank = transport->rank};
    *(theirs->first ? &theirs->last->next : &theirs->first) = memory;
    theirs->last = memory;
    theirs->asleep = 0;
}

static bool take_notice(spmx_transport *transport, int *peer, int64_t *words, int count) {
    const world *w = ((simulation *)transport)->world;
    request *notice = w->notices[transport->rank].first;
    if (!notice)
        return false;
    w->notices[transport->rank].first = notice->next;
    *peer = notice->rank;
    memcpy(words, notice->words, (size_t)count * sizeof *words);
    complete(w, notice);
    return true;
}

static bool wait_unless_notice(spmx_transport *transport, void *requests, int count) {
    simulation *self = (simulation *)transport;
    notices *mine = &self->world->notices[transport->rank];
    while (count_pending(requests, count, NULL)) {
        if (mine->first)
            return false;
        mine->asleep = 1;
        spmx_fibers_wait(self->fibers, &mine->asleep);
    }
    return true;
}

static void duplicate(spmx_transport *transport, spmx_transport *copy) {
    simulation *made = (simulation *)copy;
    *made = *(simulation *)transport;
    made->channel = ++*made->channels;
}

static void close_transport(spmx_transport *transport) {
    (void)transport;
}

static const spmx_transport_ops simulation_ops = {
    .reduce = reduce,
    .broadcast = broadcast,
    .gather_all = gather_all,
    .sum_on_node = sum_on_node,
    .request_size = sizeof(request),
    .post = post,
    .test = test,
    .wait = wait_for,
    .start_barrier = start_barrier,
    .start_sum = start_sum,
    .send_notice = send_notice,
    .take_notice = take_notice,
    .wait_unless_notice = wait_unless_notice,
    .size = sizeof(simulation),
    .duplicate = duplicate,
    .close = close_transport,
};

static spmx_status be_rank(void *context, spmx_fibers *fibers, int rank) {
    world *w = context;
    int channels = 0;
    simulation first = {.base = {.ops = &simulation_ops, .rank = rank, .size = w->size},
                        .world = w,
                        .fibers = fibers,
                        .channels = &channels};
    spmx_mesh *mesh = NULL;
    SPMX_TRY(spmx_mesh_open(&first.base, &mesh));
    spmx_status status = spmx_conclude(mesh, w->body(w->context, mesh));
    spmx_mesh_close(mesh);
    return status;
}

spmx_status spmx_mesh_simulate(int ranks, spmx_rank_body *body, void *context) {
    world w = {.body = body, .context = context, .size = ranks};
    spmx_status status = SPMX_OK;
    /* Every rank opens every source. */
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    SPMX_TRY_DONE(spmx_allocate_zeros(&w.unmatched, (int64_t)ranks * SPMX_PEERS_AT_ONCE, sizeof(request *)));
    SPMX_TRY_DONE(SPMX_NEW(w.participants, ranks));
    SPMX_TRY_DONE(SPMX_NEW(w.notices, ranks));
    status = spmx_fibers_run(ranks, be_rank, &w);
done:
    setrlimit(RLIMIT_NOFILE, &files);
    spmx_free(w.participants);
    spmx_free(w.notices);
    spmx_free((void *)w.unmatched);
    return status;
}
