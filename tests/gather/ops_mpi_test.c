/* Products, bags, lookups and scatter_add on random meshes, layouts and strategies, against loops over whole
 * arrays. */
#include "mesh/assemble.h"
#include "runtime/context.h"
#include "tests/support/ranks.h"

#include <math.h>
#include <stdio.h>

enum { TRIALS = 60, MOST_ELEMENTS = 1 << 13, MOST_OPERANDS = 3 };

/* A whole tensor; NaN stands for an absent entry. */
typedef struct array {
    spmx_type type;
    double at[MOST_ELEMENTS];
} array;

static uint64_t seed;
static array operands[MOST_OPERANDS], expected;

static int64_t count_of(const spmx_type *type) {
    return spmx_product(type->shape, type->rank);
}

static int64_t some(int64_t most) {
    return random_below(&seed, 12) ? 1 + random_below(&seed, most) : 0;
}

/* Real numbers, or with a `rows` above 0 the ids of such a table. */
static array *fill(int operand, spmx_type type, int64_t rows) {
    array *a = &operands[operand];
    int64_t one_in = 1 + random_below(&seed, 6);
    a->type = type;
    for (int64_t i = 0; i < count_of(&type); i++)
        a->at[i] = type.sparse && random_below(&seed, one_in) ? NAN
                   : spmx_dtype_is_float(type.dtype)          ? random_real(&seed)
                                                              : (double)(random_below(&seed, rows + 1) - 1);
    return a;
}

static spmx_tensor *distribute(spmx_mesh *mesh, const array *a, spmx_pool *pool) {
    spmx_layout layout = random_layout(&seed, mesh, &a->type, pool);
    spmx_entries entries = {.dtype = a->type.dtype, .rank = a->type.rank};
    spmx_box whole = spmx_whole_box(&a->type), at = whole;
    assert_ok(SPMX_POOL_NEW(pool, entries.coords, count_of(&a->type) * entries.rank));
    assert_ok(spmx_pool_take(pool, &entries.values, count_of(&a->type), sizeof(double)));
    for (int64_t i = 0; i < count_of(&a->type) && mesh->rank == 0; i++, spmx_box_next(&whole, at.offset)) {
        if (isnan(a->at[i]))
            continue;
        memcpy(entries.coords + entries.count * entries.rank, at.offset,
               (size_t)entries.rank * sizeof(int64_t));
        if (spmx_dtype_is_float(entries.dtype))
            spmx_store_real(entries.dtype, entries.values, entries.count++, a->at[i]);
        else
            spmx_store_integer(entries.dtype, entries.values, entries.count++, (int64_t)a->at[i]);
    }
    spmx_tensor *tensor = NULL;
    assert_ok(spmx_tensor_assemble(mesh, &a->type, &layout, &entries, SPMX_REPEATS_BY_DTYPE, &tensor));
    return tensor;
}

/* Ranks that hold the same block must also hold the same bits. */
static void compare(spmx_context *context, const spmx_tensor *result, const char *program) {
    spmx_tensor *whole = NULL;
    spmx_scratch scratch = {0};
    spmx_entries got;
    assert_true(spmx_same_type(&result->type, &expected.type));
    assert_ok(spmx_tensor_move((spmx_tensor *)result, &(spmx_layout){0}, &whole));
    assert_ok(spmx_context_compare(context, whole->block.values, (size_t)whole->block.count * sizeof(double),
                                   program));
    assert_ok(spmx_block_entries(&whole->block, &scratch, &got));
    spmx_box box = spmx_whole_box(&expected.type);
    int64_t present = 0;
    for (int64_t i = 0; i < count_of(&expected.type); i++)
        present += !isnan(expected.at[i]);
    assert_int_equal(got.count, present);
    for (int64_t i = 0; i < got.count; i++) {
        double wanted = expected.at[spmx_box_index(&box, got.coords + i * got.rank)];
        if (!(fabs(((double *)got.values)[i] - wanted) <= 1e-9 * (1 + fabs(wanted))))
            fail_msg("%selement %d is %g, not %g", program, (int)i, ((double *)got.values)[i], wanted);
    }
    spmx_scratch_release(&scratch);
    spmx_tensor_release(whole);
}

/* Runs `y = EXPRESSION` twice, on operands named a, b and c. */
static void check(int count, const char *expression) {
    static const char *const names[] = {"a", "b", "c"};
    spmx_context *context = NULL;
    spmx_pool pool = {0};
    spmx_binding bindings[MOST_OPERANDS + 1] = {{.name = "y"}};
    char program[1024];
    int length = 0;
    random_mesh(&seed, world);
    spmx_label mesh = spmx_mesh_text(world);
    assert_ok(spmx_context_create(
        MPI_COMM_WORLD, &(spmx_context_options){sizeof(spmx_context_options), mesh.text, .threads = 1},
        &context));
    for (int i = 0; i < count; i++) {
        bindings[i + 1] = (spmx_binding){names[i], .tensor = distribute(context->mesh, &operands[i], &pool)};
        length += sprintf(program + length, "%s %s: %s\n", random_below(&seed, 2) ? "const" : "input",
                          names[i], spmx_type_text(&operands[i].type).text);
    }
    length += sprintf(program + length, "y = %s\noutput y\n", expression);
    spmx_layout layout = random_layout(&seed, world, &expected.type, &pool);
    spmx_label wanted = spmx_layout_text(world, &layout, expected.type.rank);
    bindings[0].layout = random_below(&seed, 2) ? wanted.text : NULL;
    spmx_compile_options options = {sizeof options, bindings, count + 1, .no_densify = true,
                                    .exchange = (spmx_exchange_strategy)random_below(&seed, 5)};
    spmx_graph *graph = NULL;
    spmx_function *function = NULL;
    spmx_instance *instance = NULL;
    const spmx_tensor *result = NULL;
    assert_ok(spmx_graph_parse(program, (size_t)length, NULL, &graph));
    assert_ok(spmx_compile(context, graph, &options, &function));
    assert_ok(spmx_instance_create(function, NULL, &instance));
    for (int run = 0; run < 2; run++)
        assert_ok(spmx_instance_run(instance));
    assert_ok(spmx_instance_result(instance, 0, &result));
    compare(context, result, program);
    spmx_instance_destroy(instance);
    spmx_function_destroy(function);
    spmx_graph_destroy(graph);
    for (int i = 0; i < count; i++)
        spmx_tensor_release(bindings[i + 1].tensor);
    spmx_pool_release(&pool);
    spmx_context_destroy(context);
}

/* A factor with some of the expected batch dimensions, which it widens. */
static void fill_factor(int operand, bool sparse, int64_t rows, int64_t columns, bool transposed, int rank) {
    spmx_type type = {SPMX_F64, sparse, rank, {0}};
    for (int d = 0; d < rank - 2; d++)
        type.shape[d] = random_below(&seed, 3) ? expected.type.shape[d + expected.type.rank - rank] : 1;
    type.shape[rank - 2] = transposed ? columns : rows;
    type.shape[rank - 1] = transposed ? rows : columns;
    fill(operand, type, 0);
}

static double factor_at(const array *a, const int64_t *batch, int64_t row, int64_t column, bool transposed) {
    int rank = a->type.rank;
    int64_t place = 0;
    for (int d = 0; d < rank - 2; d++)
        place = place * a->type.shape[d] + (a->type.shape[d] == 1 ? 0 : batch[d + expected.type.rank - rank]);
    place = (place * a->type.shape[rank - 2] + (transposed ? column : row)) * a->type.shape[rank - 1];
    double value = a->at[place + (transposed ? row : column)];
    return isnan(value) ? 0 : value;
}

/* Operand `sparse_side` is sparse, if there is one. Returns the text of the product. */
static spmx_label expect_product(int sparse_side) {
    int rank = random_below(&seed, 2) ? 2 : 3 + (int)random_below(&seed, 2),
        longer = (int)random_below(&seed, 2);
    int64_t most = rank == 2 ? 40 : 9, m = some(most), k = some(most),
            n = random_below(&seed, 4) ? some(most) : m;
    bool transposed[2] = {random_below(&seed, 2), random_below(&seed, 2)};
    spmx_type *type = &expected.type;
    *type = (spmx_type){SPMX_F64, false, rank, {some(4), some(4)}};
    for (int side = 0; side < 2; side++)
        fill_factor(side, side == sparse_side, side ? k : m, side ? n : k, transposed[side],
                    side == longer ? rank : 2 + (int)random_below(&seed, rank - 1));
    for (int d = 0; d < rank - 2; d++) {
        int other = d - rank + operands[!longer].type.rank;
        if (operands[longer].type.shape[d] == 1 && (other < 0 || operands[!longer].type.shape[other] == 1))
            type->shape[d] = 1;
    }
    type->shape[rank - 2] = m;
    type->shape[rank - 1] = n;
    spmx_box box = spmx_whole_box(type), at = box;
    for (int64_t i = 0; i < count_of(type); i++, spmx_box_next(&box, at.offset)) {
        expected.at[i] = 0;
        for (int64_t j = 0; j < k; j++)
            expected.at[i] += factor_at(&operands[0], at.offset, at.offset[rank - 2], j, transposed[0]) *
                              factor_at(&operands[1], at.offset, j, at.offset[rank - 1], transposed[1]);
    }
    spmx_label text = {""};
    spmx_label_add(&text, "matmul(a, b, transpose_a=%s, transpose_b=%s)", transposed[0] ? "true" : "false",
                   transposed[1] ? "true" : "false");
    return text;
}

static void products_have_either_side_sparse(void **state) {
    (void)state;
    for (int trial = 0; trial < 3 * TRIALS; trial++) {
        spmx_label text = expect_product(trial % 3 == 0);
        for (int64_t i = 0; trial % 2 && i < count_of(&expected.type); i++)
            expected.at[i] = fmax(expected.at[i] + 0.25, 0);
        spmx_label fused = {""};
        spmx_label_add(&fused, trial % 2 ? "relu(%s + 0.25)" : "%s", text.text);
        check(2, fused.text);
    }
}

static void a_mask_samples_a_product(void **state) {
    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        spmx_label text = expect_product(-1);
        expected.type.sparse = true;
        const array *mask = fill(2, expected.type, 0);
        for (int64_t i = 0; i < count_of(&expected.type); i++)
            expected.at[i] *= mask->at[i];
        spmx_label_add(&text, " * c");
        check(3, text.text);
    }
}

static spmx_type ids_type(int least_rank, bool may_be_sparse) {
    spmx_type type = {random_below(&seed, 2) ? SPMX_I32 : SPMX_I64,
                      false,
                      least_rank + (int)random_below(&seed, 3),
                      {some(9), some(9), some(5)}};
    type.sparse = may_be_sparse && type.rank > 1 && random_below(&seed, 2);
    return type;
}

/* The table, which it fills, has its rows after the first `leading` dimensions of `ids`. */
static const array *expect_rows(const spmx_type *ids, int leading) {
    const array *table = fill(0, (spmx_type){SPMX_F64, false, 2, {some(30), some(9)}}, 0);
    expected.type = (spmx_type){SPMX_F64, false, leading + 1, {ids->shape[0], ids->shape[1], ids->shape[2]}};
    expected.type.shape[leading] = table->type.shape[1];
    return table;
}

static double combine(const char *combiner, const double *ids, const double *weights, int64_t length,
                      int64_t column) {
    double sum = 0, total = 0, squares = 0, most = -INFINITY;
    for (int64_t i = 0; i < length; i++) {
        if (!(ids[i] >= 0))
            continue;
        double weight = weights ? weights[i] : 1;
        double value = operands[0].at[(int64_t)ids[i] * operands[0].type.shape[1] + column];
        sum += weight * value;
        total += weight;
        squares += weight * weight;
        most = fmax(most, value);
    }
    if (squares == 0 || strcmp(combiner, "sum") == 0)
        return sum;
    return strcmp(combiner, "max") == 0 ? most
                                        : sum / (strcmp(combiner, "mean") == 0 ? total : sqrt(squares));
}

static void bags_combine_rows(void **state) {
    static const char *const combiners[] = {"sum", "mean", "sqrtn", "max"};
    (void)state;
    for (int trial = 0; trial < 2 * TRIALS; trial++) {
        spmx_type type = ids_type(1, true);
        const array *table = expect_rows(&type, type.rank - 1), *ids = fill(1, type, table->type.shape[0]);
        const char *combiner = combiners[trial % 4];
        bool weighted = trial % 4 != 3 && random_below(&seed, 2);
        operands[2].type = type;
        operands[2].type.dtype = SPMX_F64;
        for (int64_t i = 0; i < count_of(&type); i++)
            operands[2].at[i] = isnan(ids->at[i]) ? NAN : 1.5 + random_real(&seed);
        int64_t length = type.shape[type.rank - 1], width = table->type.shape[1];
        for (int64_t i = 0; i < count_of(&expected.type); i++)
            expected.at[i] =
                combine(combiner, ids->at + i / width * length,
                        weighted ? operands[2].at + i / width * length : NULL, length, i % width);
        spmx_label text = {""};
        spmx_label_add(&text, "embedding_bag(a, b, %scombiner=\"%s\")", weighted ? "c, " : "", combiner);
        check(2 + weighted, text.text);
    }
}

static void lookups_are_written_into_a_concat(void **state) {
    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        spmx_type type = ids_type(0, false);
        const array *table = expect_rows(&type, type.rank);
        int64_t width = table->type.shape[1];
        fill(1, type, table->type.shape[0]);
        fill(2, type, table->type.shape[0]);
        expected.type.shape[type.rank] *= 2;
        for (int64_t i = 0; i < count_of(&expected.type); i++)
            expected.at[i] =
                combine("sum", operands[1 + i / width % 2].at + i / width / 2, NULL, 1, i % width);
        check(3, "concat(embedding_lookup(a, b), embedding_lookup(a, c), axis=-1)");
    }
}

static void scattered_rows_add_up(void **state) {
    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        spmx_type type = ids_type(0, false);
        const array *table = expect_rows(&type, type.rank), *ids = fill(1, type, table->type.shape[0]);
        const array *rows = fill(2, expected.type, 0);
        int64_t width = table->type.shape[1];
        expected = *table;
        for (int64_t i = 0; i < count_of(&rows->type); i++)
            if (ids->at[i / width] >= 0)
                expected.at[(int64_t)ids->at[i / width] * width + i % width] += rows->at[i];
        check(3, "scatter_add(a, b, c)");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_have_either_side_sparse),
        cmocka_unit_test(a_mask_samples_a_product),
        cmocka_unit_test(bags_combine_rows),
        cmocka_unit_test(lookups_are_written_into_a_concat),
        cmocka_unit_test(scattered_rows_add_up),
    };
    return run_on_ranks(tests);
}
