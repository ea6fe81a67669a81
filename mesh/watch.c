/* A rank that runs out of time raises an alarm with all the others, and those that are waiting too answer it.
 * The lowest rank that raised one reports, and names those that gave no answer: they hold up the job. */
#include "mesh/watch.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { TAG_ALARM, TAG_ANSWER, MOST_NAMED = 8 };

static const double brief_wait_seconds = 0.02; /* shorter waits do not look for alarms */
static const double roll_call_seconds = 0.75;
static const double launcher_seconds = 3; /* for mpirun to end all ranks once one has ended */
static const double longest_tick = 0.5;   /* A longer gap is time for which the job was suspended. */

static void pause_for(double seconds) {
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static bool has_message(const spmx_watch *watch, int source, int tag) {
    int found = 0;
    MPI_Iprobe(source, tag, watch->comm, &found, MPI_STATUS_IGNORE);
    return found;
}

/* Messages are left unreceived, so that MPI's queue is the record of who has called. */
static void call_roll(const spmx_watch *watch, const spmx_mesh *mesh, int tag) {
    for (int rank = 0; rank < mesh->size; rank++) {
        MPI_Request request;
        if (rank != mesh->rank &&
            MPI_Isend(NULL, 0, MPI_BYTE, rank, tag, watch->comm, &request) == MPI_SUCCESS)
            MPI_Request_free(&request);
    }
    for (double end = MPI_Wtime() + roll_call_seconds; MPI_Wtime() < end; pause_for(0.001))
        MPI_Iprobe(MPI_ANY_SOURCE, TAG_ANSWER + 1, watch->comm, &(int){0}, MPI_STATUS_IGNORE);
}

static bool is_silent(const spmx_watch *watch, const spmx_mesh *mesh, int rank) {
    return rank != mesh->rank && !has_message(watch, rank, MPI_ANY_TAG);
}

static const char *report(const spmx_watch *watch, const spmx_mesh *mesh) {
    spmx_label place = {""}, silent = {""};
    int count = 0;
    for (int rank = 0; rank < mesh->size; rank++)
        if (is_silent(watch, mesh, rank) && count++ < MOST_NAMED)
            spmx_label_add(&silent, "%s %d", count > 1 ? "," : "", rank);
    if (count > MOST_NAMED)
        spmx_label_add(&silent, " and %d more", count - MOST_NAMED);
    if (mesh->line > 0)
        spmx_label_add(&place, "%s%s%d: ", mesh->file ? mesh->file : "line ", mesh->file ? ":" : "",
                       mesh->line);
    spmx_fail(SPMX_IO_ERROR, "%stimeout: rank %d waited %g s for the others in %s; %s%s", place.text,
              mesh->rank, watch->timeout.seconds, mesh->activity ? mesh->activity : "an exchange",
              count == 0   ? "all ranks are waiting"
              : count == 1 ? "no answer from rank"
                           : "no answer from ranks",
              silent.text);
    return spmx_error_message();
}

static void end_job(spmx_watch *watch, const spmx_mesh *mesh, bool out_of_time) {
    bool reports = out_of_time;
    if (atomic_exchange(&watch->ending, true))
        pause_for(INFINITY); /* another thread of this rank is seeing to it */
    call_roll(watch, mesh, out_of_time ? TAG_ALARM : TAG_ANSWER);
    for (int rank = 0; rank < mesh->rank; rank++)
        reports &= !has_message(watch, rank, TAG_ALARM);
    const char *message = reports ? report(watch, mesh) : NULL;
    /* If a link is cut, each side has a reporter, and that of rank 0's side goes first. */
    pause_for(!reports ? 3 * launcher_seconds : is_silent(watch, mesh, 0) ? launcher_seconds : 0);
    if (watch->timeout.stalled)
        watch->timeout.stalled(watch->timeout.listener, message);
    MPI_Abort(watch->comm, EXIT_FAILURE);
}

static bool is_complete(MPI_Request *request) {
    int done = 0;
    MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return done;
}

bool spmx_watch_wait(spmx_watch *watch, const spmx_mesh *mesh, MPI_Request *requests, int count,
                     bool (*interrupted)(spmx_transport *)) {
    for (int i = 0; i < count; i++) {
        double waited = 0, then = MPI_Wtime();
        while (!is_complete(&requests[i])) {
            if (interrupted && interrupted(mesh->transport))
                return false;
            double now = MPI_Wtime();
            waited += fmin(now - then, longest_tick);
            then = now;
            if (waited < brief_wait_seconds)
                continue;
            bool alarmed = has_message(watch, MPI_ANY_SOURCE, TAG_ALARM);
            if (alarmed || waited > watch->timeout.seconds)
                end_job(watch, mesh, !alarmed);
        }
    }
    return true;
}
