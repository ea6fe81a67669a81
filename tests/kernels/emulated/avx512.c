#include "kernels/vector/avx512.h"

#define ISA emulated_avx512
#include "kernels/generic/table.h"
