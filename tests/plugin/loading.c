/* What the loader notes of a file is never freed, so these tests do without test_with_context, which counts.
 */
#include "registry/registry.h"
#include "tests/plugin/probe.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static spmx_status check_one(int kind, const void *descriptor) {
    return spmx_registry_check(&(spmx_registration){SPMX_PLUGIN_ABI, kind, descriptor, NULL}, &(uint64_t){0});
}

static spmx_status no_type(const spmx_node *node, spmx_type *result) {
    (void)node, (void)result;
    return SPMX_OK;
}

#define CHECK_OP(...) check_one(SPMX_REGISTERS_OP, &(spmx_op){.struct_size = sizeof(spmx_op), __VA_ARGS__})
#define CHECK_SPARSE(...)                                                                                    \
    check_one(SPMX_REGISTERS_SPARSE,                                                                         \
              &(spmx_sparse_expander){.struct_size = sizeof(spmx_sparse_expander), __VA_ARGS__})

void refuses_bad_registrations(void **state) {
    (void)state;
    assert_ok(spmx_registry_accept());
    assert_ok(CHECK_OP(.name = "a.b.c", .signature = "x", .type = no_type));
    assert_fails(CHECK_OP(.name = "matmul", .signature = "x", .type = no_type),
                 "duplicate name: the op matmul");
    assert_fails(CHECK_OP(.name = "test.op", .signature = "x", .type = no_type), "duplicate name");
    static const char *const uncallable[] = {"", "plain", ".a", "a.", "a..b", "a. b", "a.1", "a-b.c"};
    for (size_t i = 0; i < sizeof uncallable / sizeof *uncallable; i++)
        assert_fails(CHECK_OP(.name = uncallable[i], .signature = "x", .type = no_type), "have a dot");
    assert_fails(CHECK_OP(.name = "a.b", .signature = "x"), "needs a name, a signature and a type rule");
    assert_fails(CHECK_OP(.name = "a.b", .signature = "x: float", .type = no_type), "cannot be read");
    assert_fails(CHECK_SPARSE(.name = "sparse_op", .op = "test.op", .expand = expand_probe),
                 "duplicate name");
    assert_fails(CHECK_SPARSE(.name = "mine", .op = "matmull", .expand = expand_probe), "not an op");
    assert_fails(CHECK_SPARSE(.name = "mine", .op = "matmul"), "expand function");
    assert_fails(check_one(SPMX_REGISTERS_OPAQUE, &(spmx_opaque){sizeof(spmx_opaque), .name = "a.b"}),
                 "a size");
    assert_fails(check_one(SPMX_REGISTERS_REWRITE, NULL), "does not know");
    assert_fails(check_one(SPMX_REGISTERS_OP, &(spmx_op){.struct_size = 16}), "too short");

    struct {
        spmx_op op;
        void *added;
    } later = {{sizeof later, "a.b", "x", .type = no_type}, NULL};
    assert_ok(check_one(SPMX_REGISTERS_OP, &later));
    later.added = &later;
    assert_fails(check_one(SPMX_REGISTERS_OP, &later), "does not know");
}

void refuses_bad_files(void **state) {
    (void)state;
    assert_ok(spmx_context_create(MPI_COMM_WORLD, NULL, &context));
    for (int attempt = 0; attempt < 2; attempt++)
        assert_fails(spmx_plugin_load(context, built_plugin("tests/plugin", "other_abi").text),
                     "other_abi.so: it was built for plugin ABI 99, and this spmx has ABI 1");
    assert_int_equal(spmx_opaque_type("other.thing", &(spmx_type){0}), SPMX_NOT_FOUND);
    assert_fails(spmx_plugin_load(context, built_plugin("tests/plugin", "later_release").text),
                 "spmx_not_invented_yet; it was built for another plugin ABI or a later spmx");
    assert_int_equal(spmx_plugin_load(context, "absent.so"), SPMX_NOT_FOUND);
    assert_fails(spmx_plugin_load(context, ""), "empty");
    assert_fails(spmx_plugin_load(NULL, NULL), "empty");
    assert_fails(spmx_plugin_load(context, "/"), "plugin /: ");
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "zlibVersion"), &library));
    assert_fails(spmx_plugin_load(context, library.dli_fname), "registers nothing");
    spmx_context_destroy(context);
}

static void load_a_copy(const char *path) {
    size_t size = 0;
    char *bytes = get_file(path, &size), copy[] = "/tmp/spmx-plugin-XXXXXX";
    int file = mkstemp(copy);
    assert_int_equal(write(file, bytes, size), size);
    close(file);
    assert_fails(spmx_plugin_load(context, copy), "duplicate name: the op example.momentum is registered");
    unlink(copy);
    free(bytes);
}

void loads_on_all_ranks_or_none(void **state) {
    (void)state;
    spmx_label momentum = built_plugin("examples/plugins", "momentum");
    spmx_label maximum = built_plugin("examples/plugins", "neighbour_max");
    spmx_label diagonal = built_plugin("examples/plugins", "diagonal"), words = {""};
    assert_ok(spmx_context_create(MPI_COMM_WORLD, NULL, &context));
    int last = spmx_context_size(context) - 1;
    spmx_label_add(&words, last ? "plugin absent.so, on rank %d: No such file" : "plugin absent.so: No",
                   last);
    assert_fails(spmx_plugin_load(context, is_last_rank() ? "absent.so" : momentum.text), words.text);
    if (last)
        assert_fails(spmx_plugin_load(context, is_last_rank() ? maximum.text : momentum.text),
                     "what it registers differs between ranks");
    assert_null(spmx_find_op("example.momentum"));
    assert_program_fails("input x: f64[6, 4]\ny = example.momentum(x)\noutput y", "is its plugin loaded?");

    if (is_last_rank())
        assert_ok(spmx_plugin_load(NULL, diagonal.text));
    if (last)
        assert_program_fails("input x: f64[6, 4]\noutput x", "the set of plugins differs between ranks");
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_ok(spmx_plugin_load(context, diagonal.text));
        assert_ok(spmx_plugin_load(context, momentum.text));
        assert_ok(spmx_plugin_load(context, maximum.text));
    }
    load_a_copy(momentum.text);
    close_program(run_once("input x: f64[6, 4]\noutput x"));
    spmx_context_destroy(context);
}
