/* One expression on whole arrays that every rank has, run on random layouts and compared with a reference. */
#ifndef SPMX_TESTS_EXPANDERS_DENSE_TRIAL_H
#define SPMX_TESTS_EXPANDERS_DENSE_TRIAL_H

#include "tests/support/program.h"

enum { MOST_OPERANDS = 26 };

/* A string stands for the number that is its length. */
typedef struct array {
    spmx_type type;
    spmx_box box;
    int64_t count;
    double *values;
} array;

typedef struct trial {
    uint64_t seed;
    spmx_pool pool;
    int operand_count;
    array operands[MOST_OPERANDS]; /* named a, b, c... */
    char expression[2048];
    double tolerance; /* relative; 0 where all arithmetic is exact */
} trial;

int64_t pick(trial *t, int64_t limit);
spmx_dtype computing_dtype(trial *t);
spmx_dtype any_dtype(trial *t);
/* Mostly a few elements in each dimension, at times none; now and then enough for many tasks and to be split.
 */
void random_sizes(trial *t, int64_t *sizes, int count);
spmx_type random_type(trial *t, spmx_dtype dtype, int least_rank);

array zeros(trial *t, spmx_type type);
/* The next operand, of small whole numbers. */
array new_operand(trial *t, spmx_type type);
/* Appends to the expression. */
void say(trial *t, const char *format, ...) __attribute__((format(printf, 2, 3)));
void say_list(trial *t, const int64_t *numbers, int count);

/* The coordinates of element `index`. */
void coordinates(const array *a, int64_t index, int64_t *coords);
/* Coordinates along a dimension of size 1 are ignored. */
double *element(const array *a, const int64_t *coords);

/* `make` writes an expression and its operands into the trial, and returns what it must give. */
void run_trials(array (*make)(trial *t), int count);

#endif
