/* Numbering and counting the nodes of a graph that no rank has all of. */
#include "io/formats/census.h"
#include "mesh/number_keys.h"
#include "tests/io/groups.h"
#include "tests/support/folder.h"

#include <stdio.h>
#include <stdlib.h>

enum { KEYS = 6000, KEY_SIZE = 320 };

/* Key `k` is the k-th in order. All share a start of `shared` bytes, and some differ only by zeros at the
 * end.
 */
static spmx_string make_key(char *to, int64_t k, int shared) {
    memset(to, 0, KEY_SIZE);
    memset(to, '/', (size_t)shared);
    int size = shared + sprintf(to + shared, "%c%05" PRId64, k < KEYS / 2 ? 'a' : '\xc3', k / 3);
    return (spmx_string){.bytes = to, .size = size + k % 3};
}

/* Every key is on one rank for certain, and on others by chance, perhaps twice. With `lopsided`, the last
 * rank is that one rank for all. */
static void assert_numbering(int shared, bool lopsided) {
    char(*bytes)[KEY_SIZE] = malloc(sizeof *bytes * 2 * KEYS), wanted[KEY_SIZE];
    spmx_string *keys = malloc(sizeof *keys * 2 * KEYS);
    int64_t *numbers = malloc(sizeof *numbers * 2 * KEYS), count = 0, before = 0, total = 0;
    uint64_t seed = (uint64_t)world->rank;
    for (int64_t i = 0; i < KEYS; i++) {
        if (world->rank == (lopsided ? world->size - 1 : i % world->size))
            numbers[count++] = i * 7 % KEYS;
        if (!lopsided && random_below(&seed, 4) == 0)
            numbers[count++] = random_below(&seed, KEYS);
    }
    for (int64_t i = 0; i < count; i++)
        keys[i] = make_key(bytes[i], numbers[i], shared);
    spmx_numbering numbering = {0};
    assert_ok(spmx_number_keys(world, keys, count, &numbering));
    assert_int_equal(numbering.total, KEYS);
    for (int64_t i = 0; i < count; i++)
        assert_int_equal(numbering.numbers[i], numbers[i]);
    assert_ok(spmx_prefix_sum(world, numbering.count, &before, &total));
    assert_in_range(numbering.count, 0, 3 * KEYS / 2 / world->size);
    for (int64_t i = 0; i < numbering.count; i++) {
        assert_int_equal(numbering.keys[i].size, make_key(wanted, before + i, shared).size);
        assert_memory_equal(numbering.keys[i].bytes, wanted, (size_t)numbering.keys[i].size);
    }
    spmx_numbering_release(&numbering);
    free(bytes);
    free(keys);
    free(numbers);
}

static void keys_are_numbered_in_order_and_shared_evenly(void **state) {
    (void)state;
    for (int lopsided = 0; lopsided < 2; lopsided++)
        for (int shared = 0; shared <= 300; shared = shared ? 10 * shared : 3)
            assert_numbering(shared, lopsided);
}

/* Of every five nodes, one is absent, and one is on all ranks. */
static void take_census(int64_t size, int64_t *watched, int64_t *absent) {
    spmx_pool pool = {0};
    spmx_census census;
    assert_ok(spmx_census_start(&census, &pool));
    for (int64_t node = 0; node < size; node++)
        if (node % 5 == 1 || (node % 5 != 0 && node * world->size / size == world->rank))
            spmx_census_add(&census, &node, 1);
    assert_ok(spmx_census_finish(&census, world, size, watched, absent));
    spmx_pool_release(&pool);
}

static void absent_nodes_are_counted_or_estimated(void **state) {
    (void)state;
    int64_t watched = 0, absent = 0;
    static const int64_t sizes[] = {1, 33, 64, 65, 1000, 1 << 20};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        int64_t size = sizes[i];
        take_census(size, &watched, &absent);
        assert_int_equal(watched, size);
        assert_int_equal(absent, (size + 4) / 5);
    }
    take_census(2500001, &watched, &absent);
    assert_in_range(watched, 1 << 19, 1 << 20);
    assert_in_range(1000 * absent / watched, 199, 200);
}

int test_nodes(void) {
    const struct CMUnitTest nodes[] = {
        cmocka_unit_test(keys_are_numbered_in_order_and_shared_evenly),
        cmocka_unit_test(absent_nodes_are_counted_or_estimated),
    };
    return run_on_ranks(nodes);
}
