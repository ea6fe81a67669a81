/* A slot of the table holds a number and its id, or a word's hash, with the top bit set, and where its record
 * lies. Both values are stored plus one, so that a free slot is all zeros. Ids count this rank's distinct
 * labels. A word's code is the complement of where its record lies while it is pending, and then that of its
 * id. */
#include "io/formats/labels.h"

#include "core/number.h"
#include "io/formats/cell.h"
#include "io/formats/node_set.h"
#include "mesh/number_keys.h"

#include <endian.h>
#include <string.h>
#include <xxhash.h>

enum { LEAST_CAPACITY = 1 << 8, AHEAD = 16, CHUNK = 1 << 14, NUMBERS_PER_CODE = 16 };
static const uint64_t top_bit = UINT64_C(1) << 63;

typedef struct word {
    uint64_t tag; /* its key while it is pending, and its id once it is kept */
    int64_t size;
    char bytes[];
} word;

static word *word_at(const spmx_words *words, int64_t offset) {
    return (word *)((char *)words->memory.data + offset);
}

static spmx_status add_word(spmx_words *words, uint64_t tag, const char *bytes, int64_t size,
                            int64_t *offset) {
    *offset = words->size;
    int64_t end = *offset + (int64_t)sizeof(word) + (size + 7) / 8 * 8;
    if ((size_t)end > words->memory.capacity)
        SPMX_TRY(spmx_buffer_grow(&words->memory, NULL, end, 1));
    words->size = end;
    word *added = word_at(words, *offset);
    *added = (word){tag, size};
    memcpy(added->bytes, bytes, (size_t)size);
    return SPMX_OK;
}

spmx_status spmx_labels_code(spmx_labels *labels, spmx_span label, int64_t *code) {
    int64_t size = label.end - label.at;
    if (size == 0)
        return spmx_fail(SPMX_INVALID, "a node's label is empty");
    if (*label.at >= (size == 1 ? '0' : '1') && *label.at <= '9' &&
        spmx_parse_integer(label.at, label.end, code) == label.end)
        return SPMX_OK;
    SPMX_TRY(add_word(&labels->pending, XXH3_64bits(label.at, (size_t)size) | top_bit, label.at, size, code));
    *code = ~*code;
    return SPMX_OK;
}

/* By the top bits of a hash, so that a table that doubles keeps its order, and is copied in one sweep. */
static inline int64_t home_of(uint64_t key, int64_t capacity) {
    uint64_t mixed = key * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xbf58476d1ce4e5b9);
    return (int64_t)(mixed >> (__builtin_clzll((uint64_t)capacity) + 1));
}

/* Keeps the table at most three quarters full. */
static spmx_status make_room(spmx_labels *labels, int64_t more) {
    int64_t capacity = spmx_max(labels->capacity, LEAST_CAPACITY);
    spmx_pair *slots = NULL;
    while (4 * (labels->count + more) > 3 * capacity)
        capacity *= 2;
    if (capacity == labels->capacity)
        return SPMX_OK;
    SPMX_TRY(SPMX_NEW(slots, capacity));
    for (int64_t i = 0; i < labels->capacity; i++) {
        if (!labels->slots[i].value)
            continue;
        int64_t at = home_of(labels->slots[i].key, capacity);
        while (slots[at].value)
            at = (at + 1) & (capacity - 1);
        slots[at] = labels->slots[i];
    }
    spmx_free(labels->slots);
    labels->slots = slots;
    labels->capacity = capacity;
    return SPMX_OK;
}

static inline int64_t id_of_number(spmx_labels *labels, uint64_t number) {
    int64_t at = home_of(number, labels->capacity);
    while (labels->slots[at].value && labels->slots[at].key != number)
        at = (at + 1) & (labels->capacity - 1);
    if (!labels->slots[at].value)
        labels->slots[at] = (spmx_pair){number, ++labels->count};
    return labels->slots[at].value - 1;
}

static spmx_status id_of_word(spmx_labels *labels, const word *wanted, int64_t *id) {
    int64_t at = home_of(wanted->tag, labels->capacity), offset = 0;
    for (; labels->slots[at].value; at = (at + 1) & (labels->capacity - 1)) {
        if (labels->slots[at].key != wanted->tag)
            continue;
        const word *kept = word_at(&labels->kept, labels->slots[at].value - 1);
        if (kept->size == wanted->size && memcmp(kept->bytes, wanted->bytes, (size_t)kept->size) == 0) {
            *id = (int64_t)kept->tag;
            return SPMX_OK;
        }
    }
    SPMX_TRY(add_word(&labels->kept, (uint64_t)labels->count, wanted->bytes, wanted->size, &offset));
    labels->slots[at] = (spmx_pair){wanted->tag, offset + 1};
    *id = labels->count++;
    return SPMX_OK;
}

static inline const spmx_pair *home_of_word(const spmx_labels *labels, int64_t code) {
    return &labels->slots[home_of(word_at(&labels->pending, ~code)->tag, labels->capacity)];
}

spmx_status spmx_labels_collect(spmx_labels *labels, int64_t *codes, int64_t count) {
    if (!labels->pending.size)
        return SPMX_OK;
    SPMX_TRY(make_room(labels, count));
    for (int64_t i = 0, id = 0; i < count; i++) {
        /* First the slot is fetched, and later the record that it leads to. */
        if (i + AHEAD < count && codes[i + AHEAD] < 0)
            __builtin_prefetch(home_of_word(labels, codes[i + AHEAD]));
        if (i + AHEAD / 2 < count && codes[i + AHEAD / 2] < 0) {
            const spmx_pair *slot = home_of_word(labels, codes[i + AHEAD / 2]);
            if (slot->value)
                __builtin_prefetch(word_at(&labels->kept, slot->value - 1));
        }
        if (codes[i] >= 0)
            continue;
        SPMX_TRY(id_of_word(labels, word_at(&labels->pending, ~codes[i]), &id));
        codes[i] = ~id;
    }
    labels->pending.size = 0;
    return SPMX_OK;
}

static spmx_status replace_codes_with_ids(spmx_labels *labels, int64_t *codes, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (i % CHUNK == 0)
            SPMX_TRY(make_room(labels, spmx_min(count - i, CHUNK)));
        if (i + AHEAD < count && codes[i + AHEAD] >= 0)
            __builtin_prefetch(&labels->slots[home_of((uint64_t)codes[i + AHEAD], labels->capacity)]);
        codes[i] = codes[i] < 0 ? ~codes[i] : id_of_number(labels, (uint64_t)codes[i]);
    }
    return SPMX_OK;
}

void spmx_labels_release(spmx_labels *labels) {
    spmx_free(labels->slots);
    spmx_buffer_release(&labels->pending.memory);
    spmx_buffer_release(&labels->kept.memory);
    *labels = (spmx_labels){0};
}

/* How labels become keys whose bytes sort as the labels should. */
typedef enum label_order {
    INTEGERS,     /* the eight bytes of the number plus 2^63, highest first */
    LONG_NUMBERS, /* digits, some too many for i64: four bytes of their count, and then the digits */
    WORDS         /* as they are */
} label_order;

static spmx_span span_of(const word *w) {
    return (spmx_span){w->bytes, w->bytes + w->size};
}

static spmx_status choose_order(const spmx_labels *labels, spmx_mesh *mesh, label_order *order) {
    int64_t all[2] = {true, true}, number = 0; /* integers, and digits */
    for (int64_t offset = 0; offset < labels->kept.size && (all[0] || all[1]);) {
        const word *w = word_at(&labels->kept, offset);
        all[0] = all[0] && spmx_cell_integer(span_of(w), &number);
        for (int64_t i = 0; i < w->size; i++)
            all[1] &= w->bytes[i] >= '0' && w->bytes[i] <= '9';
        offset += (int64_t)sizeof(word) + (w->size + 7) / 8 * 8;
    }
    SPMX_TRY(spmx_reduce(mesh, all, 2, SPMX_REDUCE_MIN));
    *order = all[0] ? INTEGERS : all[1] ? LONG_NUMBERS : WORDS;
    return SPMX_OK;
}

/* Writes the key of a slot's label, and returns where it ends. */
static char *put_key(const spmx_labels *labels, spmx_pair slot, label_order order, char *to) {
    char digits[SPMX_NUMBER_SIZE];
    int64_t number = (int64_t)slot.key;
    spmx_span text = {digits, digits};
    if (slot.key & top_bit)
        text = span_of(word_at(&labels->kept, slot.value - 1));
    else if (order != INTEGERS)
        text.end = spmx_print_integer(digits, number);
    if (order == INTEGERS) {
        if (slot.key & top_bit)
            spmx_cell_integer(text, &number);
        return mempcpy(to, &(uint64_t){htobe64((uint64_t)number ^ top_bit)}, sizeof(uint64_t));
    }
    if (order == LONG_NUMBERS)
        to = mempcpy(to, &(uint32_t){htobe32((uint32_t)(text.end - text.at))}, sizeof(uint32_t));
    return mempcpy(to, text.at, (size_t)(text.end - text.at));
}

/* Lists the keys in the order of the table, each with its label's id. */
static spmx_status make_keys(const spmx_labels *labels, label_order order, spmx_scratch *scratch,
                             spmx_string **keys, int64_t **ids) {
    char *to = NULL;
    SPMX_TRY(SPMX_TAKE(scratch, *keys, labels->count));
    SPMX_TRY(SPMX_TAKE(scratch, *ids, labels->count));
    SPMX_TRY(SPMX_TAKE(scratch, to,
                       order == INTEGERS ? labels->count * (int64_t)sizeof(uint64_t)
                                         : labels->count * SPMX_NUMBER_SIZE + labels->kept.size));
    for (int64_t at = 0, k = 0; at < labels->capacity; at++) {
        spmx_pair slot = labels->slots[at];
        if (!slot.value)
            continue;
        char *start = to;
        to = put_key(labels, slot, order, to);
        (*keys)[k] = (spmx_string){.bytes = start, .size = to - start};
        (*ids)[k++] =
            slot.key & top_bit ? (int64_t)word_at(&labels->kept, slot.value - 1)->tag : slot.value - 1;
    }
    return SPMX_OK;
}

static spmx_status list_labels(const spmx_numbering *numbering, label_order order, spmx_list *list) {
    spmx_entries *entries = &list->entries;
    entries->dtype = order == INTEGERS ? SPMX_I64 : SPMX_STR;
    SPMX_TRY(spmx_list_reserve(list, numbering->count));
    for (const spmx_string *key = numbering->keys; key < numbering->keys + numbering->count; key++) {
        uint64_t bits = 0;
        if (order == INTEGERS) {
            memcpy(&bits, key->bytes, sizeof bits);
            ((int64_t *)entries->values)[entries->count] = (int64_t)(be64toh(bits) ^ top_bit);
        } else {
            SPMX_TRY(
                spmx_list_set_string(list, (spmx_span){key->bytes + (order == WORDS ? 0 : sizeof(uint32_t)),
                                                       key->bytes + key->size}));
        }
        entries->count++;
    }
    return SPMX_OK;
}

static spmx_status number_by_sorting(spmx_labels *labels, spmx_mesh *mesh, int64_t *ids, int64_t count,
                                     int64_t *total, spmx_list *list) {
    spmx_scratch scratch = {0};
    spmx_numbering numbering = {0};
    spmx_string *keys = NULL;
    int64_t *ids_of_keys = NULL, *by_id = NULL, distinct = labels->count;
    label_order order = INTEGERS;
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(choose_order(labels, mesh, &order));
    SPMX_TRY_DONE(make_keys(labels, order, &scratch, &keys, &ids_of_keys));
    spmx_labels_release(labels);
    SPMX_TRY_DONE(spmx_number_keys(mesh, keys, distinct, &numbering));
    *total = numbering.total;
    by_id = (int64_t *)keys; /* which are no longer needed */
    for (int64_t k = 0; k < distinct; k++)
        by_id[ids_of_keys[k]] = numbering.numbers[k];
    for (int64_t i = 0; i < count; i++)
        ids[i] = by_id[ids[i]];
    status = list ? list_labels(&numbering, order, list) : SPMX_OK;
done:
    spmx_numbering_release(&numbering);
    spmx_scratch_release(&scratch);
    return status;
}

spmx_status spmx_labels_number(spmx_labels *labels, spmx_mesh *mesh, int64_t *codes, int64_t count,
                               int64_t *total, spmx_list *share) {
    int64_t highest = labels->count ? INT64_MAX : 0, all_codes = count;
    for (int64_t i = 0; i < count; i++)
        highest = spmx_max(highest, codes[i]);
    SPMX_TRY(spmx_reduce(mesh, &highest, 1, SPMX_REDUCE_MAX));
    SPMX_TRY(spmx_reduce(mesh, &all_codes, 1, SPMX_REDUCE_SUM));
    if (share)
        *share = (spmx_list){.entries.dtype = SPMX_I64};
    /* The bits and their counts then take at most half the memory of a rank's codes. */
    if (highest / NUMBERS_PER_CODE < all_codes / mesh->size)
        return spmx_node_set_number(mesh, codes, count, highest, total, share);
    SPMX_TRY(replace_codes_with_ids(labels, codes, count));
    return number_by_sorting(labels, mesh, codes, count, total, share);
}
