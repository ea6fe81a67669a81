/* Each rank is a fiber. The last to come to a collective does it for all, and the later of two matching
 * messages copies the bytes. */
#include "mesh/simulated.h"

#include "core/memory.h"
#include "core/type.h"
#include "mesh/exchange.h"
#include "mesh/fibers.h"

#include <string.h>
#include <sys/resource.h>

/* What a rank brings to a collective. */
typedef struct guest {
    const void *brought;
    void *taken;
    int waiting;
} guest;

typedef struct request {
    struct request *next;
    const spmx_message *message; /* NULL once it is complete */
    int *pending;                /* of the rank that waits for it, if one does */
    int channel, rank;
} request;

typedef struct world {
    spmx_rank_body *body;
    void *context;
    int size, arrived;
    guest *guests;
    request **unmatched; /* [size][SPMX_PEERS_AT_ONCE]: chains, oldest first, by receiver and sender */
} world;

typedef struct simulation {
    spmx_transport base;
    world *world;
    spmx_fibers *fibers;
    int channel, *channels; /* this transport's number, and how many the rank has made */
} simulation;

/* Gives all the guests to the last rank, which has to serve them before it next waits; NULL to the others. */
static const guest *meet(spmx_transport *transport, const void *brought, void *taken) {
    simulation *self = (simulation *)transport;
    world *w = self->world;
    w->guests[transport->rank] = (guest){brought, taken, 1};
    if (++w->arrived < w->size) {
        spmx_fibers_wait(self->fibers, &w->guests[transport->rank].waiting);
        return NULL;
    }
    w->arrived = 0;
    for (int rank = 0; rank < w->size; rank++)
        w->guests[rank].waiting = 0;
    return w->guests;
}

static void copy_to_all(const guest *guests, int count, int from, size_t bytes) {
    for (int rank = 0; rank < count && bytes; rank++)
        if (rank != from)
            memcpy(guests[rank].taken, guests[from].taken, bytes);
}

static void reduce(spmx_transport *transport, int64_t *values, int count, spmx_reduction how) {
    const guest *guests = meet(transport, values, values);
    if (!guests)
        return;
    for (int rank = 0; rank < transport->size; rank++) {
        const int64_t *theirs = guests[rank].brought;
        for (int i = 0; i < count && rank != transport->rank; i++)
            values[i] = how == SPMX_REDUCE_SUM   ? (int64_t)((uint64_t)values[i] + (uint64_t)theirs[i])
                        : how == SPMX_REDUCE_MIN ? spmx_min(values[i], theirs[i])
                                                 : spmx_max(values[i], theirs[i]);
    }
    copy_to_all(guests, transport->size, transport->rank, (size_t)count * sizeof *values);
}

static void sum_on_node(spmx_transport *transport, int64_t *values, int count) {
    reduce(transport, values, count, SPMX_REDUCE_SUM);
}

static void broadcast(spmx_transport *transport, void *data, int bytes, int root) {
    const guest *guests = meet(transport, data, data);
    if (guests)
        copy_to_all(guests, transport->size, root, (size_t)bytes);
}

static void gather_all(spmx_transport *transport, const void *mine, void *all, int bytes_each) {
    const guest *guests = meet(transport, mine, all);
    size_t each = (size_t)bytes_each;
    if (!guests || !each)
        return;
    for (int rank = 0; rank < transport->size; rank++)
        memcpy((char *)all + (size_t)rank * each, guests[rank].brought, each);
    copy_to_all(guests, transport->size, transport->rank, (size_t)transport->size * each);
}

static void all_to_all(spmx_transport *transport, const int64_t *out, int64_t *in, int count_each) {
    const guest *guests = meet(transport, out, in);
    for (int64_t to = 0; guests && to < transport->size; to++)
        for (int64_t from = 0; from < transport->size; from++)
            for (int i = 0; i < count_each; i++)
                ((int64_t *)guests[to].taken)[from * count_each + i] =
                    ((const int64_t *)guests[from].brought)[to * count_each + i];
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
    mine->message = theirs->message = NULL;
    if (theirs->pending)
        --*theirs->pending;
}

static int count_pending(request *requests, int count, int *counter) {
    int pending = 0;
    for (int i = 0; i < count; i++) {
        requests[i].pending = counter;
        pending += requests[i].message != NULL;
    }
    return pending;
}

static bool test(spmx_transport *transport, void *requests, int count) {
    spmx_fibers_yield(((simulation *)transport)->fibers);
    return count_pending(requests, count, NULL) == 0;
}

static void wait_for(spmx_transport *transport, void *requests, int count) {
    simulation *self = (simulation *)transport;
    int *pending = &self->world->guests[transport->rank].waiting;
    *pending = count_pending(requests, count, pending);
    spmx_fibers_wait(self->fibers, pending);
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
    .all_to_all = all_to_all,
    .sum_on_node = sum_on_node,
    .request_size = sizeof(request),
    .post = post,
    .test = test,
    .wait = wait_for,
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
    SPMX_TRY_DONE(SPMX_NEW(w.guests, ranks));
    status = spmx_fibers_run(ranks, be_rank, &w);
done:
    setrlimit(RLIMIT_NOFILE, &files);
    spmx_free(w.guests);
    spmx_free((void *)w.unmatched);
    return status;
}
