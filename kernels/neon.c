/* The kernels for AArch64. */
#include "kernels/vector/neon.h"

#define ISA neon
#include "kernels/generic/table.h"
