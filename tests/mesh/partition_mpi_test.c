/* Orders are permutations that do not change from run to run, balance the ranks and cut few edges, whether
 * the graph is partitioned whole or contracted first. */
#include "mesh/assemble.h"
#include "mesh/partition/vertex_halo.h"
#include "runtime/reordering.h"
#include "tests/support/program.h"

enum { SIDE = 60, ROWS = SIDE * SIDE, SHUFFLE = 1009, ROW_BYTES = 256 };

/* The links to the next point in each direction of a grid whose points are shuffled. Without `square`, only
 * every other column is there, and stands for its neighbour too. */
static spmx_tensor *shuffled_grid(spmx_mesh *mesh, bool square) {
    static int64_t coords[3 * ROWS][2];
    static float values[3 * ROWS];
    spmx_type type = {SPMX_F32, true, 2, {ROWS, square ? ROWS : ROWS / 2}};
    spmx_entries entries = {.dtype = SPMX_F32, .rank = 2, .coords = *coords, .values = values};
    spmx_layout layout = spmx_layout_along(mesh, 0);
    spmx_tensor *matrix = NULL;
    for (int64_t v = 0; v < ROWS && mesh->rank == 0; v++) {
        const int64_t linked[] = {v, v % SIDE < SIDE - 1 ? v + 1 : v, v + SIDE < ROWS ? v + SIDE : v};
        for (int i = 0; i < 3; i++) {
            coords[entries.count][0] = v * SHUFFLE % ROWS;
            coords[entries.count++][1] = (square ? linked[i] : linked[i] / 2) * SHUFFLE % type.shape[1];
        }
    }
    assert_ok(spmx_tensor_assemble(mesh, &type, &layout, &entries, SPMX_REPEATS_ADD, &matrix));
    return matrix;
}

static void check_order(const spmx_order *order, const spmx_order *again) {
    const spmx_block *own = &order->outer_ids->block;
    int64_t size = order->outer_ids->type.shape[0];
    spmx_tensor *inverse = NULL;
    assert_ok(spmx_tensor_move(order->inner_ids, &(spmx_layout){0}, &inverse));
    for (int64_t i = 0; i < own->count; i++) {
        int64_t outer = ((const int64_t *)own->values)[i];
        assert_in_range(outer, 0, size - 1);
        assert_int_equal(((const int64_t *)inverse->block.values)[outer], own->offset[0] + i);
    }
    assert_true(own->count * order->outer_ids->mesh->size <= size * 5 / 4);
    assert_int_equal(again->outer_ids->block.count, own->count);
    assert_memory_equal(again->outer_ids->block.values, own->values, (size_t)own->count * sizeof(int64_t));
    spmx_tensor_release(inverse);
}

static void check_grid(bool square, int64_t whole_graph) {
    spmx_context *context = context_on_mesh("x=*");
    spmx_tensor *matrix = shuffled_grid(context->mesh, square), *reordered = NULL;
    spmx_ordering orders[2];
    spmx_product_cost before, after;
    for (int i = 0; i < 2; i++)
        assert_ok(spmx_order_matrix(matrix, square, whole_graph, context->kernels, &orders[i]));
    assert_int_equal(orders->of[0] == orders->of[1], square);
    assert_ok(spmx_tensor_reorder(context->mesh, matrix, orders, NULL, &reordered));
    assert_ok(spmx_measure_product(matrix, ROW_BYTES, &before));
    assert_ok(spmx_measure_product(reordered, ROW_BYTES, &after));
    assert_int_equal(after.entries, before.entries);
    assert_true(after.ghost_rows <= before.ghost_rows / 5);
    assert_true(reordered->block.count * context->mesh->size <= after.entries * 6 / 5);
    for (int d = 0; d < 2; d++) {
        check_order(orders[0].of[d], orders[1].of[d]);
        spmx_order_release(orders[0].of[d]);
        spmx_order_release(orders[1].of[d]);
    }
    spmx_tensor_release(reordered);
    spmx_tensor_release(matrix);
    spmx_context_destroy(context);
}

static void whole_graphs(void **state) {
    (void)state;
    check_grid(true, SPMX_WHOLE_GRAPH);
    check_grid(false, SPMX_WHOLE_GRAPH);
}

static void contracted_graphs(void **state) {
    (void)state;
    check_grid(true, ROWS / 2);
    check_grid(false, ROWS / 2);
}

static void every_rank_adds_to_every_vertex(void **state) {
    (void)state;
    spmx_context *context = context_on_mesh("x=*");
    const spmx_vertices like = {.mesh = context->mesh, .kernels = context->kernels};
    const spmx_vertices vertices = spmx_other_vertices(&like, SIDE, NULL);
    const int64_t ranks = context->mesh->size;
    int64_t ids[SIDE], named[SIDE], owned[SIDE];
    spmx_vertex_halo halo = {0};
    for (int64_t v = 0; v < SIDE; v++) {
        ids[v] = v;
        named[v] = v * (context->mesh->rank + 1);
    }
    assert_ok(spmx_vertex_halo_plan(&halo, &vertices, ids, SIDE));
    assert_ok(spmx_vertex_sum(&halo, named, owned));
    for (int64_t v = 0; v < vertices.count; v++)
        assert_int_equal(owned[v], (vertices.first + v) * ranks * (ranks + 1) / 2);
    spmx_vertex_halo_release(&halo);
    spmx_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(whole_graphs), cmocka_unit_test(contracted_graphs),
                                       cmocka_unit_test(every_rank_adds_to_every_vertex)};
    return run_on_ranks(tests);
}
