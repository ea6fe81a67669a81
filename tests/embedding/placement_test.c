#include "embedding/placement.h"
#include "tests/support/test.h"

enum { MOST = 32 };

typedef struct job {
    spmx_pool pool;
    int count, ranks;
    spmx_table tables[MOST];
    int64_t budgets[MOST];
} job;

static spmx_table *add(job *j, int64_t rows, int64_t width, int64_t ids, spmx_optimizer optimizer) {
    spmx_embedding_table table = {sizeof table,       "t", rows, width, .optimizer = optimizer,
                                  .expected_ids = ids};
    assert_ok(spmx_table_configure(&j->tables[j->count], &table, j->ranks, &j->pool));
    return &j->tables[j->count++];
}

static spmx_status place(job *j, int64_t budget) {
    for (int rank = 0; budget && rank < j->ranks; rank++)
        j->budgets[rank] = budget;
    return spmx_place_tables(j->tables, j->count, j->budgets, j->ranks);
}

static int64_t bytes_on(const job *j, int rank) {
    int64_t bytes = 0;
    for (int t = 0; t < j->count; t++)
        bytes += j->tables[t].shards[rank].bytes;
    return bytes;
}

static void test_each_sharding_has_its_case(void **state) {
    (void)state;
    job j = {.ranks = 4};
    spmx_table *tiny = add(&j, 7, 16, 4096, 0), *huge = add(&j, 50000000, 64, 40000, 0),
               *quiet = add(&j, 100000, 64, 100, 0), *wide = add(&j, 200, 65536, 4096, 0);
    assert_ok(place(&j, INT64_C(1) << 40));
    assert_int_equal(tiny->shards->sharding, SPMX_SHARD_REPLICATED);
    assert_int_equal(huge->shards->sharding, SPMX_SHARD_ROWS);
    assert_int_equal(huge->shards[3].rows, 12500000);
    assert_int_equal(quiet->shards->sharding, SPMX_SHARD_WHOLE);
    assert_int_equal(wide->shards->sharding, SPMX_SHARD_COLUMNS);
    spmx_pool_release(&j.pool);
}

static void test_equal_tables_are_spread_evenly(void **state) {
    (void)state;
    job j = {.ranks = 4};
    while (j.count < 26)
        add(&j, 200000, 64, 40960, SPMX_OPTIMIZER_ADAGRAD);
    assert_ok(place(&j, INT64_C(1) << 40));
    for (int rank = 0; rank < j.ranks; rank++)
        assert_in_range(bytes_on(&j, rank), 6 * 200000 * 512, 7 * 200000 * 512);
    spmx_pool_release(&j.pool);
}

static void check_cover(const spmx_table *table, int ranks) {
    int64_t elements = 0;
    for (int rank = 0; rank < ranks; rank++) {
        const spmx_embedding_shard *s = &table->shards[rank];
        assert_true(s->rows >= 0 && s->first_row + s->rows <= table->config.rows);
        elements += s->rows * s->columns;
    }
    assert_int_equal(elements, table->config.rows * table->config.width *
                                   (table->shards->sharding == SPMX_SHARD_REPLICATED ? ranks : 1));
}

/* Whatever fits in all, with a row of each table to spare on each rank, is placed within every budget. */
static void test_budgets_hold(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        job j = {.ranks = 1 + (int)random_below(&seed, 9)};
        int64_t total = 0, spare = 0;
        for (int64_t count = 1 + random_below(&seed, 12); j.count < count;) {
            int64_t rows = 1 + random_below(&seed, INT64_C(1) << random_below(&seed, 20)),
                    width = 1 + random_below(&seed, 300);
            int64_t row_bytes =
                spmx_table_row_bytes(add(&j, rows, width, random_below(&seed, 3000), j.count % 4), width);
            total += rows * row_bytes;
            spare += row_bytes;
        }
        bool fits = round % 4;
        for (int64_t rank = 0, left = fits ? total + total * (round % 3) / 2 : total - 1; rank < j.ranks;
             rank++) {
            int64_t part = rank == j.ranks - 1 ? left : random_below(&seed, 2 * left / (j.ranks - rank) + 1);
            j.budgets[rank] = part + fits * spare;
            left -= part;
        }
        spmx_status status = place(&j, 0);
        assert_int_equal(status, fits ? SPMX_OK : SPMX_NO_MEMORY);
        for (int rank = 0; fits && rank < j.ranks; rank++)
            assert_true(bytes_on(&j, rank) <= j.budgets[rank]);
        for (int t = 0; fits && t < j.count; t++)
            check_cover(&j.tables[t], j.ranks);
        spmx_pool_release(&j.pool);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_sharding_has_its_case),
                                       cmocka_unit_test(test_equal_tables_are_spread_evenly),
                                       cmocka_unit_test(test_budgets_hold)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
