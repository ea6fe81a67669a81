#include "tests/runtime/library.h"

static void assert_gathers_to(const spmx_tensor *tensor, int64_t salt, double factor) {
    const spmx_type *type = spmx_tensor_type(tensor);
    int64_t on_last[] = {is_last_rank() ? type->shape[0] : 0, type->shape[1]};
    const spmx_tensor_options *places[] = {OPTIONS(tensor, .layout = "_,_"),
                                           OPTIONS(tensor, .extent = on_last)};
    for (int p = 0; p < 2; p++) {
        spmx_tensor *whole = NULL;
        assert_ok(spmx_tensor_copy(tensor, places[p], &whole));
        assert_int_equal(spmx_tensor_block(whole)->extent[0], p ? on_last[0] : type->shape[0]);
        assert_elements(whole, factor * known(type, salt, i, j));
        spmx_tensor_release(whole);
    }
}

/* Rank r holds r rows. */
static int64_t rows_before(int rank) {
    return (int64_t)rank * (rank - 1) / 2;
}

void dense_blocks_may_be_uneven_or_empty(void **state) {
    (void)state;
    int64_t rows = world->rank, total = rows_before(world->size), first = rows_before(world->rank);
    double values[64];
    for (int wrap = 0; wrap < 2; wrap++) {
        spmx_tensor *tensor = NULL;
        for (int64_t e = 0; e < 3 * rows; e++)
            values[e] = known(MATRIX(total, 3), 5, first + e / 3, e % 3);
        assert_ok(spmx_tensor_from_dense(context, MATRIX(total, 3), 3 * rows, rows ? values : NULL,
                                         OPTIONS(tensor, .extent = (int64_t[]){rows, 3}, .wrap = wrap),
                                         &tensor));
        const spmx_block *block = spmx_tensor_block(tensor);
        assert_int_equal(block->offset[0], first);
        assert_int_equal(block->extent[0], rows);
        assert_int_equal(block->values == values, wrap && rows);
        assert_gathers_to(tensor, 5, 1);
        spmx_tensor_release(tensor);
    }
}

void entries_come_from_any_rank(void **state) {
    (void)state;
    static const char *const layouts[] = {NULL, "x,y", "y,x", "x.y,_", "_,y.x", "_,_", "y,_"};
    reopen_context((spmx_context_options){.mesh = world->size % 2 ? "x=*,y=1" : "x=2,y=*"});
    for (int l = 0; l < 14; l++) {
        spmx_tensor *tensor = known_matrix(l % 2 ? SPARSE(2 + l, 7) : MATRIX(2 + l, 7), l, layouts[l / 2]);
        assert_gathers_to(tensor, l, 1);
        spmx_tensor_release(tensor);
    }
    spmx_tensor *repeated = NULL;
    assert_ok(spmx_tensor_from_coo(context, SPARSE(3, 3), 2, (int64_t[]){2, 1, 2, 1}, (double[]){1, 0.5},
                                   NULL, &repeated));
    assert_elements(repeated, i == 2 && j == 1 ? 1.5 * world->size : 0);
    spmx_tensor_release(repeated);
}

void csr_rows_stay_where_they_are(void **state) {
    (void)state;
    int64_t rows = world->rank + 1, first = rows_before(world->rank + 1), row_start[16] = {0}, columns[256];
    const spmx_type *type = SPARSE(rows_before(world->size + 1), 9);
    double values[256];
    for (int repeats = 1; repeats <= 2; repeats++) { /* sorted; and then backwards, each entry twice */
        int64_t count = 0;
        for (int64_t r = 0; r < rows; row_start[++r] = count)
            for (int64_t c = 0; c < 9 * repeats; c++) {
                columns[count] = repeats == 1 ? c : 8 - c % 9;
                values[count] = known(type, 1, first + r, columns[count]);
                count += values[count] != 0;
            }
        spmx_tensor *tensor = NULL;
        assert_ok(
            spmx_tensor_from_csr(context, type, rows, row_start, count, columns, values, NULL, &tensor));
        assert_int_equal(spmx_tensor_block(tensor)->offset[0], first);
        assert_int_equal(spmx_tensor_block(tensor)->count, count / repeats);
        assert_gathers_to(tensor, 1, repeats);
        spmx_tensor_release(tensor);
    }
}

/* The last rank brings the two rows given, and the others sound ones. */
static spmx_status try_csr(int64_t rows, const int64_t *row_start, const int64_t *columns) {
    spmx_tensor *tensor = NULL;
    bool last = is_last_rank();
    spmx_status status =
        spmx_tensor_from_csr(context, SPARSE(2 * (int64_t)world->size, 4), last ? rows : 2,
                             last ? row_start : (int64_t[]){0, 1, 2}, 2, last ? columns : (int64_t[]){0, 3},
                             (double[]){1, 2}, NULL, &tensor);
    assert_null(tensor);
    return status;
}

void malformed_arrays_fail_on_every_rank(void **state) {
    (void)state;
    const int64_t row_start[] = {0, 1, 2}, columns[] = {0, 3}, none[] = {0, 0, 0, 0};
    assert_fails(try_csr(2, (int64_t[]){1, 2, 3}, columns), "row_start runs from 1 to 3");
    assert_fails(try_csr(2, (int64_t[]){0, 5, 2}, columns), "row_start goes down");
    assert_fails(try_csr(2, row_start, (int64_t[]){0, 4}), "column 4");
    assert_fails(try_csr(2, row_start, (int64_t[]){-1, 0}), "column -1");
    assert_fails(try_csr(2, NULL, columns), "NULL");
    assert_fails(try_csr(1, row_start, columns), "add up to");
    assert_fails(try_csr(-1, row_start, columns), "claims -1");

    spmx_tensor *t = NULL;
    int last = is_last_rank();
    double values[] = {last, 2};
    const spmx_tensor_options *replicated = OPTIONS(tensor, .layout = "_,_");
    assert_fails(spmx_tensor_from_coo(context, SPARSE(3, 3), last, columns, values, NULL, &t), "[0, 3]");
    assert_fails(spmx_tensor_from_coo(context, SPARSE(3, 3), -last, none, values, NULL, &t), "count is -1");
    assert_fails(spmx_tensor_from_coo(context, SPARSE(3, 3), last, NULL, values, NULL, &t), "NULL");
    assert_fails(spmx_tensor_from_coo(context, &(spmx_type){SPMX_I64, true, 2, {3, 3}}, last ? 2 : 0, none,
                                      columns, NULL, &t),
                 "[0, 0]");
    assert_fails(spmx_tensor_from_dense(context, MATRIX(1, 2), 2 - last, values, replicated, &t), "1 values");
    assert_fails(spmx_tensor_from_dense(context, MATRIX(1, 2), 2, last ? NULL : values, replicated, &t),
                 "NULL");
    assert_fails(spmx_tensor_from_dense(context, MATRIX(-last, 2), 0, NULL, NULL, &t), "-1");
    assert_fails(spmx_tensor_from_dense(context, last ? NULL : MATRIX(0, 2), 0, NULL, NULL, &t), "type");
    if (world->size > 1) {
        assert_fails(spmx_tensor_from_dense(context, MATRIX(1, 2), 2, values, replicated, &t),
                     "different values");
        assert_fails(spmx_tensor_from_dense(context, MATRIX(0, 2 + last), 0, NULL, NULL, &t),
                     "differs between ranks");
    }
    assert_null(t);
}

void tensors_are_saved_and_loaded(void **state) {
    (void)state;
    spmx_tensor *dense = known_matrix(MATRIX(2, 5), 1, NULL), *sparse = known_matrix(SPARSE(7, 6), 2, "_,x");
    spmx_tensor *loaded = NULL;
    spmx_target targets[] = {
        {dense, "a.safetensors", "weights"}, {sparse, "b.mtx", NULL}, {dense, "absent/c.npy", NULL}};
    assert_fails(spmx_tensor_save(context, targets, 3), "absent/c.npy");
    assert_int_equal(count_files("."), 0);
    assert_ok(spmx_tensor_save(context, targets, 2));

    assert_ok(spmx_tensor_load(context, "a.safetensors:weights", NULL, NULL, &loaded));
    assert_gathers_to(loaded, 1, 1);
    spmx_tensor_release(loaded);
    assert_ok(spmx_tensor_load(context, "b.mtx", SPARSE(-1, 6), OPTIONS(tensor, .layout = "_,x"), &loaded));
    assert_layout(loaded, "_,x");
    assert_gathers_to(loaded, 2, 1);
    spmx_tensor_release(loaded);
    assert_fails(spmx_tensor_load(context, "b.mtx", SPARSE(8, 6), NULL, &loaded), "b.mtx");
    assert_fails(spmx_tensor_load(context, "fill:1", MATRIX(-1, 6), NULL, &loaded), "no size of its own");
    assert_int_equal(spmx_tensor_load(context, "absent.npy", NULL, NULL, &loaded), SPMX_NOT_FOUND);
    assert_null(loaded);
    spmx_tensor_release(dense);
    spmx_tensor_release(sparse);
}
