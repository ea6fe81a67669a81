#include "expanders/gather/halo.h"

#include "expanders/sparse/spgemm.h"
#include "plan/step.h"
#include "spmx/spmx.h"

static void release_owners(void *owners) {
    spmx_owners_release(owners);
}

static void release_leaves(void *leaves) {
    spmx_leaves_release(leaves);
}

static void release_roots(void *roots) {
    spmx_roots_release(roots);
}

spmx_status spmx_reserve_leaves(spmx_block *block, spmx_leaves **leaves) {
    return spmx_block_reserve_object(block, leaves, sizeof **leaves, release_leaves);
}

static spmx_status list_single_bags(spmx_call *call) {
    spmx_id_source source = *(const spmx_id_source *)call->params;
    const spmx_block *of = call->in[0];
    const spmx_column_index *index = of->values;
    spmx_bags *bags = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &bags, sizeof *bags, NULL));
    *bags = source == SPMX_IDS_IN_VALUES ? (spmx_bags){of->count, NULL, of->values, of->dtype}
            : source == SPMX_IDS_OF_ROWS ? (spmx_bags){of->rows, NULL, of->row_coords, SPMX_I64}
                                         : (spmx_bags){index->count, NULL, index->columns, SPMX_I64};
    return SPMX_OK;
}

spmx_status spmx_emit_single_bags(spmx_expansion *e, spmx_value *of, spmx_id_source source,
                                  spmx_value **bags) {
    static const spmx_step_kind kind = {"list ids", list_single_bags, SPMX_SHARED | SPMX_BORROWS};
    SPMX_TRY(spmx_new_object(e, bags));
    return SPMX_EMIT(e, &kind, &source, bags, of);
}

typedef struct owners_params {
    spmx_axes among;
    int32_t all_ghosts, hypersparse;
} owners_params;

/* Input: the outline of the table up to the dimension of its rows. */
static spmx_status find_owners(spmx_call *call) {
    const owners_params *params = call->params;
    const spmx_value *rows = call->step->inputs[0];
    int d = rows->type.rank - 1;
    spmx_owners *owners = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &owners, sizeof *owners, release_owners));
    return spmx_owners_init(owners, call->mesh,
                            &(spmx_ownership){&rows->layout.dim[d], rows->type.shape[d],
                                              spmx_product(rows->block.extent, d), params->among,
                                              params->all_ghosts, params->hypersparse});
}

/* Inputs: the bags and the owners. */
static spmx_status plan_leaves(spmx_call *call) {
    spmx_leaves *leaves = NULL;
    SPMX_TRY(spmx_reserve_leaves(call->out, &leaves));
    return spmx_leaves_plan(leaves, call->in[0]->values, call->in[1]->values, call->params, call->kernels,
                            call->scratch);
}

/* Inputs: the leaves, the requests that have arrived, and the pattern of a sparse table. */
static spmx_status plan_roots(spmx_call *call) {
    spmx_roots *roots = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &roots, sizeof *roots, release_roots));
    return spmx_roots_plan(roots, call->in[0]->values, call->in[1]->values,
                           call->input_count > 2 ? call->in[2] : NULL, call->mesh->rank);
}

/* Inputs: the leaves and the weights. The parameter says whether they are added, so that a pushed row needs
 * 0. */
static spmx_status order_weights(spmx_call *call) {
    const spmx_leaves *leaves = call->in[0]->values;
    if (!leaves->weight_places) {
        call->out->values = call->in[1]->values;
        return SPMX_OK;
    }
    if (call->step->output->grows)
        SPMX_TRY(spmx_block_reserve_values(call->out, leaves->weight_count));
    spmx_take_weights(call->out->values, call->in[1]->values, call->out->dtype, leaves->weight_places,
                      leaves->weight_count);
    for (int64_t i = 0; *(const bool *)call->params && i < leaves->weight_count; i++)
        if (leaves->weight_places[i] < 0)
            spmx_store_integer(call->out->dtype, call->out->values, i, 0);
    return SPMX_OK;
}

/* Inputs: the leaves and the roots. */
static spmx_status make_schedule(spmx_call *call) {
    spmx_schedule *schedule = NULL;
    SPMX_TRY(spmx_reserve_schedule(call->out, &schedule));
    return spmx_halo_schedule(schedule, call->in[0]->values, call->in[1]->values,
                              *(const spmx_halo_traffic *)call->params, call->mesh->rank);
}

spmx_status spmx_emit_schedule(spmx_expansion *e, const spmx_halo *halo, spmx_halo_traffic traffic,
                               spmx_value **schedule) {
    static const spmx_step_kind kind = {"schedule halo", make_schedule, SPMX_SHARED};
    SPMX_TRY(spmx_new_object(e, schedule));
    return SPMX_EMIT(e, &kind, &traffic, schedule, halo->leaves, halo->roots);
}

spmx_status spmx_emit_row_exchange(spmx_expansion *e, spmx_value *schedule, int64_t width, spmx_value *from,
                                   spmx_value **into) {
    const spmx_schedule *known = NULL;
    spmx_dtype dtype = from->type.dtype;
    SPMX_TRY(spmx_known_object(e, schedule, &known));
    SPMX_TRY(spmx_new_buffer(e, dtype, known ? known->receives.end * width : -1, into));
    if (dtype == SPMX_STR)
        return spmx_emit_string_exchange(e, schedule, width, from, into);
    return spmx_emit_exchange(e, schedule, (size_t)width * spmx_dtype_size(dtype), from, into);
}

/* The outline leaves out the width, so that tables of several widths share one plan. */
spmx_status spmx_emit_owners(spmx_expansion *e, const spmx_halo_request *request, spmx_value **owners) {
    static const spmx_step_kind kind = {"find owners", find_owners, SPMX_SHARED};
    spmx_value *table = request->table, *outline = NULL;
    spmx_value rows = {.type = {.dtype = SPMX_U8, .rank = request->dimension + 1}};
    owners_params params = {request->among, request->all_ghosts, table->type.sparse};
    table->open = false;
    for (int d = 0; d <= request->dimension; d++) {
        rows.type.shape[d] = table->type.shape[d];
        rows.layout.dim[d] = table->layout.dim[d];
    }
    SPMX_TRY(spmx_new_outline(e, &rows, &outline));
    SPMX_TRY(spmx_new_object(e, owners));
    return SPMX_EMIT(e, &kind, &params, owners, outline);
}

static spmx_status emit_weights(spmx_expansion *e, spmx_value *weights, spmx_halo *halo) {
    static const spmx_step_kind kind = {"order weights", order_weights, SPMX_SHARED | SPMX_BORROWS};
    const spmx_leaves *known = NULL;
    spmx_value *schedule = NULL;
    SPMX_TRY(spmx_known_object(e, halo->leaves, &known));
    SPMX_TRY(spmx_new_buffer(e, weights->type.dtype, known ? known->weight_count : -1, &halo->weights));
    SPMX_TRY(SPMX_EMIT(e, &kind, &halo->adds_weights, &halo->weights, halo->leaves, weights));
    if (!halo->pushes)
        return SPMX_OK;
    SPMX_TRY(spmx_emit_schedule(e, halo, SPMX_HALO_WEIGHTS, &schedule));
    return spmx_emit_row_exchange(e, schedule, 1, halo->weights, &halo->pushed_weights);
}

spmx_status spmx_emit_halo(spmx_expansion *e, const spmx_halo_request *request, spmx_halo *halo) {
    static const spmx_step_kind leaves_step = {"plan halo leaves", plan_leaves, SPMX_SHARED},
                                roots_step = {"plan halo roots", plan_roots, SPMX_SHARED};
    int strategy = request->options.strategy;
    spmx_value *owners = NULL, *inputs[3] = {NULL, NULL, request->table->pattern};
    spmx_axes copied = request->among & ~spmx_split_axes(&request->table->layout.dim[request->dimension]);
    *halo = (spmx_halo){.all_ghosts = request->all_ghosts || copied, .adds_weights = request->adds_weights};
    halo->pushes = request->among && !halo->all_ghosts && strategy != SPMX_EXCHANGE_PULL &&
                   strategy != SPMX_EXCHANGE_GATHER;
    SPMX_ASSERT(request->among || !request->all_ghosts);
    SPMX_TRY(spmx_emit_owners(e, request, &owners));
    SPMX_TRY(spmx_new_object(e, &halo->leaves));
    SPMX_TRY(SPMX_EMIT(e, &leaves_step, &request->options, &halo->leaves, request->bags, owners));
    if (request->among) {
        inputs[0] = halo->leaves;
        SPMX_TRY(spmx_emit_all_to_all(e, halo->leaves, &inputs[1]));
        SPMX_TRY(spmx_new_object(e, &halo->roots));
        SPMX_TRY(spmx_emit(e, &roots_step, NULL, 0, inputs, inputs[2] ? 3 : 2, &halo->roots));
    }
    return request->weights ? emit_weights(e, request->weights, halo) : SPMX_OK;
}

typedef struct serving {
    int64_t width;
    spmx_reduction reduction;
    spmx_halo_traffic traffic;
    bool adds_weights;
} serving;

/* The elements in a row of `dtype` on its way: 8-bit rows travel with their scales. */
static int64_t travelling_width(const spmx_gather_reduce *gather, spmx_dtype dtype) {
    return gather->width + (spmx_is_quantized(dtype, gather->dtype) ? SPMX_SCALE_BYTES : 0);
}

static int64_t count_served(const spmx_roots *roots, spmx_halo_traffic traffic) {
    return (traffic == SPMX_HALO_PUSHED ? 0 : roots->pulled.count) +
           (traffic == SPMX_HALO_PULLED ? 0 : roots->pushed.count);
}

/* Inputs: the table, the roots, and any weights that came. Rows of one kind alone lie one after another. */
static spmx_status serve(spmx_call *call) {
    const serving *how = call->params;
    const spmx_roots *roots = call->in[1]->values;
    spmx_segments pulled = roots->pulled, pushed = roots->pushed;
    if (how->traffic != SPMX_HALO_ROWS)
        pulled.target = pushed.target = NULL;
    if (call->step->output->grows)
        SPMX_TRY(spmx_block_reserve_values(call->out, count_served(roots, how->traffic) * how->width));
    if (how->traffic != SPMX_HALO_PUSHED)
        spmx_copy_segments(call, &pulled, call->in[0], how->width);
    if (how->traffic != SPMX_HALO_PULLED)
        spmx_reduce_segments(call, &pushed, call->in[0], call->input_count > 2 ? call->in[2] : NULL,
                             how->width, how->reduction, how->adds_weights);
    return SPMX_OK;
}

spmx_status spmx_emit_served(spmx_expansion *e, const spmx_halo *halo, spmx_halo_traffic traffic,
                             spmx_gather_reduce *gather) {
    static const spmx_step_kind kind = {"serve rows", serve, 0};
    spmx_value *inputs[] = {gather->table, halo->roots,
                            traffic == SPMX_HALO_PULLED ? NULL : halo->pushed_weights};
    spmx_dtype dtype = traffic == SPMX_HALO_PUSHED ? gather->dtype : gather->table->type.dtype;
    serving how = {travelling_width(gather, dtype), gather->reduction, traffic, halo->adds_weights};
    const spmx_roots *known = NULL;
    SPMX_TRY(spmx_known_object(e, halo->roots, &known));
    SPMX_TRY(
        spmx_new_buffer(e, dtype, known ? count_served(known, traffic) * how.width : -1, &gather->served));
    return spmx_emit(e, &kind, &how, sizeof how, inputs, inputs[2] ? 3 : 2, &gather->served);
}

static spmx_status emit_traffic(spmx_expansion *e, const spmx_halo *halo, spmx_halo_traffic traffic,
                                spmx_gather_reduce *gather, spmx_value **received) {
    spmx_value *schedule = NULL;
    SPMX_TRY(spmx_emit_schedule(e, halo, traffic, &schedule));
    SPMX_TRY(spmx_emit_served(e, halo, traffic, gather));
    return spmx_emit_row_exchange(e, schedule, travelling_width(gather, gather->served->type.dtype),
                                  gather->served, received);
}

/* Inputs: the ghost rows so far, the rows that were pulled in half precision or 8 bits, and the leaves. */
static spmx_status widen_pulled(spmx_call *call) {
    const spmx_block *pulled = call->in[1];
    const spmx_halo_links *links = &((const spmx_leaves *)call->in[2]->values)->links;
    int64_t width = *(const int64_t *)call->params;
    for (const spmx_halo_link *link = links->items; link < links->items + links->count; link++) {
        float *to = (float *)call->out->values + link->first * width;
        if (pulled->dtype == SPMX_U8)
            call->kernels->dequantize(
                to, (const uint8_t *)pulled->values + link->first_pulled * (width + SPMX_SCALE_BYTES),
                link->pulled, width);
        else
            call->kernels->cast(SPMX_F32, to, pulled->dtype,
                                (const uint16_t *)pulled->values + link->first_pulled * width,
                                link->pulled * width);
    }
    return SPMX_OK;
}

/* Inputs: the ghost rows so far, the table, and the roots. */
static spmx_status copy_own_rows(spmx_call *call) {
    const spmx_roots *roots = call->in[2]->values;
    spmx_copy_segments(call, &roots->own, call->in[1], *(const int64_t *)call->params);
    return SPMX_OK;
}

static spmx_status complete_ghosts(spmx_expansion *e, const spmx_step_kind *kind, spmx_value *rows,
                                   spmx_value *plan, spmx_gather_reduce *gather) {
    spmx_value *so_far = gather->ghosts;
    int64_t width = travelling_width(gather, so_far->type.dtype);
    SPMX_TRY(spmx_new_buffer_like(e, so_far, &gather->ghosts));
    return SPMX_EMIT(e, kind, &width, &gather->ghosts, so_far, rows, plan);
}

/* Rows of half precision or of 8 bits are pulled as they are, but pushed as the f32 in which they were added
 * up. */
spmx_status spmx_emit_ghosts(spmx_expansion *e, const spmx_halo *halo, spmx_gather_reduce *gather) {
    static const spmx_step_kind widening = {"widen ghost rows", widen_pulled, SPMX_UPDATES},
                                copying = {"copy own rows", copy_own_rows, SPMX_UPDATES};
    spmx_value *pulled = NULL;
    if (!halo->roots)
        return SPMX_OK;
    if (halo->pushes && gather->dtype != gather->table->type.dtype) {
        SPMX_TRY(emit_traffic(e, halo, SPMX_HALO_PULLED, gather, &pulled));
        SPMX_TRY(emit_traffic(e, halo, SPMX_HALO_PUSHED, gather, &gather->ghosts));
        return complete_ghosts(e, &widening, pulled, halo->leaves, gather);
    }
    SPMX_TRY(emit_traffic(e, halo, SPMX_HALO_ROWS, gather, &gather->ghosts));
    return halo->all_ghosts ? complete_ghosts(e, &copying, gather->table, halo->roots, gather) : SPMX_OK;
}

spmx_status spmx_emit_gather_reduce(spmx_expansion *e, const spmx_halo *halo,
                                    const spmx_gather_reduce *gather, spmx_value *partial,
                                    spmx_value **result) {
    spmx_segment_reduce how = {.from = gather->table,
                               .lists = halo->leaves,
                               .offset = offsetof(spmx_leaves, local),
                               .weights = halo->weights,
                               .width = gather->width,
                               .tiling_width = gather->tiling_width,
                               .reduction = gather->reduction,
                               .adds_weights = halo->adds_weights};
    if (gather->ghosts) {
        spmx_value *like = *result;
        if (!partial)
            SPMX_TRY(like->local ? spmx_new_buffer_like(e, like, &partial)
                                 : spmx_new_like(e, like, like->type.dtype, &partial));
        /* Waiting for `served` overlaps this with the exchange. Constants are not sent in a run. */
        how.after = gather->table->constant && halo->leaves->constant ? NULL : gather->served;
        SPMX_TRY(spmx_emit_segment_reduce(e, &how, &partial));
        how.from = gather->ghosts;
        how.offset = offsetof(spmx_leaves, remote);
        how.onto = partial;
        how.after = NULL;
    }
    how.divisors = gather->divisors;
    return spmx_emit_segment_reduce(e, &how, result);
}

spmx_status spmx_emit_named_rows(spmx_expansion *e, spmx_value *table, spmx_value *bags, int64_t count,
                                 spmx_dtype dtype, spmx_value **rows) {
    spmx_halo_request request = {.bags = bags,
                                 .table = table,
                                 .among = spmx_split_axes(&table->layout.dim[0]),
                                 .options.strategy = SPMX_EXCHANGE_PULL};
    spmx_gather_reduce gather = {.table = table, .width = spmx_width_of(table, dtype), .dtype = dtype};
    spmx_halo halo;
    SPMX_TRY(spmx_emit_halo(e, &request, &halo));
    SPMX_TRY(spmx_emit_ghosts(e, &halo, &gather));
    SPMX_TRY(spmx_new_buffer(e, dtype, count < 0 ? -1 : count * gather.width, rows));
    return spmx_emit_gather_reduce(e, &halo, &gather, NULL, rows);
}
