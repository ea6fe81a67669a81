/* The kernels for AVX2. */
#include "kernels/vector/avx2.h"

#define ISA avx2
#include "kernels/generic/table.h"
