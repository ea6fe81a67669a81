#include <spmx/plugin.h>

#undef SPMX_PLUGIN_ABI
#define SPMX_PLUGIN_ABI 99

SPMX_REGISTER_OPAQUE(thing, "other.thing", 1);
