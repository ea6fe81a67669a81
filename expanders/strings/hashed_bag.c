/* Fuses hashing strings with the embedding bag that uses the ids. It hashes a tile of ids, then gathers their
 * rows. Alternating more finely is slower, because fewer loads from memory are in flight at once. */
#include "expanders/strings/strings.h"

#include <math.h>

SPMX_BUILTIN(strings_hashed_bag);

enum { TILE_IDS = 8192, TILE_BAGS = 512, LEAST_TASK_BAGS = 16 };
enum { TABLE, STRINGS };

typedef struct bag_work {
    const spmx_call *call;
    int64_t bags, task_bags, strings_per_bag;
    bool max, divides, by_root;
    uint32_t *ids; /* `room` for each thread */
    int64_t room;
} bag_work;

/* Bags whose ids are known and whose rows are not summed yet. */
typedef struct tile {
    int64_t first, count, start[TILE_BAGS + 1];
    uint32_t *ids;
} tile;

static void add_bag(const bag_work *w, tile *t) {
    const spmx_string_recipe *recipe = w->call->params;
    const spmx_string *strings = w->call->in[STRINGS]->values;
    int64_t first = (t->first + t->count) * w->strings_per_bag, count = w->call->in[STRINGS]->count;
    uint32_t *id = t->ids + t->start[t->count];
    for (int64_t i = first, end = first + w->strings_per_bag; i < end; i++)
        for (spmx_string rest = spmx_string_in_turn(strings, i, count), piece;
             spmx_next_piece(recipe, &rest, &piece);)
            *id++ = (uint32_t)spmx_bucket_of(recipe, piece);
    t->start[++t->count] = id - t->ids;
}

static void divide_tile(const bag_work *w, const tile *t, void *to) {
    const spmx_call *call = w->call;
    double divisors[TILE_BAGS];
    for (int64_t bag = 0; bag < t->count; bag++) {
        double count = (double)(t->start[bag + 1] - t->start[bag]);
        spmx_store_real(call->out->dtype, divisors, bag, w->by_root ? sqrt(count) : count);
    }
    spmx_map map = {t->count,         call->in[TABLE]->extent[1], to,
                    call->out_stride, {to, call->out_stride, 1},  {divisors, 1, 0}};
    call->kernels->map[SPMX_DIV_OR_ZERO][call->out->dtype](&map);
}

static void finish_tile(const bag_work *w, const tile *t) {
    const spmx_call *call = w->call;
    const spmx_block *table = call->in[TABLE];
    int64_t size = (int64_t)spmx_dtype_size(call->out->dtype), width = table->extent[1];
    char *to = (char *)call->out->values + t->first * call->out_stride * size;
    spmx_gather gather = {.last = t->count,
                          .start = t->start,
                          .source = t->ids,
                          .from = table->values,
                          .to = to,
                          .from_stride = width,
                          .to_stride = call->out_stride,
                          .width = width,
                          .from_rows = table->extent[0]};
    call->kernels->gather[w->max ? SPMX_REDUCE_MAX : SPMX_REDUCE_SUM][table->dtype](&gather);
    if (w->divides)
        divide_tile(w, t, to);
    for (int64_t bag = 0; bag < t->count && w->max; bag++)
        if (t->start[bag] == t->start[bag + 1])
            memset(to + bag * call->out_stride * size, 0, (size_t)(width * size));
}

static void bag_task(void *context, int64_t task, int thread) {
    const bag_work *w = context;
    int64_t end = spmx_min((task + 1) * w->task_bags, w->bags);
    tile t = {.first = task * w->task_bags, .ids = w->ids + thread * w->room};
    for (; t.first < end; t.first += t.count) {
        for (t.count = 0; t.first + t.count < end && t.count < TILE_BAGS && t.start[t.count] < TILE_IDS;)
            add_bag(w, &t);
        finish_tile(w, &t);
    }
}

/* A bound on the ids in any bag. Splitting a string gives at most one piece for every two bytes, plus one. */
static int64_t longest_bag(const spmx_string_recipe *recipe, const spmx_block *strings) {
    if (!recipe->separator_size)
        return strings->extent[strings->rank - 1];
    int64_t bytes = 0;
    for (int64_t i = 0; i < strings->count; i++)
        bytes = spmx_max(bytes, ((const spmx_string *)strings->values)[i].size);
    return bytes / 2 + 1;
}

static spmx_status hash_and_combine(spmx_call *call) {
    const spmx_block *strings = call->in[STRINGS];
    const char *combiner = spmx_node_attribute(call->step->node, "combiner")->text;
    bag_work w = {call, .bags = spmx_product(call->out->extent, call->out->rank - 1),
                  .max = strcmp(combiner, "max") == 0, .by_root = strcmp(combiner, "sqrtn") == 0};
    if (!call->out->count)
        return SPMX_OK;
    int64_t longest = longest_bag(call->params, strings);
    w.divides = w.by_root || strcmp(combiner, "mean") == 0;
    w.strings_per_bag = strings->count / w.bags;
    w.task_bags = spmx_max(TILE_IDS / spmx_max(longest, 1), LEAST_TASK_BAGS);
    w.room = TILE_IDS + longest;
    SPMX_TRY(SPMX_TAKE(call->scratch, w.ids, call->threads * w.room));
    spmx_call_parallel(call, spmx_divide_up(w.bags, w.task_bags), bag_task, &w);
    return SPMX_OK;
}

static bool cuts(const spmx_node *node) {
    return spmx_node_attribute(node, "sep")->count > 0;
}

static spmx_type ids_type(const spmx_node *node) {
    spmx_type type = node->operands[STRINGS]->type;
    type.dtype = SPMX_I64;
    return cuts(node) ? (spmx_type){SPMX_I64, true, 2, {type.shape[0], SPMX_NOMINAL_WIDTH}} : type;
}

static spmx_status type_hashed_bag(const spmx_node *node, spmx_type *result) {
    spmx_node bag = *node, ids = {.type = ids_type(node)};
    bag.operands = (spmx_node *[]){node->operands[TABLE], &ids};
    return spmx_find_op("embedding_bag")->type(&bag, result);
}

static spmx_status expand_hashed_bag(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"hash and combine", hash_and_combine, SPMX_STRIDES};
    if (spmx_layout_axes(&e->operands[TABLE]->layout)) {
        /* The ids must all be known before the rows of other ranks can be asked for. */
        spmx_type type = ids_type(e->node);
        spmx_expansion hashing = *e;
        hashing.wanted = NULL;
        SPMX_TRY(spmx_emit_string_recipe(&hashing, &type, &e->operands[STRINGS]));
        return spmx_find_op("embedding_bag")->expand(e, result);
    }
    spmx_string_recipe *recipe = NULL;
    size_t size = 0;
    spmx_factor_map maps[] = {spmx_factors_except(~0U), spmx_factors_except(1U << (e->node->type.rank - 1))};
    SPMX_TRY(spmx_string_recipe_of(e, &recipe, &size));
    spmx_label_add(&e->reason, "each rank has the whole table, so no ids are stored");
    SPMX_TRY(spmx_lay_out(e, maps, &maps[STRINGS], result));
    return spmx_emit(e, &kind, recipe, size, e->operands, 2, result);
}

SPMX_REGISTER_OP(hashed_bag, ".hashed_bag", "table, s, sep: str, buckets: int, hash: str, combiner: str",
                 .type = type_hashed_bag, .expand = expand_hashed_bag);

/* Whether hashing can be fused into the bag: the ids come from dense strings that change in each step,
 * nothing else reads them, and none can be out of range. */
static bool may_fuse(const spmx_node *bag) {
    const spmx_node *table = bag->operands[0], *ids = bag->operands[1];
    bool hashed = spmx_node_is(ids, ".split_to_ids") ? ids->type.shape[1] == SPMX_NOMINAL_WIDTH
                                                     : spmx_node_is(ids, "hash_bucket") && !ids->type.sparse;
    return hashed && ids->uses == 1 && !ids->constant && bag->operand_count == 2 && !table->type.sparse &&
           spmx_node_attribute(ids, "buckets")->integer <= spmx_min(table->type.shape[0], UINT32_MAX);
}

static spmx_status hash_into_bag(spmx_nodes *nodes, spmx_node *bag) {
    const spmx_node *ids = bag->operands[1];
    if (!may_fuse(bag))
        return SPMX_OK;
    spmx_literal uncut = {.kind = SPMX_STRING, .text = ""};
    spmx_argument fused, arguments[] = {
                             {.node = bag->operands[0]},
                             {.node = ids->operands[0]},
                             {.literal = ids->type.sparse ? *spmx_node_attribute(ids, "sep") : uncut},
                             {.literal = *spmx_node_attribute(ids, "buckets")},
                             {.literal = *spmx_node_attribute(ids, "hash")},
                             {.literal = *spmx_node_attribute(bag, "combiner")},
                         };
    SPMX_TRY(spmx_apply(nodes->pool, ".hashed_bag", arguments, 6, bag->line, &fused));
    bag->replacement = fused.node;
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(
    hash_into_bag, "embedding_bag", hash_into_bag, .priority = 5,
    .summary =
        "Strings are cut, hashed and combined into bags in one pass, where each rank has the whole table.");
