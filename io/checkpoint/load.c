/* Verifying a checkpoint, and loading it. Another job may replace it meanwhile. A shard that is open usually
 * outlasts its name, so all are opened first; if one is gone even so, loading starts again. */
#include "io/checkpoint/folder.h"
#include "io/disk.h"
#include "io/formats/safetensors.h"
#include "io/tiles.h"

#include <stdio.h>
#include <string.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

enum { MOST_OPEN_SHARDS = 256 }; /* on one rank; any more are opened one at a time */

/* A cell that this rank's block of a tensor overlaps. */
typedef struct needed_cell {
    const spmx_named_tensor *to;
    spmx_box box;
    struct needed_cell *next;
} needed_cell;

typedef struct shard_state {
    spmx_file file;
    needed_cell *cells;
    bool is_read; /* by any rank */
} shard_state;

typedef struct loading {
    const spmx_folder *folder;
    bool all;         /* of the checkpoint's tensors are wanted */
    spmx_string text; /* the manifest; its bytes are NULL if the folder holds no checkpoint */
    spmx_contents found;
    spmx_pool pool;
    shard_state *shards;
    char *chunk; /* SPMX_CHECKPOINT_CHUNK bytes */
} loading;

static spmx_label shard_name(const loading *l, int64_t shard) {
    return spmx_shard_name(l->found.id, l->found.shards[shard].number);
}

static spmx_status open_shard(const loading *l, int64_t shard, spmx_file *file) {
    char path[PATH_MAX];
    int64_t bytes = l->found.shards[shard].bytes;
    SPMX_TRY(spmx_path_print(path, "%s/%s", l->folder->path, shard_name(l, shard).text));
    spmx_status status = spmx_file_open_local(path, file);
    if (status == SPMX_NOT_FOUND)
        return spmx_fail(SPMX_INVALID, "the checkpoint is damaged: this shard is missing");
    if (status == SPMX_OK && file->size != bytes)
        return spmx_fail(SPMX_INVALID, "the shard is damaged: it has %" PRId64 " bytes, not %" PRId64,
                         file->size, bytes);
    return status;
}

static bool verifies(const loading *l, int64_t shard) {
    return (l->all || l->shards[shard].is_read) && shard % l->folder->mesh->size == l->folder->mesh->rank;
}

static spmx_status verify_shard(const loading *l, int64_t shard, const spmx_file *file) {
    XXH3_state_t hash;
    XXH3_64bits_reset(&hash);
    for (int64_t done = 0; done < file->size; done += SPMX_CHECKPOINT_CHUNK) {
        int64_t size = spmx_min(SPMX_CHECKPOINT_CHUNK, file->size - done);
        SPMX_TRY(spmx_file_read(file, done, l->chunk, size));
        XXH3_64bits_update(&hash, l->chunk, (size_t)size);
    }
    if (XXH3_64bits_digest(&hash) != l->found.shards[shard].checksum)
        return spmx_fail(SPMX_INVALID, "the shard is damaged: its checksum is wrong");
    return SPMX_OK;
}

/* Reads what the block shares with a cell, which is the array in the file. */
static spmx_status read_overlap(const loading *l, const spmx_file *file, const spmx_array *cell,
                                spmx_block *block) {
    spmx_box mine = spmx_block_box(block), overlap = spmx_box_intersect(&cell->box, &mine), rows = cell->box;
    int64_t size = cell->element.size;
    if (spmx_box_is_run(&overlap, &cell->box) && spmx_box_is_run(&overlap, &mine))
        return spmx_file_read(file, cell->offset + spmx_box_index(&cell->box, overlap.offset) * size,
                              (char *)block->values + spmx_box_index(&mine, overlap.offset) * size,
                              spmx_box_count(&overlap) * size);
    rows.offset[0] = overlap.offset[0];
    rows.extent[0] = overlap.extent[0];
    spmx_tile_grid tiling = spmx_tile_grid_of(&rows, (double)SPMX_CHECKPOINT_CHUNK / (double)size, 1);
    for (int64_t t = 0; t < tiling.count; t++) {
        spmx_box tile = spmx_tile_at(&tiling, t), part = spmx_box_intersect(&tile, &mine);
        if (spmx_box_count(&part) == 0)
            continue;
        SPMX_TRY(spmx_file_read(file, cell->offset + spmx_box_index(&cell->box, tile.offset) * size, l->chunk,
                                spmx_box_count(&tile) * size));
        spmx_box_copy(block->dtype, &part, block->values, &mine, l->chunk, &tile);
    }
    return SPMX_OK;
}

static spmx_status read_cell(const loading *l, const spmx_file *file, const spmx_safetensors_index *index,
                             const needed_cell *cell) {
    const spmx_named_tensor *to = cell->to;
    spmx_array array = {0};
    SPMX_TRY(spmx_safetensors_locate(index, to->name, &array));
    if (!spmx_element_is(&array.element, to->tensor->type.dtype) || array.box.rank != cell->box.rank ||
        memcmp(array.box.extent, cell->box.extent, sizeof cell->box.extent) != 0)
        return spmx_fail(SPMX_INVALID, "the shard is damaged: its part of %s is not what the manifest says",
                         to->name);
    array.box = cell->box;
    return read_overlap(l, file, &array, &to->tensor->block);
}

static spmx_status read_cells(const loading *l, int64_t shard, const spmx_file *file) {
    spmx_safetensors_index *index = NULL;
    spmx_status status = spmx_safetensors_read_index(file, &index);
    for (const needed_cell *cell = l->shards[shard].cells; cell && status == SPMX_OK; cell = cell->next)
        status = read_cell(l, file, index, cell);
    spmx_safetensors_release_index(index);
    return status;
}

static spmx_status use_shard(const loading *l, int64_t shard,
                             spmx_status (*use)(const loading *, int64_t, const spmx_file *)) {
    const spmx_file *held = &l->shards[shard].file;
    spmx_file own = {0};
    spmx_status status = held->is_open ? SPMX_OK : open_shard(l, shard, &own);
    if (status == SPMX_OK)
        status = use(l, shard, held->is_open ? held : &own);
    spmx_file_close(&own);
    return spmx_fail_at(status, "%s", shard_name(l, shard).text);
}

static spmx_status verify_shards(loading *l) {
    for (int64_t shard = 0, opened = 0; shard < l->found.shard_count && opened < MOST_OPEN_SHARDS; shard++)
        if (verifies(l, shard) || l->shards[shard].cells) {
            SPMX_TRY(
                spmx_fail_at(open_shard(l, shard, &l->shards[shard].file), "%s", shard_name(l, shard).text));
            opened++;
        }
    for (int64_t shard = 0; shard < l->found.shard_count; shard++)
        if (verifies(l, shard))
            SPMX_TRY(use_shard(l, shard, verify_shard));
    return SPMX_OK;
}

static spmx_status fill_tensors(const loading *l) {
    for (int64_t shard = 0; shard < l->found.shard_count; shard++)
        if (l->shards[shard].cells)
            SPMX_TRY(use_shard(l, shard, read_cells));
    return SPMX_OK;
}

/* Lists the cells by shard, so that each shard's header is read once. */
static spmx_status list_cells(loading *l, const spmx_named_tensor *to) {
    const spmx_saved_tensor *saved = spmx_contents_find(&l->found, to->name);
    spmx_box mine = spmx_block_box(&to->tensor->block), place = saved->grid;
    for (int64_t c = 0; c < spmx_box_count(&saved->grid); c++, spmx_box_next(&saved->grid, place.offset)) {
        spmx_box box = spmx_saved_cell(saved, place.offset), overlap = spmx_box_intersect(&box, &mine);
        shard_state *shard = &l->shards[saved->shards[c]];
        shard->is_read = true;
        if (spmx_box_count(&overlap) == 0)
            continue;
        needed_cell *cell = NULL;
        SPMX_TRY(SPMX_POOL_NEW(&l->pool, cell, 1));
        *cell = (needed_cell){to, box, shard->cells};
        shard->cells = cell;
    }
    return SPMX_OK;
}

/* Collective. */
static spmx_status share_manifest(loading *l) {
    spmx_mesh *mesh = l->folder->mesh;
    spmx_string *text = &l->text;
    if (mesh->rank == 0)
        SPMX_TRY(spmx_folder_read_manifest(l->folder->path, &l->pool, text));
    int64_t size = text->bytes ? text->size : -1;
    SPMX_TRY(spmx_broadcast(mesh, &size, sizeof size, 0));
    if (size < 0)
        return SPMX_OK;
    if (mesh->rank != 0)
        SPMX_TRY(SPMX_POOL_NEW(&l->pool, text->bytes, text->size = size));
    return spmx_broadcast(mesh, (char *)text->bytes, (size_t)size, 0);
}

/* Collective: agrees on `status`. But if a rank has failed and another job has replaced the checkpoint
 * meanwhile, this succeeds and sets `*replaced`, so that loading starts again. */
static spmx_status agree_unless_replaced(loading *l, spmx_status status, bool *replaced) {
    spmx_mesh *mesh = l->folder->mesh;
    int64_t failed = status != SPMX_OK;
    SPMX_TRY(spmx_reduce(mesh, &failed, 1, SPMX_REDUCE_MAX));
    if (!failed)
        return SPMX_OK;
    if (mesh->rank == 0) {
        char message[SPMX_MESSAGE_SIZE]; /* reading the manifest may overwrite it */
        spmx_string now;
        snprintf(message, sizeof message, "%s", spmx_error_message());
        SPMX_TRY(spmx_folder_read_manifest(l->folder->path, &l->pool, &now));
        *replaced = now.bytes &&
                    (now.size != l->text.size || memcmp(now.bytes, l->text.bytes, (size_t)now.size) != 0);
        if (status != SPMX_OK)
            status = spmx_fail(status, "%s", message);
    }
    SPMX_TRY(spmx_broadcast(mesh, replaced, sizeof *replaced, 0));
    return *replaced ? SPMX_OK : spmx_agree(mesh, status);
}

static spmx_status restore(loading *l, const spmx_named_tensor *tensors, int count, bool *replaced) {
    spmx_mesh *mesh = l->folder->mesh;
    SPMX_TRY(spmx_folder_check_tensors(mesh, tensors, count));
    SPMX_TRY(share_manifest(l));
    if (!l->text.bytes && !l->all)
        return spmx_fail(SPMX_INVALID, "this folder holds no checkpoint");
    if (!l->text.bytes)
        return mesh->rank == 0 ? spmx_folder_make(l->folder->path) : SPMX_OK;
    SPMX_TRY(spmx_fail_at(spmx_contents_parse(l->text, &l->found), SPMX_MANIFEST_NAME));
    SPMX_TRY(spmx_folder_match(&l->found, tensors, count, l->all));
    SPMX_TRY(SPMX_POOL_NEW(&l->pool, l->shards, l->found.shard_count));
    SPMX_TRY(SPMX_POOL_NEW(&l->pool, l->chunk, SPMX_CHECKPOINT_CHUNK));
    for (int i = count - 1; i >= 0; i--)
        SPMX_TRY(list_cells(l, &tensors[i]));
    SPMX_TRY(agree_unless_replaced(l, verify_shards(l), replaced));
    return *replaced ? SPMX_OK : agree_unless_replaced(l, fill_tensors(l), replaced);
}

static spmx_status load(spmx_folder *folder, const spmx_named_tensor *tensors, int count, bool all) {
    for (;;) {
        loading l = {.folder = folder, .all = all};
        bool replaced = false;
        spmx_status status = spmx_agree(folder->mesh, restore(&l, tensors, count, &replaced));
        for (int64_t shard = 0; l.shards && shard < l.found.shard_count; shard++)
            spmx_file_close(&l.shards[shard].file);
        spmx_pool_release(&l.pool);
        if (status == SPMX_OK && !replaced) {
            spmx_contents_release(&folder->contents);
            folder->exists = l.text.bytes != NULL;
            folder->contents = l.found;
            return SPMX_OK;
        }
        spmx_contents_release(&l.found);
        SPMX_TRY(status);
    }
}

spmx_status spmx_folder_restore(spmx_folder *folder, const spmx_named_tensor *tensors, int count) {
    return load(folder, tensors, count, true);
}

spmx_status spmx_folder_read(spmx_folder *folder, const spmx_named_tensor *tensors, int count) {
    return load(folder, tensors, count, false);
}
