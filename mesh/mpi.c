#include "mesh/mpi.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct mpi_transport {
    spmx_transport base;
    MPI_Comm comm, node;
    spmx_watch *watch; /* NULL without a timeout; with one, collectives take their slower nonblocking form */
    spmx_watch own_watch;
    bool announces_end;
    int end_key; /* of the attribute of MPI_COMM_SELF that does so */
} mpi_transport;

_Static_assert(sizeof(MPI_Aint) == sizeof(void *), "spans serve as displacements from MPI_BOTTOM");

_Static_assert(sizeof(MPI_Request) <= SPMX_MOST_REQUEST_BYTES, "a vote has room for a request");

enum { TAG_PAYLOAD, TAG_NOTICE };

static MPI_Comm comm_of(spmx_transport *transport) {
    return ((mpi_transport *)transport)->comm;
}

static void wait_for(spmx_transport *transport, void *requests, int count) {
    spmx_watch *watch = ((mpi_transport *)transport)->watch;
    if (watch)
        spmx_watch_wait(watch, transport->mesh, requests, count, NULL);
    else
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

#define COLLECTIVE(transport, blocking, nonblocking, ...)                                                    \
    do {                                                                                                     \
        MPI_Request request;                                                                                 \
        if (((mpi_transport *)(transport))->watch) {                                                         \
            nonblocking(__VA_ARGS__, &request);                                                              \
            wait_for(transport, &request, 1);                                                                \
        } else {                                                                                             \
            blocking(__VA_ARGS__);                                                                           \
        }                                                                                                    \
    } while (0)

static void reduce(spmx_transport *transport, int64_t *values, int count, spmx_reduction how) {
    MPI_Op op = how == SPMX_REDUCE_SUM ? MPI_SUM : how == SPMX_REDUCE_MIN ? MPI_MIN : MPI_MAX;
    COLLECTIVE(transport, MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, values, count, MPI_INT64_T, op,
               comm_of(transport));
}

static void broadcast(spmx_transport *transport, void *data, int bytes, int root) {
    COLLECTIVE(transport, MPI_Bcast, MPI_Ibcast, data, bytes, MPI_BYTE, root, comm_of(transport));
}

static void gather_all(spmx_transport *transport, const void *mine, void *all, int bytes_each) {
    COLLECTIVE(transport, MPI_Allgather, MPI_Iallgather, mine, bytes_each, MPI_BYTE, all, bytes_each,
               MPI_BYTE, comm_of(transport));
}

static void sum_on_node(spmx_transport *transport, int64_t *values, int count) {
    mpi_transport *mpi = (mpi_transport *)transport;
    if (mpi->node == MPI_COMM_NULL)
        MPI_Comm_split_type(mpi->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &mpi->node);
    COLLECTIVE(transport, MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_SUM,
               mpi->node);
}

static void post(spmx_transport *transport, const spmx_message *message, void *request) {
    void *data = message->spans[0];
    int count = message->lengths[0];
    MPI_Datatype type = MPI_BYTE;
    if (message->count > 1) {
        MPI_Type_create_hindexed(message->count, message->lengths, (const MPI_Aint *)message->spans, MPI_BYTE,
                                 &type);
        MPI_Type_commit(&type);
        data = MPI_BOTTOM;
        count = 1;
    }
    if (message->outgoing)
        MPI_Isend(data, count, type, message->peer, TAG_PAYLOAD, comm_of(transport), request);
    else
        MPI_Irecv(data, count, type, message->peer, TAG_PAYLOAD, comm_of(transport), request);
    if (message->count > 1)
        MPI_Type_free(&type);
}

static bool test(spmx_transport *transport, void *requests, int count) {
    (void)transport;
    int done = 0;
    MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE);
    return done;
}

static void start_barrier(spmx_transport *transport, void *request) {
    MPI_Ibarrier(comm_of(transport), request);
}

static void start_sum(spmx_transport *transport, int64_t *value, void *request) {
    MPI_Iallreduce(MPI_IN_PLACE, value, 1, MPI_INT64_T, MPI_SUM, comm_of(transport), request);
}

static void send_notice(spmx_transport *transport, int peer, int64_t *words, int count, void *request) {
    MPI_Issend(words, count, MPI_INT64_T, peer, TAG_NOTICE, comm_of(transport), request);
}

static bool has_notice(spmx_transport *transport) {
    int found = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, TAG_NOTICE, comm_of(transport), &found, MPI_STATUS_IGNORE);
    return found;
}

static bool take_notice(spmx_transport *transport, int *peer, int64_t *words, int count) {
    MPI_Status status;
    MPI_Request request;
    int found = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, TAG_NOTICE, comm_of(transport), &found, &status);
    if (!found)
        return false;
    /* A long notice may still need its sender, so this wait too is under the timeout. */
    *peer = status.MPI_SOURCE;
    MPI_Irecv(words, count, MPI_INT64_T, *peer, TAG_NOTICE, comm_of(transport), &request);
    wait_for(transport, &request, 1);
    return true;
}

static bool wait_unless_notice(spmx_transport *transport, void *requests, int count) {
    spmx_watch *watch = ((mpi_transport *)transport)->watch;
    if (watch)
        return spmx_watch_wait(watch, transport->mesh, requests, count, has_notice);
    while (!test(transport, requests, count))
        if (has_notice(transport))
            return false;
    return true;
}

static void duplicate(spmx_transport *transport, spmx_transport *copy) {
    mpi_transport *mpi = (mpi_transport *)copy;
    *mpi = (mpi_transport){
        .base = *transport, .node = MPI_COMM_NULL, .watch = ((mpi_transport *)transport)->watch};
    MPI_Comm_dup(comm_of(transport), &mpi->comm);
    MPI_Comm_set_errhandler(mpi->comm, MPI_ERRORS_ARE_FATAL);
}

static bool mpi_has_ended(void) {
    int ended = 0;
    MPI_Finalized(&ended);
    return ended;
}

static void close_transport(spmx_transport *transport) {
    mpi_transport *mpi = (mpi_transport *)transport;
    if (mpi_has_ended())
        return;
    if (mpi->announces_end) {
        mpi->announces_end = false;
        MPI_Comm_delete_attr(MPI_COMM_SELF, mpi->end_key);
        MPI_Comm_free_keyval(&mpi->end_key);
    }
    if (mpi->node != MPI_COMM_NULL)
        MPI_Comm_free(&mpi->node);
    if (mpi->watch == &mpi->own_watch)
        MPI_Comm_free(&mpi->own_watch.comm);
    MPI_Comm_free(&mpi->comm);
}

static const spmx_transport_ops mpi_ops = {
    .reduce = reduce,
    .broadcast = broadcast,
    .gather_all = gather_all,
    .sum_on_node = sum_on_node,
    .request_size = sizeof(MPI_Request),
    .post = post,
    .test = test,
    .wait = wait_for,
    .start_barrier = start_barrier,
    .start_sum = start_sum,
    .send_notice = send_notice,
    .take_notice = take_notice,
    .wait_unless_notice = wait_unless_notice,
    .size = sizeof(mpi_transport),
    .duplicate = duplicate,
    .close = close_transport,
};

enum { GRACE_SECONDS = 5 };

static pid_t starter; /* A child of fork inherits the exit handler, but no part in the job. */
static volatile sig_atomic_t exit_status;

static void exit_unfinalized(int number) {
    (void)number;
    _exit(exit_status);
}

/* MPI_Finalize waits for all ranks. Those that fail together end cleanly, each after its last words. One that
 * fails alone gives up waiting, and the launcher then ends the others. */
static void end_mpi(int status, void *unused) {
    (void)unused;
    if (getpid() != starter || mpi_has_ended())
        return;
    if (status != EXIT_SUCCESS) {
        sigset_t alarms;
        sigemptyset(&alarms);
        sigaddset(&alarms, SIGALRM);
        pthread_sigmask(SIG_UNBLOCK, &alarms, NULL);
        fflush(NULL);
        exit_status = status;
        signal(SIGALRM, exit_unfinalized);
        alarm(GRACE_SECONDS);
    }
    MPI_Finalize();
    if (status != EXIT_SUCCESS)
        alarm(0);
}

static void start_mpi(bool concurrent) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int started = 0, level = 0;
    pthread_mutex_lock(&lock);
    MPI_Initialized(&started);
    if (!started) {
        MPI_Init_thread(NULL, NULL, concurrent ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &level);
        starter = getpid();
        on_exit(end_mpi, NULL);
    }
    pthread_mutex_unlock(&lock);
}

static int thread_level(void) {
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    return level;
}

spmx_status spmx_mesh_open_mpi(MPI_Comm comm, bool concurrent, spmx_mesh **mesh) {
    *mesh = NULL;
    if (mpi_has_ended())
        return spmx_fail(SPMX_INVALID, "MPI has been finalized");
    start_mpi(concurrent);
    int is_main = 0, between_groups = 0;
    MPI_Is_thread_main(&is_main);
    if (!is_main && thread_level() < MPI_THREAD_SERIALIZED)
        return spmx_fail(SPMX_UNSUPPORTED,
                         "at MPI's thread level, only the thread that started MPI may call it");
    if (comm == MPI_COMM_NULL || MPI_Comm_test_inter(comm, &between_groups) != MPI_SUCCESS || between_groups)
        return spmx_fail(SPMX_INVALID, "the communicator is null or an intercommunicator");
    mpi_transport callers = {.base.ops = &mpi_ops, .comm = comm, .node = MPI_COMM_NULL};
    MPI_Comm_rank(comm, &callers.base.rank);
    MPI_Comm_size(comm, &callers.base.size);
    return spmx_mesh_open(&callers.base, mesh);
}

MPI_Comm spmx_mpi_comm_of(const MPI_Fint *handle) {
    int started = 0;
    MPI_Initialized(&started);
    if (!handle)
        return MPI_COMM_WORLD;
    MPI_Comm comm = started && !mpi_has_ended() ? MPI_Comm_f2c(*handle) : MPI_COMM_NULL;
    return comm ? comm : MPI_COMM_NULL; /* Open MPI gives 0 for a handle that it does not know. */
}

spmx_status spmx_mesh_set_timeout(spmx_mesh *mesh, const spmx_timeout *timeout) {
    mpi_transport *mpi = (mpi_transport *)mesh->transport;
    SPMX_TRY(spmx_agree(mesh, SPMX_OK));
    mpi->own_watch.timeout = *timeout;
    MPI_Comm_dup(mpi->comm, &mpi->own_watch.comm);
    MPI_Comm_set_errhandler(mpi->own_watch.comm, MPI_ERRORS_RETURN);
    mpi->watch = &mpi->own_watch;
    return SPMX_OK;
}

static int announce_end(MPI_Comm self, int key, void *mesh, void *unused) {
    (void)self, (void)key, (void)unused;
    if (((mpi_transport *)((spmx_mesh *)mesh)->transport)->announces_end)
        spmx_abandon(mesh);
    return MPI_SUCCESS;
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, whoever calls it. */
void spmx_mesh_announce_end(spmx_mesh *mesh) {
    mpi_transport *mpi = (mpi_transport *)mesh->transport;
    mpi->announces_end = true;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, announce_end, &mpi->end_key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, mpi->end_key, mesh);
}

spmx_label spmx_mpi_library(void) {
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    spmx_label name = {""};
    MPI_Get_library_version(text, &(int){0});
    spmx_label_add(&name, "%.*s", (int)strcspn(text, ",\n"), text); /* How it was built follows. */
    return name;
}

bool spmx_mpi_allows_concurrency(void) {
    return thread_level() == MPI_THREAD_MULTIPLE;
}

int spmx_mpi_job_size(void) {
    int size = 1;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}
