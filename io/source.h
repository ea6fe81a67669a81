/* Where tensors come from: `FILE[:KEY][:OPTION=VALUE,...]` or a generator. Opening tells the shape; loading
 * takes it as given. All calls that can fail are collective unless they say otherwise, and every message
 * names the source. */
#ifndef SPMX_IO_SOURCE_H
#define SPMX_IO_SOURCE_H

#include "core/coo.h"
#include "io/catalog.h"
#include "mesh/tensor.h"

typedef struct spmx_source spmx_source;

typedef struct spmx_source_options {
    const char *missing; /* the number, as text, that an empty cell stands for; NULL: that is an error */
    /* If set, called now and then during a long read, on each rank, with the share of it that is done. */
    void (*progress)(void *context, const char *what, double fraction);
    void (*warn)(void *context, const char *message); /* if set, called on each rank with each warning */
    void *listener;                                   /* of those two */
    /* If set, it records the kinds of warnings given, so that sources that share it give each kind once. It
     * starts at 0. */
    _Atomic unsigned *warned;
    spmx_catalogs *catalogs; /* where the indexes of files are kept for other sources; may be NULL */
    /* It will be read by rows and not loaded, so opening keeps no values. It needs a declaration of rank 1 or
     * more. */
    bool by_rows;
    /* Sources with which it may share its reading, if they are read by rows too; some may be NULL. The array
     * is needed only while opening. Such sources are read by one thread, and none is read once one has been
     * closed. */
    spmx_source *const *siblings;
    int sibling_count;
    /* These three matter only without a declaration. */
    bool wants_edges;    /* CSV and TSV are read as edge lists */
    bool wants_labels;   /* the tensor is the labels that renumber=true replaces */
    bool keeps_integers; /* an integer that the file's dtype would round is an error */
} spmx_source_options;

/* What a source says about the size of one dimension. */
typedef enum spmx_size_claim {
    SPMX_SIZE_FREE,     /* nothing: a generator */
    SPMX_SIZE_AT_LEAST, /* the format states no shape, and this size holds the entries */
    SPMX_SIZE_EXACT
} spmx_size_claim;

typedef struct spmx_source_shape {
    spmx_type type; /* the declared dtype, sparsity and rank; with no declaration, the source's own */
    spmx_size_claim claims[SPMX_MAX_RANK];
} spmx_source_shape;

/* `declared` gives the dtype, sparsity and rank to read as; it may be NULL. Its sizes are those that loading
 * will ask for, or -1 where that is not known yet: a text that outgrows them is not read to its end, and
 * claims at least what was read. A file that does not exist is SPMX_NOT_FOUND. */
spmx_status spmx_source_open(spmx_mesh *mesh, const char *text, const spmx_type *declared,
                             const spmx_source_options *options, spmx_source **source);
const spmx_source_shape *spmx_source_shape_of(const spmx_source *source);
/* Local: tells the source that nothing but its own claim gives dimension `d` its size, of which it may warn.
 */
void spmx_source_sets_size(spmx_source *source, int d);
enum { SPMX_FORM_SIZE = 1536 };
/* Local: what was taken for the separator, the header and the columns' names; "" for a format that leaves no
 * such choice. It lasts until the source is closed. */
const char *spmx_source_form(const spmx_source *source);
/* Once for each opening. `type` meets the claims. A NULL layout means what it does to spmx_tensor_assemble.
 */
spmx_status spmx_source_load(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                             spmx_tensor **tensor);
void spmx_source_close(spmx_source *source);

/* How a source's rows come. All but `first` and `end` is the same on any mesh. */
typedef struct spmx_row_access {
    bool as_entries;    /* with coordinates, in any order and with repeats; otherwise as all their elements */
    bool is_compressed; /* going back means reading from the start again */
    bool is_held; /* it cannot be streamed, and has been loaded: a rank has rows `first` up to `end` only */
    int64_t first, end;
    spmx_repeats repeats;        /* what entries with the same coordinates come to */
    int64_t entries, text_bytes; /* over all rows: the entries, and about the bytes of their strings */
} spmx_row_access;

/* Once for each opening with the option by_rows, in place of loading. `type` meets the claims. */
spmx_status spmx_source_open_rows(spmx_source *source, const spmx_type *type);
const spmx_row_access *spmx_source_row_access(const spmx_source *source);
/* Local, and cheapest for the row after the last. Elements come as entries of rank 0. They last until the
 * next call. */
spmx_status spmx_source_read_row(spmx_source *source, int64_t row, spmx_entries *values);

/* Collective: whether the file that `text` names exists. A generator does. */
spmx_status spmx_source_exists(spmx_mesh *mesh, const char *text, bool *exists);

#endif
