#ifndef SPMX_CORE_CLOCK_H
#define SPMX_CORE_CLOCK_H

#include <time.h>

/* Seconds from some moment in the past; never goes back. */
static inline double spmx_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
