/* DIR:KEY, a tensor of a checkpoint as a source. */
#include "io/checkpoint/checkpoint.h"
#include "io/convert.h"
#include "io/format.h"

static spmx_status refuse_key(const spmx_contents *contents, const char *key) {
    spmx_label names = {""};
    for (int64_t t = 0; t < contents->tensor_count; t++)
        spmx_label_add(&names, "%s%s", t ? ", " : "", contents->tensors[t].name);
    return spmx_fail(SPMX_INVALID, "%s; the checkpoint holds: %s",
                     key ? "no tensor has this key" : "name a tensor, as DIR:KEY",
                     *names.text ? names.text : "no tensors");
}

static spmx_status open_checkpoint(spmx_source *source) {
    const char *key = source->address.key;
    spmx_folder *folder = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, folder, 1));
    *folder = (spmx_folder){.mesh = source->mesh, .path = source->address.path};
    source->state = folder;
    SPMX_TRY(spmx_folder_read(folder, &(spmx_named_tensor){0}, 0));
    const spmx_saved_tensor *saved = key ? spmx_contents_find(&folder->contents, key) : NULL;
    if (!saved)
        return refuse_key(&folder->contents, key);
    source->stored.type = saved->type;
    return SPMX_OK;
}

/* A program opens all its sources before it loads any. So if none finds another save than it opened, all
 * their tensors are from the same step. */
static spmx_status read_tensor(spmx_source *source, spmx_tensor *tensor) {
    spmx_folder *folder = source->state;
    uint64_t opened = folder->contents.id;
    SPMX_TRY(spmx_folder_read(folder, &(spmx_named_tensor){source->address.key, tensor}, 1));
    if (source->declared && folder->contents.id != opened)
        return spmx_fail(SPMX_IO_ERROR, "another job has replaced the checkpoint while it was being read; "
                                        "try again, or read a copy");
    return SPMX_OK;
}

static spmx_status load_checkpoint(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                                   spmx_tensor **tensor) {
    const spmx_type *stored = &source->stored.type;
    SPMX_TRY(spmx_tensor_allocate(source->mesh, type, layout, tensor));
    if (stored->dtype == type->dtype)
        return read_tensor(source, *tensor);
    spmx_tensor *saved = NULL;
    SPMX_TRY(spmx_tensor_allocate(source->mesh, stored, layout, &saved));
    spmx_status status = read_tensor(source, saved);
    if (status == SPMX_OK)
        status = spmx_convert_values(type->dtype, (*tensor)->block.values, stored->dtype, saved->block.values,
                                     saved->block.count);
    spmx_tensor_release(saved);
    return status;
}

static void close_checkpoint(spmx_source *source) {
    spmx_folder_release(source->state);
}

const spmx_format spmx_checkpoint_format = {.name = "a checkpoint",
                                            .has_keys = true,
                                            .is_folder = true,
                                            .open = open_checkpoint,
                                            .load = load_checkpoint,
                                            .close = close_checkpoint};
