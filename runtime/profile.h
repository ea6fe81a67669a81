/* Where an instance's time went, over all its plans: totals for each line of the program, and a timeline. */
#ifndef SPMX_RUNTIME_PROFILE_H
#define SPMX_RUNTIME_PROFILE_H

#include "graph/node.h"
#include "graph/program.h"
#include "mesh/mesh.h"

/* The phase of a stretch, which is an interval on the timeline. The first three phases have totals. An
 * enclosing stretch is a whole step or a load, and may contain others. */
typedef enum spmx_phase { SPMX_COMPUTING, SPMX_EXCHANGING, SPMX_WAITING, SPMX_ENCLOSING } spmx_phase;

typedef struct spmx_stretch {
    spmx_phase phase;
    int line;              /* 0 if it serves none */
    const char *op, *step; /* `op` may be NULL; both outlast the instance */
    double start, end;
    int64_t bytes, flops;
} spmx_stretch;

/* All of one type, so that ranks can reduce them as an array. */
typedef struct spmx_totals {
    int64_t nanoseconds[SPMX_ENCLOSING], bytes, flops, stretches;
} spmx_totals;

/* Starts as all zeros. */
typedef struct spmx_profile {
    int line_count;
    spmx_totals *lines;
    int64_t stretch_count, capacity;
    spmx_stretch *timeline; /* the first `capacity` stretches; NULL without the trace option */
    double start;
    int64_t last_run[SPMX_ENCLOSING]; /* nanoseconds, by phase */
} spmx_profile;

/* Takes all the memory that recording will need. */
spmx_status spmx_profile_init(spmx_profile *profile, const spmx_graph *graph, int ranks, bool trace);
void spmx_profile_release(spmx_profile *profile);
/* These do nothing, and do not read the clock, if `profile` is NULL. The first two give the time. A stretch
 * with no end ends now. */
double spmx_profile_start_run(spmx_profile *profile);
double spmx_profile_clock(const spmx_profile *profile);
void spmx_profile_record(spmx_profile *profile, spmx_stretch stretch);

/* Collective. The seconds of each phase in the last run, as a mean over the ranks; a rank whose `profile` is
 * NULL brings zeros. */
spmx_status spmx_profile_last_run(const spmx_profile *profile, spmx_mesh *mesh,
                                  double seconds[SPMX_ENCLOSING]);

#endif
