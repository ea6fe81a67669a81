/* The caller's own operations on variables. Each does all that can fail, concludes, and only then changes the
 * variable. */
#include "runtime/tensor.h"
#include "runtime/variable.h"

#include <string.h>

spmx_status spmx_variable_create(const spmx_tensor *value, spmx_variable **variable) {
    SPMX_CLEAR(variable);
    SPMX_REQUIRE(value);
    spmx_mesh *mesh = value->mesh;
    spmx_tensor *own = NULL;
    SPMX_TRY(spmx_context_enter(mesh, "creating a variable"));
    SPMX_REQUIRE_ON(mesh, variable);
    spmx_status status = value->type.sparse ? spmx_fail(SPMX_INVALID, "a variable is dense, not %s",
                                                        spmx_type_text(&value->type).text)
                                            : spmx_tensor_clone(value, &value->layout, &own);
    if (status == SPMX_OK)
        status = spmx_variable_new(mesh->context, own, variable);
    spmx_tensor_release(own);
    status = spmx_conclude(mesh, status);
    if (status != SPMX_OK) {
        spmx_variable_release(*variable);
        *variable = NULL;
    }
    return status;
}

/* After success the caller holds the turn, and has to conclude. */
static spmx_status begin(spmx_mesh *mesh, spmx_variable *variable, const char *activity) {
    int64_t ticket = 0;
    SPMX_TRY(spmx_context_enter(mesh, activity));
    spmx_status status =
        spmx_variable_context(variable) == mesh->context
            ? spmx_variable_check_same(mesh, variable)
            : spmx_fail(SPMX_INVALID, "the tensor and the variable belong to different contexts");
    if (status == SPMX_OK)
        status = spmx_variables_acquire(mesh, &variable, 1, &ticket);
    if (status == SPMX_OK &&
        (status = spmx_variable_reorder(mesh, variable, &(spmx_ordering){0}, NULL)) != SPMX_OK)
        spmx_variables_yield(&variable, 1);
    return status == SPMX_OK ? SPMX_OK : spmx_conclude(mesh, status);
}

/* The same for a call that changes `variable` by `tensor`. If one of the two is NULL, the other gives the
 * mesh, so that all ranks learn of the failure. */
static spmx_status begin_change(spmx_variable *variable, const spmx_tensor *tensor, const char *activity) {
    if (variable && tensor)
        return begin(tensor->mesh, variable, activity);
    spmx_mesh *mesh = tensor ? tensor->mesh : variable ? spmx_variable_context(variable)->mesh : NULL;
    if (mesh)
        SPMX_TRY(spmx_context_enter(mesh, activity));
    spmx_status status =
        spmx_fail(SPMX_INVALID, "%s: the %s is NULL", activity, variable ? "tensor" : "variable");
    return mesh ? spmx_conclude(mesh, status) : status;
}

static spmx_status refuse(const char *verb, const spmx_tensor *given, const char *preposition,
                          const spmx_tensor *held) {
    return spmx_fail(SPMX_INVALID, "cannot %s %s %s a variable of %s", verb,
                     spmx_type_text(&given->type).text, preposition, spmx_type_text(&held->type).text);
}

spmx_status spmx_variable_assign(spmx_variable *variable, const spmx_tensor *value, bool validate_shape) {
    SPMX_TRY(begin_change(variable, value, "assigning a variable"));
    const spmx_tensor *old = spmx_variable_tensor(variable);
    bool same_shape = spmx_same_shape(&old->type, &value->type);
    spmx_tensor *next = NULL;
    spmx_status status =
        value->type.sparse || value->type.dtype != old->type.dtype || (validate_shape && !same_shape)
            ? refuse("assign", value, "to", old)
            : spmx_tensor_clone(value, same_shape ? &old->layout : &value->layout, &next);
    status = spmx_tensor_conclude(value->mesh, status, &next);
    if (status == SPMX_OK)
        spmx_variable_replace(variable, next);
    spmx_variables_yield(&variable, 1);
    return status;
}

/* to[place(i)] += from[i] for i in [first, end), where place(i) is i, or `base` plus the column of entry i.
 */
#define ACCUMULATE(T)                                                                                        \
    for (int64_t i = first; i < end; i++) {                                                                  \
        T *target = (T *)to->values + (from->sparse ? base + from->columns[i] : i),                          \
          amount = ((const T *)from->values)[i];                                                             \
        *target = subtract ? *target - amount : *target + amount;                                            \
    }

static void accumulate_run(spmx_block *to, const spmx_block *from, int64_t first, int64_t end, int64_t base,
                           bool subtract) {
    if (to->dtype == SPMX_F32) {
        ACCUMULATE(float)
    } else if (to->dtype == SPMX_F64) {
        ACCUMULATE(double)
    } else if (to->dtype == SPMX_I32) {
        ACCUMULATE(uint32_t)
    } else {
        ACCUMULATE(uint64_t)
    }
}

/* The blocks have the same box. */
static void accumulate(spmx_block *to, const spmx_block *from, bool subtract) {
    if (!from->sparse) {
        accumulate_run(to, from, 0, from->count, 0, subtract);
        return;
    }
    spmx_box box = spmx_block_box(to);
    int leading = from->rank - 1;
    int64_t coords[SPMX_MAX_RANK] = {0};
    for (int64_t row = 0; row < from->rows; row++) {
        memcpy(coords, from->row_coords + row * leading, (size_t)leading * sizeof *coords);
        accumulate_run(to, from, from->row_start[row], from->row_start[row + 1], spmx_box_index(&box, coords),
                       subtract);
    }
}

static spmx_status change(spmx_variable *variable, const spmx_tensor *amount, bool subtract) {
    SPMX_TRY(begin_change(variable, amount, "updating a variable"));
    spmx_mesh *mesh = amount->mesh;
    spmx_tensor *old = spmx_variable_tensor(variable), *view = NULL, *placed = NULL, *next = NULL;
    spmx_status status = SPMX_OK;
    if (amount->type.dtype != old->type.dtype || !spmx_dtype_computes(old->type.dtype) ||
        !spmx_same_shape(&amount->type, &old->type))
        SPMX_TRY_DONE(subtract ? refuse("subtract", amount, "from", old) : refuse("add", amount, "to", old));
    SPMX_TRY_DONE(spmx_tensor_check_same(mesh, amount));
    SPMX_TRY_DONE(spmx_tensor_borrow(mesh, amount, &view));
    SPMX_TRY_DONE(spmx_tensor_move(view, &old->layout, &placed));
    if (old->references > 1) { /* Ranks may differ in this, so copying must not communicate. */
        SPMX_TRY_DONE(spmx_tensor_outline(mesh->context->mesh, &old->type, &old->layout, &next));
        status = spmx_block_copy(&next->block, &old->block);
    }
done:
    status = spmx_tensor_conclude(mesh, status, &next);
    if (status == SPMX_OK)
        accumulate(next ? &next->block : &old->block, &placed->block, subtract);
    if (next)
        spmx_variable_replace(variable, next);
    spmx_variables_yield(&variable, 1);
    spmx_tensor_release(placed);
    spmx_tensor_release(view);
    return status;
}

spmx_status spmx_variable_add(spmx_variable *variable, const spmx_tensor *amount) {
    return change(variable, amount, false);
}

spmx_status spmx_variable_subtract(spmx_variable *variable, const spmx_tensor *amount) {
    return change(variable, amount, true);
}

spmx_status spmx_variable_read(spmx_variable *variable, spmx_tensor **snapshot) {
    SPMX_CLEAR(snapshot);
    SPMX_REQUIRE(variable);
    spmx_mesh *mesh = spmx_variable_context(variable)->mesh;
    SPMX_TRY(spmx_context_check_thread(mesh->context));
    SPMX_REQUIRE_ON(mesh, snapshot);
    SPMX_TRY(begin(mesh, variable, "reading a variable"));
    *snapshot = spmx_tensor_retain(spmx_variable_tensor(variable));
    spmx_variables_yield(&variable, 1);
    return spmx_tensor_conclude(mesh, SPMX_OK, snapshot);
}
