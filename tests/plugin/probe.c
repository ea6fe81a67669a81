#include "tests/plugin/probe.h"

#include "runtime/context.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

probe_settings probe;
const int probe_config = 7;

static spmx_status type_probe(const spmx_node *node, spmx_type *result) {
    *result = *spmx_node_operand(node, 0);
    return probe.type ? probe.type(node, result) : SPMX_OK;
}

spmx_status expand_probe(spmx_expansion *e, spmx_value **result) {
    spmx_value *inputs[8];
    const spmx_layout *layout = NULL;
    int count = 0;
    SPMX_TRY(spmx_value_layout(e, spmx_expansion_operand(e, 0), &layout, NULL));
    for (; (inputs[count] = spmx_expansion_operand(e, count)); count++)
        SPMX_TRY(spmx_emit_relayout(e, &inputs[count], layout));
    return spmx_emit_kernel(e, &probe.kernel, inputs, count, result);
}

static spmx_status expand(spmx_expansion *e, spmx_value **result) {
    return (probe.expand ? probe.expand : expand_probe)(e, result);
}

SPMX_REGISTER_OP(op, "test.op",
                 "a, k: int = 3, b?, r: real = 0.5, flag: bool = false, s: str = \"abc\", shape: ints?, "
                 "rs: reals = [1, 2.5], names: strs?",
                 .type = type_probe, .expand = expand, .config = &probe_config);
SPMX_REGISTER_SPARSE(sparse_op, "test.op", expand);
SPMX_REGISTER_OP(stateful, "test.stateful", "x..., k: int = 0", .type = type_probe, .expand = expand,
                 .stateful = true);
SPMX_REGISTER_SPARSE(sparse_stateful, "test.stateful", expand);

spmx_label built_plugin(const char *folder, const char *name) {
    char *self = realpath("/proc/self/exe", NULL);
    spmx_label path = {""};
    spmx_label_add(&path, "%s/../../%s/.libs/%s.so", dirname(self), folder, name);
    free(self);
    return path;
}

void reopen_on_random_mesh(uint64_t *seed) {
    static const char *const meshes[] = {"x=*,y=1", "x=1,y=*", "x=2,y=*", "x=*,y=2"};
    reopen_context((spmx_context_options){
        .mesh = meshes[random_below(seed, spmx_context_size(context) % 2 ? 2 : 4)], .threads = 1});
}

spmx_tensor *scattered_matrix(uint64_t *seed, const spmx_type *type, int64_t salt) {
    enum { MOST = 256 };
    int64_t coords[MOST][2], count = 0;
    double values[MOST];
    for (int64_t e = 0; is_last_rank() && e < type->shape[0] * type->shape[1]; e++) {
        int64_t i = coords[count][0] = e / type->shape[1], j = coords[count][1] = e % type->shape[1];
        spmx_store_real(type->dtype, values, count, known(type, salt, i, j));
        count += known(type, salt, i, j) != 0;
    }
    spmx_tensor *tensor = NULL, *moved = NULL;
    spmx_pool pool = {0};
    assert_ok(spmx_tensor_from_coo(context, type, count, coords[0], values, NULL, &tensor));
    spmx_layout layout = random_layout(seed, context->mesh, type, &pool);
    assert_ok(spmx_tensor_move(tensor, &layout, &moved));
    spmx_tensor_release(tensor);
    spmx_pool_release(&pool);
    return moved;
}

spmx_status try_program(const char *text, program *p) {
    SPMX_TRY(compile_text(text, &p->function, NULL, 0));
    assert_ok(spmx_instance_create(p->function, NULL, &p->instance));
    for (int a = 0; a < spmx_function_count(p->function, SPMX_ARGUMENT); a++) {
        const spmx_port *port = NULL;
        assert_ok(spmx_function_port(p->function, SPMX_ARGUMENT, a, &port));
        give_argument(*p, a, known_matrix(&port->type, a, port->layout));
    }
    return spmx_instance_run(p->instance);
}

program run_once(const char *text) {
    program p = {0};
    assert_ok(try_program(text, &p));
    return p;
}

static atomic_int_fast64_t allocation_count;

int __real_posix_memalign(void **memory, size_t alignment, size_t size);
int __wrap_posix_memalign(void **memory, size_t alignment, size_t size) {
    allocation_count++;
    return __real_posix_memalign(memory, alignment, size);
}

int64_t allocations(void) {
    return allocation_count;
}
