/* Gives each element of a block its counter and key. The seed, the call's stream, the step and the leading
 * coordinates are hashed one after the other into 64 bits for the row. Half of those are the key, and the
 * other half start a counter that the column advances. No coordinates are multiplied, so no shape is too
 * large. */
#include "expanders/random/draw.h"

#include "core/random.h"
#include "expanders/gather/id_maps.h"

/* Rows shorter than SHORTEST_RUN would leave most lanes idle, so their elements go one by one. */
enum { QUEUED_RUNS = 256, SHORTEST_RUN = 6 };

typedef struct draw_params {
    spmx_random how;
    uint64_t key; /* of the seed and the stream */
    int64_t head; /* the first coordinate of a sparse stack of one that is part of a larger stack, or -1 */
    spmx_id_maps maps; /* to the caller's coordinates, if the result is in an inner order */
} draw_params;

/* Runs of equal length that follow one another in the output, and wait for one call of the kernel. */
typedef struct run_queue {
    const spmx_call *call;
    spmx_random job;
    int64_t first; /* the element at which they start */
    uint32_t counters[QUEUED_RUNS], keys[QUEUED_RUNS];
} run_queue;

static void begin(run_queue *q, const spmx_call *call, int64_t first) {
    q->call = call;
    q->job = ((const draw_params *)call->params)->how;
    q->job.counters = q->counters;
    q->job.keys = q->keys;
    q->first = first;
}

static void flush(run_queue *q) {
    const spmx_call *call = q->call;
    size_t offset = (size_t)q->first * spmx_dtype_size(call->out->dtype);
    if (!q->job.runs)
        return;
    q->job.to = (char *)call->out->values + offset;
    q->job.from = q->job.distribution == SPMX_DROPOUT ? (const char *)call->in[0]->values + offset : NULL;
    call->kernels->random[call->out->dtype](&q->job);
    q->first += q->job.runs * q->job.length;
    q->job.runs = 0;
}

static uint64_t step_key(const spmx_call *call) {
    return spmx_draw(((const draw_params *)call->params)->key, (uint64_t)call->step_number);
}

/* Goes on hashing the coordinates of a row, from dimension `first` up to `end`. */
static inline uint64_t row_key(const spmx_call *call, uint64_t key, const int64_t *coords, int first,
                               int end) {
    const spmx_id_maps *maps = &((const draw_params *)call->params)->maps;
    for (int d = first; d < end; d++)
        key = spmx_row_key(key, &(int64_t){spmx_mapped_coord(call, maps, d, coords[d])}, 1);
    return key;
}

/* The only place where a global column enters. The run does not cross a multiple of 2^32. */
static inline void add_run(run_queue *q, uint64_t row, int64_t column, int64_t length) {
    if (q->job.runs == QUEUED_RUNS || q->job.length != length)
        flush(q);
    if (column >> 32)
        row = spmx_draw(row, (uint64_t)column >> 32);
    q->job.length = length;
    q->counters[q->job.runs] = (uint32_t)row + (uint32_t)column * SPMX_COUNTER_STEP;
    q->keys[q->job.runs++] = (uint32_t)(row >> 32);
}

static void draw_elements(void *context, int64_t task, int thread) {
    (void)thread;
    const spmx_call *call = context;
    spmx_box rows = spmx_block_box(call->out);
    int64_t start = rows.rank ? rows.offset[rows.rank - 1] : 0;
    int64_t width = rows.rank ? rows.extent[--rows.rank] : 1, coords[SPMX_MAX_RANK];
    int64_t first = task * SPMX_TASK_ELEMENTS, left = spmx_min(SPMX_TASK_ELEMENTS, call->out->count - first);
    for (int64_t d = rows.rank - 1, index = first / width; d >= 0; index /= rows.extent[d--])
        coords[d] = rows.offset[d] + index % rows.extent[d];
    uint64_t key = step_key(call);
    const spmx_id_maps *maps = &((const draw_params *)call->params)->maps;
    bool singly = width < SHORTEST_RUN || maps->after[rows.rank];
    run_queue q;
    begin(&q, call, first);
    for (int64_t column = start + first % width; left; column = start, spmx_box_next(&rows, coords)) {
        uint64_t row = row_key(call, key, coords, 0, rows.rank);
        int64_t end = spmx_min(start + width, column + left);
        left -= end - column;
        for (int64_t length; column < end; column += length) {
            length = singly ? 1 : spmx_min(end - 1, column | UINT32_MAX) - column + 1;
            add_run(&q, row, spmx_mapped_coord(call, maps, rows.rank, column), length);
        }
    }
    flush(&q);
}

/* add_run for each of a row's entries, in a loop that is simple enough to be fast. */
static inline void add_entries(run_queue *q, uint64_t row, const int64_t *columns, int64_t count) {
    if (q->job.length != 1 || columns[count - 1] >> 32) {
        for (int64_t i = 0; i < count; i++)
            add_run(q, row, columns[i], 1);
        return;
    }
    for (int64_t taken; count; count -= taken, columns += taken) {
        if (q->job.runs == QUEUED_RUNS)
            flush(q);
        taken = spmx_min(count, QUEUED_RUNS - q->job.runs);
        uint32_t *counters = q->counters + q->job.runs, *keys = q->keys + q->job.runs;
        for (int64_t i = 0; i < taken; i++) {
            counters[i] = (uint32_t)row + (uint32_t)columns[i] * SPMX_COUNTER_STEP;
            keys[i] = (uint32_t)(row >> 32);
        }
        q->job.runs += taken;
    }
}

static void add_renumbered_entries(run_queue *q, uint64_t row, int64_t first, int64_t end) {
    const spmx_call *call = q->call;
    int64_t columns[QUEUED_RUNS];
    for (int64_t count; (count = spmx_min(end - first, QUEUED_RUNS)); first += count) {
        for (int64_t i = 0; i < count; i++)
            columns[i] =
                spmx_mapped_column(call, &((const draw_params *)call->params)->maps, call->out, first + i);
        add_entries(q, row, columns, count);
    }
}

static void draw_entries(spmx_call *call, int64_t first, int64_t last) {
    const spmx_block *out = call->out;
    uint64_t key = step_key(call);
    run_queue q;
    int64_t head = ((const draw_params *)call->params)->head;
    const spmx_id_maps *maps = &((const draw_params *)call->params)->maps;
    int known = head >= 0;
    key = spmx_row_key(key, &head, known);
    begin(&q, call, out->row_start[first]);
    for (int64_t r = first; r < last; r++) {
        uint64_t row = row_key(call, key, spmx_row_coords(out, r), known, out->rank - 1);
        if (maps->after[out->rank - 1])
            add_renumbered_entries(&q, row, out->row_start[r], out->row_start[r + 1]);
        else
            add_entries(&q, row, out->columns + out->row_start[r], out->row_start[r + 1] - out->row_start[r]);
    }
    flush(&q);
}

static spmx_status run_draw(spmx_call *call) {
    if (call->out->sparse)
        spmx_for_rows(call, call->out, draw_entries);
    else
        spmx_call_parallel(call, spmx_divide_up(call->out->count, SPMX_TASK_ELEMENTS), draw_elements, call);
    return SPMX_OK;
}

spmx_status spmx_emit_draw(spmx_expansion *e, spmx_random how, spmx_value *operand, spmx_value **result) {
    static const spmx_step_kind drawing = {"draw", run_draw, SPMX_VARIES};
    static const spmx_step_kind dropping = {"drop", run_draw, SPMX_VARIES | SPMX_IN_PLACE};
    const spmx_literal *head = spmx_node_attribute(e->node, "head"); /* See expanders/rewrites/heads.c. */
    draw_params params = {how, spmx_stream_key(e), .head = head ? head->integer : -1};
    spmx_value *inputs[1 + SPMX_MOST_ID_MAPS] = {operand};
    int count = operand != NULL;
    SPMX_TRY(spmx_emit_id_maps(e, operand ? operand : *result, &e->node->ordering, false, &params.maps,
                               inputs, &count));
    return spmx_emit(e, operand ? &dropping : &drawing, &params, sizeof params, inputs, count, result);
}
