#include "embedding/pass.h"

#include "embedding/columns.h"
#include "expanders/gather/optimizer.h"

/* Emits the steps for one table, whose external values are `ports`. */
typedef spmx_status table_emitter(spmx_expansion *e, const spmx_table *table, spmx_value **ports);

static spmx_halo halo_of(const spmx_expansion *e, const spmx_table *table, spmx_value **ports) {
    bool exchanges = e->mesh->size > 1, by_rows = table->sharding == SPMX_SHARD_ROWS;
    return (spmx_halo){.leaves = ports[SPMX_PORT_LEAVES],
                       .roots = exchanges ? ports[SPMX_PORT_ROOTS] : NULL,
                       .weights = ports[SPMX_PORT_WEIGHTS],
                       .pushed_weights = ports[SPMX_PORT_PUSHED_WEIGHTS],
                       .pushes = exchanges && by_rows,
                       .all_ghosts = !by_rows};
}

static spmx_status emit_lookup(spmx_expansion *e, const spmx_table *table, spmx_value **ports) {
    spmx_halo halo = halo_of(e, table, ports);
    spmx_gather_reduce gather = {.table = ports[SPMX_PART_WEIGHTS],
                                 .width = table->config.width,
                                 .dtype = spmx_table_real(table),
                                 .divisors = ports[SPMX_PORT_DIVISORS]};
    if (table->sharding == SPMX_SHARD_COLUMNS)
        SPMX_TRY(spmx_emit_joined_ghosts(e, table, &halo, &gather));
    else if (table->sharding == SPMX_SHARD_ROWS)
        SPMX_TRY(spmx_emit_ghosts(e, &halo, &gather));
    ports[SPMX_PORT_BAGS]->kept = true;
    return spmx_emit_gather_reduce(e, &halo, &gather, ports[SPMX_PORT_LOCAL_BAGS], &ports[SPMX_PORT_BAGS]);
}

/* A row-wise accumulator takes in the gradient of the whole row, whichever columns an owner has. */
static spmx_status emit_training(spmx_expansion *e, const spmx_table *table, spmx_value **ports) {
    static const spmx_rule rules[] = {[SPMX_OPTIMIZER_SGD] = SPMX_SGD,
                                      [SPMX_OPTIMIZER_ADAGRAD] = SPMX_ADAGRAD,
                                      [SPMX_OPTIMIZER_ROWWISE_ADAGRAD] = SPMX_ROWWISE_ADAGRAD,
                                      [SPMX_OPTIMIZER_LAZY_ADAM] = SPMX_ADAM};
    const spmx_embedding_table *config = &table->config;
    const spmx_embedding_shard *shard = &table->shards[e->mesh->rank];
    spmx_rule rule = rules[config->optimizer];
    bool sliced = table->sharding == SPMX_SHARD_COLUMNS && rule != SPMX_ROWWISE_ADAGRAD;
    spmx_halo halo = halo_of(e, table, ports);
    spmx_scatter gradients = {.rows = ports[SPMX_PORT_BAGS],
                              .width = config->width,
                              .reverse = ports[SPMX_PORT_REVERSE],
                              .ghost_weights = ports[SPMX_PORT_GHOST_WEIGHTS],
                              .local_weights = ports[SPMX_PORT_LOCAL_WEIGHTS],
                              .arrived_weights = ports[SPMX_PORT_ARRIVED_WEIGHTS]};
    SPMX_TRY(sliced ? spmx_emit_sliced_arrivals(e, table, &halo, &gradients)
                    : spmx_emit_arrivals(e, &halo, &gradients));
    spmx_training training = {.optimizer = {.rule = rule,
                                            .lazy = true,
                                            .epsilon = config->epsilon,
                                            .beta1 = config->beta1,
                                            .beta2 = config->beta2},
                              .rate = ports[SPMX_PORT_RATE],
                              .table = ports[SPMX_PART_WEIGHTS],
                              .first =
                                  ports[rule == SPMX_ADAM ? SPMX_PART_FIRST_MOMENT : SPMX_PART_ACCUMULATOR],
                              .second = ports[SPMX_PART_SECOND_MOMENT],
                              .steps = ports[SPMX_PART_STEP],
                              .width = shard->columns,
                              .column = sliced ? 0 : shard->first_column};
    return spmx_commit_training(e, &gradients, &training);
}

static spmx_dtype dtype_of_port(const spmx_table *table, int port) {
    if (port < SPMX_PART_COUNT)
        return spmx_part_type(table, port).dtype;
    if (port == SPMX_PORT_LEAVES || port == SPMX_PORT_ROOTS || port == SPMX_PORT_REVERSE)
        return SPMX_OPAQUE;
    return port == SPMX_PORT_RATE ? SPMX_F64 : spmx_table_real(table);
}

static spmx_status make_pass(spmx_pass *pass, const char *name, table_emitter *emit,
                             const spmx_context *context, const spmx_table *tables, int count) {
    spmx_plan *plan = &pass->plan;
    pass->op.name = name;
    pass->node = (spmx_node){.kind = SPMX_NODE_OP, .op = &pass->op};
    *plan =
        (spmx_plan){.mesh = context->mesh, .kernels = context->kernels, .threads = context->options.threads};
    spmx_expansion e = {
        .plan = plan, .mesh = plan->mesh, .pool = &plan->pool, .node = &pass->node, .source = &pass->node};
    SPMX_TRY(SPMX_POOL_NEW(&plan->pool, pass->ports, count));
    for (int t = 0; t < count; t++) {
        for (int port = 0; port < SPMX_TABLE_PORTS; port++)
            if (port >= SPMX_PART_COUNT || spmx_table_has(&tables[t], port))
                SPMX_TRY(spmx_new_external(&e, dtype_of_port(&tables[t], port), &pass->ports[t][port]));
        SPMX_TRY(emit(&e, &tables[t], pass->ports[t]));
    }
    SPMX_TRY(spmx_plan_finish(plan));
    SPMX_TRY(spmx_buffer_reserve(&pass->arena, NULL, plan->arena_bytes, 1));
    SPMX_TRY(spmx_frame_init(&pass->frame, plan, plan->mesh, context, &pass->scratch, NULL));
    spmx_frame_move_in(&pass->frame, pass->arena.data);
    return SPMX_OK;
}

spmx_status spmx_plan_lookup(spmx_pass *pass, const spmx_context *context, const spmx_table *tables,
                             int count) {
    return make_pass(pass, "receiving activations", emit_lookup, context, tables, count);
}

spmx_status spmx_plan_training(spmx_pass *pass, const spmx_context *context, const spmx_table *tables,
                               int count) {
    return make_pass(pass, "sending gradients", emit_training, context, tables, count);
}

void spmx_pass_release(spmx_pass *pass) {
    spmx_frame_release(&pass->frame);
    spmx_plan_release(&pass->plan);
    spmx_buffer_release(&pass->arena);
    spmx_scratch_release(&pass->scratch);
}

void spmx_pass_point(spmx_pass *pass, int table, int port, const void *values, int64_t count) {
    spmx_block *block = &pass->frame.blocks[pass->ports[table][port]->id];
    block->values = (void *)values;
    block->count = count;
}

void spmx_pass_point_parts(spmx_pass *pass, int index, const spmx_table *table) {
    for (int part = 0; part < SPMX_PART_COUNT; part++) {
        const spmx_block *block =
            table->parts[part] ? &spmx_variable_tensor(table->parts[part])->block : NULL;
        if (block)
            spmx_pass_point(pass, index, part, block->values, block->count);
    }
}
