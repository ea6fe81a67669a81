/* A key travels as four bytes of its size, and then its own. */
#include "mesh/number_keys.h"

#include "core/sort.h"
#include "core/type.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES_PER_RANK = 64, DIGIT = sizeof(uint64_t), DEEPEST = 256, AHEAD = 16 };

/* Keys, and their order: the value of each pair is the index of a key. */
typedef struct sorted_keys {
    const spmx_string *keys;
    spmx_pair *order;
    int64_t count;
} sorted_keys;

static int compare(spmx_string a, spmx_string b) {
    int order = memcmp(a.bytes, b.bytes, (size_t)spmx_min(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static int compare_pairs(const void *a, const void *b, void *keys) {
    return compare(((spmx_string *)keys)[((const spmx_pair *)a)->value],
                   ((spmx_string *)keys)[((const spmx_pair *)b)->value]);
}

static uint64_t digit_at(spmx_string key, int64_t depth) {
    uint64_t digit = 0;
    if (key.size >= depth + DIGIT)
        memcpy(&digit, key.bytes + depth, DIGIT);
    else if (key.size > depth)
        memcpy(&digit, key.bytes + depth, (size_t)(key.size - depth));
    return be64toh(digit);
}

/* A radix sort of keys whose first `depth` bytes are equal, if those that end sooner are filled up with
 * zeros.
 */
static spmx_status sort_from(const spmx_string *keys, spmx_pair *pairs, int64_t count, int64_t depth,
                             spmx_scratch *scratch) {
    bool goes_on = false;
    for (int64_t i = 0; i < count; i++) {
        pairs[i].key = digit_at(keys[pairs[i].value], depth);
        goes_on |= keys[pairs[i].value].size > depth;
    }
    if (!goes_on || depth >= DEEPEST) {
        qsort_r(pairs, (size_t)count, sizeof *pairs, compare_pairs, (void *)keys);
        return SPMX_OK;
    }
    SPMX_TRY(spmx_sort_pairs(pairs, count, scratch));
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && pairs[end].key == pairs[first].key)
            end++;
        if (end - first > 1)
            SPMX_TRY(sort_from(keys, pairs + first, end - first, depth + DIGIT, scratch));
    }
    return SPMX_OK;
}

static spmx_status sort(const spmx_string *keys, int64_t count, spmx_scratch *scratch, sorted_keys *sorted) {
    spmx_scratch spare = {0};
    *sorted = (sorted_keys){.keys = keys, .count = count};
    SPMX_TRY(SPMX_TAKE(scratch, sorted->order, count));
    for (int64_t i = 0; i < count; i++)
        sorted->order[i].value = i;
    spmx_status status = sort_from(keys, sorted->order, count, 0, &spare);
    spmx_scratch_release(&spare);
    return status;
}

static spmx_string key_at(const sorted_keys *sorted, int64_t place) {
    return sorted->keys[sorted->order[place].value];
}

static spmx_status put(spmx_buffer *buffer, int64_t *size, spmx_string key) {
    int64_t end = *size + (int64_t)sizeof(int32_t) + key.size;
    if ((size_t)end > buffer->capacity)
        SPMX_TRY(spmx_buffer_grow(buffer, NULL, end, 1));
    char *to = mempcpy((char *)buffer->data + *size, &(int32_t){(int32_t)key.size}, sizeof(int32_t));
    memcpy(to, key.bytes, (size_t)key.size);
    *size = end;
    return SPMX_OK;
}

static spmx_string take(const char **at) {
    int32_t size = 0;
    memcpy(&size, *at, sizeof size);
    *at += sizeof size + (size_t)size;
    return (spmx_string){.bytes = *at - size, .size = size};
}

/* Sorts the keys of an inbox, and notes in `replies` how many bytes of numbers each peer is owed. */
static spmx_status sort_inbox(const spmx_peer_bytes *inbox, spmx_manifest *replies, spmx_scratch *scratch,
                              sorted_keys *sorted) {
    const spmx_manifest *manifest = &inbox->manifest;
    spmx_string *keys = NULL;
    int64_t count = 0;
    for (int p = 0; p < manifest->count; p++) {
        const char *at = (const char *)inbox->bytes.data + manifest->parcels[p].first;
        int64_t first = count;
        for (const char *end = at + manifest->parcels[p].count; at < end; count++)
            take(&at);
        if (replies)
            SPMX_TRY(spmx_manifest_append(replies, manifest->parcels[p].peer,
                                          (count - first) * (int64_t)sizeof(int64_t)));
    }
    SPMX_TRY(SPMX_TAKE(scratch, keys, count));
    for (int64_t p = 0, k = 0; p < manifest->count; p++) {
        const char *at = (const char *)inbox->bytes.data + manifest->parcels[p].first;
        for (const char *end = at + manifest->parcels[p].count; at < end;)
            keys[k++] = take(&at);
    }
    return sort(keys, count, scratch, sorted);
}

/* Leaves in `splitters`, for each rank but the first, the least key that it is to get; or nothing if there
 * are no keys. Each rank starts its samples at another place, so that ranks with like keys fill each other's
 * gaps.
 */
static spmx_status choose_splitters(spmx_mesh *mesh, const sorted_keys *mine, spmx_buffer *splitters,
                                    int64_t *size) {
    spmx_peer_bytes inbox = {0};
    spmx_scratch scratch = {0};
    sorted_keys samples = {0};
    int64_t total = mine->count;
    spmx_status status = SPMX_OK;
    SPMX_TRY(spmx_reduce(mesh, &total, 1, SPMX_REDUCE_SUM));
    int64_t stride = total / mesh->size / SAMPLES_PER_RANK + 1;
    for (int64_t place = spmx_share(stride, mesh->rank, mesh->size); place < mine->count; place += stride)
        SPMX_TRY(put(splitters, size, key_at(mine, place)));
    SPMX_TRY_DONE(spmx_gather_to_first(mesh, splitters->data, (size_t)*size, &inbox));
    SPMX_TRY_DONE(sort_inbox(&inbox, NULL, &scratch, &samples));
    *size = 0;
    for (int rank = 1; samples.count && rank < mesh->size; rank++)
        SPMX_TRY_DONE(put(splitters, size, key_at(&samples, spmx_share(samples.count, rank, mesh->size))));
    SPMX_TRY_DONE(spmx_broadcast(mesh, size, sizeof *size, 0));
    SPMX_TRY_DONE(spmx_buffer_grow(splitters, NULL, *size, 1));
    status = spmx_broadcast(mesh, splitters->data, (size_t)*size, 0);
done:
    spmx_peer_bytes_release(&inbox);
    spmx_scratch_release(&scratch);
    return status;
}

static spmx_status post_keys(const sorted_keys *mine, const char *splitters, int64_t splitters_size,
                             spmx_peer_bytes *outbox) {
    const char *end = splitters + splitters_size;
    int64_t size = 0, place = 0, bytes = 0;
    for (int64_t k = 0; k < mine->count; k++)
        bytes += (int64_t)sizeof(int32_t) + mine->keys[k].size;
    SPMX_TRY(spmx_buffer_reserve(&outbox->bytes, NULL, bytes, 1));
    for (int peer = 0; place < mine->count; peer++) {
        bool is_last = splitters == end;
        spmx_string limit = is_last ? (spmx_string){0} : take(&splitters);
        int64_t start = size;
        for (; place < mine->count && (is_last || compare(key_at(mine, place), limit) < 0); place++) {
            if (place + 2 * (int64_t)AHEAD < mine->count) {
                __builtin_prefetch(&mine->keys[mine->order[place + 2 * (int64_t)AHEAD].value]);
                __builtin_prefetch(key_at(mine, place + AHEAD).bytes);
            }
            SPMX_TRY(put(&outbox->bytes, &size, key_at(mine, place)));
        }
        SPMX_TRY(spmx_manifest_append(&outbox->manifest, peer, size - start));
    }
    return SPMX_OK;
}

/* Lists the distinct keys of the inbox, and answers each key in it with its number. */
static spmx_status answer(spmx_mesh *mesh, spmx_numbering *numbering, spmx_scratch *scratch,
                          spmx_peer_bytes *replies) {
    sorted_keys received;
    int64_t *numbers = NULL, before = 0;
    SPMX_TRY(sort_inbox(&numbering->inbox, &replies->manifest, scratch, &received));
    SPMX_TRY(SPMX_RESERVE(&replies->bytes, numbers, received.count));
    SPMX_TRY(spmx_allocate(&numbering->keys, received.count, sizeof *numbering->keys));
    for (int64_t place = 0; place < received.count; place++) {
        spmx_string key = key_at(&received, place);
        if (!place || compare(numbering->keys[numbering->count - 1], key) != 0)
            numbering->keys[numbering->count++] = key;
        numbers[received.order[place].value] = numbering->count - 1;
    }
    SPMX_TRY(spmx_prefix_sum(mesh, numbering->count, &before, &numbering->total));
    for (int64_t k = 0; k < received.count; k++)
        numbers[k] += before;
    return SPMX_OK;
}

spmx_status spmx_number_keys(spmx_mesh *mesh, const spmx_string *keys, int64_t count,
                             spmx_numbering *numbering) {
    spmx_scratch scratch = {0};
    spmx_buffer splitters = {0};
    spmx_peer_bytes outbox = {0}, answers = {0};
    sorted_keys mine;
    int64_t splitters_size = 0, place = 0;
    spmx_status status = SPMX_OK;
    SPMX_TRY_DONE(sort(keys, count, &scratch, &mine));
    SPMX_TRY_DONE(choose_splitters(mesh, &mine, &splitters, &splitters_size));
    SPMX_TRY_DONE(post_keys(&mine, splitters.data, splitters_size, &outbox));
    SPMX_TRY_DONE(spmx_sparse_all_to_all(mesh, &outbox, &numbering->inbox));
    spmx_manifest_clear(&outbox.manifest);
    SPMX_TRY_DONE(answer(mesh, numbering, &scratch, &outbox));
    SPMX_TRY_DONE(spmx_sparse_all_to_all(mesh, &outbox, &answers));
    SPMX_TRY_DONE(spmx_allocate(&numbering->numbers, count, sizeof *numbering->numbers));
    for (int p = 0; p < answers.manifest.count; p++) {
        const spmx_parcel *parcel = &answers.manifest.parcels[p];
        const int64_t *numbers = (const int64_t *)((const char *)answers.bytes.data + parcel->first);
        for (int64_t i = 0; i < parcel->count / (int64_t)sizeof *numbers; i++)
            numbering->numbers[mine.order[place++].value] = numbers[i];
    }
done:
    spmx_peer_bytes_release(&outbox);
    spmx_peer_bytes_release(&answers);
    spmx_buffer_release(&splitters);
    spmx_scratch_release(&scratch);
    return status;
}

void spmx_numbering_release(spmx_numbering *numbering) {
    spmx_free(numbering->numbers);
    spmx_free(numbering->keys);
    spmx_peer_bytes_release(&numbering->inbox);
    *numbering = (spmx_numbering){0};
}
