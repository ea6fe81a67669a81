/* Lookups and bags of a sparse table, at the cost of the rows that they name. Those rows are fetched as they
 * are for SpGEMM, and only the result is dense. */
#ifndef SPMX_EXPANDERS_GATHER_SPARSE_TABLE_H
#define SPMX_EXPANDERS_GATHER_SPARSE_TABLE_H

#include "expanders/gather/row_list.h"
#include "expanders/sparse/spgemm.h"

typedef struct spmx_entry_range {
    int64_t first, end;
} spmx_entry_range;

/* For each column in the index, the entries of the matrix's row of that number. The array is from `scratch`.
 */
spmx_status spmx_find_named_rows(const spmx_column_index *index, const spmx_block *matrix,
                                 spmx_scratch *scratch, spmx_entry_range **rows);

/* The result of the lookup or the bags in `g`. */
spmx_status spmx_expand_sparse_table(spmx_expansion *e, spmx_gathering *g, spmx_row_use use,
                                     spmx_value **result);
/* As spmx_emit_named_rows. */
spmx_status spmx_emit_named_sparse_rows(spmx_expansion *e, spmx_value *table, spmx_value *bags, int64_t count,
                                        spmx_dtype dtype, spmx_value **rows);
/* The gradient by the table: a pending sum, with entries in the rows that are named. */
spmx_status spmx_emit_sparse_table_gradient(spmx_expansion *e, const spmx_row_list *list,
                                            spmx_value **result);

#endif
