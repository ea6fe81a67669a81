/* The kernels for AVX-512. */
#include "kernels/vector/avx512.h"

#define ISA avx512
#include "kernels/generic/table.h"
