/* ZIP archives of arrays, as NumPy makes them. */
#ifndef SPMX_IO_FORMATS_ZIP_H
#define SPMX_IO_FORMATS_ZIP_H

#include "io/formats/array_rows.h"
#include "io/formats/npy.h"

/* Reading. Rank 0 alone holds the archive; stored members are then read by all ranks, in place. */
typedef struct spmx_zip_reader spmx_zip_reader;

typedef struct spmx_zip_array {
    bool found, compressed;
    spmx_array array;
    uint64_t index;
    int64_t start, size; /* of the member, unpacked; it starts in the file only if it is not compressed */
    uint32_t crc;
} spmx_zip_array;

/* Collective. `*reader` is in the source's pool, and needs closing even after a failure. */
spmx_status spmx_zip_open(spmx_source *source, spmx_zip_reader **reader);
void spmx_zip_close(spmx_zip_reader *reader);
/* Frees what spmx_zip_open has put in the source's catalog. */
void spmx_zip_release_index(void *index);
/* Local, on a source that has not been opened: whether its archive has its key. */
bool spmx_zip_holds_key(spmx_source *source);
/* Collective. A NULL key finds the array of an archive that has only one. */
spmx_status spmx_zip_find(spmx_zip_reader *reader, const char *key, spmx_zip_array *member);
/* For a message; complete on rank 0 only, whose message is the one that counts. */
spmx_label spmx_zip_keys(const spmx_zip_reader *reader);
/* Collective: loads the whole array as `dtype`, and verifies its checksum. */
spmx_status spmx_zip_load(spmx_zip_reader *reader, const spmx_zip_array *member, spmx_dtype dtype,
                          const spmx_layout *layout, spmx_tensor **tensor);

/* Collective: verifies the checksum, and makes a cursor that works until the reader is closed. A compressed
 * member must be in C order, and is unpacked by each rank for itself. */
spmx_status spmx_zip_cursor(spmx_zip_reader *reader, const spmx_zip_array *member, spmx_dtype dtype,
                            spmx_array_cursor *cursor);

/* Writing. libzip takes a member from one process only, so the records of this plainest kind of archive,
 * ZIP64 without compression, are made here, around arrays that all ranks write. Starts as zeros but for the
 * first two. */
typedef struct spmx_zip_writer {
    spmx_mesh *mesh;
    spmx_sink *sink;
    spmx_crc crc; /* whoever writes the open member's elements adds them to this */
    spmx_npy_header header;
    spmx_buffer name, directory;
    int64_t start, size, count, directory_size;
} spmx_zip_writer;

/* All three are collective. Between the first two, the ranks write the elements from `offset` on. */
spmx_status spmx_zip_begin_array(spmx_zip_writer *writer, const char *key, const spmx_element *element,
                                 int rank, const int64_t *shape, int64_t *offset);
spmx_status spmx_zip_end_array(spmx_zip_writer *writer);
spmx_status spmx_zip_finish(spmx_zip_writer *writer);
void spmx_zip_writer_release(spmx_zip_writer *writer);

#endif
