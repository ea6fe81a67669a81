#include "io/stream/share.h"
#include "mesh/discovery.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

struct spmx_stream {
    spmx_pool pool;
    spmx_stream_input *inputs;
    int count;
    spmx_input_group *groups; /* the first has the inputs that any rank can read, and may be empty */
    spmx_order order;
    int64_t most_rows; /* that a rank gets of one batch */

    spmx_window_share share; /* the reading thread's alone, while there is one */
    pthread_t reader;
    bool is_reading;

    spmx_window window; /* that has been exchanged; it has no rows if none has */
    spmx_discovery discovery;
    spmx_round round;
    spmx_peer_bytes inbox;
    spmx_buffer rows;     /* pointers into the inbox: [batch of the window][group][most_rows] */
    spmx_row_fault fault; /* this rank's, in that window */
    int64_t faulty_slot;  /* the first over all ranks */
    spmx_scratch scratch;
};

static spmx_status add_to_group(spmx_stream *stream, const spmx_stream_input *input) {
    const spmx_row_access *access = spmx_source_row_access(input->source);
    spmx_input_group *group = &stream->groups[access->is_held ? stream->share.group_count++ : 0];
    group->held = access->is_held ? access : NULL;
    SPMX_TRY(spmx_pool_extend(&stream->pool, &group->inputs, group->count, sizeof(spmx_stream_input *)));
    group->inputs[group->count++] = input;
    return SPMX_OK;
}

static double row_bytes(const spmx_stream_input *input) {
    const spmx_row_access *access = spmx_source_row_access(input->source);
    const spmx_type *type = &input->type;
    double rows = (double)type->shape[0], size = (double)spmx_dtype_size(type->dtype);
    double values = access->as_entries
                        ? (size + (double)sizeof(int64_t) * (type->rank - 1)) * (double)access->entries / rows
                        : size * (double)spmx_product(type->shape + 1, type->rank - 1);
    return (double)sizeof(spmx_row_header) + values + (double)access->text_bytes / rows;
}

static spmx_status set_up(spmx_stream *stream, const spmx_mesh *mesh, const spmx_stream_input *inputs,
                          int count, const spmx_stream_options *options) {
    double bytes = 0;
    if (options->batch > INT32_MAX)
        return spmx_fail(SPMX_UNSUPPORTED, "a batch has more than the limit of %d rows", INT32_MAX);
    SPMX_TRY(spmx_pool_copy(&stream->pool, &stream->inputs, inputs, (size_t)count * sizeof *inputs));
    SPMX_TRY(SPMX_POOL_NEW(&stream->pool, stream->groups, count + 1));
    stream->share.order = &stream->order;
    stream->share.groups = stream->groups;
    stream->share.group_count = 1;
    stream->share.rank = mesh->rank;
    stream->share.ranks = mesh->size;
    stream->most_rows = (options->batch - 1) / mesh->size + 1;
    stream->order = (spmx_order){.rows = inputs->type.shape[0],
                                 .batch = options->batch,
                                 .shuffles_slots = options->shuffle,
                                 .shuffles_blocks = options->shuffle,
                                 .seed = options->seed};
    for (const spmx_stream_input *input = stream->inputs; input < stream->inputs + count; input++) {
        SPMX_TRY(spmx_fail_at(spmx_source_open_rows(input->source, &input->type), "%s", input->name));
        SPMX_TRY(add_to_group(stream, input));
        stream->order.shuffles_blocks &= !spmx_source_row_access(input->source)->is_compressed;
        bytes += row_bytes(input);
    }
    spmx_order_fit(&stream->order, bytes);
    stream->count = count;
    return SPMX_OK;
}

spmx_status spmx_stream_open(spmx_mesh *mesh, const spmx_stream_input *inputs, int count,
                             const spmx_stream_options *options, spmx_stream **stream) {
    SPMX_TRY(SPMX_NEW(*stream, 1));
    spmx_status status = set_up(*stream, mesh, inputs, count, options);
    if (status != SPMX_OK) {
        spmx_stream_close(*stream);
        *stream = NULL;
    }
    return status;
}

int64_t spmx_stream_batches(const spmx_stream *stream) {
    return spmx_order_batches(&stream->order);
}

static void *read_in_background(void *share) {
    spmx_share_read(share);
    return NULL;
}

/* If no thread can be had, the window is read when it is needed. Signals stay with the caller's threads. */
void spmx_stream_read_ahead(spmx_stream *stream) {
    sigset_t all, before;
    if (stream->is_reading || !stream->window.rows)
        return;
    stream->share.window = spmx_order_next(&stream->order, &stream->window);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    stream->is_reading = pthread_create(&stream->reader, NULL, read_in_background, &stream->share) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool same_window(const spmx_window *a, const spmx_window *b) {
    return a->epoch == b->epoch && a->first == b->first && a->rows == b->rows;
}

/* Waits for the thread, and returns whether it has read `wanted`. If it is at another window, it is cut
 * short. */
static bool stop_reading(spmx_stream *stream, const spmx_window *wanted) {
    bool is_wanted = stream->is_reading && same_window(&stream->share.window, wanted);
    stream->share.abandoned = !is_wanted;
    if (stream->is_reading)
        pthread_join(stream->reader, NULL);
    stream->share.abandoned = stream->is_reading = false;
    return is_wanted;
}

void spmx_stream_close(spmx_stream *stream) {
    if (!stream)
        return;
    stop_reading(stream, &(spmx_window){0});
    for (int i = 0; i < stream->count; i++)
        spmx_source_close(stream->inputs[i].source);
    spmx_share_release(&stream->share);
    spmx_discovery_release(&stream->discovery);
    spmx_round_release(&stream->round);
    spmx_peer_bytes_release(&stream->inbox);
    spmx_buffer_release(&stream->rows);
    spmx_scratch_release(&stream->scratch);
    spmx_pool_release(&stream->pool);
    spmx_free(stream);
}

/* Where the pointers to this rank's rows of a batch start, given one of the batch's slots. */
static const char **rows_of(const spmx_stream *stream, int64_t slot, int group) {
    int64_t batch = slot / stream->order.batch;
    return (const char **)stream->rows.data + (batch * stream->share.group_count + group) * stream->most_rows;
}

static spmx_status find_rows(spmx_stream *stream, const spmx_window *window) {
    const spmx_manifest *manifest = &stream->inbox.manifest;
    int64_t batches = stream->order.window / stream->order.batch;
    SPMX_TRY(spmx_buffer_reserve(&stream->rows, NULL, batches * stream->share.group_count * stream->most_rows,
                                 sizeof(char *)));
    for (int p = 0; p < manifest->count; p++) {
        const char *at = (const char *)stream->inbox.bytes.data + manifest->parcels[p].first;
        spmx_row_header header;
        for (const char *end = at + manifest->parcels[p].count; at < end; at += header.size) {
            int64_t row = 0;
            memcpy(&header, at, sizeof header);
            at += sizeof header;
            spmx_slot_owner(&stream->order, window, stream->share.ranks, header.slot, &row);
            rows_of(stream, header.slot, header.group)[row] = at;
        }
    }
    return SPMX_OK;
}

static spmx_status exchange(spmx_stream *stream, spmx_mesh *mesh, const spmx_window *window) {
    stream->window.rows = 0;
    if (!stop_reading(stream, window)) {
        stream->share.window = *window;
        spmx_share_read(&stream->share);
    }
    stream->fault = stream->share.fault;
    stream->faulty_slot = stream->fault.slot;
    SPMX_TRY(spmx_reduce(mesh, &stream->faulty_slot, 1, SPMX_REDUCE_MIN));
    const spmx_peer_bytes *outbox = &stream->share.outbox;
    spmx_transfer rows = {
        .sends = &outbox->manifest, .from = outbox->bytes.data, .unit = 1, .inbox = &stream->inbox};
    SPMX_TRY(spmx_exchange_reusing(mesh, &rows, 1, &stream->discovery, &stream->round));
    SPMX_TRY(spmx_agree(mesh, find_rows(stream, window)));
    stream->window = *window;
    return SPMX_OK;
}

static spmx_status fill_tensor(spmx_stream *stream, spmx_mesh *mesh, const spmx_stream_input *input,
                               int64_t size, const char **rows, spmx_tensor **tensor) {
    spmx_type type = input->type;
    spmx_layout by_rows = spmx_layout_along(mesh, 0);
    spmx_tensor *old = *tensor;
    type.shape[0] = size;
    if (!old || old->references > 1 || !spmx_same_type(&old->type, &type) ||
        !spmx_layout_equal(mesh, &type, &old->layout, &by_rows)) {
        spmx_tensor_release(old);
        *tensor = NULL;
        SPMX_TRY(spmx_tensor_outline(mesh, &type, &by_rows, tensor));
    }
    SPMX_TRY(
        spmx_rows_unpack(rows, spmx_source_row_access(input->source), &(*tensor)->block, &stream->scratch));
    if (spmx_layout_equal(mesh, &type, &input->layout, &by_rows))
        return SPMX_OK;
    old = *tensor;
    *tensor = NULL;
    spmx_status status = spmx_tensor_move(old, &input->layout, tensor);
    spmx_tensor_release(old);
    return status;
}

static spmx_status fill_group(spmx_stream *stream, spmx_mesh *mesh, int g, int64_t slot, int64_t size,
                              spmx_tensor **tensors) {
    const spmx_input_group *group = &stream->groups[g];
    int64_t mine = spmx_share(size, mesh->rank + 1, mesh->size) - spmx_share(size, mesh->rank, mesh->size);
    const char **rows = NULL; /* a copy, since unpacking moves them on */
    stream->scratch.used = 0;
    SPMX_TRY(spmx_scratch_take(&stream->scratch, &rows, mine, sizeof(char *)));
    memcpy(rows, rows_of(stream, slot, g), (size_t)mine * sizeof(char *));
    for (int i = 0; i < group->count; i++) {
        const spmx_stream_input *input = group->inputs[i];
        stream->scratch.used = 1;
        SPMX_TRY(spmx_fail_at(fill_tensor(stream, mesh, input, size, rows, &tensors[input - stream->inputs]),
                              "%s", input->name));
    }
    return SPMX_OK;
}

/* A faulty row is reported only when its batch is wanted, so that all the steps before it are taken. */
static spmx_status load(spmx_stream *stream, spmx_mesh *mesh, int64_t step, spmx_tensor **tensors) {
    const spmx_row_fault *fault = &stream->fault;
    int64_t slot = 0;
    spmx_window window = spmx_order_window(&stream->order, step, &slot);
    int64_t size = spmx_min(stream->order.batch, window.rows - slot);
    if (!same_window(&window, &stream->window))
        SPMX_TRY(exchange(stream, mesh, &window));
    if (stream->faulty_slot < slot + size) {
        stream->window.rows = 0; /* Another try reads it again. */
        return fault->slot == stream->faulty_slot ? spmx_fail(fault->status, "%s", fault->message) : SPMX_OK;
    }
    for (int g = 0; g < stream->share.group_count; g++)
        if (stream->groups[g].count)
            SPMX_TRY(fill_group(stream, mesh, g, slot, size, tensors));
    return SPMX_OK;
}

spmx_status spmx_stream_load(spmx_stream *stream, spmx_mesh *mesh, int64_t step, spmx_tensor **tensors) {
    spmx_status status = spmx_agree(mesh, load(stream, mesh, step, tensors));
    for (int i = 0; status != SPMX_OK && i < stream->count; i++) {
        spmx_tensor_release(tensors[i]);
        tensors[i] = NULL;
    }
    return status;
}
