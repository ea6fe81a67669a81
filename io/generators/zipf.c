/* zipf:seed=0,alpha=1.05,high=N. The k-th most popular id has weight k^-alpha.
 *
 * Drawn by rejection-inversion (Hoermann and Derflinger): pick a point under the curve x^-alpha, round x to
 * k, and keep it if it lies in the last k^-alpha of the area that rounds to k. Which ids are popular depends
 * on N alone, so batches with different seeds favour the same ones. */
#include "io/generators/generator.h"

#include <math.h>

enum { SEED, ALPHA, HIGH };

typedef struct zipf {
    uint64_t key;
    int64_t high;
    double alpha;
    double first_area, last_area;
    double safe_gap; /* an x that rounds up by no more than this is always kept */
    spmx_shuffle shuffle;
} zipf;

/* Under the curve, from 1 to x. */
static double area_to(const zipf *z, double x) {
    double power = 1 - z->alpha;
    return power == 0 ? log(x) : expm1(power * log(x)) / power;
}

static double area_end(const zipf *z, double area) {
    double power = 1 - z->alpha, scaled = power * area;
    return exp(power == 0 ? area : log1p(scaled > -1 ? scaled : -1) / power);
}

static double least_kept_area(const zipf *z, double k) {
    return area_to(z, k + 0.5) - pow(k, -z->alpha);
}

static spmx_status open_zipf(spmx_source *source) {
    spmx_generator_option parameters[] = {{"seed", "0"}, {"alpha", "1.05"}, {"high", NULL}, {0}};
    SPMX_TRY(spmx_generator_open(source, sizeof(zipf)));
    zipf *z = source->state;
    spmx_dtype dtype = source->declared->dtype;
    if (dtype == SPMX_STR)
        return spmx_fail(SPMX_INVALID, "this makes ids, not strings");
    source->stored.type.sparse = false;
    SPMX_TRY(spmx_parameters_parse(source, parameters));
    SPMX_TRY(spmx_parameter_seed(&parameters[SEED], "zipf", &z->key));
    SPMX_TRY(spmx_parameter_real(&parameters[ALPHA], &z->alpha));
    SPMX_TRY(spmx_parameter_integer(&parameters[HIGH], &z->high));
    if (z->alpha <= 0 || z->high <= 0)
        return spmx_fail(SPMX_INVALID, "%s must be above 0", z->alpha <= 0 ? "alpha" : "high");
    if (spmx_dtype_is_integer(dtype) && !spmx_dtype_holds(dtype, z->high - 1))
        return spmx_fail(SPMX_INVALID, "high passes the range of %s", spmx_dtype_name(dtype));
    z->first_area = least_kept_area(z, 1);
    z->last_area = area_to(z, (double)z->high + 0.5);
    z->safe_gap = 2 - area_end(z, least_kept_area(z, 2));
    z->shuffle = spmx_shuffle_of((uint64_t)z->high, z->high);
    return SPMX_OK;
}

/* From 0, for the most popular. */
static int64_t draw_popularity(const zipf *z, uint64_t key) {
    for (uint64_t counter = 0;; counter++) {
        double area = z->first_area + spmx_draw_fraction(key, counter) * (z->last_area - z->first_area);
        double x = area_end(z, area);
        int64_t k = x < (double)z->high ? spmx_clamp((int64_t)(x + 0.5), 1, z->high) : z->high;
        if ((double)k - x <= z->safe_gap || area >= least_kept_area(z, (double)k))
            return k - 1;
    }
}

static void zipf_run(const void *state, uint64_t first, int64_t count, spmx_dtype dtype, void *values) {
    const zipf *z = state;
    for (int64_t i = 0; i < count; i++) {
        int64_t popularity = draw_popularity(z, spmx_draw(z->key, first + (uint64_t)i));
        spmx_store_integer(dtype, values, i, spmx_shuffled(&z->shuffle, popularity));
    }
}

static spmx_status load_zipf(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                             spmx_tensor **tensor) {
    return spmx_generate_dense(source, zipf_run, type, layout, tensor);
}

static spmx_status open_zipf_rows(spmx_source *source, const spmx_type *type) {
    return spmx_generate_rows(source, zipf_run, type);
}

const spmx_format spmx_zipf_format = {
    .name = "zipf", .open = open_zipf, .load = load_zipf, .open_rows = open_zipf_rows};
