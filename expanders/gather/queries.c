#include "expanders/gather/queries.h"

#include "mesh/scatter.h"
#include "plan/step.h"

#include <string.h>

typedef enum direction { TO_OWNERS, FROM_OWNERS } direction;

static void release_list(void *list) {
    spmx_scratch_release(&((spmx_query_list *)list)->memory);
}

static spmx_status reserve_list(spmx_call *call, spmx_query_list **list) {
    SPMX_TRY(spmx_block_reserve_object(call->out, list, sizeof **list, release_list));
    (*list)->memory.used = 0;
    return SPMX_OK;
}

spmx_status spmx_begin_queries(spmx_call *call, const spmx_type *type, int64_t elements,
                               spmx_query_list **list) {
    SPMX_TRY(reserve_list(call, list));
    spmx_query_list *l = *list;
    l->entries = (spmx_entries){.dtype = type->dtype, .rank = type->rank};
    l->elements = elements;
    SPMX_TRY(SPMX_TAKE(&l->memory, l->numbers, elements));
    SPMX_TRY(SPMX_TAKE(&l->memory, l->entries.coords, elements * type->rank));
    return spmx_scratch_take(&l->memory, &l->entries.values, elements, spmx_dtype_size(type->dtype));
}

/* Inputs: the outline and the list. */
static spmx_status post_queries(spmx_call *call) {
    const spmx_value *asked = call->step->inputs[0];
    const spmx_query_list *list = call->in[1]->values;
    spmx_peer_bytes *outbox = NULL;
    SPMX_TRY(spmx_reserve_peer_bytes(call->out, &outbox));
    return spmx_entries_post(call->mesh, &asked->type, &asked->layout, ~spmx_layout_axes(&asked->layout),
                             &list->entries, outbox, call->scratch);
}

/* The same inputs. */
static spmx_status place_queries(spmx_call *call) {
    const spmx_value *asked = call->step->inputs[0];
    const spmx_query_list *list = call->in[1]->values;
    int64_t *sent = NULL;
    SPMX_TRY(SPMX_TAKE(call->scratch, sent, list->entries.count));
    SPMX_TRY(
        spmx_entries_places(call->mesh, &asked->type, &asked->layout, &list->entries, sent, call->scratch));
    SPMX_TRY(spmx_block_reserve_values(call->out, list->elements));
    int64_t *places = call->out->values;
    for (int64_t i = 0; i < list->elements; i++)
        places[i] = list->numbers[i] < 0 ? -1 : sent[list->numbers[i]];
    return SPMX_OK;
}

/* Inputs: the outline and the inbox. */
static spmx_status collect_queries(spmx_call *call) {
    spmx_query_list *list = NULL;
    SPMX_TRY(reserve_list(call, &list));
    return spmx_entries_collect(&call->step->inputs[0]->type, call->in[1]->values, &list->memory,
                                &list->entries);
}

spmx_status spmx_emit_queries(spmx_expansion *e, spmx_value *list, const spmx_type *type,
                              const spmx_layout *layout, spmx_queries *q) {
    static const spmx_step_kind posting = {"post queries", post_queries, SPMX_SHARED},
                                placing = {"place queries", place_queries, SPMX_SHARED},
                                collecting = {"collect queries", collect_queries, SPMX_SHARED | SPMX_BORROWS};
    SPMX_TRY(spmx_new_outline(e, &(spmx_value){.type = *type, .layout = *layout}, &q->outline));
    SPMX_TRY(spmx_new_object(e, &q->outbox));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &posting, &q->outbox, q->outline, list));
    SPMX_TRY(spmx_emit_all_to_all(e, q->outbox, &q->inbox));
    SPMX_TRY(spmx_new_buffer(e, SPMX_I64, -1, &q->places));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &placing, &q->places, q->outline, list));
    SPMX_TRY(spmx_new_object(e, &q->arrived));
    return SPMX_EMIT_PLAIN(e, &collecting, &q->arrived, q->outline, q->inbox);
}

/* Inputs: the outline, the box whose parcels this rank sends, and the box whose parcels it receives. */
static spmx_status schedule_queries(spmx_call *call) {
    const spmx_type *type = &call->step->inputs[0]->type;
    spmx_schedule *schedule = NULL;
    SPMX_TRY(spmx_reserve_schedule(call->out, &schedule));
    SPMX_TRY(spmx_entries_manifest(type, call->in[1]->values, &schedule->sends));
    return spmx_entries_manifest(type, call->in[2]->values, &schedule->receives);
}

static spmx_status emit_schedule(spmx_expansion *e, const spmx_queries *q, direction way,
                                 spmx_value **schedule) {
    static const spmx_step_kind kind = {"schedule queries", schedule_queries, SPMX_SHARED};
    SPMX_TRY(spmx_new_object(e, schedule));
    return way == TO_OWNERS ? SPMX_EMIT_PLAIN(e, &kind, schedule, q->outline, q->outbox, q->inbox)
                            : SPMX_EMIT_PLAIN(e, &kind, schedule, q->outline, q->inbox, q->outbox);
}

static spmx_status new_send_buffer(spmx_expansion *e, spmx_value *schedule, spmx_dtype dtype, int64_t width,
                                   spmx_value **buffer) {
    const spmx_schedule *known = NULL;
    SPMX_TRY(spmx_known_object(e, schedule, &known));
    return spmx_new_buffer(e, dtype, known ? spmx_product((int64_t[]){known->sends.end, width}, 2) : -1,
                           buffer);
}

/* Inputs: the values, their places and the schedule. */
static spmx_status pack_values(spmx_call *call) {
    const int64_t *places = call->in[1]->values;
    const size_t size = spmx_dtype_size(call->out->dtype);
    SPMX_TRY(spmx_reserve_answers(call, ((const spmx_schedule *)call->in[2]->values)->sends.end));
    for (int64_t i = 0, count = call->in[1]->count; i < count; i++)
        if (places[i] >= 0)
            spmx_copy_element(call->out->values, places[i], call->in[0]->values, i, size);
    return SPMX_OK;
}

spmx_status spmx_emit_query_values(spmx_expansion *e, const spmx_queries *q, spmx_value *values,
                                   spmx_value **arrived) {
    static const spmx_step_kind kind = {"pack values", pack_values, 0};
    spmx_value *schedule = NULL, *sent = NULL;
    SPMX_TRY(emit_schedule(e, q, TO_OWNERS, &schedule));
    SPMX_TRY(new_send_buffer(e, schedule, values->type.dtype, 1, &sent));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &kind, &sent, values, q->places, schedule));
    return spmx_emit_row_exchange(e, schedule, 1, sent, arrived);
}

spmx_status spmx_new_answers(spmx_expansion *e, const spmx_queries *q, spmx_dtype dtype, int64_t width,
                             spmx_value **answers) {
    spmx_value *schedule = NULL;
    SPMX_TRY(emit_schedule(e, q, FROM_OWNERS, &schedule));
    return new_send_buffer(e, schedule, dtype, width, answers);
}

/* Inputs: the answers that came back, and the places. */
static spmx_status unpack_answers(spmx_call *call) {
    const int64_t *places = call->in[1]->values;
    const size_t size = (size_t) * (const int64_t *)call->params * spmx_dtype_size(call->out->dtype);
    const int padding = spmx_dtype_is_integer(call->out->dtype) ? 0xff : 0;
    for (int64_t i = 0, count = call->in[1]->count; i < count; i++)
        if (places[i] >= 0)
            spmx_copy_element(call->out->values, i, call->in[0]->values, places[i], size);
        else
            memset((char *)call->out->values + (size_t)i * size, padding, size);
    return SPMX_OK;
}

spmx_status spmx_emit_answers(spmx_expansion *e, const spmx_queries *q, spmx_value *answers, int64_t width,
                              spmx_value **result) {
    static const spmx_step_kind kind = {"unpack answers", unpack_answers, 0};
    spmx_value *schedule = NULL, *received = NULL;
    SPMX_TRY(emit_schedule(e, q, FROM_OWNERS, &schedule));
    SPMX_TRY(spmx_emit_row_exchange(e, schedule, width, answers, &received));
    return SPMX_EMIT(e, &kind, &width, result, received, q->places);
}

spmx_status spmx_cut_by_rows(spmx_expansion *e, const spmx_value *value, spmx_layout *layout) {
    *layout = (spmx_layout){.dim[0] = value->layout.dim[0]};
    return spmx_split_refine(e->mesh, &layout->dim[0], spmx_mesh_axes(e->mesh) & ~spmx_layout_axes(layout),
                             e->pool);
}
