/* Strings: cut into pieces, hashed to ids, or both at once. */
#include "expanders/fingerprint.h"
#include "expanders/sparse.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

SPMX_BUILTIN(strings);

enum { STRINGS_IN_A_TASK = 256, ASSUMED_PIECES = 8 };

/* The width of a result that states none. Billions of them side by side still fit in a size. */
#define NOMINAL_WIDTH (INT64_C(1) << 31)

typedef struct hashing {
    uint64_t buckets;
    int64_t farmhash;
} hashing;

static spmx_status read_hashing(const spmx_node *node, hashing *h) {
    int64_t buckets = spmx_node_attribute(node, "buckets")->integer;
    const char *name = spmx_node_attribute(node, "hash")->text;
    *h = (hashing){(uint64_t)buckets, strcmp(name, "farmhash") == 0};
    if (buckets < 1)
        return spmx_fail(SPMX_INVALID, "buckets must be at least 1, not %" PRId64, buckets);
    if (!h->farmhash && strcmp(name, "xxh3") != 0)
        return spmx_fail(SPMX_INVALID, "hash must be \"xxh3\" or \"farmhash\", not \"%s\"", name);
    return SPMX_OK;
}

static inline int64_t bucket_of(const hashing *h, spmx_string s) {
    if (!s.size)
        return -1;
    size_t size = (size_t)s.size;
    return (int64_t)((h->farmhash ? spmx_fingerprint64(s.bytes, size) : XXH3_64bits(s.bytes, size)) %
                     h->buckets);
}

static int64_t task_count(int64_t strings) {
    return (strings + STRINGS_IN_A_TASK - 1) / STRINGS_IN_A_TASK;
}

static spmx_status hash_type(const spmx_node *node, spmx_type *result) {
    hashing h;
    *result = node->operands[0]->type;
    if (result->dtype != SPMX_STR)
        return spmx_fail(SPMX_INVALID, "the operand must hold str, not %s", spmx_dtype_name(result->dtype));
    result->dtype = SPMX_I64;
    return read_hashing(node, &h);
}

static void hash_task(void *context, int64_t task, int thread) {
    const spmx_call *call = context;
    const spmx_string *strings = call->in[0]->values;
    int64_t *ids = call->out->values, end = spmx_min((task + 1) * STRINGS_IN_A_TASK, call->out->count);
    (void)thread;
    for (int64_t i = task * STRINGS_IN_A_TASK; i < end; i++)
        ids[i] = bucket_of(call->params, strings[i]);
}

static spmx_status hash_strings(spmx_call *call) {
    spmx_call_parallel(call, task_count(call->out->count), hash_task, call);
    return SPMX_OK;
}

static spmx_status expand_hash(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"hash_bucket", hash_strings, SPMX_SHARED};
    hashing h;
    SPMX_TRY(read_hashing(e->node, &h));
    SPMX_TRY(spmx_new_like(e, e->operands[0], SPMX_I64, result));
    return SPMX_EMIT(e, &kind, &h, result, e->operands[0]);
}

SPMX_REGISTER_OP(hash_bucket, "hash_bucket", "s, buckets: int, hash: str = \"xxh3\"", .type = hash_type,
                 .expand = expand_hash,
                 .summary =
                     "The unsigned 64-bit hash of each string modulo `buckets`, as i64, or -1 for the "
                     "empty string. `hash` is \"xxh3\" (XXH3_64bits) or \"farmhash\" (Fingerprint64, as "
                     "in TensorFlow's to_hash_bucket_fast).",
                 .sparse_summary = "Sparse.");
SPMX_REGISTER_SPARSE(hash_entries, "hash_bucket", expand_hash, .priority = 0);

typedef struct splitting {
    hashing hashing; /* used if the result holds ids */
    int64_t separator_size;
    char separator[];
} splitting;

/* Takes the first piece that is not empty off `rest`; false if there is none. */
static inline bool next_piece(const splitting *s, spmx_string *rest, spmx_string *piece) {
    while (rest->size) {
        const char *end = s->separator_size == 1 ? memchr(rest->bytes, s->separator[0], (size_t)rest->size)
                                                 : memmem(rest->bytes, (size_t)rest->size, s->separator,
                                                          (size_t)s->separator_size);
        *piece = (spmx_string){rest->bytes, end ? end - rest->bytes : rest->size};
        int64_t taken = end ? piece->size + s->separator_size : rest->size;
        *rest = (spmx_string){rest->bytes + taken, rest->size - taken};
        if (piece->size)
            return true;
    }
    return false;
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
        while (next_piece(w->call->params, &rest, &piece))
            count++;
        w->places[i] = count;
    }
}

static void write_task(void *context, int64_t task, int thread) {
    const split_work *w = context;
    const splitting *s = w->call->params;
    const spmx_block *in = w->call->in[0], *out = w->call->out;
    (void)thread;
    for (int64_t i = task * STRINGS_IN_A_TASK; i < spmx_min((task + 1) * STRINGS_IN_A_TASK, in->count); i++) {
        spmx_string rest = ((const spmx_string *)in->values)[i], piece;
        for (int64_t column = 0, at = w->places[i]; next_piece(s, &rest, &piece); column++, at++) {
            out->columns[at] = column;
            if (out->dtype == SPMX_STR)
                ((spmx_string *)out->values)[at] = piece;
            else
                ((int64_t *)out->values)[at] = bucket_of(&s->hashing, piece);
        }
    }
}

static spmx_status split_strings(spmx_call *call) {
    const spmx_block *in = call->in[0];
    spmx_block *out = call->out;
    split_work w = {call, NULL};
    SPMX_TRY(SPMX_TAKE(call->scratch, w.places, in->count));
    spmx_call_parallel(call, task_count(in->count), count_task, &w);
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
    spmx_call_parallel(call, task_count(in->count), write_task, &w);
    return SPMX_OK;
}

static spmx_status split_type(const spmx_node *node, spmx_type *result) {
    const spmx_type *type = &node->operands[0]->type;
    const spmx_literal *width = spmx_node_attribute(node, "width");
    if (type->dtype != SPMX_STR || type->rank != 1)
        return spmx_fail(SPMX_INVALID, "the operand must be str[n], not %s", spmx_type_text(type).text);
    if (!spmx_node_attribute(node, "sep")->count)
        return spmx_fail(SPMX_INVALID, "sep must not be empty");
    *result = (spmx_type){SPMX_STR, true, 2, {type->shape[0], NOMINAL_WIDTH}};
    if (width->kind != SPMX_ABSENT)
        result->shape[1] = width->integer;
    return spmx_type_check(result);
}

static spmx_status expand_split(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"split", split_strings, SPMX_SHARED};
    const spmx_literal *separator = spmx_node_attribute(e->node, "sep");
    size_t size = sizeof(splitting) + (size_t)separator->count;
    splitting *s = NULL;
    SPMX_TRY(spmx_pool_take(e->pool, &s, 1, size));
    s->separator_size = separator->count;
    memcpy(s->separator, separator->text, (size_t)separator->count);
    if (e->node->type.dtype != SPMX_STR)
        SPMX_TRY(read_hashing(e->node, &s->hashing));
    spmx_factor_map map = spmx_own_factors(1);
    spmx_layout layout;
    SPMX_TRY(spmx_align(e, e->operands, &map, 1, &e->node->type, &map, &layout));
    SPMX_TRY(spmx_new_sparse(e, &e->node->type, &layout, e->operands[0]->entries * ASSUMED_PIECES, result));
    return spmx_emit(e, &kind, s, size, e->operands, 1, result);
}

SPMX_REGISTER_OP(
    split, "split", "s, sep: str = \"|\", width: int?", .type = split_type, .expand = expand_split,
    .summary = "Cuts each string of a str[n] at `sep` and drops the empty pieces, giving a sparse "
               "str[n, width].");

static spmx_status split_to_ids_type(const spmx_node *node, spmx_type *result) {
    SPMX_TRY(split_type(node, result));
    result->dtype = SPMX_I64;
    return SPMX_OK;
}

SPMX_REGISTER_OP(split_to_ids, ".split_to_ids", "s, sep: str, width: int, buckets: int, hash: str",
                 .type = split_to_ids_type, .expand = expand_split);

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
