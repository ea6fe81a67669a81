/* spmx: distributed sparse-tensor computation.
 *
 * A function marked "Collective" must be called by every rank of the context, in the same order, and gives
 * every rank the same status and message (spmx_error_message). The rest involve this rank alone. Whatever a
 * function creates is the caller's to destroy or release, and is NULL after a failure; destroying NULL does
 * nothing. Any other call refuses a NULL that it needs, or gives NULL, false or 0 if it has no status. A
 * context outlives all that was made from it. An options struct starts as all zeros, which are the defaults,
 * with `struct_size` set to its size; NULL stands for the defaults too. Later releases only add members at
 * the end. */
#ifndef SPMX_SPMX_H
#define SPMX_SPMX_H

#include "spmx/graph.h"
#include "spmx/types.h"

#include <mpi.h>
#include <signal.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct spmx_context spmx_context;
typedef struct spmx_tensor spmx_tensor;
typedef struct spmx_variable spmx_variable;
typedef struct spmx_checkpoint spmx_checkpoint;
typedef struct spmx_function spmx_function;
typedef struct spmx_instance spmx_instance;
typedef struct spmx_report spmx_report;

SPMX_API const char *spmx_version(void);

/* Contexts. Calls on a context, its tensors and its variables share one communicator, so one thread at a time
 * may make them; below MPI_THREAD_MULTIPLE, only the thread that created the context. */

typedef enum spmx_scheduling {
    SPMX_SCHEDULE_AUTO = 0,  /* steps that have proved expensive go to the threads */
    SPMX_SCHEDULE_INLINE = 1 /* every step runs on the calling thread */
} spmx_scheduling;

/* Where a rank's threads run, within the cores that it was given. The thread that creates the context is the
 * first of them until the context is destroyed, and threads that it starts meanwhile inherit its one core. */
typedef enum spmx_affinity {
    SPMX_AFFINITY_OFF = 0,     /* wherever the system puts them */
    SPMX_AFFINITY_ORDER = 1,   /* on consecutive cores */
    SPMX_AFFINITY_INTERVAL = 2 /* on every other core, then on those between */
} spmx_affinity;

typedef struct spmx_context_options {
    size_t struct_size;
    /* Such as "x=2,y=*"; it overrides the programs' own. Without it, the first program compiled gives the
     * mesh, or it is "x=*" if a tensor is made before that. */
    const char *mesh;
    int threads; /* for each rank; 0: the cores that the rank has to itself */
    spmx_scheduling scheduling;
    /* Called on rank 0 with each warning. */
    void (*warn)(void *listener, const char *message);
    void *listener; /* handed to each callback */
    /* Called on rank 0, now and then, with the share of a long load that is done. */
    void (*progress)(void *listener, const char *what, double fraction);
    spmx_affinity affinity;
    /* The caller has no other threads: MPI, if spmx starts it, does without the locks of MPI_THREAD_MULTIPLE,
     * and OpenBLAS's idle threads are ended. */
    bool single_threaded;
    /* If above 0, the job ends once a rank has waited this many seconds for others. `stalled` is called first
     * on one rank, with a message that says where it waited, and on any that outlive it, with NULL. Unless it
     * ends the process, MPI_Abort follows. */
    double timeout;
    void (*stalled)(void *listener, const char *message);
    /* For a caller that may never destroy the context, and the same on every rank. A rank that ends MPI first
     * tells the others, whose calls on the context then fail and do not wait for it. Not with a timeout. */
    bool announce_end;
} spmx_context_options;

/* Collective over `comm`, of which spmx uses a duplicate. Starts MPI if the caller has not, and then ends it
 * at exit; a rank that exits with a failure waits 5 seconds at most for the others. */
SPMX_API spmx_status spmx_context_create(MPI_Comm comm, const spmx_context_options *options,
                                         spmx_context **context);
/* The same for other languages, from a communicator's Fortran handle. NULL stands for MPI_COMM_WORLD, which
 * has no such handle until MPI has started. */
SPMX_API spmx_status spmx_context_create_fortran(const MPI_Fint *comm, const spmx_context_options *options,
                                                 spmx_context **context);
/* Collective. */
SPMX_API void spmx_context_destroy(spmx_context *context);
/* -1 for NULL. */
SPMX_API int spmx_context_rank(const spmx_context *context);
SPMX_API int spmx_context_size(const spmx_context *context);
/* Collective: makes a failure on any rank, with its message, that of all. */
SPMX_API spmx_status spmx_context_agree(spmx_context *context, spmx_status status);
/* Collective: fails with "WHAT differs between ranks" unless all bring the same bytes. */
SPMX_API spmx_status spmx_context_compare(spmx_context *context, const void *bytes, size_t size,
                                          const char *what);
/* Collective: replaces each of the `count` values by its reduction over the ranks. */
SPMX_API spmx_status spmx_context_reduce(spmx_context *context, int64_t *values, int count,
                                         spmx_reduction how);

/* Reports as text. Opening gives a file in memory, for the calls that have rank 0 write to one. Reading is
 * collective, and gives every rank what rank 0 has written so far, which lasts until the next call on the
 * report. Closing closes the file. */
SPMX_API spmx_status spmx_report_open(spmx_context *context, spmx_report **report, FILE **file);
SPMX_API spmx_status spmx_report_read(spmx_report *report, const char **text);
SPMX_API void spmx_report_close(spmx_report *report);

/* The registry */

/* Collective, unless `context` is NULL. Adds what a shared object registers (spmx/plugin.h) to the whole
 * process, for good, on all ranks or on none. Loading a file again does nothing. */
SPMX_API spmx_status spmx_plugin_load(spmx_context *context, const char *path);

typedef enum spmx_listing_kind {
    SPMX_LISTS_OP = 0,
    SPMX_LISTS_EXPANDER = 1,
    SPMX_LISTS_REWRITE = 2
} spmx_listing_kind;

/* Texts that do not apply are "". Later releases may add kinds, and members at the end. */
typedef struct spmx_listing {
    spmx_listing_kind kind;
    const char *name;
    const char *op; /* that a sparse expander or a rewrite is for */
    const char *signature, *summary, *sparse_summary;
    int priority;
} spmx_listing;

/* Visits the ops by name, each followed by its sparse expanders, and then the rewrites. Those two come in the
 * order in which they are tried. Needs no MPI. */
SPMX_API spmx_status spmx_registry_list(void (*visit)(void *listener, const spmx_listing *listing),
                                        void *listener);

/* Tensors. Each call that makes one is collective, and takes the same type and layout on every rank. */

typedef struct spmx_tensor_options {
    size_t struct_size;
    /* Such as "x.y,_". Without it, the first dimension is cut over all ranks in their order, unless the call
     * says otherwise. */
    const char *layout;
    /* The size of this rank's block in each dimension. Without it, dimensions are cut evenly: part p of P
     * starts at n * p / P, rounded down. */
    const int64_t *extent;
    /* For spmx_tensor_from_dense: use the caller's array in place. It must outlive the tensor and whatever
     * the tensor is given to. spmx never writes to it, and the caller may between runs. */
    bool wrap;
    /* For spmx_tensor_load: the number, as text, that an empty cell stands for. */
    const char *missing;
    /* Every rank's arrays hold the whole tensor, and it keeps its own block. By default spmx then chooses the
     * layout. The ranks compare a sample of the arrays. `wrap` still copies a block that is not one unbroken
     * run of the array. */
    bool whole;
} spmx_tensor_options;

/* From the `count` elements of this rank's block, in row-major order. Ranks that hold the same block bring
 * the same values. */
SPMX_API spmx_status spmx_tensor_from_dense(spmx_context *context, const spmx_type *type, int64_t count,
                                            const void *values, const spmx_tensor_options *options,
                                            spmx_tensor **tensor);
/* From entries that any rank may hold in any order; `coords` is [count][rank], from 0. Repeats add up in
 * floats and are an error otherwise. By default a sparse tensor is cut to balance its entries and rows.
 * A dense one has zeros elsewhere, so with no entries this makes a block for the caller to fill. */
SPMX_API spmx_status spmx_tensor_from_coo(spmx_context *context, const spmx_type *type, int64_t count,
                                          const int64_t *coords, const void *values,
                                          const spmx_tensor_options *options, spmx_tensor **tensor);
/* A sparse matrix from each rank's `rows` rows, which follow those of the rank before and by default stay
 * where they are. `row_start` is [rows + 1], from 0 to `count`. Columns are global, from 0, and may come in
 * any order and repeat as entries may. */
SPMX_API spmx_status spmx_tensor_from_csr(spmx_context *context, const spmx_type *type, int64_t rows,
                                          const int64_t *row_start, int64_t count, const int64_t *columns,
                                          const void *values, const spmx_tensor_options *options,
                                          spmx_tensor **tensor);

/* Entries as other libraries keep them. */
typedef struct spmx_entry_arrays {
    size_t struct_size;
    spmx_dtype index_dtype; /* of `coords` and `row_start`: i32 or i64 */
    int64_t count;
    const void *values;
    const void *coords[SPMX_MAX_RANK]; /* for each dimension, [count] */
    /* If not NULL, the entries are the compressed rows of a matrix, and coords[0] is not looked at. */
    const void *row_start;
    int64_t rows;
} spmx_entry_arrays;

/* As spmx_tensor_from_csr if the arrays have a `row_start`, and else as spmx_tensor_from_coo. */
SPMX_API spmx_status spmx_tensor_from_entries(spmx_context *context, const spmx_type *type,
                                              const spmx_entry_arrays *arrays,
                                              const spmx_tensor_options *options, spmx_tensor **tensor);
/* From `FILE[:KEY][:OPTION=VALUE,...]` or a generator. A size of -1 in `type` is the source's own, and so is
 * all of it if `type` is NULL. By default spmx chooses the layout. */
SPMX_API spmx_status spmx_tensor_load(spmx_context *context, const char *source, const spmx_type *type,
                                      const spmx_tensor_options *options, spmx_tensor **tensor);
/* A tensor that shares nothing with `tensor`, by default in the same layout. This keeps a result past the
 * next run. It also gathers: on every rank with a layout such as "_,_", or on one that has all rows in its
 * `extent`. */
SPMX_API spmx_status spmx_tensor_copy(const spmx_tensor *tensor, const spmx_tensor_options *options,
                                      spmx_tensor **copy);
/* Not collective: one more reference to the tensor, for the caller to release. A result that the next run
 * would overwrite is copied instead. */
SPMX_API spmx_status spmx_tensor_keep(const spmx_tensor *tensor, spmx_tensor **kept);
SPMX_API void spmx_tensor_release(spmx_tensor *tensor);

SPMX_API const spmx_type *spmx_tensor_type(const spmx_tensor *tensor);
/* This rank's part, with its offsets. */
SPMX_API const spmx_block *spmx_tensor_block(const spmx_tensor *tensor);
/* Writes the layout, without the axes of one rank, as snprintf would, and returns its length. */
SPMX_API size_t spmx_tensor_layout(const spmx_tensor *tensor, char *text, size_t capacity);
/* Collective. Writes what fits of a few lines for people to read: the type, the range and the first values.
 */
SPMX_API spmx_status spmx_tensor_summary(const spmx_tensor *tensor, char *text, size_t capacity);

/* This struct never changes. */
typedef struct spmx_target {
    const spmx_tensor *tensor;
    const char *file; /* `FILE`, or `FILE:KEY` in a format that holds several tensors */
    const char *name; /* the key if `file` gives none; may be NULL */
} spmx_target;

/* Collective. No file takes its name until all are whole, so a failure leaves every older one as it was. */
SPMX_API spmx_status spmx_tensor_save(spmx_context *context, const spmx_target *targets, int count);
/* Collective, and cheap: refuses what saving would, before there are tensors to save. Those of `targets` are
 * not looked at; `types` has one for each, or is NULL if they are not known yet. */
SPMX_API spmx_status spmx_tensor_check_targets(spmx_context *context, const spmx_target *targets,
                                               const spmx_type *types, int count);
/* These two are collective, and load a source with its own dtype and shape. Of the options they use
 * `missing`. The first writes what fits of its summary, and of what was taken for its separator, header and
 * columns. */
SPMX_API spmx_status spmx_describe_source(spmx_context *context, const char *source,
                                          const spmx_tensor_options *options, char *text, size_t capacity);
/* Saves it in `file`, and refuses to round an integer. A CSV is read as an edge list if `file` can hold
 * nothing else. `labels` is NULL, or a file for the labels that the source's option renumber=true replaces.
 */
SPMX_API spmx_status spmx_convert_source(spmx_context *context, const char *source, const char *file,
                                         const char *labels, const spmx_tensor_options *options);
/* For a process about to end, and safe in a signal handler: removes the unfinished files of its saves. */
SPMX_API void spmx_abandon_saves(void);

/* Variables: dense state that functions can share. All but releasing are collective, take their turn among
 * the runs that use the variable, and change it on every rank or on none. Tensors given to them stay the
 * caller's. */

SPMX_API spmx_status spmx_variable_create(const spmx_tensor *value, spmx_variable **variable);
/* The dtype stays. So does the layout, unless the shape changes, which `validate_shape` refuses. */
SPMX_API spmx_status spmx_variable_assign(spmx_variable *variable, const spmx_tensor *value,
                                          bool validate_shape);
/* `amount` has the variable's dtype and shape and any layout, and may be sparse. Integers wrap. */
SPMX_API spmx_status spmx_variable_add(spmx_variable *variable, const spmx_tensor *amount);
SPMX_API spmx_status spmx_variable_subtract(spmx_variable *variable, const spmx_tensor *amount);
/* A snapshot, which the caller releases and must not write to. Later updates leave it as it is: the first of
 * them copies the variable. */
SPMX_API spmx_status spmx_variable_read(spmx_variable *variable, spmx_tensor **snapshot);
SPMX_API void spmx_variable_release(spmx_variable *variable);

/* Checkpoints: variables and a step, in a folder that all ranks share. A checkpoint is replaced as a whole or
 * not at all, and loads into any layout on any number of ranks. All but closing are collective. */

/* Touches no file yet. */
SPMX_API spmx_status spmx_checkpoint_open(spmx_context *context, const char *folder,
                                          spmx_checkpoint **checkpoint);
/* Makes a variable of numbers part of the checkpoint, which keeps it until it is closed. */
SPMX_API spmx_status spmx_checkpoint_track(spmx_checkpoint *checkpoint, const char *name,
                                           spmx_variable *variable);
/* Loads what is tracked, and gives the step. If the folder holds no checkpoint, it is made and the step is 0.
 * One that is damaged, or holds other names or types, is refused before any variable changes; only a read
 * that fails after that leaves them partly loaded. It takes no lock: while another job saves, it gives the
 * old state or the new one. */
SPMX_API spmx_status spmx_checkpoint_resume(spmx_checkpoint *checkpoint, int64_t *step);
/* Keeps other handles from saving in the folder until this one is closed. Refused if another does so already,
 * or if the checkpoint there is not the one that this handle last loaded or saved. A job that will save calls
 * it after resuming, so that it does no work that it could not keep. */
SPMX_API spmx_status spmx_checkpoint_lock(spmx_checkpoint *checkpoint);
/* Locks the folder as spmx_checkpoint_lock does, and replaces its checkpoint. */
SPMX_API spmx_status spmx_checkpoint_save(spmx_checkpoint *checkpoint, int64_t step);
SPMX_API void spmx_checkpoint_close(spmx_checkpoint *checkpoint);

/* Compiled functions */

/* What stands behind one name of a program. At most one of `source`, `tensor` and `variable` is set. This
 * struct never changes.
 *
 * A const needs a source or a tensor; the function keeps the tensor, whose values must not change afterwards.
 * An input's source or tensor gives its shape and layout, and is its argument until another is set. A var is
 * the given variable, or else a new one that starts from the source, from the tensor or at zero. */
typedef struct spmx_binding {
    const char *name;
    const char *source;
    spmx_tensor *tensor;
    spmx_variable *variable;
    const char *layout; /* such as "x,_"; overrides the program's, for an assigned name too */
} spmx_binding;

/* This struct never changes. */
typedef struct spmx_dimension {
    const char *name;
    int64_t size;
} spmx_dimension;

/* How a sparse product gets at the rows of its dense operand that other ranks hold. */
typedef enum spmx_exchange_strategy {
    SPMX_EXCHANGE_AUTO = 0,   /* whichever moves the fewest bytes, for each pair of ranks */
    SPMX_EXCHANGE_GATHER = 1, /* fetch all rows */
    SPMX_EXCHANGE_PULL = 2,   /* fetch each row that is needed, once */
    SPMX_EXCHANGE_PUSH = 3,   /* have the owner sum them, and fetch the sums */
    SPMX_EXCHANGE_MIXED = 4   /* the mix of pull and push that moves the fewest rows */
} spmx_exchange_strategy;

/* Whether constant sparse matrices are renumbered, so that neighbours share a rank and a cache. A caller
 * never sees that numbering. */
typedef enum spmx_reorder { SPMX_REORDER_AUTO, SPMX_REORDER_ALWAYS, SPMX_REORDER_NEVER } spmx_reorder;

typedef struct spmx_compile_options {
    size_t struct_size;
    const spmx_binding *bindings; /* a name may come in several, each setting different members */
    int binding_count;
    const spmx_dimension *dimensions;
    int dimension_count;
    const char *missing; /* the number, as text, that an empty cell of a source stands for */
    spmx_exchange_strategy exchange;
    bool no_densify; /* an op that would fall back to its dense form is an error */
    uint64_t seed;   /* of the random ops, those in the first values of variables included */
    /* Mini-batches: the inputs whose first dimension has this name are streamed from their sources, `size`
     * rows for each step, by spmx_instance_load. Among `dimensions`, the name stands for the number of all
     * rows. */
    spmx_dimension batch;
    bool shuffle; /* gives those rows a new order in each epoch, by the seed */
    /* The float inputs by which spmx_instance_backward differentiates the outputs. */
    const char *const *gradients;
    int gradient_count;
    spmx_reorder reorder;
    int64_t expected_steps; /* in all, against which work that is done once is weighed; 0 counts as 1 */
    /* Results go back to the caller's numbering only when they are asked for, and not in every run. That
     * makes spmx_instance_result collective. */
    bool lazy_results;
} spmx_compile_options;

/* Collective. Loads the sources, and computes what depends on constants alone. The graph may be destroyed
 * afterwards. */
SPMX_API spmx_status spmx_compile(spmx_context *context, const spmx_graph *graph,
                                  const spmx_compile_options *options, spmx_function **function);
/* The batches in an epoch, of which the last may be shorter; 0 without the option `batch`. */
SPMX_API int64_t spmx_function_batches(const spmx_function *function);
/* After its instances. */
SPMX_API void spmx_function_destroy(spmx_function *function);

typedef struct spmx_explain_options {
    size_t struct_size;
    /* If above 0, rank 0 alone plans for so many ranks, on `mesh` or else the program's. It gathers the
     * tensors that are bound, and no name can be bound to a variable. */
    int ranks;
    const char *mesh;
    /* Rank 0 writes to those that are not NULL, and leaves their errors for the caller to check: for people
     * to read, for Graphviz, and the totals. */
    FILE *text, *dot, *json;
} spmx_explain_options;

/* Collective. Plans as spmx_compile does, without loading large dense sources that the plan does not depend
 * on, and tells what each op will do, what each run will exchange and what memory each rank will need. */
SPMX_API spmx_status spmx_explain(spmx_context *context, const spmx_graph *graph,
                                  const spmx_compile_options *compiling, const spmx_explain_options *options);

typedef enum spmx_port_kind { SPMX_ARGUMENT = 0, SPMX_VARIABLE = 1, SPMX_RESULT = 2 } spmx_port_kind;

/* An input, a var or an output, as compiled. The function owns it; later releases may add members at the end.
 */
typedef struct spmx_port {
    const char *name;
    spmx_type type;
    const char *layout;
    int64_t offset[SPMX_MAX_RANK]; /* this rank's block */
    int64_t extent[SPMX_MAX_RANK];
} spmx_port;

/* Ports of each kind are numbered from 0, in the order of the program. */
SPMX_API int spmx_function_count(const spmx_function *function, spmx_port_kind kind);
/* Both give SPMX_NOT_FOUND for what is not there. */
SPMX_API spmx_status spmx_function_find(const spmx_function *function, spmx_port_kind kind, const char *name,
                                        int *index);
SPMX_API spmx_status spmx_function_port(const spmx_function *function, spmx_port_kind kind, int index,
                                        const spmx_port **port);
/* The variable behind a var. It lasts as long as any function that it is bound to. */
SPMX_API spmx_status spmx_function_variable(const spmx_function *function, int index,
                                            spmx_variable **variable);

/* Instances: the buffers of one run at a time. The instances of a function share its plan and constants. Each
 * has a communicator of its own, so that under MPI_THREAD_MULTIPLE different threads may run different
 * instances. */

typedef struct spmx_instance_options {
    size_t struct_size;
    bool profile; /* keep counters for each step of the plan and each line of the program */
    bool trace;   /* keep a timeline */
    /* A flag for the caller, or its signal handler, to set on any rank: see spmx_instance_should_stop. */
    const volatile sig_atomic_t *stop;
    /* The caller does without spmx_instance_set, on every rank. That spares each run the all-reduce which
     * finds out whether some rank has set another shape. */
    bool never_set;
    /* Results are made in memory of their own, so that spmx_tensor_keep copies nothing. A later run uses that
     * memory again if the caller has released it. */
    bool lasting_results;
} spmx_instance_options;

/* Both are collective. */
SPMX_API spmx_status spmx_instance_create(spmx_function *function, const spmx_instance_options *options,
                                          spmx_instance **instance);
SPMX_API void spmx_instance_destroy(spmx_instance *instance);

/* Collective. Makes a dense argument a buffer that spmx owns, and gives this rank's block for the caller to
 * fill. It starts with the argument's values, or zeros, and lasts until the argument is set or loaded. */
SPMX_API spmx_status spmx_instance_buffer(spmx_instance *instance, int index, const spmx_block **block);
/* Makes a tensor an argument. It may have any layout, and other sizes in the dimensions that only inputs
 * bind. Every rank must make the call, with the same tensor; the next run fails if their shapes or layouts
 * differ. Nothing is copied, unless the tensor is a result that a later run would overwrite. */
SPMX_API spmx_status spmx_instance_set(spmx_instance *instance, int index, spmx_tensor *tensor);
/* Collective. Loads the arguments whose source holds `{step}`. If one of those files does not exist, that is
 * an error unless `found` is given, which is then false. With no such files and no batches, only
 * step 0 is found. It also loads batch number `step`, counted over all epochs, and reads ahead on a thread
 * that makes no MPI calls. The instances of a function share that stream, so one at a time may load. */
SPMX_API spmx_status spmx_instance_load(spmx_instance *instance, int64_t step, bool *found);
/* Collective. Computes all results and updates. After a failure no variable has changed, there are no
 * results, and the instance can run again. */
SPMX_API spmx_status spmx_instance_run(spmx_instance *instance);
/* The number of the next run, which `step()` gives and on which random values depend. It starts at 0, and
 * each run that succeeds adds 1. */
SPMX_API int64_t spmx_instance_step(const spmx_instance *instance);
/* Collective. Sets that number, for example to the step that spmx_checkpoint_resume gave. */
SPMX_API spmx_status spmx_instance_set_step(spmx_instance *instance, int64_t step);
/* Whether the `stop` flag was set on any rank when the last run ended in success. All ranks get the same
 * answer, so they can leave a loop of runs together. */
SPMX_API bool spmx_instance_should_stop(const spmx_instance *instance);
/* A result of the last run, which lasts until the instance next runs, loads or makes a buffer. That of a
 * var is a snapshot, as from spmx_variable_read, and can be had before the first run too. It is collective
 * only under the compile option `lazy_results`. */
SPMX_API spmx_status spmx_instance_result(spmx_instance *instance, int index, const spmx_tensor **result);
/* Collective. The backward pass of the last run, whose values it uses without computing them again; what the
 * arguments hold must not have changed since. `cotangents` has, for each result, a loss's gradient by it, or
 * NULL for zeros: a tensor of the result's type in any layout, and with its pattern if it is sparse.
 * `gradients` gets that loss's gradient by each input of the compile option `gradients`, for the caller to
 * release. It may be called again for the same run. */
SPMX_API spmx_status spmx_instance_backward(spmx_instance *instance, const spmx_tensor *const *cotangents,
                                            spmx_tensor **gradients);

/* The library owns this; later releases may add members at the end. */
typedef struct spmx_stats {
    const char *isa;
    double load_seconds, compile_seconds; /* the slowest rank's, so far */
    double step_seconds;                  /* the slowest rank's, in the last run */
    int64_t bytes_exchanged;              /* between all ranks, in the last run */
    int64_t arena_bytes;                  /* on this rank */
    const int64_t *peak_rss_bytes;        /* by rank */
    int densified_count;
    const char *const *densified; /* the ops that fell back to their dense form */
    /* The mean over the ranks, in the last run. They are 0 without the `profile` or the `trace` option. */
    double compute_seconds, exchange_seconds, wait_seconds;
    const char *mpi;               /* the library's name and version, on this rank */
    const char *const *processors; /* the model, by rank */
    int nodes;                     /* groups of ranks that share memory */
    /* The most that one rank sent in the last run, sizes and agreements included. A collective of P ranks
     * counts as log2 P, rounded up. */
    int64_t most_messages;
} spmx_stats;

/* Collective. The figures last until the next call on the instance. */
SPMX_API spmx_status spmx_instance_stats(spmx_instance *instance, const spmx_stats **stats);

/* What one step of the plan has cost this rank in all runs with the present shapes. The library owns this;
 * later releases may add members at the end. */
typedef struct spmx_counter {
    const char *op, *step;
    int line;
    int64_t runs, bytes_sent;
    double compute_seconds, exchange_seconds, wait_seconds, flops;
} spmx_counter;

/* SPMX_NOT_FOUND past the last step. Needs the `profile` option. */
SPMX_API spmx_status spmx_instance_counter(const spmx_instance *instance, int index,
                                           const spmx_counter **counter);

/* Both are collective, cover all runs so far, and need the option of their name. Rank 0 writes to `file`: a
 * table by line of the program, for people to read; and JSON that Perfetto opens. */
SPMX_API spmx_status spmx_instance_write_profile(spmx_instance *instance, FILE *file);
SPMX_API spmx_status spmx_instance_write_trace(spmx_instance *instance, FILE *file);

#ifdef __cplusplus
}
#endif
#endif
