/* Saving, in the order that io/checkpoint/folder.h explains. */
#include "io/checkpoint/folder.h"
#include "io/disk.h"
#include "io/formats/safetensors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

typedef struct saving {
    spmx_folder *folder;
    const spmx_named_tensor *tensors;
    int count;
    spmx_contents planned; /* points to the tensors' names */
    spmx_contents written; /* the same, as read back from the manifest's text */
    int directory, draft;  /* rank 0 alone opens these */
    int shard;
    bool may_clean;
} saving;

static spmx_status check_unchanged(const spmx_folder *folder) {
    spmx_contents found = {0};
    spmx_string text;
    spmx_status status = spmx_folder_read_manifest(folder->path, &found.pool, &text);
    if (status == SPMX_OK && text.bytes)
        status = spmx_fail_at(spmx_contents_parse(text, &found), SPMX_MANIFEST_NAME);
    if (status == SPMX_OK && text.bytes && (!folder->exists || found.id != folder->contents.id))
        status = spmx_fail(SPMX_INVALID,
                           "it holds step %" PRId64 ", which this job has not loaded and will not replace",
                           found.step);
    spmx_contents_release(&found);
    return status;
}

static spmx_status lock(spmx_folder *folder) {
    char path[PATH_MAX];
    SPMX_TRY(spmx_path_print(path, "%s/" SPMX_LOCK_NAME, folder->path));
    SPMX_TRY(spmx_folder_make(folder->path));
    spmx_status status = SPMX_OK;
    if (!spmx_lock_is_held(folder->lock)) {
        spmx_lock_release(folder->lock);
        status = spmx_lock_take(path, &folder->lock);
    }
    if (status == SPMX_OK)
        status = check_unchanged(folder);
    if (status != SPMX_OK) { /* A job that may not save must not keep others from it. */
        spmx_lock_release(folder->lock);
        folder->lock = NULL;
    }
    return status;
}

spmx_status spmx_folder_lock(spmx_folder *folder) {
    SPMX_TRY(spmx_agree(folder->mesh, SPMX_OK));
    return folder->mesh->rank == 0 ? lock(folder) : SPMX_OK;
}

static void clean(const spmx_folder *folder) {
    if (spmx_lock_is_held(folder->lock))
        spmx_folder_clean(folder->path, folder->exists ? &folder->contents.id : NULL);
}

static spmx_status sync_folder(const saving *s) {
    return fsync(s->directory) == 0 || errno == EINVAL ? SPMX_OK : spmx_disk_fail("sync the folder");
}

static spmx_status create(const spmx_folder *folder, const char *name, int *descriptor) {
    char path[PATH_MAX];
    SPMX_TRY(spmx_path_print(path, "%s/%s", folder->path, name));
    spmx_disk_refresh(path);
    *descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return *descriptor < 0 ? spmx_disk_fail("create a file in the folder") : SPMX_OK;
}

static spmx_status begin(saving *s) {
    SPMX_TRY(lock(s->folder));
    if ((s->directory = open(s->folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return spmx_disk_fail("open the folder");
    SPMX_TRY(sync_folder(s)); /* A save that was killed may have renamed its manifest and not synced that. */
    s->may_clean = true;
    clean(s->folder);
    SPMX_TRY(spmx_disk_token(&s->planned.id));
    SPMX_TRY(create(s->folder, spmx_draft_name(s->planned.id).text, &s->draft));
    return sync_folder(s);
}

static spmx_status write_hashed(int descriptor, int64_t offset, const char *bytes, int64_t size,
                                XXH3_state_t *hash) {
    for (int64_t done = 0; done < size; done += SPMX_CHECKPOINT_CHUNK) {
        size_t chunk = (size_t)spmx_min(SPMX_CHECKPOINT_CHUNK, size - done);
        XXH3_64bits_update(hash, bytes + done, chunk);
        SPMX_TRY(spmx_disk_write(descriptor, offset + done, bytes + done, chunk));
    }
    return SPMX_OK;
}

/* Leaves `shard->bytes` 0 if this rank has nothing to write. */
static spmx_status write_shard(saving *s, spmx_shard *shard) {
    spmx_safetensor *parts = NULL;
    const void **values = NULL;
    int count = 0;
    SPMX_TRY(SPMX_POOL_NEW(&s->planned.pool, parts, s->count));
    SPMX_TRY(SPMX_POOL_NEW(&s->planned.pool, values, s->count));
    for (size_t size = sizeof(double); size; size /= 2) /* in the order of the file, as the checksum needs */
        for (int t = 0; t < s->count; t++) {
            const spmx_tensor *tensor = s->tensors[t].tensor;
            if (spmx_dtype_size(tensor->type.dtype) != size || tensor->block.count == 0 ||
                !spmx_layout_is_first_replica(tensor->mesh, &tensor->layout))
                continue;
            parts[count] = (spmx_safetensor){.key = s->tensors[t].name, .type = tensor->type};
            memcpy(parts[count].type.shape, tensor->block.extent, sizeof tensor->block.extent);
            values[count++] = tensor->block.values;
        }
    if (count == 0)
        return SPMX_OK;
    spmx_string header;
    XXH3_state_t hash;
    XXH3_64bits_reset(&hash);
    SPMX_TRY(spmx_safetensors_lay_out(parts, count, &s->planned.pool, &header));
    SPMX_TRY(create(s->folder, spmx_shard_name(s->planned.id, shard->number).text, &s->shard));
    SPMX_TRY(write_hashed(s->shard, 0, header.bytes, header.size, &hash));
    for (int i = 0; i < count; i++)
        SPMX_TRY(write_hashed(s->shard, parts[i].offset, values[i], parts[i].size, &hash));
    shard->bytes = parts[count - 1].offset + parts[count - 1].size;
    shard->checksum = XXH3_64bits_digest(&hash);
    return spmx_disk_settle(&s->shard);
}

static spmx_status describe_tensor(const spmx_named_tensor *named, const int64_t *shard_of_rank,
                                   spmx_pool *pool, spmx_saved_tensor *saved) {
    const spmx_tensor *tensor = named->tensor;
    const spmx_mesh *mesh = tensor->mesh;
    *saved = (spmx_saved_tensor){.name = named->name, .type = tensor->type, .grid.rank = tensor->type.rank};
    for (int d = 0; d < tensor->type.rank; d++) {
        int parts = spmx_split_parts(mesh, &tensor->layout.dim[d]);
        SPMX_TRY(SPMX_POOL_NEW(pool, saved->cuts[d], parts + 1));
        for (int part = 1; part <= parts; part++) {
            int64_t cut = spmx_split_bound(mesh, &tensor->layout.dim[d], tensor->type.shape[d], part);
            if (cut > saved->cuts[d][saved->grid.extent[d]])
                saved->cuts[d][++saved->grid.extent[d]] = cut;
        }
    }
    SPMX_TRY(SPMX_POOL_NEW(pool, saved->shards, spmx_box_count(&saved->grid)));
    for (int rank = mesh->size - 1; rank >= 0;
         rank--) { /* backwards, so that the first replica's shard is kept */
        spmx_box box = spmx_layout_box(mesh, &tensor->type, &tensor->layout, rank);
        int64_t place[SPMX_MAX_RANK];
        for (int d = 0; d < box.rank; d++)
            place[d] = spmx_lower_bound(saved->cuts[d], saved->grid.extent[d], box.offset[d]);
        if (spmx_box_count(&box))
            saved->shards[spmx_box_index(&saved->grid, place)] = shard_of_rank[rank];
    }
    return SPMX_OK;
}

/* Collective: every rank learns all that the manifest will say. */
static spmx_status describe(saving *s, const spmx_shard *mine) {
    spmx_mesh *mesh = s->folder->mesh;
    spmx_contents *contents = &s->planned;
    int64_t *shard_of_rank = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&contents->pool, shard_of_rank, mesh->size));
    SPMX_TRY(SPMX_POOL_NEW(&contents->pool, contents->shards, mesh->size));
    SPMX_TRY(spmx_gather_all(mesh, mine, contents->shards, sizeof *mine));
    for (int rank = 0; rank < mesh->size; rank++) {
        shard_of_rank[rank] = contents->shard_count;
        if (contents->shards[rank].bytes)
            contents->shards[contents->shard_count++] = contents->shards[rank];
    }
    contents->tensor_count = s->count;
    SPMX_TRY(SPMX_POOL_NEW(&contents->pool, contents->tensors, contents->tensor_count));
    for (int64_t t = 0; t < contents->tensor_count; t++)
        SPMX_TRY(describe_tensor(&s->tensors[t], shard_of_rank, &contents->pool, &contents->tensors[t]));
    return SPMX_OK;
}

static spmx_status check_lock(const saving *s) {
    if (spmx_lock_is_held(s->folder->lock))
        return SPMX_OK;
    return spmx_fail(SPMX_IO_ERROR, "another job has taken over " SPMX_LOCK_NAME ", or it was removed");
}

static spmx_status publish(saving *s, spmx_string text) {
    SPMX_TRY(check_lock(s));
    for (int64_t i = 0; i < s->planned.shard_count; i++) {
        int64_t rank = s->planned.shards[i].number;
        if (faccessat(s->directory, spmx_shard_name(s->planned.id, rank).text, F_OK, 0) != 0)
            return spmx_fail(SPMX_IO_ERROR,
                             "rank 0 cannot see what rank %" PRId64 " wrote; all ranks must share "
                             "the folder",
                             rank);
    }
    SPMX_TRY(spmx_disk_write(s->draft, 0, text.bytes, (size_t)text.size));
    SPMX_TRY(spmx_disk_settle(&s->draft));
    SPMX_TRY(sync_folder(s));
    SPMX_TRY(check_lock(s));
    /* From here on either manifest may be the one that lasts, until the folder is synced. */
    s->may_clean = false;
    if (renameat(s->directory, spmx_draft_name(s->planned.id).text, s->directory, SPMX_MANIFEST_NAME) != 0)
        return spmx_disk_fail("put the manifest in place");
    SPMX_TRY(sync_folder(s));
    s->may_clean = true;
    return SPMX_OK;
}

static spmx_status save(saving *s) {
    spmx_mesh *mesh = s->folder->mesh;
    spmx_shard mine = {.number = mesh->rank};
    spmx_string text;
    if (s->planned.step < 0)
        return spmx_fail(SPMX_INVALID, "the step must not be negative");
    SPMX_TRY(spmx_check_same(mesh, (uint64_t)s->planned.step, "the step"));
    SPMX_TRY(spmx_folder_check_tensors(mesh, s->tensors, s->count));
    if (s->folder->exists)
        SPMX_TRY(spmx_folder_match(&s->folder->contents, s->tensors, s->count, true));
    if (mesh->rank == 0)
        SPMX_TRY(begin(s));
    SPMX_TRY(spmx_broadcast(mesh, &s->planned.id, sizeof s->planned.id, 0));
    SPMX_TRY(write_shard(s, &mine));
    SPMX_TRY(describe(s, &mine));
    SPMX_TRY(spmx_contents_print(&s->planned, &text));
    SPMX_TRY(spmx_agree(mesh, spmx_contents_parse(text, &s->written)));
    return mesh->rank == 0 ? publish(s, text) : SPMX_OK;
}

spmx_status spmx_folder_save(spmx_folder *folder, int64_t step, const spmx_named_tensor *tensors, int count) {
    saving s = {folder, tensors, count, .planned.step = step, .directory = -1, .draft = -1, .shard = -1};
    spmx_status status = save(&s);
    spmx_disk_close(&s.shard);
    spmx_disk_close(&s.draft);
    status = spmx_agree(folder->mesh, status);
    if (status == SPMX_OK) {
        spmx_contents replaced = folder->contents;
        folder->contents = s.written;
        folder->exists = true;
        s.written = replaced;
    }
    if (s.may_clean)
        clean(folder);
    spmx_disk_close(&s.directory);
    spmx_contents_release(&s.planned);
    spmx_contents_release(&s.written);
    return status;
}
