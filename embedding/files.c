/* Tables and slots, to and from files and checkpoints. */
#include "embedding/engine.h"
#include "io/save.h"

#include <string.h>
#include <xxhash.h>

static spmx_label key_of(const spmx_table *table, spmx_embedding_part part) {
    spmx_label key = {""};
    spmx_label_add(&key, "%s.%s", table->config.name, spmx_part_name(part));
    return key;
}

/* Local: the range as a tensor that points into the table. */
static spmx_status view_range(const spmx_embedding *engine, const spmx_embedding_range *range,
                              spmx_pool *pool, spmx_tensor **view) {
    spmx_tensor *whole = NULL;
    SPMX_TRY(spmx_engine_find(engine, range, &whole));
    spmx_type type = whole->type;
    spmx_layout layout = whole->layout;
    type.shape[0] = range->rows;
    if (layout.dim[0].count) {
        int64_t *bounds = NULL;
        SPMX_TRY(SPMX_POOL_NEW(pool, bounds, engine->mesh->size + 1));
        for (int rank = 0; rank <= engine->mesh->size; rank++)
            bounds[rank] = spmx_clamp(layout.dim[0].bounds[rank] - range->first_row, 0, range->rows);
        layout.dim[0].bounds = bounds;
    }
    SPMX_TRY(spmx_tensor_outline(engine->mesh, &type, &layout, view));
    const spmx_block *block = &whole->block;
    int64_t skipped = spmx_clamp(range->first_row - block->offset[0], 0, block->extent[0]);
    (*view)->block.values = (char *)block->values + skipped * spmx_product(block->extent + 1, type.rank - 1) *
                                                        (int64_t)spmx_dtype_size(type.dtype);
    return SPMX_OK;
}

static spmx_status agree_on_file(spmx_embedding *engine, const spmx_embedding_range *ranges, int count,
                                 const char *file) {
    if (!file)
        return spmx_fail(SPMX_INVALID, "the file is NULL");
    uint64_t digest = XXH3_64bits(file, strlen(file));
    return spmx_engine_agree(engine, SPMX_OK,
                             XXH3_64bits_withSeed(ranges, (size_t)count * sizeof *ranges, digest));
}

spmx_status spmx_embedding_import(spmx_embedding *engine, const spmx_embedding_range *range,
                                  const char *source) {
    SPMX_REQUIRE(engine);
    spmx_pool pool = {0};
    spmx_tensor *view = NULL, *loaded = NULL;
    spmx_status status = SPMX_OK;
    SPMX_TRY(spmx_context_enter(engine->mesh, "importing parameters"));
    SPMX_TRY_DONE(view_range(engine, range, &pool, &view));
    SPMX_TRY_DONE(agree_on_file(engine, range, 1, source));
    status = spmx_fail_at(spmx_load_as(engine->context, source, &view->type, &view->layout, &loaded), "%s",
                          key_of(&engine->tables[range->table], range->part).text);
done:
    status = spmx_conclude(engine->mesh, status);
    if (status == SPMX_OK && view->block.count)
        memcpy(view->block.values, loaded->block.values,
               (size_t)view->block.count * spmx_dtype_size(view->type.dtype));
    spmx_tensor_release(view);
    spmx_tensor_release(loaded);
    spmx_pool_release(&pool);
    return status;
}

spmx_status spmx_embedding_export(spmx_embedding *engine, const spmx_embedding_range *ranges, int count,
                                  const char *file) {
    SPMX_REQUIRE(engine);
    spmx_pool pool = {0};
    spmx_output *outputs = NULL;
    spmx_status status = SPMX_OK;
    SPMX_TRY(spmx_context_enter(engine->mesh, "exporting parameters"));
    SPMX_TRY_DONE(ranges && count > 0 ? SPMX_POOL_NEW(&pool, outputs, count)
                                      : spmx_fail(SPMX_INVALID, "there is no range to export"));
    for (int i = 0; i < count; i++) {
        SPMX_TRY_DONE(view_range(engine, &ranges[i], &pool, &outputs[i].tensor));
        spmx_label key = key_of(&engine->tables[ranges[i].table], ranges[i].part);
        SPMX_TRY_DONE(spmx_pool_copy(&pool, &outputs[i].name, key.text, strlen(key.text)));
        outputs[i].target = file;
    }
    SPMX_TRY_DONE(agree_on_file(engine, ranges, count, file));
    status = spmx_save(engine->mesh, outputs, count);
done:
    for (int i = 0; outputs && i < count; i++)
        spmx_tensor_release(outputs[i].tensor);
    spmx_pool_release(&pool);
    return spmx_conclude(engine->mesh, status);
}

spmx_status spmx_embedding_track(spmx_embedding *engine, spmx_checkpoint *checkpoint) {
    SPMX_REQUIRE(engine);
    SPMX_TRY(spmx_context_enter(engine->mesh, "tracking embedding tables"));
    SPMX_TRY(spmx_conclude(
        engine->mesh,
        spmx_engine_agree(engine, checkpoint ? SPMX_OK : spmx_fail(SPMX_INVALID, "the checkpoint is NULL"),
                          0)));
    for (const spmx_table *table = engine->tables; table < engine->tables + engine->table_count; table++)
        for (int part = 0; part < SPMX_PART_COUNT; part++)
            if (table->parts[part])
                SPMX_TRY(spmx_checkpoint_track(checkpoint, key_of(table, part).text, table->parts[part]));
    return SPMX_OK;
}
