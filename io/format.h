/* What a file format or a generator provides, and the one table of them. */
#ifndef SPMX_IO_FORMAT_H
#define SPMX_IO_FORMAT_H

#include "io/file.h"
#include "io/file_options.h"
#include "io/source.h"

/* The way on for a file that no reader takes. */
#define SPMX_PYTHON_ADVICE "load it in Python, and pass the array to spmx.compile"

struct spmx_sink;

/* One of the tensors in a file that is being written. */
typedef struct spmx_member {
    spmx_tensor *tensor;
    const char *key;
} spmx_member;

/* No hook needs to name the file in its messages: the caller does. */
typedef struct spmx_format {
    const char *name; /* an extension such as ".mtx", or a generator's name */
    bool is_text;     /* its files may end in .gz */
    bool has_keys;
    bool is_folder;      /* the path is not opened as a file */
    unsigned options;    /* that apply besides `format` and, for a text, `skip` */
    bool may_list_edges; /* see spmx_source_lists_edges; the options of edge lists then apply too */

    /* Local: whether the open file has source->address.key, which looks like options. May be NULL. */
    bool (*holds_key)(spmx_source *source);
    /* Collective. Sets source->stored. */
    spmx_status (*open)(spmx_source *source);
    /* Collective. `type` has the declared dtype and the stored rank. It is dense if what is stored is dense,
     * and else as declared: spmx_tensor_assemble makes either. `layout` is NULL only for a sparse type. */
    spmx_status (*load)(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                        spmx_tensor **tensor);
    /* Collective, in place of `load`, unless `open` has set source->rows already. Sets that if the rows can
     * be streamed. `type` is as declared. May be NULL. */
    spmx_status (*open_rows)(spmx_source *source, const spmx_type *type);
    /* Frees what source->state owns outside the pool; called if that is set, failure or not. May be NULL. */
    void (*close)(spmx_source *source);
    /* Set if the format keeps an index of its keys in source->catalog. Frees one. */
    void (*release_index)(void *index);

    /* Both NULL if the format is only read. `check` is local, and refuses a type that cannot be written.
     * `write` is collective, and gets a tensor in any layout without partial axes. */
    spmx_status (*check)(const spmx_type *type);
    spmx_status (*write)(spmx_tensor *tensor, const char *key, struct spmx_sink *sink);
    /* In place of `write`, for a format that holds several tensors. The keys are distinct and not empty. */
    spmx_status (*write_members)(const spmx_member *members, int count, struct spmx_sink *sink);
    bool writes_dense; /* a sparse tensor gets its zeros before `check` and `write` see it */
    bool is_sparse_only;
} spmx_format;

/* A source or a target, taken apart. */
typedef struct spmx_address {
    const spmx_format *format;
    const spmx_format *named_format; /* the one that the path's extension picks, or NULL */
    const char *path;                /* NULL for a generator */
    const char *key;                 /* what follows the colon, a generator's too; NULL if there is none */
    const char *options;             /* the end of the key, if that looks like a file's options; or NULL */
    bool compressed;                 /* the path ends in .gz */
    bool is_number;                  /* a bare number, which is the key of the generator fill */
} spmx_address;

/* Local. The strings come from `pool`. With `options`, the format may still be NULL. */
spmx_status spmx_address_parse(const char *text, spmx_pool *pool, spmx_address *address);
/* Local. Takes the options off the key, parses them, and follows their `format`. */
spmx_status spmx_address_take_options(spmx_address *address, spmx_pool *pool, spmx_file_options *options);

/* What stands behind spmx_source_read_row, once `read` is set. `release` may be NULL. */
typedef struct spmx_row_reader {
    spmx_status (*read)(void *state, int64_t row, spmx_entries *values);
    void (*release)(void *state);
    void *state;
    spmx_row_access access;
} spmx_row_reader;

struct spmx_source {
    spmx_mesh *mesh;
    spmx_address address;
    spmx_file file;            /* open on every rank, unless this is a generator */
    spmx_catalog *catalog;     /* if set, it owns the file's descriptor */
    const spmx_type *declared; /* NULL if there is no declaration; a size is negative if it is not known */
    spmx_source_options options;
    spmx_file_options file_options;
    /* The tensor as the format holds it. Every claim starts as SPMX_SIZE_EXACT. A format that states no
     * dtype, sparsity or rank takes the declared ones. */
    spmx_source_shape stored;
    spmx_source_shape shape; /* what the caller sees */
    bool outgrown;           /* reading stopped early, because what is stored cannot fit the declaration */
    int64_t fault_line;      /* set with a failure that lies on a line of the file; from 1 */
    spmx_repeats repeats;    /* what its entries with the same coordinates come to */
    double absent_nodes; /* the share of an edge list's nodes that have no edge, if it deserves a warning */
    const char *form;    /* for spmx_source_form, or NULL */
    _Atomic unsigned warned; /* if the options bring no such record */
    void *state;             /* the format's own */
    spmx_row_reader rows;
    spmx_pool pool; /* lasts until the source is closed */
};

/* Tells the caller's hook, if there is one, how much of a long load is done. */
void spmx_source_progress(const spmx_source *source, double fraction);
/* Whether a format that `may_list_edges` is to be read so, and not as a dense table. */
bool spmx_source_lists_edges(const spmx_source *source);
/* Local, for an `open` which finds that another format must read the file: closes what it has opened, and
 * checks the options anew. The caller then opens the file in that format. */
spmx_status spmx_source_switch_format(spmx_source *source, const spmx_format *format);

#endif
