#include "mesh/layout.h"

#include <string.h>
#include <xxhash.h>

enum { SMALL_BYTES = 1 << 20 };

spmx_axes spmx_split_axes(const spmx_split *split) {
    spmx_axes axes = 0;
    for (int i = 0; i < split->count; i++)
        axes |= (spmx_axes)1 << split->axes[i];
    return axes;
}

int spmx_split_parts(const spmx_mesh *mesh, const spmx_split *split) {
    int parts = 1;
    for (int i = 0; i < split->count; i++)
        parts *= mesh->axes[split->axes[i]].size;
    return parts;
}

int spmx_split_part(const spmx_mesh *mesh, const spmx_split *split, int rank) {
    int part = 0;
    for (int i = 0; i < split->count; i++) {
        const spmx_axis *axis = &mesh->axes[split->axes[i]];
        part = part * axis->size + rank / axis->stride % axis->size;
    }
    return part;
}

int spmx_split_rank(const spmx_mesh *mesh, const spmx_split *split, int part) {
    int rank = 0;
    for (int i = split->count - 1; i >= 0; i--) {
        const spmx_axis *axis = &mesh->axes[split->axes[i]];
        rank += part % axis->size * axis->stride;
        part /= axis->size;
    }
    return rank;
}

int64_t spmx_split_bound(const spmx_mesh *mesh, const spmx_split *split, int64_t size, int part) {
    return split->bounds ? split->bounds[part] : spmx_share(size, part, spmx_split_parts(mesh, split));
}

bool spmx_split_refines(const spmx_mesh *mesh, const spmx_split *fine, const spmx_split *coarse,
                        int64_t size) {
    if (coarse->count > fine->count || memcmp(coarse->axes, fine->axes, coarse->count) != 0)
        return false;
    if (!coarse->bounds && !fine->bounds)
        return true;
    int parts = spmx_split_parts(mesh, coarse), each = spmx_split_parts(mesh, fine) / parts;
    for (int part = 1; part < parts; part++)
        if (spmx_split_bound(mesh, coarse, size, part) != spmx_split_bound(mesh, fine, size, part * each))
            return false;
    return true;
}

bool spmx_split_equal(const spmx_mesh *mesh, const spmx_split *a, const spmx_split *b, int64_t size) {
    return a->count == b->count && spmx_split_refines(mesh, a, b, size);
}

spmx_status spmx_split_refine(const spmx_mesh *mesh, spmx_split *split, spmx_axes more, spmx_pool *pool) {
    int parts = spmx_split_parts(mesh, split), each = spmx_mesh_span(mesh, more);
    const int64_t *old = split->bounds;
    if (old && each > 1) {
        int64_t *bounds = NULL;
        SPMX_TRY(SPMX_POOL_NEW(pool, bounds, parts * each + 1));
        for (int part = 0; part < parts; part++)
            for (int i = 0; i <= each; i++)
                bounds[part * each + i] = old[part] + spmx_share(old[part + 1] - old[part], i, each);
        split->bounds = bounds;
    }
    for (int a = 0; a < mesh->axis_count; a++)
        if (more >> a & 1 && mesh->axes[a].size > 1)
            split->axes[split->count++] = (uint8_t)a;
    return SPMX_OK;
}

spmx_status spmx_split_coarsen(const spmx_mesh *mesh, spmx_split *split, spmx_axes gone, spmx_pool *pool) {
    spmx_split left = {0};
    for (int i = 0; i < split->count; i++)
        if (!(gone >> split->axes[i] & 1))
            left.axes[left.count++] = split->axes[i];
    if (left.count == split->count)
        return SPMX_OK;
    if (split->bounds && left.count && memcmp(left.axes, split->axes, left.count) == 0) {
        int parts = spmx_split_parts(mesh, &left), each = spmx_split_parts(mesh, split) / parts;
        int64_t *bounds = NULL;
        SPMX_TRY(SPMX_POOL_NEW(pool, bounds, parts + 1));
        for (int64_t part = 0; part <= parts; part++)
            bounds[part] = split->bounds[part * each];
        left.bounds = bounds;
    }
    *split = left;
    return SPMX_OK;
}

spmx_axes spmx_layout_split_axes(const spmx_layout *layout, int first, int end) {
    spmx_axes axes = 0;
    for (int d = first; d < end; d++)
        axes |= spmx_split_axes(&layout->dim[d]);
    return axes;
}

spmx_axes spmx_layout_axes(const spmx_layout *layout) {
    return spmx_layout_split_axes(layout, 0, SPMX_MAX_RANK) | layout->partial;
}

spmx_box spmx_layout_box(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout, int rank) {
    spmx_box box = spmx_whole_box(type);
    for (int d = 0; d < type->rank; d++) {
        const spmx_split *split = &layout->dim[d];
        if (!split->count)
            continue;
        int part = spmx_split_part(mesh, split, rank);
        box.offset[d] = spmx_split_bound(mesh, split, type->shape[d], part);
        box.extent[d] = spmx_split_bound(mesh, split, type->shape[d], part + 1) - box.offset[d];
    }
    return box;
}

int spmx_layout_owner(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                      const int64_t *coords) {
    int rank = 0;
    for (int d = 0; d < type->rank; d++) {
        int part = 0;
        for (int end = spmx_split_parts(mesh, &layout->dim[d]); end - part > 1;) {
            int middle = part + (end - part) / 2;
            if (spmx_split_bound(mesh, &layout->dim[d], type->shape[d], middle) <= coords[d])
                part = middle;
            else
                end = middle;
        }
        rank += spmx_split_rank(mesh, &layout->dim[d], part);
    }
    return rank;
}

bool spmx_layout_equal(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *a,
                       const spmx_layout *b) {
    for (int d = 0; d < type->rank; d++)
        if (!spmx_split_equal(mesh, &a->dim[d], &b->dim[d], type->shape[d]))
            return false;
    return a->partial == b->partial && a->reduction == b->reduction;
}

uint64_t spmx_layout_hash(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout) {
    int64_t kind[] = {type->dtype, type->sparse, (int64_t)layout->partial, layout->reduction};
    uint64_t hash = XXH3_64bits(kind, sizeof kind);
    for (int d = 0; d < type->rank; d++) {
        const spmx_split *split = &layout->dim[d];
        hash = XXH3_64bits_withSeed(&type->shape[d], sizeof(int64_t), hash);
        hash = XXH3_64bits_withSeed(split->axes, split->count, hash);
        if (split->bounds)
            hash = XXH3_64bits_withSeed(split->bounds,
                                        (size_t)spmx_split_parts(mesh, split) * sizeof(int64_t), hash);
    }
    return hash;
}

spmx_layout spmx_layout_reduced(const spmx_layout *layout) {
    spmx_layout reduced = *layout;
    reduced.partial = 0;
    reduced.reduction = SPMX_REDUCE_SUM;
    return reduced;
}

bool spmx_layout_is_first_replica(const spmx_mesh *mesh, const spmx_layout *layout) {
    return spmx_mesh_project(mesh, mesh->rank, ~spmx_layout_axes(layout)) == 0;
}

spmx_status spmx_layout_keep(const spmx_mesh *mesh, spmx_layout *layout, spmx_pool *pool) {
    for (spmx_split *split = layout->dim; split < layout->dim + SPMX_MAX_RANK; split++) {
        if (!split->bounds)
            continue;
        int count = spmx_split_parts(mesh, split) + 1;
        int64_t *bounds = NULL;
        SPMX_TRY(SPMX_POOL_NEW(pool, bounds, count));
        split->bounds = memcpy(bounds, split->bounds, (size_t)count * sizeof *bounds);
    }
    return SPMX_OK;
}

spmx_layout spmx_layout_along(const spmx_mesh *mesh, int d) {
    spmx_layout layout = {0};
    for (int a = 0; a < mesh->axis_count; a++)
        if (mesh->axes[a].size > 1)
            layout.dim[d].axes[layout.dim[d].count++] = (uint8_t)a;
    return layout;
}

spmx_layout spmx_layout_spread(const spmx_mesh *mesh, const spmx_type *type) {
    int chosen = 0;
    for (int d = 1; d < type->rank && type->shape[chosen] < mesh->size; d++)
        chosen = type->shape[d] > type->shape[chosen] ? d : chosen;
    return type->rank ? spmx_layout_along(mesh, chosen) : (spmx_layout){0};
}

bool spmx_is_small(const spmx_type *type) {
    return !type->sparse && spmx_type_dense_bytes(type) <= SMALL_BYTES;
}

spmx_layout spmx_default_layout(const spmx_mesh *mesh, const spmx_type *type) {
    return spmx_is_small(type) ? (spmx_layout){0} : spmx_layout_spread(mesh, type);
}

static spmx_status add_axis(const spmx_mesh *mesh, const char *name, size_t length, spmx_axes *used,
                            spmx_split *split) {
    for (int a = 0; a < mesh->axis_count; a++) {
        if (strlen(mesh->axes[a].name) != length || memcmp(mesh->axes[a].name, name, length) != 0)
            continue;
        if (*used >> a & 1)
            return spmx_fail(SPMX_INVALID, "axis %s is used twice", mesh->axes[a].name);
        *used |= (spmx_axes)1 << a;
        if (mesh->axes[a].size > 1)
            split->axes[split->count++] = (uint8_t)a;
        return SPMX_OK;
    }
    return spmx_fail(SPMX_INVALID, "the mesh %s has no axis '%.*s'", spmx_mesh_text(mesh).text, (int)length,
                     name);
}

static spmx_status parse_entries(const spmx_mesh *mesh, const char *text, int rank, spmx_layout *layout) {
    int entries = text[strspn(text, " ")] != '\0';
    for (const char *c = text; *c; c++)
        entries += *c == ',';
    if (entries != rank)
        return spmx_fail(SPMX_INVALID, "it has %d %s, but the tensor has rank %d", entries,
                         entries == 1 ? "entry" : "entries", rank);
    spmx_axes used = 0;
    char before = ',';
    for (int d = 0; d < rank; d += before != '.') {
        const char *name = text + strspn(text, " ");
        size_t length = strcspn(name, ",.");
        text = name + length;
        while (length && name[length - 1] == ' ')
            length--;
        if (length != 1 || *name != '_' || before == '.' || *text == '.')
            SPMX_TRY(add_axis(mesh, name, length, &used, &layout->dim[d]));
        before = *text++;
    }
    return SPMX_OK;
}

spmx_status spmx_layout_parse(const spmx_mesh *mesh, const char *text, int rank, spmx_layout *layout) {
    *layout = (spmx_layout){0};
    return spmx_fail_at(parse_entries(mesh, text, rank, layout), "layout [%s]", text);
}

spmx_label spmx_layout_text(const spmx_mesh *mesh, const spmx_layout *layout, int rank) {
    spmx_label label = {""};
    for (int d = 0; d < rank; d++) {
        const spmx_split *split = &layout->dim[d];
        spmx_label_add(&label, "%s%s", d ? "," : "", split->count ? "" : "_");
        for (int i = 0; i < split->count; i++)
            spmx_label_add(&label, "%s%s", i ? "." : "", mesh->axes[split->axes[i]].name);
    }
    return label;
}

spmx_status spmx_locator_init(spmx_locator *locator, const spmx_mesh *mesh, int rank, const int64_t *shape,
                              const spmx_layout *layout, spmx_scratch *scratch) {
    locator->rank = rank;
    for (int d = 0; d < rank; d++) {
        struct spmx_cut *cut = &locator->dim[d];
        cut->parts = spmx_split_parts(mesh, &layout->dim[d]);
        SPMX_TRY(SPMX_TAKE(scratch, cut->bounds, cut->parts + 1));
        SPMX_TRY(SPMX_TAKE(scratch, cut->ranks, cut->parts));
        for (int part = 0; part < cut->parts; part++) {
            cut->bounds[part] = spmx_split_bound(mesh, &layout->dim[d], shape[d], part);
            cut->ranks[part] = spmx_split_rank(mesh, &layout->dim[d], part);
        }
        cut->bounds[cut->parts] = shape[d];
    }
    return SPMX_OK;
}
