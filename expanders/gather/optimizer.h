/* The step that trains the rows of a table which a scatter-reduce of gradients has touched. */
#ifndef SPMX_EXPANDERS_GATHER_OPTIMIZER_H
#define SPMX_EXPANDERS_GATHER_OPTIMIZER_H

#include "expanders/dense/optimize.h"
#include "expanders/gather/scatter.h"

/* See spmx_update for the rules. The table and its slots are changed in place. */
typedef struct spmx_training {
    spmx_optimizer_settings optimizer;
    spmx_value *rate; /* one f64 */
    spmx_value *table;
    spmx_value *first, *second, *steps; /* the slots that the rule has; Adam counts its steps in one i64 */
    int64_t width, column; /* this rank's columns of the table, and where they start in the gradients */
} spmx_training;

/* Emits a commit. Each row's gradient goes to the optimizer's kernel as soon as it has been added up. */
spmx_status spmx_commit_training(spmx_expansion *e, const spmx_scatter *gradients,
                                 const spmx_training *training);

#endif
