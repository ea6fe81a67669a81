// The registration macros, as C++ uses them.
#include <spmx/plugin.h>

namespace {

spmx_status same_type(const spmx_node *node, spmx_type *result) {
    *result = *spmx_node_operand(node, 0);
    return SPMX_OK;
}

spmx_status pass_on(spmx_expansion *e, spmx_value **result) {
    *result = spmx_expansion_operand(e, 0);
    return SPMX_OK;
}

} // namespace

SPMX_REGISTER_OP(identity, "cxx.identity", "x", .type = same_type, .expand = pass_on, .summary = "x.");
SPMX_REGISTER_SPARSE(sparse_identity, "cxx.identity", pass_on, .priority = 1);
SPMX_REGISTER_OPAQUE(counter, "cxx.counter", sizeof(int));
