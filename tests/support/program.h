/* Programs given as text, for tests that look at plans as well as at results. */
#ifndef SPMX_TESTS_SUPPORT_PROGRAM_H
#define SPMX_TESTS_SUPPORT_PROGRAM_H

#include "runtime/function.h"
#include "tests/support/ranks.h"

typedef struct program {
    spmx_function *function;
    spmx_instance *instance;
} program;

/* On all ranks, with one thread each; a rank that is alone has two. */
spmx_context *context_on_mesh(const char *mesh);

/* `options` may be NULL. Without bindings there, each const and input is random. */
spmx_status start_program(spmx_context *context, const char *text, const spmx_compile_options *options,
                          program *started);
/* Starts a program with random sources, and runs it once. */
program run_program(spmx_context *context, const char *text);
void end_program(program *ended);

/* The steps of one run whose kind has this name; with NULL, all. */
int count_steps(const program *p, const char *name);
int64_t bytes_exchanged(const program *p);
const spmx_tensor *program_result(const program *p, int index);

#endif
