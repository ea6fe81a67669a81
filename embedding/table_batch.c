/* The four shardings as routes. Every route pulls, so an id travels once however often it comes.
 *
 * A table that is cut by rows, or whole on one rank, takes a route as it is. Where every rank holds each row,
 * or some columns of it, the route leads to one imagined owner, and its request goes to all ranks. */
#include "embedding/batch.h"

#include <string.h>

enum { IMAGINED = -1 };

static spmx_status plan_leg(spmx_leg *leg, const spmx_bags *bags, const void *weights, spmx_dtype real,
                            const struct spmx_cut *owners, const spmx_context *context,
                            spmx_scratch *scratch) {
    spmx_route_terms terms = {.row_bytes = 1, .strategy = SPMX_EXCHANGE_PULL, .weighted = weights != NULL};
    spmx_route *route = &leg->route;
    leg->weights = NULL;
    SPMX_TRY(spmx_route_plan(route, bags, owners, context->mesh->rank, &terms, context->kernels, scratch));
    if (!weights)
        return SPMX_OK;
    int64_t count = route->entry ? route->entry_count : route->near.terms;
    SPMX_TRY(spmx_buffer_reserve(&leg->weight_memory, &leg->weights, count, spmx_dtype_size(real)));
    if (route->entry)
        spmx_route_weigh(route, real, leg->weights, weights);
    else
        memcpy(leg->weights, weights, (size_t)count * spmx_dtype_size(real));
    return SPMX_OK;
}

static spmx_status address_everyone(spmx_table_batch *portion, const spmx_table *table, int ranks) {
    spmx_route *route = &portion->requested.route;
    route->extent = table->config.rows; /* as the service must take it */
    spmx_manifest_clear(&portion->everyone);
    for (int peer = 0; peer < ranks; peer++)
        SPMX_TRY(spmx_manifest_add(&portion->everyone, peer, 0, route->requests.manifest.end));
    return SPMX_OK;
}

spmx_status spmx_table_batch_plan(spmx_table_batch *portion, const spmx_embedding_batch *batch,
                                  const spmx_table *table, const spmx_context *context,
                                  spmx_thread_memory *space, spmx_transfer *requests) {
    const spmx_mesh *mesh = context->mesh;
    spmx_scratch *scratch = &space->scratch;
    spmx_dtype real = spmx_table_real(table);
    spmx_bags bags;
    void *weights = NULL;
    scratch->used = 0;
    SPMX_TRY(spmx_batch_bags(batch, table, space, &bags, &weights));
    struct spmx_cut owners = {1, (int64_t[]){0, table->config.rows}, (int[]){mesh->rank}};
    if (table->sharding == SPMX_SHARD_REPLICATED) {
        SPMX_TRY(plan_leg(&portion->own, &bags, weights, real, &owners, context, scratch));
        bags.count = batch->inference ? 0 : bags.count;
    }
    if (table->sharding != SPMX_SHARD_ROWS) {
        owners.ranks[0] = IMAGINED;
    } else if (mesh->size > 1) {
        owners = (struct spmx_cut){mesh->size, table->bounds, NULL};
        SPMX_TRY(SPMX_TAKE(scratch, owners.ranks, mesh->size));
        for (int rank = 0; rank < mesh->size; rank++)
            owners.ranks[rank] = rank;
    }
    SPMX_TRY(plan_leg(&portion->requested, &bags, weights, real, &owners, context, scratch));
    const spmx_peer_bytes *payload = &portion->requested.route.requests;
    *requests =
        (spmx_transfer){.sends = table->sharding == SPMX_SHARD_ROWS ? &payload->manifest : &portion->everyone,
                        .from = payload->bytes.data,
                        .unit = 1,
                        .inbox = &portion->inbox};
    return table->sharding == SPMX_SHARD_ROWS ? SPMX_OK : address_everyone(portion, table, mesh->size);
}

static void release_leg(spmx_leg *leg) {
    spmx_route_release(&leg->route);
    spmx_buffer_release(&leg->weight_memory);
}

void spmx_table_batch_release(spmx_table_batch *portion) {
    release_leg(&portion->requested);
    release_leg(&portion->own);
    spmx_manifest_release(&portion->everyone);
    spmx_peer_bytes_release(&portion->inbox);
    spmx_service_release(&portion->service);
}

static spmx_status in_elements(spmx_manifest *elements, const spmx_manifest *rows, int64_t width,
                               bool apart) {
    for (int p = 0; p < rows->count; p++) {
        spmx_parcel parcel = rows->parcels[p];
        SPMX_TRY(spmx_manifest_add(elements, parcel.peer, apart ? elements->end : parcel.first * width,
                                   parcel.count * width));
    }
    return SPMX_OK;
}

spmx_status spmx_table_batch_traffic(const spmx_table_batch *portion, const spmx_table *table,
                                     const spmx_mesh *mesh, spmx_columns columns, bool gradients,
                                     spmx_manifest *lent, spmx_manifest *borrowed) {
    const spmx_manifest *rows_in = &portion->requested.route.rows_in;
    spmx_manifest_clear(lent);
    spmx_manifest_clear(borrowed);
    SPMX_TRY(in_elements(lent, &portion->service.rows.sends, spmx_slice_for(table, columns, mesh->rank).width,
                         gradients));
    if (table->sharding == SPMX_SHARD_ROWS)
        return in_elements(borrowed, rows_in, table->config.width, false);
    for (int peer = 0; peer < mesh->size; peer++) {
        spmx_slice slice = spmx_slice_for(table, columns, peer);
        SPMX_TRY(spmx_manifest_add(borrowed, peer, rows_in->end * slice.first, rows_in->end * slice.width));
    }
    return SPMX_OK;
}
