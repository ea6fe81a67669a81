/* Rows of a table or a slot, to and from the caller's arrays. */
#include "embedding/engine.h"

spmx_status spmx_engine_find(const spmx_embedding *engine, const spmx_embedding_range *range,
                             spmx_tensor **tensor) {
    SPMX_TRY(spmx_engine_check_ready(engine));
    if (!range)
        return spmx_fail(SPMX_INVALID, "the range is NULL");
    if (range->table < 0 || range->table >= engine->table_count)
        return spmx_fail(SPMX_NOT_FOUND, "there is no table %d", range->table);
    const spmx_table *table = &engine->tables[range->table];
    if (!spmx_table_has(table, range->part))
        return spmx_fail(SPMX_NOT_FOUND, "table %s has no %s", table->config.name,
                         spmx_part_name(range->part));
    *tensor = spmx_variable_tensor(table->parts[range->part]);
    int64_t rows = (*tensor)->type.shape[0];
    if (range->first_row < 0 || range->rows < 0 || range->rows > rows - range->first_row)
        return spmx_fail(
            SPMX_INVALID, "%" PRId64 " rows from row %" PRId64 " do not lie in %s.%s, which has %" PRId64,
            range->rows, range->first_row, table->config.name, spmx_part_name(range->part), rows);
    return SPMX_OK;
}

typedef struct passage {
    spmx_tensor *tensor;
    bool writes;
    void *values;
    spmx_embedding_range *ranges; /* by rank */
    spmx_manifest held, wanted;   /* parts of this rank's block, and of its range, by peer */
    spmx_buffer held_memory, wanted_memory;
} passage;

static spmx_box range_box(const passage *a, int rank) {
    spmx_box box = spmx_whole_box(&a->tensor->type);
    box.offset[0] = a->ranges[rank].first_row;
    box.extent[0] = a->ranges[rank].rows;
    return box;
}

/* What passes between the two. Every replica is written to, and a rank reads its own. */
static spmx_box overlap(const passage *a, int owner, int caller) {
    const spmx_tensor *tensor = a->tensor;
    spmx_box block = spmx_layout_box(tensor->mesh, &tensor->type, &tensor->layout, owner),
             range = range_box(a, caller);
    if (!a->writes && !spmx_layout_axes(&tensor->layout) && owner != caller)
        range.extent[0] = 0;
    return spmx_box_intersect(&block, &range);
}

/* Copies between the parcels and the block or, unless `of_block`, the caller's array. */
static void copy_parcels(const passage *a, bool of_block, bool packs) {
    const spmx_block *block = &a->tensor->block;
    const spmx_manifest *manifest = of_block ? &a->held : &a->wanted;
    int rank = a->tensor->mesh->rank;
    spmx_box whole = of_block ? spmx_block_box(block) : range_box(a, rank);
    void *array = of_block ? block->values : a->values;
    for (const spmx_parcel *parcel = manifest->parcels; parcel < manifest->parcels + manifest->count;
         parcel++) {
        spmx_box part = of_block ? overlap(a, rank, parcel->peer) : overlap(a, parcel->peer, rank);
        char *bytes = (char *)(of_block ? a->held_memory : a->wanted_memory).data +
                      (size_t)parcel->first * spmx_dtype_size(block->dtype);
        if (packs)
            spmx_box_copy(block->dtype, &part, bytes, &part, array, &whole);
        else
            spmx_box_copy(block->dtype, &part, array, &whole, bytes, &part);
    }
}

static spmx_status exchange_rows(passage *a) {
    spmx_mesh *mesh = a->tensor->mesh;
    size_t size = spmx_dtype_size(a->tensor->type.dtype);
    for (int peer = 0; peer < mesh->size; peer++) {
        spmx_box held = overlap(a, mesh->rank, peer), wanted = overlap(a, peer, mesh->rank);
        SPMX_TRY(spmx_manifest_append(&a->held, peer, spmx_box_count(&held)));
        SPMX_TRY(spmx_manifest_append(&a->wanted, peer, spmx_box_count(&wanted)));
    }
    SPMX_TRY(spmx_buffer_reserve(&a->held_memory, NULL, a->held.end, size));
    SPMX_TRY(spmx_buffer_reserve(&a->wanted_memory, NULL, a->wanted.end, size));
    spmx_transfer outward = {&a->held, &a->wanted, a->held_memory.data, a->wanted_memory.data, size, NULL},
                  inward = {&a->wanted, &a->held, a->wanted_memory.data, a->held_memory.data, size, NULL};
    copy_parcels(a, !a->writes, true);
    return spmx_exchange(mesh, a->writes ? &inward : &outward, 1);
}

static spmx_status begin(spmx_embedding *engine, const spmx_embedding_range *range, passage *a) {
    SPMX_TRY(spmx_engine_find(engine, range, &a->tensor));
    if (range->rows && !a->values)
        return spmx_fail(SPMX_INVALID, "the values are NULL");
    SPMX_TRY(spmx_engine_agree(engine, SPMX_NEW(a->ranges, engine->mesh->size),
                               (uint64_t)range->table * SPMX_PART_COUNT + range->part));
    SPMX_TRY(spmx_gather_all(engine->mesh, range, a->ranges, sizeof *range));
    return exchange_rows(a);
}

static spmx_status pass_rows(spmx_embedding *engine, const spmx_embedding_range *range, void *values,
                             bool writes) {
    passage a = {.writes = writes, .values = values};
    SPMX_TRY(spmx_context_enter(engine->mesh, writes ? "writing parameters" : "reading parameters"));
    spmx_status status = spmx_conclude(engine->mesh, begin(engine, range, &a));
    if (status == SPMX_OK)
        copy_parcels(&a, writes, false);
    spmx_free(a.ranges);
    spmx_manifest_release(&a.held);
    spmx_manifest_release(&a.wanted);
    spmx_buffer_release(&a.held_memory);
    spmx_buffer_release(&a.wanted_memory);
    return status;
}

spmx_status spmx_embedding_read(spmx_embedding *engine, const spmx_embedding_range *range, void *values) {
    SPMX_REQUIRE(engine);
    return pass_rows(engine, range, values, false);
}

spmx_status spmx_embedding_write(spmx_embedding *engine, const spmx_embedding_range *range,
                                 const void *values) {
    SPMX_REQUIRE(engine);
    return pass_rows(engine, range, (void *)values, true);
}
