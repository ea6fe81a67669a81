/* The kernels for any processor. */
#include "kernels/vector/portable.h"

#define ISA portable
#include "kernels/generic/table.h"
