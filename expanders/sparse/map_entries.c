/* A chain of element-wise ops, run at the entries of a mask only. */
#include "expanders/rewrites/chains.h"
#include "expanders/sparse/at_entries.h"

#include <string.h>

SPMX_BUILTIN(sparse_map_entries);

enum { TILE = 512 };

/* Dense inputs are sampled tile by tile, so their samples never leave the first-level cache. */
static void map_rows(spmx_call *call, int64_t first_row, int64_t last_row) {
    _Alignas(SPMX_ALIGNMENT) int64_t samples[SPMX_CHAIN_INPUTS][TILE];
    const spmx_block *out = call->out;
    const int64_t start = out->row_start[first_row], end = out->row_start[last_row];
    const void *tiles[SPMX_CHAIN_INPUTS];
    for (int64_t first = start; first < end; first += TILE) {
        int64_t count = spmx_min(TILE, end - first);
        for (int i = 0; i < call->input_count; i++) {
            const spmx_block *in = call->in[i];
            tiles[i] = samples[i];
            if (in->sparse)
                tiles[i] = (const char *)in->values + (size_t)first * spmx_dtype_size(in->dtype);
            else if (in->count > 1 || first == start)
                spmx_sample_dense(out, in, first, first + count, samples[i]);
        }
        spmx_chain_run(call->kernels, call->params, tiles, count,
                       (char *)out->values + (size_t)first * spmx_dtype_size(out->dtype));
    }
}

static spmx_status map_entries(spmx_call *call) {
    spmx_for_rows(call, call->out, map_rows);
    call->flops = (double)call->out->count * ((const spmx_chain *)call->params)->length;
    return SPMX_OK;
}

/* An operation that can fail is a chain of its own, and its inputs have been sampled. */
static spmx_status map_and_check(spmx_call *call) {
    const struct spmx_link *link = ((const spmx_chain *)call->params)->links;
    return spmx_operation_apply(call, link->operation, call->out->values,
                                (spmx_elements){call->in[link->sources[0]]->values, false},
                                (spmx_elements){call->in[link->sources[1]]->values, false}, call->out->count);
}

static spmx_status expand_map_entries(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind plain = {"map entries", map_entries, 0},
                                checked = {"map entries", map_and_check, 0};
    const spmx_chain *chain = spmx_stored_chain(e->node);
    spmx_value **mask = &e->operands[chain->input_count];
    bool can_fail = spmx_operation_can_fail(chain->links[0].operation);
    SPMX_TRY(spmx_align_to_mask(e, mask, e->operands, chain->input_count));
    for (int i = 0; can_fail && i < chain->input_count; i++)
        if (!e->operands[i]->type.sparse)
            SPMX_TRY(spmx_emit_sampled(e, *mask, &e->operands[i]));
    spmx_label_add(&e->reason, "%d element-wise op%s, at the entries of the mask only", chain->length,
                   chain->length == 1 ? "" : "s");
    SPMX_TRY(spmx_new_like(e, *mask, e->node->type.dtype, result));
    return spmx_emit(e, can_fail ? &checked : &plain, chain, sizeof *chain, e->operands, chain->input_count,
                     result);
}

/* The last operand is the mask, and the others are like `x` of .at_entries. */
SPMX_REGISTER_OP(map_entries, ".map_entries", "inputs..., links: str", .type = spmx_type_chain,
                 .carry = spmx_carry_trailing);
SPMX_REGISTER_SPARSE(map_entries, ".map_entries", expand_map_entries, .priority = 0);
