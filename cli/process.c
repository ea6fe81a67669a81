#include "cli/process.h"

#include "cli/report.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

volatile sig_atomic_t spmx_cli_warned;

static void end_by_signal(int number) {
    spmx_cli_abandon_files(); // NOLINT(bugprone-signal-handler): it only unlinks
    signal(number, SIG_DFL);
    raise(number);
}

static void note_warning(int number) {
    (void)number;
    spmx_cli_warned = 1;
}

static void handle_signals(void) {
    static const int endings[] = {SIGTERM, SIGINT, SIGHUP, SIGXCPU};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (signal(endings[i], end_by_signal) == SIG_IGN) /* as under nohup */
            signal(endings[i], SIG_IGN);
    signal(SIGUSR1, note_warning);
    /* A write that would raise one of these fails instead. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

/* If a standard stream is closed, the next file opened would take its descriptor and receive what is printed.
 * So /dev/null takes it, opened in the wrong direction so that using the stream still fails. */
static void fill_closed_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

void spmx_cli_set_up_process(void) {
    fill_closed_streams();
    handle_signals();
}

#ifdef HAVE_OPENBLAS

static bool is_limited(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

/* When it is loaded, OpenBLAS starts a thread for each core, and each retries for ever until it can map 128
 * MiB. Under ulimit -v that hangs before main, for threads that spmx never uses. Only OPENBLAS_NUM_THREADS
 * prevents them, and setenv does not work this early, so the command executes itself again with it set. */
static void restart_without_openblas_threads(int argc, char **argv, char **environment) {
    static char setting[] = "OPENBLAS_NUM_THREADS=1";
    size_t count = 0;
    (void)argc;
    if (!is_limited(RLIMIT_AS) && !is_limited(RLIMIT_DATA))
        return;
    if (environment[0] && strcmp(environment[0], setting) == 0)
        return;
    while (environment[count])
        count++;
    char *extended[count + 2];
    extended[0] = setting; /* getenv takes the first of a name */
    memcpy(extended + 1, environment, (count + 1) * sizeof *environment);
    execve((const char *)getauxval(AT_EXECFN), argv, extended); // NOLINT(performance-no-int-to-ptr)
}

/* This runs before the constructor of any library. */
__attribute__((used, section(".preinit_array"))) static void (*const before_libraries)(
    int, char **, char **) = restart_without_openblas_threads;

#endif
