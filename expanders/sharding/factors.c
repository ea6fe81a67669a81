/* A local search for the best sharding, which is a split for each factor. It starts from each layout that an
 * operand has or the result is wanted in, and takes the best small change until none helps. Costs are in
 * bytes moved. */
#include "expanders/sharding/factors.h"
#include "mesh/move.h"

#include <string.h>

enum { MOST_STARTS = 5 };

/* The cost of one redundant arithmetic operation, in bytes moved. */
static const double WORK_WEIGHT = 1e-3;
/* Work of fewer operations than this is not worth splitting, since the exchange would take longer. */
static const double LEAST_SHARED_WORK = 1 << 15;

/* One byte in a new copy of an operand that should stay cut, against one byte moved. It is finite, so that a
 * vast table is not copied to spare a far smaller operand. */
static const double COPY_WEIGHT = 128;

/* Costs that differ by less than this share are equal. */
static const double ROUNDING = 1e-12;

typedef struct sharding {
    spmx_split of[SPMX_MAX_FACTORS];
} sharding;

typedef struct search {
    spmx_expansion *e;
    spmx_pool pool;
    spmx_value **operands;
    const spmx_factor_map *maps, *result_map;
    const spmx_type *result;
    int count;
    int *earlier; /* for each operand, the first that is the same open value */

    int factor_count, order[SPMX_MAX_FACTORS]; /* those of the result first */
    int64_t sizes[SPMX_MAX_FACTORS];
    uint32_t kept;
    double work, result_bytes, result_allowance;
    bool constant;

    int start_count;
    sharding starts[MOST_STARTS]; /* how the largest operands are cut now, and how the result is wanted */
} search;

/* The layout of one tensor under a sharding. If the tensor has a factor twice, only the first of those
 * dimensions is split. */
static spmx_layout layout_of(const sharding *c, const spmx_factor_map *map, int rank) {
    spmx_layout layout = {0};
    uint32_t seen = 0;
    for (int d = 0; d < rank; d++) {
        if (map->of[d] == SPMX_WHOLE || seen >> map->of[d] & 1)
            continue;
        seen |= 1U << map->of[d];
        layout.dim[d] = c->of[map->of[d]];
    }
    return layout;
}

static spmx_layout result_layout(const search *s, const sharding *c) {
    spmx_layout layout = layout_of(c, s->result_map, s->result->rank);
    for (int f = 0; f < SPMX_MAX_FACTORS; f++)
        layout.partial |= s->kept >> f & 1 ? 0 : spmx_split_axes(&c->of[f]);
    return layout;
}

static spmx_axes axes_of(const sharding *c) {
    spmx_axes axes = 0;
    for (int f = 0; f < SPMX_MAX_FACTORS; f++)
        axes |= spmx_split_axes(&c->of[f]);
    return axes;
}

/* The parts of a split that are not empty. */
static double busy_parts(const spmx_mesh *mesh, const spmx_split *split, int64_t size) {
    return (double)spmx_clamp(size, 1, spmx_split_parts(mesh, split));
}

/* How many times a rank's block is larger than it would be in the best layout. */
static double copies(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout) {
    double share = mesh->size;
    for (int d = 0; d < type->rank; d++)
        share /= busy_parts(mesh, &layout->dim[d], type->shape[d]);
    return share;
}

static double operand_cost(const search *s, const sharding *c, int i) {
    const spmx_value *value = s->operands[i];
    const spmx_type *type = &value->type;
    spmx_layout layout = layout_of(c, &s->maps[i], type->rank);
    if (s->earlier[i] != i) {
        spmx_change change = {*type, layout_of(c, &s->maps[s->earlier[i]], type->rank), layout};
        return spmx_change_traffic(s->e->mesh, &change) * spmx_value_bytes(value);
    }
    double cost = spmx_relayout_cost(s->e, value, &layout);
    if (spmx_layout_equal(s->e->mesh, type, &value->layout, &layout))
        return cost;
    if (value->open || (value->constant && !s->constant))
        return cost + WORK_WEIGHT;
    /* Even taking a part of a replica is a copy, and later ops may well want the replica back. */
    double replicas = spmx_mesh_span(s->e->mesh, ~spmx_layout_axes(&value->layout));
    return cost + WORK_WEIGHT * (1 + 2 * spmx_value_bytes(value) * replicas);
}

static double copying_cost(const search *s, const sharding *c, int i) {
    const spmx_value *value = s->operands[i];
    if (!s->maps[i].stays_cut)
        return 0;
    spmx_layout layout = layout_of(c, &s->maps[i], value->type.rank);
    int before = value->open ? 1 : spmx_mesh_span(s->e->mesh, ~spmx_layout_axes(&value->layout));
    int after = spmx_mesh_span(s->e->mesh, ~spmx_layout_axes(&layout));
    return COPY_WEIGHT * spmx_value_bytes(value) * (double)spmx_max(after - before, 0);
}

/* The traffic that brings the result to its wanted layout or all-reduces its partial sums, plus any memory
 * that it takes beyond its allowance. */
static double result_cost(const search *s, const sharding *c) {
    const spmx_mesh *mesh = s->e->mesh;
    spmx_layout layout = result_layout(s, c);
    double held = s->result_bytes * copies(mesh, s->result, &layout), traffic = 0;
    if (s->e->wanted) {
        traffic = spmx_change_traffic(mesh, &(spmx_change){*s->result, layout, *s->e->wanted});
    } else if (layout.partial) {
        double terms = spmx_mesh_span(mesh, layout.partial);
        traffic = (terms - 1) * spmx_mesh_span(mesh, ~spmx_layout_axes(&layout));
    }
    double excess = held > s->result_allowance ? held - s->result_allowance : 0;
    return (s->constant ? WORK_WEIGHT : 1) * traffic * s->result_bytes + excess;
}

static double cost_of(const search *s, const sharding *c) {
    double repeats = s->e->mesh->size;
    for (int i = 0; i < s->factor_count; i++)
        repeats /= busy_parts(s->e->mesh, &c->of[s->order[i]], s->sizes[s->order[i]]);
    double cost = WORK_WEIGHT * s->work * (repeats - 1) + result_cost(s, c);
    for (int i = 0; i < s->count; i++)
        cost += operand_cost(s, c, i) + copying_cost(s, c, i);
    return cost;
}

static void add_factors(search *s, uint32_t *seen, const spmx_type *type, const spmx_factor_map *map) {
    for (int d = 0; d < type->rank; d++) {
        if (map->of[d] == SPMX_WHOLE || *seen >> map->of[d] & 1)
            continue;
        *seen |= 1U << map->of[d];
        s->order[s->factor_count++] = (int)map->of[d];
        s->sizes[map->of[d]] = type->shape[d];
    }
}

static double element_count(const spmx_type *type) {
    return spmx_type_dense_bytes(type) / (double)spmx_dtype_size(type->dtype);
}

/* Finds the factors, and estimates the work and the result. */
static void measure(search *s) {
    const spmx_mesh *mesh = s->e->mesh;
    add_factors(s, &s->kept, s->result, s->result_map);
    uint32_t seen = s->kept;
    double density = 1, sparse_bytes = 0, most_held = 0, read = 0;
    s->constant = true;
    for (int i = 0; i < s->count; i++) {
        const spmx_value *value = s->operands[i];
        double bytes = spmx_value_bytes(value), elements = element_count(&value->type);
        add_factors(s, &seen, &value->type, &s->maps[i]);
        s->constant &= value->constant;
        read += value->type.sparse ? value->entries : elements;
        sparse_bytes += value->type.sparse ? bytes : 0;
        if (value->type.sparse && value->entries < density * elements)
            density = value->entries / elements;
        if (!value->open && bytes * copies(mesh, &value->type, &value->layout) > most_held)
            most_held = bytes * copies(mesh, &value->type, &value->layout);
    }
    s->work = density;
    for (int i = 0; i < s->factor_count; i++)
        s->work *= (double)s->sizes[s->order[i]];
    s->work = read > s->work ? read : s->work;
    s->work = s->work < LEAST_SHARED_WORK ? 0 : s->work;

    /* A large result may take as much room as an operand does, or as it will in the end. */
    s->result_bytes = s->result->sparse ? sparse_bytes : spmx_type_dense_bytes(s->result);
    double allowed = spmx_is_small(s->result) ? mesh->size
                     : s->e->wanted           ? copies(mesh, s->result, s->e->wanted)
                                              : 1;
    s->result_allowance = s->result_bytes * allowed > most_held ? s->result_bytes * allowed : most_held;
}

static bool same_sharding(const search *s, const sharding *a, const sharding *b) {
    for (int i = 0; i < s->factor_count; i++)
        if (!spmx_split_equal(s->e->mesh, &a->of[s->order[i]], &b->of[s->order[i]], s->sizes[s->order[i]]))
            return false;
    return true;
}

static sharding sharding_of(const spmx_layout *layout, const spmx_factor_map *map, int rank) {
    sharding c = {0};
    for (int d = rank - 1; d >= 0; d--)
        if (map->of[d] != SPMX_WHOLE && layout->dim[d].count)
            c.of[map->of[d]] = layout->dim[d];
    return c;
}

static bool is_start(const search *s, const sharding *c) {
    for (int i = 0; i < s->start_count; i++)
        if (same_sharding(s, &s->starts[i], c))
            return true;
    return false;
}

/* The starting points of the search: the distinct shardings of the operands, largest first, and the one that
 * the result is wanted in. */
static void collect_starts(search *s) {
    while (s->start_count < MOST_STARTS - 1) {
        double most = -1;
        for (int i = 0; i < s->count; i++) {
            const spmx_value *value = s->operands[i];
            if (spmx_value_bytes(value) <= most)
                continue;
            sharding c = sharding_of(&value->layout, &s->maps[i], value->type.rank);
            if (!is_start(s, &c)) {
                most = spmx_value_bytes(value);
                s->starts[s->start_count] = c;
            }
        }
        if (most < 0)
            break;
        s->start_count++;
    }
    sharding wanted =
        s->e->wanted ? sharding_of(s->e->wanted, s->result_map, s->result->rank) : (sharding){0};
    if (!is_start(s, &wanted))
        s->starts[s->start_count++] = wanted;
}

/* A starting point, completed with those splits of the others that use only free mesh axes. */
static sharding seed(const search *s, int start) {
    sharding c = s->starts[start];
    for (int i = 0; i < s->start_count; i++)
        for (int f = 0; f < SPMX_MAX_FACTORS; f++)
            if (!c.of[f].count && !(spmx_split_axes(&s->starts[i].of[f]) & axes_of(&c)))
                c.of[f] = s->starts[i].of[f];
    return c;
}

typedef struct candidate {
    sharding sharding;
    double cost;
} candidate;

/* The earlier of two candidates wins a tie, also one that rounding has blurred. */
static void consider(const search *s, const sharding *c, candidate *best) {
    double cost = cost_of(s, c);
    if (cost < best->cost * (1 - ROUNDING))
        *best = (candidate){*c, cost};
}

/* Stops `axes` from splitting any factor. */
static spmx_status withdraw(search *s, sharding *c, spmx_axes axes) {
    for (int f = 0; f < SPMX_MAX_FACTORS; f++)
        SPMX_TRY(spmx_split_coarsen(s->e->mesh, &c->of[f], axes, &s->pool));
    return SPMX_OK;
}

/* Tries `axes` on no factor, and then on each. */
static spmx_status try_axes(search *s, sharding without, spmx_axes axes, candidate *best) {
    SPMX_TRY(withdraw(s, &without, axes));
    consider(s, &without, best);
    for (int i = 0; i < s->factor_count; i++) {
        sharding with = without;
        SPMX_TRY(spmx_split_refine(s->e->mesh, &with.of[s->order[i]], axes, &s->pool));
        consider(s, &with, best);
    }
    return SPMX_OK;
}

static spmx_status try_neighbours(search *s, sharding from, candidate *best) {
    spmx_axes all = spmx_mesh_axes(s->e->mesh);
    for (int i = 0; i < s->start_count; i++)
        for (int f = 0; f < SPMX_MAX_FACTORS; f++) {
            if (!s->starts[i].of[f].count)
                continue;
            sharding c = from;
            SPMX_TRY(withdraw(s, &c, spmx_split_axes(&s->starts[i].of[f])));
            c.of[f] = s->starts[i].of[f];
            consider(s, &c, best);
        }
    if (all & (all - 1))
        SPMX_TRY(try_axes(s, from, all, best));
    for (spmx_axes left = all; left; left &= left - 1)
        SPMX_TRY(try_axes(s, from, left & -left, best));
    return SPMX_OK;
}

/* Of two shardings that cost the same, the one that splits the result's rows wins, since most later ops can
 * use that layout as it is. */
static bool is_better(const search *s, const candidate *a, const candidate *b) {
    int first = s->order[0];
    bool splits_more = spmx_split_parts(s->e->mesh, &a->sharding.of[first]) >
                       spmx_split_parts(s->e->mesh, &b->sharding.of[first]);
    return a->cost < b->cost * (splits_more ? 1 + ROUNDING : 1 - ROUNDING);
}

static spmx_status choose(search *s, candidate *best) {
    SPMX_TRY(SPMX_POOL_NEW(&s->pool, s->earlier, s->count));
    for (int i = 0; i < s->count; i++) {
        s->earlier[i] = s->operands[i]->open ? 0 : i;
        while (s->operands[s->earlier[i]] != s->operands[i])
            s->earlier[i]++;
    }
    measure(s);
    collect_starts(s);
    for (int start = 0; start < s->start_count && (start == 0 || best->cost > 0); start++) {
        candidate here = {.sharding = seed(s, start)};
        here.cost = cost_of(s, &here.sharding);
        for (double before = -1; here.cost > 0 && here.cost != before;) {
            before = here.cost;
            SPMX_TRY(try_neighbours(s, here.sharding, &here));
        }
        if (start == 0 || is_better(s, &here, best))
            *best = here;
    }
    for (int f = 0; f < SPMX_MAX_FACTORS; f++) {
        spmx_layout owner = {.dim = {best->sharding.of[f]}};
        SPMX_TRY(spmx_layout_keep(s->e->mesh, &owner, s->e->pool));
        best->sharding.of[f] = owner.dim[0];
    }
    return SPMX_OK;
}

static void explain(spmx_expansion *e, const spmx_layout *layout, int rank, int moved, double bytes) {
    if (!spmx_mesh_axes(e->mesh))
        return;
    spmx_label_add(&e->reason, "%scomputed on [%s]%s", e->reason.text[0] ? "; " : "",
                   spmx_layout_text(e->mesh, layout, rank).text, layout->partial ? " as partial sums" : "");
    if (moved)
        spmx_label_add(&e->reason, ", which moves the least: %d operand%s, about %s", moved,
                       moved == 1 ? "" : "s", spmx_bytes_text(bytes).text);
    else
        spmx_label_add(&e->reason, ", which moves no operand");
}

spmx_status spmx_align(spmx_expansion *e, spmx_value **operands, const spmx_factor_map *maps, int count,
                       const spmx_type *result, const spmx_factor_map *result_map, spmx_layout *layout) {
    search s = {.e = e,
                .operands = operands,
                .maps = maps,
                .count = count,
                .result = result,
                .result_map = result_map};
    candidate best = {0};
    spmx_status status = spmx_mesh_axes(e->mesh) ? choose(&s, &best) : SPMX_OK;
    spmx_pool_release(&s.pool);
    SPMX_TRY(status);

    int moved = 0;
    double bytes = 0;
    for (int i = 0; i < count; i++) {
        spmx_change change = {operands[i]->type, operands[i]->layout,
                              layout_of(&best.sharding, &maps[i], operands[i]->type.rank)};
        if (!operands[i]->open && !operands[i]->constant && !spmx_change_is_local(e->mesh, &change)) {
            moved++;
            bytes += spmx_change_traffic(e->mesh, &change) * spmx_value_bytes(operands[i]);
        }
        SPMX_TRY(spmx_relayout(e, &operands[i], &change.to));
    }
    *layout = result_layout(&s, &best.sharding);
    explain(e, layout, result->rank, moved, bytes);
    return SPMX_OK;
}
