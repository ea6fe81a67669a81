/* What one rank has parsed of a text file: entries, or with rank 0, bare values in the file's order. */
#ifndef SPMX_IO_FORMATS_LIST_H
#define SPMX_IO_FORMATS_LIST_H

#include "core/entries.h"
#include "io/formats/text.h"

/* Starts as all zeros, but for the dtype, the rank and `guessing`. */
typedef struct spmx_list {
    spmx_entries entries;
    int64_t capacity;
    spmx_pool strings;
    bool guessing; /* the dtype is i64 only for as long as all values are spelled as integers */
    int64_t streamed_shape[SPMX_MAX_RANK]; /* that holds the entries that were passed, and not kept */
} spmx_list;

/* Makes room for `more` entries after those that it holds. */
spmx_status spmx_list_reserve(spmx_list *list, int64_t more);
/* Sets the value after the last one, for which there must be room. */
spmx_status spmx_list_set_number(spmx_list *list, spmx_span cell);
/* Leaves an empty list of the same dtype and rank. */
void spmx_list_release(spmx_list *list);

/* Collective: makes a tensor of the entries, and releases them. */
spmx_status spmx_list_assemble(spmx_list *list, spmx_mesh *mesh, const spmx_type *type,
                               const spmx_layout *layout, spmx_tensor **tensor);

/* These two are collective, and for formats that state neither dtype nor shape. */

/* Has `parse` fill the list from the body. A wrong guess of i64 becomes f64. So does a right one for entries
 * that f64 holds exactly, so that repeats add up. Reading stops early at an entry outside the declared shape,
 * or at more bare values than the text's room. Sorted entries of a source that is read by rows are not kept:
 * see spmx_entry_rows_open. */
spmx_status spmx_list_read(spmx_list *list, spmx_text *text, spmx_record_parser *parse, void *context);
/* Tells the source that it stores these entries, in the smallest shape that holds them. */
spmx_status spmx_list_describe(const spmx_list *list, spmx_source *source);

#endif
