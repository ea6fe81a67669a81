/* The caller's checkpoints: a folder, and the variables that go there. */
#include "io/checkpoint/checkpoint.h"
#include "graph/names.h"
#include "runtime/variable.h"

#include <string.h>

struct spmx_checkpoint {
    spmx_folder folder;
    spmx_pool pool;
    int count;
    spmx_variable **variables;
    spmx_named_tensor *tensors; /* by variable; the tensors are set for the length of a turn */
    int64_t *tickets;
    spmx_names names, addresses; /* of the variables; an address is spelled as text */
};

spmx_status spmx_checkpoint_open(spmx_context *context, const char *folder, spmx_checkpoint **checkpoint) {
    SPMX_CLEAR(checkpoint);
    SPMX_REQUIRE(context);
    spmx_mesh *mesh = context->mesh;
    spmx_status status = SPMX_OK;
    SPMX_TRY(spmx_context_enter(mesh, "opening a checkpoint"));
    SPMX_REQUIRE_ON(mesh, checkpoint);
    SPMX_TRY_DONE(folder && *folder ? spmx_check_same_text(mesh, folder, "the checkpoint's folder")
                                    : spmx_fail(SPMX_INVALID, "a checkpoint needs the name of a folder"));
    SPMX_TRY_DONE(SPMX_NEW(*checkpoint, 1));
    (*checkpoint)->folder.mesh = mesh;
    status = spmx_pool_copy(&(*checkpoint)->pool, &(*checkpoint)->folder.path, folder, strlen(folder));
done:
    status = spmx_conclude(mesh, status);
    if (status != SPMX_OK) {
        spmx_checkpoint_close(*checkpoint);
        *checkpoint = NULL;
    }
    return status;
}

void spmx_checkpoint_close(spmx_checkpoint *checkpoint) {
    if (!checkpoint)
        return;
    for (int i = 0; i < checkpoint->count; i++)
        spmx_variable_release(checkpoint->variables[i]);
    spmx_folder_release(&checkpoint->folder);
    spmx_names_release(&checkpoint->names);
    spmx_names_release(&checkpoint->addresses);
    spmx_pool_release(&checkpoint->pool);
    spmx_free(checkpoint);
}

static spmx_status conclude(spmx_checkpoint *checkpoint, spmx_status status) {
    return spmx_fail_at(spmx_conclude(checkpoint->folder.mesh, status), "checkpoint %s",
                        checkpoint->folder.path);
}

static spmx_status make_place(spmx_checkpoint *checkpoint, const char *name, const spmx_variable *variable,
                              const char **address) {
    int count = checkpoint->count;
    spmx_label spelled = {""};
    spmx_label_add(&spelled, "%p", (const void *)variable);
    if (!name || !*name || !variable)
        return spmx_fail(SPMX_INVALID, "tracking takes a name and a variable");
    if (spmx_variable_context(variable)->mesh != checkpoint->folder.mesh)
        return spmx_fail(SPMX_INVALID, "%s belongs to another context", name);
    int64_t same = spmx_max(spmx_names_find(&checkpoint->names, name),
                            spmx_names_find(&checkpoint->addresses, spelled.text));
    if (same >= 0)
        return spmx_fail(SPMX_INVALID, "cannot track %s: %s is tracked already", name,
                         checkpoint->tensors[same].name);
    SPMX_TRY(spmx_names_reserve(&checkpoint->names, 1));
    SPMX_TRY(spmx_names_reserve(&checkpoint->addresses, 1));
    SPMX_TRY(spmx_pool_copy(&checkpoint->pool, address, spelled.text, strlen(spelled.text)));
    SPMX_TRY(spmx_variable_check_same(checkpoint->folder.mesh, variable));
    SPMX_TRY(spmx_check_same_text(checkpoint->folder.mesh, name, "the name to track"));
    SPMX_TRY(SPMX_POOL_EXTEND(&checkpoint->pool, checkpoint->variables, count));
    SPMX_TRY(SPMX_POOL_EXTEND(&checkpoint->pool, checkpoint->tensors, count));
    SPMX_TRY(SPMX_POOL_EXTEND(&checkpoint->pool, checkpoint->tickets, count));
    return spmx_pool_copy(&checkpoint->pool, &checkpoint->tensors[count].name, name, strlen(name));
}

spmx_status spmx_checkpoint_track(spmx_checkpoint *checkpoint, const char *name, spmx_variable *variable) {
    SPMX_REQUIRE(checkpoint);
    SPMX_TRY(spmx_context_enter(checkpoint->folder.mesh, "tracking a variable"));
    const char *address = NULL;
    SPMX_TRY(conclude(checkpoint, make_place(checkpoint, name, variable, &address)));
    spmx_names_add(&checkpoint->names, checkpoint->tensors[checkpoint->count].name, checkpoint->count);
    spmx_names_add(&checkpoint->addresses, address, checkpoint->count);
    checkpoint->variables[checkpoint->count++] = spmx_variable_retain(variable);
    return SPMX_OK;
}

/* After success the caller holds the turn on all variables, and has to conclude. */
static spmx_status begin(spmx_checkpoint *checkpoint, const char *activity) {
    spmx_mesh *mesh = checkpoint->folder.mesh;
    SPMX_TRY(spmx_context_enter(mesh, activity));
    spmx_status status =
        spmx_variables_acquire(mesh, checkpoint->variables, checkpoint->count, checkpoint->tickets);
    if (status != SPMX_OK)
        return conclude(checkpoint, status);
    for (int i = 0; i < checkpoint->count && status == SPMX_OK; i++) {
        status = spmx_variable_reorder(mesh, checkpoint->variables[i], &(spmx_ordering){0}, NULL);
        checkpoint->tensors[i].tensor = spmx_variable_tensor(checkpoint->variables[i]);
    }
    if (status == SPMX_OK)
        return SPMX_OK;
    spmx_variables_yield(checkpoint->variables, checkpoint->count);
    return conclude(checkpoint, status);
}

/* Gives a variable memory of its own, if a snapshot shares it. */
static spmx_status own_memory(spmx_variable *variable, spmx_tensor **tensor) {
    spmx_tensor *shared = *tensor, *own = NULL;
    if (shared->references == 1)
        return SPMX_OK;
    SPMX_TRY(spmx_tensor_outline(shared->mesh, &shared->type, &shared->layout, &own));
    spmx_status status = spmx_block_copy(&own->block, &shared->block);
    if (status == SPMX_OK)
        spmx_variable_replace(variable, *tensor = own);
    else
        spmx_tensor_release(own);
    return status;
}

spmx_status spmx_checkpoint_resume(spmx_checkpoint *checkpoint, int64_t *step) {
    SPMX_REQUIRE(checkpoint);
    spmx_status status = SPMX_OK;
    SPMX_TRY(begin(checkpoint, "loading a checkpoint"));
    SPMX_TRY_DONE(SPMX_PRESENT(step));
    for (int i = 0; i < checkpoint->count; i++)
        SPMX_TRY_DONE(own_memory(checkpoint->variables[i], &checkpoint->tensors[i].tensor));
    SPMX_TRY_DONE(spmx_folder_restore(&checkpoint->folder, checkpoint->tensors, checkpoint->count));
    *step = checkpoint->folder.contents.step;
done:
    spmx_variables_yield(checkpoint->variables, checkpoint->count);
    return conclude(checkpoint, status);
}

spmx_status spmx_checkpoint_lock(spmx_checkpoint *checkpoint) {
    SPMX_REQUIRE(checkpoint);
    SPMX_TRY(spmx_context_enter(checkpoint->folder.mesh, "locking a checkpoint"));
    return conclude(checkpoint, spmx_folder_lock(&checkpoint->folder));
}

spmx_status spmx_checkpoint_save(spmx_checkpoint *checkpoint, int64_t step) {
    SPMX_REQUIRE(checkpoint);
    SPMX_TRY(begin(checkpoint, "saving a checkpoint"));
    spmx_status status = spmx_folder_save(&checkpoint->folder, step, checkpoint->tensors, checkpoint->count);
    spmx_variables_yield(checkpoint->variables, checkpoint->count);
    return conclude(checkpoint, status);
}
