#include "io/save.h"

#include "graph/names.h"
#include "io/format.h"
#include "io/sink.h"
#include "mesh/assemble.h"

/* The outputs that go to one file. */
typedef struct bundle {
    spmx_address address;
    spmx_member *members;
    int count;
    spmx_names keys; /* of the members that have one */
} bundle;

typedef struct saving {
    spmx_mesh *mesh;
    spmx_pool pool;
    bundle *bundles;
    spmx_sink **sinks; /* one for each bundle */
    int count;
    spmx_names targets; /* of the sinks */
} saving;

static spmx_type as_written(const spmx_format *format, const spmx_type *type) {
    spmx_type written = *type;
    written.sparse &= !format->writes_dense;
    return written;
}

static spmx_status open_target(spmx_mesh *mesh, const spmx_type *type, const char *target, spmx_pool *pool,
                               spmx_address *address, spmx_sink **sink) {
    SPMX_TRY(spmx_address_parse(target, pool, address));
    const spmx_format *format = address->format;
    if (!address->path)
        return spmx_fail(SPMX_INVALID, "this names a generator, not a file");
    if (address->options && !(format && format->write_members && !address->compressed))
        return spmx_fail(SPMX_INVALID,
                         "options apply to a source; a file to write takes its format from its name");
    if (format->is_folder)
        return spmx_fail(SPMX_INVALID, "this names a folder, and only --checkpoint writes one");
    if (!format->check)
        return spmx_fail(SPMX_INVALID, "%s files are read but not written", format->name);
    if (address->key && format->is_sparse_only)
        return spmx_fail(SPMX_INVALID, "a %s file holds one tensor and takes no key", format->name);
    if (type) {
        spmx_type written = as_written(format, type);
        SPMX_TRY(format->check(&written));
    }
    return spmx_sink_open(mesh, address->path, address->compressed, sink);
}

spmx_status spmx_save_is_sparse_only(const char *target, bool *is_sparse_only) {
    spmx_pool pool = {0};
    spmx_address address;
    spmx_status status = spmx_address_parse(target, &pool, &address);
    *is_sparse_only = status == SPMX_OK && address.format && address.format->is_sparse_only;
    spmx_pool_release(&pool);
    return status;
}

static spmx_status add_member(spmx_pool *pool, bundle *to, const spmx_address *address,
                              const spmx_output *output) {
    const char *key = address->key ? address->key : output->name;
    if (to->count && (!address->format->write_members || address->format != to->address.format))
        return spmx_fail(SPMX_INVALID, "two outputs go to this file, which holds only one tensor");
    if (address->format->write_members && (!key || !*key))
        key = "tensor";
    SPMX_TRY(spmx_names_reserve(&to->keys, 1));
    if (key && !spmx_names_add(&to->keys, key, to->count))
        return spmx_fail(SPMX_INVALID, "two outputs go to the key \"%s\" of this file", key);
    SPMX_TRY(SPMX_POOL_EXTEND(pool, to->members, to->count));
    to->members[to->count++] = (spmx_member){output->tensor ? spmx_tensor_retain(output->tensor) : NULL, key};
    return SPMX_OK;
}

static spmx_status add_output(saving *s, const spmx_output *output) {
    spmx_address address;
    spmx_sink *sink = NULL;
    SPMX_TRY(open_target(s->mesh, output->tensor ? &output->tensor->type : NULL, output->target, &s->pool,
                         &address, &sink));
    int same = spmx_names_find(&s->targets, spmx_sink_target(sink));
    if (same >= 0) {
        spmx_sink_close(sink);
    } else {
        same = s->count;
        spmx_names_add(&s->targets, spmx_sink_target(sink), same);
        s->bundles[same].address = address;
        s->sinks[s->count++] = sink;
    }
    return add_member(&s->pool, &s->bundles[same], &address, output);
}

/* Replaces the reference with one to the same values, dense. */
static spmx_status densify(spmx_tensor **tensor) {
    spmx_tensor *sparse = *tensor;
    spmx_type type = sparse->type;
    spmx_scratch scratch = {0};
    spmx_entries entries = {.dtype = type.dtype, .rank = type.rank};
    spmx_status status = SPMX_OK;
    type.sparse = false;
    *tensor = NULL;
    if (spmx_layout_is_first_replica(sparse->mesh, &sparse->layout))
        status = spmx_block_entries(&sparse->block, &scratch, &entries);
    if (status == SPMX_OK)
        status = spmx_tensor_assemble(sparse->mesh, &type, NULL, &entries, SPMX_REPEATS_BY_DTYPE, tensor);
    spmx_scratch_release(&scratch);
    spmx_tensor_release(sparse);
    return spmx_fail_at(status, "this format is dense (.mtx, .npz and .tns keep a tensor sparse)");
}

static void release_members(bundle *b) {
    for (; b->count; b->count--)
        spmx_tensor_release(b->members[b->count - 1].tensor);
}

static spmx_status write_bundle(bundle *b, spmx_sink *sink) {
    const spmx_format *format = b->address.format;
    for (int i = 0; i < b->count; i++)
        if (format->writes_dense && b->members[i].tensor->type.sparse)
            SPMX_TRY(densify(&b->members[i].tensor));
    SPMX_TRY(format->write_members ? format->write_members(b->members, b->count, sink)
                                   : format->write(b->members->tensor, b->members->key, sink));
    release_members(b);
    return spmx_sink_finish(sink);
}

static spmx_status add_outputs(saving *s, const spmx_output *outputs, int count) {
    SPMX_TRY(spmx_agree(s->mesh, SPMX_OK));
    SPMX_TRY(SPMX_POOL_NEW(&s->pool, s->bundles, count));
    SPMX_TRY(SPMX_POOL_NEW(&s->pool, s->sinks, count));
    SPMX_TRY(spmx_names_reserve(&s->targets, count));
    for (int i = 0; i < count; i++)
        SPMX_TRY(spmx_fail_at(add_output(s, &outputs[i]), "%s", outputs[i].target));
    return SPMX_OK;
}

static spmx_status write_bundles(saving *s) {
    for (int i = 0; i < s->count; i++)
        SPMX_TRY(spmx_fail_at(write_bundle(&s->bundles[i], s->sinks[i]), "%s", s->bundles[i].address.path));
    return spmx_sink_commit(s->sinks, s->count);
}

static spmx_status finish(saving *s, spmx_status status) {
    for (int i = 0; i < s->count; i++) {
        release_members(&s->bundles[i]);
        spmx_names_release(&s->bundles[i].keys);
        spmx_sink_close(s->sinks[i]);
    }
    spmx_names_release(&s->targets);
    spmx_pool_release(&s->pool);
    return status;
}

spmx_status spmx_save_rehearse(spmx_mesh *mesh, const spmx_output *outputs, int count) {
    saving s = {.mesh = mesh};
    return finish(&s, add_outputs(&s, outputs, count));
}

spmx_status spmx_save(spmx_mesh *mesh, const spmx_output *outputs, int count) {
    saving s = {.mesh = mesh};
    spmx_status status = add_outputs(&s, outputs, count);
    return finish(&s, status == SPMX_OK ? write_bundles(&s) : status);
}
