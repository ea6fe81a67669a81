#include "mesh/all_to_all.h"

#include <string.h>

enum { SIZES, VOTES, PAYLOAD };
enum { FAILED = -1 }; /* for a stamp */

/* `words` for each rank, from each. */
static spmx_transfer between_all(const spmx_all_to_all *all_to_all, int words) {
    return (spmx_transfer){&all_to_all->everyone, &all_to_all->everyone,           all_to_all->out,
                           all_to_all->in,        (size_t)words * sizeof(int64_t), NULL};
}

/* The first two rounds are planned once, so that a rank can take part whatever befalls it. */
spmx_status spmx_all_to_all_open(spmx_all_to_all *all_to_all, spmx_mesh *mesh, int count) {
    SPMX_TRY(spmx_mesh_duplicate(mesh, &all_to_all->mesh));
    all_to_all->count = count;
    SPMX_TRY(SPMX_NEW(all_to_all->out, (int64_t)mesh->size * count));
    SPMX_TRY(SPMX_NEW(all_to_all->in, (int64_t)mesh->size * count));
    for (int peer = 0; peer < mesh->size; peer++)
        SPMX_TRY(spmx_manifest_append(&all_to_all->everyone, peer, 1));
    spmx_transfer sizes = between_all(all_to_all, count), votes = between_all(all_to_all, 1);
    SPMX_TRY(spmx_round_plan(&all_to_all->sizes, all_to_all->mesh, &sizes, 1));
    return spmx_round_plan(&all_to_all->votes, all_to_all->mesh, &votes, 1);
}

void spmx_all_to_all_close(spmx_all_to_all *all_to_all) {
    spmx_mesh_close(all_to_all->mesh);
    spmx_manifest_release(&all_to_all->everyone);
    spmx_free(all_to_all->out);
    spmx_free(all_to_all->in);
    spmx_round_release(&all_to_all->sizes);
    spmx_round_release(&all_to_all->votes);
    spmx_round_release(&all_to_all->payload);
}

void spmx_all_to_all_start(spmx_all_to_all *all_to_all, spmx_transfer *transfers, int64_t stamp) {
    spmx_transfer sizes = between_all(all_to_all, all_to_all->count);
    all_to_all->transfers = transfers;
    all_to_all->stamp = transfers ? stamp : FAILED;
    all_to_all->status = SPMX_OK;
    all_to_all->phase = SIZES;
    if (transfers)
        spmx_inbox_sizes_write(all_to_all->out, all_to_all->mesh, transfers, all_to_all->count);
    else
        memset(all_to_all->out, 0, (size_t)all_to_all->mesh->size * sizes.unit);
    spmx_round_start(&all_to_all->sizes, all_to_all->mesh, &sizes);
}

static spmx_status make_room(spmx_all_to_all *all_to_all) {
    SPMX_TRY(
        spmx_inbox_sizes_read(all_to_all->in, all_to_all->mesh, all_to_all->transfers, all_to_all->count));
    return spmx_round_plan(&all_to_all->payload, all_to_all->mesh, all_to_all->transfers, all_to_all->count);
}

static void start_vote(spmx_all_to_all *all_to_all) {
    spmx_transfer votes = between_all(all_to_all, 1);
    if (all_to_all->transfers && (all_to_all->status = make_room(all_to_all)) != SPMX_OK)
        all_to_all->stamp = FAILED;
    for (int peer = 0; peer < all_to_all->mesh->size; peer++)
        all_to_all->out[peer] = all_to_all->stamp;
    spmx_round_start(&all_to_all->votes, all_to_all->mesh, &votes);
    all_to_all->phase = VOTES;
}

static spmx_delivery count_votes(const spmx_all_to_all *all_to_all) {
    bool failed = false, differ = false;
    for (int peer = 0; peer < all_to_all->mesh->size; peer++) {
        failed |= all_to_all->in[peer] == FAILED;
        differ |= all_to_all->in[peer] != all_to_all->stamp;
    }
    return failed ? SPMX_CANCELLED : differ ? SPMX_DISPUTED : SPMX_UNDER_WAY;
}

static bool is_over(spmx_all_to_all *all_to_all, spmx_round *round, bool wait) {
    if (wait)
        spmx_round_finish(round, all_to_all->mesh);
    return spmx_round_test(round, all_to_all->mesh);
}

spmx_delivery spmx_all_to_all_advance(spmx_all_to_all *all_to_all, bool wait) {
    if (all_to_all->phase == SIZES && is_over(all_to_all, &all_to_all->sizes, wait))
        start_vote(all_to_all);
    if (all_to_all->phase == VOTES && is_over(all_to_all, &all_to_all->votes, wait)) {
        spmx_delivery verdict = count_votes(all_to_all);
        if (verdict != SPMX_UNDER_WAY)
            return verdict;
        spmx_round_start(&all_to_all->payload, all_to_all->mesh, all_to_all->transfers);
        all_to_all->phase = PAYLOAD;
    }
    return all_to_all->phase == PAYLOAD && is_over(all_to_all, &all_to_all->payload, wait) ? SPMX_DELIVERED
                                                                                           : SPMX_UNDER_WAY;
}
