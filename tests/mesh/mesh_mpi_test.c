/* Layouts, moves and assembly, against tensors whose every element is a known function of its place. */
#include "mesh/assemble.h"
#include "mesh/scatter.h"
#include "tests/support/ranks.h"

static const char letters[] = "abcdefghijklmnopqrstuvwxyz";

static spmx_type random_type(uint64_t *seed, bool sparse) {
    static const spmx_dtype dtypes[] = {SPMX_F32, SPMX_I64, SPMX_F16, SPMX_U8, SPMX_STR};
    spmx_type type = {.dtype = dtypes[random_below(seed, 5)], .sparse = sparse};
    type.rank = (int)(sparse ? 2 + random_below(seed, 3) : random_below(seed, 5));
    for (int d = 0; d < type.rank; d++)
        type.shape[d] = random_below(seed, 8);
    return type;
}

static bool is_stored(const spmx_type *type, int64_t place) {
    uint64_t seed = (uint64_t)place;
    return !type->sparse || random_below(&seed, 3) == 0;
}

/* Every rank brings some of the entries, last first. */
static spmx_tensor *make(const spmx_type *type, const spmx_layout *layout, spmx_pool *pool) {
    spmx_box whole = spmx_whole_box(type);
    spmx_entries entries = {.dtype = type->dtype, .rank = type->rank};
    int64_t total = spmx_box_count(&whole);
    assert_ok(SPMX_POOL_NEW(pool, entries.coords, total * type->rank));
    assert_ok(spmx_pool_take(pool, &entries.values, total, spmx_dtype_size(type->dtype)));
    for (int64_t place = total - 1; place >= 0; place--) {
        if (!is_stored(type, place) || place * 7 % 11 % world->size != world->rank)
            continue;
        int64_t rest = place;
        for (int d = type->rank - 1; d >= 0; rest /= type->shape[d--])
            entries.coords[entries.count * type->rank + d] = rest % type->shape[d];
        if (type->dtype == SPMX_STR)
            ((spmx_string *)entries.values)[entries.count++] = (spmx_string){letters + place % 13, place % 5};
        else
            spmx_store_integer(type->dtype, entries.values, entries.count++, place % 251);
    }
    spmx_tensor *tensor = NULL;
    assert_ok(spmx_tensor_assemble(world, type, layout, &entries, SPMX_REPEATS_BY_DTYPE, &tensor));
    return tensor;
}

static void check(const spmx_tensor *tensor, int64_t times) {
    const spmx_type *type = &tensor->type;
    spmx_box whole = spmx_whole_box(type), box = spmx_block_box(&tensor->block), at = box;
    spmx_scratch scratch = {0};
    spmx_entries held;
    assert_ok(spmx_block_entries(&tensor->block, &scratch, &held));
    int64_t e = 0;
    for (int64_t i = 0; i < spmx_box_count(&box); i++, spmx_box_next(&box, at.offset)) {
        int64_t place = spmx_box_index(&whole, at.offset);
        if (!is_stored(type, place))
            continue;
        assert_true(e < held.count);
        assert_int_equal(spmx_box_index(&whole, held.coords + e * type->rank), place);
        if (type->dtype == SPMX_STR) {
            assert_int_equal(((spmx_string *)held.values)[e].size, place % 5);
            assert_memory_equal(((spmx_string *)held.values)[e].bytes, letters + place % 13, place % 5);
        } else {
            assert_int_equal((int64_t)spmx_load_real(type->dtype, held.values, e), place % 251 * times);
        }
        e++;
    }
    assert_int_equal(e, held.count);
    spmx_scratch_release(&scratch);
}

static void any_layout_turns_into_any_other(void **state) {
    (void)state;
    for (uint64_t trial = 0; trial < 150; trial++) {
        uint64_t seed = trial;
        spmx_pool pool = {0};
        random_mesh(&seed, world);
        world->largest_message = trial % 3 ? 1 << 30 : 24;
        spmx_type type = random_type(&seed, trial % 2);
        spmx_layout from = random_layout(&seed, world, &type, &pool),
                    to = random_layout(&seed, world, &type, &pool);
        /* Making a tensor partial only relabels it: its replicas become terms of a sum. */
        bool partial = spmx_dtype_computes(type.dtype) && random_below(&seed, 2);
        spmx_tensor *tensor = make(&type, trial % 5 ? &from : NULL, &pool), *moved = NULL;
        check(tensor, 1);
        tensor->layout.partial = partial ? spmx_mesh_axes(world) & ~spmx_layout_axes(&tensor->layout) : 0;
        assert_ok(spmx_tensor_move(tensor, &to, &moved));
        assert_true(spmx_layout_equal(world, &type, &moved->layout, &to));
        check(moved, spmx_mesh_span(world, tensor->layout.partial));
        spmx_tensor_release(tensor);
        spmx_tensor_release(moved);
        spmx_pool_release(&pool);
    }
}

static void few_entries_need_no_array_as_long_as_the_mesh(void **state) {
    (void)state;
    spmx_mesh mesh = {.size = 1 << 20};
    spmx_type type = {SPMX_F32, true, 2, {1 << 20, 9}};
    int64_t coords[] = {1 << 19, 1, 2, 8, 3, 0};
    spmx_entries entries = {SPMX_F32, 2, 3, coords, (float[]){1, 2, 3}};
    spmx_layout layout;
    spmx_peer_bytes outbox = {0};
    spmx_scratch scratch = {0};
    assert_ok(spmx_mesh_shape(&mesh, "y=2,x=*"));
    assert_ok(spmx_layout_parse(&mesh, "x,_", 2, &layout));
    int64_t before = spmx_memory_in_use();
    assert_ok(spmx_entries_post(&mesh, &type, &layout, 0, &entries, &outbox, &scratch));
    assert_in_range(spmx_memory_in_use() - before, 0, 1 << 16);
    static const spmx_parcel wanted[] = {
        {1, 0, 24}, {1 << 18, 24, 12}, {1 + (1 << 19), 0, 24}, {3 << 18, 24, 12}};
    assert_int_equal(outbox.manifest.count, 4);
    for (int p = 0; p < 4; p++) {
        assert_int_equal(outbox.manifest.parcels[p].peer, wanted[p].peer);
        assert_int_equal(outbox.manifest.parcels[p].first, wanted[p].first);
        assert_int_equal(outbox.manifest.parcels[p].count, wanted[p].count);
    }
    spmx_peer_bytes_release(&outbox);
    spmx_scratch_release(&scratch);
}

static void entries_are_balanced_without_a_layout(void **state) {
    (void)state;
    enum { ROWS = 1000, EACH = 6000 };
    static int64_t coords[EACH][2];
    static float values[EACH];
    uint64_t seed = (uint64_t)world->rank;
    for (int e = 0; e < EACH; e++) {
        coords[e][0] = random_below(&seed, 1 + random_below(&seed, ROWS));
        coords[e][1] = random_below(&seed, INT64_C(1) << 40);
    }
    spmx_type type = {SPMX_F32, true, 2, {INT64_C(1) << 40, INT64_C(1) << 40}};
    spmx_entries entries = {SPMX_F32, 2, EACH, coords[0], values};
    spmx_tensor *tensor = NULL;
    assert_ok(spmx_tensor_assemble(world, &type, NULL, &entries, SPMX_REPEATS_BY_DTYPE, &tensor));
    assert_in_range(tensor->block.count, EACH * 0.85, EACH * 1.05);
    spmx_tensor_release(tensor);
}

static spmx_status fail_on_last_rank(int stage) {
    for (int i = 0; i < 3; i++) {
        int64_t one = 1;
        if (i == stage && world->rank == world->size - 1)
            return spmx_fail(SPMX_IO_ERROR, "stage %d", stage);
        SPMX_TRY(spmx_fail_at(spmx_reduce(world, &one, 1, SPMX_REDUCE_SUM), "not the place"));
    }
    return SPMX_OK;
}

static void a_failure_on_one_rank_reaches_all(void **state) {
    (void)state;
    assert_int_equal(spmx_conclude(world, spmx_fail_at(fail_on_last_rank(1), "place")), SPMX_IO_ERROR);
    assert_string_equal(spmx_error_message(), "place: stage 1");
    assert_ok(spmx_conclude(world, fail_on_last_rank(3)));
    assert_fails(spmx_conclude(world, spmx_check_memory(world, 1e30)), "not enough memory");
}

static void meshes_and_layouts_are_checked(void **state) {
    (void)state;
    spmx_mesh mesh = {.size = 12};
    spmx_layout layout;
    assert_fails(spmx_mesh_shape(&mesh, "x=5,y=*"), "multiple of 5");
    assert_fails(spmx_mesh_shape(&mesh, "x=*,y=*"), "only one");
    assert_fails(spmx_mesh_shape(&mesh, "x=3,x=4"), "twice");
    assert_fails(spmx_mesh_shape(&mesh, "x=12,"), "NAME=SIZE");
    assert_ok(spmx_mesh_shape(&mesh, "a=2, one = 1, b=*"));
    assert_fails(spmx_layout_parse(&mesh, "a,a", 2, &layout), "twice");
    assert_fails(spmx_layout_parse(&mesh, "a,c", 2, &layout), "no axis 'c'");
    assert_fails(spmx_layout_parse(&mesh, "a", 2, &layout), "rank 2");
    assert_ok(spmx_layout_parse(&mesh, "_, b.one.a", 2, &layout));
    spmx_box box = spmx_layout_box(&mesh, &(spmx_type){.rank = 2, .shape = {5, 24}}, &layout, 7);
    assert_int_equal(box.extent[0], 5);
    assert_int_equal(box.offset[1], 6); /* rank 7 is a=1, b=1: part 3 of 12 */
    assert_int_equal(box.extent[1], 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_layout_turns_into_any_other),
        cmocka_unit_test(few_entries_need_no_array_as_long_as_the_mesh),
        cmocka_unit_test(entries_are_balanced_without_a_layout),
        cmocka_unit_test(a_failure_on_one_rank_reaches_all),
        cmocka_unit_test(meshes_and_layouts_are_checked),
    };
    return run_on_ranks(tests);
}
