/* uniform, normal and glorot. */
#include "expanders/random/draw.h"

#include <float.h>
#include <math.h>

SPMX_BUILTIN(random_distributions);

/* Checks the node's attributes, and turns them into the kernel's parameters. */
typedef struct distribution {
    spmx_status (*describe)(const spmx_node *node, const spmx_type *type, spmx_random *how);
    bool makes_integers;
} distribution;

static double real_of(const spmx_node *node, const char *name) {
    return spmx_node_attribute(node, name)->real;
}

static bool fits(spmx_dtype dtype, double x) {
    return fabs(x) <= (dtype == SPMX_F32 ? FLT_MAX : DBL_MAX);
}

static spmx_status describe_range(spmx_dtype dtype, double low, double high, spmx_random *how) {
    if (!fits(dtype, low) || !fits(dtype, high) || !fits(dtype, high - low))
        return spmx_fail(SPMX_INVALID, "%s cannot hold the range from %g to %g", spmx_dtype_name(dtype), low,
                         high);
    double least = dtype == SPMX_F32 ? (float)low : low;
    double most = dtype == SPMX_F32 ? nextafterf((float)high, -INFINITY) : nextafter(high, -INFINITY);
    *how = (spmx_random){SPMX_UNIFORM, .shift = low, .scale = high - low, .most = most};
    return least <= most ? SPMX_OK : spmx_fail(SPMX_INVALID, "low, %g, must be below high, %g", low, high);
}

static spmx_status read_bound(const spmx_node *node, const char *name, int64_t *bound) {
    const spmx_literal *given = spmx_node_attribute(node, name);
    bool exact = (double)given->integer == given->real;
    if (!exact && !(given->real >= -0x1p63 && given->real < 0x1p63 && floor(given->real) == given->real))
        return spmx_fail(SPMX_INVALID, "%s must be a 64-bit integer, not %g", name, given->real);
    *bound = exact ? given->integer : (int64_t)given->real;
    return SPMX_OK;
}

static spmx_status describe_uniform(const spmx_node *node, const spmx_type *type, spmx_random *how) {
    int64_t low = 0, high = 0;
    if (spmx_dtype_is_float(type->dtype))
        return describe_range(type->dtype, real_of(node, "low"), real_of(node, "high"), how);
    SPMX_TRY(read_bound(node, "low", &low));
    SPMX_TRY(read_bound(node, "high", &high));
    if (low >= high)
        return spmx_fail(SPMX_INVALID, "low, %" PRId64 ", must be below high, %" PRId64, low, high);
    if (!spmx_dtype_holds(type->dtype, low) || !spmx_dtype_holds(type->dtype, high - 1))
        return spmx_fail(SPMX_INVALID, "%s cannot hold the range from %" PRId64 " to %" PRId64,
                         spmx_dtype_name(type->dtype), low, high);
    *how = (spmx_random){SPMX_UNIFORM, .least = (uint64_t)low, .range = (uint64_t)high - (uint64_t)low};
    return SPMX_OK;
}

static spmx_status describe_normal(const spmx_node *node, const spmx_type *type, spmx_random *how) {
    *how = (spmx_random){SPMX_NORMAL, .shift = real_of(node, "mean"), .scale = real_of(node, "deviation")};
    if (fits(type->dtype, how->shift) && fits(type->dtype, how->scale) && how->scale >= 0)
        return SPMX_OK;
    return spmx_fail(SPMX_INVALID, "needs a finite mean and a finite deviation from 0, not %g and %g",
                     how->shift, how->scale);
}

static spmx_status describe_glorot(const spmx_node *node, const spmx_type *type, spmx_random *how) {
    (void)node;
    if (type->rank < 2)
        return spmx_fail(SPMX_INVALID, "needs a shape with rows and columns, not %s",
                         spmx_list_text(type->shape, type->rank).text);
    double bound =
        sqrt(6 / fmax((double)type->shape[type->rank - 2] + (double)type->shape[type->rank - 1], 1));
    return describe_range(type->dtype, -bound, bound, how);
}

static spmx_status type_draw(const spmx_node *node, spmx_type *result) {
    const distribution *d = node->op->config;
    SPMX_TRY(spmx_node_shape(node, "shape", result));
    const char *name = spmx_node_attribute(node, "dtype")->text;
    if (!spmx_dtype_parse(name, &result->dtype) || !spmx_dtype_computes(result->dtype) ||
        (!d->makes_integers && !spmx_dtype_is_float(result->dtype)))
        return spmx_fail(SPMX_INVALID, "makes %s, not \"%s\"",
                         d->makes_integers ? "f32, f64, i32 or i64" : "f32 or f64", name);
    return d->describe(node, result, &(spmx_random){0});
}

/* Any rank can draw any element, so the result is made in the layout that its reader wants, if that is known.
 */
static spmx_status expand_draw(spmx_expansion *e, spmx_value **result) {
    const spmx_type *type = &e->node->type;
    spmx_layout layout = e->wanted ? spmx_layout_reduced(e->wanted) : spmx_default_layout(e->mesh, type);
    spmx_random how;
    SPMX_TRY(((const distribution *)e->node->op->config)->describe(e->node, type, &how));
    SPMX_TRY(spmx_new_value(e, type, &layout, result));
    return spmx_emit_draw(e, how, NULL, result);
}

static const distribution uniform = {describe_uniform, true}, normal = {describe_normal, false},
                          glorot = {describe_glorot, false};

SPMX_REGISTER_OP(uniform, "uniform", "shape: ints, low: real = 0, high: real = 1, dtype: str = \"f32\"",
                 .type = type_draw, .expand = expand_draw, .config = &uniform, .random = true,
                 .carry = spmx_carry_trailing,
                 .summary = "Random floats or integers, uniform in [low, high) and new in each step.");
SPMX_REGISTER_OP(normal, "normal", "shape: ints, mean: real = 0, deviation: real = 1, dtype: str = \"f32\"",
                 .type = type_draw, .expand = expand_draw, .config = &normal, .random = true,
                 .carry = spmx_carry_trailing,
                 .summary = "Random floats from a normal distribution, new in each step.");
SPMX_REGISTER_OP(glorot, "glorot", "shape: ints, dtype: str = \"f32\"", .type = type_draw,
                 .expand = expand_draw, .config = &glorot, .random = true, .carry = spmx_carry_trailing,
                 .summary = "Random weights, uniform within sqrt(6 / (rows + columns)) of 0. Dimensions "
                            "before the last two are batches.");
