#include "io/generators/generator.h"
#include "tests/io/groups.h"
#include "tests/support/folder.h"

#include <math.h>

static const spmx_layout everywhere;

static spmx_tensor *whole(const char *source, spmx_type type) {
    spmx_tensor *tensor = NULL;
    assert_ok(load_source(source, &type, &everywhere, &tensor));
    return tensor;
}

static void assert_near(double count, double trials, double odds) {
    assert_true(fabs(count - trials * odds) <= 5 * sqrt(trials * odds * (1 - odds)) + 1);
}

static int64_t checksum(const spmx_tensor *tensor) {
    spmx_scratch scratch = {0};
    spmx_entries entries;
    int64_t sum = 0;
    assert_ok(spmx_block_entries(&tensor->block, &scratch, &entries));
    for (int64_t e = 0; e < entries.count && spmx_layout_is_first_replica(world, &tensor->layout); e++)
        sum += (value_at(entries.coords + e * entries.rank, entries.rank, 0) + 1) *
               llround(4096 * spmx_load_real(entries.dtype, entries.values, e));
    spmx_scratch_release(&scratch);
    assert_ok(spmx_reduce(world, &sum, 1, SPMX_REDUCE_SUM));
    return sum;
}

/* The sums are those of one rank, and pin the tensors from release to release too. */
static void tensors_are_the_same_on_any_mesh(void **state) {
    (void)state;
    static const struct {
        const char *source;
        spmx_type type;
        int64_t sum;
    } cases[] = {
        {"fill:3", {SPMX_BF16, false, 2, {5, 7}}, 31862784},
        {"random", {SPMX_F32, false, 3, {5, 7, 3}}, 1176977},
        {"random:seed=2,low=-4,high=1e3", {SPMX_I32, false, 2, {9, 11}}, 13418082304},
        {"random:density=0.3", {SPMX_F64, true, 3, {20, 30, 40}}, -211553},
        {"random:density=5e-15", {SPMX_F32, true, 2, {1000000000, 1000000000}}, 14974212},
        {"rmat:degree=5", {SPMX_F32, true, 2, {100, 37}}, 84979712},
        {"rmat:degree=2,shuffle=false", {SPMX_I32, false, 2, {10, 10}}, 3936256},
        {"stencil", {SPMX_F32, true, 2, {64, 64}}, 158138368},
        {"zipf:high=1000", {SPMX_I64, false, 2, {13, 5}}, 9477787648},
    };
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        for (int round = 0; round < 5; round++) {
            spmx_pool pool = {0};
            spmx_tensor *tensor = NULL;
            random_mesh(&seed, world);
            spmx_layout layout = random_layout(&seed, world, &cases[i].type, &pool);
            assert_ok(load_source(cases[i].source, &cases[i].type, round ? &layout : NULL, &tensor));
            assert_int_equal(checksum(tensor), cases[i].sum);
            spmx_tensor_release(tensor);
            spmx_pool_release(&pool);
        }
}

static void random_is_uniform_and_never_reaches_high(void **state) {
    (void)state;
    enum { COUNT = 20000 };
    for (spmx_dtype dtype = 0; dtype < SPMX_STR; dtype++) {
        spmx_tensor *tensor = whole("random:low=2,high=6", (spmx_type){dtype, false, 1, {COUNT}});
        double below[4] = {0};
        for (int64_t i = 0; i < COUNT; i++) {
            double value = spmx_load_real(dtype, tensor->block.values, i);
            assert_true(value >= 2 && value < 6);
            below[(int)value - 2]++;
        }
        for (int k = 0; k < 4; k++)
            assert_near(below[k], COUNT, 0.25);
        spmx_tensor_release(tensor);
    }
}

static void sparse_random_has_its_density_in_any_shape(void **state) {
    (void)state;
    const int64_t huge = INT64_C(1) << 60;
    const struct {
        const char *source;
        spmx_type type;
        double elements, density;
    } cases[] = {
        {"random:density=1", {SPMX_F32, true, 2, {70, 50}}, 3500, 1},
        {"random:density=0", {SPMX_F32, true, 2, {huge, huge}}, 0, 0},
        {"random:density=0.9", {SPMX_F32, true, 2, {2, 5000}}, 1e4, 0.9},
        {"random:density=1e-14", {SPMX_F32, true, 2, {1000000000, 1000000000}}, 1e18, 1e-14},
        {"random:density=1e-51,high=9", {SPMX_I32, true, 3, {huge, huge, huge}}, 0x1p180, 1e-51},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        spmx_tensor *tensor = whole(cases[i].source, cases[i].type);
        const spmx_block *block = &tensor->block;
        double odd = 0, late = 0;
        for (int64_t e = 0; e < block->count; e++) {
            odd += (double)(block->columns[e] % 2);
            late += block->columns[e] >= block->extent[block->rank - 1] / 2;
        }
        assert_near((double)block->count, cases[i].elements, cases[i].density);
        assert_near(odd, (double)block->count, 0.5);
        assert_near(late, (double)block->count, 0.5);
        spmx_tensor_release(tensor);
    }
}

static void rmat_has_graph500s_odds_and_shuffles_rows_and_columns_alike(void **state) {
    (void)state;
    enum { SIDE = 1 << 24, SMALL = 300 };
    spmx_tensor *tensor =
        whole("rmat:degree=0.001,shuffle=false", (spmx_type){SPMX_F32, true, 2, {SIDE, SIDE}});
    const spmx_block *block = &tensor->block;
    double quarters[2][4] = {{0}}, odds[] = {0.57, 0.19, 0.19, 0.05};
    for (int64_t r = 0; r < block->rows; r++)
        for (int64_t e = block->row_start[r]; e < block->row_start[r + 1]; e++) {
            assert_true(((float *)block->values)[e] == 1);
            quarters[0][2 * (block->row_coords[r] >> 23) + (block->columns[e] >> 23)]++;
            quarters[1][2 * (block->row_coords[r] & 1) + (block->columns[e] & 1)]++;
        }
    for (int q = 0; q < 8; q++)
        assert_near(quarters[q / 4][q % 4], 0.001 * SIDE, odds[q % 4]);
    spmx_tensor_release(tensor);

    /* Renaming the vertices keeps the loops, the edges that go both ways and the paths of two edges. */
    int64_t counts[2][3] = {{0}};
    for (int shuffled = 0; shuffled < 2; shuffled++) {
        tensor =
            whole(shuffled ? "rmat" : "rmat:shuffle=false", (spmx_type){SPMX_U8, false, 2, {SMALL, SMALL}});
        const uint8_t(*edge)[SMALL] = tensor->block.values;
        for (int i = 0; i < SMALL; i++) {
            int64_t in = 0, out = 0;
            for (int j = 0; j < SMALL; j++) {
                counts[shuffled][0] += edge[i][j] & edge[j][i];
                in += edge[j][i];
                out += edge[i][j];
            }
            counts[shuffled][1] += edge[i][i];
            counts[shuffled][2] += in * out;
        }
        spmx_tensor_release(tensor);
    }
    assert_memory_equal(counts[0], counts[1], sizeof counts[0]);
}

static void shuffles_are_permutations(void **state) {
    (void)state;
    for (int64_t size = 1; size < 300; size++) {
        bool seen[300] = {0};
        spmx_shuffle shuffle = spmx_shuffle_of((uint64_t)size, size);
        for (int64_t i = 0; i < size; i++) {
            int64_t to = spmx_shuffled(&shuffle, i);
            assert_true(to >= 0 && to < size && !seen[to]);
            seen[to] = true;
        }
    }
}

static void stencils_are_laplacians(void **state) {
    (void)state;
    for (int points = 7; points <= 27; points += 20) {
        spmx_tensor *tensor =
            whole(points == 7 ? "stencil:points=7" : "stencil", (spmx_type){SPMX_I32, false, 2, {64, 64}});
        for (int i = 0; i < 64; i++)
            for (int j = 0; j < 64; j++) {
                int x = i / 16 - j / 16, y = i / 4 % 4 - j / 4 % 4, z = i % 4 - j % 4;
                int wanted = i == j ? points - 1 : -(x * x + y * y + z * z <= (points == 7 ? 1 : 3));
                assert_int_equal(((int32_t *)tensor->block.values)[64 * i + j], wanted);
            }
        spmx_tensor_release(tensor);
    }
}

static void zipf_has_its_law_for_any_alpha(void **state) {
    (void)state;
    enum { COUNT = 40000, HIGH = 12 };
    static const double alphas[] = {1e-9, 0.5, 1, 1 + 1e-12, 1.05, 3, 2000};
    spmx_shuffle shuffle = spmx_shuffle_of(HIGH, HIGH);
    for (size_t a = 0; a < sizeof alphas / sizeof *alphas; a++) {
        spmx_label source = {""};
        spmx_label_add(&source, "zipf:high=%d,alpha=%.17g", HIGH, alphas[a]);
        spmx_tensor *tensor = whole(source.text, (spmx_type){SPMX_I32, false, 1, {COUNT}});
        double counts[HIGH] = {0}, total = 0;
        for (int i = 0; i < COUNT; i++)
            counts[((int32_t *)tensor->block.values)[i]]++;
        for (int k = 1; k <= HIGH; k++)
            total += pow(k, -alphas[a]);
        for (int k = 1; k <= HIGH; k++)
            assert_near(counts[spmx_shuffled(&shuffle, k - 1)], COUNT, pow(k, -alphas[a]) / total);
        spmx_tensor_release(tensor);
    }
    spmx_tensor *tensor =
        whole("zipf:high=9223372036854775807,alpha=2", (spmx_type){SPMX_I64, false, 1, {COUNT}});
    shuffle = spmx_shuffle_of(INT64_MAX, INT64_MAX);
    double favourite = 0;
    for (int i = 0; i < COUNT; i++)
        favourite += ((int64_t *)tensor->block.values)[i] == spmx_shuffled(&shuffle, 0);
    assert_near(favourite, COUNT, 6 / M_PI / M_PI);
    spmx_tensor_release(tensor);
}

static void bad_parameters_are_named(void **state) {
    (void)state;
    static const struct {
        const char *source;
        spmx_dtype dtype;
        bool sparse;
        const char *words;
    } cases[] = {
        {"fill", SPMX_F32, false, "value is missing"},
        {"fill:1.5", SPMX_I32, false, "fill:1.5: i32 cannot hold"},
        {"random:sead=1", SPMX_F32, false,
         "unknown parameter \"sead\"; write NAME=VALUE for any of: seed, low"},
        {"random:seed=1,seed=2", SPMX_F32, false, "seed is given twice"},
        {"random:seed", SPMX_F32, false, "seed needs a value"},
        {"random:seed=0.5", SPMX_F32, false, "seed must be a 64-bit integer"},
        {"random", SPMX_I32, false, "high is missing"},
        {"random", SPMX_F32, true, "density is missing"},
        {"random:density=2", SPMX_F32, true, "from 0 to 1"},
        {"random:low=1", SPMX_F32, false, "below high"},
        {"random:low=-1e5", SPMX_F16, false, "range of f16"},
        {"random:high=257", SPMX_U8, false, "range of u8"},
        {"random", SPMX_STR, false, "not strings"},
        {"rmat:shuffle=maybe", SPMX_F32, true, "true or false"},
        {"rmat:degree=1e300", SPMX_F32, true, "not enough memory"},
        {"stencil:points=9", SPMX_F32, true, "7 or 27"},
        {"stencil", SPMX_F32, true, "a cube, such as 8"},
        {"zipf", SPMX_I64, false, "high is missing"},
        {"zipf:high=5,alpha=0", SPMX_I64, false, "alpha must be above 0"},
    };
    spmx_tensor *tensor = NULL;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        spmx_type type = {cases[i].dtype, cases[i].sparse, 2, {10, 10}};
        assert_fails(load_source(cases[i].source, &type, NULL, &tensor), cases[i].words);
    }
    assert_fails(load_source("random", NULL, NULL, &tensor), "from a declaration");
}

int test_generators(void) {
    const struct CMUnitTest generators[] = {
        test_in_folder(random_is_uniform_and_never_reaches_high),
        test_in_folder(sparse_random_has_its_density_in_any_shape),
        test_in_folder(rmat_has_graph500s_odds_and_shuffles_rows_and_columns_alike),
        test_in_folder(shuffles_are_permutations),
        test_in_folder(stencils_are_laplacians),
        test_in_folder(zipf_has_its_law_for_any_alpha),
        test_in_folder(bad_parameters_are_named),
        test_in_folder(tensors_are_the_same_on_any_mesh),
    };
    return run_on_ranks(generators);
}
