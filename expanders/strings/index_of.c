/* index_of, by a hash table. Every rank indexes all of a small vocabulary. A large one is shared out by the
 * hashes of its words, and each distinct key goes to the rank that would have it, as a query. */
#include "core/random.h"
#include "expanders/gather/queries.h"
#include "expanders/strings/strings.h"

SPMX_BUILTIN(strings_index_of);

enum { KEYS_AT_ONCE = 32, KEYS_IN_A_TASK = 1 << 11, BUCKET_BITS = 31 };

static spmx_status type_index_of(const spmx_node *node, spmx_type *result) {
    const spmx_type *vocabulary = &node->operands[0]->type, *keys = &node->operands[1]->type;
    const bool strings = vocabulary->dtype == SPMX_STR;
    if (vocabulary->sparse || vocabulary->rank != 1 || !(strings || spmx_dtype_is_integer(vocabulary->dtype)))
        return spmx_fail(SPMX_INVALID, "the vocabulary must be a dense vector of integers or strings, not %s",
                         spmx_type_text(vocabulary).text);
    if (strings ? keys->dtype != SPMX_STR : !spmx_dtype_is_integer(keys->dtype))
        return spmx_fail(SPMX_INVALID, "the keys must be %s, as the vocabulary is, not %s",
                         strings ? "strings" : "integers", spmx_type_text(keys).text);
    *result = *keys;
    result->dtype = SPMX_I64;
    return SPMX_OK;
}

/* A view of integers or strings. Their places in the vocabulary are the second of their `coords`, if any. */
static spmx_entries words_of(const spmx_call *call, int input) {
    const spmx_block *block = call->in[input];
    return block->dtype == SPMX_OPAQUE
               ? ((const spmx_query_list *)block->values)->entries
               : (spmx_entries){.dtype = block->dtype, .count = block->count, .values = block->values};
}

static inline int64_t place_of(const spmx_entries *words, int64_t i) {
    return words->coords ? words->coords[2 * i + 1] : i;
}

static inline int64_t integer_at(const spmx_entries *words, int64_t i) {
    return words->dtype == SPMX_I64 ? ((const int64_t *)words->values)[i]
                                    : spmx_load_integer(words->dtype, words->values, i);
}

/* No two integers have the same hash. */
static inline uint64_t hash_of(const spmx_entries *words, int64_t i) {
    if (words->dtype != SPMX_STR)
        return spmx_draw(0, (uint64_t)integer_at(words, i));
    const spmx_string word = spmx_string_in_turn(words->values, i, words->count);
    return word.size ? XXH3_64bits(word.bytes, (size_t)word.size) : 0;
}

typedef struct slot {
    uint64_t hash;
    int64_t word; /* -1 if the slot is free */
} slot;

/* Open addressing, at most two thirds full. */
typedef struct table {
    spmx_entries words;
    slot *slots;
    uint64_t mask;
    spmx_scratch memory;
} table;

static void release_table(void *t) {
    spmx_scratch_release(&((table *)t)->memory);
}

static spmx_status begin_table(table *t, spmx_entries words, spmx_scratch *memory) {
    int64_t size = 1;
    while (size <= words.count + words.count / 2)
        size *= 2;
    SPMX_TRY(SPMX_TAKE(memory, t->slots, size));
    memset(t->slots, 0xff, (size_t)size * sizeof *t->slots);
    t->words = words;
    t->mask = (uint64_t)size - 1;
    return SPMX_OK;
}

static inline bool same_string(const spmx_string *a, const spmx_string *b) {
    return a->size == b->size && (!a->size || memcmp(a->bytes, b->bytes, (size_t)a->size) == 0);
}

/* The slot that has key `i`, or the free one where it belongs. Keys are taken in order from a multiple of
 * KEYS_AT_ONCE, and `hashes` holds those of a group, whose slots are fetched together. */
static inline slot *find(const table *t, const spmx_entries *keys, int64_t i, uint64_t hashes[KEYS_AT_ONCE]) {
    if (i % KEYS_AT_ONCE == 0)
        for (int64_t next = 0; next < spmx_min(KEYS_AT_ONCE, keys->count - i); next++) {
            hashes[next] = hash_of(keys, i + next);
            __builtin_prefetch(&t->slots[hashes[next] & t->mask]);
        }
    const uint64_t hash = hashes[i % KEYS_AT_ONCE];
    for (uint64_t at = hash;; at++) {
        slot *s = &t->slots[at & t->mask];
        if (s->word < 0 || (s->hash == hash && (keys->dtype != SPMX_STR ||
                                                same_string((const spmx_string *)keys->values + i,
                                                            (const spmx_string *)t->words.values + s->word))))
            return s;
    }
}

static spmx_status index_words(spmx_call *call) {
    uint64_t hashes[KEYS_AT_ONCE] = {0};
    table *t = NULL;
    SPMX_TRY(spmx_block_reserve_object(call->out, &t, sizeof *t, release_table));
    t->memory.used = 0;
    SPMX_TRY(begin_table(t, words_of(call, 0), &t->memory));
    for (int64_t i = 0; i < t->words.count; i++) {
        slot *s = find(t, &t->words, i, hashes);
        if (s->word < 0 || place_of(&t->words, i) < place_of(&t->words, s->word))
            *s = (slot){hashes[i % KEYS_AT_ONCE], i};
    }
    return SPMX_OK;
}

static void look_up_task(void *context, int64_t task, int thread) {
    const spmx_call *call = context;
    const spmx_entries keys = words_of(call, 0);
    const table *t = call->in[1]->values;
    uint64_t hashes[KEYS_AT_ONCE] = {0};
    int64_t *places = call->out->values;
    (void)thread;
    for (int64_t i = task * KEYS_IN_A_TASK; i < spmx_min((task + 1) * KEYS_IN_A_TASK, keys.count); i++) {
        const int64_t word = find(t, &keys, i, hashes)->word;
        places[i] = word < 0 ? -1 : place_of(&t->words, word);
    }
}

/* Inputs: the keys, as a block or as queries, and the table. */
static spmx_status look_up(spmx_call *call) {
    const int64_t count = words_of(call, 0).count;
    if (call->step->output->local)
        SPMX_TRY(spmx_reserve_answers(call, count));
    return spmx_call_parallel(call, spmx_divide_up(count, KEYS_IN_A_TASK), look_up_task, call);
}

/* A query's coordinates are the high bits of its hash and, if it is a word of the vocabulary, its place. */
static spmx_type query_type(const spmx_type *words, bool with_places) {
    return (spmx_type){words->dtype == SPMX_STR ? SPMX_STR : SPMX_I64,
                       true,
                       1 + with_places,
                       {INT64_C(1) << BUCKET_BITS, with_places ? words->shape[0] : 0}};
}

/* A word that repeats is sent once, so that a frequent one does not swamp its owner. */
static spmx_status list_words(spmx_call *call) {
    const bool with_places = *(const bool *)call->params;
    const spmx_type type = query_type(&call->step->inputs[0]->type, with_places);
    uint64_t hashes[KEYS_AT_ONCE] = {0};
    spmx_query_list *list = NULL;
    table seen;
    SPMX_TRY(begin_table(&seen, words_of(call, 0), call->scratch));
    SPMX_TRY(spmx_begin_queries(call, &type, seen.words.count, &list));
    for (int64_t i = 0; i < list->elements; i++) {
        slot *s = find(&seen, &seen.words, i, hashes);
        if (s->word >= 0) {
            list->numbers[i] = list->numbers[s->word];
            continue;
        }
        *s = (slot){hashes[i % KEYS_AT_ONCE], i};
        const int64_t query = list->numbers[i] = list->entries.count++;
        list->entries.coords[query * type.rank] = (int64_t)(s->hash >> (64 - BUCKET_BITS));
        if (with_places)
            list->entries.coords[query * type.rank + 1] = call->in[0]->offset[0] + i;
        if (type.dtype == SPMX_STR)
            spmx_copy_element(list->entries.values, query, seen.words.values, i, sizeof(spmx_string));
        else
            ((int64_t *)list->entries.values)[query] = integer_at(&seen.words, i);
    }
    return SPMX_OK;
}

static spmx_status send_words(spmx_expansion *e, spmx_value *words, bool with_places, spmx_queries *queries) {
    static const spmx_step_kind kind = {"list distinct words", list_words, SPMX_SHARED | SPMX_BORROWS};
    const spmx_type type = query_type(&words->type, with_places);
    const spmx_layout layout = spmx_layout_along(e->mesh, 0);
    spmx_value *list = NULL;
    SPMX_TRY(spmx_new_object(e, &list));
    SPMX_TRY(SPMX_EMIT(e, &kind, &with_places, &list, words));
    return spmx_emit_queries(e, list, &type, &layout, queries);
}

static spmx_status emit_table(spmx_expansion *e, spmx_value *vocabulary, bool whole, spmx_value **indexed) {
    static const spmx_step_kind kind = {"index vocabulary", index_words, SPMX_SHARED | SPMX_BORROWS};
    spmx_layout layout = {0};
    spmx_queries queries;
    if (!whole)
        SPMX_TRY(spmx_cut_by_rows(e, vocabulary, &layout));
    SPMX_TRY(spmx_relayout(e, &vocabulary, &layout));
    if (!whole)
        SPMX_TRY(send_words(e, vocabulary, true, &queries));
    spmx_label_add(&e->reason, "%s; indexed %s",
                   whole ? "each rank has the whole vocabulary" : "the vocabulary is shared out by hash",
                   vocabulary->constant ? "once" : "in each step");
    SPMX_TRY(spmx_new_object(e, indexed));
    return SPMX_EMIT_PLAIN(e, &kind, indexed, whole ? vocabulary : queries.arrived);
}

static spmx_status expand_index_of(spmx_expansion *e, spmx_value **result) {
    static const spmx_step_kind kind = {"look up keys", look_up, SPMX_SHARED};
    const bool whole = e->mesh->size == 1 || spmx_is_small(&e->operands[0]->type);
    spmx_value *keys = e->operands[1], *indexed = NULL, *answers = NULL;
    const spmx_factor_map map = spmx_factors_except(0);
    spmx_queries queries;
    SPMX_TRY(emit_table(e, e->operands[0], whole, &indexed));
    SPMX_TRY(spmx_align(e, &keys, &map, 1, &e->node->type, &map, &(spmx_layout){0}));
    SPMX_TRY(spmx_new_like(e, keys, SPMX_I64, result));
    if (whole)
        return SPMX_EMIT_PLAIN(e, &kind, result, keys, indexed);
    SPMX_TRY(send_words(e, keys, false, &queries));
    SPMX_TRY(spmx_new_answers(e, &queries, SPMX_I64, 1, &answers));
    SPMX_TRY(SPMX_EMIT_PLAIN(e, &kind, &answers, queries.arrived, indexed));
    return spmx_emit_answers(e, &queries, answers, 1, result);
}

SPMX_REGISTER_OP(index_of, "index_of", "vocabulary, keys", .type = type_index_of, .expand = expand_index_of,
                 .summary =
                     "The first place of each key in a vector of integers or strings, as i64, or -1 if "
                     "it is not there. A constant vocabulary is indexed once.",
                 .sparse_summary = "Sparse keys keep their pattern.");
SPMX_REGISTER_SPARSE(index_of_entries, "index_of", expand_index_of, .priority = 0);
