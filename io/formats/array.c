/* All boxes here are in the file's order of dimensions, and have at least one. */
#include "io/formats/array.h"

#include "io/tiles.h"
#include "mesh/exchange.h"

#include <string.h>
#include <zlib.h>

enum {
    TILE_BYTES = 2 << 20,
    SHORTEST_RUN = 16 << 10, /* in bytes; below it, relaying costs less than a system call for each run */
    SQUARE = 16              /* the side of the squares in which Fortran order is transposed */
};

spmx_type spmx_array_type(const spmx_array *array) {
    spmx_type type = {.dtype = spmx_element_dtype(&array->element), .rank = array->box.rank};
    memcpy(type.shape, array->box.extent, sizeof type.shape);
    return type;
}

spmx_status spmx_array_check_size(const spmx_array *array, int64_t available) {
    int64_t count = spmx_box_count(&array->box);
    if (count <= available / array->element.size)
        return SPMX_OK;
    return spmx_fail(SPMX_INVALID,
                     "the file is cut short: an array of shape %s needs %.0f bytes, and %" PRId64
                     " are there",
                     spmx_list_text(array->box.extent, array->box.rank).text,
                     (double)count * (double)array->element.size, available);
}

/* A CRC is linear: that of the whole is the exclusive or of each piece's, moved on by the bytes after it. */
void spmx_crc_add(spmx_crc *crc, int64_t offset, const void *bytes, int64_t size) {
    if (crc && size)
        crc->value ^= (uint32_t)crc32_combine(crc32_z(0, bytes, (size_t)size), 0, crc->end - offset - size);
}

spmx_status spmx_crc_combine(spmx_mesh *mesh, spmx_crc *crc) {
    int64_t ones[32];
    for (int bit = 0; bit < 32; bit++)
        ones[bit] = crc->value >> bit & 1;
    SPMX_TRY(spmx_reduce(mesh, ones, 32, SPMX_REDUCE_SUM));
    crc->value = 0;
    for (int bit = 0; bit < 32; bit++)
        crc->value |= (uint32_t)(ones[bit] & 1) << bit;
    return SPMX_OK;
}

/* One array on its way between a file and a tensor. */
typedef struct array_io {
    spmx_array array;
    const spmx_tensor *tensor;
    spmx_source *source; /* when reading */
    spmx_sink *sink;     /* when writing */
    spmx_array_input input;
    spmx_pool *text;
    spmx_box *blocks; /* by rank; empty for a rank that takes no part */
    spmx_box whole, mine;
    spmx_buffer tile, values, of_tile, of_block;
    spmx_manifest tile_parts, block_parts;
} array_io;

static spmx_box in_file_order(const array_io *p, spmx_box box) {
    spmx_box turned = {.rank = box.rank ? box.rank : 1, .extent = {1}};
    for (int d = 0; d < box.rank; d++) {
        int from = p->array.fortran_order ? box.rank - 1 - d : d;
        turned.offset[d] = box.offset[from];
        turned.extent[d] = box.extent[from];
    }
    return turned;
}

static int first_replica(const spmx_tensor *tensor, int rank) {
    return spmx_mesh_project(tensor->mesh, rank, spmx_layout_axes(&tensor->layout));
}

/* Between the file and a buffer that holds `tile`. */
static spmx_status move_tile(const array_io *p, const spmx_box *tile, char *raw) {
    int64_t size = p->array.element.size, run = spmx_run_length(tile, &p->whole);
    for (int64_t done = 0, count = spmx_box_count(tile); done < count; done += run) {
        int64_t offset = p->array.offset + spmx_run_start(tile, &p->whole, done) * size;
        char *bytes = raw + done * size;
        SPMX_TRY(p->sink         ? spmx_sink_write_at(p->sink, offset, bytes, (size_t)(run * size))
                 : p->input.next ? p->input.next(p->input.stream, bytes, run * size)
                                 : spmx_file_read(&p->source->file, offset, bytes, run * size));
        spmx_crc_add(p->input.crc, offset, bytes, run * size);
    }
    return SPMX_OK;
}

static void copy_transposed(const spmx_box *part, spmx_block const *block, const char *values) {
    int last = part->rank - 1;
    size_t size = spmx_dtype_size(block->dtype);
    int64_t rows = part->extent[last], columns = part->extent[0];
    int64_t row_stride = spmx_product(block->extent + 1, last),
            column_stride = spmx_box_count(part) / columns;
    spmx_box target = spmx_block_box(block), middle = *part, at = *part;
    middle.extent[0] = middle.extent[last] = 1;
    do {
        int64_t turned[SPMX_MAX_RANK];
        for (int d = 0; d <= last; d++)
            turned[d] = at.offset[last - d];
        int64_t to = spmx_box_index(&target, turned), from = spmx_box_index(part, at.offset);
        for (int64_t first = 0; first < rows; first += SQUARE)
            for (int64_t j = 0, end = spmx_min(first + SQUARE, rows); j < columns; j++)
                for (int64_t i = first; i < end; i++)
                    spmx_copy_element(block->values, to + i * row_stride + j, values,
                                      from + j * column_stride + i, size);
    } while (spmx_box_next(&middle, at.offset));
}

/* Where `part` lies in this rank's block, if it is one run there; otherwise NULL. */
static char *run_in_block(const array_io *p, const spmx_box *part) {
    const spmx_block *block = &p->tensor->block;
    if (p->array.fortran_order || !spmx_box_is_run(part, &p->mine))
        return NULL;
    return (char *)block->values +
           spmx_box_index(&p->mine, part->offset) * (int64_t)spmx_dtype_size(block->dtype);
}

static spmx_status into_block(array_io *p, const spmx_box *part, char *raw) {
    const spmx_block *block = &p->tensor->block;
    int64_t count = spmx_box_count(part);
    char *run = run_in_block(p, part), *values = raw;
    if (run)
        return spmx_elements_decode(&p->array.element, raw, count, block->dtype, run, p->text);
    if (!spmx_element_is(&p->array.element, block->dtype)) {
        SPMX_TRY(spmx_buffer_reserve(&p->values, &values, count, spmx_dtype_size(block->dtype)));
        SPMX_TRY(spmx_elements_decode(&p->array.element, raw, count, block->dtype, values, p->text));
    }
    if (p->array.fortran_order)
        copy_transposed(part, block, values);
    else
        spmx_box_copy(block->dtype, part, block->values, &p->mine, values, part);
    return SPMX_OK;
}

static spmx_status out_of_block(array_io *p, const spmx_box *part, char *raw) {
    const spmx_block *block = &p->tensor->block;
    if (block->dtype != SPMX_STR) {
        spmx_box_copy(block->dtype, part, raw, part, block->values, &p->mine);
        return SPMX_OK;
    }
    int64_t count = spmx_box_count(part), size = p->array.element.size;
    memset(raw, 0, (size_t)(count * size));
    for (int64_t i = 0; i < count; i++) {
        const spmx_string *string = (const spmx_string *)block->values + spmx_run_start(part, &p->mine, i);
        if (string->size)
            memcpy(raw + i * size, string->bytes, (size_t)string->size);
    }
    return SPMX_OK;
}

static int64_t tile_bytes(const array_io *p) {
    return spmx_min(TILE_BYTES, p->tensor->mesh->largest_message);
}

/* Tiles in Fortran order span several columns, so that they fill whole cache lines of the block. */
static spmx_tile_grid tiling_of(const array_io *p, const spmx_box *box) {
    return spmx_tile_grid_of(box, (double)tile_bytes(p) / (double)p->array.element.size,
                             p->array.fortran_order && !p->input.next ? SQUARE : 1);
}

static void report(const array_io *p, int64_t done, int64_t total) {
    if (p->source)
        spmx_source_progress(p->source, (double)done / (double)total);
}

static spmx_status pass_own_block(array_io *p) {
    const spmx_tensor *tensor = p->tensor;
    spmx_tile_grid tiling = tiling_of(p, &p->mine);
    bool as_is = spmx_element_is(&p->array.element, tensor->type.dtype);
    if (!spmx_layout_is_first_replica(tensor->mesh, &tensor->layout))
        p->input.crc = NULL;
    for (int64_t t = 0; t < tiling.count; report(p, ++t, tiling.count)) {
        spmx_box tile = spmx_tile_at(&tiling, t);
        char *raw = as_is ? run_in_block(p, &tile) : NULL;
        if (raw) {
            SPMX_TRY(move_tile(p, &tile, raw));
            continue;
        }
        SPMX_TRY(spmx_buffer_reserve(&p->tile, &raw, spmx_box_count(&tile), (size_t)p->array.element.size));
        SPMX_TRY(p->sink ? out_of_block(p, &tile, raw) : move_tile(p, &tile, raw));
        SPMX_TRY(p->sink ? move_tile(p, &tile, raw) : into_block(p, &tile, raw));
    }
    return SPMX_OK;
}

/* The tile that `rank` reads or writes in a round; empty if it has none. */
static spmx_box tile_in_round(const array_io *p, const spmx_tile_grid *tiling, int rank, int64_t round) {
    int carriers = p->input.next ? 1 : p->tensor->mesh->size;
    int64_t index = spmx_share(tiling->count, rank, carriers) + round;
    bool has_one = rank < carriers && index < spmx_share(tiling->count, rank + 1, carriers);
    return spmx_tile_at(tiling, has_one ? index : tiling->count);
}

/* Plans one round of the relay. `tile_parts` says which ranks' blocks overlap the tile that this rank reads
 * or writes, and `block_parts` which ranks' tiles overlap this rank's block. Replicas of a block are sent the
 * same bytes. */
static spmx_status plan_round(array_io *p, const spmx_tile_grid *tiling, const spmx_box *tile,
                              int64_t round) {
    spmx_manifest_clear(&p->tile_parts);
    spmx_manifest_clear(&p->block_parts);
    for (int rank = 0; rank < p->tensor->mesh->size; rank++) {
        spmx_box theirs = tile_in_round(p, tiling, rank, round);
        spmx_box held = spmx_box_intersect(&theirs, &p->mine),
                 carried = spmx_box_intersect(tile, &p->blocks[rank]);
        int64_t first = p->tile_parts.end, count = spmx_box_count(&carried);
        int original = first_replica(p->tensor, rank);
        for (int i = 0; count && original != rank && i < p->tile_parts.count; i++)
            if (p->tile_parts.parcels[i].peer == original)
                first = p->tile_parts.parcels[i].first;
        SPMX_TRY(spmx_manifest_add(&p->tile_parts, rank, first, count));
        SPMX_TRY(spmx_manifest_append(&p->block_parts, rank, spmx_box_count(&held)));
    }
    size_t size = (size_t)p->array.element.size;
    SPMX_TRY(spmx_buffer_reserve(&p->tile, NULL, spmx_box_count(tile), size));
    SPMX_TRY(spmx_buffer_reserve(&p->of_tile, NULL, p->tile_parts.end, size));
    return spmx_buffer_reserve(&p->of_block, NULL, p->block_parts.end, size);
}

static spmx_box in_bytes(spmx_box box, int64_t size) {
    box.offset[box.rank - 1] *= size;
    box.extent[box.rank - 1] *= size;
    return box;
}

/* When reading, copies the tile into the message for each rank. When writing, assembles it from their
 * messages. */
static void copy_tile_parts(const array_io *p, const spmx_box *tile) {
    int64_t size = p->array.element.size;
    spmx_box all = in_bytes(*tile, size);
    for (int i = 0; i < p->tile_parts.count; i++) {
        const spmx_parcel *parcel = &p->tile_parts.parcels[i];
        spmx_box part = in_bytes(spmx_box_intersect(tile, &p->blocks[parcel->peer]), size);
        char *bytes = (char *)p->of_tile.data + parcel->first * size;
        if (p->sink)
            spmx_box_copy(SPMX_U8, &part, p->tile.data, &all, bytes, &part);
        else if (first_replica(p->tensor, parcel->peer) == parcel->peer)
            spmx_box_copy(SPMX_U8, &part, bytes, &part, p->tile.data, &all);
    }
}

/* When reading, copies the messages into this rank's block. When writing, fills them from it. */
static spmx_status copy_block_parts(array_io *p, const spmx_tile_grid *tiling, int64_t round) {
    for (int i = 0; i < p->block_parts.count; i++) {
        const spmx_parcel *parcel = &p->block_parts.parcels[i];
        spmx_box theirs = tile_in_round(p, tiling, parcel->peer, round);
        spmx_box part = spmx_box_intersect(&theirs, &p->mine);
        char *bytes = (char *)p->of_block.data + parcel->first * p->array.element.size;
        SPMX_TRY((p->sink ? out_of_block : into_block)(p, &part, bytes));
    }
    return SPMX_OK;
}

static spmx_status relay_round(array_io *p, const spmx_tile_grid *tiling, int64_t round) {
    spmx_mesh *mesh = p->tensor->mesh;
    spmx_box tile = tile_in_round(p, tiling, mesh->rank, round);
    size_t size = (size_t)p->array.element.size;
    SPMX_TRY(plan_round(p, tiling, &tile, round));
    if (p->sink) {
        spmx_transfer inward = {&p->block_parts, &p->tile_parts, p->of_block.data,
                                p->of_tile.data, size,           NULL};
        SPMX_TRY(copy_block_parts(p, tiling, round));
        SPMX_TRY(spmx_exchange(mesh, &inward, 1));
        copy_tile_parts(p, &tile);
        return move_tile(p, &tile, p->tile.data);
    }
    spmx_transfer outward = {&p->tile_parts, &p->block_parts, p->of_tile.data, p->of_block.data, size, NULL};
    SPMX_TRY(move_tile(p, &tile, p->tile.data));
    copy_tile_parts(p, &tile);
    SPMX_TRY(spmx_exchange(mesh, &outward, 1));
    return copy_block_parts(p, tiling, round);
}

static spmx_status relay(array_io *p) {
    spmx_tile_grid tiling = tiling_of(p, &p->whole);
    int carriers = p->input.next ? 1 : p->tensor->mesh->size;
    int64_t rounds = (tiling.count + carriers - 1) / carriers;
    for (int64_t round = 0; round < rounds; report(p, ++round, rounds))
        SPMX_TRY(relay_round(p, &tiling, round));
    return SPMX_OK;
}

static bool is_scattered(const array_io *p, const spmx_box *block) {
    int64_t run = spmx_run_length(block, &p->whole);
    return run < spmx_box_count(block) &&
           run * p->array.element.size < spmx_min(SHORTEST_RUN, tile_bytes(p) / 4);
}

static spmx_status choose_and_pass(array_io *p) {
    const spmx_tensor *tensor = p->tensor;
    const spmx_mesh *mesh = tensor->mesh;
    bool relayed = p->input.next && mesh->size > 1;
    p->array.fortran_order &= tensor->type.rank > 1;
    p->whole = in_file_order(p, p->array.box);
    SPMX_TRY(SPMX_NEW(p->blocks, mesh->size));
    for (int rank = 0; rank < mesh->size; rank++) {
        p->blocks[rank] = in_file_order(p, spmx_layout_box(mesh, &tensor->type, &tensor->layout, rank));
        if (p->sink && first_replica(tensor, rank) != rank)
            p->blocks[rank].extent[0] = 0;
        relayed |= is_scattered(p, &p->blocks[rank]);
    }
    p->mine = p->blocks[mesh->rank];
    return relayed ? relay(p) : pass_own_block(p);
}

static spmx_status pass(array_io *p) {
    spmx_status status = choose_and_pass(p);
    spmx_free(p->blocks);
    spmx_buffer_release(&p->tile);
    spmx_buffer_release(&p->values);
    spmx_buffer_release(&p->of_tile);
    spmx_buffer_release(&p->of_block);
    spmx_manifest_release(&p->tile_parts);
    spmx_manifest_release(&p->block_parts);
    return status;
}

spmx_status spmx_array_load(spmx_source *source, const spmx_array *array, const spmx_array_input *input,
                            const spmx_type *type, const spmx_layout *layout, spmx_tensor **tensor) {
    SPMX_TRY(spmx_tensor_allocate(source->mesh, type, layout, tensor));
    array_io p = {.array = *array, .tensor = *tensor, .source = source};
    if (input)
        p.input = *input;
    spmx_status status =
        type->dtype == SPMX_STR ? spmx_block_reserve_text(&(*tensor)->block, &p.text) : SPMX_OK;
    if (status == SPMX_OK)
        status = pass(&p);
    if (status != SPMX_OK) {
        spmx_tensor_release(*tensor);
        *tensor = NULL;
    }
    return status;
}

spmx_status spmx_array_adopt(spmx_source *source, spmx_array *array) {
    SPMX_TRY(spmx_broadcast(source->mesh, array, sizeof *array, 0));
    SPMX_TRY(spmx_pool_take(&source->pool, &source->state, 1, sizeof *array));
    *(spmx_array *)source->state = *array;
    source->stored.type = spmx_array_type(array);
    return SPMX_OK;
}

spmx_status spmx_array_load_adopted(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                                    spmx_tensor **tensor) {
    return spmx_array_load(source, source->state, NULL, type, layout, tensor);
}

spmx_status spmx_array_write(const spmx_tensor *tensor, const spmx_element *element, spmx_sink *sink,
                             int64_t offset, spmx_crc *crc) {
    SPMX_TRY(spmx_agree(tensor->mesh, SPMX_OK));
    array_io p = {.array = {.element = *element, .box = spmx_whole_box(&tensor->type), .offset = offset},
                  .tensor = tensor,
                  .sink = sink,
                  .input = {.crc = crc}};
    return pass(&p);
}
