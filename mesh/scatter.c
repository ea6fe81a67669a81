#include "mesh/scatter.h"

#include <string.h>

enum { BATCH = 512 };

/* A record is the coordinates, in 4 bytes each if the shape allows, then the value; a string is its size and
 * then its bytes. */
typedef struct record_form {
    int rank;
    bool strings;
    size_t coord_size, value_size, fixed_size;
} record_form;

static record_form form_of(const spmx_type *type) {
    record_form form = {
        .rank = type->rank, .strings = type->dtype == SPMX_STR, .coord_size = sizeof(uint32_t)};
    for (int d = 0; d < type->rank; d++)
        if (type->shape[d] > UINT32_MAX)
            form.coord_size = sizeof(int64_t);
    form.value_size = form.strings ? sizeof(int64_t) : spmx_dtype_size(type->dtype);
    form.fixed_size = form.coord_size * (size_t)type->rank + form.value_size;
    return form;
}

static int64_t record_size(const record_form *form, const spmx_entries *entries, int64_t e) {
    return (int64_t)form->fixed_size + (form->strings ? ((const spmx_string *)entries->values)[e].size : 0);
}

static inline void write_record(const record_form *form, const spmx_entries *entries, int64_t e, char *at) {
    for (int d = 0; d < form->rank; d++, at += form->coord_size) {
        int64_t coord = entries->coords[e * form->rank + d];
        if (form->coord_size == sizeof coord)
            memcpy(at, &coord, sizeof coord);
        else
            memcpy(at, &(uint32_t){(uint32_t)coord}, sizeof(uint32_t));
    }
    if (!form->strings) {
        spmx_copy_element(at, 0, entries->values, e, form->value_size);
        return;
    }
    spmx_string string = ((const spmx_string *)entries->values)[e];
    memcpy(at, &string.size, sizeof string.size);
    if (string.size)
        memcpy(at + sizeof string.size, string.bytes, (size_t)string.size);
}

static int64_t string_size(const record_form *form, const char *record) {
    int64_t size = 0;
    if (form->strings)
        memcpy(&size, record + form->fixed_size - sizeof size, sizeof size);
    return size;
}

static const char *read_record(const record_form *form, const char *record, spmx_entries *entries,
                               int64_t e) {
    const char *at = record;
    for (int d = 0; d < form->rank; d++, at += form->coord_size) {
        int64_t *coord = &entries->coords[e * form->rank + d];
        uint32_t narrow = 0;
        memcpy(&narrow, at, sizeof narrow);
        *coord = narrow;
        if (form->coord_size == sizeof *coord)
            memcpy(coord, at, sizeof *coord);
    }
    int64_t size = string_size(form, record);
    if (form->strings)
        ((spmx_string *)entries->values)[e] = (spmx_string){record + form->fixed_size, size};
    else
        spmx_copy_element(entries->values, e, at, 0, form->value_size);
    return record + form->fixed_size + size;
}

/* The lowest owners of the entries, each with a slot. With at least as many entries as ranks, every rank has
 * the slot of its own number, and tables find it. With fewer, only owners have one, so that nothing is as
 * long as the mesh. */
typedef struct slots {
    int count;
    spmx_locator locator;
    int *owners, *of_entry; /* by slot, and by entry; both NULL if every rank has a slot */
} slots;

static spmx_status make_slots(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                              const spmx_entries *entries, spmx_scratch *scratch, slots *made) {
    spmx_pair *by_owner = NULL;
    *made = (slots){.count = entries->count < mesh->size ? 0 : mesh->size};
    if (made->count)
        return spmx_locator_init(&made->locator, mesh, type->rank, type->shape, layout, scratch);
    SPMX_TRY(SPMX_TAKE(scratch, by_owner, entries->count));
    SPMX_TRY(SPMX_TAKE(scratch, made->owners, entries->count));
    SPMX_TRY(SPMX_TAKE(scratch, made->of_entry, entries->count));
    for (int64_t e = 0; e < entries->count; e++)
        by_owner[e] =
            (spmx_pair){(uint64_t)spmx_layout_owner(mesh, type, layout, entries->coords + e * type->rank), e};
    SPMX_TRY(spmx_sort_pairs(by_owner, entries->count, scratch));
    for (int64_t i = 0; i < entries->count; i++) {
        if (i == 0 || by_owner[i].key != by_owner[i - 1].key)
            made->owners[made->count++] = (int)by_owner[i].key;
        made->of_entry[by_owner[i].value] = made->count - 1;
    }
    return SPMX_OK;
}

/* Turns the bytes of each slot into where they start, or into -1 if this rank does not send them. Replicas
 * get the same bytes, which are packed once. */
static spmx_status address(const spmx_mesh *mesh, spmx_axes cutting, spmx_axes alike, bool to_self,
                           const slots *all, int64_t *starts, spmx_manifest *manifest) {
    spmx_split replicas = {0};
    SPMX_TRY(spmx_split_refine(mesh, &replicas, ~(cutting | alike), NULL));
    int shared = spmx_mesh_project(mesh, mesh->rank, alike & cutting);
    int place = spmx_mesh_project(mesh, mesh->rank, alike & ~cutting);
    spmx_manifest_clear(manifest);
    for (int slot = 0; slot < all->count; slot++) {
        int owner = all->owners ? all->owners[slot] : slot;
        int64_t bytes = starts[slot];
        bool sent =
            bytes && (to_self || owner != mesh->rank) && spmx_mesh_project(mesh, owner, alike) == shared;
        starts[slot] = sent ? manifest->end : -1;
        for (int r = 0; sent && r < spmx_split_parts(mesh, &replicas); r++)
            SPMX_TRY(spmx_manifest_add(manifest, owner + place + spmx_split_rank(mesh, &replicas, r),
                                       starts[slot], bytes));
    }
    spmx_manifest_sort(manifest);
    return SPMX_OK;
}

static void find_slots(const slots *all, const spmx_entries *entries, int64_t first, int count,
                       int *restrict found) {
    if (all->of_entry) {
        memcpy(found, all->of_entry + first, (size_t)count * sizeof *found);
        return;
    }
    memset(found, 0, (size_t)count * sizeof *found);
    for (int d = 0; d < entries->rank; d++) {
        struct spmx_cut cut = all->locator.dim[d];
        const int64_t *coords = entries->coords + first * entries->rank + d;
        for (int i = 0; cut.parts > 1 && i < count; i++)
            found[i] += cut.ranks[spmx_cut_find(&cut, coords[(int64_t)i * entries->rank])];
    }
}

/* Packs the batch from `first`. A branch on whether an entry is sent would often be mispredicted. */
static inline void write_batch(record_form form, spmx_entries entries, int64_t first, int count,
                               const int *slot, int64_t *next, char *bytes) {
    int picked[BATCH], going = 0;
    for (int i = 0; i < count; i++) {
        picked[going] = i;
        going += next[slot[i]] >= 0;
    }
    for (int k = 0; k < going; k++) {
        int64_t e = first + picked[k], start = next[slot[picked[k]]];
        next[slot[picked[k]]] = start + record_size(&form, &entries, e);
        write_record(&form, &entries, e, bytes + start);
    }
}

static spmx_status post(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                        spmx_axes alike, bool to_self, const spmx_entries *entries, spmx_peer_bytes *outbox,
                        spmx_scratch *scratch) {
    record_form form = form_of(type);
    slots all;
    int64_t *next = NULL; /* by slot: first its bytes, then where its next record goes */
    int slot[BATCH];
    char *bytes = NULL;
    SPMX_TRY(make_slots(mesh, type, layout, entries, scratch, &all));
    SPMX_TRY(SPMX_TAKE(scratch, next, all.count));
    memset(next, 0, (size_t)all.count * sizeof *next);
    for (int64_t first = 0; first < entries->count; first += BATCH) {
        int count = (int)spmx_min(BATCH, entries->count - first);
        find_slots(&all, entries, first, count, slot);
        for (int i = 0; i < count; i++)
            next[slot[i]] += record_size(&form, entries, first + i);
    }
    SPMX_TRY(address(mesh, spmx_layout_split_axes(layout, 0, type->rank), alike, to_self, &all, next,
                     &outbox->manifest));
    SPMX_TRY(SPMX_RESERVE(&outbox->bytes, bytes, outbox->manifest.end));
    for (int64_t first = 0; first < entries->count && outbox->manifest.count; first += BATCH) {
        int count = (int)spmx_min(BATCH, entries->count - first);
        find_slots(&all, entries, first, count, slot);
        write_batch(form, *entries, first, count, slot, next, bytes);
    }
    return SPMX_OK;
}

spmx_status spmx_entries_post(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                              spmx_axes alike, const spmx_entries *entries, spmx_peer_bytes *outbox,
                              spmx_scratch *scratch) {
    return post(mesh, type, layout, alike, true, entries, outbox, scratch);
}

spmx_status spmx_entries_post_away(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                                   const spmx_entries *entries, spmx_peer_bytes *outbox,
                                   spmx_scratch *scratch) {
    return post(mesh, type, layout, 0, false, entries, outbox, scratch);
}

static int64_t count_records(const record_form *form, const char *at, int64_t bytes) {
    if (!form->strings)
        return bytes / (int64_t)form->fixed_size;
    int64_t count = 0;
    for (const char *end = at + bytes; at < end; at += (int64_t)form->fixed_size + string_size(form, at))
        count++;
    return count;
}

spmx_status spmx_entries_collect(const spmx_type *type, const spmx_peer_bytes *inbox, spmx_scratch *scratch,
                                 spmx_entries *entries) {
    record_form form = form_of(type);
    const spmx_parcel *parcels = inbox->manifest.parcels;
    const char *bytes = inbox->bytes.data;
    *entries = (spmx_entries){.dtype = type->dtype, .rank = type->rank};
    for (int p = 0; p < inbox->manifest.count; p++)
        entries->count += count_records(&form, bytes + parcels[p].first, parcels[p].count);
    SPMX_TRY(SPMX_TAKE(scratch, entries->coords, entries->count * type->rank));
    SPMX_TRY(spmx_scratch_take(scratch, &entries->values, entries->count, spmx_dtype_size(type->dtype)));
    int64_t e = 0;
    for (int p = 0; p < inbox->manifest.count; p++)
        for (const char *at = bytes + parcels[p].first; at < bytes + parcels[p].first + parcels[p].count;)
            at = read_record(&form, at, entries, e++);
    return SPMX_OK;
}

spmx_status spmx_entries_places(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                                const spmx_entries *entries, int64_t *places, spmx_scratch *scratch) {
    slots all;
    int *slot = NULL;
    int64_t *next = NULL;
    SPMX_TRY(make_slots(mesh, type, layout, entries, scratch, &all));
    SPMX_TRY(SPMX_TAKE(scratch, slot, entries->count));
    SPMX_TRY(SPMX_TAKE(scratch, next, all.count + 1));
    memset(next, 0, (size_t)(all.count + 1) * sizeof *next);
    for (int64_t first = 0; first < entries->count; first += BATCH)
        find_slots(&all, entries, first, (int)spmx_min(BATCH, entries->count - first), slot + first);
    for (int64_t e = 0; e < entries->count; e++)
        next[slot[e] + 1]++;
    for (int s = 0; s < all.count; s++)
        next[s + 1] += next[s];
    for (int64_t e = 0; e < entries->count; e++)
        places[e] = next[slot[e]]++;
    return SPMX_OK;
}

spmx_status spmx_entries_manifest(const spmx_type *type, const spmx_peer_bytes *box,
                                  spmx_manifest *manifest) {
    record_form form = form_of(type);
    spmx_manifest_clear(manifest);
    for (int p = 0; p < box->manifest.count; p++) {
        const spmx_parcel *parcel = &box->manifest.parcels[p];
        int64_t count = count_records(&form, (const char *)box->bytes.data + parcel->first, parcel->count);
        SPMX_TRY(spmx_manifest_append(manifest, parcel->peer, count));
    }
    return SPMX_OK;
}

spmx_status spmx_block_post(const spmx_mesh *mesh, const spmx_change *change, const spmx_block *block,
                            spmx_peer_bytes *outbox, spmx_scratch *scratch) {
    spmx_entries entries;
    SPMX_ASSERT(change->from.reduction == SPMX_REDUCE_SUM); /* only dense numbers take another */
    SPMX_TRY(spmx_block_entries(block, scratch, &entries));
    spmx_axes alike = ~spmx_layout_axes(&change->from) | change->to.partial;
    return spmx_entries_post(mesh, &change->type, &change->to, alike, &entries, outbox, scratch);
}

spmx_status spmx_block_collect(const spmx_type *type, const spmx_peer_bytes *inbox, spmx_block *block,
                               spmx_scratch *scratch) {
    spmx_entries entries;
    SPMX_TRY(spmx_entries_collect(type, inbox, scratch, &entries));
    SPMX_TRY(spmx_block_from_entries(block, &entries, SPMX_REPEATS_ADD, scratch));
    return spmx_block_own_text(block);
}
