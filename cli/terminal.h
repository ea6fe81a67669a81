/* Standard error: messages, and a line of progress if it is a terminal. Only the rank that prints calls
 * these. */
#ifndef SPMX_CLI_TERMINAL_H
#define SPMX_CLI_TERMINAL_H

/* One line, after "spmx: ". */
void spmx_cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Replaces the line of progress, a few times a second at most, once the job has taken a while. */
void spmx_cli_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void spmx_cli_clear_progress(void);

#endif
