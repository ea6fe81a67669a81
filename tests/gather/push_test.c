/* The quick planner of pushed leaves against the general one. */
#include "kernels/variants.h"
#include "mesh/halo/push.h"
#include "spmx/spmx.h"
#include "tests/support/test.h"

enum { MOST_PARTS = 5, MOST_BAGS = 40, LONGEST = 60, PART_ROWS = 5000 };

typedef struct trial {
    int64_t start[MOST_BAGS + 1], wide[MOST_BAGS * LONGEST], bounds[MOST_PARTS + 1];
    int32_t narrow[MOST_BAGS * LONGEST];
    int ranks[MOST_PARTS], offset;
    spmx_owners owners;
    spmx_bags bags;
    spmx_halo_options options;
} trial;

/* Ids are multiples of `step`. Parts may be empty, and their ranks descend. */
static void draw(trial *t, uint64_t seed, int64_t step) {
    int parts = 2 + (int)random_below(&seed, MOST_PARTS - 1);
    *t = (trial){
        .owners = {
            .parts = parts, .bounds = t->bounds, .ranks = t->ranks, .copies = 1, .offsets = &t->offset}};
    for (int part = 0; part < parts; part++) {
        t->bounds[part + 1] = t->bounds[part] + (part < 2 || random_below(&seed, 3) ? PART_ROWS : 0);
        t->ranks[part] = parts - 1 - part;
    }
    t->owners.own = (int)random_below(&seed, parts);
    bool narrow = random_below(&seed, 2), weighted = random_below(&seed, 2);
    t->bags = (spmx_bags){MOST_BAGS - random_below(&seed, 20), t->start, narrow ? (void *)t->narrow : t->wide,
                          narrow ? SPMX_I32 : SPMX_I64};
    t->options = (spmx_halo_options){
        .pulled_bytes = 256, .pushed_bytes = 256, .weight_bytes = 4 * weighted, .weighted = weighted};
    for (int64_t bag = 0, i = 0; bag < t->bags.count; t->start[++bag] = i)
        for (int64_t left = random_below(&seed, 5) ? random_below(&seed, LONGEST) : 0; left > 0;
             left--, i++) {
            int64_t id = random_below(&seed, t->bounds[parts]) / step * step;
            t->narrow[i] = (int32_t)(t->wide[i] = random_below(&seed, 9) ? id : SPMX_PADDING);
        }
}

static spmx_status plan(spmx_leaves *leaves, trial *t, int strategy, spmx_scratch *scratch) {
    t->options.strategy = (int16_t)strategy;
    scratch->used = 0;
    return spmx_leaves_plan(leaves, &t->bags, &t->owners, &t->options, &spmx_kernels_portable, scratch);
}

static void assert_same_manifest(const spmx_manifest *a, const spmx_manifest *b) {
    assert_int_equal(a->count, b->count);
    for (int p = 0; p < a->count; p++) {
        assert_int_equal(a->parcels[p].peer, b->parcels[p].peer);
        assert_int_equal(a->parcels[p].first, b->parcels[p].first);
        assert_int_equal(a->parcels[p].count, b->parcels[p].count);
    }
}

static void assert_same_links(const spmx_halo_links *a, const spmx_halo_links *b) {
    assert_int_equal(a->count, b->count);
    for (int i = 0; i < a->count; i++) {
        const spmx_halo_link *x = &a->items[i], *y = &b->items[i];
        assert_true(x->peer == y->peer && x->pulled == y->pulled && x->pushed == y->pushed &&
                    x->terms == y->terms);
        assert_true(x->first == y->first && x->first_pushed == y->first_pushed &&
                    x->first_term == y->first_term);
    }
}

/* A segment's terms may come in another order. */
static void assert_same_segments(const spmx_segments *a, const spmx_segments *b) {
    assert_int_equal(a->count, b->count);
    assert_int_equal(a->first_weight, b->first_weight);
    for (int64_t s = 0; s < a->count; s++) {
        assert_int_equal(a->start[s + 1], b->start[s + 1]);
        assert_int_equal(a->target ? a->target[s] : s, b->target ? b->target[s] : s);
        int64_t difference = 0;
        for (int64_t i = a->start[s]; i < a->start[s + 1]; i++)
            difference += (int64_t)a->source[i] * a->source[i] - (int64_t)b->source[i] * b->source[i];
        assert_int_equal(difference, 0);
    }
}

static void both_planners_push_alike(void **state) {
    (void)state;
    static trial t;
    spmx_scratch scratch = {0};
    for (uint64_t seed = 0; seed < 200; seed++) {
        spmx_leaves quick = {0}, general = {0};
        bool planned = false;
        draw(&t, seed, 1);
        assert_ok(spmx_leaves_try_pushing(&quick, &t.bags, &t.owners, &t.options, &scratch, &planned));
        assert_true(planned);
        assert_ok(plan(&general, &t, SPMX_EXCHANGE_PUSH, &scratch));
        assert_same_manifest(&quick.requests.manifest, &general.requests.manifest);
        assert_same_links(&quick.links, &general.links);
        assert_memory_equal(quick.requests.bytes.data, general.requests.bytes.data,
                            general.requests.manifest.end);
        assert_same_segments(&quick.local, &general.local);
        assert_same_segments(&quick.remote, &general.remote);
        assert_memory_equal(quick.local.source, general.local.source, general.local.terms * sizeof(uint32_t));
        assert_int_equal(quick.weight_count, general.weight_count);
        assert_int_equal(quick.weight_places != NULL, t.options.weighted);
        if (quick.weight_places)
            assert_memory_equal(quick.weight_places, general.weight_places,
                                general.weight_count * sizeof *general.weight_places);
        spmx_leaves_release(&quick);
        spmx_leaves_release(&general);
    }
    spmx_scratch_release(&scratch);
}

static void few_distinct_ids_are_still_pulled_and_a_wrong_one_is_named(void **state) {
    (void)state;
    static trial t;
    spmx_scratch scratch = {0};
    spmx_leaves leaves = {0};
    for (uint64_t seed = 0; seed < 20; seed++) {
        draw(&t, seed, PART_ROWS / 4);
        assert_ok(plan(&leaves, &t, SPMX_EXCHANGE_AUTO, &scratch));
        assert_in_range(leaves.ghosts, 1, 4 * (t.owners.parts - 1));
        draw(&t, seed, 1);
        t.wide[70] = t.narrow[70] = seed % 2 ? -2 : (int32_t)t.bounds[t.owners.parts];
        assert_fails(plan(&leaves, &t, SPMX_EXCHANGE_AUTO, &scratch), "is outside the table");
    }
    spmx_leaves_release(&leaves);
    spmx_scratch_release(&scratch);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_planners_push_alike),
        cmocka_unit_test(few_distinct_ids_are_still_pulled_and_a_wrong_one_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
