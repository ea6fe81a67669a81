/* The halo plan by itself, forward and backward, against a sum over every rank's ids. */
#include "mesh/halo/ragged.h"
#include "mesh/halo/reverse.h"
#include "spmx/spmx.h"
#include "tests/support/ranks.h"

#include <math.h>

enum {
    TRIALS = 150,
    MOST_ROWS = 40,
    MOST_BAGS = 9,
    LONGEST = 14,
    MOST_IDS = MOST_BAGS * LONGEST,
    ROOM = 1024
};

/* One rank's bags, which every rank can draw. */
typedef struct batch {
    spmx_bags bags;
    int64_t start[MOST_BAGS + 1], ids[MOST_IDS];
    double weights[MOST_IDS], gradients[MOST_BAGS];
} batch;

typedef struct trial {
    uint64_t seed;
    int64_t rows;
    spmx_reduction reduction;
    spmx_layout layout;
    spmx_axes among;
    spmx_box own;
    batch mine;
    spmx_pool pool;
    spmx_scratch scratch;
    spmx_owners owners;
    spmx_leaves leaves;
    spmx_roots roots;
    const spmx_kernels *kernels;
    double weights[ROOM], pushed_weights[ROOM];
} trial;

static void draw_batch(batch *b, const trial *t, int rank) {
    uint64_t seed = t->seed * 1000 + (uint64_t)rank;
    b->bags = (spmx_bags){random_below(&seed, MOST_BAGS + 1), b->start, b->ids, SPMX_I64};
    b->start[0] = 0;
    for (int64_t bag = 0, i = 0; bag < b->bags.count; b->start[++bag] = i) {
        b->gradients[bag] = (double)random_below(&seed, 50) - 25;
        for (int64_t left = random_below(&seed, LONGEST + 1); left > 0; left--, i++) {
            b->ids[i] = random_below(&seed, t->rows + 1) - 1;
            b->weights[i] = t->reduction == SPMX_REDUCE_SUM ? (double)random_below(&seed, 7) - 3 : 1;
        }
    }
}

static double table_at(int64_t row) {
    return (double)(row * 37 % 23 - 11);
}

static double identity_of(spmx_reduction how) {
    return how == SPMX_REDUCE_SUM ? 0 : how == SPMX_REDUCE_MIN ? INFINITY : -INFINITY;
}

static double combine(spmx_reduction how, double a, double b) {
    return how == SPMX_REDUCE_SUM ? a + b : how == SPMX_REDUCE_MIN ? fmin(a, b) : fmax(a, b);
}

static void exchange(const spmx_leaves *leaves, const spmx_roots *roots, spmx_halo_traffic traffic,
                     size_t unit, const void *from, void *to) {
    spmx_schedule schedule = {0};
    assert_ok(spmx_halo_schedule(&schedule, leaves, roots, traffic, world->rank));
    assert_in_range(schedule.receives.end, 0, ROOM);
    spmx_transfer transfer = {&schedule.sends, &schedule.receives, from, to, unit, NULL};
    assert_ok(spmx_exchange(world, &transfer, 1));
    spmx_schedule_release(&schedule);
}

static void reduce(const trial *t, const spmx_segments *segments, const double *weights, const double *from,
                   double *to, bool accumulate) {
    t->kernels->gather[t->reduction][SPMX_F64](&(spmx_gather){
        .last = segments->count,
        .start = segments->start,
        .source = segments->source,
        .weights = weights && t->reduction == SPMX_REDUCE_SUM ? weights + segments->first_weight : NULL,
        .target = segments->target,
        .from = from,
        .to = to,
        .from_stride = 1,
        .to_stride = 1,
        .width = 1,
        .accumulate = accumulate});
}

/* With `any_axes`, a row may have several owners, or none that a rank deals with. */
static void draw(trial *t, uint64_t seed, bool any_axes) {
    *t = (trial){.seed = seed, .reduction = (spmx_reduction)(seed % SPMX_REDUCTION_COUNT)};
    random_mesh(&seed, world);
    spmx_type type = {SPMX_F64, false, 1, {t->rows = random_below(&seed, MOST_ROWS)}};
    t->layout = random_layout(&seed, world, &type, &t->pool);
    t->own = spmx_layout_box(world, &type, &t->layout, world->rank);
    t->among = any_axes ? random_bits(&seed) & spmx_mesh_axes(world) : spmx_layout_axes(&t->layout);
    assert_ok(spmx_kernels_choose(spmx_isa_available(), &t->kernels));
    draw_batch(&t->mine, t, world->rank);
}

static void plan(trial *t, const spmx_block *stored) {
    uint64_t seed = ~t->seed;
    spmx_peer_bytes requests = {0};
    spmx_halo_options options = {.pulled_bytes = 64, .pushed_bytes = 64, .weighted = true};
    options.strategy = (int16_t)random_below(&seed, SPMX_EXCHANGE_MIXED + 1);
    options.lasting = random_below(&seed, 2);
    assert_ok(spmx_owners_init(
        &t->owners, world,
        &(spmx_ownership){t->layout.dim, t->rows, 1, t->among, stored != NULL, stored != NULL}));
    assert_ok(spmx_leaves_plan(&t->leaves, &t->mine.bags, &t->owners, &options, t->kernels, &t->scratch));
    assert_ok(spmx_sparse_all_to_all(world, &t->leaves.requests, &requests));
    assert_ok(spmx_roots_plan(&t->roots, &t->leaves, &requests, stored, world->rank));
    spmx_peer_bytes_release(&requests);
    if (t->leaves.weight_places)
        spmx_take_weights(t->weights, t->mine.weights, SPMX_F64, t->leaves.weight_places,
                          t->leaves.weight_count);
    else
        memcpy(t->weights, t->mine.weights, sizeof t->mine.weights);
    exchange(&t->leaves, &t->roots, SPMX_HALO_WEIGHTS, sizeof(double), t->weights, t->pushed_weights);
}

static void finish(trial *t) {
    spmx_roots_release(&t->roots);
    spmx_leaves_release(&t->leaves);
    spmx_owners_release(&t->owners);
    spmx_scratch_release(&t->scratch);
    spmx_pool_release(&t->pool);
}

static void forward_is_a_gather_reduce(void **state) {
    (void)state;
    static trial t;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        double table[MOST_ROWS], served[ROOM], ghosts[ROOM], out[MOST_BAGS];
        draw(&t, seed, false);
        plan(&t, NULL);
        for (int64_t row = 0; row < t.own.extent[0]; row++)
            table[row] = table_at(t.own.offset[0] + row);
        reduce(&t, &t.roots.pulled, NULL, table, served, false);
        reduce(&t, &t.roots.pushed, t.pushed_weights, table, served, false);
        exchange(&t.leaves, &t.roots, SPMX_HALO_ROWS, sizeof(double), served, ghosts);
        reduce(&t, &t.leaves.local, t.weights, table, out, false);
        reduce(&t, &t.leaves.remote, t.weights, ghosts, out, true);
        for (int64_t bag = 0; bag < t.mine.bags.count; bag++) {
            double expected = identity_of(t.reduction);
            for (int64_t i = t.mine.start[bag]; i < t.mine.start[bag + 1]; i++)
                if (t.mine.ids[i] != SPMX_PADDING)
                    expected = combine(t.reduction, expected, t.mine.weights[i] * table_at(t.mine.ids[i]));
            assert_true(out[bag] == expected);
        }
        finish(&t);
    }
}

/* From the ranks that differ from this one on the axes `among` only. */
static double scattered_to(const trial *t, int64_t row) {
    double expected = identity_of(t->reduction);
    for (int rank = 0; rank < world->size; rank++) {
        batch b;
        if (spmx_mesh_project(world, rank, ~t->among) != spmx_mesh_project(world, world->rank, ~t->among))
            continue;
        draw_batch(&b, t, rank);
        for (int64_t bag = 0; bag < b.bags.count; bag++)
            for (int64_t i = b.start[bag]; i < b.start[bag + 1]; i++)
                if (b.ids[i] == row)
                    expected = combine(t->reduction, expected, b.weights[i] * b.gradients[bag]);
    }
    return expected;
}

static void reduce_transposed(const trial *t, const spmx_transposed *list, const double *weights,
                              const double *from, double *to, bool accumulate) {
    double taken[ROOM];
    spmx_take_weights(taken, weights, SPMX_F64, list->weight_places, list->segments.terms);
    reduce(t, &list->segments, taken, from, to, accumulate);
}

static void backward_is_a_scatter_reduce(void **state) {
    (void)state;
    static trial t;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        double ghosts[ROOM], arrived[ROOM], table[MOST_ROWS];
        unsigned flags = SPMX_WEIGHTED_LEAVES | SPMX_WEIGHTED_ROOTS | (seed & 1 ? SPMX_EVERY_ROW : 0);
        spmx_reverse reverse = {0};
        draw(&t, seed, seed & 2);
        plan(&t, NULL);
        for (int64_t row = 0; row < MOST_ROWS; row++)
            table[row] = flags & SPMX_EVERY_ROW ? NAN : identity_of(t.reduction);
        assert_ok(spmx_reverse_plan(&reverse, &t.leaves, &t.roots, flags, world->rank, &t.scratch));
        reduce_transposed(&t, &reverse.ghosts, t.weights, t.mine.gradients, ghosts, false);
        exchange(&t.leaves, &t.roots, SPMX_HALO_REVERSE, sizeof(double), ghosts, arrived);
        reduce_transposed(&t, &reverse.local, t.weights, t.mine.gradients, table, false);
        reduce_transposed(&t, &reverse.arrived, t.pushed_weights, arrived, table, true);
        for (int64_t row = 0; row < t.own.extent[0]; row++)
            assert_true(table[row] == scattered_to(&t, t.own.offset[0] + row));
        spmx_reverse_release(&reverse);
        finish(&t);
    }
}

/* Row r has r % 4 entries, and entry i of it holds 10 r + i. */
static spmx_block ragged_block(trial *t) {
    spmx_block block = {
        .sparse = true, .rank = 2, .offset = {t->own.offset[0]}, .extent = {t->own.extent[0]}};
    double *values = NULL;
    assert_ok(SPMX_POOL_NEW(&t->pool, block.row_coords, MOST_ROWS));
    assert_ok(SPMX_POOL_NEW(&t->pool, block.row_start, MOST_ROWS + 1));
    assert_ok(SPMX_POOL_NEW(&t->pool, values, 3 * MOST_ROWS));
    for (int64_t row = block.offset[0]; row < block.offset[0] + block.extent[0]; row++) {
        for (int64_t i = 0; i < row % 4; i++)
            values[block.count++] = (double)(10 * row + i);
        block.row_coords[block.rows] = row;
        block.rows += row % 4 > 0;
        block.row_start[block.rows] = block.count;
    }
    block.values = values;
    return block;
}

static void fetch(const trial *t, const spmx_leaves *leaves, const spmx_roots *roots, const void *from,
                  void *to, size_t unit) {
    double served[ROOM];
    t->kernels->copy_rows(served, roots->pulled.target, from, roots->pulled.source, roots->pulled.count,
                          unit);
    exchange(leaves, roots, SPMX_HALO_ROWS, unit, served, to);
    t->kernels->copy_rows(to, roots->own.target, from, roots->own.source, roots->own.count, unit);
}

static void check_ghost_entries(const trial *t, const uint32_t *lengths, const double *ghosts) {
    for (int64_t i = 0, term = 0; i < t->mine.start[t->mine.bags.count]; i++) {
        int64_t row = t->mine.ids[i], first = 0;
        if (row == SPMX_PADDING)
            continue;
        uint32_t ghost = t->leaves.remote.source[term++];
        for (uint32_t before = 0; before < ghost; before++)
            first += lengths[before];
        assert_int_equal(lengths[ghost], row % 4);
        for (int64_t e = 0; e < row % 4; e++)
            assert_true(ghosts[first + e] == (double)(10 * row + e));
    }
}

static void fetch_entries(const spmx_leaves *leaves, const spmx_ragged_roots *roots, const double *values,
                          double *ghosts) {
    double served[ROOM];
    for (const spmx_entry_run *run = roots->runs; run < roots->runs + roots->run_count; run++)
        memcpy((run->own ? ghosts : served) + run->place, values + run->first,
               (size_t)run->count * sizeof *values);
    exchange(leaves, &roots->roots, SPMX_HALO_ROWS, sizeof *values, served, ghosts);
}

/* Each rank sends its ghost entries back, to be reduced onto 7. A sum has one term for each rank that asked.
 */
static void rows_of_varying_length_go_both_ways(void **state) {
    (void)state;
    static trial t;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        uint32_t lengths[MOST_ROWS + 1] = {0}, ghost_lengths[MOST_ROWS];
        double ghosts[ROOM], arrived[ROOM], sums[3 * MOST_ROWS];
        spmx_leaves leaves = {0};
        spmx_ragged_roots roots = {0};
        draw(&t, seed, false);
        spmx_block block = ragged_block(&t);
        plan(&t, &block);
        for (int64_t row = 0; row < block.rows; row++)
            lengths[row] = (uint32_t)(block.row_coords[row] % 4);
        fetch(&t, &t.leaves, &t.roots, lengths, ghost_lengths, sizeof *lengths);
        assert_ok(spmx_leaves_of_entries(&leaves, &t.leaves, ghost_lengths, &t.scratch));
        assert_ok(spmx_roots_of_entries(&roots, &t.roots, &leaves, &block, world->rank));
        fetch_entries(&leaves, &roots, block.values, ghosts);
        check_ghost_entries(&t, ghost_lengths, ghosts);

        for (int64_t e = 0; e < block.count; e++)
            sums[e] = 7;
        exchange(&leaves, &roots.roots, SPMX_HALO_REVERSE, sizeof(double), ghosts, arrived);
        spmx_ragged_reduce(&roots, t.reduction, SPMX_F64, sums, arrived);
        for (int64_t row = 0; row < block.rows; row++) {
            int askers = 0;
            for (int i = 0; i < t.roots.links.count; i++) {
                batch b;
                bool asks = t.roots.links.items[i].pulled == block.extent[0];
                draw_batch(&b, &t, t.roots.links.items[i].peer);
                for (int64_t e = 0; e < b.start[b.bags.count]; e++)
                    asks |= b.ids[e] == block.row_coords[row];
                askers += asks;
            }
            for (int64_t e = block.row_start[row]; e < block.row_start[row + 1]; e++) {
                double x = askers ? ((const double *)block.values)[e] : 7;
                double wanted[] = {7 + askers * x, fmin(7, x), fmax(7, x)};
                assert_true(sums[e] == wanted[t.reduction]);
            }
        }
        spmx_ragged_roots_release(&roots);
        spmx_leaves_release(&leaves);
        finish(&t);
    }
}

/* No array is as long as the entries, so the block needs none. */
static void entries_are_counted_in_64_bits(void **state) {
    (void)state;
    const int64_t length = 3000000000;
    uint32_t asked[] = {0, 1, 3}, lengths[] = {length, length, length};
    spmx_block block = {.rows = 4, .row_start = (int64_t[]){0, length, 2 * length, 3 * length, 4 * length}};
    spmx_halo_link link = {.peer = 1, .pulled = 3};
    spmx_leaves row_leaves = {.links = {.count = 1, .items = &link}, .ghosts = 3}, leaves = {0};
    spmx_roots row_roots = {.links = {.count = 1, .items = &link}, .pulled = {.count = 3, .source = asked}};
    spmx_ragged_roots roots = {0};
    spmx_scratch scratch = {0};
    assert_ok(spmx_leaves_of_entries(&leaves, &row_leaves, lengths, &scratch));
    assert_ok(spmx_roots_of_entries(&roots, &row_roots, &leaves, &block, 0));
    assert_int_equal(leaves.ghosts, 3 * length);
    assert_int_equal(roots.served, 3 * length);
    assert_int_equal(roots.run_count, 2);
    assert_int_equal(roots.runs[1].first, 3 * length);
    assert_int_equal(roots.runs[1].place, 2 * length);
    spmx_ragged_roots_release(&roots);
    spmx_leaves_release(&leaves);
    spmx_scratch_release(&scratch);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(forward_is_a_gather_reduce),
                                       cmocka_unit_test(backward_is_a_scatter_reduce),
                                       cmocka_unit_test(rows_of_varying_length_go_both_ways),
                                       cmocka_unit_test(entries_are_counted_in_64_bits)};
    return run_on_ranks(tests);
}
