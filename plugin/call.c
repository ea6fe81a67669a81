/* One run of a plugin's kernel: what it can ask for, and the checks on what it made. */
#include "expanders/gather/rows.h"
#include "plan/workspace.h"
#include "plugin/kernel.h"
#include "registry/registry.h"
#include "registry/signature.h"

#include <string.h>

/* What the kernel's spmx_call is the start of. */
typedef struct kernel_call {
    spmx_call call;
    bool forwarded, reserved;
    bool *locked; /* by input; NULL until the kernel locks */
} kernel_call;

static bool has_own_pattern(const spmx_call *call) {
    return call->step->output->pattern == call->step->output;
}

/* More than a kernel that forgets to reserve is likely to write: an entry for each element of its inputs, or
 * of an output that is not vast. */
static int64_t likely_entries(const spmx_call *call) {
    enum { MOST_ELEMENTS = 1 << 22 };
    int64_t entries = spmx_min(spmx_product(call->out->extent, call->out->rank), MOST_ELEMENTS);
    for (int i = 0; i < call->input_count; i++)
        entries += call->in[i]->count;
    return entries;
}

static spmx_status prepare_output(spmx_call *call) {
    spmx_block *out = call->out;
    if (out->dtype == SPMX_OPAQUE)
        return spmx_reserve_opaque(out, &call->step->output->type);
    if (has_own_pattern(call))
        return spmx_decoy_set(&call->workspace->decoy, out, likely_entries(call));
    if (call->step->output->row_source && call->step->output->grows)
        SPMX_TRY(spmx_reserve_rows_like(out, call->in[0]));
    if (out->count && (!(call->step->kind->flags & SPMX_BORROWS) || out->dtype == SPMX_STR))
        memset(out->values, 0, (size_t)out->count * spmx_dtype_size(out->dtype));
    return SPMX_OK;
}

static bool is_inside(const spmx_block *block, int d, int64_t coord) {
    return coord >= block->offset[d] && coord - block->offset[d] < block->extent[d];
}

static bool row_is_canonical(const spmx_block *block, int64_t r) {
    int last = block->rank - 1;
    const int64_t *coords = block->row_coords + r * last;
    int64_t first = block->row_start[r], end = block->row_start[r + 1];
    bool sound = first < end && end <= block->count, ascends = r == 0;
    for (int d = 0; d < last; d++) {
        sound &= is_inside(block, d, coords[d]) && (ascends || coords[d] >= coords[d - last]);
        ascends = ascends || coords[d] > coords[d - last];
    }
    for (int64_t e = first + 1; sound && e < end; e++)
        sound = block->columns[e - 1] < block->columns[e];
    return sound && ascends && is_inside(block, last, block->columns[first]) &&
           is_inside(block, last, block->columns[end - 1]);
}

static spmx_status check_canonical(const spmx_block *block) {
    if (block->row_start[0] != 0 || block->row_start[block->rows] != block->count)
        return spmx_fail(SPMX_INVALID, "the kernel's row_start does not run from 0 to the count of entries");
    for (int64_t r = 0; r < block->rows; r++)
        if (!row_is_canonical(block, r))
            return spmx_fail(SPMX_INVALID,
                             "stored row %" PRId64
                             " of the kernel's result is empty, out of order or outside "
                             "the rank's block",
                             r);
    return SPMX_OK;
}

static spmx_status finish_pattern(kernel_call *own) {
    spmx_block *out = own->call.out;
    if (spmx_decoy_was_written(&own->call.workspace->decoy) ||
        (!own->reserved && !own->forwarded && (out->count || out->rows)))
        return spmx_fail(SPMX_INVALID, "the kernel wrote to a sparse output that it had not reserved; call "
                                       "spmx_call_reserve first, or emit the kernel with keeps_pattern");
    if (own->forwarded)
        return SPMX_OK;
    return own->reserved ? check_canonical(out) : spmx_block_reserve_sparse(out, 0, 0);
}

spmx_status spmx_run_kernel(spmx_call *call) {
    const spmx_kernel_params *params = call->params;
    kernel_call own = {.call = *call};
    SPMX_TRY(prepare_output(call));
    spmx_fail(SPMX_OK, "the kernel failed and gave no message");
    spmx_status status = params->run(&own.call);
    /* From a constant made during an expansion, this would pass for the expander's answer. */
    if (status == SPMX_DECLINED)
        return spmx_fail(SPMX_INVALID, "only an expander can decline, not a kernel");
    SPMX_TRY(status);
    if (has_own_pattern(call))
        SPMX_TRY(finish_pattern(&own));
    return own.forwarded ? SPMX_OK : spmx_block_own_text(call->out);
}

const spmx_node *spmx_call_node(const spmx_call *call) {
    return call ? call->step->node : NULL;
}

const void *spmx_call_data(const spmx_call *call) {
    const spmx_kernel_params *params = call ? call->params : NULL;
    return params && params->data_size ? params->bytes : NULL;
}

int spmx_call_threads(const spmx_call *call) {
    const spmx_kernel_params *params = call ? call->params : NULL;
    return params ? (int)params->threads : 1;
}

const spmx_block *spmx_call_input(const spmx_call *call, int index) {
    return call && index >= 0 && index < call->input_count ? call->in[index] : NULL;
}

static const char *input_names(const spmx_call *call) {
    const spmx_kernel_params *params = call->params;
    return params->bytes + params->data_size;
}

spmx_status spmx_call_find_input(const spmx_call *call, const char *name, int *index) {
    SPMX_REQUIRE(call);
    SPMX_REQUIRE(index);
    spmx_signature names;
    SPMX_TRY(spmx_signature_parse(input_names(call), &names));
    *index = 0;
    for (int p = 0; name && p < names.count && *index < call->input_count; p++) {
        if (names.parameters[p].kind != SPMX_ABSENT)
            continue;
        if (strcmp(names.parameters[p].name, name) == 0)
            return SPMX_OK;
        ++*index;
    }
    *index = -1;
    return spmx_fail(SPMX_NOT_FOUND, "the kernel has no input named '%s'", name ? name : "");
}

bool spmx_call_is_variable(const spmx_call *call, int index) {
    return spmx_call_input(call, index) && call->step->inputs[index]->original->origin == SPMX_OF_VARIABLE;
}

const spmx_block *spmx_call_output(spmx_call *call) {
    return call ? call->out : NULL;
}

spmx_status spmx_call_reserve(spmx_call *call, int64_t rows, int64_t count) {
    SPMX_REQUIRE(call);
    if (!has_own_pattern(call))
        return spmx_fail(SPMX_INVALID, "only a sparse output with a pattern of its own can be reserved");
    if (rows < 0 || rows > count)
        return spmx_fail(SPMX_INVALID, "%" PRId64 " entries cannot fill %" PRId64 " rows", count, rows);
    kernel_call *own = (kernel_call *)call;
    spmx_status status = spmx_block_reserve_sparse(call->out, rows, count);
    own->forwarded = false;
    own->reserved = status == SPMX_OK;
    return status;
}

static spmx_status check_index(const spmx_call *call, int index) {
    return spmx_call_input(call, index) ? SPMX_OK
                                        : spmx_fail(SPMX_NOT_FOUND, "the kernel has no input %d", index);
}

static bool same_extents(const spmx_block *a, const spmx_block *b) {
    return a->rank == b->rank && memcmp(a->extent, b->extent, (size_t)a->rank * sizeof *a->extent) == 0;
}

static bool can_stand_for_output(const spmx_call *call, int index) {
    const spmx_block *in = call->in[index], *out = call->out;
    if (in->dtype != out->dtype || in->sparse != out->sparse)
        return false;
    if (in->dtype == SPMX_OPAQUE)
        return spmx_same_type(&call->step->inputs[index]->type, &call->step->output->type);
    if (!in->sparse)
        return in->count == out->count;
    return same_extents(in, out) &&
           memcmp(in->offset, out->offset, (size_t)in->rank * sizeof *in->offset) == 0 &&
           (has_own_pattern(call) || spmx_block_same_pattern(in, out));
}

spmx_status spmx_call_forward(spmx_call *call, int index) {
    SPMX_REQUIRE(call);
    SPMX_TRY(check_index(call, index));
    if (!(call->step->kind->flags & SPMX_BORROWS))
        return spmx_fail(SPMX_INVALID,
                         "a kernel can forward an input only if it was emitted with `forwards`");
    if (!can_stand_for_output(call, index))
        return spmx_fail(SPMX_INVALID, "input %d cannot be forwarded: its block is unlike the output's",
                         index);
    spmx_block_view(call->out, call->in[index]);
    ((kernel_call *)call)->forwarded = true;
    return SPMX_OK;
}

/* A run has taken its turn on all its variables before its first kernel, so there is nothing to wait for. */
spmx_status spmx_call_lock(spmx_call *call, const int *indices, int count) {
    SPMX_REQUIRE(call);
    kernel_call *own = (kernel_call *)call;
    if (!(call->step->kind->flags & SPMX_STATEFUL))
        return spmx_fail(SPMX_INVALID, "only an op that is registered as stateful can lock variables");
    if (count > 0)
        SPMX_REQUIRE(indices);
    if (own->locked)
        return spmx_fail(SPMX_INVALID, "a kernel locks all its variables in one call");
    for (int i = 0; i < count; i++) {
        SPMX_TRY(check_index(call, indices[i]));
        if (!spmx_call_is_variable(call, indices[i]))
            return spmx_fail(SPMX_INVALID, "input %d of (%s) must be a var", indices[i], input_names(call));
    }
    SPMX_TRY(SPMX_TAKE(call->scratch, own->locked, call->input_count));
    memset(own->locked, 0, (size_t)call->input_count * sizeof *own->locked);
    for (int i = 0; i < count; i++)
        own->locked[indices[i]] = true;
    return SPMX_OK;
}

static void copy_values(const spmx_block *variable, const spmx_block *value, const void *data) {
    (void)data;
    if (value->count)
        memcpy(variable->values, value->values, (size_t)value->count * spmx_dtype_size(value->dtype));
}

static void add_values(const spmx_block *variable, const spmx_block *value, const void *data) {
    (void)data;
    spmx_box box = spmx_block_box(variable);
    spmx_box_combine(variable->dtype, SPMX_REDUCE_SUM, &box, variable->values, &box, value->values, &box);
}

static spmx_status write_later(spmx_call *call, int index, const spmx_block *value,
                               spmx_write_function *write) {
    const bool *locked = ((kernel_call *)call)->locked;
    SPMX_TRY(check_index(call, index));
    if (!locked || !locked[index])
        return spmx_fail(SPMX_INVALID, "input %d is written, but not locked", index);
    const spmx_value *variable = call->step->inputs[index]->original;
    const spmx_block *block = call->in[index];
    if (variable->updated)
        return spmx_fail(SPMX_INVALID, "input %d of (%s) is written, and its var has an update statement too",
                         index, input_names(call));
    if (!value || value->dtype == SPMX_OPAQUE)
        return spmx_fail(SPMX_INVALID, "the value to write is null or opaque");
    if ((write == copy_values || write == add_values) &&
        (value->sparse || value->dtype != block->dtype || !same_extents(value, block)))
        return spmx_fail(SPMX_INVALID,
                         "the value to write is unlike the variable's block, so it needs a callback");
    if (write == add_values && !spmx_dtype_computes(block->dtype))
        return spmx_fail(SPMX_INVALID, "adding to %s needs a callback", spmx_dtype_name(block->dtype));
    return spmx_defer_write(call, variable, value, write, spmx_call_data(call));
}

spmx_status spmx_call_assign(spmx_call *call, int index, const spmx_block *value, spmx_write_function *copy) {
    SPMX_REQUIRE(call);
    return write_later(call, index, value, copy ? copy : copy_values);
}

spmx_status spmx_call_update(spmx_call *call, int index, const spmx_block *value,
                             spmx_write_function *update) {
    SPMX_REQUIRE(call);
    return write_later(call, index, value, update ? update : add_values);
}
