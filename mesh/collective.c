/* Agreement on failures, and the small collectives that begin with it. */
#include "core/memory.h"
#include "core/type.h"
#include "mesh/mesh.h"

#include <stdio.h>
#include <string.h>

int spmx_collective_messages(const spmx_mesh *mesh) {
    return mesh->size > 1 ? 32 - __builtin_clz((unsigned)mesh->size - 1) : 0;
}

void spmx_count_collective(spmx_mesh *mesh, int64_t bytes) {
    mesh->bytes_sent += bytes;
    mesh->messages_sent += spmx_collective_messages(mesh);
}

static void reduce(spmx_mesh *mesh, int64_t *values, int count, spmx_reduction how) {
    if (mesh->size == 1)
        return;
    mesh->transport->ops->reduce(mesh->transport, values, count, how);
    spmx_count_collective(mesh, count * (int64_t)sizeof *values);
}

static spmx_status hear_culprit(spmx_mesh *mesh, spmx_status status) {
    struct {
        spmx_status status;
        char message[SPMX_MESSAGE_SIZE];
    } report = {.status = status};
    snprintf(report.message, sizeof report.message, "%s", spmx_error_message());
    mesh->transport->ops->broadcast(mesh->transport, &report, sizeof report, mesh->culprit);
    return spmx_fail(report.status, "%s", report.message);
}

/* An agreement is the minimum of one number from each rank. That of a failure is less than both of these,
 * and that of a rank which abandons the mesh is negative. */
static const int64_t all_well = INT64_MAX, flag_raised = INT64_MAX - 1;

void spmx_abandon(spmx_mesh *mesh) {
    if (!mesh->abandoned)
        reduce(mesh, &(int64_t){INT64_MIN + mesh->rank}, 1, SPMX_REDUCE_MIN);
}

static spmx_status refuse_abandoned(const spmx_mesh *mesh) {
    return spmx_fail(SPMX_INVALID, "rank %d has ended without making this call, which every rank must make",
                     mesh->culprit);
}

spmx_status spmx_agree_with_flag(spmx_mesh *mesh, spmx_status status, int64_t order, bool *flag) {
    if (mesh->abandoned)
        return refuse_abandoned(mesh);
    if (mesh->verdict != SPMX_OK)
        return mesh->verdict;
    int64_t first = status != SPMX_OK ? order << 32 | mesh->rank : *flag ? flag_raised : all_well;
    reduce(mesh, &first, 1, SPMX_REDUCE_MIN);
    *flag = first == flag_raised;
    if (first >= flag_raised)
        return SPMX_OK;
    mesh->culprit = (int)(first & INT32_MAX);
    mesh->abandoned = first < 0;
    return mesh->abandoned ? refuse_abandoned(mesh) : (mesh->verdict = hear_culprit(mesh, status));
}

spmx_status spmx_agree_in_order(spmx_mesh *mesh, spmx_status status, int64_t order) {
    return spmx_agree_with_flag(mesh, status, order, &(bool){false});
}

spmx_status spmx_agree(spmx_mesh *mesh, spmx_status status) {
    return spmx_agree_in_order(mesh, status, 0);
}

spmx_status spmx_conclude(spmx_mesh *mesh, spmx_status status) {
    status = spmx_agree(mesh, status);
    mesh->verdict = SPMX_OK;
    /* Each rank has added places to the message on its way out; only the culprit's are right. */
    return status == SPMX_OK || mesh->abandoned ? status : hear_culprit(mesh, status);
}

void spmx_vote_start(spmx_vote *vote, spmx_mesh *mesh, bool failed, bool flag) {
    vote->tally = (int64_t)failed << 32 | flag;
    if (mesh->size == 1)
        return;
    mesh->transport->ops->start_sum(mesh->transport, &vote->tally, vote->request);
    spmx_count_collective(mesh, sizeof vote->tally);
}

bool spmx_vote_advance(spmx_vote *vote, spmx_mesh *mesh, bool wait, int *failures, int *flags) {
    if (mesh->size > 1 && wait)
        mesh->transport->ops->wait(mesh->transport, vote->request, 1);
    else if (mesh->size > 1 && !mesh->transport->ops->test(mesh->transport, vote->request, 1))
        return false;
    *failures = (int)(vote->tally >> 32);
    *flags = (int)(vote->tally & INT32_MAX);
    return true;
}

spmx_status spmx_reduce(spmx_mesh *mesh, int64_t *values, int count, spmx_reduction how) {
    SPMX_TRY(spmx_agree(mesh, SPMX_OK));
    reduce(mesh, values, count, how);
    return SPMX_OK;
}

spmx_status spmx_broadcast(spmx_mesh *mesh, void *data, size_t bytes, int root) {
    SPMX_TRY(spmx_agree(mesh, SPMX_OK));
    mesh->transport->ops->broadcast(mesh->transport, data, (int)bytes, root);
    spmx_count_collective(mesh, mesh->rank == root ? (int64_t)bytes * (mesh->size - 1) : 0);
    return SPMX_OK;
}

spmx_status spmx_gather_all(spmx_mesh *mesh, const void *mine, void *all, size_t bytes_each) {
    SPMX_TRY(spmx_agree(mesh, SPMX_OK));
    mesh->transport->ops->gather_all(mesh->transport, mine, all, (int)bytes_each);
    spmx_count_collective(mesh, (int64_t)bytes_each * (mesh->size - 1));
    return SPMX_OK;
}

spmx_status spmx_prefix_sum(spmx_mesh *mesh, int64_t value, int64_t *before, int64_t *total) {
    int64_t *values = NULL;
    SPMX_TRY(SPMX_NEW(values, mesh->size));
    spmx_status status = spmx_gather_all(mesh, &value, values, sizeof value);
    *before = *total = 0;
    for (int rank = 0; rank < mesh->size; rank++) {
        *before += rank < mesh->rank ? values[rank] : 0;
        *total += values[rank];
    }
    spmx_free(values);
    return status;
}

spmx_status spmx_compare_digests(spmx_mesh *mesh, uint64_t digest, const char *what) {
    int64_t extremes[2] = {(int64_t)digest, (int64_t)~digest};
    reduce(mesh, extremes, 2, SPMX_REDUCE_MAX);
    return extremes[0] == ~extremes[1] ? SPMX_OK : spmx_fail(SPMX_INVALID, "%s differs between ranks", what);
}

spmx_status spmx_check_same(spmx_mesh *mesh, uint64_t digest, const char *what) {
    SPMX_TRY(spmx_agree(mesh, SPMX_OK));
    return spmx_compare_digests(mesh, digest, what);
}

spmx_status spmx_memory_share(spmx_mesh *mesh, int64_t *bytes) {
    int64_t ranks = 1;
    SPMX_TRY(spmx_agree(mesh, SPMX_OK));
    mesh->transport->ops->sum_on_node(mesh->transport, &ranks, 1);
    *bytes = spmx_memory_limit() / ranks;
    return SPMX_OK;
}

spmx_status spmx_check_memory(spmx_mesh *mesh, double bytes) {
    SPMX_TRY(spmx_agree(mesh, SPMX_OK));
    const double most = 0x1p50; /* keeps the sum within 64 bits */
    int64_t node[2] = {(int64_t)(bytes < most ? bytes : most) + spmx_memory_in_use(), 1};
    if (mesh->size > 1)
        mesh->transport->ops->sum_on_node(mesh->transport, node, 2);
    spmx_status status = SPMX_OK;
    if (node[0] > spmx_memory_limit())
        status = spmx_fail(
            SPMX_NO_MEMORY, "not enough memory: %s needed on a node with %d rank%s, which has %s",
            spmx_bytes_text(bytes < most ? (double)node[0] : bytes * (double)node[1]).text, (int)node[1],
            node[1] == 1 ? "" : "s", spmx_bytes_text((double)spmx_memory_limit()).text);
    return spmx_agree(mesh, status);
}
