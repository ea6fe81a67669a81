#include "runtime/threads.h"
#include "tests/runtime/library.h"

#include <omp.h>

static void assert_refused(MPI_Comm comm, const spmx_context_options *options, const char *words) {
    spmx_context *refused = context;
    assert_fails(spmx_context_create(comm, options, &refused), words);
    assert_null(refused);
}

void contexts_refuse_wrong_options(void **state) {
    (void)state;
    bool last = is_last_rank();
    assert_refused(MPI_COMM_NULL, NULL, "communicator");
    assert_refused(MPI_COMM_WORLD, &(spmx_context_options){0}, "struct_size");
    assert_refused(MPI_COMM_WORLD, OPTIONS(context, .threads = last ? -1 : 1), "threads");
    assert_refused(MPI_COMM_WORLD, OPTIONS(context, .mesh = "x=5"), "needs 5 ranks");
    if (world->size > 1)
        assert_refused(MPI_COMM_WORLD, OPTIONS(context, .mesh = last ? "x=*" : "y=*"),
                       "differs between ranks");

    struct {
        spmx_context_options known;
        int64_t later;
    } newer = {{.struct_size = sizeof newer}, 1};
    spmx_context *accepted = NULL;
    assert_refused(MPI_COMM_WORLD, &newer.known, "does not know");
    newer.later = 0;
    assert_ok(spmx_context_create(MPI_COMM_WORLD, &newer.known, &accepted));
    spmx_context_destroy(accepted);
    /* An older caller's struct ends before `threads`. */
    spmx_context_options older = {.struct_size = offsetof(spmx_context_options, threads), .threads = -1};
    assert_ok(spmx_context_create(MPI_COMM_WORLD, &older, &accepted));
    spmx_context_destroy(accepted);
}

/* The even and the odd ranks, each in reverse order, make different numbers of calls. */
void sub_communicators_work_apart(void **state) {
    (void)state;
    int half = world->rank % 2, size = (world->size + 1 - half) / 2;
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, half, -world->rank, &comm);
    spmx_context_destroy(context);
    assert_ok(spmx_context_create(comm, NULL, &context));
    MPI_Comm_free(&comm);
    assert_int_equal(spmx_context_size(context), size);
    assert_int_equal(spmx_context_rank(context), size - 1 - world->rank / 2);

    program p = open_program("input a: f64[5, 3]\nb = a + a on [_, x]\noutput b", NULL, 0);
    for (int run = 0; run < 1 + 2 * half; run++) {
        give_argument(p, 0, known_matrix(MATRIX(5, 3), half + run, "x,_"));
        assert_ok(spmx_instance_run(p.instance));
        assert_elements(result_of(p, 0), 2 * known(MATRIX(5, 3), half + run, i, j));
    }
    spmx_status mine = half && is_last_rank() ? spmx_fail(SPMX_IO_ERROR, "odd") : SPMX_OK;
    assert_int_equal(spmx_context_agree(context, mine), half ? SPMX_IO_ERROR : SPMX_OK);
    close_program(p);
}

void callers_messages_are_left_alone(void **state) {
    (void)state;
    int received = -1, arrived = 0;
    MPI_Request request;
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    spmx_tensor_release(known_matrix(MATRIX(9, 4), 0, "_,x"));
    MPI_Test(&request, &arrived, MPI_STATUS_IGNORE);
    assert_false(arrived);
    MPI_Send(&world->rank, 1, MPI_INT, world->rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    assert_int_equal(received, world->rank);
}

void first_program_gives_the_mesh(void **state) {
    (void)state;
    const char *on_y = "mesh y=*\ninput a: f64[4, 4] on [_, y]\noutput a";
    const char *on_z = "mesh z=*\ninput a: f64[4, 4]\noutput a";
    spmx_function *function = NULL;
    close_program(open_program(on_y, NULL, 0));
    spmx_tensor_release(known_matrix(MATRIX(4, 4), 0, "y,_"));
    assert_fails(compile_text(on_z, &function, NULL, 0), "test.spmx:1: mesh z=*");

    reopen_context((spmx_context_options){.mesh = "x=1,y=*"});
    close_program(open_program(on_y, NULL, 0));
    close_program(open_program(on_z, NULL, 0));
}

static cpu_set_t cores_of_this_thread(void) {
    cpu_set_t cores;
    assert_int_equal(sched_getaffinity(0, sizeof cores, &cores), 0);
    return cores;
}

void threads_are_pinned_within_the_ranks_cores(void **state) {
    (void)state;
    cpu_set_t given = cores_of_this_thread(), pinned[2], both;
    reopen_context((spmx_context_options){.threads = 2, .affinity = SPMX_AFFINITY_ORDER});
#pragma omp parallel num_threads(2)
    pinned[omp_get_thread_num()] = cores_of_this_thread();
    CPU_OR(&both, &pinned[0], &pinned[1]);
    CPU_AND(&both, &both, &given);
    assert_int_equal(CPU_COUNT(&pinned[0]), 1);
    assert_int_equal(CPU_COUNT(&pinned[1]), 1);
    assert_int_equal(CPU_COUNT(&both), CPU_COUNT(&given) > 1 ? 2 : 1);

    reopen_context((spmx_context_options){0});
#pragma omp parallel num_threads(2)
    pinned[omp_get_thread_num()] = cores_of_this_thread();
    assert_true(CPU_EQUAL(&pinned[0], &given) && CPU_EQUAL(&pinned[1], &given));
}

void cores_are_chosen_in_order_or_at_intervals(void **state) {
    (void)state;
    static const int in_order[] = {2, 3, 4, 8, 9, 2}, at_intervals[] = {2, 4, 9, 3, 8, 2};
    spmx_cores cores = {0};
    for (int i = 0; i < 5; i++)
        CPU_SET(in_order[i], &cores.given);
    for (int slot = 0; slot < 6; slot++) { /* two ranks of three threads */
        cores.place = slot / 3;
        assert_int_equal(spmx_cores_choose(&cores, SPMX_AFFINITY_ORDER, 3, slot % 3), in_order[slot]);
        assert_int_equal(spmx_cores_choose(&cores, SPMX_AFFINITY_INTERVAL, 3, slot % 3), at_intervals[slot]);
    }
}
