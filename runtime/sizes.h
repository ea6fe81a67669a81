/* Working out the named dimensions from the shapes of what is bound. */
#ifndef SPMX_RUNTIME_SIZES_H
#define SPMX_RUNTIME_SIZES_H

#include "runtime/function.h"

typedef struct spmx_sizing {
    const spmx_function *function;
    int64_t *sizes; /* by dimension; -1 while unknown */
    int *setters;   /* by dimension: the statement that gave the size, or -1 for the caller */
} spmx_sizing;

/* Sets the stated sizes to the numbers of the program's `dim` statements, for the caller's to replace. */
void spmx_state_program_sizes(spmx_function *function);

/* With no size known. */
spmx_status spmx_sizing_init(spmx_sizing *sizing, const spmx_function *function, spmx_scratch *scratch);
/* Takes in what is bound to a declaration, and refuses what does not match it. NULL `claims` are all exact.
 * Sizes that are only claimed to be at least so large wait for spmx_sizing_finish. */
spmx_status spmx_sizing_take(spmx_sizing *sizing, int statement, const spmx_type *type,
                             const spmx_size_claim *claims);
/* Gives the dimensions that nothing has bound their stated sizes, and works out those that are arithmetic. */
spmx_status spmx_sizing_complete(spmx_sizing *sizing);
/* Takes in the open `sources`, by statement and NULL where there is none. A dimension that nothing gives
 * exactly is as the caller stated it, or else the least that holds all. */
spmx_status spmx_sizing_finish(spmx_sizing *sizing, spmx_source *const *sources);

spmx_source_options spmx_bound_source_options(const spmx_function *function, int statement);
/* Collective: opens the source of a statement, with `{step}` filled in. With `found`, a missing file is no
 * error. `sizes` are the dimensions as far as they are known, which a long text is not read beyond. */
spmx_status spmx_open_bound_source(const spmx_function *function, spmx_mesh *mesh, int statement,
                                   const int64_t *sizes, int64_t step, bool *found, spmx_source **source);
bool spmx_source_steps(const char *source);
/* As opposed to a generator. */
spmx_status spmx_source_names_file(const char *source, bool *is_file);
spmx_status spmx_refuse_unbound(const spmx_function *function, int statement);

#endif
