/* Template: every kernel of the dtype DTYPE, whose elements are T, a float or an unsigned integer of BITS
 * bits. */

#include "kernels/generic/lanes.h"
#include "kernels/generic/reduce.h"

#if IS_FLOAT
#include "kernels/generic/math.h"
#endif

#include "kernels/generic/power.h"

#include "kernels/generic/gather.h"
#include "kernels/generic/map.h"
#include "kernels/generic/matmul.h"
#include "kernels/generic/random.h"
#include "kernels/generic/search.h"

#if IS_FLOAT
#include "kernels/generic/optimize.h"
#include "kernels/generic/softmax.h"

#include "kernels/generic/cross_entropy.h"
#endif

#undef DTYPE
#undef SUFFIX
#undef T
#undef V
#undef BITS
#undef IS_FLOAT
