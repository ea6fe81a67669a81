/* Every dense op on random shapes, dtypes, meshes and layouts, against element-by-element references. */
#include "tests/expanders/dense_trial.h"

#include <math.h>

enum { TRIALS = 75, LETTERS = 7 };

/* Operand `side` or, for 2, the result has the letter of[side][d] in dimension d. */
typedef struct lettering {
    int64_t sizes[LETTERS];
    int ranks[3], of[3][SPMX_MAX_RANK];
} lettering;

static array contract(trial *t, const lettering *l, int operands) {
    spmx_type type = {.dtype = computing_dtype(t)};
    spmx_box space = {.rank = LETTERS, .extent = {1, 1, 1, 1, 1, 1, 1}};
    array arrays[3];
    for (int side = 0; side < 3; side++) {
        if (side == 1 && operands == 1)
            continue;
        type.rank = l->ranks[side];
        for (int d = 0; d < type.rank; d++) {
            int letter = l->of[side][d];
            type.shape[d] = letter < 0 ? 1 : (space.extent[letter] = l->sizes[letter]);
        }
        arrays[side] = side < 2 ? new_operand(t, type) : zeros(t, type);
    }
    int64_t at[SPMX_MAX_RANK] = {0}, coords[3][SPMX_MAX_RANK];
    for (bool more = spmx_box_count(&space); more; more = spmx_box_next(&space, at)) {
        for (int side = 0; side < 3; side++)
            for (int d = 0; d < l->ranks[side]; d++)
                coords[side][d] = l->of[side][d] < 0 ? 0 : at[l->of[side][d]];
        *element(&arrays[2], coords[2]) +=
            *element(&arrays[0], coords[0]) * (operands > 1 ? *element(&arrays[1], coords[1]) : 1);
    }
    return arrays[2];
}

static void shuffle(trial *t, int *items, int count) {
    for (int i = 1; i < count; i++) {
        int other = (int)pick(t, i + 1), item = items[i];
        items[i] = items[other];
        items[other] = item;
    }
}

static array make_einsum(trial *t) {
    lettering l = {0};
    int operands = pick(t, 4) ? 2 : 1, letters = 1 + (int)pick(t, 5);
    unsigned used = 0;
    random_sizes(t, l.sizes, letters);
    say(t, "einsum(\"");
    for (int side = 0; side < operands; side++) {
        for (int letter = 0; letter < letters; letter++)
            for (int64_t n = pick(t, 4) ? 1 + (l.sizes[letter] < 8 && !pick(t, 12)) : 0;
                 n && l.ranks[side] < 6; n--)
                l.of[side][l.ranks[side]++] = letter;
        shuffle(t, l.of[side], pick(t, 2) ? l.ranks[side] : 0);
        for (int d = 0; d < l.ranks[side]; d++) {
            used |= 1U << l.of[side][d];
            say(t, "%c", 'i' + l.of[side][d]);
        }
        say(t, side + 1 < operands ? ", " : " -> ");
    }
    for (int letter = 0; letter < letters; letter++)
        if (used >> letter & 1 && pick(t, 3))
            l.of[2][l.ranks[2]++] = letter;
    shuffle(t, l.of[2], pick(t, 2) ? l.ranks[2] : 0);
    for (int d = 0; d < l.ranks[2]; d++)
        say(t, "%c", 'i' + l.of[2][d]);
    say(t, operands > 1 ? "\", a, b)" : "\", a)");
    return contract(t, &l, operands);
}

/* Letters 0 to 2 are m, k and n. Half of the products have a bias and an activation. */
static array make_matmul(trial *t) {
    lettering l = {.ranks = {2 + (int)pick(t, 4), 2 + (int)pick(t, 4)}};
    bool transposed[2] = {pick(t, 2), pick(t, 2)}, finished = pick(t, 2);
    int batch = (int)spmx_max(l.ranks[0], l.ranks[1]) - 2;
    random_sizes(t, l.sizes, 3 + batch);
    l.ranks[2] = batch + 2;
    memcpy(l.of[2], (int[]){-1, -1, -1}, 3 * sizeof(int));
    memcpy(l.of[2] + batch, (int[]){0, 2}, 2 * sizeof(int));
    for (int side = 0; side < 2; side++) {
        int own = l.ranks[side] - 2;
        for (int d = 0, place = batch - own; d < own; d++, place++)
            l.of[side][d] = pick(t, 4) ? (l.of[2][place] = 3 + place) : -1;
        l.of[side][own + transposed[side]] = side;
        l.of[side][own + !transposed[side]] = side + 1;
    }
    say(t, finished ? "relu(" : "(");
    if (pick(t, 4))
        say(t, "matmul(a, b, transpose_a=%s, transpose_b=%s)", transposed[0] ? "true" : "false",
            transposed[1] ? "true" : "false");
    else
        say(t, "einsum(\"...%s,...%s->...mn\", a, b)", transposed[0] ? "km" : "mk",
            transposed[1] ? "nk" : "kn");
    say(t, finished ? " + c)" : ")");
    array result = contract(t, &l, 2);
    array bias = new_operand(t, (spmx_type){result.type.dtype, false, 1, {l.sizes[2]}});
    for (int64_t i = 0; i < result.count && finished; i++)
        result.values[i] = fmax(result.values[i] + bias.values[i % bias.count], 0);
    return result;
}

/* An operand that broadcasts to `whole`; the first has all of its shape. */
static array make_leaf(trial *t, const spmx_type *whole) {
    spmx_type type = *whole;
    int skipped = t->operand_count && !pick(t, 3) ? (int)pick(t, whole->rank + 1) : 0;
    type.rank -= skipped;
    for (int d = 0; d < type.rank; d++)
        type.shape[d] = t->operand_count && !pick(t, 6) ? 1 : whole->shape[d + skipped];
    int index = t->operand_count && (t->operand_count == MOST_OPERANDS || !pick(t, 4))
                    ? (int)pick(t, t->operand_count)
                    : t->operand_count;
    array leaf = index < t->operand_count ? t->operands[index] : new_operand(t, type),
          result = zeros(t, *whole);
    say(t, "%c", 'a' + index);
    int64_t at[SPMX_MAX_RANK] = {0};
    for (int64_t i = 0; i < result.count; i++, spmx_box_next(&result.box, at))
        result.values[i] = *element(&leaf, at + whole->rank - leaf.type.rank);
    return result;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static array make_tree(trial *t, const spmx_type *type, int leaves) {
    enum { ADD, SUB, MAXIMUM, MUL, NEG, RELU, MODULO, CAST, KINDS };
    static const char *const forms[KINDS][3] = {
        {"(", " + ", ")"}, {"(", " - ", ")"},  {"maximum(", ", ", ")"}, {"((", " % 4) * ", ")"},
        {"(-", "", ")"},   {"relu(", "", ")"}, {"(", "", " % -5)"},     {"cast(cast(", "", ", \"f64\"), "}};
    if (leaves == 1 && pick(t, 3))
        return make_leaf(t, type);
    int64_t kind = leaves == 1 ? NEG + pick(t, KINDS - NEG) : pick(t, KINDS);
    int left = kind < NEG ? 1 + (int)pick(t, leaves - 1) : leaves;
    say(t, "%s", forms[kind][0]);
    array a = make_tree(t, type, left);
    say(t, "%s", forms[kind][1]);
    array b = kind < NEG ? make_tree(t, type, leaves - left) : a;
    say(t, "%s", forms[kind][2]);
    if (kind == CAST)
        say(t, "\"%s\")", spmx_dtype_name(type->dtype));
    for (int64_t i = 0; i < a.count; i++) {
        double x = a.values[i], y = b.values[i];
        a.values[i] =
            (double[]){
                x + y, x - y, fmax(x, y), (x - 4 * floor(x / 4)) * y, -x, fmax(x, 0), x + 5 * floor(x / -5),
                x}[kind];
    }
    return a;
}

static array make_elementwise(trial *t) {
    spmx_type type = random_type(t, computing_dtype(t), 0);
    return make_tree(t, &type, 1 + (int)pick(t, spmx_product(type.shape, type.rank) > 5000 ? 4 : 24));
}

static array make_add_n(trial *t) {
    array sum = zeros(t, random_type(t, computing_dtype(t), 0));
    int terms = 1 + (int)pick(t, sum.count > 5000 ? 3 : MOST_OPERANDS);
    for (int n = 0; n < terms; n++) {
        array term = new_operand(t, sum.type);
        bool negated = pick(t, 2);
        say(t, "%s%s%c", n ? ", " : "add_n(", negated ? "-" : "", 'a' + n);
        for (int64_t i = 0; i < sum.count; i++)
            sum.values[i] += negated ? -term.values[i] : term.values[i];
    }
    say(t, ")");
    return sum;
}

/* With the reduced axes kept. */
static array reduced(trial *t, const array *x, unsigned axes, bool maximum) {
    spmx_type type = x->type;
    for (int d = 0; d < type.rank; d++)
        type.shape[d] = axes >> d & 1 ? 1 : type.shape[d];
    array result = zeros(t, type);
    for (int64_t i = 0; i < result.count && maximum; i++)
        result.values[i] = type.dtype == SPMX_I32 ? INT32_MIN : type.dtype == SPMX_I64 ? -0x1p63 : -INFINITY;
    int64_t at[SPMX_MAX_RANK] = {0};
    for (int64_t i = 0; i < x->count; i++, spmx_box_next(&x->box, at)) {
        double *to = element(&result, at);
        *to = maximum ? fmax(*to, x->values[i]) : *to + x->values[i];
    }
    return result;
}

static array without(array a, unsigned axes) {
    int rank = 0;
    for (int d = 0; d < a.type.rank; d++)
        if (!(axes >> d & 1))
            a.type.shape[rank++] = a.type.shape[d];
    a.type.rank = rank;
    return a;
}

static array make_reduction(trial *t) {
    array x = new_operand(t, random_type(t, computing_dtype(t), 0));
    int64_t kind = pick(t, spmx_dtype_is_float(x.type.dtype) ? 3 : 2), listed[SPMX_MAX_RANK], terms = 1;
    unsigned axes = (unsigned)pick(t, 1 << x.type.rank);
    bool keeps = pick(t, 2);
    int count = 0;
    for (int d = 0; d < x.type.rank; d++)
        if (axes >> d & 1) {
            listed[count++] = pick(t, 2) ? d : d - x.type.rank;
            terms *= x.type.shape[d];
        }
    say(t, "reduce_%s(a, keepdims=%s, axis=", (const char *[]){"sum", "max", "mean"}[kind],
        keeps ? "true" : "false");
    say_list(t, listed, count);
    say(t, ")");
    array result = reduced(t, &x, axes, kind == 1);
    for (int64_t i = 0; i < result.count && kind == 2; i++)
        result.values[i] /= (double)terms;
    t->tolerance = kind == 2 ? 1e-6 : 0;
    return without(result, keeps ? 0 : axes);
}

static array make_argmax(trial *t) {
    spmx_type type = random_type(t, computing_dtype(t), 1);
    int axis = (int)pick(t, type.rank);
    type.shape[axis] += !type.shape[axis];
    array x = new_operand(t, type), top = reduced(t, &x, 1U << axis, true), result = zeros(t, top.type);
    say(t, "argmax(a, axis=%d)", axis);
    for (int64_t i = x.count - 1, at[SPMX_MAX_RANK]; i >= 0; i--) {
        coordinates(&x, i, at);
        if (x.values[i] == *element(&top, at))
            *element(&result, at) = (double)at[axis];
    }
    result.type.dtype = SPMX_I64;
    return without(result, 1U << axis);
}

static array make_softmax(trial *t) {
    spmx_type type = random_type(t, pick(t, 2) ? SPMX_F32 : SPMX_F64, 1);
    int axis = (int)pick(t, type.rank);
    bool logarithm = pick(t, 2);
    type.shape[axis] *= spmx_product(type.shape, type.rank) < 1000 && pick(t, 2) ? 30 : 1;
    array x = new_operand(t, type), result = zeros(t, type);
    say(t, "%ssoftmax(a + 1000, axis=%d)", logarithm ? "log_" : "", axis);
    for (int64_t i = 0; i < x.count; i++)
        result.values[i] = exp(x.values[i]);
    array sums = reduced(t, &result, 1U << axis, false);
    for (int64_t i = 0, at[SPMX_MAX_RANK] = {0}; i < x.count; i++, spmx_box_next(&x.box, at)) {
        double share = result.values[i] / *element(&sums, at);
        result.values[i] = logarithm ? log(share) : share;
    }
    t->tolerance = type.dtype == SPMX_F32 ? 1e-6 : 1e-11;
    return result;
}

static array make_transpose(trial *t) {
    array x = new_operand(t, random_type(t, any_dtype(t), 0));
    int order[] = {0, 1, 2, 3, 4, 5, 6, 7};
    int64_t perm[SPMX_MAX_RANK], from[SPMX_MAX_RANK];
    spmx_type type = x.type;
    shuffle(t, order, type.rank);
    for (int d = 0; d < type.rank; d++)
        type.shape[d] = x.type.shape[perm[d] = order[d]];
    say(t, "transpose(a, ");
    say_list(t, perm, type.rank);
    say(t, ")");
    array result = zeros(t, type);
    for (int64_t i = 0, at[SPMX_MAX_RANK] = {0}; i < result.count; i++, spmx_box_next(&result.box, at)) {
        for (int d = 0; d < type.rank; d++)
            from[perm[d]] = at[d];
        result.values[i] = *element(&x, from);
    }
    return result;
}

/* Copies what `from` has, moved by `shift` along the axis, into `to`. */
static void paste(array *to, const array *from, int axis, int64_t shift) {
    for (int64_t i = 0, at[SPMX_MAX_RANK]; i < from->count; i++) {
        coordinates(from, i, at);
        at[axis] += shift;
        if (at[axis] >= 0 && at[axis] < to->type.shape[axis])
            *element(to, at) = from->values[i];
    }
}

static array make_slice(trial *t) {
    spmx_type type = random_type(t, any_dtype(t), 1);
    array x = new_operand(t, type);
    int axis = (int)pick(t, type.rank);
    int64_t size = type.shape[axis], start = pick(t, size + 1), stop = start + pick(t, size - start + 1);
    say(t, "slice(a, %d, %" PRId64 ", %" PRId64 ")", axis, start < size && pick(t, 2) ? start - size : start,
        stop < size ? stop - size : stop + 5);
    type.shape[axis] = stop - start;
    array result = zeros(t, type);
    paste(&result, &x, axis, -start);
    return result;
}

static array make_concat(trial *t) {
    spmx_type type = random_type(t, any_dtype(t), 1), part = type;
    int axis = (int)pick(t, type.rank), count = 1 + (int)pick(t, 4);
    int64_t most = type.shape[axis], start = 0;
    type.shape[axis] = 0;
    say(t, "concat(");
    for (int i = 0; i < count; i++) {
        type.shape[axis] += part.shape[axis] = pick(t, most + 2);
        new_operand(t, part);
        say(t, "%c, ", 'a' + i);
    }
    say(t, "axis=%d)", pick(t, 2) ? axis : axis - type.rank);
    array result = zeros(t, type);
    for (int i = 0; i < count; start += t->operands[i++].type.shape[axis])
        paste(&result, &t->operands[i], axis, start);
    return result;
}

static array make_reshape(trial *t) {
    spmx_type factors = random_type(t, any_dtype(t), 0), types[2];
    for (int side = 0; side < 2; side++) {
        int order[] = {0, 1, 2, 3, 4, 5, 6, 7};
        spmx_type *type = &types[side];
        *type = (spmx_type){.dtype = factors.dtype};
        shuffle(t, order, pick(t, 3) ? 0 : factors.rank);
        for (int d = 0; d < factors.rank; d++) {
            if (!type->rank || pick(t, 2))
                type->shape[type->rank++] = 1;
            type->shape[type->rank - 1] *= factors.shape[order[d]];
        }
    }
    array x = new_operand(t, types[0]), result = zeros(t, types[1]);
    if (x.count && types[1].rank && pick(t, 2))
        types[1].shape[pick(t, types[1].rank)] = -1;
    say(t, "reshape(a, ");
    say_list(t, types[1].shape, types[1].rank);
    say(t, ")");
    result.values = x.values;
    return result;
}

#define PROPERTY(name)                                                                                       \
    static void name(void **state) {                                                                         \
        (void)state;                                                                                         \
        run_trials(make_##name, TRIALS);                                                                     \
    }

PROPERTY(einsum)
PROPERTY(matmul)
PROPERTY(elementwise)
PROPERTY(add_n)
PROPERTY(reduction)
PROPERTY(argmax)
PROPERTY(softmax)
PROPERTY(transpose)
PROPERTY(slice)
PROPERTY(concat)
PROPERTY(reshape)

int main(void) {
    const struct CMUnitTest dense[] = {
        cmocka_unit_test(einsum),  cmocka_unit_test(matmul),    cmocka_unit_test(elementwise),
        cmocka_unit_test(add_n),   cmocka_unit_test(reduction), cmocka_unit_test(argmax),
        cmocka_unit_test(softmax), cmocka_unit_test(transpose), cmocka_unit_test(slice),
        cmocka_unit_test(concat),  cmocka_unit_test(reshape)};
    return run_on_ranks(dense);
}
