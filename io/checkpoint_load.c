/* Verifying a checkpoint, and loading it. */
#include "io/checkpoint_folder.h"
#include "io/disk.h"
#include "io/safetensors.h"
#include "io/tiles.h"

#include <string.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

typedef struct loading {
    const spmx_folder *folder;
    spmx_contents found;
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

static spmx_status verify_bytes(const spmx_file *file, uint64_t checksum, char *chunk) {
    XXH3_state_t hash;
    XXH3_64bits_reset(&hash);
    for (int64_t done = 0; done < file->size; done += SPMX_CHECKPOINT_CHUNK) {
        int64_t size = spmx_min(SPMX_CHECKPOINT_CHUNK, file->size - done);
        SPMX_TRY(spmx_file_read(file, done, chunk, size));
        XXH3_64bits_update(&hash, chunk, (size_t)size);
    }
    if (XXH3_64bits_digest(&hash) != checksum)
        return spmx_fail(SPMX_INVALID, "the shard is damaged: its checksum is wrong");
    return SPMX_OK;
}

static spmx_status verify_shards(const loading *l) {
    const spmx_mesh *mesh = l->folder->mesh;
    for (int64_t shard = mesh->rank; shard < l->found.shard_count; shard += mesh->size) {
        spmx_file file = {0};
        spmx_status status = open_shard(l, shard, &file);
        if (status == SPMX_OK)
            status = verify_bytes(&file, l->found.shards[shard].checksum, l->chunk);
        spmx_file_close(&file);
        SPMX_TRY(spmx_fail_at(status, "%s", shard_name(l, shard).text));
    }
    return SPMX_OK;
}

/* Collective. The bytes are NULL if the folder holds no checkpoint. */
static spmx_status share_manifest(loading *l, spmx_string *text) {
    spmx_mesh *mesh = l->folder->mesh;
    if (mesh->rank == 0)
        SPMX_TRY(spmx_folder_read_manifest(l->folder->path, &l->found.pool, text));
    int64_t size = text->bytes ? text->size : -1;
    SPMX_TRY(spmx_broadcast(mesh, &size, sizeof size, 0));
    if (size < 0)
        return SPMX_OK;
    if (mesh->rank != 0)
        SPMX_TRY(SPMX_POOL_NEW(&l->found.pool, text->bytes, text->size = size));
    return spmx_broadcast(mesh, (char *)text->bytes, (size_t)size, 0);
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
    spmx_tiling tiling = spmx_tiling_of(&rows, (double)SPMX_CHECKPOINT_CHUNK / (double)size, 1);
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

static spmx_status read_cell(const loading *l, const spmx_file *file, const spmx_box *cell,
                             const spmx_named_tensor *to) {
    spmx_array array = {0};
    SPMX_TRY(spmx_safetensors_locate(file, to->name, &array));
    if (!spmx_element_is(&array.element, to->tensor->type.dtype) || array.box.rank != cell->rank ||
        memcmp(array.box.extent, cell->extent, sizeof cell->extent) != 0)
        return spmx_fail(SPMX_INVALID, "the shard is damaged: its part of %s is not what the manifest says",
                         to->name);
    array.box = *cell;
    return read_overlap(l, file, &array, &to->tensor->block);
}

static spmx_status fill(const loading *l, const spmx_named_tensor *to) {
    const spmx_saved_tensor *saved = spmx_contents_find(&l->found, to->name);
    spmx_box mine = spmx_block_box(&to->tensor->block), place = saved->grid;
    for (int64_t c = 0; c < spmx_box_count(&saved->grid); c++, spmx_box_next(&saved->grid, place.offset)) {
        spmx_box cell = spmx_saved_cell(saved, place.offset), overlap = spmx_box_intersect(&cell, &mine);
        if (spmx_box_count(&overlap) == 0)
            continue;
        spmx_file file = {0};
        spmx_status status = open_shard(l, saved->shards[c], &file);
        if (status == SPMX_OK)
            status = read_cell(l, &file, &cell, to);
        spmx_file_close(&file);
        SPMX_TRY(spmx_fail_at(status, "%s", shard_name(l, saved->shards[c]).text));
    }
    return SPMX_OK;
}

static spmx_status restore(loading *l, const spmx_named_tensor *tensors, int count, spmx_string *text) {
    spmx_mesh *mesh = l->folder->mesh;
    SPMX_TRY(spmx_folder_check_tensors(mesh, tensors, count));
    SPMX_TRY(share_manifest(l, text));
    if (!text->bytes)
        return mesh->rank == 0 ? spmx_folder_make(l->folder->path) : SPMX_OK;
    SPMX_TRY(spmx_fail_at(spmx_contents_parse(*text, &l->found), SPMX_MANIFEST_NAME));
    SPMX_TRY(spmx_folder_match(&l->found, tensors, count));
    SPMX_TRY(SPMX_POOL_NEW(&l->found.pool, l->chunk, SPMX_CHECKPOINT_CHUNK));
    SPMX_TRY(spmx_agree(mesh, verify_shards(l)));
    for (int i = 0; i < count; i++)
        SPMX_TRY(fill(l, &tensors[i]));
    return SPMX_OK;
}

spmx_status spmx_folder_restore(spmx_folder *folder, const spmx_named_tensor *tensors, int count) {
    loading l = {.folder = folder};
    spmx_string text = {0};
    spmx_status status = spmx_agree(folder->mesh, restore(&l, tensors, count, &text));
    spmx_contents_release(status == SPMX_OK ? &folder->contents : &l.found);
    if (status == SPMX_OK) {
        folder->exists = text.bytes != NULL;
        folder->contents = l.found;
    }
    return status;
}
