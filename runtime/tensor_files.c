/* The caller's tensors from sources and to files. */
#include "io/save.h"
#include "runtime/tensor.h"

#include <string.h>

/* The declared type, with the source's size wherever it has -1. */
static spmx_status resolve_type(const spmx_source_shape *shape, const spmx_type *declared, const char *source,
                                spmx_type *type) {
    *type = shape->type;
    for (int d = 0; d < type->rank; d++)
        if (declared && declared->shape[d] != -1)
            type->shape[d] = declared->shape[d];
        else if (shape->claims[d] == SPMX_SIZE_FREE)
            return spmx_fail(SPMX_INVALID, "%s: this has no size of its own in dimension %d", source, d);
    return SPMX_OK;
}

/* Takes the caller's options into `reading`, and makes sure that all ranks ask for the same. */
static spmx_status prepare(spmx_context *context, const char *source, const spmx_type *type,
                           const spmx_tensor_options *options, spmx_source_options *reading) {
    spmx_mesh *mesh = context->mesh;
    spmx_tensor_options known = {0};
    if (!source)
        return spmx_fail(SPMX_INVALID, "the source is NULL");
    SPMX_TRY(spmx_read_options(&known, sizeof known, options));
    SPMX_TRY(spmx_context_fix_mesh(context, NULL));
    SPMX_TRY(spmx_check_same_text(mesh, source, "the source"));
    SPMX_TRY(spmx_check_same_text(mesh, known.missing, "the value of empty cells"));
    *reading = spmx_context_source_options(context, known.missing);
    return spmx_check_same(
        mesh, type ? 1 + type->sparse + 4 * (uint64_t)type->dtype + 256 * (uint64_t)type->rank : 0,
        "the tensor's type");
}

/* If `form` is not NULL, it gets the source's, in SPMX_FORM_SIZE bytes. */
static spmx_status load(spmx_mesh *mesh, const char *source, const spmx_type *type,
                        const spmx_source_options *reading, const spmx_tensor_options *options,
                        spmx_tensor **tensor, char *form) {
    spmx_placement placement = {0};
    spmx_source *opened = NULL;
    spmx_type resolved;
    spmx_status status = SPMX_OK;
    SPMX_TRY(spmx_source_open(mesh, source, type, reading, &opened));
    SPMX_TRY_DONE(resolve_type(spmx_source_shape_of(opened), type, source, &resolved));
    SPMX_TRY_DONE(spmx_placement_read(mesh, &resolved, options, &placement));
    for (int d = 0; d < resolved.rank; d++)
        if (!type || type->shape[d] == -1)
            spmx_source_sets_size(opened, d);
    if (form)
        snprintf(form, SPMX_FORM_SIZE, "%s", spmx_source_form(opened));
    status = spmx_source_load(opened, &resolved, placement.stated ? &placement.layout : NULL, tensor);
done:
    spmx_source_close(opened);
    spmx_pool_release(&placement.pool);
    return status;
}

spmx_status spmx_tensor_load(spmx_context *context, const char *source, const spmx_type *type,
                             const spmx_tensor_options *options, spmx_tensor **tensor) {
    SPMX_CLEAR(tensor);
    SPMX_REQUIRE(context);
    spmx_mesh *mesh = context->mesh;
    spmx_source_options reading;
    SPMX_TRY(spmx_context_enter(mesh, "loading a tensor"));
    SPMX_REQUIRE_ON(mesh, tensor);
    spmx_status status = prepare(context, source, type, options, &reading);
    if (status == SPMX_OK)
        status = load(mesh, source, type, &reading, options, tensor, NULL);
    return spmx_tensor_conclude(mesh, status, tensor);
}

spmx_status spmx_describe_source(spmx_context *context, const char *source,
                                 const spmx_tensor_options *options, char *text, size_t capacity) {
    SPMX_REQUIRE(context);
    spmx_mesh *mesh = context->mesh;
    spmx_source_options reading;
    spmx_tensor *tensor = NULL;
    char form[SPMX_FORM_SIZE] = "";
    SPMX_TRY(spmx_context_enter(mesh, "loading a tensor"));
    if (capacity)
        SPMX_REQUIRE_ON(mesh, text);
    spmx_status status = prepare(context, source, NULL, options, &reading);
    if (status == SPMX_OK)
        status = load(mesh, source, NULL, &reading, NULL, &tensor, form);
    SPMX_TRY(spmx_tensor_conclude(mesh, status, &tensor));
    status = spmx_tensor_summary(tensor, text, capacity);
    spmx_tensor_release(tensor);
    if (status == SPMX_OK && capacity && *form)
        snprintf(text + strlen(text), capacity - strlen(text), "\n  %s", form);
    return status;
}

/* The second of the outputs, if there are two, is for the labels. */
static spmx_status convert(spmx_context *context, const char *source, const spmx_tensor_options *options,
                           spmx_output *outputs, int count) {
    spmx_mesh *mesh = context->mesh;
    spmx_source_options reading;
    _Atomic unsigned warned = 0;
    SPMX_TRY(spmx_check_same_text(mesh, outputs[0].target, "the file to write"));
    SPMX_TRY(spmx_check_same_text(mesh, outputs[1].target, "the file for the labels"));
    SPMX_TRY(prepare(context, source, NULL, options, &reading));
    SPMX_TRY(spmx_save_rehearse(mesh, outputs, count));
    reading.warned = &warned;
    reading.keeps_integers = true;
    SPMX_TRY(spmx_save_is_sparse_only(outputs[0].target, &reading.wants_edges));
    for (int i = count - 1; i >= 0; i--) {
        reading.wants_labels = i == 1;
        SPMX_TRY(load(mesh, source, NULL, &reading, NULL, &outputs[i].tensor, NULL));
    }
    mesh->activity = "saving tensors";
    return spmx_save(mesh, outputs, count);
}

spmx_status spmx_convert_source(spmx_context *context, const char *source, const char *file,
                                const char *labels, const spmx_tensor_options *options) {
    SPMX_REQUIRE(context);
    spmx_output outputs[] = {{.target = file}, {.target = labels, .name = "labels"}};
    SPMX_TRY(spmx_context_enter(context->mesh, "loading a tensor"));
    SPMX_REQUIRE_ON(context->mesh, file);
    spmx_status status = convert(context, source, options, outputs, labels ? 2 : 1);
    spmx_tensor_release(outputs[0].tensor);
    spmx_tensor_release(outputs[1].tensor);
    return spmx_conclude(context->mesh, status);
}

/* When targets are only checked, each gets a tensor with no values, or NULL if its type is not known. */
static spmx_status take_target(spmx_mesh *mesh, const spmx_target *target, bool rehearsing,
                               const spmx_type *type, spmx_output *output) {
    *output = (spmx_output){.target = target->file, .name = target->name};
    if (!target->file)
        return spmx_fail(SPMX_INVALID, "the file to write is NULL");
    if (!rehearsing)
        SPMX_TRY(spmx_fail_at(spmx_tensor_borrow(mesh, target->tensor, &output->tensor), "%s", target->file));
    if (type) {
        SPMX_TRY(spmx_type_check(type));
        SPMX_TRY(spmx_tensor_outline(mesh, type, &(spmx_layout){0}, &output->tensor));
    }
    SPMX_TRY(spmx_check_same_text(mesh, target->file, "the file to write"));
    const spmx_tensor *tensor = output->tensor;
    return spmx_check_same(mesh, tensor ? spmx_layout_hash(mesh, &tensor->type, &tensor->layout) : 0,
                           "the tensor to write");
}

static spmx_status save(spmx_mesh *mesh, const spmx_target *targets, bool rehearsing, const spmx_type *types,
                        int count) {
    spmx_output *outputs = NULL;
    spmx_status status = SPMX_OK;
    SPMX_TRY(spmx_context_enter(mesh, rehearsing ? "checking the files to write" : "saving tensors"));
    if (count > 0)
        SPMX_TRY_DONE(targets ? SPMX_OK : spmx_fail(SPMX_INVALID, "the list of targets is NULL"));
    SPMX_TRY_DONE(count < 0 ? spmx_fail(SPMX_INVALID, "cannot save %d tensors", count)
                            : SPMX_NEW(outputs, count));
    SPMX_TRY_DONE(spmx_check_same(mesh, (uint64_t)count, "the number of tensors to write"));
    for (int i = 0; i < count; i++)
        SPMX_TRY_DONE(take_target(mesh, &targets[i], rehearsing, types ? &types[i] : NULL, &outputs[i]));
    status = (rehearsing ? spmx_save_rehearse : spmx_save)(mesh, outputs, count);
done:
    for (int i = 0; outputs && i < count; i++)
        spmx_tensor_release(outputs[i].tensor);
    spmx_free(outputs);
    return spmx_conclude(mesh, status);
}

spmx_status spmx_tensor_save(spmx_context *context, const spmx_target *targets, int count) {
    SPMX_REQUIRE(context);
    return save(context->mesh, targets, false, NULL, count);
}

spmx_status spmx_tensor_check_targets(spmx_context *context, const spmx_target *targets,
                                      const spmx_type *types, int count) {
    SPMX_REQUIRE(context);
    return save(context->mesh, targets, true, types, count);
}

void spmx_abandon_saves(void) {
    spmx_save_abandon();
}
