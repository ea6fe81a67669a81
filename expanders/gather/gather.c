#include "expanders/gather/gather.h"

#include "expanders/dense/dense.h"
#include "spmx/spmx.h"

static const spmx_split *rows_split(const spmx_gathering *g) {
    return &g->table->layout.dim[g->table->type.rank - 2];
}

static bool has_all_rows(const spmx_expansion *e, const spmx_gathering *g) {
    spmx_split along_bags = g->by_columns ? g->ids->layout.dim[g->leading] : (spmx_split){0};
    return spmx_split_refines(e->mesh, &along_bags, rows_split(g),
                              g->table->type.shape[g->table->type.rank - 2]);
}

/* About the width of a rank's rows, but the same on every rank. */
static int64_t usual_width(const spmx_expansion *e, const spmx_gathering *g) {
    int last = g->type.rank - 1;
    return spmx_divide_up(g->type.shape[last], spmx_split_parts(e->mesh, &g->layout.dim[last]));
}

static bool may_push(int strategy) {
    return strategy != SPMX_EXCHANGE_PULL && strategy != SPMX_EXCHANGE_GATHER;
}

/* Sizes are given as ratios where those decide the choice, so that products of several widths have equal
 * options and share one plan. */
static spmx_halo_options options_of(const spmx_expansion *e, const spmx_gathering *g, bool local) {
    spmx_halo_options options = {.pulled_bytes = 1,
                                 .pushed_bytes = 1,
                                 .strategy = (int16_t)e->plan->exchange,
                                 .lasting = g->bags->constant,
                                 .weighted = g->weights != NULL};
    int64_t pulled = (int64_t)spmx_dtype_size(g->table->type.dtype),
            pushed = (int64_t)spmx_dtype_size(g->type.dtype);
    bool single_rows = g->leading == g->ids->type.rank && options.strategy != SPMX_EXCHANGE_PUSH;
    if (local || (may_push(options.strategy) && (g->needs_rows || single_rows)))
        options.strategy = SPMX_EXCHANGE_PULL;
    if (!may_push(options.strategy))
        return options;
    if (g->weights && !(g->weights->constant && options.lasting))
        options.weight_bytes = (int32_t)pushed;
    if (options.weight_bytes || !options.lasting)
        options.pulled_bytes = pulled * usual_width(e, g);
    options.pushed_bytes = options.pulled_bytes * (pushed / pulled);
    if (spmx_is_quantized(g->table->type.dtype, g->type.dtype)) {
        options.pulled_bytes = usual_width(e, g) + SPMX_SCALE_BYTES;
        options.pushed_bytes = usual_width(e, g) * pushed;
    }
    return options;
}

static void give_reason(spmx_expansion *e, const spmx_halo_options *options, bool local) {
    static const char *const forced[] = {[SPMX_EXCHANGE_GATHER] = "gather: each rank fetches all rows",
                                         [SPMX_EXCHANGE_PULL] =
                                             "pull: each rank fetches the rows that it names",
                                         [SPMX_EXCHANGE_PUSH] = "push: the owners of rows send sums",
                                         [SPMX_EXCHANGE_MIXED] = NULL};
    const char *chosen = options->lasting ? "mixed: the fewest rows and sums, by a minimum vertex cover"
                                          : "pull or push, whichever is less for each pair of ranks";
    const char *separator = e->reason.text[0] ? "; " : "";
    if (local)
        spmx_label_add(&e->reason, "%seach rank owns all rows that it can name", separator);
    else
        spmx_label_add(&e->reason, "%s%s; halo planned %s", separator,
                       forced[options->strategy] ? forced[options->strategy] : chosen,
                       options->lasting ? "once" : "in each step");
}

spmx_status spmx_emit_gathering_halo(spmx_expansion *e, spmx_gathering *g) {
    bool local = has_all_rows(e, g);
    spmx_halo_request request = {.bags = g->bags,
                                 .weights = g->weights,
                                 .adds_weights = g->adds_weights,
                                 .table = g->table,
                                 .dimension = g->table->type.rank - 2,
                                 .among = local ? 0 : spmx_split_axes(rows_split(g)),
                                 .all_ghosts = g->needs_rows && !local,
                                 .options = options_of(e, g, local)};
    give_reason(e, &request.options, local);
    return spmx_emit_halo(e, &request, &g->halo);
}

spmx_status spmx_remember_gathering(spmx_expansion *e, const spmx_gathering *given,
                                    const spmx_gathering *planned) {
    spmx_gathering *kept = NULL;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, kept, 1));
    *kept = *planned;
    kept->wanted = NULL;
    kept->given_weights = given->weights ? given->weights->original : NULL;
    kept->earlier = given->ids->original->gatherings;
    given->ids->original->gatherings = kept;
    return SPMX_OK;
}

/* A plan for another table of the same shape would serve too, but its layouts may suit this one less. */
bool spmx_recall_gathering(spmx_gathering *g) {
    const spmx_gathering *found = NULL;
    for (const spmx_gathering *kept = g->ids->original->gatherings; kept; kept = kept->earlier)
        if (kept->by_columns == g->by_columns && kept->reduction == g->reduction &&
            kept->given_weights == (g->weights ? g->weights->original : NULL) &&
            spmx_same_type(&kept->type, &g->type) && spmx_same_type(&kept->table->type, &g->table->type) &&
            (!found || kept->table->original == g->table->original))
            found = kept;
    if (found)
        *g = *found;
    return found != NULL;
}

spmx_gather_reduce spmx_gather_reduce_of(const spmx_expansion *e, const spmx_gathering *g) {
    return (spmx_gather_reduce){.table = g->table,
                                .width = spmx_width_of(g->table, g->type.dtype),
                                .dtype = g->type.dtype,
                                .reduction = g->reduction,
                                .tiling_width = g->leading < g->ids->type.rank ? usual_width(e, g) : 0};
}

spmx_status spmx_emit_gathered(spmx_expansion *e, const spmx_gathering *g, spmx_value *divisors,
                               spmx_value **result) {
    spmx_gather_reduce gather = spmx_gather_reduce_of(e, g);
    gather.divisors = divisors;
    SPMX_TRY(spmx_emit_ghosts(e, &g->halo, &gather));
    return spmx_emit_gather_reduce(e, &g->halo, &gather, NULL, result);
}

bool spmx_within_batch(const spmx_type *matrices, const spmx_type *whole) {
    bool within = matrices->rank <= whole->rank;
    for (int d = 0; within && d < matrices->rank - 2; d++)
        within =
            matrices->shape[d] == 1 || matrices->shape[d] == whole->shape[d + whole->rank - matrices->rank];
    return within;
}

spmx_status spmx_emit_swap(spmx_expansion *e, spmx_value **value) {
    int rank = (*value)->type.rank;
    int64_t perm[SPMX_MAX_RANK];
    for (int d = 0; d < rank; d++)
        perm[d] = d < rank - 2 ? d : 2 * rank - 3 - d;
    return spmx_emit_op_with(e, "transpose", SPMX_INPUTS(*value),
                             SPMX_ATTRIBUTES({"perm", SPMX_ATTRIBUTE_INTS, rank, .integers = perm}), value);
}
