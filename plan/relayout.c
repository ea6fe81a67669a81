/* Changes of layout as steps, and what they cost. */
#include "mesh/axis_collective.h"
#include "mesh/scatter.h"
#include "plan/hops.h"
#include "plan/step.h"
#include "plan/values_only.h"

#include <string.h>

enum { SMALL_SPARSE_BYTES = 1 << 20 };

/* Constants move once, so their bytes only break ties. */
static const double constant_discount = 0.01;
/* At its peak a rank holds a copy of a sparse tensor about this many times: as a message, as loose entries,
 * as a block, and as the index lists of the ops that use it. */
static const double sparse_copy_weight = 4;

static spmx_change change_of(const spmx_step *step, const spmx_value *to) {
    return (spmx_change){to->type, step->inputs[0]->layout, to->layout};
}

static spmx_status view_own_part(spmx_call *call) {
    spmx_box box = spmx_block_box(call->in[0]);
    int64_t first = call->out->count ? spmx_box_index(&box, call->out->offset) : 0;
    call->out->values = (char *)call->in[0]->values + (size_t)first * spmx_dtype_size(call->out->dtype);
    return SPMX_OK;
}

static spmx_status copy_own_part(spmx_call *call) {
    spmx_box from = spmx_block_box(call->in[0]), to = spmx_block_box(call->out);
    spmx_box_copy(call->out->dtype, &to, call->out->values, &to, call->in[0]->values, &from);
    return SPMX_OK;
}

/* The entries of a row that lie in the box of `out`: from `*first`, as many as it returns. */
static int64_t entries_inside(const spmx_block *in, int64_t row, const spmx_block *out, int64_t *first) {
    int last = in->rank - 1;
    for (int d = 0; d < last; d++)
        if ((uint64_t)(in->row_coords[row * last + d] - out->offset[d]) >= (uint64_t)out->extent[d])
            return 0;
    const int64_t *columns = in->columns + in->row_start[row];
    int64_t length = in->row_start[row + 1] - in->row_start[row];
    int64_t skipped = spmx_lower_bound(columns, length, out->offset[last]);
    *first = in->row_start[row] + skipped;
    return spmx_lower_bound(columns, length, out->offset[last] + out->extent[last]) - skipped;
}

static spmx_status keep_own_entries(spmx_call *call) {
    const spmx_block *in = call->in[0];
    spmx_block *out = call->out;
    int64_t rows = 0, count = 0, first = 0, leading = in->rank - 1;
    for (int64_t row = 0; row < in->rows; row++) {
        int64_t inside = entries_inside(in, row, out, &first);
        rows += inside > 0;
        count += inside;
    }
    SPMX_TRY(spmx_block_reserve_sparse(out, rows, count));
    size_t size = spmx_dtype_size(in->dtype);
    for (int64_t row = 0, kept = 0; row < in->rows; row++) {
        int64_t inside = entries_inside(in, row, out, &first), at = out->row_start[kept];
        if (!inside)
            continue;
        memcpy(out->row_coords + kept * leading, in->row_coords + row * leading,
               (size_t)leading * sizeof(int64_t));
        memcpy(out->columns + at, in->columns + first, (size_t)inside * sizeof(int64_t));
        memcpy((char *)out->values + (size_t)at * size, (const char *)in->values + (size_t)first * size,
               (size_t)inside * size);
        out->row_start[++kept] = at + inside;
    }
    return SPMX_OK;
}

/* Inputs: the block, and the outline of what it becomes. */
static spmx_status post_entries(spmx_call *call) {
    spmx_change change = change_of(call->step, call->step->inputs[1]);
    spmx_peer_bytes *outbox = NULL;
    SPMX_TRY(spmx_reserve_peer_bytes(call->out, &outbox));
    return spmx_block_post(call->mesh, &change, call->in[0], outbox, call->scratch);
}

static spmx_status collect_entries(spmx_call *call) {
    return spmx_block_collect(&call->step->output->type, call->in[0]->values, call->out, call->scratch);
}

static void release_move(void *move) {
    spmx_move_release(move);
}

/* Inputs: the two outlines. */
static spmx_status plan_move(spmx_call *call) {
    spmx_change change = change_of(call->step, call->step->inputs[1]);
    spmx_move *move = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &move, sizeof *move, release_move));
    return spmx_move_plan(move, call->mesh, &change);
}

/* Inputs: the old block and the move; for unpacking, what was received comes before them. */
static spmx_status pack(spmx_call *call) {
    spmx_move_pack(call->in[1]->values, call->in[0], call->out->values);
    return SPMX_OK;
}

static spmx_status unpack(spmx_call *call) {
    spmx_move_unpack(call->in[2]->values, call->in[1], call->in[0]->values, call->out);
    return SPMX_OK;
}

static const spmx_step_kind view_own_step = {"keep own part", view_own_part, SPMX_VIEWS},
                            copy_own_step = {"keep own part", copy_own_part, 0},
                            own_entries_step = {"keep own entries", keep_own_entries, 0},
                            post_step = {"post entries", post_entries, 0},
                            collect_step = {"collect entries", collect_entries, 0},
                            plan_move_step = {"plan move", plan_move, SPMX_SHARED},
                            pack_step = {"pack", pack, 0}, unpack_step = {"unpack", unpack, 0},
                            complete_step = {"add own part", unpack, SPMX_UPDATES};

static spmx_status emit_entries(spmx_expansion *e, spmx_value *from, spmx_value **to) {
    spmx_value *outline = NULL, *outbox = NULL, *inbox = NULL;
    SPMX_TRY(spmx_new_outline(e, *to, &outline));
    SPMX_TRY(spmx_new_object(e, &outbox));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &post_step, &outbox, from, outline));
    SPMX_TRY(spmx_emit_all_to_all(e, outbox, &inbox));
    return SPMX_EMIT_PLAIN(e, &collect_step, to, inbox);
}

static spmx_status emit_boxes(spmx_expansion *e, const spmx_change *change, spmx_value *from,
                              spmx_value **to) {
    spmx_dtype dtype = change->type.dtype;
    spmx_value *old = NULL, *new = NULL, *move = NULL, *sent = from, *received = NULL;
    SPMX_TRY(spmx_new_outline(e, from, &old));
    SPMX_TRY(spmx_new_outline(e, *to, &new));
    SPMX_TRY(spmx_new_object(e, &move));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &plan_move_step, &move, old, new));
    SPMX_TRY(spmx_evaluate(e, move));
    const spmx_schedule *schedule = move->block.values;
    if (!spmx_change_sends_in_place(e->mesh, change)) {
        SPMX_TRY(spmx_new_buffer(e, dtype, schedule->sends.end, &sent));
        SPMX_TRY(SPMX_EMIT_PLAIN(e, &pack_step, &sent, from, move));
    }
    bool in_place = spmx_change_receives_in_place(e->mesh, change);
    SPMX_TRY(in_place ? spmx_new_like(e, *to, dtype, &received)
                      : spmx_new_buffer(e, dtype, schedule->receives.end, &received));
    SPMX_TRY(spmx_emit_exchange(e, move, spmx_dtype_size(dtype), sent, &received));
    return SPMX_EMIT_PLAIN(e, in_place ? &complete_step : &unpack_step, to, received, from, move);
}

static spmx_status convert(spmx_expansion *e, spmx_value *from, const spmx_layout *layout, spmx_value **to) {
    spmx_change change = {from->type, from->layout, *layout};
    SPMX_TRY(spmx_new_value(e, &from->type, layout, to));
    (*to)->entries = from->entries;
    if (!spmx_change_is_local(e->mesh, &change)) {
        if (from->type.sparse || from->type.dtype == SPMX_STR)
            return emit_entries(e, from, to);
        int hops = spmx_collective_hops(e->mesh, &change);
        return hops ? spmx_emit_hops(e, hops, from, to) : emit_boxes(e, &change, from, to);
    }
    if (from->type.sparse)
        return SPMX_EMIT_PLAIN(e, &own_entries_step, to, from);
    return SPMX_EMIT_PLAIN(e, spmx_change_sends_in_place(e->mesh, &change) ? &view_own_step : &copy_own_step,
                           to, from);
}

static bool changes_values_only(const spmx_value *value) {
    return value->pattern && value->pattern->constant && !value->constant;
}

double spmx_value_bytes(const spmx_value *value) {
    size_t index_bytes = value->type.sparse ? sizeof(uint32_t) * (size_t)value->type.rank : 0;
    return value->entries * (double)(spmx_dtype_size(value->type.dtype) + index_bytes);
}

static double traffic(const spmx_mesh *mesh, const spmx_value *value, const spmx_layout *from,
                      const spmx_layout *to) {
    double bytes = changes_values_only(value) ? value->entries * (double)spmx_dtype_size(value->type.dtype)
                                              : spmx_value_bytes(value);
    return bytes * spmx_change_traffic(mesh, &(spmx_change){value->type, *from, *to});
}

/* Of the layouts that the tensor already has, the one that is nearest to `layout`. */
static spmx_value *nearest(const spmx_mesh *mesh, const spmx_value *value, const spmx_layout *layout,
                           double *bytes) {
    spmx_value *best = NULL;
    for (spmx_value *form = value->original; form; form = form->next_conversion) {
        bool equal = spmx_layout_equal(mesh, &value->type, &form->layout, layout);
        double cost = equal ? 0 : traffic(mesh, value, &form->layout, layout);
        /* A sum is taken once, so that all its users see the same bits. */
        if (!best || equal || best->layout.partial || cost < *bytes) {
            best = form;
            *bytes = cost;
        }
        if (equal)
            break;
    }
    return best;
}

/* Where a pending reduction costs least to take: each rank along the partial axes gets its share of the
 * block. */
static spmx_status scattered_layout(spmx_expansion *e, const spmx_value *value, spmx_layout *layout) {
    *layout = spmx_layout_reduced(&value->layout);
    int chosen = 0, span = spmx_mesh_span(e->mesh, value->layout.partial);
    int64_t longest = -1;
    for (int d = 0; d < value->type.rank && longest < span; d++) {
        int64_t each = value->type.shape[d] / spmx_split_parts(e->mesh, &layout->dim[d]);
        chosen = each > longest ? d : chosen;
        longest = spmx_max(longest, each);
    }
    if (value->type.rank == 0)
        return SPMX_OK;
    return spmx_split_refine(e->mesh, &layout->dim[chosen], value->layout.partial, e->pool);
}

/* A constant pattern moves once, and work on it stays constant. */
static spmx_status convert_values(spmx_expansion *e, spmx_value *from, const spmx_layout *layout,
                                  spmx_value **to) {
    spmx_value *pattern = from->pattern, *entries = NULL;
    SPMX_TRY(spmx_relayout(e, &pattern, layout));
    if (!from->layout.partial &&
        !spmx_change_is_local(e->mesh, &(spmx_change){from->type, from->layout, *layout}))
        return spmx_emit_values_move(e, from, pattern, to);
    SPMX_TRY(convert(e, from, layout, &entries));
    SPMX_TRY(spmx_new_like(e, pattern, from->type.dtype, to));
    return SPMX_EMIT_PLAIN(e, &spmx_view_step, to, entries);
}

/* Whether a pending reduction should be scattered first: either that moves fewer bytes, or going straight to
 * `layout` is no collective, and would take a message from each of many ranks. */
static bool goes_by_shares(const spmx_mesh *mesh, const spmx_value *value, const spmx_layout *scattered,
                           const spmx_layout *layout) {
    spmx_change direct = {value->type, value->layout, *layout};
    if (spmx_layout_equal(mesh, &value->type, scattered, layout))
        return false;
    double bytes = traffic(mesh, value, &value->layout, scattered) + traffic(mesh, value, scattered, layout);
    return bytes + SPMX_LATENCY_BYTES < traffic(mesh, value, &value->layout, layout) ||
           (!value->type.sparse && !spmx_collective_hops(mesh, &direct) &&
            spmx_has_many_small_messages(mesh, &direct, value->layout.partial));
}

spmx_status spmx_relayout(spmx_expansion *e, spmx_value **value, const spmx_layout *layout) {
    spmx_value *from = *value;
    if (from->open) {
        spmx_box box = spmx_layout_box(e->mesh, &from->type, layout, e->mesh->rank);
        from->open = false;
        from->layout = *layout;
        from->block = spmx_block_outline(&from->type, &box);
        return spmx_layout_keep(e->mesh, &from->layout, e->pool);
    }
    *value = from = nearest(e->mesh, from, layout, &(double){0});
    if (spmx_layout_equal(e->mesh, &from->type, &from->layout, layout))
        return SPMX_OK;
    if (from->layout.partial) {
        spmx_layout scattered;
        SPMX_TRY(scattered_layout(e, from, &scattered));
        if (goes_by_shares(e->mesh, from, &scattered, layout))
            SPMX_TRY(spmx_relayout(e, &from, &scattered));
    }
    SPMX_TRY((changes_values_only(from) ? convert_values : convert)(e, from, layout, value));
    (*value)->original = from->original;
    (*value)->next_conversion = from->next_conversion;
    from->next_conversion = *value;
    return SPMX_OK;
}

spmx_status spmx_settle(spmx_expansion *e, spmx_value **value) {
    if (!(*value)->layout.partial)
        return SPMX_OK;
    if ((*value)->next_conversion) {
        *value = (*value)->next_conversion;
        return SPMX_OK;
    }
    spmx_layout layout = spmx_layout_reduced(&(*value)->layout);
    if (traffic(e->mesh, *value, &(*value)->layout, &layout) > SPMX_LATENCY_BYTES)
        SPMX_TRY(scattered_layout(e, *value, &layout));
    return spmx_relayout(e, value, &layout);
}

double spmx_relayout_cost(const spmx_expansion *e, const spmx_value *value, const spmx_layout *layout) {
    double moved = 0, bytes = spmx_value_bytes(value);
    int copies = 1;
    if (!value->open)
        copies = spmx_mesh_span(e->mesh, ~spmx_layout_axes(&nearest(e->mesh, value, layout, &moved)->layout));
    int64_t new_copies = spmx_max(spmx_mesh_span(e->mesh, ~spmx_layout_axes(layout)) - copies, 0);
    bool small = value->type.sparse ? bytes <= SMALL_SPARSE_BYTES : spmx_is_small(&value->type);
    double memory = small ? 0 : bytes * (double)new_copies * (value->type.sparse ? sparse_copy_weight : 1);
    return moved * (value->constant ? constant_discount : 1) + memory;
}
