/* Simulated ranks cannot use the tensors that are bound on the real ones. So rank 0 gathers those, and deals
 * them out again. */
#ifndef SPMX_RUNTIME_REGATHER_H
#define SPMX_RUNTIME_REGATHER_H

#include "runtime/tensor.h"

/* Compile options whose bindings have tensors of their own. Starts as all zeros. */
typedef struct spmx_regathered {
    spmx_compile_options options;
    spmx_binding *bindings;
    int count;
} spmx_regathered;

/* Collective: the options, with each tensor whole on rank 0. */
spmx_status spmx_regather(spmx_context *context, const spmx_compile_options *options,
                          spmx_regathered *gathered);
/* Collective over the simulated ranks of `context`: the options, with each tensor laid out as a source's is.
 */
spmx_status spmx_regather_deal(spmx_context *context, const spmx_graph *graph,
                               const spmx_regathered *gathered, spmx_regathered *dealt);
void spmx_regathered_release(spmx_regathered *regathered);

#endif
