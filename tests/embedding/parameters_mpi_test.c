#include "spmx/embedding.h"
#include "tests/support/folder.h"

enum { ROWS = 11, WIDTH = 3, TABLES = 4 };

static void assert_holds(spmx_embedding *engine, spmx_embedding_range range, int64_t width,
                         const float *whole) {
    float got[ROWS * WIDTH];
    assert_ok(spmx_embedding_read(engine, &range, got));
    assert_memory_equal(got, whole + range.first_row * width, (size_t)(range.rows * width) * sizeof *got);
}

static spmx_embedding_range random_range(uint64_t *seed, int table, spmx_embedding_part part) {
    spmx_embedding_range range = {table, part, random_below(seed, ROWS + 1), 0};
    range.rows = random_below(seed, ROWS + 1 - range.first_row);
    return range;
}

static void check_arrays(spmx_embedding *engine, int table, spmx_embedding_part part, int64_t width,
                         float *whole) {
    uint64_t seed = (uint64_t)table, own_seed = (uint64_t)world->rank;
    for (int round = 0; round < 4; round++) {
        float values[ROWS * WIDTH];
        spmx_embedding_range mine = {0};
        for (int rank = 0; rank < world->size; rank++) {
            spmx_embedding_range range = random_range(&seed, table, part);
            for (int64_t i = 0; i < range.rows * width; i++)
                whole[range.first_row * width + i] = (float)random_real(&seed);
            if (rank == world->rank) {
                mine = range;
                memcpy(values, whole + range.first_row * width,
                       (size_t)(range.rows * width) * sizeof *values);
            }
        }
        assert_ok(spmx_embedding_write(engine, &mine, values));
        assert_holds(engine, random_range(&own_seed, table, part), width, whole);
        assert_holds(engine, (spmx_embedding_range){table, part, 0, ROWS}, width, whole);
    }
}

/* Copies rows 5 to 9 over rows 1 to 5. */
static void check_file(spmx_embedding *engine, spmx_embedding_range range, int64_t width, float *whole,
                       const char *file) {
    spmx_tensor *tensor = NULL;
    range.first_row = 5;
    range.rows = 5;
    assert_ok(spmx_embedding_export(engine, &range, 1, file));
    assert_ok(load_source(file, NULL, &(spmx_layout){0}, &tensor));
    assert_int_equal(tensor->block.count, 5 * width);
    assert_memory_equal(tensor->block.values, whole + 5 * width, (size_t)(5 * width) * sizeof *whole);
    spmx_tensor_release(tensor);
    range.first_row = 1;
    assert_ok(spmx_embedding_import(engine, &range, file));
    memmove(whole + width, whole + 5 * width, (size_t)(5 * width) * sizeof *whole);
    range = (spmx_embedding_range){range.table, range.part, 0, ROWS};
    assert_fails(spmx_embedding_import(engine, &range, file), "does not fit f32[11");
    assert_holds(engine, range, width, whole);
}

static void check_keys(spmx_embedding *engine) {
    spmx_embedding_range both[] = {{0, SPMX_PART_SECOND_MOMENT, 0, ROWS}, {0, SPMX_PART_STEP, 0, 1}};
    int64_t step = 7;
    assert_ok(spmx_embedding_write(engine, &both[1], &step));
    assert_ok(spmx_embedding_export(engine, both, 2, "m.safetensors"));
    assert_ok(spmx_embedding_import(engine, &both[1], "fill:0"));
    assert_ok(spmx_embedding_import(engine, &both[0], "m.safetensors:a.second_moment"));
    assert_ok(spmx_embedding_import(engine, &both[1], "m.safetensors:a.step"));
    step = 0;
    assert_ok(spmx_embedding_read(engine, &both[1], &step));
    assert_int_equal(step, 7);
    assert_fails(spmx_embedding_export(engine, both, 2, "m.npy"), "holds only one tensor");
    assert_fails(spmx_embedding_read(engine, &(spmx_embedding_range){0, SPMX_PART_ACCUMULATOR, 0, 0}, NULL),
                 "table a has no accumulator");
    assert_fails(spmx_embedding_read(engine, &(spmx_embedding_range){TABLES, 0, 0, 0}, NULL), "no table 4");
    assert_fails(spmx_embedding_write(engine, &(spmx_embedding_range){1, 0, ROWS, world->rank == 0}, &step),
                 "1 rows from row 11 do not lie in b.weights");
}

static void test_rows_go_in_and_come_out(void **state) {
    (void)state;
    static const char *const names[] = {"a", "b", "c", "d"};
    spmx_context *context = NULL;
    spmx_embedding *engine = NULL;
    spmx_embedding_table tables[TABLES];
    for (int t = 0; t < TABLES; t++)
        tables[t] = (spmx_embedding_table){sizeof *tables,
                                           names[t],
                                           ROWS,
                                           WIDTH,
                                           "fill:0",
                                           .sharding = t + 1,
                                           .rank = world->size / 2,
                                           .optimizer =
                                               t ? SPMX_OPTIMIZER_ROWWISE_ADAGRAD : SPMX_OPTIMIZER_LAZY_ADAM};
    spmx_embedding_options options = {sizeof options, tables, .table_count = TABLES};
    assert_ok(spmx_context_create(MPI_COMM_WORLD, NULL, &context));
    assert_ok(spmx_embedding_create(context, &options, &engine));
    assert_ok(spmx_embedding_initialize(engine));
    for (int i = 0; i < 2 * TABLES; i++) {
        int table = i / 2;
        spmx_embedding_part part = i % 2 == 0 ? SPMX_PART_WEIGHTS
                                   : table    ? SPMX_PART_ACCUMULATOR
                                              : SPMX_PART_FIRST_MOMENT;
        int64_t width = part == SPMX_PART_ACCUMULATOR ? 1 : WIDTH;
        float whole[ROWS * WIDTH] = {0};
        check_arrays(engine, table, part, width, whole);
        check_file(engine, (spmx_embedding_range){.table = table, .part = part}, width, whole,
                   (i + table) % 2 ? "p.npy" : "p.safetensors");
    }
    check_keys(engine);
    spmx_embedding_destroy(engine);
    spmx_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest parameters[] = {test_in_folder(test_rows_go_in_and_come_out)};
    return run_on_ranks(parameters);
}
