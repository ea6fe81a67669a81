#include "runtime/context.h"

#include "core/memory.h"
#include "core/node_memory.h"
#include "io/disk.h"
#include "kernels/blas.h"
#include "mesh/launcher.h"
#include "mesh/mpi.h"
#include "registry/registry.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

/* Nothing else refers to the files of the built-in ops, and a static link would leave them out. */
extern const char *const spmx_builtins[];
__attribute__((used)) static const char *const *const keep_builtins = spmx_builtins;

const char *spmx_version(void) {
    return PACKAGE_VERSION;
}

spmx_status spmx_check_same_text(spmx_mesh *mesh, const char *text, const char *what) {
    return spmx_check_same(mesh, text ? XXH3_64bits(text, strlen(text)) : 0, what);
}

static spmx_status check_options(const spmx_context_options *options) {
    if (options->threads < 0 || options->threads > SPMX_MAX_THREADS)
        return spmx_fail(SPMX_INVALID, "a rank can have 1 to %d threads, not %d", SPMX_MAX_THREADS,
                         options->threads);
    if ((unsigned)options->scheduling > SPMX_SCHEDULE_INLINE)
        return spmx_fail(SPMX_INVALID, "%d is not an spmx_scheduling", (int)options->scheduling);
    if ((unsigned)options->affinity > SPMX_AFFINITY_INTERVAL)
        return spmx_fail(SPMX_INVALID, "%d is not an spmx_affinity", (int)options->affinity);
    if (!(options->timeout >= 0))
        return spmx_fail(SPMX_INVALID, "the timeout cannot be %g seconds", options->timeout);
    if (options->timeout > 0 && options->announce_end)
        return spmx_fail(SPMX_INVALID, "the options timeout and announce_end do not go together");
    return SPMX_OK;
}

/* Finds what every rank is capable of. */
static spmx_status agree_on_capabilities(spmx_context *context) {
    int64_t all_have[SPMX_ISA_COUNT + 1] = {[SPMX_ISA_COUNT] = spmx_mpi_allows_concurrency()};
    unsigned mine = spmx_isa_available(), common = 0;
    for (int isa = 0; isa < SPMX_ISA_COUNT; isa++)
        all_have[isa] = mine >> isa & 1;
    SPMX_TRY(spmx_reduce(context->mesh, all_have, SPMX_ISA_COUNT + 1, SPMX_REDUCE_MIN));
    for (int isa = 0; isa < SPMX_ISA_COUNT; isa++)
        common |= (unsigned)all_have[isa] << isa;
    context->concurrent = all_have[SPMX_ISA_COUNT];
    SPMX_TRY(spmx_kernels_choose(common, &context->kernels));
    return spmx_check_same_text(context->mesh, context->kernels->name, "SPMX_ISA");
}

static spmx_status share_memory_count(spmx_mesh *mesh) {
    uint64_t token = 0;
    SPMX_TRY(spmx_agree(mesh, spmx_disk_token(&token)));
    int64_t node[] = {(int64_t)(token >> 20), 1}; /* summed: a random token for the node, and its ranks */
    mesh->transport->ops->sum_on_node(mesh->transport, node, 2);
    if (node[1] == 1)
        return SPMX_OK;
    spmx_node_join((uint64_t)node[0]);
    mesh->transport->ops->sum_on_node(mesh->transport, &(int64_t){0}, 1);
    spmx_node_unlink((uint64_t)node[0]);
    return SPMX_OK;
}

/* The launcher of another MPI starts each process as a job of one rank. */
static void warn_of_wrong_launcher(const spmx_context *context) {
    const char *variable = NULL;
    int64_t launched = spmx_launched_ranks(&variable);
    int ranks = spmx_mpi_job_size();
    if (launched > ranks)
        spmx_context_warn(context,
                          "%s says that %" PRId64
                          " ranks were started, but MPI sees %d, so separate jobs may "
                          "be writing the same files; use the mpirun of the MPI that spmx was built with, or "
                          "give srun the right --mpi",
                          variable, launched, ranks);
}

static spmx_status set_up(spmx_context *context) {
    spmx_mesh *mesh = context->mesh;
    spmx_context_options *options = &context->options;
    SPMX_TRY(check_options(options));
    warn_of_wrong_launcher(context);
    SPMX_TRY(spmx_registry_accept());
    SPMX_TRY(spmx_check_same(mesh, XXH3_64bits(&options->timeout, sizeof options->timeout), "the timeout"));
    SPMX_TRY(spmx_check_same(mesh, options->announce_end, "the option announce_end"));
    if (options->announce_end)
        spmx_mesh_announce_end(mesh);
    if (options->timeout > 0)
        SPMX_TRY(spmx_mesh_set_timeout(
            mesh, &(spmx_timeout){options->timeout, options->stalled, options->listener}));
    if (options->mesh)
        SPMX_TRY(spmx_mesh_shape(mesh, options->mesh));
    SPMX_TRY(spmx_check_same_text(mesh, options->mesh ? spmx_mesh_text(mesh).text : NULL, "the mesh"));
    SPMX_TRY(agree_on_capabilities(context));
    SPMX_TRY(share_memory_count(mesh));
    SPMX_TRY(spmx_cores_survey(mesh, &context->cores));
    options->threads = options->threads ? options->threads : context->cores.share;
    if (options->scheduling == SPMX_SCHEDULE_INLINE)
        options->threads = 1;
    if (options->single_threaded)
        spmx_blas_end_threads();
    spmx_cores_pin(&context->cores, options->affinity, options->threads);
    return SPMX_OK;
}

spmx_status spmx_context_create(MPI_Comm comm, const spmx_context_options *options, spmx_context **context) {
    spmx_context_options known = {0};
    spmx_context *made = NULL;
    spmx_mesh *mesh = NULL;
    SPMX_CLEAR(context);
    spmx_status status = spmx_read_options(&known, sizeof known, options);
    SPMX_TRY(spmx_mesh_open_mpi(comm, !known.single_threaded, &mesh));
    if (status == SPMX_OK)
        status = SPMX_PRESENT(context);
    if (status == SPMX_OK)
        status = SPMX_NEW(made, 1);
    if (status == SPMX_OK) {
        *made = (spmx_context){.mesh = mesh,
                               .options = known,
                               .creator = pthread_self(),
                               .turn_lock = PTHREAD_MUTEX_INITIALIZER,
                               .turn_ended = PTHREAD_COND_INITIALIZER};
        mesh->context = made;
        mesh->activity = "start-up";
        status = set_up(made);
    }
    status = spmx_conclude(mesh, status);
    if (status == SPMX_OK)
        *context = made;
    else if (made)
        spmx_context_destroy(made);
    else
        spmx_mesh_close(mesh);
    return status;
}

spmx_status spmx_context_create_fortran(const MPI_Fint *comm, const spmx_context_options *options,
                                        spmx_context **context) {
    return spmx_context_create(spmx_mpi_comm_of(comm), options, context);
}

void spmx_context_destroy(spmx_context *context) {
    if (!context)
        return;
    spmx_catalogs_release(&context->catalogs);
    spmx_cores_unpin(&context->cores);
    spmx_mesh_close(context->mesh);
    pthread_cond_destroy(&context->turn_ended);
    pthread_mutex_destroy(&context->turn_lock);
    spmx_free(context);
}

int spmx_context_rank(const spmx_context *context) {
    return context ? context->mesh->rank : -1;
}

int spmx_context_size(const spmx_context *context) {
    return context ? context->mesh->size : 0;
}

spmx_status spmx_context_check_thread(const spmx_context *context) {
    if (context->concurrent || pthread_equal(context->creator, pthread_self()))
        return SPMX_OK;
    return spmx_fail(SPMX_UNSUPPORTED, "only the thread that created a context may use it, because MPI was "
                                       "not started with MPI_THREAD_MULTIPLE");
}

spmx_status spmx_context_enter(spmx_mesh *mesh, const char *activity) {
    SPMX_TRY(spmx_context_check_thread(mesh->context));
    mesh->activity = activity;
    mesh->line = 0;
    return SPMX_OK;
}

spmx_status spmx_context_agree(spmx_context *context, spmx_status status) {
    SPMX_REQUIRE(context);
    SPMX_TRY(spmx_context_enter(context->mesh, "agreeing on a status"));
    return spmx_conclude(context->mesh, status);
}

spmx_status spmx_context_compare(spmx_context *context, const void *bytes, size_t size, const char *what) {
    SPMX_REQUIRE(context);
    SPMX_TRY(spmx_context_enter(context->mesh, "a comparison between ranks"));
    if (size)
        SPMX_REQUIRE_ON(context->mesh, bytes);
    return spmx_conclude(context->mesh,
                         spmx_check_same(context->mesh, XXH3_64bits(bytes, size), what ? what : "a value"));
}

static spmx_status reduce(spmx_mesh *mesh, int64_t *values, int count, spmx_reduction how) {
    if (count < 0 || (count && !values) || (unsigned)how > SPMX_REDUCE_MAX)
        return spmx_fail(SPMX_INVALID, "a reduction needs values, their count and an spmx_reduction");
    SPMX_TRY(spmx_check_same(mesh, 4 * (uint64_t)count + how, "the count or the kind of a reduction"));
    return count ? spmx_reduce(mesh, values, count, how) : SPMX_OK;
}

spmx_status spmx_context_reduce(spmx_context *context, int64_t *values, int count, spmx_reduction how) {
    SPMX_REQUIRE(context);
    SPMX_TRY(spmx_context_enter(context->mesh, "a reduction over the ranks"));
    return spmx_conclude(context->mesh, reduce(context->mesh, values, count, how));
}

static bool same_axes(const spmx_mesh *a, const spmx_mesh *b) {
    bool same = a->axis_count == b->axis_count;
    for (int i = 0; same && i < a->axis_count; i++)
        same = a->axes[i].size == b->axes[i].size && strcmp(a->axes[i].name, b->axes[i].name) == 0;
    return same;
}

spmx_status spmx_context_fix_mesh(spmx_context *context, const char *text) {
    if (text && !context->options.mesh) {
        spmx_mesh wanted = *context->mesh;
        SPMX_TRY(spmx_mesh_shape(context->mesh_fixed ? &wanted : context->mesh, text));
        if (context->mesh_fixed && !same_axes(&wanted, context->mesh))
            return spmx_fail(SPMX_INVALID,
                             "mesh %s: an earlier program or tensor has made the context's mesh %s; give the "
                             "mesh in the context's options",
                             text, spmx_mesh_text(context->mesh).text);
    }
    context->mesh_fixed = true;
    return SPMX_OK;
}

spmx_source_options spmx_context_source_options(spmx_context *context, const char *missing) {
    return (spmx_source_options){.missing = missing,
                                 .progress = context->mesh->rank == 0 ? context->options.progress : NULL,
                                 .warn = context->mesh->rank == 0 ? context->options.warn : NULL,
                                 .listener = context->options.listener,
                                 .catalogs = &context->catalogs};
}

void spmx_context_warn(const spmx_context *context, const char *format, ...) {
    if (context->mesh->rank != 0 || !context->options.warn)
        return;
    char message[SPMX_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    context->options.warn(context->options.listener, message);
}
