/* A rank learns the offset of its part only in spmx_sink_join, from the sizes of the parts before it. Until
 * then it keeps the part in a buffer, and what overflows that in an unlinked temporary file, the spool. Rank
 * 0's part comes first, so it writes straight to the output. */
#include "io/sink.h"

#include "core/memory.h"
#include "core/type.h"
#include "io/disk.h"
#include "io/file.h"
#include "io/staging.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

enum { BUFFER_BYTES = 1 << 20, GZIP_WINDOW = 15 + 16, GZIP_MEMORY_LEVEL = 8 };

struct spmx_sink {
    spmx_mesh *mesh;
    spmx_staging *staging;
    int draft, spool;
    int draft_error; /* why this rank could not open the draft, which matters only if it writes */
    bool owns_draft;
    int64_t end;     /* of what has been joined and claimed */
    int64_t flushed; /* bytes of this rank's part that have left the buffer */
    char *buffer;
    size_t buffered;
    bool gzip;
    z_stream deflater;
};

static void *zlib_allocate(void *unused, unsigned count, unsigned size) {
    (void)unused;
    void *memory = NULL;
    return spmx_allocate(&memory, count, size) == SPMX_OK ? memory : NULL;
}

static void zlib_free(void *unused, void *memory) {
    (void)unused;
    spmx_free(memory);
}

static spmx_status start(spmx_sink *sink, const char *path, bool gzip) {
    spmx_mesh *mesh = sink->mesh;
    spmx_staging_names names = {0};
    if (mesh->rank == 0)
        SPMX_TRY(spmx_staging_choose(path, &names));
    SPMX_TRY(spmx_broadcast(mesh, &names, sizeof names, 0));
    /* Every rank registers the draft for removal on a signal, since a launcher may kill the other ranks as
     * soon as one has exited. */
    SPMX_TRY(spmx_staging_begin(&names, &sink->staging));
    if (mesh->rank == 0)
        SPMX_TRY(spmx_staging_create(sink->staging, &sink->draft));
    sink->owns_draft = mesh->rank == 0;
    SPMX_TRY(spmx_agree(mesh, SPMX_OK));
    if (mesh->size > 1) {
        spmx_disk_close(&sink->draft);
        sink->draft = spmx_disk_open_shared(names.draft, mesh->rank);
        sink->draft_error = errno;
    }
    sink->deflater = (z_stream){.zalloc = zlib_allocate, .zfree = zlib_free};
    if (gzip && deflateInit2(&sink->deflater, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                             GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return SPMX_NO_MEMORY; /* with zlib_allocate's message */
    sink->gzip = gzip;
    return spmx_agree(mesh, SPMX_OK);
}

spmx_status spmx_sink_open(spmx_mesh *mesh, const char *path, bool gzip, spmx_sink **sink) {
    *sink = NULL;
    SPMX_TRY(SPMX_NEW(*sink, 1));
    **sink = (spmx_sink){.mesh = mesh, .draft = -1, .spool = -1};
    spmx_status status = start(*sink, path, gzip);
    if (status != SPMX_OK) {
        spmx_sink_close(*sink);
        *sink = NULL;
    }
    return status;
}

static void let_go(spmx_sink *sink) {
    spmx_disk_close(&sink->draft);
    spmx_disk_close(&sink->spool);
    if (sink->gzip)
        deflateEnd(&sink->deflater);
    sink->gzip = false;
    spmx_free(sink->buffer);
    sink->buffer = NULL;
}

void spmx_sink_close(spmx_sink *sink) {
    if (!sink)
        return;
    let_go(sink);
    if (sink->owns_draft)
        unlink(sink->staging->names.draft);
    spmx_staging_end(sink->staging);
    spmx_free(sink);
}

const char *spmx_sink_target(const spmx_sink *sink) {
    return sink->staging->names.target;
}

static spmx_status check_reach(const spmx_sink *sink) {
    if (sink->draft >= 0)
        return SPMX_OK;
    errno = sink->draft_error;
    spmx_status status = spmx_disk_fail("open the file that rank 0 made");
    return spmx_fail(status, "rank %d %s (outputs need a folder that all ranks share)", sink->mesh->rank,
                     spmx_error_message());
}

spmx_status spmx_sink_write_at(spmx_sink *sink, int64_t offset, const void *bytes, size_t size) {
    if (size == 0)
        return SPMX_OK;
    SPMX_TRY(check_reach(sink));
    return spmx_disk_write(sink->draft, offset, bytes, size);
}

static spmx_status flush(spmx_sink *sink) {
    if (sink->mesh->rank == 0) {
        SPMX_TRY(spmx_sink_write_at(sink, sink->end + sink->flushed, sink->buffer, sink->buffered));
    } else {
        SPMX_TRY(check_reach(sink));
        if (sink->spool < 0)
            SPMX_TRY(spmx_staging_spool(sink->staging, &sink->spool));
        SPMX_TRY(spmx_disk_write(sink->spool, sink->flushed, sink->buffer, sink->buffered));
    }
    sink->flushed += (int64_t)sink->buffered;
    sink->buffered = 0;
    return SPMX_OK;
}

static spmx_status make_room(spmx_sink *sink) {
    if (!sink->buffer)
        return spmx_allocate(&sink->buffer, BUFFER_BYTES, 1);
    return sink->buffered == BUFFER_BYTES ? flush(sink) : SPMX_OK;
}

/* Moves as much as fits into the buffer, and says how much of `bytes` that took. */
static size_t compress_some(spmx_sink *sink, const char *bytes, size_t size, int mode, bool *ended) {
    z_stream *deflater = &sink->deflater;
    unsigned offered = (unsigned)spmx_min((int64_t)size, BUFFER_BYTES);
    deflater->next_in = (const Bytef *)bytes;
    deflater->avail_in = offered;
    deflater->next_out = (Bytef *)sink->buffer + sink->buffered;
    deflater->avail_out = (unsigned)(BUFFER_BYTES - sink->buffered);
    *ended = deflate(deflater, mode) == Z_STREAM_END;
    sink->buffered = BUFFER_BYTES - deflater->avail_out;
    return offered - deflater->avail_in;
}

static size_t copy_some(spmx_sink *sink, const char *bytes, size_t size) {
    size_t taken = (size_t)spmx_min((int64_t)size, (int64_t)(BUFFER_BYTES - sink->buffered));
    memcpy(sink->buffer + sink->buffered, bytes, taken);
    sink->buffered += taken;
    return taken;
}

spmx_status spmx_sink_append(spmx_sink *sink, const void *bytes, size_t size) {
    bool ended = false;
    for (size_t done = 0; done < size;) {
        const char *rest = (const char *)bytes + done;
        SPMX_TRY(make_room(sink));
        done += sink->gzip ? compress_some(sink, rest, size - done, Z_NO_FLUSH, &ended)
                           : copy_some(sink, rest, size - done);
    }
    return SPMX_OK;
}

spmx_status spmx_sink_print(spmx_sink *sink, const char *format, ...) {
    char text[SPMX_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= (int)sizeof text)
        return spmx_fail(SPMX_UNSUPPORTED, "cannot print more than %zu bytes at once", sizeof text - 1);
    return spmx_sink_append(sink, text, (size_t)length);
}

/* Ends this rank's gzip member. At the start of the file rank 0 writes one even with no data, since an empty
 * file is not valid gzip. */
static spmx_status end_member(spmx_sink *sink) {
    if (sink->deflater.total_in == 0 && (sink->mesh->rank != 0 || sink->end > 0))
        return SPMX_OK;
    for (bool ended = false; !ended;) {
        SPMX_TRY(make_room(sink));
        compress_some(sink, NULL, 0, Z_FINISH, &ended);
    }
    deflateReset(&sink->deflater);
    return SPMX_OK;
}

static spmx_status unspool(spmx_sink *sink, int64_t offset) {
    spmx_file spool = {.is_open = true, .descriptor = sink->spool, .size = sink->flushed};
    for (int64_t done = 0; done < sink->flushed; done += BUFFER_BYTES) {
        SPMX_TRY(spmx_file_read(&spool, done, sink->buffer, BUFFER_BYTES));
        SPMX_TRY(spmx_sink_write_at(sink, offset + done, sink->buffer, BUFFER_BYTES));
    }
    spmx_disk_close(&sink->spool);
    return SPMX_OK;
}

spmx_status spmx_sink_join(spmx_sink *sink) {
    int64_t before = 0, total = 0;
    if (sink->gzip)
        SPMX_TRY(end_member(sink));
    SPMX_TRY(spmx_prefix_sum(sink->mesh, sink->flushed + (int64_t)sink->buffered, &before, &total));
    SPMX_TRY(spmx_sink_write_at(sink, sink->end + before + sink->flushed, sink->buffer, sink->buffered));
    if (sink->spool >= 0)
        SPMX_TRY(unspool(sink, sink->end + before));
    sink->end += total;
    sink->flushed = 0;
    sink->buffered = 0;
    return SPMX_OK;
}

spmx_status spmx_sink_claim(spmx_sink *sink, int64_t size, int64_t *offset) {
    SPMX_TRY(spmx_sink_join(sink));
    *offset = sink->end;
    sink->end += size;
    return SPMX_OK;
}

spmx_status spmx_sink_finish(spmx_sink *sink) {
    SPMX_TRY(spmx_sink_join(sink));
    if (sink->draft >= 0)
        SPMX_TRY(spmx_disk_settle(&sink->draft));
    let_go(sink);
    return spmx_agree(sink->mesh, SPMX_OK);
}

spmx_status spmx_sink_commit(spmx_sink *const *sinks, int count) {
    if (count == 0)
        return SPMX_OK;
    spmx_mesh *mesh = sinks[0]->mesh;
    spmx_staging **stagings = NULL;
    spmx_status status = spmx_agree(mesh, SPMX_NEW(stagings, count));
    for (int i = 0; i < count && status == SPMX_OK; i++)
        stagings[i] = sinks[i]->staging;
    if (status == SPMX_OK && mesh->rank == 0)
        status = spmx_staging_publish(stagings, count);
    spmx_free(stagings);
    return spmx_agree(mesh, status);
}
