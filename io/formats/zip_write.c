#include "io/formats/zip.h"

#include <stdio.h>
#include <string.h>

enum {
    LOCAL_HEADER = 0x04034b50,
    CENTRAL_HEADER = 0x02014b50,
    END = 0x06054b50,
    END_64 = 0x06064b50,
    END_64_LOCATOR = 0x07064b50,
    VERSION_ZIP64 = 45,
    MADE_ON_UNIX = 3 << 8,
    UTF8_NAME = 1 << 11,
    FIRST_DAY_OF_1980 = 1 << 5 | 1, /* a fixed date, so that equal tensors give equal files */
    ZIP64_FIELD = 1,
    REGULAR_FILE_MODE = 0100644,
    LOCAL_BYTES = 30 + 20, /* both without the name */
    CENTRAL_BYTES = 46 + 28,
    END_64_BYTES = 56,
    END_BYTES = END_64_BYTES + 20 + 22
};

static char *put(char *at, int64_t value, size_t bytes) {
    return mempcpy(at, &value, bytes);
}

/* From the version needed to the length of the extra field, which a member's two headers have alike. */
static char *put_shared_fields(char *at, const spmx_zip_writer *writer, int extra_numbers) {
    at = put(put(at, VERSION_ZIP64, 2), UTF8_NAME, 2);
    at = put(put(at, 0, 4), FIRST_DAY_OF_1980, 2);  /* stored, at midnight */
    at = put(put(at, writer->crc.value, 4), -1, 8); /* both sizes are in the extra field */
    return put(put(at, (int64_t)strlen(writer->name.data), 2), 4 + 8 * extra_numbers, 2);
}

static char *put_name_and_sizes(char *at, const spmx_zip_writer *writer, int extra_numbers) {
    at = put(stpcpy(at, writer->name.data), ZIP64_FIELD, 2);
    return put(put(put(at, INT64_C(8) * extra_numbers, 2), writer->size, 8), writer->size, 8);
}

spmx_status spmx_zip_begin_array(spmx_zip_writer *writer, const char *key, const spmx_element *element,
                                 int rank, const int64_t *shape, int64_t *offset) {
    size_t name_size = strlen(key) + strlen(".npy");
    if (name_size > UINT16_MAX)
        return spmx_fail(SPMX_UNSUPPORTED, "the key is too long for an archive");
    SPMX_TRY(spmx_buffer_reserve(&writer->name, NULL, 1, name_size + 1));
    snprintf(writer->name.data, name_size + 1, "%s.npy", key);
    writer->header = spmx_npy_make_header(element, rank, shape);
    writer->size = writer->header.size + spmx_product(shape, rank) * element->size;
    int64_t total = LOCAL_BYTES + (int64_t)name_size + writer->size;
    SPMX_TRY(spmx_sink_claim(writer->sink, total, &writer->start));
    writer->crc = (spmx_crc){.end = writer->start + total};
    *offset = writer->crc.end - writer->size + writer->header.size;
    return SPMX_OK;
}

spmx_status spmx_zip_end_array(spmx_zip_writer *writer) {
    const spmx_npy_header *header = &writer->header;
    int64_t content = writer->crc.end - writer->size, name_size = (int64_t)strlen(writer->name.data);
    spmx_crc_add(writer->mesh->rank == 0 ? &writer->crc : NULL, content, header->bytes, header->size);
    SPMX_TRY(spmx_crc_combine(writer->mesh, &writer->crc));
    if (writer->mesh->rank != 0)
        return SPMX_OK;
    char *record = NULL;
    SPMX_TRY(SPMX_GROW(&writer->directory, record, writer->directory_size + CENTRAL_BYTES + name_size));
    record += writer->directory_size;

    char *at = put_name_and_sizes(put_shared_fields(put(record, LOCAL_HEADER, 4), writer, 2), writer, 2);
    SPMX_TRY(spmx_sink_write_at(writer->sink, writer->start, record, (size_t)(at - record)));
    SPMX_TRY(spmx_sink_write_at(writer->sink, content, header->bytes, (size_t)header->size));

    at = put_shared_fields(put(put(record, CENTRAL_HEADER, 4), MADE_ON_UNIX | VERSION_ZIP64, 2), writer, 3);
    at =
        put(put(at, 0, 8), REGULAR_FILE_MODE, 2); /* no comment, the first disk, and no attributes but this */
    at = put(put_name_and_sizes(put(at, -1, 4), writer, 3), writer->start, 8);
    writer->directory_size += at - record;
    writer->count++;
    return SPMX_OK;
}

spmx_status spmx_zip_finish(spmx_zip_writer *writer) {
    if (writer->mesh->rank != 0)
        return SPMX_OK;
    int64_t start = writer->crc.end, size = writer->directory_size, count = writer->count;
    char end[END_BYTES], *at = put(put(end, END_64, 4), END_64_BYTES - 12, 8);
    at = put(put(put(at, VERSION_ZIP64, 2), VERSION_ZIP64, 2), 0, 8);
    at = put(put(put(put(at, count, 8), count, 8), size, 8), start, 8);
    at = put(put(put(put(at, END_64_LOCATOR, 4), 0, 4), start + size, 8), 1, 4);
    at = put(put(put(put(at, END, 4), 0, 4), spmx_min(count, UINT16_MAX), 2), spmx_min(count, UINT16_MAX), 2);
    put(put(put(at, spmx_min(size, UINT32_MAX), 4), spmx_min(start, UINT32_MAX), 4), 0, 2);
    SPMX_TRY(spmx_sink_append(writer->sink, writer->directory.data, (size_t)size));
    return spmx_sink_append(writer->sink, end, sizeof end);
}

void spmx_zip_writer_release(spmx_zip_writer *writer) {
    spmx_buffer_release(&writer->name);
    spmx_buffer_release(&writer->directory);
}
