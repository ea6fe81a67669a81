#include "core/entries.h"
#include "core/sort.h"
#include "tests/support/test.h"

#include <stdlib.h>

enum { SIDE = 4, CELLS = SIDE * SIDE * SIDE * SIDE, MOST_ENTRIES = 200 };

static int by_key_then_value(const void *left, const void *right) {
    const spmx_pair *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : (int)(a->value - b->value);
}

static void sorts_as_qsort_does(void **state) {
    (void)state;
    static spmx_pair pairs[1 << 17], wanted[1 << 17];
    const uint64_t masks[] = {0, 7, 0xfffff, UINT64_MAX, UINT64_C(0xc000000100000003)};
    uint64_t seed = 1;
    spmx_scratch scratch = {0};
    for (int64_t count = 0; count < 1 << 17; count = 3 * count + 1)
        for (int m = 0; m < 5; m++) {
            for (int64_t i = 0; i < count; i++)
                pairs[i] = wanted[i] = (spmx_pair){random_bits(&seed) & masks[m], i};
            qsort(wanted, (size_t)count, sizeof *wanted, by_key_then_value);
            scratch.used = 0;
            assert_ok(spmx_sort_pairs(pairs, count, &scratch));
            assert_memory_equal(pairs, wanted, (size_t)count * sizeof *pairs);
        }
    spmx_scratch_release(&scratch);
}

/* The reference is a small dense grid, whose cells lie `stride` apart in the tensor. */
static void check_entries(uint64_t *seed, int rank, int64_t stride) {
    int64_t coords[MOST_ENTRIES * 4], values[MOST_ENTRIES], sums[CELLS] = {0}, next = 0;
    spmx_entries entries = {SPMX_I64, rank, random_below(seed, MOST_ENTRIES), coords, values}, got;
    spmx_type type = {SPMX_I64, true, rank, {0}};
    for (int d = 0; d < rank; d++)
        type.shape[d] = SIDE * stride;
    for (int64_t e = 0; e < entries.count; e++) {
        int64_t cell = random_below(seed, 1 << 2 * rank);
        sums[cell] += values[e] = 1 + random_below(seed, 100);
        for (int d = rank - 1; d >= 0; d--, cell /= SIDE)
            coords[e * rank + d] = cell % SIDE * stride;
    }
    spmx_scratch scratch = {0};
    spmx_box box = spmx_whole_box(&type);
    spmx_block block = spmx_block_outline(&type, &box);
    assert_ok(spmx_block_from_entries(&block, &entries, SPMX_REPEATS_ADD, &scratch));
    assert_ok(spmx_block_entries(&block, &scratch, &got));
    for (int cell = 0; cell < CELLS; cell++) {
        if (!sums[cell])
            continue;
        for (int d = rank - 1, rest = cell; d >= 0; d--, rest /= SIDE)
            assert_int_equal(got.coords[next * rank + d], rest % SIDE * stride);
        assert_int_equal(((int64_t *)got.values)[next++], sums[cell]);
    }
    assert_int_equal(got.count, next);
    assert_int_equal(spmx_block_from_entries(&block, &entries, SPMX_REPEATS_BY_DTYPE, &scratch),
                     next < entries.count ? SPMX_INVALID : SPMX_OK);
    spmx_block_release(&block);
    spmx_scratch_release(&scratch);
}

static void entries_become_canonical(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int trial = 0; trial < 120; trial++)
        check_entries(&seed, 2 + trial % 3, INT64_C(1) << trial / 2);
}

static bool holds(const spmx_box *box, int cell) {
    for (int d = 3; d >= 0; d--, cell /= SIDE)
        if (cell % SIDE < box->offset[d] || cell % SIDE >= box->offset[d] + box->extent[d])
            return false;
    return true;
}

static void boxes_copy_and_add_their_overlap(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (int trial = 0; trial < 1000; trial++) {
        spmx_box boxes[2] = {{.rank = 4}, {.rank = 4}};
        int32_t arrays[2][CELLS] = {{0}}, counts[2] = {0};
        for (int b = 0; b < 2; b++) {
            for (int d = 0; d < 4; d++) {
                boxes[b].offset[d] = random_below(&seed, 4) ? 0 : random_below(&seed, SIDE);
                boxes[b].extent[d] = SIDE - boxes[b].offset[d] - !random_below(&seed, 4);
            }
            for (int cell = 0; cell < CELLS; cell++)
                if (holds(&boxes[b], cell))
                    arrays[b][counts[b]++] = b ? cell : -1;
        }
        spmx_box part = spmx_box_intersect(&boxes[0], &boxes[1]);
        spmx_box_copy(SPMX_I32, &part, arrays[0], &boxes[0], arrays[1], &boxes[1]);
        spmx_box_combine(SPMX_I32, SPMX_REDUCE_SUM, &part, arrays[0], &boxes[0], arrays[1], &boxes[1]);
        for (int cell = 0, i = 0; cell < CELLS; cell++)
            if (holds(&boxes[0], cell))
                assert_int_equal(arrays[0][i++], holds(&boxes[1], cell) ? 2 * cell : -1);
    }
}

static void memory_is_kept_counted_and_refused(void **state) {
    (void)state;
    spmx_pool pool = {0};
    spmx_buffer buffer = {0};
    int *pooled = NULL, *grown = NULL;
    int64_t held = 0;
    for (int round = 0; round < 2; round++) {
        held = spmx_memory_in_use();
        spmx_pool_reset(&pool);
        for (int i = 0; i < 20000; i++) {
            assert_ok(SPMX_POOL_EXTEND(&pool, pooled, i));
            assert_ok(SPMX_GROW(&buffer, grown, i + 1));
            assert_int_equal(pooled[i], 0);
            pooled[i] = grown[i] = i;
        }
        for (int i = 0; i < 20000; i++)
            assert_true(pooled[i] == i && grown[i] == i);
    }
    assert_true(held > 160000 && spmx_memory_in_use() == held);
    assert_int_equal((uintptr_t)grown % SPMX_ALIGNMENT, 0);
    assert_fails(spmx_allocate(&grown, INT64_C(1) << 50, 4), "not enough memory: a rank needs 4.0 PiB");
    assert_fails(SPMX_GROW(&buffer, grown, INT64_MAX), "not enough memory");
    spmx_pool_release(&pool);
    spmx_buffer_release(&buffer);
    assert_int_equal(spmx_memory_in_use(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sorts_as_qsort_does),
                                       cmocka_unit_test(entries_become_canonical),
                                       cmocka_unit_test(boxes_copy_and_add_their_overlap),
                                       cmocka_unit_test(memory_is_kept_counted_and_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
