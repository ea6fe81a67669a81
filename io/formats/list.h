/* What one rank has parsed of a text file: entries, or with rank 0, bare values in the file's order. */
#ifndef SPMX_IO_FORMATS_LIST_H
#define SPMX_IO_FORMATS_LIST_H

#include "core/entries.h"
#include "io/formats/text.h"

/* Starts as all zeros, but for the dtype, the rank and the flags. */
typedef struct spmx_list {
    spmx_entries entries;
    int64_t capacity;
    spmx_pool strings;
    bool guessing;       /* the dtype is i64 only for as long as all values are spelled as integers */
    bool keeps_integers; /* an integer that f64 would round is an error */
    bool is_unplaced;    /* the coordinates are not yet the final ones */
    int64_t rows;        /* for a parser that numbers them */
    int64_t streamed_shape[SPMX_MAX_RANK]; /* that holds the entries that were passed, and not kept */
} spmx_list;

/* Makes room for `more` entries after those that it holds. */
spmx_status spmx_list_reserve(spmx_list *list, int64_t more);
/* Sets the value after the last one, for which there must be room. */
spmx_status spmx_list_set_number(spmx_list *list, spmx_span cell);
/* The same for a list of strings, which keeps a copy. */
spmx_status spmx_list_set_string(spmx_list *list, spmx_span text);
/* Whether a value that was read as `real` needs the check that spmx_list_set_number makes. */
static inline bool spmx_list_may_round(const spmx_list *list, double real) {
    return list->keeps_integers && __builtin_fabs(real) >= 0x1p53;
}
/* Leaves an empty list of the same kind, which is not guessing. */
void spmx_list_release(spmx_list *list);

typedef enum spmx_symmetry { SPMX_GENERAL, SPMX_SYMMETRIC, SPMX_SKEW_SYMMETRIC } spmx_symmetry;

/* Adds the mirror image of a matrix's last entry, if it has one. There must be room. */
spmx_status spmx_mirror_last(spmx_entries *entries, spmx_symmetry symmetry);

/* Collective: makes a tensor of the list, and releases that. Bare values are whole rows, which follow those
 * of the rank before. */
spmx_status spmx_list_load(spmx_list *list, spmx_source *source, const spmx_type *type,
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
