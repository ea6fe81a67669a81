/* A file in memory, whose text rank 0 shares with the others. */
#include "core/memory.h"
#include "runtime/context.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct spmx_report {
    spmx_mesh *mesh;
    FILE *file;
    char *written; /* the C library's, as is its size */
    size_t size;
    spmx_buffer shared;
};

static spmx_status refuse(void) {
    return spmx_fail(SPMX_NO_MEMORY, "not enough memory for the text of a report");
}

spmx_status spmx_report_open(spmx_context *context, spmx_report **report, FILE **file) {
    SPMX_CLEAR(report);
    SPMX_CLEAR(file);
    SPMX_REQUIRE(context);
    SPMX_REQUIRE(report);
    SPMX_REQUIRE(file);
    spmx_report *made = NULL;
    SPMX_TRY(SPMX_NEW(made, 1));
    made->mesh = context->mesh;
    made->file = *file = open_memstream(&made->written, &made->size);
    if (!made->file) {
        spmx_free(made);
        return refuse();
    }
    *report = made;
    return SPMX_OK;
}

static spmx_status share(spmx_report *report) {
    char *text = NULL;
    if (fflush(report->file) != 0 || ferror(report->file) || report->size >= INT_MAX)
        return refuse();
    size_t size = report->size;
    SPMX_TRY(spmx_broadcast(report->mesh, &size, sizeof size, 0));
    SPMX_TRY(SPMX_RESERVE(&report->shared, text, (int64_t)size + 1));
    if (report->mesh->rank == 0)
        memcpy(text, report->written, size);
    text[size] = '\0';
    return spmx_broadcast(report->mesh, text, size, 0);
}

spmx_status spmx_report_read(spmx_report *report, const char **text) {
    SPMX_CLEAR(text);
    SPMX_REQUIRE(report);
    SPMX_TRY(spmx_context_enter(report->mesh, "reading a report"));
    SPMX_REQUIRE_ON(report->mesh, text);
    SPMX_TRY(spmx_conclude(report->mesh, share(report)));
    *text = report->shared.data;
    return SPMX_OK;
}

void spmx_report_close(spmx_report *report) {
    if (!report)
        return;
    fclose(report->file);
    free(report->written);
    spmx_buffer_release(&report->shared);
    spmx_free(report);
}
