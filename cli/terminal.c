#include "cli/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LINE_WIDTH = 79, MESSAGE_SIZE = 2048 };

static const double redraw_seconds = 0.25;
static double last_drawn;
static bool showing;
static int terminal = -1;

spmx_status spmx_cli_flush_output(void) {
    bool lost = (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE;
    clearerr(stdout);
    return lost ? spmx_fail(SPMX_IO_ERROR, "cannot write to standard output: %s", strerror(errno)) : SPMX_OK;
}

static long parent_of(long process) {
    char path[64], line[256] = "";
    snprintf(path, sizeof path, "/proc/%ld/status", process);
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file) && strncmp(line, "PPid:", strlen("PPid:")) != 0)
        continue;
    if (file)
        fclose(file);
    return strtol(line + strlen("PPid:"), NULL, 10);
}

/* mpirun hands its ranks a pipe, of which Open MPI 5 passes on whole lines only, so progress goes straight to
 * mpirun's own terminal. MPICH starts its ranks through a proxy. Gives -1 if there is no terminal. */
static int open_terminal(void) {
    char link[64], device[32] = "";
    bool proxied = getenv("MPI_LOCALRANKID");
    if (isatty(STDERR_FILENO))
        return STDERR_FILENO;
    if (!proxied && !getenv("OMPI_COMM_WORLD_SIZE"))
        return -1;
    snprintf(link, sizeof link, "/proc/%ld/fd/%d", proxied ? parent_of(getppid()) : getppid(), STDERR_FILENO);
    if (readlink(link, device, sizeof device - 1) < 0 ||
        strncmp(device, "/dev/pts/", strlen("/dev/pts/")) != 0)
        return -1;
    return open(device, O_WRONLY | O_NOCTTY | O_CLOEXEC);
}

double spmx_cli_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

bool spmx_cli_progress_is_due(void) {
    static bool started;
    if (!started) {
        started = true;
        terminal = open_terminal();
        last_drawn = spmx_cli_now();
    }
    return terminal >= 0 && spmx_cli_now() - last_drawn >= redraw_seconds;
}

/* Names of files must not break the line, or steer the terminal. */
static void print_plainly(char *text, size_t size, const char *format, va_list arguments) {
    vsnprintf(text, size, format, arguments);
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == '\x7f')
            *text = '?';
}

void spmx_cli_progress(const char *format, ...) {
    if (!spmx_cli_progress_is_due())
        return;
    last_drawn = spmx_cli_now();
    char line[LINE_WIDTH + 1];
    va_list arguments;
    va_start(arguments, format);
    print_plainly(line, sizeof line, format, arguments);
    va_end(arguments);
    dprintf(terminal, "\r%s\033[K", line);
    showing = true;
}

void spmx_cli_clear_progress(void) {
    if (showing)
        dprintf(terminal, "\r\033[K");
    showing = false;
}

void spmx_cli_say(const char *format, ...) {
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    print_plainly(message, sizeof message, format, arguments);
    va_end(arguments);
    spmx_cli_clear_progress();
    fprintf(stderr, "spmx: %s\n", message);
}
