#include "cli/watchdog.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

/* Time is counted in ticks, so that a job which the scheduler suspends has lost one at most. */
enum { TICK_NANOSECONDS = 100000000, BUSY_NANOSECONDS = TICK_NANOSECONDS / 100 };

static double limit;
static void (*end_job)(void *listener, const char *message);
static clockid_t main_clock;
static const char *_Atomic activity = "start-up", *_Atomic subject = "";

void spmx_cli_note_activity(const char *doing, const char *name) {
    atomic_store_explicit(&activity, doing, memory_order_relaxed);
    atomic_store_explicit(&subject, name, memory_order_relaxed);
}

static int64_t time_used(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

/* Sleeps for a tick, and says whether the process ran meanwhile. MPI's helper threads wake now and then even
 * in a blocked process, so threads other than the main one count only if they were busy. */
static bool runs_for_a_tick(void) {
    int64_t by_main = time_used(main_clock), by_all = time_used(CLOCK_PROCESS_CPUTIME_ID);
    nanosleep(&(struct timespec){.tv_nsec = TICK_NANOSECONDS}, NULL);
    return time_used(main_clock) != by_main ||
           time_used(CLOCK_PROCESS_CPUTIME_ID) - by_all > BUSY_NANOSECONDS;
}

static void *watch(void *unused) {
    for (int64_t idle = 0; 1e-9 * TICK_NANOSECONDS * (double)idle < limit;)
        idle = runs_for_a_tick() ? 0 : idle + 1;
    const char *name = subject;
    spmx_fail(SPMX_IO_ERROR, "timeout: rank 0 waited %g s for the system in %s%s%s", limit, activity,
              *name ? " " : "", name);
    end_job(NULL, spmx_error_message());
    return unused;
}

spmx_status spmx_cli_start_watchdog(double seconds, void (*stalled)(void *listener, const char *message)) {
    pthread_t thread;
    limit = seconds;
    end_job = stalled;
    pthread_getcpuclockid(pthread_self(), &main_clock);
    int error = pthread_create(&thread, NULL, watch, NULL);
    if (error)
        return spmx_fail(SPMX_NO_MEMORY, "--timeout cannot start its thread: %s", strerror(error));
    pthread_detach(thread);
    return SPMX_OK;
}
