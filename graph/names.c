#include "graph/names.h"

#include "core/memory.h"

#include <string.h>
#include <xxhash.h>

struct spmx_name_slot {
    const char *name;
    int index;
};

static struct spmx_name_slot *slot_of(const spmx_names *names, const char *name) {
    for (uint64_t place = XXH3_64bits(name, strlen(name));; place++) {
        struct spmx_name_slot *slot = &names->slots[place & (uint64_t)(names->capacity - 1)];
        if (!slot->name || strcmp(slot->name, name) == 0)
            return slot;
    }
}

int spmx_names_find(const spmx_names *names, const char *name) {
    if (!name || !names->count)
        return -1;
    const struct spmx_name_slot *slot = slot_of(names, name);
    return slot->name ? slot->index : -1;
}

spmx_status spmx_names_reserve(spmx_names *names, int more) {
    int64_t needed = 2 * (names->count + more);
    if (needed <= names->capacity)
        return SPMX_OK;
    spmx_names larger = {.count = names->count, .capacity = 16};
    while (larger.capacity < needed)
        larger.capacity *= 2;
    SPMX_TRY(SPMX_NEW(larger.slots, larger.capacity));
    for (int64_t i = 0; i < names->capacity; i++)
        if (names->slots[i].name)
            *slot_of(&larger, names->slots[i].name) = names->slots[i];
    spmx_free(names->slots);
    *names = larger;
    return SPMX_OK;
}

bool spmx_names_add(spmx_names *names, const char *name, int index) {
    struct spmx_name_slot *slot = slot_of(names, name);
    if (slot->name)
        return false;
    *slot = (struct spmx_name_slot){name, index};
    names->count++;
    return true;
}

void spmx_names_release(spmx_names *names) {
    spmx_free(names->slots);
    *names = (spmx_names){0};
}

spmx_status spmx_find_repeat(const char *const *list, int count, const char **repeat) {
    spmx_names seen = {0};
    *repeat = NULL;
    SPMX_TRY(spmx_names_reserve(&seen, count));
    for (int i = 0; i < count && !*repeat; i++)
        if (!spmx_names_add(&seen, list[i], i))
            *repeat = list[i];
    spmx_names_release(&seen);
    return SPMX_OK;
}
