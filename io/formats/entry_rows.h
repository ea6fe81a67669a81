/* Streams the rows of a text of entries, if those come sorted by their first coordinate. */
#ifndef SPMX_IO_FORMATS_ENTRY_ROWS_H
#define SPMX_IO_FORMATS_ENTRY_ROWS_H

#include "io/formats/list.h"

/* Collective. Has `parse` go through the body, a piece at a time, into an empty list of numbers. If the
 * entries are sorted, this sets the source's `rows`, and the list's `streamed_shape`. Otherwise it stops
 * early, and leaves the list empty for the caller to read in full. */
spmx_status spmx_entry_rows_open(spmx_list *list, spmx_text *text, spmx_record_parser *parse, void *context);

#endif
