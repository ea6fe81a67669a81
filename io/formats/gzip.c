#include "io/formats/gzip.h"

#include "core/memory.h"
#include "core/type.h"

#include <string.h>
#include <zlib.h>

enum { CHUNK = 64 << 10, GZIP_WINDOW = 15 + 16 };

struct spmx_gzip {
    const spmx_file *file;
    z_stream inflater;
    int64_t fetched, unpacked; /* bytes of the file, and of its data */
    bool in_member;
    Bytef input[CHUNK];
    char passed[CHUNK];
};

static spmx_status refuse(int code) {
    if (code == Z_MEM_ERROR)
        return spmx_fail(SPMX_NO_MEMORY, "not enough memory to unpack the file");
    return spmx_fail(SPMX_INVALID, "the compressed data is %s; fetch or pack the file again",
                     code == Z_BUF_ERROR ? "cut short" : "damaged");
}

spmx_status spmx_gzip_open(const spmx_file *file, spmx_gzip **gzip) {
    char magic[2] = "";
    *gzip = NULL;
    SPMX_TRY(spmx_file_read(file, 0, magic, spmx_min(file->size, sizeof magic)));
    if (memcmp(magic, "\x1f\x8b", sizeof magic) != 0)
        return SPMX_OK;
    SPMX_TRY(SPMX_NEW(*gzip, 1));
    (*gzip)->file = file;
    return inflateInit2(&(*gzip)->inflater, GZIP_WINDOW) == Z_OK ? SPMX_OK : refuse(Z_MEM_ERROR);
}

void spmx_gzip_close(spmx_gzip *gzip) {
    if (gzip)
        inflateEnd(&gzip->inflater);
    spmx_free(gzip);
}

int64_t spmx_gzip_consumed(const spmx_gzip *gzip) {
    return gzip->fetched - gzip->inflater.avail_in;
}

/* Leaves no input only at the end of the file. */
static spmx_status fetch(spmx_gzip *gzip) {
    int64_t bytes = spmx_min(gzip->file->size - gzip->fetched, CHUNK);
    if (gzip->inflater.avail_in)
        return SPMX_OK;
    SPMX_TRY(spmx_file_read(gzip->file, gzip->fetched, gzip->input, bytes));
    gzip->fetched += bytes;
    gzip->inflater.next_in = gzip->input;
    gzip->inflater.avail_in = (unsigned)bytes;
    return SPMX_OK;
}

static spmx_status unpack(spmx_gzip *gzip, char *to, int64_t *bytes) {
    z_stream *z = &gzip->inflater;
    z->next_out = (Bytef *)to;
    z->avail_out = (unsigned)*bytes;
    while (z->avail_out) {
        SPMX_TRY(fetch(gzip));
        if (!gzip->in_member && !z->avail_in)
            break;
        if (!gzip->in_member && !*z->next_in) { /* padding */
            z->next_in++, z->avail_in--;
            continue;
        }
        if (!gzip->in_member)
            inflateReset(z);
        int code = inflate(z, Z_NO_FLUSH);
        gzip->in_member = code != Z_STREAM_END;
        if (code != Z_OK && code != Z_STREAM_END) {
            gzip->unpacked = INT64_MAX; /* so that another read starts afresh */
            return refuse(code);
        }
    }
    *bytes -= z->avail_out;
    gzip->unpacked += *bytes;
    return SPMX_OK;
}

spmx_status spmx_gzip_read(spmx_gzip *gzip, int64_t offset, char *to, int64_t *bytes) {
    if (offset < gzip->unpacked) {
        gzip->fetched = gzip->unpacked = gzip->inflater.avail_in = 0;
        gzip->in_member = false;
    }
    for (int64_t passed = 1; passed && gzip->unpacked < offset;) {
        passed = spmx_min(offset - gzip->unpacked, CHUNK);
        SPMX_TRY(unpack(gzip, gzip->passed, &passed));
    }
    return unpack(gzip, to, bytes);
}
