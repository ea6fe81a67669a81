#include "mesh/all_to_all.h"

#include <string.h>

enum { SIZES, VOTES, MAIL };
enum { FAILED = -1 }; /* for a stamp */

/* `words` for each rank, from each. */
static spmx_transfer between_all(const spmx_courier *courier, int words) {
    return (spmx_transfer){&courier->everyone,
                           &courier->everyone,
                           courier->out,
                           courier->in,
                           (size_t)words * sizeof(int64_t),
                           NULL};
}

/* The first two rounds are planned once, so that a rank can take part whatever befalls it. */
spmx_status spmx_courier_open(spmx_courier *courier, spmx_mesh *mesh, int count) {
    SPMX_TRY(spmx_mesh_duplicate(mesh, &courier->mesh));
    courier->count = count;
    SPMX_TRY(SPMX_NEW(courier->out, (int64_t)mesh->size * count));
    SPMX_TRY(SPMX_NEW(courier->in, (int64_t)mesh->size * count));
    for (int peer = 0; peer < mesh->size; peer++)
        SPMX_TRY(spmx_manifest_append(&courier->everyone, peer, 1));
    spmx_transfer sizes = between_all(courier, count), votes = between_all(courier, 1);
    SPMX_TRY(spmx_round_plan(&courier->sizes, courier->mesh, &sizes, 1));
    return spmx_round_plan(&courier->votes, courier->mesh, &votes, 1);
}

void spmx_courier_close(spmx_courier *courier) {
    spmx_mesh_close(courier->mesh);
    spmx_manifest_release(&courier->everyone);
    spmx_free(courier->out);
    spmx_free(courier->in);
    spmx_round_release(&courier->sizes);
    spmx_round_release(&courier->votes);
    spmx_round_release(&courier->mail);
}

void spmx_courier_start(spmx_courier *courier, spmx_transfer *transfers, int64_t stamp) {
    spmx_transfer sizes = between_all(courier, courier->count);
    courier->transfers = transfers;
    courier->stamp = transfers ? stamp : FAILED;
    courier->status = SPMX_OK;
    courier->phase = SIZES;
    if (transfers)
        spmx_inbox_sizes_write(courier->out, courier->mesh, transfers, courier->count);
    else
        memset(courier->out, 0, (size_t)courier->mesh->size * sizes.unit);
    spmx_round_start(&courier->sizes, courier->mesh, &sizes);
}

static spmx_status make_room(spmx_courier *courier) {
    SPMX_TRY(spmx_inbox_sizes_read(courier->in, courier->mesh, courier->transfers, courier->count));
    return spmx_round_plan(&courier->mail, courier->mesh, courier->transfers, courier->count);
}

static void start_vote(spmx_courier *courier) {
    spmx_transfer votes = between_all(courier, 1);
    if (courier->transfers && (courier->status = make_room(courier)) != SPMX_OK)
        courier->stamp = FAILED;
    for (int peer = 0; peer < courier->mesh->size; peer++)
        courier->out[peer] = courier->stamp;
    spmx_round_start(&courier->votes, courier->mesh, &votes);
    courier->phase = VOTES;
}

static spmx_delivery count_votes(const spmx_courier *courier) {
    bool failed = false, differ = false;
    for (int peer = 0; peer < courier->mesh->size; peer++) {
        failed |= courier->in[peer] == FAILED;
        differ |= courier->in[peer] != courier->stamp;
    }
    return failed ? SPMX_CANCELLED : differ ? SPMX_DISPUTED : SPMX_UNDER_WAY;
}

static bool is_over(spmx_courier *courier, spmx_round *round, bool wait) {
    if (wait)
        spmx_round_finish(round, courier->mesh);
    return spmx_round_test(round, courier->mesh);
}

spmx_delivery spmx_courier_advance(spmx_courier *courier, bool wait) {
    if (courier->phase == SIZES && is_over(courier, &courier->sizes, wait))
        start_vote(courier);
    if (courier->phase == VOTES && is_over(courier, &courier->votes, wait)) {
        spmx_delivery verdict = count_votes(courier);
        if (verdict != SPMX_UNDER_WAY)
            return verdict;
        spmx_round_start(&courier->mail, courier->mesh, courier->transfers);
        courier->phase = MAIL;
    }
    return courier->phase == MAIL && is_over(courier, &courier->mail, wait) ? SPMX_DELIVERED : SPMX_UNDER_WAY;
}
