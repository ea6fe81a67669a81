/* Collectives along mesh axes, on simulated ranks, against tensors whose terms are a function of their place.
 */
#include "mesh/axis_collective.h"
#include "mesh/simulated.h"
#include "tests/support/ranks.h"

#include <math.h>

#define EXPECT(condition) SPMX_TRY((condition) ? SPMX_OK : spmx_fail(SPMX_INVALID, "not " #condition))

/* The term of the rank that is at `place` on the partial axes. Sums of these are exact. */
static double term(int64_t element, int place) {
    uint64_t seed = (uint64_t)(element * 1000 + place);
    return element == 3 && place % 5 == 2 ? NAN : (double)random_below(&seed, 2001) - 1000;
}

static double reduced(const spmx_mesh *mesh, const spmx_layout *from, int64_t element) {
    double result = term(element, 0);
    for (int rank = 1; rank < mesh->size && !isnan(result); rank++) {
        double next = term(element, rank);
        if (spmx_mesh_project(mesh, rank, from->partial) == rank)
            result = isnan(next) || from->reduction == SPMX_REDUCE_SUM ? result + next
                     : from->reduction == SPMX_REDUCE_MIN              ? fmin(result, next)
                                                                       : fmax(result, next);
    }
    return result;
}

static spmx_status new_block(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                             spmx_pool *pool, spmx_block *block) {
    spmx_box box = spmx_layout_box(mesh, type, layout, mesh->rank);
    *block = spmx_block_outline(type, &box);
    return spmx_pool_take(pool, &block->values, block->count, sizeof(double));
}

/* The place in the whole tensor of element `i` of a block of a matrix. */
static int64_t element_of(const spmx_type *type, const spmx_block *block, int64_t i) {
    return (block->offset[0] + i / block->extent[1]) * type->shape[1] + block->offset[1] +
           i % block->extent[1];
}

static spmx_status run_hops(spmx_mesh *mesh, const spmx_change *change, const spmx_block *from,
                            spmx_block *to, spmx_pool *pool) {
    double *held = NULL, *received = NULL, *merged = NULL;
    for (int index = 0, hops = spmx_collective_hops(mesh, change); index < hops; index++, held = merged) {
        spmx_hop hop = {0};
        SPMX_TRY(spmx_hop_plan(&hop, mesh, change, index));
        EXPECT(hop.schedule.sends.count <= 2 * (SPMX_HOP_RADIX - 1));
        if (index == 0) {
            SPMX_TRY(SPMX_POOL_NEW(pool, held, hop.count_before));
            spmx_hop_pack(&hop, from, held);
        }
        SPMX_TRY(SPMX_POOL_NEW(pool, received, hop.schedule.receives.end));
        SPMX_TRY(SPMX_POOL_NEW(pool, merged, hop.count_after));
        SPMX_TRY(spmx_exchange(
            mesh,
            &(spmx_transfer){&hop.schedule.sends, &hop.schedule.receives, held, received, sizeof *held, NULL},
            1));
        spmx_hop_merge(&hop, SPMX_F64, held, received, merged);
        if (index == hops - 1)
            spmx_hop_unpack(&hop, merged, to);
        spmx_hop_release(&hop);
    }
    return SPMX_OK;
}

/* An all-reduce, a reduce-scatter or an all-gather, by `trial`; or by chance none of them. */
static spmx_status draw_change(uint64_t trial, spmx_mesh *mesh, spmx_pool *pool, spmx_change *change) {
    uint64_t seed = trial;
    random_mesh(&seed, mesh);
    *change =
        (spmx_change){.type = {SPMX_F64, false, 2, {random_below(&seed, 40), 1 + random_below(&seed, 5)}}};
    spmx_layout fine = random_layout(&seed, mesh, &change->type, pool), coarse = fine;
    spmx_axes axes = (spmx_axes)(7 - random_below(&seed, 3)) & spmx_mesh_axes(mesh);
    for (int d = 0; d < 2; d++)
        SPMX_TRY(spmx_split_coarsen(mesh, &coarse.dim[d], axes, pool));
    change->from = trial % 3 == 2 ? fine : coarse;
    change->to = trial % 3 == 1 ? fine : coarse;
    change->from.partial = trial % 3 == 2 ? 0 : axes;
    change->from.reduction = change->from.partial ? (spmx_reduction)random_below(&seed, 3) : SPMX_REDUCE_SUM;
    return SPMX_OK;
}

static spmx_status try_change(spmx_mesh *mesh, const spmx_change *change, spmx_pool *pool) {
    spmx_block from, to;
    SPMX_TRY(new_block(mesh, &change->type, &change->from, pool, &from));
    SPMX_TRY(new_block(mesh, &change->type, &change->to, pool, &to));
    int place = spmx_mesh_project(mesh, mesh->rank, change->from.partial);
    for (int64_t i = 0; i < from.count; i++)
        ((double *)from.values)[i] = term(element_of(&change->type, &from, i), place);
    SPMX_TRY(run_hops(mesh, change, &from, &to, pool));
    for (int64_t i = 0; i < to.count; i++) {
        double got = ((double *)to.values)[i],
               wanted = reduced(mesh, &change->from, element_of(&change->type, &to, i));
        EXPECT(got == wanted || (isnan(got) && isnan(wanted)));
    }
    return SPMX_OK;
}

static spmx_status try_changes(void *tried, spmx_mesh *mesh) {
    for (uint64_t trial = 0; trial < 60; trial++) {
        spmx_pool pool = {0};
        spmx_change change;
        SPMX_TRY(draw_change(trial, mesh, &pool, &change));
        if (spmx_collective_hops(mesh, &change)) {
            SPMX_TRY(spmx_fail_at(try_change(mesh, &change, &pool), "trial %d", (int)trial));
            ((int *)tried)[trial % 3] += mesh->rank == 0;
        }
        spmx_pool_release(&pool);
    }
    return SPMX_OK;
}

static void collectives_are_right_on_any_number_of_ranks(void **state) {
    (void)state;
    static const int sizes[] = {9, 17, 30, 66};
    int tried[3] = {0};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        assert_ok(spmx_mesh_simulate(sizes[i], try_changes, tried));
    for (int kind = 0; kind < 3; kind++)
        assert_true(tried[kind] >= 10);
}

/* The order of these terms changes the last bits of their sum. */
static spmx_status sum_fractions(void *context, spmx_mesh *mesh) {
    (void)context;
    spmx_change change = {.type = {.dtype = SPMX_F64}, .from.partial = spmx_mesh_axes(mesh)};
    union {
        double real;
        uint64_t bits;
    } mine = {1.0 / (1 + mesh->rank)}, sum = {0};
    spmx_block from = {.dtype = SPMX_F64, .count = 1, .values = &mine},
               to = {.dtype = SPMX_F64, .count = 1, .values = &sum};
    spmx_pool pool = {0};
    spmx_status status = run_hops(mesh, &change, &from, &to, &pool);
    spmx_pool_release(&pool);
    SPMX_TRY(status);
    EXPECT(fabs(sum.real - log(mesh->size) - 0.5772) < 0.01);
    return spmx_check_same(mesh, sum.bits, "the sum");
}

static void replicas_get_the_same_bits(void **state) {
    (void)state;
    assert_ok(spmx_mesh_simulate(257, sum_fractions, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(collectives_are_right_on_any_number_of_ranks),
        cmocka_unit_test(replicas_get_the_same_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
