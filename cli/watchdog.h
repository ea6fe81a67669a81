/* The library's time-out fires only on a rank that waits for another. This covers the other case: every rank
 * is blocked in a system call, as on a pipe or a file system that does not answer. */
#ifndef SPMX_CLI_WATCHDOG_H
#define SPMX_CLI_WATCHDOG_H

#include "spmx/types.h"

/* For rank 0. Calls `stalled`, from another thread, once the process has not run for `seconds`. */
spmx_status spmx_cli_start_watchdog(double seconds, void (*stalled)(void *listener, const char *message));
/* What the command is doing, for the message. Both texts last as long as the process; `name` may be "". */
void spmx_cli_note_activity(const char *doing, const char *name);

#endif
