/* Simulated ranks, more of them than an exchange takes at once. */
#include "core/memory_counter.h"
#include "mesh/discovery.h"
#include "mesh/fibers.h"
#include "mesh/simulated.h"
#include "tests/support/test.h"

enum { RANKS = SPMX_PEERS_AT_ONCE + 44 };

#define EXPECT(condition) SPMX_TRY((condition) ? SPMX_OK : spmx_fail(SPMX_INVALID, "not " #condition))

static spmx_status use_collectives(void *context, spmx_mesh *mesh) {
    ++*(int *)context;
    int64_t extremes[] = {mesh->rank, -mesh->rank}, least = mesh->rank + 5, before = 0, total = 0;
    int news = mesh->rank;
    SPMX_TRY(spmx_reduce(mesh, extremes, 2, SPMX_REDUCE_MAX));
    SPMX_TRY(spmx_reduce(mesh, &least, 1, SPMX_REDUCE_MIN));
    SPMX_TRY(spmx_prefix_sum(mesh, 3, &before, &total));
    SPMX_TRY(spmx_broadcast(mesh, &news, sizeof news, mesh->size / 2));
    EXPECT(extremes[0] == mesh->size - 1 && extremes[1] == 0 && least == 5);
    EXPECT(before == 3L * mesh->rank && total == 3L * mesh->size && news == mesh->size / 2);
    return SPMX_OK;
}

static void collectives_work(void **state) {
    (void)state;
    int runs = 0;
    assert_ok(spmx_mesh_simulate(1, use_collectives, &runs));
    assert_ok(spmx_mesh_simulate(RANKS, use_collectives, &runs));
    assert_int_equal(runs, 1 + RANKS);
}

static int64_t length_between(int from, int to) {
    return (from * 7 + to * 3) % 23 % 12;
}

static char byte_between(int from, int to, int64_t i) {
    return (char)(from * 31 + to * 17 + i);
}

static spmx_status send_and_check(spmx_mesh *mesh, spmx_peer_bytes *outbox, spmx_peer_bytes *inbox) {
    char *bytes = NULL;
    SPMX_TRY(SPMX_RESERVE(&outbox->bytes, bytes, 12L * mesh->size));
    for (int to = 0; to < mesh->size; to++) {
        for (int64_t i = 0; i < length_between(mesh->rank, to); i++)
            *bytes++ = byte_between(mesh->rank, to, i);
        SPMX_TRY(spmx_manifest_append(&outbox->manifest, to, length_between(mesh->rank, to)));
    }
    SPMX_TRY(spmx_sparse_all_to_all(mesh, outbox, inbox));
    const spmx_parcel *parcel = inbox->manifest.parcels;
    for (int from = 0; from<mesh->size; parcel += length_between(from++, mesh->rank)> 0)
        for (int64_t i = 0; i < length_between(from, mesh->rank); i++) {
            EXPECT(parcel->peer == from && parcel->count == length_between(from, mesh->rank));
            EXPECT(((char *)inbox->bytes.data)[parcel->first + i] == byte_between(from, mesh->rank, i));
        }
    EXPECT(parcel == inbox->manifest.parcels + inbox->manifest.count);
    return SPMX_OK;
}

static spmx_status exchange_bytes(void *context, spmx_mesh *mesh) {
    (void)context;
    spmx_peer_bytes outbox = {0}, inbox = {0};
    mesh->largest_message = 8;
    spmx_status status = send_and_check(mesh, &outbox, &inbox);
    spmx_peer_bytes_release(&outbox);
    spmx_peer_bytes_release(&inbox);
    return status;
}

static void all_to_all_reaches_every_group_of_peers(void **state) {
    (void)state;
    assert_ok(spmx_mesh_simulate(RANKS, exchange_bytes, NULL));
}

/* Each rank has bytes for the next, but rank 5 has failed. No rank ever waits. */
static spmx_status discover_neighbours(void *context, spmx_mesh *mesh) {
    (void)context;
    spmx_parcel parcel = {(mesh->rank + 1) % mesh->size, 0, 1 + mesh->rank};
    spmx_peer_bytes inbox = {0};
    spmx_transfer transfer = {
        .sends = &(spmx_manifest){.count = 1, .parcels = &parcel}, .unit = 1, .inbox = &inbox};
    spmx_discovery discovery = {0};
    spmx_vote vote;
    int failures = 0, flags = 0, before = (mesh->rank + mesh->size - 1) % mesh->size;
    SPMX_TRY(spmx_agree(mesh, spmx_discovery_reserve(&discovery, mesh, 1)));
    mesh->messages_sent = 0;
    spmx_discovery_start(&discovery, mesh, mesh->rank == 5 ? NULL : &transfer, 1, 1);
    while (!spmx_discovery_advance(&discovery, mesh, false))
        continue;
    spmx_vote_start(&vote, mesh, mesh->rank == 5, mesh->rank < 3);
    while (!spmx_vote_advance(&vote, mesh, false, &failures, &flags))
        continue;
    spmx_parcel found = inbox.manifest.count == 1 ? inbox.manifest.parcels[0] : (spmx_parcel){.peer = -1};
    spmx_discovery_release(&discovery);
    spmx_peer_bytes_release(&inbox);
    EXPECT(failures == 1 && flags == 3 && mesh->messages_sent == (mesh->rank != 5) + 2 * 9);
    EXPECT(mesh->rank == 5 || before == 5 ? found.peer == -1
                                          : found.peer == before && found.count == 1 + before);
    return SPMX_OK;
}

static void discovery_reaches_only_the_peers(void **state) {
    (void)state;
    assert_ok(spmx_mesh_simulate(RANKS, discover_neighbours, NULL));
}

static spmx_status fail_on_two_ranks(void *context, spmx_mesh *mesh) {
    (void)context;
    if (mesh->rank == 3 || mesh->rank == 5)
        return spmx_fail(SPMX_IO_ERROR, "the fault of rank %d", mesh->rank);
    return spmx_fail_at(spmx_agree(mesh, SPMX_OK), "not the place");
}

static void each_rank_has_its_own_message(void **state) {
    (void)state;
    assert_int_equal(spmx_mesh_simulate(7, fail_on_two_ranks, NULL), SPMX_IO_ERROR);
    assert_string_equal(spmx_error_message(), "the fault of rank 3");
}

static spmx_status hold_memory(void *context, spmx_mesh *mesh) {
    (void)context;
    spmx_memory_counter counter = {0}, *outer = spmx_memory_counter_switch(&counter);
    int64_t bytes = 10000L * (mesh->rank + 1);
    char *memory = NULL;
    spmx_status status = spmx_agree(mesh, SPMX_NEW(memory, bytes));
    spmx_free(memory);
    spmx_memory_counter_switch(outer);
    SPMX_TRY(status);
    EXPECT(counter.held == 0 && counter.peak >= bytes && counter.peak < bytes + 1000);
    return SPMX_OK;
}

static void each_rank_has_its_own_memory_counter(void **state) {
    (void)state;
    assert_ok(spmx_mesh_simulate(5, hold_memory, NULL));
}

static spmx_status wait_in_vain(void *context, spmx_fibers *fibers, int index) {
    if (index)
        spmx_fibers_wait(fibers, context);
    return SPMX_OK;
}

static void a_deadlock_is_an_error(void **state) {
    (void)state;
    assert_fails(spmx_fibers_run(3, wait_in_vain, &(int){1}), "2 of 3 ranks wait");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(collectives_work),
        cmocka_unit_test(all_to_all_reaches_every_group_of_peers),
        cmocka_unit_test(discovery_reaches_only_the_peers),
        cmocka_unit_test(each_rank_has_its_own_message),
        cmocka_unit_test(each_rank_has_its_own_memory_counter),
        cmocka_unit_test(a_deadlock_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
