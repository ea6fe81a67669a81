/* Cutting by rows moves the fewest bytes and fits wherever the total does, so it is the last resort and comes
 * last. The other shardings are taken where they cost little and leave room for the tables still to come. */
#include "embedding/placement.h"

#include "kernels/segments.h"

#include <math.h>

enum {
    CHEAP_BYTES = 32 << 10, /* take no longer than a message takes to start */
    FEW_ROWS = 64,          /* on each rank: one popular row then upsets the balance */
    NARROWEST_SLICE = 64    /* bytes: a cache line */
};
static const double tolerance = 1.25; /* of a rank's share of the traffic and the memory */

typedef struct planner {
    int ranks;
    int64_t *room;       /* by rank: bytes */
    double *held, *load; /* by rank: the bytes and the traffic of the tables that it has whole */
    double all_bytes, all_traffic;
    double reserved; /* bytes that the tables not yet placed need at least */
} planner;

static double bytes_of(const spmx_table *table) {
    return (double)table->config.rows * (double)spmx_table_row_bytes(table, table->config.width);
}

/* The bytes of the distinct rows in one rank's batch, if all rows are equally likely. */
static double traffic_of(const spmx_table *table) {
    double rows = (double)table->config.rows,
           distinct = -rows * expm1(-(double)table->config.expected_ids / rows);
    return distinct * (double)table->config.width * (double)spmx_dtype_size(spmx_table_real(table));
}

static void shard(const planner *p, spmx_table *table, spmx_sharding sharding) {
    for (int rank = 0; rank < p->ranks; rank++) {
        int64_t first = table->bounds[rank], extent = table->bounds[rank + 1] - first;
        spmx_embedding_shard *s = &table->shards[rank];
        *s = (spmx_embedding_shard){sharding, 0, table->config.rows, 0, table->config.width, 0};
        if (sharding == SPMX_SHARD_COLUMNS) {
            s->first_column = first;
            s->columns = extent;
        } else if (sharding != SPMX_SHARD_REPLICATED) {
            s->first_row = first;
            s->rows = extent;
        }
        s->bytes = s->rows * spmx_table_row_bytes(table, s->columns);
    }
}

/* As evenly as the room allows; evenly, for the caller to refuse, if it does not. */
static void cut_rows(const planner *p, spmx_table *table) {
    int64_t row_bytes = spmx_table_row_bytes(table, table->config.width), rows = table->config.rows,
            later = 0;
    for (int rank = 0; rank < p->ranks; rank++)
        later += p->room[rank] / row_bytes;
    bool fits = later >= rows;
    for (int rank = 0; rank < p->ranks; rank++) {
        int64_t most = p->room[rank] / row_bytes, left = rows - table->bounds[rank],
                even = left / (p->ranks - rank);
        later -= most;
        table->bounds[rank + 1] = table->bounds[rank] + (fits ? spmx_clamp(even, left - later, most) : even);
    }
}

/* Sets the table's shards, and returns a rank that has no room for its own, or -1. */
static int draft(const planner *p, spmx_table *table, spmx_sharding sharding, int64_t owner) {
    for (int rank = 0; rank <= p->ranks; rank++)
        table->bounds[rank] = sharding == SPMX_SHARD_COLUMNS ? spmx_share(table->config.width, rank, p->ranks)
                              : rank > owner                 ? table->config.rows
                                                             : 0;
    if (sharding == SPMX_SHARD_ROWS)
        cut_rows(p, table);
    shard(p, table, sharding);
    for (int rank = 0; rank < p->ranks; rank++)
        if (table->shards[rank].bytes > p->room[rank])
            return rank;
    return -1;
}

static spmx_status place(planner *p, spmx_table *table, spmx_sharding sharding, int64_t owner) {
    int full = draft(p, table, sharding, owner);
    if (full >= 0)
        return spmx_fail(
            SPMX_NO_MEMORY,
            "not enough memory: it needs %s on rank %d, whose budget has %s left; all tables take %s",
            spmx_bytes_text((double)table->shards[full].bytes).text, full,
            spmx_bytes_text((double)p->room[full]).text, spmx_bytes_text(p->all_bytes).text);
    for (int rank = 0; rank < p->ranks; rank++) {
        SPMX_TRY(spmx_check_local_rows(table->shards[rank].rows));
        p->room[rank] -= table->shards[rank].bytes;
    }
    table->sharding = sharding == SPMX_SHARD_WHOLE || p->ranks == 1 ? SPMX_SHARD_ROWS : sharding;
    if (sharding == SPMX_SHARD_WHOLE) {
        p->held[owner] += bytes_of(table);
        p->load[owner] += traffic_of(table);
    }
    return SPMX_OK;
}

/* Cut by rows, a table may strand almost a row's bytes on each rank. */
static double reserve_for(const planner *p, const spmx_table *table) {
    return bytes_of(table) + (double)p->ranks * (double)spmx_table_row_bytes(table, table->config.width);
}

static bool can_afford(const planner *p, spmx_table *table, spmx_sharding sharding, int owner) {
    double left = 0;
    if (draft(p, table, sharding, owner) >= 0 || table->config.rows >= UINT32_MAX)
        return false;
    for (int rank = 0; rank < p->ranks; rank++)
        left += (double)(p->room[rank] - table->shards[rank].bytes);
    return left >= p->reserved - reserve_for(p, table);
}

/* The least busy rank that can take the table whole and stay near its share, or -1. */
static int find_owner(const planner *p, spmx_table *table) {
    int best = -1;
    for (int rank = 0; rank < p->ranks; rank++)
        if (p->load[rank] + traffic_of(table) <= tolerance * p->all_traffic / p->ranks &&
            p->held[rank] + bytes_of(table) <= tolerance * p->all_bytes / p->ranks &&
            bytes_of(table) <= (double)p->room[rank] && (best < 0 || p->load[rank] < p->load[best]))
            best = rank;
    return best >= 0 && can_afford(p, table, SPMX_SHARD_WHOLE, best) ? best : -1;
}

static spmx_sharding choose(const planner *p, spmx_table *table, int *owner) {
    const spmx_embedding_table *c = &table->config;
    spmx_type type = spmx_part_type(table, SPMX_PART_WEIGHTS);
    if (p->ranks > 1 && spmx_is_small(&type) && traffic_of(table) * (p->ranks - 1) <= CHEAP_BYTES &&
        can_afford(p, table, SPMX_SHARD_REPLICATED, 0))
        return SPMX_SHARD_REPLICATED;
    if ((*owner = find_owner(p, table)) >= 0)
        return SPMX_SHARD_WHOLE;
    *owner = 0;
    if (c->rows < (int64_t)FEW_ROWS * p->ranks && c->optimizer != SPMX_OPTIMIZER_ROWWISE_ADAGRAD &&
        c->width / p->ranks * (int64_t)spmx_dtype_size(c->dtype) >= NARROWEST_SLICE &&
        can_afford(p, table, SPMX_SHARD_COLUMNS, 0))
        return SPMX_SHARD_COLUMNS;
    return SPMX_SHARD_ROWS;
}

/* Places the tables that the caller has placed, then those for which the planner has a better idea than rows,
 * and then the rest; each time the busiest first. */
static spmx_status place_in_order(planner *p, spmx_table *tables, const spmx_pair *order, int count) {
    enum { STATED, CHOSEN, REST };
    for (int pass = STATED; pass <= REST; pass++)
        for (int i = 0; i < count; i++) {
            spmx_table *table = &tables[order[i].value];
            spmx_sharding sharding = table->config.sharding;
            int owner = sharding == SPMX_SHARD_WHOLE ? (int)table->config.rank : 0;
            if (table->sharding != SPMX_SHARD_AUTO)
                continue;
            if (sharding == SPMX_SHARD_AUTO)
                sharding = pass == CHOSEN ? choose(p, table, &owner) : SPMX_SHARD_ROWS;
            if (sharding == SPMX_SHARD_ROWS && pass != REST)
                continue;
            SPMX_TRY(spmx_fail_at_table(place(p, table, sharding, owner), table));
            p->reserved -= reserve_for(p, table);
        }
    return SPMX_OK;
}

static spmx_status plan(planner *p, spmx_table *tables, int count, const int64_t *budgets,
                        spmx_scratch *scratch) {
    spmx_pair *order = NULL;
    SPMX_TRY(SPMX_TAKE(scratch, p->room, p->ranks));
    SPMX_TRY(SPMX_TAKE(scratch, p->held, p->ranks));
    SPMX_TRY(SPMX_TAKE(scratch, p->load, p->ranks));
    SPMX_TRY(SPMX_TAKE(scratch, order, count));
    for (int rank = 0; rank < p->ranks; rank++) {
        p->room[rank] = spmx_min(budgets[rank], INT64_MAX / p->ranks);
        p->held[rank] = p->load[rank] = 0;
    }
    for (int t = 0; t < count; t++) {
        p->all_bytes += bytes_of(&tables[t]);
        p->all_traffic += traffic_of(&tables[t]);
        p->reserved += reserve_for(p, &tables[t]);
        order[t] = (spmx_pair){~(uint64_t)traffic_of(&tables[t]), t};
    }
    SPMX_TRY(spmx_sort_pairs(order, count, scratch));
    return place_in_order(p, tables, order, count);
}

spmx_status spmx_place_tables(spmx_table *tables, int count, const int64_t *budgets, int ranks) {
    spmx_scratch scratch = {0};
    spmx_status status = plan(&(planner){.ranks = ranks}, tables, count, budgets, &scratch);
    spmx_scratch_release(&scratch);
    return status;
}
