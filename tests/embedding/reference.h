/* Embedding tables in one process, in doubles, with nothing of the library. bench/embedding.py checks
 * it against PyTorch. */
#ifndef SPMX_TESTS_EMBEDDING_REFERENCE_H
#define SPMX_TESTS_EMBEDDING_REFERENCE_H

#include <stdbool.h>
#include <stdint.h>

enum { REFERENCE_SGD, REFERENCE_ADAGRAD, REFERENCE_ROWWISE, REFERENCE_ADAM };
enum { REFERENCE_SUM, REFERENCE_MEAN, REFERENCE_SQRTN };

/* Arrays are [rows, width], but for `touched` and a row-wise `first`. */
typedef struct reference_table {
    int64_t rows, width, optimizer, step;
    double epsilon, beta1, beta2;
    double *weights, *first, *second, *gradient;
    bool *touched;
} reference_table;

typedef struct reference_bags {
    int64_t samples, count, combiner;
    const int64_t *sample, *id; /* -1 is padding */
    const double *weight;
} reference_bags;

/* Activations and their gradients are [samples, width]. */
void reference_forward(const reference_table *table, const reference_bags *bags, double *activations);
/* Adds to the table's gradient, which the next step uses up. */
void reference_backward(reference_table *table, const reference_bags *bags, const double *gradients);
void reference_step(reference_table *table, double rate);

#endif
