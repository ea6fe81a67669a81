/* The tables themselves. A build has those of its architecture. */
#ifndef SPMX_KERNELS_VARIANTS_H
#define SPMX_KERNELS_VARIANTS_H

#include "kernels/kernels.h"

extern const spmx_kernels spmx_kernels_portable, spmx_kernels_neon, spmx_kernels_avx2, spmx_kernels_avx512;

#endif
