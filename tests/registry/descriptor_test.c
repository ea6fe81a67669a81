/* A later release, whose descriptors have grown, takes in a plugin that was built today. The registry is the
 * library's own, and only registry/descriptor.c is compiled again here, with the longer structs. */
#include "registry/descriptor.h"
#include "registry/registry.h"
#include "tests/support/test.h"

#define GROWN(type)                                                                                          \
    struct {                                                                                                 \
        type today;                                                                                          \
        const void *added;                                                                                   \
    }
typedef GROWN(spmx_op) later_op;
typedef GROWN(spmx_sparse_expander) later_expander;
typedef GROWN(spmx_opaque) later_opaque;

#define spmx_op later_op
#define spmx_sparse_expander later_expander
#define spmx_opaque later_opaque
#include "registry/descriptor.c" /* NOLINT(bugprone-suspicious-include) */
#undef spmx_op
#undef spmx_sparse_expander
#undef spmx_opaque

static spmx_status type_nothing(const spmx_node *node, spmx_type *result) {
    (void)node, (void)result;
    return SPMX_OK;
}

static spmx_status decline(spmx_expansion *e, spmx_value **result) {
    (void)e, (void)result;
    return SPMX_DECLINED;
}

static spmx_status add(int kind, const void *descriptor) {
    static spmx_registration registrations[8];
    static int count;
    spmx_registration *list = &registrations[count++];
    *list = (spmx_registration){SPMX_PLUGIN_ABI, kind, descriptor, NULL};
    return spmx_registry_add(&list);
}

/* In the plugin, whatever follows a descriptor is not zero. */
static void added_members_are_zero_in_an_older_plugin(void **state) {
    (void)state;
    static const later_op op = {{SPMX_FIRST_OP_SIZE, "old.op", "x", .type = type_nothing}, "junk"};
    static const later_expander expander = {{SPMX_FIRST_SPARSE_SIZE, "old", "old.op", .expand = decline},
                                            "junk"};
    static const later_opaque opaque = {{SPMX_FIRST_OPAQUE_SIZE, "old.type", .size = 7}, "junk"};
    assert_ok(add(SPMX_REGISTERS_OP, &op));
    assert_ok(add(SPMX_REGISTERS_SPARSE, &expander));
    assert_ok(add(SPMX_REGISTERS_OPAQUE, &opaque));
    const later_op *found_op = (const later_op *)spmx_find_op("old.op");
    const later_expander *found_expander = (const later_expander *)spmx_next_sparse_expander("old.op", NULL);
    const later_opaque *found_opaque = (const later_opaque *)spmx_next_opaque(NULL);
    assert_true(found_op->today.type == type_nothing && !found_op->added);
    assert_true(found_expander->today.expand == decline && !found_expander->added);
    assert_true(found_opaque->today.size == 7 && !found_opaque->added);
}

static void a_plugin_of_the_same_release_keeps_them(void **state) {
    (void)state;
    static const later_op op = {{sizeof op, "new.op", "x", .type = type_nothing}, "meant"};
    assert_ok(add(SPMX_REGISTERS_OP, &op));
    assert_string_equal(((const later_op *)spmx_find_op("new.op"))->added, "meant");
}

static void no_release_was_shorter_than_the_first(void **state) {
    (void)state;
    static const spmx_op op = {SPMX_FIRST_OP_SIZE - 1, "short.op", "x", .type = type_nothing};
    assert_fails(add(SPMX_REGISTERS_OP, &op), "too short");
    assert_true(SPMX_FIRST_OP_SIZE == 11 * sizeof(void *) && SPMX_FIRST_SPARSE_SIZE == 6 * sizeof(void *) &&
                SPMX_FIRST_OPAQUE_SIZE == 6 * sizeof(void *));
}

int main(void) {
    const struct CMUnitTest descriptors[] = {cmocka_unit_test(added_members_are_zero_in_an_older_plugin),
                                             cmocka_unit_test(a_plugin_of_the_same_release_keeps_them),
                                             cmocka_unit_test(no_release_was_shorter_than_the_first)};
    return cmocka_run_group_tests(descriptors, NULL, NULL) != 0;
}
