/* Results and gradients that outlive the next run. The steps that make a dense one write straight into its
 * tensor, and a sparse one swaps its arrays with the frame's. What points into other memory is copied. */
#ifndef SPMX_RUNTIME_LASTING_H
#define SPMX_RUNTIME_LASTING_H

#include "runtime/instance.h"

/* A caller mostly holds one run's result until it has the next, so two tensors take turns. */
typedef struct spmx_lasting {
    spmx_tensor *latest, *earlier;
} spmx_lasting;

/* Both are local, and are for those of instance->lasting from `first` up to `end`: before the pass that makes
 * them, and after it has succeeded. Preparing cannot fail: what finds no memory is made in the arena. */
void spmx_lasting_prepare(spmx_instance *instance, int first, int end);
spmx_status spmx_lasting_finish(spmx_instance *instance, int first, int end);
void spmx_lasting_release(spmx_instance *instance);

#endif
