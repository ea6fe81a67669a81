#include "kernels/vector/avx2.h"

#define ISA emulated_avx2
#include "kernels/generic/table.h"
