/* Standard output, and standard error: messages, and a line of progress if it is a terminal. */
#ifndef SPMX_CLI_TERMINAL_H
#define SPMX_CLI_TERMINAL_H

#include "spmx/types.h"

/* Fails if standard output has lost anything, unless its reader has left, as head does. */
spmx_status spmx_cli_flush_output(void);

/* One line, after "spmx: ". */
void spmx_cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Replaces the line of progress, a few times a second at most, once the job has taken a while. */
void spmx_cli_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void spmx_cli_clear_progress(void);
/* Whether spmx_cli_progress would draw now. */
bool spmx_cli_progress_is_due(void);
/* In seconds, from any start. */
double spmx_cli_now(void);

#endif
