#include "mesh/move.h"

struct spmx_move_part {
    spmx_box box;
    int64_t first; /* in the buffer; KEPT for the part that stays on this rank */
    bool combines; /* with the parts before it, rather than being copied */
};

enum { KEPT = -1 };

bool spmx_change_is_local(const spmx_mesh *mesh, const spmx_change *change) {
    for (int d = 0; d < change->type.rank; d++)
        if (!spmx_split_refines(mesh, &change->to.dim[d], &change->from.dim[d], change->type.shape[d]))
            return false;
    return change->from.partial == change->to.partial;
}

/* Whether `other` cuts the blocks of `layout` along the first dimension only. */
static bool cuts_into_runs(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                           const spmx_layout *other) {
    for (int d = 1; d < type->rank; d++)
        if (!spmx_split_refines(mesh, &layout->dim[d], &other->dim[d], type->shape[d]))
            return false;
    return true;
}

bool spmx_change_sends_in_place(const spmx_mesh *mesh, const spmx_change *change) {
    return cuts_into_runs(mesh, &change->type, &change->from, &change->to);
}

bool spmx_change_receives_in_place(const spmx_mesh *mesh, const spmx_change *change) {
    return change->from.partial == change->to.partial &&
           cuts_into_runs(mesh, &change->type, &change->to, &change->from);
}

/* The share of a dimension that a rank holds under both splits, on average. */
static double share_kept(const spmx_mesh *mesh, const spmx_split *a, const spmx_split *b, int64_t size) {
    spmx_split common = {0};
    while (common.count < a->count && common.count < b->count &&
           a->axes[common.count] == b->axes[common.count]) {
        common.axes[common.count] = a->axes[common.count];
        common.count++;
    }
    int parts = spmx_split_parts(mesh, &common);
    int each_a = spmx_split_parts(mesh, a) / parts, each_b = spmx_split_parts(mesh, b) / parts;
    double aligned = 1;
    if ((a->bounds || b->bounds) && size > 0) {
        int64_t overlap = 0;
        for (int part = 0; part < parts; part++) {
            int64_t first = spmx_max(spmx_split_bound(mesh, a, size, part * each_a),
                                     spmx_split_bound(mesh, b, size, part * each_b));
            int64_t end = spmx_min(spmx_split_bound(mesh, a, size, (part + 1) * each_a),
                                   spmx_split_bound(mesh, b, size, (part + 1) * each_b));
            overlap += spmx_max(end - first, 0);
        }
        aligned = (double)overlap / (double)size;
    }
    return aligned / parts / each_a / each_b;
}

double spmx_change_traffic(const spmx_mesh *mesh, const spmx_change *change) {
    if (spmx_change_is_local(mesh, change))
        return 0;
    double needed = spmx_mesh_span(mesh, change->from.partial & ~change->to.partial), kept = 1;
    for (int d = 0; d < change->type.rank; d++) {
        needed /= spmx_split_parts(mesh, &change->to.dim[d]);
        kept *= share_kept(mesh, &change->from.dim[d], &change->to.dim[d], change->type.shape[d]);
    }
    return mesh->size * (needed > kept ? needed - kept : needed / 2);
}

/* Enters a part in a manifest: where it lies in the block if that is the buffer, else after the others. */
static spmx_status enter(spmx_manifest *manifest, int peer, struct spmx_move_part *part,
                         const spmx_box *block) {
    part->first = block ? spmx_box_index(block, part->box.offset) : manifest->end;
    return spmx_manifest_add(manifest, peer, part->first, spmx_box_count(&part->box));
}

spmx_status spmx_move_plan(spmx_move *move, const spmx_mesh *mesh, const spmx_change *change) {
    const spmx_type *type = &change->type;
    spmx_axes summed = change->from.partial & ~change->to.partial;
    /* A rank deals only with the replica that shares its place on the axes along which the old blocks repeat.
     */
    spmx_axes pinned = ~(spmx_layout_split_axes(&change->from, 0, type->rank) | summed);
    spmx_box old = spmx_layout_box(mesh, type, &change->from, mesh->rank);
    spmx_box new = spmx_layout_box(mesh, type, &change->to, mesh->rank);
    bool sent_in_place = spmx_change_sends_in_place(mesh, change);
    move->reduction = change->from.reduction;
    move->received_in_place = spmx_change_receives_in_place(mesh, change);
    for (int peer = 0, place = spmx_mesh_project(mesh, mesh->rank, pinned); peer < mesh->size; peer++) {
        if (spmx_mesh_project(mesh, peer, pinned) != place)
            continue;
        spmx_box has = spmx_layout_box(mesh, type, &change->from, peer);
        spmx_box wants = spmx_layout_box(mesh, type, &change->to, peer);
        struct spmx_move_part out = {.box = spmx_box_intersect(&old, &wants)};
        struct spmx_move_part in = {spmx_box_intersect(&has, &new), KEPT,
                                    spmx_mesh_project(mesh, peer, summed)};
        if (peer != mesh->rank && spmx_box_count(&out.box)) {
            SPMX_TRY(enter(&move->schedule.sends, peer, &out, sent_in_place ? &old : NULL));
            SPMX_TRY(SPMX_GROW(&move->sent_memory, move->sent, move->sent_count + 1));
            move->sent[move->sent_count++] = out;
        }
        if (!spmx_box_count(&in.box))
            continue;
        if (peer != mesh->rank)
            SPMX_TRY(enter(&move->schedule.receives, peer, &in, move->received_in_place ? &new : NULL));
        SPMX_TRY(SPMX_GROW(&move->received_memory, move->received, move->received_count + 1));
        move->received[move->received_count++] = in;
    }
    return SPMX_OK;
}

void spmx_move_pack(const spmx_move *move, const spmx_block *from, void *send_buffer) {
    spmx_box box = spmx_block_box(from);
    for (int i = 0; i < move->sent_count; i++) {
        const struct spmx_move_part *part = &move->sent[i];
        char *to = (char *)send_buffer + (size_t)part->first * spmx_dtype_size(from->dtype);
        spmx_box_copy(from->dtype, &part->box, to, &part->box, from->values, &box);
    }
}

void spmx_move_unpack(const spmx_move *move, const spmx_block *from, const void *receive_buffer,
                      spmx_block *to) {
    spmx_box old = spmx_block_box(from), new = spmx_block_box(to);
    for (int i = 0; i < move->received_count; i++) {
        const struct spmx_move_part *part = &move->received[i];
        bool kept = part->first == KEPT;
        if (!kept && move->received_in_place)
            continue;
        const char *values =
            kept ? from->values
                 : (const char *)receive_buffer + (size_t)part->first * spmx_dtype_size(to->dtype);
        const spmx_box *box = kept ? &old : &part->box;
        if (part->combines)
            spmx_box_combine(to->dtype, move->reduction, &part->box, to->values, &new, values, box);
        else
            spmx_box_copy(to->dtype, &part->box, to->values, &new, values, box);
    }
}

void spmx_move_release(spmx_move *move) {
    spmx_schedule_release(&move->schedule);
    spmx_buffer_release(&move->sent_memory);
    spmx_buffer_release(&move->received_memory);
}
