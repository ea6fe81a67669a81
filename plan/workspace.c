#include "plan/workspace.h"

#include <string.h>

/* A kernel's named temporary. Once destroyed it is not `live`, and stays in the list so that the next one can
 * reuse its memory. */
typedef struct spmx_temporary {
    struct spmx_temporary *next;
    bool live;
    spmx_buffer name, memory;
    spmx_allocator allocator; /* all zeros if the block is in `memory` */
    spmx_block block;
} spmx_temporary;

typedef struct deferred_write {
    const spmx_step *step;
    const spmx_value *variable;
    spmx_block value;
    spmx_write_function *write;
    const void *data;
} deferred_write;

static void destroy(spmx_temporary *temporary) {
    if (temporary->live && temporary->allocator.release)
        temporary->allocator.release(temporary->allocator.state, temporary->block.values);
    temporary->live = false;
}

void spmx_workspace_clear(spmx_workspace *workspace) {
    for (spmx_temporary *temporary = workspace->temporaries; temporary; temporary = temporary->next)
        destroy(temporary);
    workspace->write_count = 0;
}

void spmx_workspace_release(spmx_workspace *workspace) {
    while (workspace->temporaries) {
        spmx_temporary *temporary = workspace->temporaries;
        workspace->temporaries = temporary->next;
        destroy(temporary);
        spmx_buffer_release(&temporary->name);
        spmx_buffer_release(&temporary->memory);
        spmx_free(temporary);
    }
    deferred_write *writes = workspace->writes.data;
    for (int w = 0; w < workspace->write_capacity; w++)
        spmx_block_release(&writes[w].value);
    spmx_buffer_release(&workspace->writes);
    spmx_decoy_release(&workspace->decoy);
    *workspace = (spmx_workspace){0};
}

static spmx_temporary *find(const spmx_workspace *workspace, const char *name) {
    spmx_temporary *temporary = name ? workspace->temporaries : NULL;
    while (temporary && !(temporary->live && strcmp(temporary->name.data, name) == 0))
        temporary = temporary->next;
    return temporary;
}

static spmx_status find_vacant(spmx_workspace *workspace, spmx_temporary **vacant) {
    spmx_temporary **link = &workspace->temporaries;
    while (*link && (*link)->live)
        link = &(*link)->next;
    if (!*link)
        SPMX_TRY(SPMX_NEW(*link, 1));
    *vacant = *link;
    return SPMX_OK;
}

static spmx_status give_memory(spmx_temporary *temporary, double bytes) {
    const spmx_allocator *allocator = &temporary->allocator;
    spmx_block *block = &temporary->block;
    if (!allocator->allocate)
        return spmx_buffer_reserve(&temporary->memory, &block->values, block->count,
                                   spmx_dtype_size(block->dtype));
    if (bytes < 0x1p62)
        block->values = allocator->allocate(allocator->state, (size_t)spmx_max((int64_t)bytes, 1));
    return block->values ? SPMX_OK
                         : spmx_fail(SPMX_NO_MEMORY, "not enough memory: its allocator cannot give %s",
                                     spmx_bytes_text(bytes).text);
}

static spmx_status make(spmx_workspace *workspace, const char *name, const spmx_type *type,
                        const spmx_allocator *allocator, const spmx_block **made) {
    SPMX_TRY(spmx_type_check(type));
    if (type->sparse)
        return spmx_fail(SPMX_INVALID, "it cannot be sparse");
    if (allocator && (!allocator->allocate || !allocator->release))
        return spmx_fail(SPMX_INVALID, "its allocator needs both functions");
    if (find(workspace, name))
        return spmx_fail(SPMX_INVALID, "there already is one of that name");
    spmx_temporary *temporary = NULL;
    SPMX_TRY(find_vacant(workspace, &temporary));
    SPMX_TRY(spmx_buffer_reserve(&temporary->name, NULL, 1, strlen(name) + 1));
    memcpy(temporary->name.data, name, strlen(name) + 1);
    spmx_box box = spmx_whole_box(type);
    temporary->block = spmx_block_outline(type, &box);
    temporary->allocator = allocator ? *allocator : (spmx_allocator){0};
    SPMX_TRY(give_memory(temporary, spmx_type_dense_bytes(type)));
    memset(temporary->block.values, 0, (size_t)temporary->block.count * spmx_dtype_size(type->dtype));
    temporary->live = true;
    *made = &temporary->block;
    return SPMX_OK;
}

spmx_status spmx_call_make_temporary(spmx_call *call, const char *name, const spmx_type *type,
                                     const spmx_allocator *allocator, const spmx_block **temporary) {
    SPMX_CLEAR(temporary);
    SPMX_REQUIRE(call);
    SPMX_REQUIRE(temporary);
    if (!name || !*name || !type)
        return spmx_fail(SPMX_INVALID, "a temporary needs a name and a type");
    return spmx_fail_at(make(call->workspace, name, type, allocator, temporary), "temporary %s", name);
}

spmx_status spmx_call_find_temporary(spmx_call *call, const char *name, const spmx_block **temporary) {
    SPMX_CLEAR(temporary);
    SPMX_REQUIRE(call);
    SPMX_REQUIRE(temporary);
    const spmx_temporary *found = find(call->workspace, name);
    *temporary = found ? &found->block : NULL;
    return found ? SPMX_OK : spmx_fail(SPMX_NOT_FOUND, "there is no temporary named '%s'", name ? name : "");
}

spmx_status spmx_call_destroy_temporary(spmx_call *call, const char *name) {
    SPMX_REQUIRE(call);
    SPMX_TRY(spmx_call_find_temporary(call, name, &(const spmx_block *){NULL}));
    destroy(find(call->workspace, name));
    return SPMX_OK;
}

spmx_status spmx_defer_write(spmx_call *call, const spmx_value *variable, const spmx_block *value,
                             spmx_write_function *write, const void *data) {
    spmx_workspace *workspace = call->workspace;
    deferred_write *writes = NULL;
    SPMX_TRY(SPMX_GROW(&workspace->writes, writes, workspace->write_count + 1));
    if (workspace->write_count == workspace->write_capacity)
        writes[workspace->write_capacity++] = (deferred_write){0};
    deferred_write *next = &writes[workspace->write_count];
    struct spmx_storage *storage = next->value.storage;
    *next = (deferred_write){call->step, variable, *value, write, data};
    next->value.storage = storage;
    SPMX_TRY(spmx_block_copy(&next->value, value));
    workspace->write_count++;
    return SPMX_OK;
}

static spmx_status apply_writes(spmx_call *call) {
    const spmx_writer *writer = call->params;
    const deferred_write *writes = call->workspace->writes.data;
    for (int w = 0; w < call->workspace->write_count; w++)
        if (writes[w].step == writer->step && writes[w].variable == writer->seen->original)
            writes[w].write(call->out, &writes[w].value, writes[w].data);
    return SPMX_OK;
}

/* The steps that apply a kernel's deferred writes. They take the kernel's output as an input, so that the
 * kernel is not dropped as unused, and runs before them. */
static const spmx_step_kind write_step = {"write", apply_writes, 0},
                            write_copy_step = {"write a copy", apply_writes, SPMX_UPDATES};

spmx_status spmx_emit_writes(spmx_expansion *e, spmx_value *variable, spmx_value **next) {
    const spmx_plan *plan = e->plan;
    bool in_place = true;
    for (int w = 0; w < plan->writer_count; w++)
        in_place &= plan->writers[w].seen->original != variable || plan->writers[w].seen == variable;
    *next = variable;
    for (int w = 0; w < plan->writer_count; w++) {
        const spmx_writer *writer = &plan->writers[w];
        if (writer->seen->original != variable)
            continue;
        e->node = writer->step->node;
        e->source = writer->step->source;
        if (in_place) {
            SPMX_TRY(
                spmx_emit_commit(e, &write_step, writer, sizeof *writer, &writer->step->output, 1, variable));
            continue;
        }
        spmx_value *before = *next;
        SPMX_TRY(spmx_relayout(e, &before, &writer->seen->layout));
        SPMX_TRY(spmx_new_like(e, before, before->type.dtype, next));
        SPMX_TRY(SPMX_EMIT(e, &write_copy_step, writer, next, before, writer->step->output));
    }
    return SPMX_OK;
}
