/* The steps that plan a deposit (mesh/deposit.h) and carry it. */
#include "mesh/deposit.h"
#include "expanders/gather/segment_reduce.h"

static void release_deposit(void *deposit) {
    spmx_deposit_release(deposit);
}

static void release_receipt(void *receipt) {
    spmx_receipt_release(receipt);
}

/* Inputs: the ids, and the outline of what they are rows of. */
static spmx_status plan_deposit(spmx_call *call) {
    const spmx_row_ids *rows = call->in[0]->values;
    const spmx_value *into = call->step->inputs[1];
    spmx_deposit *deposit = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &deposit, sizeof *deposit, release_deposit));
    return spmx_deposit_plan(deposit, rows->ids, rows->count, call->mesh, &into->layout.dim[0],
                             into->type.shape[0], *(const spmx_axes *)call->params);
}

/* Inputs: the deposit, the notices for this rank, and the outline. */
static spmx_status plan_receipt(spmx_call *call) {
    spmx_receipt *receipt = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &receipt, sizeof *receipt, release_receipt));
    return spmx_receipt_plan(receipt, call->in[0]->values, call->in[1]->values, call->in[2]->extent[0],
                             *(const bool *)call->params, call->scratch);
}

spmx_status spmx_emit_deposit(spmx_expansion *e, const spmx_depositing *how, spmx_segment_reduce *summing) {
    static const spmx_step_kind deposit_step = {"plan deposit", plan_deposit, SPMX_SHARED},
                                receipt_step = {"plan receipt", plan_receipt, SPMX_SHARED | SPMX_BORROWS};
    const spmx_block *block = &how->into->block;
    spmx_value like = {.type = {SPMX_U8, false, 1, {how->into->type.shape[0]}},
                       .layout.dim[0] = how->into->layout.dim[0]};
    spmx_value *rows = NULL, *deposit = NULL;
    *summing = (spmx_segment_reduce){.from = how->rows,
                                     .offset = offsetof(spmx_receipt, sums),
                                     .width = spmx_product(block->extent + 1, block->rank - 1)};
    SPMX_TRY(spmx_new_outline(e, &like, &rows));
    SPMX_TRY(spmx_new_object(e, &deposit));
    SPMX_TRY(SPMX_EMIT(e, &deposit_step, &how->among, &deposit, how->ids, rows));
    spmx_value *notices = deposit;
    if (how->among)
        SPMX_TRY(spmx_emit_all_to_all(e, deposit, &notices));
    SPMX_TRY(spmx_new_object(e, &summing->lists));
    SPMX_TRY(SPMX_EMIT(e, &receipt_step, &how->every_row, &summing->lists, deposit, notices, rows));
    if (!how->among)
        return SPMX_OK;
    const spmx_receipt *known = NULL;
    SPMX_TRY(spmx_known_object(e, summing->lists, &known));
    SPMX_TRY(spmx_new_buffer(e, block->dtype, known ? known->rows.receives.end * summing->width : -1,
                             &summing->from));
    return spmx_emit_exchange(e, summing->lists, (size_t)summing->width * spmx_dtype_size(block->dtype),
                              how->rows, &summing->from);
}
