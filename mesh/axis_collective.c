#include "mesh/axis_collective.h"

#include <string.h>

/* Up to this many ranks, one round of direct messages is as quick as two hops. */
enum { MOST_DIRECT_RANKS = 8 };

typedef enum kind { NONE, ALL_REDUCE, REDUCE_SCATTER, ALL_GATHER } kind;

/* Which collective the change is, and along which axes. */
static kind classify(const spmx_mesh *mesh, const spmx_change *change, spmx_axes *axes) {
    spmx_axes old = spmx_layout_split_axes(&change->from, 0, change->type.rank);
    spmx_axes new = spmx_layout_split_axes(&change->to, 0, change->type.rank);
    spmx_axes reduced = change->from.partial & ~change->to.partial, joined = 0;
    for (int d = 0; d < change->type.rank; d++) {
        const spmx_split *from = &change->from.dim[d], *to = &change->to.dim[d];
        if (spmx_split_refines(mesh, to, from, change->type.shape[d]))
            continue;
        if (reduced || !spmx_split_refines(mesh, from, to, change->type.shape[d]))
            return NONE;
        joined |= spmx_split_axes(from) & ~spmx_split_axes(to);
    }
    *axes = reduced ? reduced : old & ~new;
    if (!reduced)
        return joined & new ? NONE : ALL_GATHER;
    return !(reduced & new) ? ALL_REDUCE : !(reduced & ~new) ? REDUCE_SCATTER : NONE;
}

bool spmx_has_many_small_messages(const spmx_mesh *mesh, const spmx_change *change, spmx_axes axes) {
    int rank = change->type.rank;
    spmx_axes cutting =
        spmx_layout_split_axes(&change->from, 0, rank) | spmx_layout_split_axes(&change->to, 0, rank);
    return spmx_mesh_span(mesh, axes) > MOST_DIRECT_RANKS &&
           spmx_type_dense_bytes(&change->type) / spmx_mesh_span(mesh, cutting) < SPMX_LATENCY_BYTES;
}

/* The fewest levels that a tree of `ranks` can have. */
static int levels_for(int ranks, int radix) {
    int levels = 0;
    for (int64_t reach = 1; reach < ranks; reach *= radix)
        levels++;
    return levels;
}

int spmx_collective_hops(const spmx_mesh *mesh, const spmx_change *change) {
    spmx_axes axes = 0;
    if (classify(mesh, change, &axes) == NONE || !spmx_has_many_small_messages(mesh, change, axes))
        return 0;
    return levels_for(spmx_mesh_span(mesh, axes), SPMX_HOP_RADIX);
}

/* The ranks along the axes are its members, numbered in their order. */
typedef struct group {
    const spmx_mesh *mesh;
    const spmx_change *change;
    kind kind;
    spmx_split along;
    int first_rank, me;
} group;

typedef struct range {
    int first, size;
} range;

static int rank_of(const group *g, int member) {
    return g->first_rank + spmx_split_rank(g->mesh, &g->along, member);
}

static range part_of(range whole, int part, int radix) {
    int first = (int)spmx_share(whole.size, part, radix);
    return (range){whole.first + first, (int)spmx_share(whole.size, part + 1, radix) - first};
}

static range own_part(const group *g, range whole, int radix) {
    range own = {0};
    for (int part = 0; own.first + own.size <= g->me; part++)
        own = part_of(whole, part, radix);
    return own;
}

/* What a member brings to an all-gather, or takes from a reduction. */
static spmx_box piece_of(const group *g, int member) {
    const spmx_change *change = g->change;
    spmx_box old = spmx_layout_box(g->mesh, &change->type, &change->from, rank_of(g, member));
    spmx_box new = spmx_layout_box(g->mesh, &change->type, &change->to, rank_of(g, member));
    return spmx_box_intersect(&old, &new);
}

/* The array of some members is their pieces, one after another. In an all-reduce they all have the same. */
static int64_t elements_of(const group *g, range members) {
    int64_t count = 0;
    for (int i = 0; i < (g->kind == ALL_REDUCE ? 1 : members.size); i++) {
        spmx_box piece = piece_of(g, members.first + i);
        count += spmx_box_count(&piece);
    }
    return count;
}

/* Whether `next` goes on where `box` ends in the first dimension, and is otherwise the same. */
static bool continues(const spmx_box *box, const spmx_box *next) {
    for (int d = 1; d < box->rank; d++)
        if (box->offset[d] != next->offset[d] || box->extent[d] != next->extent[d])
            return false;
    return box->offset[0] + box->extent[0] == next->offset[0];
}

static spmx_status list_pieces(const group *g, range members, struct spmx_boxes *list) {
    for (int i = 0; i < (g->kind == ALL_REDUCE ? 1 : members.size); i++) {
        spmx_box piece = piece_of(g, members.first + i);
        if (!spmx_box_count(&piece))
            continue;
        if (list->count && continues(&list->boxes[list->count - 1], &piece)) {
            list->boxes[list->count - 1].extent[0] += piece.extent[0];
            continue;
        }
        SPMX_TRY(SPMX_GROW(&list->memory, list->boxes, list->count + 1));
        list->boxes[list->count++] = piece;
    }
    return SPMX_OK;
}

/* Going up the tree, a member receives from one member of each sibling part; going down, it sends to that
 * one. Parts differ in size by 1 at most, so the other way it has up to two peers in each. */
static bool is_counterpart(int member, range members, int peer, range peers) {
    return (member - members.first) % peers.size == peer - peers.first;
}

/* Plans what passes between this rank, which is in `own`, and `part`, which may be the same. The part's array
 * has `count` elements, and lies at `first` in that of their parent. */
static spmx_status plan_part(spmx_hop *hop, const group *g, range own, range part, int64_t first,
                             int64_t count) {
    bool down = g->kind == REDUCE_SCATTER;
    for (int peer = part.first; peer < part.first + part.size; peer++) {
        bool mine = is_counterpart(g->me, own, peer, part), theirs = is_counterpart(peer, part, g->me, own);
        if (peer != g->me && (down ? mine : theirs))
            SPMX_TRY(spmx_manifest_add(&hop->schedule.sends, rank_of(g, peer), down ? first : 0,
                                       down ? count : hop->count_before));
        if (!(down ? theirs : mine))
            continue;
        struct spmx_hop_term term = {.own = peer == g->me,
                                     .combines = g->kind != ALL_GATHER && hop->term_count > 0,
                                     .from = peer != g->me ? hop->schedule.receives.end
                                             : down        ? first
                                                           : 0,
                                     .to = down ? 0 : first,
                                     .count = down ? hop->count_after : count};
        SPMX_ASSERT(hop->term_count < 2 * SPMX_HOP_RADIX);
        hop->terms[hop->term_count++] = term;
        if (!term.own)
            SPMX_TRY(spmx_manifest_append(&hop->schedule.receives, rank_of(g, peer), term.count));
    }
    return SPMX_OK;
}

spmx_status spmx_hop_plan(spmx_hop *hop, const spmx_mesh *mesh, const spmx_change *change, int index) {
    spmx_axes axes = 0;
    group g = {.mesh = mesh, .change = change, .kind = classify(mesh, change, &axes)};
    SPMX_TRY(spmx_split_refine(mesh, &g.along, axes, NULL));
    g.first_rank = spmx_mesh_project(mesh, mesh->rank, ~axes);
    g.me = spmx_split_part(mesh, &g.along, mesh->rank);
    range parent = {0, spmx_mesh_span(mesh, axes)};
    bool down = g.kind == REDUCE_SCATTER;
    int hops = levels_for(parent.size, SPMX_HOP_RADIX), radix = 2;
    while (levels_for(parent.size, radix) > hops)
        radix++;
    for (int depth = down ? index : hops - 1 - index; depth > 0; depth--)
        parent = own_part(&g, parent, radix);
    range own = own_part(&g, parent, radix), before = down ? parent : own, after = down ? own : parent;
    hop->count_before = elements_of(&g, before);
    hop->count_after = elements_of(&g, after);
    hop->reduction = change->from.reduction;
    for (int64_t p = 0, first = 0; p < radix; p++) {
        range part = part_of(parent, (int)p, radix);
        int64_t count = part.size ? elements_of(&g, part) : 0;
        SPMX_TRY(plan_part(hop, &g, own, part, first, count));
        first += g.kind == ALL_REDUCE ? 0 : count;
    }
    if (index == 0)
        SPMX_TRY(list_pieces(&g, before, &hop->packed));
    return index == hops - 1 ? list_pieces(&g, after, &hop->unpacked) : SPMX_OK;
}

void spmx_hop_pack(const spmx_hop *first, const spmx_block *from, void *array) {
    spmx_box block = spmx_block_box(from);
    char *at = array;
    for (int i = 0; i < first->packed.count; i++) {
        const spmx_box *box = &first->packed.boxes[i];
        spmx_box_copy(from->dtype, box, at, box, from->values, &block);
        at += (size_t)spmx_box_count(box) * spmx_dtype_size(from->dtype);
    }
}

void spmx_hop_merge(const spmx_hop *hop, spmx_dtype dtype, const void *before, const void *received,
                    void *after) {
    size_t size = spmx_dtype_size(dtype);
    for (const struct spmx_hop_term *term = hop->terms; term < hop->terms + hop->term_count; term++) {
        if (!term->count)
            continue;
        const char *from = (const char *)(term->own ? before : received) + (size_t)term->from * size;
        char *to = (char *)after + (size_t)term->to * size;
        if (term->combines)
            spmx_combine(dtype, hop->reduction, to, from, term->count);
        else
            memcpy(to, from, (size_t)term->count * size);
    }
}

void spmx_hop_unpack(const spmx_hop *last, const void *array, spmx_block *to) {
    spmx_box block = spmx_block_box(to);
    const char *at = array;
    for (int i = 0; i < last->unpacked.count; i++) {
        const spmx_box *box = &last->unpacked.boxes[i];
        spmx_box_copy(to->dtype, box, to->values, &block, at, box);
        at += (size_t)spmx_box_count(box) * spmx_dtype_size(to->dtype);
    }
}

void spmx_hop_release(spmx_hop *hop) {
    spmx_schedule_release(&hop->schedule);
    spmx_buffer_release(&hop->packed.memory);
    spmx_buffer_release(&hop->unpacked.memory);
}
