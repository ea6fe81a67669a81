/* What the command arranges with the operating system before it starts work. */
#ifndef SPMX_CLI_PROCESS_H
#define SPMX_CLI_PROCESS_H

#include <signal.h>

/* Set by SIGUSR1, with which a scheduler warns that the job's time is nearly up. */
extern volatile sig_atomic_t spmx_cli_warned;

/* Takes over the signals, and guards the standard streams. */
void spmx_cli_set_up_process(void);

#endif
