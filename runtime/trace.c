/* The timelines of all ranks as one file in the Trace Event Format: a process for each rank. */
#include "core/clock.h"
#include "runtime/instance.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CLOCK_MEETINGS = 8 };

static const char *const phase_names[] = {"compute", "exchange", "wait", "step"};

/* Collective: finds when rank 0 started to record, by this rank's clock. Every rank enters an agreement
 * before any leaves it, which bounds the offset between two clocks. If the bounds allow an offset of 0, the
 * clocks are taken to be the same. */
static spmx_status find_origin(spmx_mesh *mesh, double start, double *origin) {
    double least = -INFINITY, most = INFINITY;
    for (int meeting = 0; meeting < CLOCK_MEETINGS; meeting++) {
        double entered = spmx_now();
        SPMX_TRY(spmx_agree(mesh, SPMX_OK));
        double left = spmx_now(), firsts[] = {entered, left, start};
        SPMX_TRY(spmx_broadcast(mesh, firsts, sizeof firsts, 0));
        least = fmax(least, entered - firsts[1]);
        most = fmin(most, left - firsts[0]);
        *origin = firsts[2] + (least <= 0 && most >= 0 ? 0 : (least + most) / 2);
    }
    return SPMX_OK;
}

static bool put_event(json_t *event, FILE *file) {
    bool written = event && fputs(",\n", file) >= 0 &&
                   json_dumpf(event, file, JSON_COMPACT | JSON_REAL_PRECISION(15)) == 0;
    json_decref(event);
    return written;
}

/* Whole nanoseconds, so that rounding cannot make neighbours overlap. */
static json_int_t nanoseconds(double time, double origin) {
    return llround(1e9 * fmax(time - origin, 0));
}

static bool put_stretch(const spmx_instance *instance, const spmx_stretch *stretch, double origin,
                        FILE *file) {
    json_int_t start = nanoseconds(stretch->start, origin), end = nanoseconds(stretch->end, origin);
    json_t *name =
        stretch->op ? json_sprintf("%s: %s", stretch->op, stretch->step) : json_string(stretch->step);
    // clang-format off
    json_t *event = json_pack("{so ss ss si si sf sf s{si sI sI}}",
        "name", name, "cat", phase_names[stretch->phase], "ph", "X",
        "pid", instance->mesh->rank + 1, "tid", instance->mesh->rank + 1,
        "ts", (double)start / 1e3, "dur", (double)(end - start) / 1e3,
        "args", "line", stretch->line, "bytes", (json_int_t)stretch->bytes, "flops", (json_int_t)stretch->flops);
    // clang-format on
    return put_event(event, file);
}

static bool put_rank(const spmx_instance *instance, double origin, FILE *file) {
    const spmx_profile *profile = instance->profile;
    int rank = instance->mesh->rank;
    json_t *name = json_sprintf("rank %d%s", rank,
                                profile->stretch_count == profile->capacity ? " (first steps only)" : "");
    bool written = put_event(json_pack("{ss ss si s{so}}", "name", "process_name", "ph", "M", "pid", rank + 1,
                                       "args", "name", name),
                             file);
    for (int64_t i = 0; written && i < profile->stretch_count; i++)
        written = put_stretch(instance, &profile->timeline[i], origin, file);
    return written;
}

static spmx_status put_all(const spmx_peer_bytes *inbox, FILE *file) {
    bool written = fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", file) >= 0;
    for (int p = 0; written && p < inbox->manifest.count; p++) {
        const spmx_parcel *parcel = &inbox->manifest.parcels[p];
        size_t comma = p == 0, size = (size_t)parcel->count - comma;
        written = fwrite((const char *)inbox->bytes.data + parcel->first + comma, 1, size, file) == size;
    }
    written = written && fputs("\n]}\n", file) >= 0;
    return written ? SPMX_OK : spmx_fail(SPMX_IO_ERROR, "cannot write the trace: %s", strerror(errno));
}

static spmx_status write_trace(const spmx_instance *instance, FILE *file) {
    if (!instance->options.trace)
        return spmx_fail(SPMX_INVALID, "the instance was created without the trace option");
    double origin = 0;
    char *text = NULL;
    size_t size = 0;
    spmx_peer_bytes inbox = {0};
    SPMX_TRY(find_origin(instance->mesh, instance->profile->start, &origin));
    FILE *memory = open_memstream(&text, &size);
    bool written = memory && put_rank(instance, origin, memory);
    written = memory && fclose(memory) == 0 && written;
    spmx_status status =
        written ? spmx_gather_to_first(instance->mesh, text, size, &inbox)
                : spmx_fail(SPMX_NO_MEMORY, "not enough memory for the trace, or a name in it is not UTF-8");
    free(text);
    if (status == SPMX_OK && instance->mesh->rank == 0 && file)
        status = put_all(&inbox, file);
    spmx_peer_bytes_release(&inbox);
    return status;
}

spmx_status spmx_instance_write_trace(spmx_instance *instance, FILE *file) {
    SPMX_REQUIRE(instance);
    SPMX_TRY(spmx_context_enter(instance->mesh, "gathering the trace"));
    return spmx_conclude(instance->mesh, write_trace(instance, file));
}
