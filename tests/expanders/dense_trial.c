#include "tests/expanders/dense_trial.h"

#include <math.h>
#include <stdio.h>

enum { TRIALS_PER_MESH = 25, LARGE_ONE_IN = 25, LARGE_COUNT = 300000 };

static const char letters[] = "abcdefgh";

int64_t pick(trial *t, int64_t limit) {
    return random_below(&t->seed, limit);
}

spmx_dtype computing_dtype(trial *t) {
    return (spmx_dtype)pick(t, SPMX_I64 + 1);
}

spmx_dtype any_dtype(trial *t) {
    return (spmx_dtype)pick(t, SPMX_DTYPE_COUNT);
}

void random_sizes(trial *t, int64_t *sizes, int count) {
    static const int64_t usual[] = {1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 9, 17};
    for (int d = 0; d < count; d++)
        sizes[d] = pick(t, 40) ? usual[pick(t, count > 5 ? 6 : 12)] : 0;
    for (bool large = count && !pick(t, LARGE_ONE_IN); large && spmx_product(sizes, count) < LARGE_COUNT;) {
        int64_t *size = &sizes[pick(t, count)];
        *size += 1 + *size / 2;
    }
}

spmx_type random_type(trial *t, spmx_dtype dtype, int least_rank) {
    int rank = pick(t, 10) ? least_rank + (int)pick(t, 5 - least_rank) : 5 + (int)pick(t, 4);
    spmx_type type = {.dtype = dtype, .rank = rank};
    random_sizes(t, type.shape, rank);
    return type;
}

array zeros(trial *t, spmx_type type) {
    array a = {type, spmx_whole_box(&type), spmx_product(type.shape, type.rank), NULL};
    assert_ok(SPMX_POOL_NEW(&t->pool, a.values, a.count));
    return a;
}

array new_operand(trial *t, spmx_type type) {
    array a = zeros(t, type);
    for (int64_t i = 0; i < a.count; i++)
        a.values[i] = (double)(pick(t, 7) - (type.dtype == SPMX_U8 || type.dtype == SPMX_STR ? 0 : 3));
    assert_true(t->operand_count < MOST_OPERANDS);
    return t->operands[t->operand_count++] = a;
}

void say(trial *t, const char *format, ...) {
    size_t length = strlen(t->expression);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(t->expression + length, sizeof t->expression - length, format, arguments);
    va_end(arguments);
}

void say_list(trial *t, const int64_t *numbers, int count) {
    say(t, "%s", spmx_list_text(numbers, count).text);
}

void coordinates(const array *a, int64_t index, int64_t *coords) {
    for (int d = a->type.rank - 1; d >= 0; index /= a->type.shape[d--])
        coords[d] = index % a->type.shape[d];
}

double *element(const array *a, const int64_t *coords) {
    int64_t index = 0;
    for (int d = 0; d < a->type.rank; d++)
        index = index * a->type.shape[d] + (a->type.shape[d] == 1 ? 0 : coords[d]);
    return &a->values[index];
}

static spmx_tensor *shard(trial *t, spmx_mesh *mesh, const array *a) {
    spmx_layout layout = random_layout(&t->seed, mesh, &a->type, &t->pool);
    spmx_tensor *tensor = NULL;
    assert_ok(spmx_tensor_allocate(mesh, &a->type, &layout, &tensor));
    spmx_box box = spmx_block_box(&tensor->block), at = box;
    for (int64_t i = 0; i < tensor->block.count; i++, spmx_box_next(&box, at.offset)) {
        double value = *element(a, at.offset);
        if (a->type.dtype == SPMX_STR)
            ((spmx_string *)tensor->block.values)[i] = (spmx_string){letters, (int64_t)value};
        else
            spmx_store_integer(a->type.dtype, tensor->block.values, i, (int64_t)value);
    }
    return tensor;
}

static double load(const spmx_block *block, int64_t i) {
    if (block->dtype != SPMX_STR)
        return spmx_load_real(block->dtype, block->values, i);
    spmx_string text = ((const spmx_string *)block->values)[i];
    return !text.size || memcmp(text.bytes, letters, (size_t)text.size) == 0 ? (double)text.size : -1;
}

static void compare(const trial *t, const char *text, const spmx_tensor *got, const array *expected) {
    if (!spmx_same_type(&got->type, &expected->type))
        fail_msg("%s gives %s, not %s", text, spmx_type_text(&got->type).text,
                 spmx_type_text(&expected->type).text);
    spmx_box box = spmx_layout_box(got->mesh, &got->type, &got->layout, got->mesh->rank), at = box;
    assert_int_equal(got->block.count, spmx_box_count(&box));
    for (int64_t i = 0; i < got->block.count; i++, spmx_box_next(&box, at.offset)) {
        double value = load(&got->block, i), want = *element(expected, at.offset);
        if (value != want && !(isnan(value) && isnan(want)) &&
            !(fabs(value - want) < t->tolerance * (1 + fabs(want))))
            fail_msg("on %s, %s gives %g at %s, not %g", spmx_mesh_text(got->mesh).text, text, value,
                     spmx_list_text(at.offset, box.rank).text, want);
    }
}

/* An operand is a const, an input with a layout, or an input that leaves its layout to spmx. */
static void run_trial(trial *t, spmx_context *context, const array *expected) {
    char text[8192], names[MOST_OPERANDS][2] = {0};
    spmx_binding bindings[MOST_OPERANDS + 1] = {{.name = "result"}};
    spmx_tensor *tensors[MOST_OPERANDS];
    size_t length = 0;
    for (int i = 0; i < t->operand_count; i++) {
        int64_t role = pick(t, 4);
        names[i][0] = (char)('a' + i);
        tensors[i] = shard(t, context->mesh, &t->operands[i]);
        bindings[i + 1] = (spmx_binding){.name = names[i], .tensor = role == 1 ? NULL : tensors[i]};
        length += (size_t)snprintf(
            text + length, sizeof text - length, "%s %s: %s # %s\n", role ? "input" : "const", names[i],
            spmx_type_text(&tensors[i]->type).text,
            spmx_layout_text(context->mesh, &tensors[i]->layout, tensors[i]->type.rank).text);
    }
    snprintf(text + length, sizeof text - length, "result = %s\noutput result\n", t->expression);
    spmx_layout wanted = random_layout(&t->seed, context->mesh, &expected->type, &t->pool);
    spmx_label layout = spmx_layout_text(context->mesh, &wanted, expected->type.rank);
    bindings[0].layout = pick(t, 2) ? layout.text : NULL;

    program p;
    spmx_compile_options options = {.bindings = bindings, .binding_count = t->operand_count + 1};
    if (start_program(context, text, &options, &p) != SPMX_OK)
        fail_msg("%s: %s", text, spmx_error_message());
    for (int i = 0, port = 0; i < t->operand_count; i++) {
        spmx_tensor *moved = NULL;
        if (!bindings[i + 1].tensor) {
            assert_ok(spmx_tensor_move(tensors[i], &p.function->plan.declared[i]->layout, &moved));
            assert_ok(spmx_function_find(p.function, SPMX_ARGUMENT, names[i], &port));
            assert_ok(spmx_instance_set(p.instance, port, moved));
        }
        spmx_tensor_release(moved);
        spmx_tensor_release(tensors[i]);
    }
    for (int run = 0; run < 2; run++)
        assert_ok(spmx_instance_run(p.instance));
    compare(t, text, program_result(&p, 0), expected);
    end_program(&p);
}

void run_trials(array (*make)(trial *t), int count) {
    static uint64_t seed;
    for (int first = 0; first < count; first += TRIALS_PER_MESH) {
        random_mesh(&seed, world);
        spmx_context *context = context_on_mesh(spmx_mesh_text(world).text);
        for (int i = 0; i < TRIALS_PER_MESH; i++) {
            trial t = {.seed = random_bits(&seed) + (uint64_t)world->size};
            array expected = make(&t);
            run_trial(&t, context, &expected);
            spmx_pool_release(&t.pool);
        }
        spmx_context_destroy(context);
    }
}
