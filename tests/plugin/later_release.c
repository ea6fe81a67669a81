#include <spmx/plugin.h>

spmx_status spmx_not_invented_yet(void *zero, const void *like);

SPMX_REGISTER_OPAQUE(thing, "later.thing", 1, .zeros_like = spmx_not_invented_yet);
