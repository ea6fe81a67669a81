#include "expanders/gather/sparse_table.h"

#include <string.h>

static void release_index(void *object) {
    spmx_column_index *index = object;
    spmx_buffer_release(&index->columns_memory);
    spmx_buffer_release(&index->of_memory);
}

/* Makes the spmx_column_index of a matrix whose rows are the bags. The parameter is the table's height. */
static spmx_status index_ids(spmx_call *call) {
    const spmx_bags *bags = call->in[0]->values;
    const int64_t count = bags->count ? spmx_bag_start(bags, bags->count) : 0,
                  rows = *(const int64_t *)call->params;
    spmx_column_index *index = NULL;
    spmx_numbering distinct;
    int64_t *ids = NULL;
    SPMX_TRY(spmx_check_ids(bags->ids, bags->dtype, count, rows));
    SPMX_TRY(SPMX_TAKE(call->scratch, ids, count));
    for (int64_t i = 0; i < count; i++)
        ids[i] = spmx_id_at(bags->ids, bags->dtype, i);
    SPMX_TRY(spmx_number_ids(ids, count, rows, call->scratch, &distinct));
    SPMX_TRY(spmx_block_reserve_object(call->out, &index, sizeof *index, release_index));
    SPMX_TRY(SPMX_RESERVE(&index->columns_memory, index->columns, count));
    SPMX_TRY(SPMX_RESERVE(&index->of_memory, index->of, count));
    index->count = distinct.count;
    memcpy(index->columns, distinct.ids, (size_t)distinct.count * sizeof *ids);
    memcpy(index->of, distinct.numbers, (size_t)count * sizeof *index->of);
    return SPMX_OK;
}

/* The inputs of both steps below. The bags stand in for one that is absent. */
enum { TABLE, BAGS, INDEX, WEIGHTS, DIVISORS, COTANGENT = DIVISORS, INPUT_COUNT };

/* Fills in the index and the absent inputs, and replaces the table by a matrix that has the named rows. */
static spmx_status fetch_rows(spmx_expansion *e, spmx_value **in) {
    static const spmx_step_kind kind = {"index ids", index_ids, SPMX_SHARED};
    SPMX_TRY(spmx_new_object(e, &in[INDEX]));
    SPMX_TRY(SPMX_EMIT(e, &kind, &in[TABLE]->type.shape[0], &in[INDEX], in[BAGS]));
    for (int i = WEIGHTS; i < INPUT_COUNT; i++)
        in[i] = in[i] ? in[i] : in[BAGS];
    spmx_label_add(&e->reason, "each rank fetches the entries of the rows that it names");
    return in[TABLE]->layout.dim[0].count ? spmx_emit_ghost_matrix(e, in[INDEX], &in[TABLE]) : SPMX_OK;
}

spmx_status spmx_find_named_rows(const spmx_column_index *index, const spmx_block *matrix,
                                 spmx_scratch *scratch, spmx_entry_range **rows) {
    SPMX_TRY(SPMX_TAKE(scratch, *rows, index->count));
    for (int64_t i = 0, row = 0; i < index->count; i++) {
        if (row < matrix->rows && matrix->row_coords[row] < index->columns[i])
            row += spmx_lower_bound(matrix->row_coords + row, matrix->rows - row, index->columns[i]);
        (*rows)[i].first = (*rows)[i].end = 0;
        if (row < matrix->rows && matrix->row_coords[row] == index->columns[i]) {
            (*rows)[i].first = matrix->row_start[row];
            (*rows)[i].end = matrix->row_start[++row];
        }
    }
    return SPMX_OK;
}

/* A column of the bag that is being made. All zeros between bags. */
typedef struct cell {
    union {
        double real;
        uint64_t integer;
    };
    int64_t terms;
} cell;

typedef struct job {
    const spmx_call *call;
    const spmx_block *table;
    const spmx_bags *bags;
    const uint32_t *numbers;   /* by id: its place among the distinct ones */
    spmx_entry_range *entries; /* by distinct id: those of its row */
    const void *weights;
    int64_t width, tasks;
    cell *cells; /* [threads][width] */
} job;

static const void *values_of(const spmx_block *optional) {
    return optional->dtype == SPMX_OPAQUE ? NULL : optional->values;
}

static spmx_status start_job(const spmx_call *call, job *j) {
    const spmx_column_index *index = call->in[INDEX]->values;
    const spmx_block *table = call->in[TABLE];
    *j = (job){call,
               table,
               call->in[BAGS]->values,
               index->of,
               .weights = values_of(call->in[WEIGHTS]),
               .width = table->extent[1]};
    return spmx_find_named_rows(index, table, call->scratch, &j->entries);
}

static spmx_entry_range entries_of(const job *j, int64_t i) {
    return j->numbers[i] == SPMX_NO_NUMBER ? (spmx_entry_range){0} : j->entries[j->numbers[i]];
}

static double weight_of(const job *j, int64_t i) {
    return j->weights ? spmx_load_real(j->call->out->dtype, j->weights, i) : 1;
}

static void take_in(const job *j, int64_t i, bool maximum, cell *cells) {
    const spmx_block *table = j->table;
    const spmx_entry_range row = entries_of(j, i);
    const double weight = weight_of(j, i);
    for (int64_t at = row.first; at < row.end; at++) {
        cell *c = &cells[table->columns[at] - table->offset[1]];
        if (spmx_dtype_is_float(table->dtype)) {
            double x = weight * spmx_load_real(table->dtype, table->values, at);
            c->real = !c->terms ? x : !maximum ? c->real + x : x > c->real || x != x ? x : c->real;
        } else {
            c->integer += (uint64_t)spmx_load_integer(table->dtype, table->values, at) *
                          (j->weights ? (uint64_t)spmx_load_integer(table->dtype, j->weights, i) : 1);
        }
        c->terms++;
    }
}

/* Under a maximum, a column that some of the `rows` lack has their zeros too. */
static void write_out(const job *j, int64_t i, int64_t bag, int64_t rows, cell *cells) {
    const spmx_block *out = j->call->out;
    const spmx_row_use use = *(const spmx_row_use *)j->call->params;
    const void *divisors = values_of(j->call->in[DIVISORS]);
    const double divisor = divisors ? spmx_load_real(out->dtype, divisors, bag) : 1;
    const spmx_entry_range row = entries_of(j, i);
    for (int64_t at = row.first; at < row.end; at++) {
        int64_t column = j->table->columns[at] - j->table->offset[1];
        cell c = cells[column];
        cells[column] = (cell){0};
        if (!c.terms || divisor == 0 || (use == SPMX_USE_MAX && c.terms < rows && c.real < 0))
            continue;
        if (spmx_dtype_is_float(out->dtype))
            spmx_store_real(out->dtype, out->values, bag * j->width + column, c.real / divisor);
        else
            spmx_store_integer(out->dtype, out->values, bag * j->width + column, (int64_t)c.integer);
    }
}

static void reduce_some(void *context, int64_t task, int thread) {
    const job *j = context;
    const size_t bytes = (size_t)j->width * spmx_dtype_size(j->call->out->dtype);
    const int64_t last = spmx_share(j->bags->count, task + 1, j->tasks);
    cell *cells = j->cells + thread * j->width;
    for (int64_t bag = spmx_share(j->bags->count, task, j->tasks); bag < last; bag++) {
        int64_t first = spmx_bag_start(j->bags, bag), end = spmx_bag_start(j->bags, bag + 1), rows = 0;
        memset((char *)j->call->out->values + (size_t)bag * bytes, 0, bytes);
        for (int64_t i = first; i < end; rows += j->numbers[i++] != SPMX_NO_NUMBER)
            take_in(j, i, *(const spmx_row_use *)j->call->params == SPMX_USE_MAX, cells);
        for (int64_t i = first; i < end; i++)
            write_out(j, i, bag, rows, cells);
    }
}

static spmx_status reduce_rows(spmx_call *call) {
    job j;
    SPMX_TRY(start_job(call, &j));
    if (call->step->output->grows)
        SPMX_TRY(spmx_block_reserve_values(call->out, j.bags->count * j.width));
    if (!call->out->count)
        return SPMX_OK;
    SPMX_TRY(SPMX_TAKE(call->scratch, j.cells, call->threads * j.width));
    memset(j.cells, 0, (size_t)(call->threads * j.width) * sizeof *j.cells);
    j.tasks = spmx_min(j.bags->count, call->out->count / SPMX_TASK_ELEMENTS + 1);
    return spmx_call_parallel(call, j.tasks, reduce_some, &j);
}

static spmx_status emit_bags(spmx_expansion *e, spmx_value **in, spmx_row_use use, spmx_value **result) {
    static const spmx_step_kind kind = {"reduce sparse rows", reduce_rows, 0};
    SPMX_TRY(fetch_rows(e, in));
    return spmx_emit(e, &kind, &use, sizeof use, in, INPUT_COUNT, result);
}

/* The table stays where it is. Whole bags are cut over the axes that cut its rows, and none of its columns'.
 */
static spmx_status lay_out(spmx_expansion *e, spmx_gathering *g) {
    const spmx_layout *table = &g->table->layout;
    spmx_layout *layout = &g->layout;
    g->table->open = false;
    for (int d = 0; d < g->leading; d++) {
        layout->dim[d] = g->wanted ? g->wanted->dim[d] : g->ids->layout.dim[d];
        SPMX_TRY(spmx_split_coarsen(e->mesh, &layout->dim[d], spmx_split_axes(&table->dim[1]), e->pool));
    }
    if (g->leading && !g->wanted)
        SPMX_TRY(spmx_split_refine(e->mesh, &layout->dim[0],
                                   spmx_split_axes(&table->dim[0]) & ~spmx_layout_axes(layout), e->pool));
    SPMX_TRY(spmx_relayout(e, &g->ids, layout));
    if (g->weights)
        SPMX_TRY(spmx_relayout(e, &g->weights, layout));
    layout->dim[g->leading] = table->dim[1];
    return spmx_match_weights(e, g);
}

spmx_status spmx_expand_sparse_table(spmx_expansion *e, spmx_gathering *g, spmx_row_use use,
                                     spmx_value **result) {
    /* These would show the absent entries of a table of ids as id 0, which the fallback refuses. */
    if (spmx_dtype_is_integer(g->type.dtype) && use != SPMX_USE_SUM)
        return SPMX_DECLINED;
    SPMX_TRY(lay_out(e, g));
    SPMX_TRY(spmx_emit_bags(e, g, false));
    spmx_value *in[INPUT_COUNT] = {[TABLE] = g->table, [BAGS] = g->bags, [WEIGHTS] = g->weights};
    if (use == SPMX_USE_MEAN || use == SPMX_USE_SQRTN)
        SPMX_TRY(spmx_emit_divisors(e, g, use, &in[DIVISORS]));
    SPMX_TRY(spmx_new_value(e, &g->type, &g->layout, result));
    return emit_bags(e, in, use, result);
}

spmx_status spmx_emit_named_sparse_rows(spmx_expansion *e, spmx_value *table, spmx_value *bags, int64_t count,
                                        spmx_dtype dtype, spmx_value **rows) {
    spmx_value *in[INPUT_COUNT] = {[TABLE] = table, [BAGS] = bags};
    SPMX_TRY(spmx_new_buffer(e, dtype, count < 0 ? -1 : count * table->block.extent[1], rows));
    return emit_bags(e, in, SPMX_USE_LOOKUP, rows);
}

/* Each entry of a named row gets its column of the cotangent of each bag that names it. */
static spmx_status scatter_to_entries(spmx_call *call) {
    const spmx_block *out = call->out;
    double *sums = NULL;
    job j;
    SPMX_TRY(start_job(call, &j));
    SPMX_TRY(SPMX_TAKE(call->scratch, sums, out->count));
    memset(sums, 0, (size_t)out->count * sizeof *sums);
    for (int64_t bag = 0; bag < j.bags->count; bag++)
        for (int64_t i = spmx_bag_start(j.bags, bag); i < spmx_bag_start(j.bags, bag + 1); i++) {
            const spmx_entry_range row = entries_of(&j, i);
            const double weight = weight_of(&j, i);
            for (int64_t at = row.first; at < row.end; at++)
                sums[at] += weight * spmx_load_real(out->dtype, call->in[COTANGENT]->values,
                                                    bag * j.width + out->columns[at] - out->offset[1]);
        }
    call->kernels->cast(out->dtype, out->values, SPMX_F64, sums, out->count);
    return SPMX_OK;
}

spmx_status spmx_emit_sparse_table_gradient(spmx_expansion *e, const spmx_row_list *list,
                                            spmx_value **result) {
    static const spmx_step_kind kind = {"scatter to entries", scatter_to_entries, 0};
    spmx_terms terms;
    list->table->open = false;
    SPMX_TRY(spmx_emit_terms(e, *list, &list->table->layout, &terms));
    spmx_value *in[INPUT_COUNT] = {
        [TABLE] = list->table, [BAGS] = terms.bags, [WEIGHTS] = terms.weights, [COTANGENT] = terms.rows};
    SPMX_TRY(fetch_rows(e, in));
    SPMX_TRY(spmx_new_partial_like(e, in[TABLE], terms.axes, result));
    in[TABLE] = in[TABLE]->pattern;
    return spmx_emit(e, &kind, NULL, 0, in, INPUT_COUNT, result);
}
