/* A table's halo plan for one batch. Where the table is cut by rows, each owner pushes or is pulled from,
 * whichever moves fewer bytes. Where every rank has each row, or some columns of it, all ranks are its
 * owners. */
#include "embedding/batch.h"

#include <string.h>

spmx_status spmx_factors_take(spmx_factors *to, const void *weights, spmx_dtype dtype, const int64_t *places,
                              int64_t count) {
    to->values = NULL;
    if (!weights)
        return SPMX_OK;
    SPMX_TRY(spmx_buffer_reserve(&to->memory, &to->values, count, spmx_dtype_size(dtype)));
    if (places)
        spmx_take_weights(to->values, weights, dtype, places, count);
    else
        memcpy(to->values, weights, (size_t)count * spmx_dtype_size(dtype));
    return SPMX_OK;
}

/* In training, a gradient goes back for each row that comes. */
static spmx_halo_options options_of(const spmx_table *table, bool inference, bool weighted) {
    int64_t real = (int64_t)spmx_dtype_size(spmx_table_real(table)), back = inference ? 0 : real;
    return (spmx_halo_options){.pulled_bytes = table->config.width *
                                               ((int64_t)spmx_dtype_size(table->config.dtype) + back),
                               .pushed_bytes = table->config.width * (real + back),
                               .weight_bytes = weighted ? (int32_t)real : 0,
                               .strategy = SPMX_EXCHANGE_AUTO,
                               .weighted = weighted};
}

typedef struct listed_bags {
    spmx_bags bags;
    void *weights;
    spmx_dtype real;
    spmx_halo_options options;
} listed_bags;

static spmx_status plan_leaves(spmx_weighted_leaves *to, const listed_bags *listed, const spmx_owners *owners,
                               const spmx_kernels *kernels, spmx_scratch *scratch) {
    const spmx_leaves *leaves = &to->leaves;
    SPMX_TRY(spmx_leaves_plan(&to->leaves, &listed->bags, owners, &listed->options, kernels, scratch));
    return spmx_factors_take(&to->weights, listed->weights, listed->real, leaves->weight_places,
                             leaves->weight_places ? leaves->weight_count : leaves->local.terms);
}

static spmx_status address_weights(spmx_table_batch *part, int64_t size) {
    const spmx_halo_links *links = &part->asked.leaves.links;
    spmx_manifest_clear(&part->weights_out);
    for (int i = 0; part->asked.weights.values && i < links->count; i++)
        SPMX_TRY(spmx_manifest_add(&part->weights_out, links->items[i].peer,
                                   links->items[i].first_term * size, links->items[i].terms * size));
    return SPMX_OK;
}

spmx_status spmx_table_batch_plan(spmx_table_batch *part, const spmx_embedding_batch *batch,
                                  const spmx_table *table, const spmx_kernels *kernels,
                                  spmx_thread_memory *space, spmx_transfer *transfers) {
    listed_bags listed = {.real = spmx_table_real(table)};
    space->scratch.used = 0;
    SPMX_TRY(spmx_batch_bags(batch, table, space, &listed.bags, &listed.weights, &part->divisors));
    listed.options = options_of(table, batch->inference, listed.weights != NULL);
    if (table->sharding == SPMX_SHARD_REPLICATED) {
        SPMX_TRY(plan_leaves(&part->own, &listed, &table->own_copy, kernels, &space->scratch));
        listed.bags.count = batch->inference ? 0 : listed.bags.count;
    }
    SPMX_TRY(plan_leaves(&part->asked, &listed, &table->owners, kernels, &space->scratch));
    SPMX_TRY(address_weights(part, (int64_t)spmx_dtype_size(listed.real)));
    const spmx_peer_bytes *requests = &part->asked.leaves.requests;
    transfers[0] = (spmx_transfer){
        .sends = &requests->manifest, .from = requests->bytes.data, .unit = 1, .inbox = &part->requests_in};
    transfers[1] = (spmx_transfer){.sends = &part->weights_out,
                                   .from = part->asked.weights.values,
                                   .unit = 1,
                                   .inbox = &part->weights_in};
    return SPMX_OK;
}

/* A batch may have weights on only some ranks. The terms of a peer that sent none get the weight 1. */
static spmx_status collect_weights(spmx_table_batch *part, spmx_dtype real) {
    const spmx_manifest *sent = &part->weights_in.manifest;
    const spmx_halo_links *links = &part->roots.links;
    spmx_factors *to = &part->pushed_weights;
    size_t size = spmx_dtype_size(real);
    to->values = NULL;
    if (sent->count == 0)
        return SPMX_OK;
    SPMX_TRY(spmx_buffer_reserve(&to->memory, &to->values, part->roots.pushed.terms, size));
    const spmx_parcel *next = sent->parcels;
    for (const spmx_halo_link *link = links->items; link < links->items + links->count; link++) {
        if (next < sent->parcels + sent->count && next->peer == link->peer)
            memcpy((char *)to->values + (size_t)link->first_term * size,
                   (const char *)part->weights_in.bytes.data + next++->first, (size_t)link->terms * size);
        else
            for (int64_t i = 0; i < link->terms; i++)
                spmx_store_real(real, to->values, link->first_term + i, 1);
    }
    return SPMX_OK;
}

spmx_status spmx_table_batch_accept(spmx_table_batch *part, const spmx_table *table, int rank) {
    SPMX_TRY(spmx_roots_plan(&part->roots, &part->asked.leaves, &part->requests_in, NULL, rank));
    return collect_weights(part, spmx_table_real(table));
}

void spmx_table_batch_release(spmx_table_batch *part) {
    spmx_factors *factors[] = {&part->asked.weights, &part->own.weights, &part->divisors,
                               &part->pushed_weights};
    for (size_t i = 0; i < sizeof factors / sizeof *factors; i++)
        spmx_buffer_release(&factors[i]->memory);
    spmx_leaves_release(&part->asked.leaves);
    spmx_leaves_release(&part->own.leaves);
    spmx_manifest_release(&part->weights_out);
    spmx_peer_bytes_release(&part->requests_in);
    spmx_peer_bytes_release(&part->weights_in);
    spmx_roots_release(&part->roots);
}
