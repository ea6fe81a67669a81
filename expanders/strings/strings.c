/* Strings: cut into pieces, hashed to ids, or both at once. */
#include "expanders/strings/strings.h"

SPMX_BUILTIN(strings_strings);

enum { STRINGS_IN_A_TASK = 256, ASSUMED_PIECES = 8 };

spmx_status spmx_string_recipe_of(spmx_expansion *e, spmx_string_recipe **recipe, size_t *size) {
    const spmx_literal *separator = spmx_node_attribute(e->node, "sep");
    const spmx_literal *buckets = spmx_node_attribute(e->node, "buckets");
    spmx_string_recipe *r = NULL;
    *size = sizeof *r + (separator ? (size_t)separator->count : 0);
    SPMX_TRY(spmx_pool_take(e->pool, &r, 1, *size));
    if (separator) {
        r->separator_size = separator->count;
        memcpy(r->separator, separator->text, (size_t)separator->count);
    }
    if (buckets) {
        r->buckets = (uint64_t)buckets->integer;
        r->reciprocal = UINT64_MAX / r->buckets;
        r->farmhash = strcmp(spmx_node_attribute(e->node, "hash")->text, "farmhash") == 0;
    }
    *recipe = r;
    return SPMX_OK;
}

static void hash_task(void *context, int64_t task, int thread) {
    const spmx_call *call = context;
    const spmx_string *strings = call->in[0]->values;
    int64_t *ids = call->out->values, end = spmx_min((task + 1) * STRINGS_IN_A_TASK, call->out->count);
    (void)thread;
    for (int64_t i = task * STRINGS_IN_A_TASK; i < end; i++) {
        spmx_string string = spmx_string_in_turn(strings, i, call->out->count);
        ids[i] = string.size ? (int64_t)spmx_bucket_of(call->params, string) : -1;
    }
}

static spmx_status hash_strings(spmx_call *call) {
    spmx_call_parallel(call, spmx_divide_up(call->out->count, STRINGS_IN_A_TASK), hash_task, call);
    return SPMX_OK;
}

typedef struct split_work {
    const spmx_call *call;
    int64_t *places; /* by string: the number of its pieces, and then where they start */
} split_work;

static void count_task(void *context, int64_t task, int thread) {
    const split_work *w = context;
    const spmx_block *in = w->call->in[0];
    (void)thread;
    for (int64_t i = task * STRINGS_IN_A_TASK; i < spmx_min((task + 1) * STRINGS_IN_A_TASK, in->count); i++) {
        spmx_string rest = ((const spmx_string *)in->values)[i], piece;
        int64_t count = 0;
        while (spmx_next_piece(w->call->params, &rest, &piece))
            count++;
        w->places[i] = count;
    }
}

static void write_task(void *context, int64_t task, int thread) {
    const split_work *w = context;
    const spmx_string_recipe *s = w->call->params;
    const spmx_block *in = w->call->in[0], *out = w->call->out;
    (void)thread;
    for (int64_t i = task * STRINGS_IN_A_TASK; i < spmx_min((task + 1) * STRINGS_IN_A_TASK, in->count); i++) {
        spmx_string rest = ((const spmx_string *)in->values)[i], piece;
        for (int64_t column = 0, at = w->places[i]; spmx_next_piece(s, &rest, &piece); column++, at++) {
            out->columns[at] = column;
            if (out->dtype == SPMX_STR)
                ((spmx_string *)out->values)[at] = piece;
            else
                ((int64_t *)out->values)[at] = (int64_t)spmx_bucket_of(s, piece);
        }
    }
}

static spmx_status split_strings(spmx_call *call) {
    const spmx_block *in = call->in[0];
    spmx_block *out = call->out;
    split_work w = {call, NULL};
    SPMX_TRY(SPMX_TAKE(call->scratch, w.places, in->count));
    spmx_call_parallel(call, spmx_divide_up(in->count, STRINGS_IN_A_TASK), count_task, &w);
    int64_t count = 0;
    for (int64_t i = 0; i < in->count; count += w.places[i++])
        if (w.places[i] > out->extent[1])
            return spmx_fail(SPMX_INVALID,
                             "string %" PRId64 " (counted from 0) has %" PRId64
                             " pieces, more than the width of %" PRId64,
                             in->offset[0] + i, w.places[i], out->extent[1]);
    SPMX_TRY(spmx_begin_rows(out, in->count, count));
    for (int64_t i = 0; i < in->count; i++) {
        int64_t first = out->count;
        out->count += w.places[i];
        w.places[i] = first;
        spmx_end_row(out, &(int64_t){in->offset[0] + i});
    }
    spmx_call_parallel(call, spmx_divide_up(in->count, STRINGS_IN_A_TASK), write_task, &w);
    return SPMX_OK;
}

spmx_status spmx_emit_string_recipe(spmx_expansion *e, const spmx_type *type, spmx_value **value) {
    static const spmx_step_kind hashing = {"hash_bucket", hash_strings, SPMX_SHARED};
    static const spmx_step_kind splitting = {"split", split_strings, SPMX_SHARED};
    spmx_string_recipe *recipe = NULL;
    size_t size = 0;
    spmx_value *strings = *value;
    spmx_factor_map map = spmx_factors_except(~0U << strings->type.rank);
    spmx_layout layout;
    SPMX_TRY(spmx_string_recipe_of(e, &recipe, &size));
    SPMX_TRY(spmx_align(e, &strings, &map, 1, type, &map, &layout));
    SPMX_TRY(recipe->separator_size
                 ? spmx_new_sparse(e, type, &layout, strings->entries * ASSUMED_PIECES, value)
                 : spmx_new_like(e, strings, SPMX_I64, value));
    return spmx_emit(e, recipe->separator_size ? &splitting : &hashing, recipe, size, &strings, 1, value);
}

static spmx_status expand_strings(spmx_expansion *e, spmx_value **result) {
    *result = e->operands[0];
    return spmx_emit_string_recipe(e, &e->node->type, result);
}

static spmx_status hash_type(const spmx_node *node, spmx_type *result) {
    int64_t buckets = spmx_node_attribute(node, "buckets")->integer;
    const char *name = spmx_node_attribute(node, "hash")->text;
    *result = node->operands[0]->type;
    if (result->dtype != SPMX_STR)
        return spmx_fail(SPMX_INVALID, "the operand must hold str, not %s", spmx_dtype_name(result->dtype));
    if (buckets < 1)
        return spmx_fail(SPMX_INVALID, "buckets must be at least 1, not %" PRId64, buckets);
    if (strcmp(name, "farmhash") != 0 && strcmp(name, "xxh3") != 0)
        return spmx_fail(SPMX_INVALID, "hash must be \"xxh3\" or \"farmhash\", not \"%s\"", name);
    if (strcmp(name, "farmhash") == 0)
        SPMX_TRY(spmx_require_farmhash());
    result->dtype = SPMX_I64;
    return SPMX_OK;
}

SPMX_REGISTER_OP(hash_bucket, "hash_bucket", "s, buckets: int, hash: str = \"xxh3\"", .type = hash_type,
                 .expand = expand_strings,
                 .summary =
                     "The unsigned 64-bit hash of each string modulo `buckets`, as i64, or -1 for the "
                     "empty string. `hash` is \"xxh3\" (XXH3_64bits) or \"farmhash\" (Fingerprint64, as "
                     "in TensorFlow's to_hash_bucket_fast).",
                 .sparse_summary = "Keeps the pattern.");
SPMX_REGISTER_SPARSE(hash_entries, "hash_bucket", expand_strings, .priority = 0);

static spmx_status split_type(const spmx_node *node, spmx_type *result) {
    const spmx_type *type = &node->operands[0]->type;
    const spmx_literal *width = spmx_node_attribute(node, "width");
    if (type->dtype != SPMX_STR || type->rank != 1)
        return spmx_fail(SPMX_INVALID, "the operand must be str[n], not %s", spmx_type_text(type).text);
    if (!spmx_node_attribute(node, "sep")->count)
        return spmx_fail(SPMX_INVALID, "sep must not be empty");
    *result = (spmx_type){SPMX_STR, true, 2, {type->shape[0], SPMX_NOMINAL_WIDTH}};
    if (width->kind != SPMX_ABSENT)
        result->shape[1] = width->integer;
    return spmx_type_check(result);
}

SPMX_REGISTER_OP(
    split, "split", "s, sep: str = \"|\", width: int?", .type = split_type, .expand = expand_strings,
    .summary =
        "Cuts each string of a str[n] at `sep` and drops the empty pieces, giving a sparse str[n, width] "
        "whose rows hold their pieces from column 0. A string with more than `width` pieces is an error. "
        "The default of 2^31 costs nothing; state a width for a result that will be made dense.");

static spmx_status split_to_ids_type(const spmx_node *node, spmx_type *result) {
    SPMX_TRY(split_type(node, result));
    result->dtype = SPMX_I64;
    return SPMX_OK;
}

SPMX_REGISTER_OP(split_to_ids, ".split_to_ids", "s, sep: str, width: int, buckets: int, hash: str",
                 .type = split_to_ids_type, .expand = expand_strings);

static spmx_status hash_while_splitting(spmx_nodes *nodes, spmx_node *node) {
    const spmx_node *split = node->operands[0];
    if (!spmx_node_is(split, "split") || split->uses != 1)
        return SPMX_OK;
    spmx_argument fused, arguments[] = {
                             {.node = split->operands[0]},
                             {.literal = *spmx_node_attribute(split, "sep")},
                             {.literal = {.kind = SPMX_INTEGER, .integer = split->type.shape[1]}},
                             {.literal = *spmx_node_attribute(node, "buckets")},
                             {.literal = *spmx_node_attribute(node, "hash")},
                         };
    SPMX_TRY(spmx_apply(nodes->pool, ".split_to_ids", arguments, 5, split->line, &fused));
    node->replacement = fused.node;
    return SPMX_OK;
}

SPMX_REGISTER_REWRITE(hash_while_splitting, "hash_bucket", hash_while_splitting, .priority = 10,
                      .summary = "hash_bucket(split(s)) goes from strings to ids with no pieces in between.");
