/* Preloaded into the ranks of a job, this counts their traffic through MPI's profiling interface. Each rank
 * leaves its totals in traffic-RANK.json. */
#pragma GCC visibility push(default) /* MPICH's header does not ask for it */
#include <mpi.h>
#pragma GCC visibility pop
#include <stdbool.h>
#include <stdio.h>

/* A round is a collective, or all that is posted until it has been waited for. */
static long long bytes, messages, message_bytes, rounds;
/* Notices, and log2 of the ranks, rounded up, for each collective; an all-to-all sends to all others. */
static long long control_messages;
static bool in_round;

static long long size_of(int count, MPI_Datatype type) {
    int size = 0;
    PMPI_Type_size(type, &size);
    return (long long)count * size;
}

static int others_in(MPI_Comm comm) {
    int size = 0;
    PMPI_Comm_size(comm, &size);
    return size - 1;
}

static void count_post(void) {
    rounds += !in_round;
    in_round = true;
}

static void count_collective(long long sent, MPI_Comm comm) {
    rounds++;
    bytes += sent;
    for (int others = others_in(comm); others; others /= 2)
        control_messages++;
}

int MPI_Issend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
               MPI_Request *request) {
    control_messages++;
    bytes += size_of(count, type);
    return PMPI_Issend(data, count, type, peer, tag, comm, request);
}

int MPI_Ibarrier(MPI_Comm comm, MPI_Request *request) {
    count_collective(0, comm);
    return PMPI_Ibarrier(comm, request);
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request) {
    count_post();
    messages++;
    message_bytes += size_of(count, type);
    bytes += size_of(count, type);
    return PMPI_Isend(data, count, type, peer, tag, comm, request);
}

int MPI_Irecv(void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request) {
    if (tag == 0) /* Notices have another, and come one by one. */
        count_post();
    return PMPI_Irecv(data, count, type, peer, tag, comm, request);
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses) {
    in_round = false;
    return PMPI_Waitall(count, requests, statuses);
}

int MPI_Testall(int count, MPI_Request requests[], int *done, MPI_Status statuses[]) {
    int result = PMPI_Testall(count, requests, done, statuses);
    in_round &= !*done;
    return result;
}

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    count_collective(size_of(count, type), comm);
    return PMPI_Allreduce(from, to, count, type, op, comm);
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    int rank = 0;
    PMPI_Comm_rank(comm, &rank);
    count_collective(rank == root ? size_of(count, type) * others_in(comm) : 0, comm);
    return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Allgather(const void *from, int count, MPI_Datatype type, void *to, int to_count,
                  MPI_Datatype to_type, MPI_Comm comm) {
    count_collective(size_of(to_count, to_type) * others_in(comm), comm);
    return PMPI_Allgather(from, count, type, to, to_count, to_type, comm);
}

int MPI_Alltoall(const void *from, int count, MPI_Datatype type, void *to, int to_count, MPI_Datatype to_type,
                 MPI_Comm comm) {
    rounds++;
    bytes += size_of(to_count, to_type) * others_in(comm);
    control_messages += others_in(comm);
    return PMPI_Alltoall(from, count, type, to, to_count, to_type, comm);
}

int MPI_Finalize(void) {
    int rank = 0;
    char name[32];
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    snprintf(name, sizeof name, "traffic-%d.json", rank);
    FILE *file = fopen(name, "w");
    if (file) {
        fprintf(file,
                "{\"bytes\": %lld, \"messages\": %lld, \"message_bytes\": %lld, \"rounds\": %lld, "
                "\"all_messages\": %lld}\n",
                bytes, messages, message_bytes, rounds, messages + control_messages);
        fclose(file);
    }
    return PMPI_Finalize();
}
