/* Whether a registration is sound in itself. */
#ifndef SPMX_REGISTRY_CHECK_H
#define SPMX_REGISTRY_CHECK_H

#include "spmx/plugin.h"

/* The ABI, the size of the descriptor, and the members that it needs. */
spmx_status spmx_check_form(const spmx_registration *registration, bool built_in);
spmx_status spmx_check_plugin_name(const spmx_registration *registration);

#endif
