/* A table that is cut by columns has every rank as an owner of each row, so each sends and gets a slice of
 * the ghost rows. These steps stand in for the exchanges of whole rows. */
#ifndef SPMX_EMBEDDING_COLUMNS_H
#define SPMX_EMBEDDING_COLUMNS_H

#include "embedding/table.h"
#include "expanders/gather/scatter.h"

/* As spmx_emit_ghosts. */
spmx_status spmx_emit_joined_ghosts(spmx_expansion *e, const spmx_table *table, const spmx_halo *halo,
                                    spmx_gather_reduce *gather);
/* As spmx_emit_arrivals. */
spmx_status spmx_emit_sliced_arrivals(spmx_expansion *e, const spmx_table *table, const spmx_halo *halo,
                                      spmx_scatter *scatter);

#endif
