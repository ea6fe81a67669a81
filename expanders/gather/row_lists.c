/* Several lists of rows as one, so that a row which more than one of them names gets one total. */
#include "expanders/gather/row_list.h"
#include "spmx/spmx.h"

#include <string.h>

/* Gives each element of a maximum's cotangent to the ids whose rows have that maximum, in equal shares. On
 * entry `to` has those rows. A NaN wins, as it did. */
static inline __attribute__((always_inline)) void share_out(spmx_dtype dtype, const spmx_bags *bags,
                                                            int64_t bag, int64_t width, const void *cotangent,
                                                            void *to) {
    int64_t first = bags->start[bag], end = bags->start[bag + 1];
    for (int64_t column = 0; column < width; column++) {
        double most = 0, ties = 0;
        for (int64_t i = first; i < end; i++) {
            double x =
                dtype == SPMX_F32 ? ((float *)to)[i * width + column] : ((double *)to)[i * width + column];
            if (spmx_id_at(bags->ids, bags->dtype, i) == SPMX_PADDING)
                continue;
            bool wins = ties == 0 || x > most || (x != x && most == most);
            ties = wins ? 1 : ties + (x == most || x != x);
            most = wins ? x : most;
        }
        double share = ties > 0 ? spmx_load_real(dtype, cotangent, bag * width + column) / ties : 0;
        for (int64_t at = first * width + column; at < end * width; at += width) {
            double x = dtype == SPMX_F32 ? ((float *)to)[at] : ((double *)to)[at];
            x = x == most || x != x ? share : 0;
            if (dtype == SPMX_F32)
                ((float *)to)[at] = (float)x;
            else
                ((double *)to)[at] = x;
        }
    }
}

/* Inputs: a row of the table for each id, the bags, and their cotangent. */
static spmx_status share_maxima(spmx_call *call) {
    const spmx_bags *bags = call->in[1]->values;
    const spmx_block *cotangent = call->in[2];
    int64_t width = cotangent->extent[cotangent->rank - 1];
    for (int64_t bag = 0; bag < bags->count; bag++)
        if (cotangent->dtype == SPMX_F32)
            share_out(SPMX_F32, bags, bag, width, cotangent->values, call->out->values);
        else
            share_out(SPMX_F64, bags, bag, width, cotangent->values, call->out->values);
    return SPMX_OK;
}

spmx_status spmx_emit_terms(spmx_expansion *e, spmx_row_list list, const spmx_layout *columns,
                            spmx_terms *terms) {
    static const spmx_step_kind kind = {"share out maxima", share_maxima, SPMX_UPDATES};
    spmx_gathering g;
    spmx_value *named = NULL;
    SPMX_TRY(spmx_lay_out_list(e, &list, columns, &g));
    *terms = (spmx_terms){g.bags, g.weights, list.rows, spmx_layout_axes(&g.ids->layout)};
    if (list.use != SPMX_USE_MAX)
        return spmx_undo_combiner(e, &g, list.use, &terms->rows);
    SPMX_TRY(spmx_emit_rows_by_id(e, &list, columns, &g, &named));
    SPMX_TRY(spmx_new_buffer_like(e, named, &terms->rows));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &kind, &terms->rows, named, g.bags, list.rows));
    return spmx_emit_single_bags(e, g.ids, SPMX_IDS_IN_VALUES, &terms->bags);
}

typedef struct joined_bags {
    spmx_bags bags;
    spmx_buffer start, ids;
} joined_bags;

static void release_joined(void *object) {
    joined_bags *joined = object;
    spmx_buffer_release(&joined->start);
    spmx_buffer_release(&joined->ids);
}

/* The parameters are, for each part, the axes along which ranks have the same bags. Only the first of those
 * ranks lists their ids. */
static int64_t count_ids(const spmx_call *call, int p) {
    const spmx_bags *bags = call->in[p]->values;
    bool repeats = spmx_mesh_project(call->mesh, call->mesh->rank, ((const spmx_axes *)call->params)[p]) != 0;
    return repeats || !bags->count ? 0 : spmx_bag_start(bags, bags->count);
}

/* Inputs: the bags of each part. */
static spmx_status join_bags(spmx_call *call) {
    joined_bags *joined = NULL;
    int64_t bag_count = 0, id_count = 0, *start = NULL, *ids = NULL;
    for (int p = 0; p < call->input_count; p++) {
        bag_count += ((const spmx_bags *)call->in[p]->values)->count;
        id_count += count_ids(call, p);
    }
    SPMX_TRY(spmx_block_reserve_object(call->out, &joined, sizeof *joined, release_joined));
    SPMX_TRY(SPMX_RESERVE(&joined->start, start, bag_count + 1));
    SPMX_TRY(SPMX_RESERVE(&joined->ids, ids, id_count));
    joined->bags = (spmx_bags){bag_count, start, ids, SPMX_I64};
    *start = 0;
    for (int p = 0; p < call->input_count; p++) {
        const spmx_bags *bags = call->in[p]->values;
        int64_t first = *start, count = count_ids(call, p);
        for (int64_t i = 0; i < count; i++)
            ids[first + i] = spmx_id_at(bags->ids, bags->dtype, i);
        for (int64_t bag = 1; bag <= bags->count; bag++)
            *++start = first + (count ? spmx_bag_start(bags, bag) : 0);
    }
    return SPMX_OK;
}

/* Inputs: the bags of each part, and then the weights of each, or its bags again if they are all 1. */
static spmx_status join_weights(spmx_call *call) {
    int parts = call->input_count / 2;
    size_t size = spmx_dtype_size(call->out->dtype);
    int64_t total = 0, at = 0;
    for (int p = 0; p < parts; p++)
        total += count_ids(call, p);
    SPMX_TRY(spmx_block_reserve_values(call->out, total));
    for (int p = 0; p < parts; at += count_ids(call, p++)) {
        int64_t count = count_ids(call, p);
        if (call->in[parts + p]->dtype == SPMX_OPAQUE)
            for (int64_t i = 0; i < count; i++)
                spmx_store_real(call->out->dtype, call->out->values, at + i, 1);
        else if (count)
            memcpy((char *)call->out->values + (size_t)at * size, call->in[parts + p]->values,
                   (size_t)count * size);
    }
    return SPMX_OK;
}

static spmx_status join_rows(spmx_call *call) {
    size_t size = spmx_dtype_size(call->out->dtype);
    int64_t total = 0, at = 0;
    for (int p = 0; p < call->input_count; p++)
        total += call->in[p]->count;
    SPMX_TRY(spmx_block_reserve_values(call->out, total));
    for (int p = 0; p < call->input_count; at += call->in[p++]->count)
        if (call->in[p]->count)
            memcpy((char *)call->out->values + (size_t)at * size, call->in[p]->values,
                   (size_t)call->in[p]->count * size);
    return SPMX_OK;
}

static spmx_status join(spmx_expansion *e, const spmx_terms *parts, int count, spmx_terms *all) {
    static const spmx_step_kind bags = {"join bags", join_bags, SPMX_SHARED},
                                weights = {"join weights", join_weights, SPMX_SHARED},
                                rows = {"join rows", join_rows, 0};
    spmx_value **inputs = NULL, **cotangents = NULL;
    spmx_axes *repeated = NULL;
    spmx_dtype dtype = parts->rows->type.dtype;
    bool weighted = false;
    SPMX_TRY(spmx_pool_take(e->pool, &inputs, 2 * (int64_t)count, sizeof(spmx_value *)));
    SPMX_TRY(spmx_pool_take(e->pool, &cotangents, count, sizeof(spmx_value *)));
    SPMX_TRY(SPMX_POOL_NEW(e->pool, repeated, count));
    *all = (spmx_terms){0};
    for (int p = 0; p < count; p++)
        all->axes |= parts[p].axes;
    for (int p = 0; p < count; p++) {
        inputs[p] = parts[p].bags;
        inputs[count + p] = parts[p].weights ? parts[p].weights : parts[p].bags;
        cotangents[p] = parts[p].rows;
        repeated[p] = all->axes & ~parts[p].axes;
        weighted |= parts[p].weights != NULL;
    }
    size_t size = (size_t)count * sizeof *repeated;
    SPMX_TRY(spmx_new_object(e, &all->bags));
    SPMX_TRY(spmx_emit(e, &bags, repeated, size, inputs, count, &all->bags));
    if (weighted) {
        SPMX_TRY(spmx_new_buffer(e, dtype, -1, &all->weights));
        SPMX_TRY(spmx_emit(e, &weights, repeated, size, inputs, 2 * count, &all->weights));
    }
    SPMX_TRY(spmx_new_buffer(e, dtype, -1, &all->rows));
    return spmx_emit(e, &rows, NULL, 0, cotangents, count, &all->rows);
}

spmx_status spmx_join_lists(spmx_expansion *e, const spmx_row_list *lists, int count, spmx_value *table,
                            bool whole_rows, spmx_halo *halo, spmx_scatter *scatter) {
    const spmx_layout columns = whole_rows ? (spmx_layout){0} : table->layout;
    spmx_terms *parts = NULL;
    table->open = false;
    SPMX_TRY(SPMX_POOL_NEW(e->pool, parts, count));
    for (int p = 0; p < count; p++)
        SPMX_TRY(spmx_emit_terms(e, lists[p], &columns, &parts[p]));
    spmx_terms all = parts[0];
    if (count > 1)
        SPMX_TRY(join(e, parts, count, &all));
    *scatter =
        (spmx_scatter){.rows = all.rows,
                       .width = spmx_product((whole_rows ? table->type.shape : table->block.extent) + 1,
                                             table->type.rank - 1)};
    spmx_halo_request request = {
        all.bags, all.weights, table, .among = all.axes,
        .options = {.strategy = SPMX_EXCHANGE_PULL, .weighted = all.weights != NULL}};
    return spmx_emit_halo(e, &request, halo);
}
