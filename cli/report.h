/* Text files that the command itself writes, whole or not at all. Rank 0 does the work. */
#ifndef SPMX_CLI_REPORT_H
#define SPMX_CLI_REPORT_H

#include "cli/job.h"

#include <sys/stat.h>

/* As /dev/stdout is, when the shell has sent that to a file. */
bool spmx_cli_is_own_output(const struct stat *file);

/* Collective. Refuses a report that cannot be written, or that would replace another of the job's files. */
spmx_status spmx_cli_check_reports(spmx_cli_job *job);
/* Local: the second of those checks, for the report that `option` sends to `path`. */
spmx_status spmx_cli_refuse_clash(const spmx_cli_options *options, const char *option, const char *path);
/* Collective, and does nothing if `path` is NULL. `write` runs on rank 0 only, and returns whether it could;
 * if not, errno says why. It writes a draft, which a later call for the same option replaces. */
spmx_status spmx_cli_write_report(spmx_cli_job *job, const char *path,
                                  bool (*write)(FILE *file, const void *content), const void *content);

/* At the end of a command, given how it went: gives the drafts their names, or removes them. */
spmx_status spmx_cli_publish_reports(spmx_status status);

/* A report that the library writes, kept in memory until it is complete. Starts as all zeros. */
typedef struct spmx_cli_text {
    FILE *stream; /* NULL unless this rank is to write it */
    char *bytes;
    size_t size;
} spmx_cli_text;

/* The first two are collective, and do nothing if `path` is NULL. */
spmx_status spmx_cli_open_text(spmx_cli_job *job, const char *path, spmx_cli_text *text);
spmx_status spmx_cli_write_text(spmx_cli_job *job, const char *path, const spmx_cli_text *text);
void spmx_cli_close_text(spmx_cli_text *text);

/* Safe in a signal handler: removes every unfinished file, the library's too. */
void spmx_cli_abandon_files(void);

#endif
