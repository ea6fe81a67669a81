/* New ops, and sparse expanders for existing ones. The built-in ops register through the same macros.
 *
 * An op has a type rule, and expanders that turn a call of it into existing ops and local kernels. Type rules
 * and expanders run on every rank and must act alike on all; compiling fails if the ranks' plans
 * differ. Kernels see one rank's blocks, do not communicate, and may run on several threads at once for
 * different instances. Any of them fails by returning spmx_fail(...), whose message reaches every rank.
 *
 * spmx owns all that it hands out here, which lasts until the function that received it returns. Structs with
 * a `struct_size` are zero where they are not set, and later releases only add members at their end. */
#ifndef SPMX_PLUGIN_H
#define SPMX_PLUGIN_H

#include "spmx/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if a plugin built against an older header could not work. */
#define SPMX_PLUGIN_ABI 1

typedef struct spmx_node spmx_node;           /* one use of an op: its operands' types, and its attributes */
typedef struct spmx_value spmx_value;         /* a sharded tensor in a plan */
typedef struct spmx_layout spmx_layout;       /* which rank holds which part of a tensor */
typedef struct spmx_expansion spmx_expansion; /* the expansion of one node */
typedef struct spmx_call spmx_call;           /* one run of a kernel */

/* Registering */

struct spmx_literal;
struct spmx_backward;

/* Gives a value of the node's type, in any layout. */
typedef spmx_status spmx_expand_function(spmx_expansion *expansion, spmx_value **result);

typedef struct spmx_op {
    size_t struct_size;
    const char *name; /* a plugin's has a dot: "vendor.op" */
    /* The parameters, as in "table, ids, weights?, combiner: str = \"mean\"". One with no type is a tensor;
     * `?` makes one optional, and `...` after the last tensor takes one or more. The types are int, real,
     * bool, str, ints (a number or a list of them), reals and strs. */
    const char *signature;
    /* Checks the operands and attributes, and gives the type of the result, which starts as all zeros. */
    spmx_status (*type)(const spmx_node *node, spmx_type *result);
    /* The dense form, if any. It also takes sparse operands that no sparse expander would, made dense. */
    spmx_expand_function *expand;
    const void *config;
    const char *summary;        /* what the op does, in a sentence */
    const char *sparse_summary; /* what it does with sparse operands */
    const char *fallback_hint;  /* added to the warning when it falls back to its dense form */
    /* Its kernels may write variables. Each call of it in a program happens in every run, even if its
     * operands are constant, its result is unused, or another call is just like it. */
    bool stateful;
    /* For the built-in ops alone. */
    spmx_status (*fold)(const spmx_node *node, const struct spmx_literal *numbers,
                        struct spmx_literal *result);
    bool varies; /* from step to step, even if its operands do not */
    bool random; /* it varies, and each call of it in a program has a stream of its own */
    /* The dtype for an operand that is a number, if it is not that of the first tensor. That operand and
     * the numbers after it are still NULL. */
    spmx_dtype (*number_dtype)(const spmx_node *node, int operand);
    /* Which dimensions of an operand, or of the result, may be renumbered together. */
    struct spmx_letters (*carry)(const spmx_node *node, int operand);
} spmx_op;

/* How `grad` passes through an op. `formulas` has one for each tensor parameter, parted by semicolons:
 *   "d_a = d_result * b; d_b = d_result * a"
 * Each is an expression of the language over the op's parameters, its `result`, and `d_result`, which is the
 * gradient by the result. `d_a = 0` says that the op has no slope by `a`, and to leave `d_a` out makes that
 * gradient an error. The formula of a parameter with `...` serves each of its tensors in turn.
 *
 * spmx gives a formula's value the type of its parameter. It sums over the axes along which the parameter
 * was broadcast, broadcasts a smaller value, and for a sparse parameter keeps only what lies at its entries.
 * The gradient by a sparse tensor has that tensor's pattern, and that by an f16 or bf16 one is f32. */
typedef struct spmx_gradient {
    size_t struct_size;
    const char *op, *formulas;
    /* For the built-in ops alone: serves the parameters that have no formula. */
    spmx_status (*rule)(struct spmx_backward *backward, spmx_node **gradient);
} spmx_gradient;

/* Asked only when an operand is sparse, from the highest priority down; the built-in ones have 0 or less. It
 * may return SPMX_DECLINED, and what it has emitted is then dropped. */
typedef struct spmx_sparse_expander {
    size_t struct_size;
    const char *name, *op;
    spmx_expand_function *expand;
    int priority;
    const void *config;
} spmx_sparse_expander;

/* A type whose values are one object on each rank. An object is `size` bytes that start as zeros, and that
 * the kernel or callback which makes it finds as it left them in the run before. */
typedef struct spmx_opaque {
    size_t struct_size;
    const char *name; /* has a dot */
    size_t size;
    void (*release)(void *object); /* frees what an object owns, if anything */
    /* zeros_like needs the first. add_n needs both: it makes a zero, and adds each term to it. */
    spmx_status (*zeros_like)(void *zero, const void *like);
    spmx_status (*add)(void *sum, const void *term);
} spmx_opaque;

/* Each goes at file scope. In C++, the members must be named in the order of their struct.
 *   SPMX_REGISTER_OP(identifier, "vendor.op", "x, k: int", .type = f, .expand = g);
 *   SPMX_REGISTER_SPARSE(name, "matmul", expand, .priority = 10, .config = &c);
 *   SPMX_REGISTER_GRADIENT(identifier, "vendor.op", "d_x = vendor.op(d_result, k)");
 *   SPMX_REGISTER_OPAQUE(identifier, "vendor.list", sizeof(list), .release = f); */
#define SPMX_REGISTER_OP(identifier, op_name, ...)                                                           \
    SPMX_DESCRIBE(spmx_op, op_##identifier, SPMX_REGISTERS_OP, .name = op_name, .signature = __VA_ARGS__)
#define SPMX_REGISTER_SPARSE(identifier, op_name, ...)                                                       \
    SPMX_DESCRIBE(spmx_sparse_expander, sparse_##identifier, SPMX_REGISTERS_SPARSE, .name = #identifier,     \
                  .op = op_name, .expand = __VA_ARGS__)
#define SPMX_REGISTER_GRADIENT(identifier, op_name, ...)                                                     \
    SPMX_DESCRIBE(spmx_gradient, gradient_##identifier, SPMX_REGISTERS_GRADIENT, .op = op_name,              \
                  .formulas = __VA_ARGS__)
#define SPMX_REGISTER_OPAQUE(identifier, type_name, ...)                                                     \
    SPMX_DESCRIBE(spmx_opaque, opaque_##identifier, SPMX_REGISTERS_OPAQUE, .name = type_name,                \
                  .size = __VA_ARGS__)

/* Nodes */

/* The type of operand `index`, or NULL past the last; an optional one that was left out is past the last. */
SPMX_API const spmx_type *spmx_node_operand(const spmx_node *node, int index);

/* Attributes. One that the signature lacks, or an optional one that was left out, is SPMX_NOT_FOUND. */
SPMX_API spmx_status spmx_node_int(const spmx_node *node, const char *name, int64_t *value);
SPMX_API spmx_status spmx_node_real(const spmx_node *node, const char *name, double *value);
SPMX_API spmx_status spmx_node_bool(const spmx_node *node, const char *name, bool *value);
/* The bytes of a string are followed by a NUL. */
SPMX_API spmx_status spmx_node_str(const spmx_node *node, const char *name, spmx_string *value);
/* Each sets `*count`, and refuses a list longer than `capacity` unless `values` is NULL. */
SPMX_API spmx_status spmx_node_ints(const spmx_node *node, const char *name, int64_t *values, int capacity,
                                    int *count);
SPMX_API spmx_status spmx_node_reals(const spmx_node *node, const char *name, double *values, int capacity,
                                     int *count);
SPMX_API spmx_status spmx_node_strs(const spmx_node *node, const char *name, spmx_string *values,
                                    int capacity, int *count);
/* Sets the rank and the shape of `type` from an `ints`. */
SPMX_API spmx_status spmx_node_shape(const spmx_node *node, const char *name, spmx_type *type);

/* The type of the values of a registered spmx_opaque; and its name, or NULL for any other type. */
SPMX_API spmx_status spmx_opaque_type(const char *name, spmx_type *type);
SPMX_API const char *spmx_opaque_name(const spmx_type *type);

/* Expanders */

SPMX_API const spmx_node *spmx_expansion_node(const spmx_expansion *expansion);
/* That of the op or the sparse expander. */
SPMX_API const void *spmx_expansion_config(const spmx_expansion *expansion);
/* NULL past the last. */
SPMX_API spmx_value *spmx_expansion_operand(const spmx_expansion *expansion, int index);
/* Gives the reason that `spmx explain` shows. */
SPMX_API void spmx_expansion_explain(spmx_expansion *expansion, const char *reason);

SPMX_API const spmx_type *spmx_value_type(const spmx_value *value);
/* Whether the value depends on constants alone and `test` holds for the block of every rank. */
SPMX_API spmx_status spmx_value_test(spmx_expansion *expansion, spmx_value *value,
                                     bool (*test)(const spmx_block *block, const void *data),
                                     const void *data, bool *holds);
/* The layout in which a kernel would get the value. It may cut unevenly, and then suits only tensors that
 * have the same sizes where it cuts. `text`, such as "x.y,_", leaves out the axes of one rank. Either may be
 * NULL.
 */
SPMX_API spmx_status spmx_value_layout(spmx_expansion *expansion, spmx_value *value,
                                       const spmx_layout **layout, const char **text);
/* The layout that cuts evenly as `text` says. `partial` is NULL, or axes such as "y.z": a kernel's result in
 * that layout is then the sum of the blocks along those axes, which spmx takes when it is needed. */
SPMX_API spmx_status spmx_expansion_layout(spmx_expansion *expansion, const char *text, const char *partial,
                                           const spmx_layout **layout);
/* Replaces `*layout` by one whose blocks along the partial axes, if it has any, are combined by `reduction`.
 * A kernel's output still starts as zeros: where a rank has no terms, it has to write the identity. */
SPMX_API spmx_status spmx_layout_with_reduction(spmx_expansion *expansion, const spmx_layout **layout,
                                                spmx_reduction reduction);

/* Replaces `*value` by the same tensor in `layout`, which is not partial. */
SPMX_API spmx_status spmx_emit_relayout(spmx_expansion *expansion, spmx_value **value,
                                        const spmx_layout *layout);
/* Replaces the values by the same tensors in layouts that match and move the fewest bytes, and gives the
 * layout of the result. `dimensions` is written as an einsum is: "ij,j_->i_". Dimensions with the same letter
 * are cut alike, and those marked `_` are whole. The layout is partial where a letter that the result lacks
 * is cut. A sparse value that may be large is cut over all ranks rather than copied, unless it has no letter,
 * or that would copy a dense value some 50 times its size. */
SPMX_API spmx_status spmx_emit_align(spmx_expansion *expansion, const char *dimensions, spmx_value **values,
                                     int count, const spmx_layout **layout);

/* The types of a signature's attributes. */
typedef enum spmx_attribute_type {
    SPMX_ATTRIBUTE_INT = 0,
    SPMX_ATTRIBUTE_REAL = 1,
    SPMX_ATTRIBUTE_BOOL = 2,
    SPMX_ATTRIBUTE_STR = 3,
    SPMX_ATTRIBUTE_INTS = 4,
    SPMX_ATTRIBUTE_REALS = 5,
    SPMX_ATTRIBUTE_STRS = 6
} spmx_attribute_type;

/* One attribute to give an op: {.name = "axis", .type = SPMX_ATTRIBUTE_INT, .integer = -1}. As in a program,
 * an int will do for a real, and one item for a list. This struct never changes. */
typedef struct spmx_op_attribute {
    const char *name;
    spmx_attribute_type type;
    int count; /* of the items of a list */
    union {
        int64_t integer;
        double real;
        bool boolean;
        spmx_string string;
        const int64_t *integers;
        const double *reals;
        const spmx_string *strings;
    };
} spmx_op_attribute;

/* Any op. The attributes are copied, and those left out take their defaults. A sparse expander whose priority
 * is above 0 is not asked about the ops that it emits, so it can build on those that it outranks. */
SPMX_API spmx_status spmx_emit_op_with(spmx_expansion *expansion, const char *op, spmx_value *const *operands,
                                       int count, const spmx_op_attribute *attributes, int attribute_count,
                                       spmx_value **result);
/* The same, with the attributes as in a program: "axis=-1, keepdims=true". */
SPMX_API spmx_status spmx_emit_op(spmx_expansion *expansion, const char *op, spmx_value *const *operands,
                                  int count, const char *attributes, spmx_value **result);

/* What an op needs uncut, when it gathers rows. */
enum spmx_whole_rows { SPMX_WHOLE_PATTERN_ROWS = 1, SPMX_WHOLE_TABLE_ROWS = 2 };

/* The exchange of the built-in sparse products: each rank gets the rows of the dense `table` that the columns
 * of its part of the sparse `*pattern` name. Leading dimensions are batches; those of the table broadcast
 * to the pattern's. `whole` combines spmx_whole_rows.
 *
 * `*pattern` is replaced by the same tensor in the layout that moves the fewest bytes.
 *
 * `*rows` is a matrix of the table's dtype, whose size differs between ranks. Only kernels and
 * spmx_emit_scatter_reduce take it. It has each named row once, in any order, and may have others. Its
 * offsets are 0. Without SPMX_WHOLE_TABLE_ROWS, it has only the columns that `*layout` gives the rank.
 *
 * `*places` is a sparse i32 tensor with the entries and the layout of the new `*pattern`. Each value, read as
 * a uint32_t, is the row of `*rows` that the entry's column names.
 *
 * `layout` may be NULL. `*layout` suits a result that has a row of the table's width for each row of the
 * pattern. Without SPMX_WHOLE_PATTERN_ROWS, the entries of one row may lie on several ranks, and it is then a
 * partial sum. */
SPMX_API spmx_status spmx_emit_gather(spmx_expansion *expansion, spmx_value **pattern, spmx_value *table,
                                      unsigned whole, spmx_value **rows, spmx_value **places,
                                      const spmx_layout **layout);
/* The reverse, with the same messages. `rows` is gathered rows, or comes from a kernel that `keeps_rows`, and
 * has f32, f64, i32 or i64. The result has that dtype and the table's shape. Each of its rows reduces what
 * the ranks have for that row, and is the reduction's identity if none has it. So the kernel, whose output
 * starts as zeros, must give that identity to the rows that it has nothing for. */
SPMX_API spmx_status spmx_emit_scatter_reduce(spmx_expansion *expansion, spmx_value *rows,
                                              spmx_reduction reduction, spmx_value **result);

/* Local work on each rank's blocks. Ranks that hold the same block of the result must make the same values.
 */
typedef struct spmx_kernel {
    size_t struct_size;
    spmx_status (*run)(spmx_call *call);
    const char *name;          /* in plans and profiles; by default the op's */
    const char *inputs;        /* their names, as in "a, b"; by default those of the op's tensors */
    const spmx_type *type;     /* of the result; by default the node's */
    const spmx_layout *layout; /* of the result; by default that of input 0, or whole if there is none */
    bool keeps_pattern;        /* the sparse result has the pattern and the layout of input 0 */
    bool forwards;             /* it may call spmx_call_forward */
    const void *data;          /* for spmx_call_data and the callbacks of writes */
    size_t data_size;
    /* Input 0 is gathered rows, and the result has their shape, with the dtype of `type` or the node. */
    bool keeps_rows;
} spmx_kernel;

/* Copies `kernel` and what it points to. Unless its op is stateful, a kernel whose inputs are all constant
 * runs once, at compile time. */
SPMX_API spmx_status spmx_emit_kernel(spmx_expansion *expansion, const spmx_kernel *kernel,
                                      spmx_value *const *inputs, int count, spmx_value **result);

/* Kernels. The `values` of an opaque block is its object, which must not keep pointers into other blocks. */

SPMX_API const spmx_node *spmx_call_node(const spmx_call *call);
SPMX_API const void *spmx_call_data(const spmx_call *call);
/* Not to be written to. NULL past the last. */
SPMX_API const spmx_block *spmx_call_input(const spmx_call *call, int index);
/* The index of an input; SPMX_NOT_FOUND if there is none of that name. */
SPMX_API spmx_status spmx_call_find_input(const spmx_call *call, const char *name, int *index);
/* Whether the input is a var that the program gave to the op, and not a copy in another layout. */
SPMX_API bool spmx_call_is_variable(const spmx_call *call, int index);

/* Dense values start as zeros, except numbers in a kernel that `forwards`. So do those on a pattern that is
 * kept; any other sparse output starts with no entries, and writing to it before spmx_call_reserve is an
 * error. spmx copies the bytes of strings once `run` returns.
 */
SPMX_API const spmx_block *spmx_call_output(spmx_call *call);
/* Gives a sparse output exactly this many rows and entries, for the kernel to fill in canonical form. */
SPMX_API spmx_status spmx_call_reserve(spmx_call *call, int64_t rows, int64_t count);
/* Makes the output an input of the same dtype, without a copy. A dense one needs as many elements, and a
 * sparse one the same box. The kernel must not write to it afterwards. */
SPMX_API spmx_status spmx_call_forward(spmx_call *call, int index);

/* `thread` is below spmx_call_threads, and no two tasks of a call have the same one at once. */
typedef void spmx_task_function(void *context, int64_t task, int thread);

/* Runs tasks 0 to `count` - 1 in any order on the rank's threads, and returns when all are done. A task calls
 * nothing of spmx. Exchanges advance between tasks, for which some tens of microseconds each is best. Cut the
 * work without regard to the threads, so that the result has the same bits on any number of them. */
SPMX_API spmx_status spmx_call_parallel(spmx_call *call, int64_t count, spmx_task_function *task,
                                        void *context);
/* The most threads that spmx_call_parallel uses; the same in every run. */
SPMX_API int spmx_call_threads(const spmx_call *call);

/* Takes, at once, all the variables that a kernel of a stateful op will write, by their indices among its
 * inputs. They may come in any order and repeat: spmx gives out variables in one order that all threads and
 * ranks agree on. They are held to the end of the run. */
SPMX_API spmx_status spmx_call_lock(spmx_call *call, const int *indices, int count);

/* Changes this rank's block of a variable, and cannot fail. `data` is the kernel's. */
typedef void spmx_write_function(const spmx_block *variable, const spmx_block *value, const void *data);

/* Each copies `value`, and writes the locked variable with it only once the run has succeeded on every rank;
 * until then all kernels see the old values. Writes happen in the order of the program. Without a callback,
 * `value` is dense with the dtype and the extents of the variable's block, and replaces it or is added to it.
 */
SPMX_API spmx_status spmx_call_assign(spmx_call *call, int index, const spmx_block *value,
                                      spmx_write_function *copy);
SPMX_API spmx_status spmx_call_update(spmx_call *call, int index, const spmx_block *value,
                                      spmx_write_function *update);

/* This struct never changes. `allocate` gives NULL if it cannot. */
typedef struct spmx_allocator {
    void *(*allocate)(void *state, size_t bytes);
    void (*release)(void *state, void *memory);
    void *state;
} spmx_allocator;

/* A dense array on this rank, of zeros. It lasts until it is destroyed or the run ends, so kernels that
 * depend on this one can find it; making the constants is a run of its own. No two have one name at once.
 * Without an `allocator`, which is copied, the memory is spmx's and is used again by later runs. */
SPMX_API spmx_status spmx_call_make_temporary(spmx_call *call, const char *name, const spmx_type *type,
                                              const spmx_allocator *allocator, const spmx_block **temporary);
/* Both give SPMX_NOT_FOUND for what is not there. */
SPMX_API spmx_status spmx_call_find_temporary(spmx_call *call, const char *name,
                                              const spmx_block **temporary);
SPMX_API spmx_status spmx_call_destroy_temporary(spmx_call *call, const char *name);

/* What the macros are made of; not for direct use. */

enum {
    SPMX_REGISTERS_OP = 0,
    SPMX_REGISTERS_SPARSE = 1,
    SPMX_REGISTERS_OPAQUE = 2,
    SPMX_REGISTERS_GRADIENT = 3
};

/* This struct is the same in every ABI. */
typedef struct spmx_registration {
    int abi, kind;
    const void *descriptor;
    struct spmx_registration *next;
} spmx_registration;

SPMX_API void spmx_register(spmx_registration *registration);
#define SPMX_REGISTRAR spmx_register

/* clang-format off */
/* C++ compilers take named members before C++20 too, but remark on them and on those left out. */
#define SPMX_DESCRIBE(type, identifier, kind, ...)                                                           \
    _Pragma("GCC diagnostic push")                                                                           \
    _Pragma("GCC diagnostic ignored \"-Wmissing-field-initializers\"")                                       \
    __extension__ static const type spmx_described_##identifier = {.struct_size = sizeof(type), __VA_ARGS__};          \
    _Pragma("GCC diagnostic pop")                                                                            \
    SPMX_LINK(identifier, kind, &spmx_described_##identifier)
/* clang-format on */

#define SPMX_LINK(identifier, kind, descriptor)                                                              \
    static spmx_registration spmx_link_##identifier = {SPMX_PLUGIN_ABI, kind, descriptor, NULL};             \
    __attribute__((constructor)) static void spmx_register_##identifier(void) {                              \
        SPMX_REGISTRAR(&spmx_link_##identifier);                                                             \
    }                                                                                                        \
    struct spmx_link_needs_a_semicolon

#ifdef __cplusplus
}
#endif
#endif
