/* Runs on five ranks, and takes smaller jobs from among them. */
#include "runtime/context.h"
#include "tests/embedding/trial.h"
#include "tests/support/folder.h"

#include <time.h>
#include <unistd.h>

/* NULL on the other ranks. */
static spmx_context *first_ranks(int ranks) {
    MPI_Comm comm;
    spmx_context *context = NULL;
    spmx_context_options options = {sizeof options, ranks == 4 ? "x=2,y=2" : NULL, .threads = 1};
    assert_true(ranks <= world->size);
    MPI_Comm_split(MPI_COMM_WORLD, world->rank < ranks, 0, &comm);
    if (world->rank < ranks)
        assert_ok(spmx_context_create(comm, &options, &context));
    MPI_Comm_free(&comm);
    return context;
}

/* Waits without taking a core from the ranks that work. */
static void leave(spmx_context *context) {
    MPI_Request request;
    spmx_context_destroy(context);
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done; nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL))
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static void train(trial *t, int64_t first, int64_t end) {
    trial_enqueue(t, first);
    for (int64_t step = first; step < end; step++) {
        if (step + 1 < end)
            trial_enqueue(t, step + 1);
        trial_receive(t, step);
        trial_send(t, step);
    }
}

static void test_twenty_steps_match_the_reference(void **state) {
    (void)state;
    for (int ranks = 1; ranks <= 5; ranks++) {
        spmx_context *context = first_ranks(ranks);
        if (context) {
            context->mesh->largest_message = ranks == 3 ? 1000 : context->mesh->largest_message;
            trial *t = trial_open(context, ranks % 2 == 0);
            train(t, 0, 23); /* three are for inference */
            trial_compare(t);
            trial_close(t);
        }
        leave(context);
    }
}

static void test_activations_see_just_the_gradients_sent_before(void **state) {
    (void)state;
    spmx_context *context = first_ranks(3);
    if (context) {
        trial *t = trial_open(context, false);
        for (int64_t step = 0; step < 3; step++)
            trial_enqueue(t, step);
        trial_receive(t, 0);
        for (int64_t step = 0; step < 9; step++) {
            trial_receive(t, step + 1);
            trial_enqueue(t, step + 3);
            trial_send(t, step);
        }
        trial_compare(t);
        trial_close(t);
    }
    leave(context);
}

static void train_from_checkpoint(int ranks, int64_t first, int64_t end) {
    spmx_context *context = first_ranks(ranks);
    if (context) {
        trial *t = trial_open(context, false);
        spmx_checkpoint *checkpoint = NULL;
        int64_t step = -1;
        assert_ok(spmx_checkpoint_open(context, "c", &checkpoint));
        assert_ok(spmx_embedding_track(t->engine, checkpoint));
        assert_ok(spmx_checkpoint_resume(checkpoint, &step));
        assert_int_equal(step, first);
        for (step = 0; step < first; step++)
            trial_imagine(t, step);
        train(t, first, end);
        trial_compare(t);
        assert_ok(spmx_checkpoint_save(checkpoint, end));
        trial_close(t);
        spmx_checkpoint_close(checkpoint);
    }
    leave(context);
}

static void test_ten_steps_on_three_ranks_go_on_to_twenty_on_two(void **state) {
    (void)state;
    train_from_checkpoint(3, 0, 10);
    train_from_checkpoint(2, 10, 20);
}

int main(int argc, char **argv) {
    const struct CMUnitTest training[] = {
        test_in_folder(test_twenty_steps_match_the_reference),
        test_in_folder(test_activations_see_just_the_gradients_sent_before),
        test_in_folder(test_ten_steps_on_three_ranks_go_on_to_twenty_on_two),
    };
    if (argc > 1)
        return run_on_ranks(training);
    return execlp("mpirun", "mpirun", "-n", "5", argv[0], "launched", NULL);
}
