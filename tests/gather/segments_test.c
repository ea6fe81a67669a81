/* The local pieces of a halo plan, against brute force. */
#include "kernels/segments.h"
#include "mesh/halo/request.h"
#include "mesh/vertex_cover.h"
#include "tests/support/test.h"

enum { MOST_SIDE = 10, MOST_EDGES = 30, MOST_IDS = 300 };

static int cover_size(const spmx_bipartite *graph, unsigned lefts) {
    unsigned rights = 0;
    for (int64_t e = 0; e < graph->edges; e++)
        rights |= lefts >> graph->left[e] & 1 ? 0 : 1U << graph->right[e];
    return __builtin_popcount(lefts) + __builtin_popcount(rights);
}

static void a_cover_is_the_smallest_and_then_has_the_most_left_vertices(void **state) {
    (void)state;
    spmx_scratch scratch = {0};
    for (uint64_t trial = 0; trial < 500; trial++) {
        uint64_t seed = trial;
        uint32_t left[MOST_EDGES], right[MOST_EDGES];
        spmx_bipartite graph = {random_below(&seed, MOST_EDGES), 1 + random_below(&seed, MOST_SIDE),
                                1 + random_below(&seed, MOST_SIDE), left, right};
        for (int64_t e = 0; e < graph.edges; e++) {
            left[e] = (uint32_t)random_below(&seed, graph.lefts);
            right[e] = (uint32_t)random_below(&seed, 1 + random_below(&seed, graph.rights));
        }
        bool chosen[MOST_SIDE];
        unsigned found = 0;
        assert_ok(spmx_minimum_cover(&graph, &scratch, chosen));
        for (int v = 0; v < graph.lefts; v++)
            found |= (unsigned)chosen[v] << v;
        for (unsigned other = 0; other < 1U << graph.lefts; other++)
            assert_true(cover_size(&graph, other) > cover_size(&graph, found) ||
                        (cover_size(&graph, other) == cover_size(&graph, found) && !(other & ~found)));
    }
    spmx_scratch_release(&scratch);
}

static void check_numbering(const int64_t *ids, int64_t count, const spmx_numbering *numbering) {
    spmx_segments segments = {0};
    int64_t named[MOST_IDS], terms = 0;
    uint32_t numbers[MOST_IDS];
    for (int64_t i = 0; i < count; i++) {
        assert_int_equal(ids[i] == SPMX_PADDING, numbering->numbers[i] == SPMX_NO_NUMBER);
        named[terms] = ids[i];
        numbers[terms] = numbering->numbers[i];
        terms += ids[i] != SPMX_PADDING;
    }
    assert_ok(spmx_segments_group(&segments, numbering->count, numbers, terms));
    assert_int_equal(segments.start[segments.count], terms);
    for (int64_t s = 0; s < segments.count; s++) {
        assert_true(s == 0 || numbering->ids[s - 1] < numbering->ids[s]);
        assert_true(segments.start[s] < segments.start[s + 1]);
        for (int64_t t = segments.start[s]; t < segments.start[s + 1]; t++) {
            assert_int_equal(named[segments.source[t]], numbering->ids[s]);
            assert_true(t == segments.start[s] || segments.source[t - 1] < segments.source[t]);
        }
    }
    spmx_segments_release(&segments);
}

static void ids_are_numbered_in_order_in_small_tables_and_huge_ones(void **state) {
    (void)state;
    spmx_scratch scratch = {0};
    for (uint64_t trial = 0; trial < 300; trial++) {
        uint64_t seed = trial;
        int64_t ids[MOST_IDS], count = random_below(&seed, MOST_IDS), limit = INT64_C(1) << trial % 60;
        for (int64_t i = 0; i < count; i++)
            ids[i] = i && random_below(&seed, 3) == 0 ? ids[random_below(&seed, i)]
                                                      : random_below(&seed, limit + 1) - 1;
        spmx_numbering numbering;
        scratch.used = 0;
        assert_ok(spmx_number_ids(ids, count, limit, &scratch, &numbering));
        check_numbering(ids, count, &numbering);
    }
    spmx_scratch_release(&scratch);
}

static void a_row_set_reads_back_in_every_form(void **state) {
    (void)state;
    for (uint64_t trial = 0; trial < 400; trial++) {
        uint64_t seed = trial;
        int64_t ids[MOST_IDS], count = 0, extent = random_below(&seed, MOST_IDS);
        uint32_t words[MOST_IDS], rows[MOST_IDS];
        for (int64_t row = 0; row < extent; row++)
            if (random_below(&seed, 1 + (int64_t)trial % 80) == 0)
                ids[count++] = 1000 + row;
        assert_true(spmx_row_set_words(count, extent) <= spmx_min(count, extent / 32 + 1));
        spmx_row_set_write(words, ids, count, 1000, extent);
        spmx_row_set_read(rows, words, count, extent);
        for (int64_t i = 0; i < count; i++)
            assert_int_equal(rows[i], ids[i] - 1000);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cover_is_the_smallest_and_then_has_the_most_left_vertices),
        cmocka_unit_test(ids_are_numbered_in_order_in_small_tables_and_huge_ones),
        cmocka_unit_test(a_row_set_reads_back_in_every_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
