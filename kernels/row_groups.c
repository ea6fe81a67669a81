#include "kernels/row_groups.h"

#include "core/block.h"

#include <string.h>

/* The distinct sources of a group, in ascending order, each with the subset of the rows that have it. */
typedef struct merged {
    int count;
    uint32_t source[SPMX_GROUP_ROWS * SPMX_PLAIN_TERMS];
    uint8_t subset[SPMX_GROUP_ROWS * SPMX_PLAIN_TERMS];
} merged;

static bool can_be_grouped(const spmx_segments *segments, int64_t s) {
    bool ascends = segments->start[s + 1] - segments->start[s] <= SPMX_PLAIN_TERMS;
    for (int64_t t = segments->start[s] + 1; ascends && t < segments->start[s + 1]; t++)
        ascends = segments->source[t - 1] < segments->source[t];
    return ascends;
}

/* Whether segment `s` has over a third of its sources in common with the one before it. */
static bool resembles_previous(const spmx_segments *segments, int64_t s) {
    const int64_t *start = segments->start + s;
    int64_t common = 0;
    for (int64_t a = start[-1], b = start[0]; a < start[0] && b < start[1];) {
        uint32_t x = segments->source[a], y = segments->source[b];
        common += x == y;
        a += x <= y;
        b += y <= x;
    }
    return 3 * common > start[1] - start[0];
}

/* Fills `all`, and the counts of the group, whose first segment is `first`. */
static void merge(const spmx_segments *segments, int64_t first, spmx_row_group *group, merged *all) {
    int64_t next[SPMX_GROUP_ROWS];
    memcpy(next, segments->start + first, group->rows * sizeof *next);
    for (all->count = 0;; all->count++) {
        uint32_t heads[SPMX_GROUP_ROWS], least = UINT32_MAX;
        int subset = 0;
        for (int r = 0; r < group->rows; r++) {
            heads[r] = next[r] < segments->start[first + r + 1] ? segments->source[next[r]] : UINT32_MAX;
            least = heads[r] < least ? heads[r] : least;
        }
        if (least == UINT32_MAX)
            return;
        for (int r = 0; r < group->rows; r++) {
            subset |= (heads[r] == least) << r;
            next[r] += heads[r] == least;
        }
        all->source[all->count] = least;
        all->subset[all->count] = (uint8_t)subset;
        group->counts[subset - 1]++;
    }
}

/* Appends a group, with its sources and weights in the order of their subsets. */
static void append(spmx_row_groups *groups, const spmx_grouping *how, int64_t first,
                   const spmx_row_group *group, const merged *all) {
    spmx_group_place places[SPMX_GROUP_SUBSETS];
    int64_t next[SPMX_GROUP_ROWS];
    groups->groups[groups->end.group++] = *group;
    for (int subset = 1; subset < SPMX_GROUP_SUBSETS; subset++) {
        places[subset] = groups->end;
        groups->end.source += group->counts[subset - 1];
        groups->end.term += (int64_t)group->counts[subset - 1] * __builtin_popcount((unsigned)subset);
    }
    memcpy(next, how->segments->start + first, group->rows * sizeof *next);
    for (int i = 0; i < all->count; i++) {
        spmx_group_place *place = &places[all->subset[i]];
        groups->source[place->source++] = all->source[i];
        for (int r = 0; how->weights && r < group->rows; r++)
            if (all->subset[i] >> r & 1)
                spmx_copy_element(groups->weights, place->term++, how->weights, next[r]++, how->weight_size);
    }
    if (how->weights)
        memset((char *)groups->weights + (size_t)groups->end.term * how->weight_size, 0,
               SPMX_GROUP_ROWS * how->weight_size);
}

static bool pays(const spmx_grouping *how, int64_t first, const spmx_row_group *group, const merged *all) {
    int64_t loops = 0, terms = how->segments->start[first + group->rows] - how->segments->start[first];
    for (int subset = 1; subset < SPMX_GROUP_SUBSETS; subset++)
        loops += group->counts[subset - 1] > 0;
    return terms - all->count > how->least_saving * loops;
}

static spmx_status make_room(spmx_row_groups *groups, const spmx_grouping *how, const merged *all) {
    SPMX_TRY(SPMX_GROW(&groups->group_memory, groups->groups, groups->end.group + 1));
    SPMX_TRY(SPMX_GROW(&groups->source_memory, groups->source, groups->end.source + all->count));
    if (!how->weights)
        return SPMX_OK;
    return spmx_buffer_grow(&groups->weight_memory, &groups->weights,
                            groups->end.term + SPMX_GROUP_ROWS * ((int64_t)all->count + 1), how->weight_size);
}

spmx_status spmx_group_rows(spmx_row_groups *groups, const spmx_grouping *how, int64_t first, int64_t last,
                            bool *grouped) {
    const spmx_segments *segments = how->segments;
    merged all;
    memset(grouped, false, (size_t)(last - first));
    for (int64_t s = first; s < last - 1; s++) {
        spmx_row_group group = {.rows = 1};
        while (group.rows < spmx_min(SPMX_GROUP_ROWS, last - s) &&
               resembles_previous(segments, s + group.rows) && can_be_grouped(segments, s + group.rows))
            group.rows++;
        if (group.rows == 1 || !can_be_grouped(segments, s))
            continue;
        merge(segments, s, &group, &all);
        if (!pays(how, s, &group, &all))
            continue;
        for (int r = 0; r < SPMX_GROUP_ROWS; r++)
            group.target[r] = spmx_segments_target(segments, s + spmx_min(r, group.rows - 1));
        SPMX_TRY(make_room(groups, how, &all));
        append(groups, how, s, &group, &all);
        memset(grouped + (s - first), true, group.rows);
        s += group.rows - 1;
    }
    return SPMX_OK;
}

void spmx_row_groups_release(spmx_row_groups *groups) {
    spmx_buffer_release(&groups->group_memory);
    spmx_buffer_release(&groups->source_memory);
    spmx_buffer_release(&groups->weight_memory);
}
