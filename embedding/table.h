/* A table: what the caller asked for, where it went, and its parts. */
#ifndef SPMX_EMBEDDING_TABLE_H
#define SPMX_EMBEDDING_TABLE_H

#include "mesh/halo/owners.h"
#include "runtime/variable.h"
#include "spmx/embedding.h"

enum { SPMX_PART_COUNT = SPMX_PART_STEP + 1 };

typedef struct spmx_table {
    spmx_embedding_table config;  /* with the defaults filled in */
    spmx_embedding_shard *shards; /* by rank */
    int64_t *bounds;              /* [ranks + 1]: where it is cut, in rows or in columns */
    spmx_sharding
        sharding; /* that the engine works: SPMX_SHARD_ROWS also for a whole table, and on one rank */
    spmx_owners owners;
    spmx_owners own_copy; /* of a replicated table: this rank alone */
    int feature_count, *features;
    spmx_variable *parts[SPMX_PART_COUNT]; /* NULL for those that its optimizer lacks */
} spmx_table;

/* Local: checks the caller's struct, and copies its texts to `pool`. */
spmx_status spmx_table_configure(spmx_table *table, const void *given, int ranks, spmx_pool *pool);
uint64_t spmx_table_hash(const spmx_table *table, uint64_t seed);
spmx_status spmx_check_learning_rate(double rate);
/* Puts "table NAME: " before the message of a failure. */
spmx_status spmx_fail_at_table(spmx_status status, const spmx_table *table);

/* That of weights in bags, activations, gradients and slots. */
static inline spmx_dtype spmx_table_real(const spmx_table *table) {
    return table->config.dtype == SPMX_F64 ? SPMX_F64 : SPMX_F32;
}

const char *spmx_part_name(spmx_embedding_part part);
bool spmx_table_has(const spmx_table *table, spmx_embedding_part part);
spmx_type spmx_part_type(const spmx_table *table, spmx_embedding_part part);
/* What one row takes on a rank that holds so many of its columns, with the slots. */
int64_t spmx_table_row_bytes(const spmx_table *table, int64_t columns);

/* Collective: a source as a tensor of just this type. */
spmx_status spmx_load_as(spmx_context *context, const char *source, const spmx_type *type,
                         const spmx_layout *layout, spmx_tensor **tensor);
/* Collective: makes the parts, and finds their owners. */
spmx_status spmx_table_fill(spmx_table *table, spmx_context *context);
void spmx_table_empty(spmx_table *table);

#endif
