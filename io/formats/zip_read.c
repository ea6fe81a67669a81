#include "io/formats/zip.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <zip.h>

#define SUFFIX ".npy"
#define LARGEST_MEMBER (INT64_C(1) << 44)
enum { DEFLATE_BEST_RATIO = 1032, TAIL_BYTES = 4096, PIECE_BYTES = 32 << 10 };

/* An archive as libzip holds it, which the sources of all its keys share. */
typedef struct directory {
    const spmx_file *file;
    zip_t *archive;
    zip_error_t error;
    int64_t position; /* where libzip reads next: the only way to learn from it where a member lies */
} directory;

struct spmx_zip_reader {
    spmx_source *source;
    zip_t *archive;
    zip_file_t *member;
    struct unpacker *unpackers;
};

/* A compressed member that this rank reads at offsets. It has an archive of its own, which no other thread
 * uses. */
typedef struct unpacker {
    directory directory;
    spmx_zip_reader reader;
    uint64_t index;
    int64_t position; /* in the member, if that is open */
    struct unpacker *next;
} unpacker;

static zip_int64_t serve_read(directory *d, void *bytes, zip_uint64_t wanted) {
    int64_t size = spmx_min((int64_t)wanted, d->file->size - d->position);
    if (spmx_file_read(d->file, d->position, bytes, size) != SPMX_OK) {
        zip_error_set(&d->error, ZIP_ER_READ, errno);
        return -1;
    }
    d->position += size;
    return size;
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t length, zip_source_cmd_t command) {
    directory *d = context;
    zip_uint64_t size = (zip_uint64_t)d->file->size;
    zip_int64_t position = 0;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ:
        return serve_read(d, data, length);
    case ZIP_SOURCE_SEEK:
        position = zip_source_seek_compute_offset((zip_uint64_t)d->position, size, data, length, &d->error);
        d->position = position < 0 ? d->position : position;
        return position < 0 ? -1 : 0;
    case ZIP_SOURCE_TELL:
        return d->position;
    case ZIP_SOURCE_STAT:
        ((zip_stat_t *)data)->size = size;
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&d->error, data, length);
    default:
        return 0;
    }
}

static spmx_status refuse(zip_error_t *error) {
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY)
        return spmx_fail(SPMX_NO_MEMORY, "not enough memory to read the archive");
    return spmx_fail(SPMX_INVALID,
                     "the archive is damaged, cut short or of another kind: %s; format= names another format",
                     zip_error_strerror(error));
}

static spmx_status read_directory(directory *d) {
    if (d->file->size == 0)
        return spmx_fail(SPMX_INVALID, "the file is empty");
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *bytes = zip_source_function_create(serve, d, &error);
    if (bytes && !(d->archive = zip_open_from_source(bytes, ZIP_RDONLY, &error)))
        zip_source_free(bytes);
    spmx_status status = d->archive ? SPMX_OK : refuse(&error);
    zip_error_fini(&error);
    return status;
}

static spmx_status open_archive(spmx_zip_reader *reader) {
    spmx_catalog *catalog = reader->source->catalog;
    if (!catalog->index)
        SPMX_TRY(spmx_allocate_zeros(&catalog->index, 1, sizeof(directory)));
    directory *d = catalog->index;
    if (!d->archive) {
        *d = (directory){.file = &catalog->file};
        SPMX_TRY(read_directory(d));
    }
    reader->archive = d->archive;
    return SPMX_OK;
}

void spmx_zip_release_index(void *index) {
    zip_discard(((directory *)index)->archive);
    spmx_free(index);
}

spmx_status spmx_zip_open(spmx_source *source, spmx_zip_reader **reader) {
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, *reader, 1));
    (*reader)->source = source;
    return spmx_agree(source->mesh, source->mesh->rank == 0 ? open_archive(*reader) : SPMX_OK);
}

static void close_member(spmx_zip_reader *reader) {
    if (reader->member)
        zip_fclose(reader->member);
    reader->member = NULL;
}

void spmx_zip_close(spmx_zip_reader *reader) {
    if (!reader)
        return;
    close_member(reader);
    for (unpacker *u = reader->unpackers; u; u = u->next) {
        close_member(&u->reader);
        zip_discard(u->directory.archive);
    }
}

static spmx_status next_in_member(void *stream, void *bytes, int64_t size) {
    spmx_zip_reader *reader = stream;
    zip_int64_t got = zip_fread(reader->member, bytes, (zip_uint64_t)size);
    if (got < 0)
        return refuse(zip_file_get_error(reader->member));
    return got == size ? SPMX_OK : spmx_fail(SPMX_INVALID, "the archive is damaged: a member is cut short");
}

/* Leaves the member open at its first element. */
static spmx_status open_member(spmx_zip_reader *reader, uint64_t index, int64_t size, spmx_array *array) {
    close_member(reader);
    if (!(reader->member = zip_fopen_index(reader->archive, index, 0)))
        return refuse(zip_get_error(reader->archive));
    return spmx_npy_read_header(next_in_member, reader, size, array);
}

static spmx_status check_claims(const zip_stat_t *about, int64_t file_size) {
    bool stored = about->comp_method == ZIP_CM_STORE;
    if (about->encryption_method != ZIP_EM_NONE || (!stored && about->comp_method != ZIP_CM_DEFLATE))
        return spmx_fail(SPMX_UNSUPPORTED,
                         "%s is encrypted, or packed by another method than deflate; " SPMX_PYTHON_ADVICE,
                         about->name);
    if (about->comp_size > (zip_uint64_t)file_size ||
        (stored ? about->size != about->comp_size : about->size / DEFLATE_BEST_RATIO > about->comp_size))
        return spmx_fail(SPMX_INVALID, "the archive is damaged: %s claims %s, more than it holds",
                         about->name, spmx_bytes_text((double)about->size).text);
    if (about->size > LARGEST_MEMBER)
        return spmx_fail(SPMX_UNSUPPORTED, "%s unpacks to more than the limit of %s", about->name,
                         spmx_bytes_text(LARGEST_MEMBER).text);
    return SPMX_OK;
}

static spmx_status locate(zip_t *archive, const char *key, spmx_pool *pool, zip_int64_t *index) {
    char *name = NULL;
    SPMX_TRY(SPMX_POOL_NEW(pool, name, (int64_t)(strlen(key) + sizeof SUFFIX)));
    snprintf(name, strlen(key) + sizeof SUFFIX, "%s" SUFFIX, key);
    if ((*index = zip_name_locate(archive, name, 0)) < 0)
        *index = zip_name_locate(archive, key, 0);
    return SPMX_OK;
}

bool spmx_zip_holds_key(spmx_source *source) {
    zip_t *archive = zip_open(source->address.path, ZIP_RDONLY, NULL);
    zip_int64_t index = -1;
    bool holds =
        archive && locate(archive, source->address.key, &source->pool, &index) == SPMX_OK && index >= 0;
    zip_discard(archive);
    return holds;
}

static spmx_status refuse_tail(void) {
    return spmx_fail(SPMX_INVALID, "the archive is damaged: a member goes on after its array");
}

/* Where the elements end: in the file if the member is stored, else in the unpacked member. */
static int64_t end_of(const spmx_array *array) {
    return array->offset + spmx_box_count(&array->box) * array->element.size;
}

static spmx_status describe(spmx_zip_reader *reader, const char *key, spmx_zip_array *member) {
    zip_int64_t index = zip_get_num_entries(reader->archive, 0) == 1 ? 0 : -1;
    if (key)
        SPMX_TRY(locate(reader->archive, key, &reader->source->pool, &index));
    if (index < 0)
        return SPMX_OK;
    zip_stat_t about;
    if (zip_stat_index(reader->archive, (zip_uint64_t)index, 0, &about) != 0)
        return refuse(zip_get_error(reader->archive));
    SPMX_TRY(check_claims(&about, reader->source->file.size));
    *member = (spmx_zip_array){.found = true,
                               .compressed = about.comp_method != ZIP_CM_STORE,
                               .index = (uint64_t)index,
                               .size = (int64_t)about.size,
                               .crc = about.crc};
    SPMX_TRY(
        spmx_fail_at(open_member(reader, member->index, member->size, &member->array), "%s", about.name));
    const directory *d = reader->source->catalog->index;
    member->start = member->compressed ? 0 : d->position - member->array.offset;
    member->array.offset += member->start;
    close_member(reader);
    return SPMX_OK;
}

spmx_status spmx_zip_find(spmx_zip_reader *reader, const char *key, spmx_zip_array *member) {
    *member = (spmx_zip_array){0};
    if (reader->archive)
        SPMX_TRY(describe(reader, key, member));
    return spmx_broadcast(reader->source->mesh, member, sizeof *member, 0);
}

spmx_label spmx_zip_keys(const spmx_zip_reader *reader) {
    spmx_label keys = {""};
    for (zip_int64_t i = 0; reader->archive && i < zip_get_num_entries(reader->archive, 0); i++) {
        const char *name = zip_get_name(reader->archive, (zip_uint64_t)i, 0);
        const char *dot = name ? strrchr(name, '.') : NULL;
        if (dot && strcmp(dot, SUFFIX) == 0)
            spmx_label_add(&keys, "%s%.*s", *keys.text ? ", " : "", (int)(dot - name), name);
    }
    return *keys.text ? keys : (spmx_label){"no arrays"};
}

/* libzip compares the checksum once it has been asked for more than there is. */
static spmx_status read_to_end(spmx_zip_reader *reader) {
    char tail[TAIL_BYTES];
    zip_int64_t got = zip_fread(reader->member, tail, sizeof tail);
    if (got < 0)
        return refuse(zip_file_get_error(reader->member));
    return got ? refuse_tail() : SPMX_OK;
}

static spmx_status add_bytes(const spmx_zip_reader *reader, int64_t at, int64_t end, spmx_crc *crc) {
    char bytes[PIECE_BYTES];
    for (; at < end; at += PIECE_BYTES) {
        int64_t size = spmx_min(PIECE_BYTES, end - at);
        SPMX_TRY(spmx_file_read(&reader->source->file, at, bytes, size));
        spmx_crc_add(crc, at, bytes, size);
    }
    return SPMX_OK;
}

static spmx_status check_crc(const spmx_zip_reader *reader, const spmx_zip_array *member, spmx_crc *crc) {
    SPMX_TRY(spmx_crc_combine(reader->source->mesh, crc));
    if (end_of(&member->array) != crc->end)
        return refuse_tail();
    return crc->value == member->crc ? SPMX_OK : spmx_fail(SPMX_INVALID, "the archive is damaged: CRC error");
}

static spmx_status load_stored(spmx_zip_reader *reader, const spmx_zip_array *member, const spmx_type *type,
                               const spmx_layout *layout, spmx_tensor **tensor) {
    spmx_crc crc = {.end = member->start + member->size};
    if (reader->archive)
        SPMX_TRY(add_bytes(reader, member->start, member->array.offset, &crc));
    SPMX_TRY(spmx_array_load(reader->source, &member->array, &(spmx_array_input){.crc = &crc}, type, layout,
                             tensor));
    return check_crc(reader, member, &crc);
}

static spmx_status load_compressed(spmx_zip_reader *reader, const spmx_zip_array *member,
                                   const spmx_type *type, const spmx_layout *layout, spmx_tensor **tensor) {
    spmx_array_input input = {.next = next_in_member, .stream = reader};
    spmx_array again;
    if (reader->archive)
        SPMX_TRY(open_member(reader, member->index, member->size, &again));
    SPMX_TRY(spmx_array_load(reader->source, &member->array, &input, type, layout, tensor));
    return reader->archive ? read_to_end(reader) : SPMX_OK;
}

spmx_status spmx_zip_load(spmx_zip_reader *reader, const spmx_zip_array *member, spmx_dtype dtype,
                          const spmx_layout *layout, spmx_tensor **tensor) {
    spmx_type type = spmx_array_type(&member->array);
    type.dtype = dtype;
    *tensor = NULL;
    spmx_status status =
        (member->compressed ? load_compressed : load_stored)(reader, member, &type, layout, tensor);
    if (status != SPMX_OK) {
        spmx_tensor_release(*tensor);
        *tensor = NULL;
    }
    return status;
}

static spmx_status unpack_at(unpacker *u, int64_t offset, void *to, int64_t size) {
    char skipped[PIECE_BYTES];
    if (!u->reader.member || offset < u->position) {
        close_member(&u->reader);
        u->position = 0;
        if (!(u->reader.member = zip_fopen_index(u->directory.archive, u->index, 0)))
            return refuse(zip_get_error(u->directory.archive));
    }
    for (int64_t step = 0; u->position < offset; u->position += step) {
        step = spmx_min(PIECE_BYTES, offset - u->position);
        SPMX_TRY(next_in_member(&u->reader, skipped, step));
    }
    u->position += size;
    return next_in_member(&u->reader, to, size);
}

static spmx_status fetch_unpacked(void *state, int64_t offset, void *to, int64_t size) {
    spmx_status status = unpack_at(state, offset, to, size);
    if (status != SPMX_OK)
        close_member(&((unpacker *)state)->reader);
    return status;
}

spmx_status spmx_zip_cursor(spmx_zip_reader *reader, const spmx_zip_array *member, spmx_dtype dtype,
                            spmx_array_cursor *cursor) {
    spmx_source *source = reader->source;
    spmx_mesh *mesh = source->mesh;
    *cursor = spmx_array_cursor_in_file(source, &member->array, dtype);
    if (!member->compressed) {
        spmx_crc crc = {.end = member->start + member->size};
        SPMX_TRY(add_bytes(reader, member->start + spmx_share(member->size, mesh->rank, mesh->size),
                           member->start + spmx_share(member->size, mesh->rank + 1, mesh->size), &crc));
        return check_crc(reader, member, &crc);
    }
    unpacker *u = NULL;
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, u, 1));
    *u = (unpacker){.directory.file = &source->file, .index = member->index, .next = reader->unpackers};
    reader->unpackers = cursor->context = u;
    cursor->fetch = fetch_unpacked;
    SPMX_TRY(read_directory(&u->directory));
    if (mesh->rank == 0) {
        SPMX_TRY(unpack_at(u, end_of(&member->array), &(char){0}, 0));
        SPMX_TRY(read_to_end(&u->reader));
    }
    return spmx_agree(mesh, SPMX_OK);
}
