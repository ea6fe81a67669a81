/* The rows of a sparse matrix that a rank names, by a halo plan for rows of varying length
 * (mesh/halo/ragged.h). Their lengths, their columns and their values each travel by themselves, so a
 * constant pattern does so once. */
#include "expanders/gather/halo.h"
#include "expanders/sparse/spgemm.h"
#include "mesh/halo/ragged.h"
#include "spmx/spmx.h"

#include <string.h>

/* The length of each stored row, and then a 0 for those that are not stored. */
static spmx_status list_lengths(spmx_call *call) {
    const spmx_block *b = call->in[0];
    SPMX_TRY(spmx_block_reserve_values(call->out, b->rows + 1));
    uint32_t *lengths = call->out->values;
    for (int64_t row = 0; row < b->rows; row++)
        lengths[row] = (uint32_t)(b->row_start[row + 1] - b->row_start[row]);
    lengths[b->rows] = 0;
    return SPMX_OK;
}

/* Inputs: the leaves of the rows, and the ghost rows' lengths. */
static spmx_status plan_entry_leaves(spmx_call *call) {
    spmx_leaves *leaves = NULL;
    SPMX_TRY(spmx_reserve_leaves(call->out, &leaves));
    return spmx_leaves_of_entries(leaves, call->in[0]->values, call->in[1]->values, call->scratch);
}

static void release_roots(void *roots) {
    spmx_ragged_roots_release(roots);
}

/* Inputs: the roots of the rows, the leaves of the entries, and the pattern. */
static spmx_status plan_entry_roots(spmx_call *call) {
    spmx_ragged_roots *roots = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &roots, sizeof *roots, release_roots));
    return spmx_roots_of_entries(roots, call->in[0]->values, call->in[1]->values, call->in[2],
                                 call->mesh->rank);
}

/* Copies the columns or the values of the runs that are this rank's own, or of the others. Columns take 4
 * bytes each if the output's dtype says that is enough. */
static void copy_runs(const spmx_call *call, const spmx_block *b, const spmx_ragged_roots *roots, bool own) {
    bool columns = *(const bool *)call->params, narrows = columns && call->out->dtype == SPMX_I32;
    const char *from = columns ? (const void *)b->columns : b->values;
    size_t size = spmx_dtype_size(call->out->dtype);
    for (const spmx_entry_run *run = roots->runs; run < roots->runs + roots->run_count; run++) {
        if (run->own != own)
            continue;
        void *to = (char *)call->out->values + (size_t)run->place * size;
        if (narrows)
            for (int64_t i = 0; i < run->count; i++)
                ((uint32_t *)to)[i] = (uint32_t)b->columns[run->first + i];
        else
            memcpy(to, from + (size_t)run->first * size, (size_t)run->count * size);
    }
}

/* Inputs: the matrix or its pattern, and the roots of the entries. */
static spmx_status serve_entries(spmx_call *call) {
    const spmx_ragged_roots *roots = call->in[1]->values;
    if (call->step->output->grows)
        SPMX_TRY(spmx_block_reserve_values(call->out, roots->served));
    copy_runs(call, call->in[0], roots, false);
    return SPMX_OK;
}

/* Inputs: the ghost entries so far, and then those of the step above. */
static spmx_status copy_own_entries(spmx_call *call) {
    copy_runs(call, call->in[1], call->in[2]->values, true);
    return SPMX_OK;
}

/* Inputs: the column index, whose columns are the ghost rows, and those rows' lengths and columns. */
static spmx_status assemble_pattern(spmx_call *call) {
    const spmx_column_index *index = call->in[0]->values;
    const uint32_t *lengths = call->in[1]->values;
    const spmx_block *columns = call->in[2];
    spmx_block *out = call->out;
    SPMX_TRY(spmx_begin_rows(out, index->count, columns->count));
    for (int64_t i = 0; i < columns->count; i++)
        out->columns[i] = columns->dtype == SPMX_I64 ? ((const int64_t *)columns->values)[i]
                                                     : ((const uint32_t *)columns->values)[i];
    for (int64_t row = 0; row < index->count; row++) {
        out->count += lengths[row];
        spmx_end_row(out, &index->columns[row]);
    }
    SPMX_ASSERT(out->count == columns->count);
    return SPMX_OK;
}

/* Inputs: the values, and their pattern. */
static spmx_status view_values(spmx_call *call) {
    spmx_block_view_pattern(call->out, call->in[1]);
    call->out->values = call->in[0]->values;
    return SPMX_OK;
}

/* The columns or the values of the ghost rows. */
static spmx_status emit_entries(spmx_expansion *e, const spmx_halo *halo, spmx_value *b, bool columns,
                                spmx_value **ghosts) {
    static const spmx_step_kind serving = {"serve entries", serve_entries, 0},
                                copying = {"copy own entries", copy_own_entries, SPMX_UPDATES};
    spmx_dtype dtype = !columns ? b->type.dtype : b->type.shape[1] > UINT32_MAX ? SPMX_I64 : SPMX_I32;
    spmx_value *from = columns ? b->pattern : b, *schedule = NULL, *served = NULL, *arrived = NULL;
    const spmx_ragged_roots *known = NULL;
    SPMX_TRY(spmx_known_object(e, halo->roots, &known));
    SPMX_TRY(spmx_emit_schedule(e, halo, SPMX_HALO_ROWS, &schedule));
    SPMX_TRY(spmx_new_buffer(e, dtype, known ? known->served : -1, &served));
    SPMX_TRY(SPMX_EMIT(e, &serving, &columns, &served, from, halo->roots));
    SPMX_TRY(spmx_emit_row_exchange(e, schedule, 1, served, &arrived));
    SPMX_TRY(spmx_new_buffer_like(e, arrived, ghosts));
    return SPMX_EMIT(e, &copying, &columns, ghosts, arrived, from, halo->roots);
}

/* Fetches the rows' lengths, and makes the halo plan of their entries. */
static spmx_status emit_entry_halo(spmx_expansion *e, spmx_value *index, spmx_value *b, spmx_value **lengths,
                                   spmx_halo *entries) {
    static const spmx_step_kind measuring = {"list row lengths", list_lengths, SPMX_SHARED},
                                leaves_step = {"plan entry leaves", plan_entry_leaves, SPMX_SHARED},
                                roots_step = {"plan entry roots", plan_entry_roots, SPMX_SHARED};
    spmx_halo_request request = {.table = b,
                                 .among = spmx_split_axes(&b->layout.dim[0]),
                                 .all_ghosts = true,
                                 .options.strategy = SPMX_EXCHANGE_PULL};
    spmx_gather_reduce gather = {.width = 1, .dtype = SPMX_I32};
    spmx_halo rows;
    SPMX_TRY(spmx_emit_single_bags(e, index, SPMX_IDS_OF_COLUMNS, &request.bags));
    SPMX_TRY(spmx_emit_halo(e, &request, &rows));
    SPMX_TRY(spmx_new_buffer(e, SPMX_I32, -1, &gather.table));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &measuring, &gather.table, b->pattern));
    SPMX_TRY(spmx_emit_ghosts(e, &rows, &gather));
    *lengths = gather.ghosts;
    *entries = (spmx_halo){.all_ghosts = true};
    SPMX_TRY(spmx_new_object(e, &entries->leaves));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &leaves_step, &entries->leaves, rows.leaves, *lengths));
    SPMX_TRY(spmx_new_object(e, &entries->roots));
    return SPMX_EMIT_PLAIN(e, &roots_step, &entries->roots, rows.roots, entries->leaves, b->pattern);
}

spmx_status spmx_emit_ghost_matrix(spmx_expansion *e, spmx_value *index, spmx_value **b) {
    static const spmx_step_kind assembling = {"assemble ghost rows", assemble_pattern, SPMX_SHARED},
                                viewing = {"view ghost values", view_values, SPMX_VIEWS};
    spmx_value *lengths = NULL, *columns = NULL, *values = NULL, *pattern = NULL;
    spmx_type type = (*b)->type;
    spmx_halo entries;
    SPMX_TRY(emit_entry_halo(e, index, *b, &lengths, &entries));
    SPMX_TRY(emit_entries(e, &entries, *b, true, &columns));
    SPMX_TRY(emit_entries(e, &entries, *b, false, &values));
    type.dtype = SPMX_U8;
    SPMX_TRY(
        spmx_new_sparse(e, &type, &(spmx_layout){.dim[1] = (*b)->layout.dim[1]}, (*b)->entries, &pattern));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &assembling, &pattern, index, lengths, columns));
    SPMX_TRY(spmx_new_like(e, pattern, values->type.dtype, b));
    return SPMX_EMIT_PLAIN(e, &viewing, b, values, pattern);
}

spmx_status spmx_new_partial_like(spmx_expansion *e, spmx_value *matrix, spmx_axes axes,
                                  spmx_value **result) {
    spmx_value *pattern = matrix->pattern;
    spmx_layout layout = matrix->layout;
    layout.partial = axes;
    if (axes)
        SPMX_TRY(spmx_emit_view(e, pattern, &pattern->type, &layout, &pattern));
    return spmx_new_like(e, axes ? pattern : matrix, e->node->type.dtype, result);
}
