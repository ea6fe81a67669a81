/* The command line, taken apart. */
#ifndef SPMX_CLI_OPTIONS_H
#define SPMX_CLI_OPTIONS_H

#include "spmx/spmx.h"

#include <stdio.h>

/* One bit for each command, so that an option can name those that take it. */
enum { SPMX_CLI_RUN = 1, SPMX_CLI_OPS = 2, SPMX_CLI_INFO = 4, SPMX_CLI_CONVERT = 8, SPMX_CLI_EXPLAIN = 16 };

enum { SPMX_CLI_ALL_STEPS = -1 };

/* NAME=TEXT. `name` is owned; `text` points into the arguments. */
typedef struct spmx_cli_pair {
    char *name;
    const char *text;
} spmx_cli_pair;

typedef struct spmx_cli_pairs {
    int count;
    spmx_cli_pair *items;
    void *names; /* where they must differ: a tree for tsearch */
} spmx_cli_pairs;

typedef struct spmx_cli_options {
    const char *operands[2];
    spmx_cli_pairs sources, outputs, layouts, dimensions;
    spmx_cli_pairs plugins; /* with no names */
    spmx_cli_pairs batch;   /* at most one */
    const char *mesh, *missing, *checkpoint, *stats, *trace, *dot;
    const char *until, *log, *labels;
    uint64_t seed;
    int64_t steps, epochs, checkpoint_every, threads, ranks;
    int exchange, reorder, scheduling, affinity;
    double timeout;
    bool steps_given; /* otherwise `steps` is the default */
    bool shuffle, no_densify, profile, markdown, help;
    /* The arguments that must be the same on every rank, one after the other; owned. */
    char *shared;
    size_t shared_size;
} spmx_cli_options;

struct spmx_cli_job;

typedef struct spmx_cli_command {
    const char *name;
    unsigned bit;
    const char *operands[2]; /* the names of those that it needs */
    bool takes_sources;
    const char *summary;
    spmx_status (*run)(struct spmx_cli_job *job);
    bool is_local; /* runs with no context, and without starting MPI */
} spmx_cli_command;

/* `argv[0]` is the command's name. The options are to be released whether this fails or not. */
spmx_status spmx_cli_parse(const spmx_cli_command *command, int argc, char **argv, spmx_cli_options *options);
void spmx_cli_options_release(spmx_cli_options *options);
void spmx_cli_print_options(unsigned command_bit);

/* calloc, for `*(T **)out`, with a failure as a status. */
spmx_status spmx_cli_allocate(void *out, size_t count, size_t size);

#endif
