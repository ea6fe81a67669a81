/* The steps that plan a route and carry it. */
#include "expanders/gather/gather.h"

#include "spmx/spmx.h"

static void release_route(void *route) {
    spmx_route_release(route);
}

static void release_service(void *service) {
    spmx_service_release(service);
}

/* Inputs: the bags, and the outline of the table's rows. */
static spmx_status plan_route(spmx_call *call) {
    const spmx_listed_bags *listed = call->in[0]->values;
    const spmx_value *rows = call->step->inputs[1];
    spmx_route *route = NULL;
    spmx_locator locator;
    SPMX_TRY(spmx_block_reserve_object(call->out, &route, sizeof *route, release_route));
    SPMX_TRY(spmx_locator_init(&locator, call->mesh, 1, rows->type.shape, &rows->layout, call->scratch));
    struct spmx_cut *owners = &locator.dim[0];
    int base = spmx_mesh_project(call->mesh, call->mesh->rank, ~spmx_layout_axes(&rows->layout));
    for (int part = 0; part < owners->parts; part++) {
        owners->bounds[part + 1] *= listed->planes;
        owners->ranks[part] += base;
    }
    return spmx_route_plan(route, &listed->bags, owners, call->mesh->rank, call->params, call->kernels,
                           call->scratch);
}

/* Inputs: the route, and the requests of others. */
static spmx_status plan_service(spmx_call *call) {
    spmx_service *service = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &service, sizeof *service, release_service));
    return spmx_service_plan(service, call->in[0]->values, call->in[1]->values);
}

/* An exchange takes its schedule from the start of an object. */
static spmx_status schedule_weights(spmx_call *call) {
    spmx_schedule *schedule = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &schedule, sizeof *schedule, NULL));
    *schedule = ((const spmx_service *)call->in[0]->values)->weights;
    return SPMX_OK;
}

/* Inputs: the route and the weights. */
static spmx_status order_weights(spmx_call *call) {
    const spmx_route *route = call->in[0]->values;
    if (!route->entry) {
        call->out->values = call->in[1]->values;
        return SPMX_OK;
    }
    if (call->step->output->grows)
        SPMX_TRY(spmx_block_reserve_values(call->out, route->entry_count));
    spmx_route_weigh(route, call->out->dtype, call->out->values, call->in[1]->values);
    return SPMX_OK;
}

typedef struct serving {
    int64_t width, max;
} serving;

/* Inputs: the table, the service, and any weights that came. */
static spmx_status serve(spmx_call *call) {
    const serving *how = call->params;
    const spmx_service *service = call->in[1]->values;
    if (call->step->output->grows)
        SPMX_TRY(spmx_block_reserve_values(call->out, service->rows.sends.end * how->width));
    spmx_sum_rows(call, &service->copies, call->in[0], NULL, how->width, false);
    spmx_sum_rows(call, &service->sums, call->in[0], call->input_count > 2 ? call->in[2] : NULL, how->width,
                  how->max);
    return SPMX_OK;
}

static const spmx_step_kind route_step = {"plan route", plan_route, SPMX_SHARED},
                            service_step = {"plan service", plan_service, SPMX_SHARED | SPMX_BORROWS},
                            schedule_step = {"schedule weights", schedule_weights,
                                             SPMX_SHARED | SPMX_BORROWS},
                            weights_step = {"order weights", order_weights, SPMX_SHARED | SPMX_BORROWS},
                            serve_step = {"serve rows", serve, 0};

static int64_t width_of(const spmx_gathering *g) {
    return g->table->block.extent[g->table->type.rank - 1];
}

static const spmx_split *rows_split(const spmx_gathering *g) {
    return &g->table->layout.dim[g->table->type.rank - 2];
}

static bool has_all_rows(const spmx_expansion *e, const spmx_gathering *g) {
    spmx_split along_bags = g->by_columns ? g->ids->layout.dim[g->leading] : (spmx_split){0};
    return spmx_split_refines(e->mesh, &along_bags, rows_split(g),
                              g->table->type.shape[g->table->type.rank - 2]);
}

static bool pushes(const spmx_route_terms *terms) {
    return terms->strategy != SPMX_EXCHANGE_PULL && terms->strategy != SPMX_EXCHANGE_GATHER;
}

/* Says no more than the choice needs, so that products of several widths share one route. */
static spmx_route_terms terms_of(const spmx_expansion *e, const spmx_gathering *g, bool local) {
    spmx_route_terms terms = {.row_bytes = 1,
                              .strategy = (int16_t)e->plan->exchange,
                              .lasting = g->bags->constant,
                              .weighted = g->weights != NULL};
    bool single_rows = g->leading == g->ids->type.rank && terms.strategy != SPMX_EXCHANGE_PUSH;
    if (local || (pushes(&terms) && (g->needs_rows || single_rows)))
        terms.strategy = SPMX_EXCHANGE_PULL;
    int size = (int)spmx_dtype_size(g->type.dtype), columns = g->type.rank - 1;
    if (pushes(&terms) && g->weights && !(g->weights->constant && terms.lasting))
        terms.weight_bytes = size;
    if (pushes(&terms) && (terms.weight_bytes || !terms.lasting))
        terms.row_bytes = size * g->type.shape[columns] / spmx_split_parts(e->mesh, &g->layout.dim[columns]);
    return terms;
}

static spmx_status emit_plan(spmx_expansion *e, spmx_gathering *g, const spmx_route_terms *terms) {
    spmx_value like = {.type = {SPMX_U8, false, 1, {g->table->type.shape[g->table->type.rank - 2]}},
                       .layout.dim[0] = *rows_split(g)};
    spmx_value *rows = NULL;
    SPMX_TRY(spmx_new_outline(e, &like, &rows));
    SPMX_TRY(spmx_new_object(e, &g->route));
    SPMX_TRY(SPMX_EMIT(e, &route_step, terms, &g->route, g->bags, rows));
    if (!g->weights)
        return SPMX_OK;
    const spmx_route *route = NULL;
    SPMX_TRY(spmx_known_object(e, g->route, &route));
    SPMX_TRY(spmx_new_buffer(e, g->type.dtype, route ? route->entry_count : -1, &g->route_weights));
    return SPMX_EMIT_PLAIN(e, &weights_step, &g->route_weights, g->route, g->weights);
}

static spmx_status emit_fetch(spmx_expansion *e, spmx_gathering *g, const spmx_route_terms *terms) {
    spmx_value *inbox = NULL, *schedule = NULL, *inputs[3] = {g->table};
    const spmx_service *known = NULL;
    SPMX_TRY(spmx_emit_all_to_all(e, g->route, &inbox));
    SPMX_TRY(spmx_new_object(e, &inputs[1]));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &service_step, &inputs[1], g->route, inbox));
    SPMX_TRY(spmx_known_object(e, inputs[1], &known));
    /* Rows of half precision travel as they are, unless sums travel with them. */
    spmx_dtype dtype = pushes(terms) ? g->type.dtype : g->table->type.dtype;
    if (g->weights && pushes(terms)) {
        SPMX_TRY(spmx_new_object(e, &schedule));
        SPMX_TRY(SPMX_EMIT_PLAIN(e, &schedule_step, &schedule, inputs[1]));
        SPMX_TRY(spmx_new_buffer(e, dtype, known ? known->weights.receives.end : -1, &inputs[2]));
        SPMX_TRY(spmx_emit_exchange(e, schedule, spmx_dtype_size(dtype), g->route_weights, &inputs[2]));
    }
    serving how = {width_of(g), g->max};
    SPMX_TRY(spmx_new_buffer(e, dtype, known ? known->rows.sends.end * how.width : -1, &g->served));
    SPMX_TRY(spmx_emit(e, &serve_step, &how, sizeof how, inputs, inputs[2] ? 3 : 2, &g->served));
    SPMX_TRY(spmx_new_buffer(e, dtype, known ? known->rows.receives.end * how.width : -1, &g->fetched));
    return spmx_emit_exchange(e, inputs[1], (size_t)how.width * spmx_dtype_size(dtype), g->served,
                              &g->fetched);
}

static void give_reason(spmx_expansion *e, const spmx_route_terms *terms, bool local) {
    static const char *const forced[] = {[SPMX_EXCHANGE_GATHER] = "gather: each rank fetches all rows",
                                         [SPMX_EXCHANGE_PULL] =
                                             "pull: each rank fetches the rows that it names",
                                         [SPMX_EXCHANGE_PUSH] = "push: the owners of rows send sums",
                                         [SPMX_EXCHANGE_MIXED] = NULL};
    const char *chosen = terms->lasting ? "mixed: the fewest rows and sums, by a minimum vertex cover"
                                        : "pull or push, whichever is less for each pair of ranks";
    if (local)
        spmx_label_add(&e->reason, "each rank holds all rows that it can name");
    else
        spmx_label_add(&e->reason, "%s; planned %s",
                       forced[terms->strategy] ? forced[terms->strategy] : chosen,
                       terms->lasting ? "once" : "in each step");
}

spmx_status spmx_emit_route(spmx_expansion *e, spmx_gathering *g) {
    bool local = has_all_rows(e, g);
    spmx_route_terms terms = terms_of(e, g, local);
    give_reason(e, &terms, local);
    SPMX_TRY(emit_plan(e, g, &terms));
    return local ? SPMX_OK : emit_fetch(e, g, &terms);
}

spmx_status spmx_emit_gathered(spmx_expansion *e, const spmx_gathering *g, spmx_value *divisors,
                               spmx_value **result) {
    spmx_segment_reduce how = {.from = g->table,
                               .lists = g->route,
                               .offset = offsetof(spmx_route, near),
                               .weights = g->route_weights,
                               .width = width_of(g),
                               .max = g->max,
                               .has_start = g->leading < g->ids->type.rank};
    if (g->served) {
        spmx_value *near = NULL, *like = *result;
        SPMX_TRY(like->local
                     ? spmx_new_buffer(e, like->type.dtype, like->grows ? -1 : like->block.count, &near)
                     : spmx_new_like(e, like, like->type.dtype, &near));
        /* A constant needs no time to overlap with. */
        how.after = g->table->constant && g->route->constant ? NULL : g->served;
        SPMX_TRY(spmx_emit_segment_reduce(e, &how, &near));
        how.from = g->fetched;
        how.offset = offsetof(spmx_route, far);
        how.onto = near;
        how.after = NULL;
    }
    how.divisors = divisors;
    return spmx_emit_segment_reduce(e, &how, result);
}

spmx_status spmx_emit_swap(spmx_expansion *e, spmx_value **value) {
    int rank = (*value)->type.rank;
    spmx_label perm = {"perm=["};
    for (int d = 0; d < rank - 2; d++)
        spmx_label_add(&perm, "%d, ", d);
    spmx_label_add(&perm, "%d, %d]", rank - 1, rank - 2);
    return spmx_emit_op(e, "transpose", SPMX_INPUTS(*value), perm.text, value);
}
