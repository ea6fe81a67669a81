/* The reader of tables, for the edge lists that need its keys, quotes or separators. */
#ifndef SPMX_IO_FORMATS_CSV_H
#define SPMX_IO_FORMATS_CSV_H

#include "io/format.h"

/* Whether the file's name ends in .csv or .tsv, whatever its options say. */
bool spmx_is_named_as_table(const spmx_source *source);
/* Collective: opens the source anew, as a table of edges. Unless its name or its options tell better, the
 * separator that is tried first is `separator`, where ' ' stands for blanks. */
spmx_status spmx_open_edge_table(spmx_source *source, char separator);

#endif
