/* A caller of the public interface, with f64 tensors whose values follow from their coordinates. */
#ifndef SPMX_TESTS_RUNTIME_CLIENT_H
#define SPMX_TESTS_RUNTIME_CLIENT_H

#include "spmx/spmx.h"
#include "tests/support/folder.h"

/* On all ranks, for the length of a test_with_context. */
extern spmx_context *context;

#define test_with_context(test) cmocka_unit_test_setup_teardown(test, enter_context, leave_context)
int enter_context(void **state);
int leave_context(void **state);
/* Puts a context with other options in its place. */
void reopen_context(spmx_context_options options);

#define OPTIONS(kind, ...)                                                                                   \
    (&(spmx_##kind##_options){.struct_size = sizeof(spmx_##kind##_options), __VA_ARGS__})
#define MATRIX(rows, columns) (&(spmx_type){SPMX_F64, false, 2, {rows, columns}})
#define SPARSE(rows, columns) (&(spmx_type){SPMX_F64, true, 2, {rows, columns}})
#define SOURCE(tensor, text)                                                                                 \
    { tensor, .source = text }
/* The last two arguments of compile_text. */
#define BINDINGS(...)                                                                                        \
    (spmx_binding[]){__VA_ARGS__}, (int)(sizeof((spmx_binding[]){__VA_ARGS__}) / sizeof(spmx_binding))

bool is_last_rank(void);
/* Element [row, column] of the matrices below; a sparse one stores those that are not 0. */
double known(const spmx_type *type, int64_t salt, int64_t row, int64_t column);
void fill_known(const spmx_block *block, int64_t salt);
spmx_tensor *known_matrix(const spmx_type *type, int64_t salt, const char *layout);

/* Checks this rank's block of a dense or sparse matrix against an expression in `i` and `j`. */
#define assert_elements(tensor, expected)                                                                    \
    do {                                                                                                     \
        const spmx_block *checked = spmx_tensor_block(tensor);                                               \
        for (int64_t i = checked->offset[0]; i < checked->offset[0] + checked->extent[0]; i++)               \
            for (int64_t j = checked->offset[1]; j < checked->offset[1] + checked->extent[1]; j++)           \
                assert_true(element_of(checked, i, j) == (expected));                                        \
    } while (0)
double element_of(const spmx_block *block, int64_t row, int64_t column);
void assert_layout(const spmx_tensor *tensor, const char *layout);

spmx_status compile_text(const char *text, spmx_function **function, const spmx_binding *bindings, int count);

/* A function and one instance of it. */
typedef struct program {
    spmx_function *function;
    spmx_instance *instance;
} program;

program open_program(const char *text, const spmx_binding *bindings, int count);
void close_program(program p);
const spmx_tensor *result_of(program p, int index);
/* Takes over the caller's reference to `tensor`. */
void give_argument(program p, int index, spmx_tensor *tensor);

#endif
