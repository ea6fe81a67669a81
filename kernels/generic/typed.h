/* Template: every kernel of the dtype DTYPE, whose elements are T, a float or an unsigned integer of BITS
 * bits. */

#include "kernels/generic/lanes.h"

#include "kernels/generic/gather.h"

#undef DTYPE
#undef SUFFIX
#undef T
#undef V
#undef BITS
#undef IS_FLOAT
