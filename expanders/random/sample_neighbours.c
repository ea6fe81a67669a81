/* sample_neighbours. Each id goes to the owner of its row as a query, with a hash of its own coordinates. The
 * owner draws from that hash and the step, and sends back only the samples. */
#include "core/random.h"
#include "expanders/gather/queries.h"
#include "expanders/random/draw.h"
#include "expanders/sparse/sparse.h"

#include <string.h>

SPMX_BUILTIN(random_sample_neighbours);

enum { SAMPLES_IN_A_TASK = 1 << 12 };

static spmx_status type_sample(const spmx_node *node, spmx_type *result) {
    const spmx_type *a = &node->operands[0]->type, *ids = &node->operands[1]->type;
    const int64_t k = spmx_node_attribute(node, "k")->integer;
    if (!a->sparse || a->rank != 2)
        return spmx_fail(SPMX_INVALID, "a must be a sparse matrix, not %s", spmx_type_text(a).text);
    if ((ids->dtype != SPMX_I32 && ids->dtype != SPMX_I64) || ids->sparse || ids->rank == SPMX_MAX_RANK)
        return spmx_fail(SPMX_INVALID, "the ids must be dense i32 or i64 of rank %d at most, not %s",
                         SPMX_MAX_RANK - 1, spmx_type_text(ids).text);
    if (k < 0 || k > INT32_MAX)
        return spmx_fail(SPMX_INVALID, "k must be from 0 to %d, not %" PRId64, INT32_MAX, k);
    *result = *ids;
    result->dtype = SPMX_I64;
    result->shape[result->rank++] = k;
    return spmx_type_check(result);
}

static spmx_type query_type(int64_t rows) {
    return (spmx_type){SPMX_I64, true, 1, {rows}};
}

/* The parameter is the number of the matrix's rows. */
static spmx_status list_ids(spmx_call *call) {
    const spmx_block *ids = call->in[0];
    const spmx_type type = query_type(*(const int64_t *)call->params);
    const spmx_box box = spmx_block_box(ids);
    spmx_query_list *list = NULL;
    int64_t coords[SPMX_MAX_RANK];
    SPMX_TRY(spmx_check_ids(ids->values, ids->dtype, ids->count, type.shape[0]));
    SPMX_TRY(spmx_begin_queries(call, &type, ids->count, &list));
    memcpy(coords, box.offset, sizeof coords);
    for (int64_t i = 0; i < ids->count; i++, spmx_box_next(&box, coords)) {
        const int64_t id = spmx_id_at(ids->values, ids->dtype, i);
        list->entries.coords[list->entries.count] = id;
        ((uint64_t *)list->entries.values)[list->entries.count] = spmx_row_key(0, coords, box.rank);
        list->numbers[i] = id == SPMX_PADDING ? -1 : list->entries.count++;
    }
    return SPMX_OK;
}

/* A place in a row's entries whose content a shuffle has changed. */
typedef struct swap {
    int64_t place, content;
} swap;

/* The size of a hash table for that many swaps: a power of two. */
static int64_t table_size(int64_t swaps) {
    int64_t size = 2;
    while (size < 2 * swaps)
        size *= 2;
    return size;
}

static inline swap *find_swap(swap *table, int64_t size, int64_t place) {
    int64_t slot = place & (size - 1);
    while (table[slot].place >= 0 && table[slot].place != place)
        slot = (slot + 1) & (size - 1);
    return &table[slot];
}

/* The first `count` steps of a Fisher-Yates shuffle of the numbers from `first` up to `end`. Only the places
 * that change are stored, so the cost does not depend on how many numbers there are. */
static void shuffle(uint64_t key, int64_t first, int64_t end, int64_t count, swap *table, int64_t *picked) {
    const int64_t size = table_size(count);
    memset(table, 0xff, (size_t)size * sizeof *table);
    for (int64_t i = 0; i < count; i++) {
        const int64_t here = first + i;
        const int64_t there =
            here + (int64_t)((unsigned __int128)spmx_draw(key, (uint64_t)i) * (uint64_t)(end - here) >> 64);
        const swap *from = find_swap(table, size, here);
        swap *to = find_swap(table, size, there);
        picked[i] = to->place < 0 ? there : to->content;
        *to = (swap){there, from->place < 0 ? here : from->content};
    }
}

/* The stored row of that number, or -1. Where the block stores most of its rows, few are left to search. */
static int64_t find_row(const spmx_block *a, int64_t id) {
    const int64_t place = id - a->offset[0], first = spmx_max(place - (a->extent[0] - a->rows), 0);
    const int64_t end = spmx_min(place + 1, a->rows);
    const int64_t row = first + spmx_lower_bound(a->row_coords + first, end - first, id);
    return row < end && a->row_coords[row] == id ? row : -1;
}

typedef struct sampling {
    uint64_t key;
    int64_t k;
} sampling;

typedef struct job {
    const spmx_call *call;
    const spmx_entries *queries;
    int64_t each; /* queries in a task */
    swap *tables; /* one for each thread */
    int64_t table_size;
} job;

/* The columns are read in a loop of their own, where their cache misses overlap. */
static void sample_task(void *context, int64_t task, int thread) {
    const job *j = context;
    const sampling *how = j->call->params;
    const spmx_block *a = j->call->in[1];
    const uint64_t key = spmx_draw(how->key, (uint64_t)j->call->step_number), *hashes = j->queries->values;
    const int64_t first = task * j->each, end = spmx_min(first + j->each, j->queries->count);
    int64_t *samples = j->call->out->values;
    memset(samples + first * how->k, 0xff, (size_t)((end - first) * how->k) * sizeof *samples);
    for (int64_t i = first; i < end; i++) {
        const int64_t row = find_row(a, j->queries->coords[i]);
        if (row < 0)
            continue;
        const int64_t *start = a->row_start + row;
        shuffle(spmx_draw(key, hashes[i]), start[0], start[1], spmx_min(how->k, start[1] - start[0]),
                j->tables + thread * j->table_size, samples + i * how->k);
    }
    for (int64_t i = first * how->k; i < end * how->k; i++)
        samples[i] = samples[i] < 0 ? SPMX_PADDING : a->columns[samples[i]];
}

/* Inputs: the queries that have arrived, and the pattern. */
static spmx_status sample(spmx_call *call) {
    const int64_t k = ((const sampling *)call->params)->k;
    job j = {call, &((const spmx_query_list *)call->in[0]->values)->entries,
             spmx_divide_up(SAMPLES_IN_A_TASK, k), .table_size = table_size(spmx_min(k, call->in[1]->count))};
    SPMX_TRY(spmx_reserve_answers(call, j.queries->count * k));
    SPMX_TRY(SPMX_TAKE(call->scratch, j.tables, j.table_size * call->threads));
    return spmx_call_parallel(call, spmx_divide_up(j.queries->count, j.each), sample_task, &j);
}

/* The matrix needs whole rows. The ids are cut wherever it is, so that no owner draws a sample twice. */
static spmx_status lay_out(spmx_expansion *e, spmx_value **a, spmx_value **ids) {
    spmx_layout layout = {.dim[0] = (*a)->layout.dim[0]};
    SPMX_TRY(spmx_split_refine(e->mesh, &layout.dim[0], spmx_split_axes(&(*a)->layout.dim[1]), e->pool));
    SPMX_TRY(spmx_relayout(e, a, &layout));
    const spmx_axes cutting = spmx_layout_axes(&layout);
    layout = (*ids)->layout;
    if ((*ids)->type.rank)
        SPMX_TRY(spmx_split_refine(e->mesh, &layout.dim[0], cutting & ~spmx_layout_axes(&layout), e->pool));
    return spmx_relayout(e, ids, &layout);
}

static spmx_status expand_sample(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind listing = {"list ids", list_ids, SPMX_SHARED},
                                drawing = {"sample neighbours", sample, SPMX_VARIES};
    spmx_value *a = e->operands[0], *ids = e->operands[1], *list = NULL, *samples = NULL;
    const sampling how = {spmx_stream_key(e), spmx_node_attribute(e->node, "k")->integer};
    const spmx_type type = query_type(a->type.shape[0]);
    spmx_queries queries;
    if (!how.k)
        return spmx_emit_zeros(e, &(spmx_layout){0}, result);
    SPMX_TRY(lay_out(e, &a, &ids));
    SPMX_TRY(spmx_new_object(e, &list));
    SPMX_TRY(SPMX_EMIT(e, &listing, &type.shape[0], &list, ids));
    SPMX_TRY(spmx_emit_queries(e, list, &type, &a->layout, &queries));
    SPMX_TRY(spmx_new_answers(e, &queries, SPMX_I64, how.k, &samples));
    SPMX_TRY(SPMX_EMIT(e, &drawing, &how, &samples, queries.arrived, a->pattern));
    spmx_label_add(&e->reason, "the owners of rows draw the samples; ids travel %s",
                   ids->constant ? "once" : "in each step");
    SPMX_TRY(spmx_new_value(e, &e->node->type, &ids->layout, result));
    return spmx_emit_answers(e, &queries, samples, how.k, result);
}

SPMX_REGISTER_OP(
    sample_neighbours, "sample_neighbours", "a, ids, k: int", .type = type_sample, .random = true,
    .summary = "For each id, k of the columns in that row of the sparse matrix a, drawn evenly "
               "and without replacement, in random order and new in each step. The result is i64, "
               "with a last dimension of k that is padded with -1. Id -1 gives all -1.",
    .sparse_summary = "Every stored entry counts, whatever its value.");
SPMX_REGISTER_SPARSE(sample_at_owners, "sample_neighbours", expand_sample, .priority = 0);
