/* An engine beside the reference, fed the same seeded batches. Every rank runs the whole reference. */
#ifndef SPMX_TESTS_EMBEDDING_TRIAL_H
#define SPMX_TESTS_EMBEDDING_TRIAL_H

#include "spmx/embedding.h"
#include "tests/embedding/reference.h"
#include "tests/support/test.h"

enum { MOST_TABLES = 80, MOST_FEATURES = 3 * MOST_TABLES, MOST_SAMPLES = 10, MOST_IDS = 40, WIDEST = 36 };

typedef struct trial {
    spmx_context *context;
    spmx_embedding *engine;
    spmx_embedding_batch_state *state;
    int rank, ranks, table_count, feature_count;
    spmx_embedding_table tables[MOST_TABLES];
    char names[MOST_TABLES][16];
    reference_table references[MOST_TABLES];
    bool *ever_touched[MOST_TABLES];
    int feature_tables[MOST_FEATURES];
    spmx_combiner combiners[MOST_FEATURES];
} trial;

/* Each optimizer with each sharding and dtype, in shapes down to one row and one column. Some tables have one
 * feature, some one for each combiner, and some none. */
trial *trial_open(spmx_context *context, bool progress_thread);
void trial_close(trial *t);

/* The batch of a step is cut among the ranks, so that all rank counts see the same samples. Every seventh
 * step is for inference. */
void trial_enqueue(trial *t, int64_t step);
/* Compares the activations with the reference's. */
void trial_receive(trial *t, int64_t step);
void trial_send(trial *t, int64_t step);
/* Steps the reference alone. */
void trial_imagine(trial *t, int64_t step);
/* Compares every table and slot; rows that no step has touched must be just as they began. */
void trial_compare(trial *t);

#endif
