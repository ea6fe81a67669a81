#include "io/format.h"

#include "io/checkpoint/folder.h"
#include "io/disk.h"
#include "io/formats/cell.h"

#include <string.h>
#include <sys/stat.h>

/* Each is defined as spmx_NAME_format in a file of its own. */
// clang-format off
#define FORMATS(ROW) \
    /* text */ \
    ROW(mtx) ROW(tns) ROW(csv) ROW(tsv) ROW(edges) ROW(txt) \
    /* binary */ \
    ROW(npy) ROW(npz) ROW(safetensors) \
    /* generators */ \
    ROW(fill) ROW(random) ROW(rmat) ROW(stencil) ROW(zipf)
// clang-format on

#define DECLARE(name) extern const spmx_format spmx_##name##_format;
#define LIST(name) &spmx_##name##_format,
FORMATS(DECLARE)
DECLARE(checkpoint) /* known by being a folder, not by its name */
static const spmx_format *const formats[] = {FORMATS(LIST) NULL};

static bool is_generator(const spmx_format *format) {
    return format->name[0] != '.';
}

static bool ends_with(const char *text, size_t length, const char *suffix) {
    size_t size = strlen(suffix);
    return length >= size && spmx_cell_is((spmx_span){text + length - size, text + length}, suffix);
}

/* The format that the first `length` bytes name as a file, if any. */
static const spmx_format *file_format(const char *text, size_t length) {
    length -= ends_with(text, length, ".gz") ? strlen(".gz") : 0;
    for (const spmx_format *const *format = formats; *format; format++)
        if (!is_generator(*format) && ends_with(text, length, (*format)->name))
            return *format;
    return NULL;
}

static spmx_status refuse_unknown(const char *text) {
    spmx_label files = {""}, generators = {""};
    struct stat about;
    if (stat(text, &about) == 0 && S_ISDIR(about.st_mode))
        return spmx_fail(SPMX_INVALID, "this is a directory, not a file");
    for (const spmx_format *const *format = formats; *format; format++)
        spmx_label_add(is_generator(*format) ? &generators : &files, " %s", (*format)->name);
    return spmx_fail(SPMX_INVALID,
                     "unknown format; a file's name ends in one of%s, and the generators are%s%s", files.text,
                     generators.text, strchr(text, ':') ? "; nor is there such a checkpoint's folder" : "");
}

/* A folder with a key counts as a checkpoint even without a manifest, so that the message can say so. */
static spmx_status parse_checkpoint(const char *text, spmx_pool *pool, spmx_address *address) {
    for (size_t length = 1, size = strlen(text); length <= size; length++) {
        char path[PATH_MAX];
        struct stat about;
        if (length < size && text[length] != ':')
            continue;
        if (spmx_path_print(path, "%.*s/%s", (int)length, text, length < size ? "." : SPMX_MANIFEST_NAME) !=
                SPMX_OK ||
            stat(path, &about) != 0)
            continue;
        address->format = &spmx_checkpoint_format;
        SPMX_TRY(spmx_pool_copy(pool, &address->path, text, length));
        return length < size ? spmx_pool_copy(pool, &address->key, text + length + 1, size - length - 1)
                             : SPMX_OK;
    }
    return refuse_unknown(text);
}

/* A number, a generator or a checkpoint. */
static spmx_status parse_without_extension(const char *text, spmx_pool *pool, spmx_address *address) {
    size_t length = strcspn(text, ":");
    if (spmx_cell_is_number((spmx_span){text, text + strlen(text)})) {
        *address = (spmx_address){.format = &spmx_fill_format, .is_number = true};
        return spmx_pool_copy(pool, &address->key, text, strlen(text));
    }
    for (const spmx_format *const *format = formats; *format; format++)
        if (strlen((*format)->name) == length && memcmp((*format)->name, text, length) == 0)
            address->format = *format;
    if (!address->format)
        return parse_checkpoint(text, pool, address);
    const char *key = text + length + 1;
    return text[length] ? spmx_pool_copy(pool, &address->key, key, strlen(key)) : SPMX_OK;
}

static bool is_file(const char *path) {
    struct stat about;
    spmx_disk_refresh(path);
    return stat(path, &about) == 0 && !S_ISDIR(about.st_mode);
}

/* Paths and keys may both hold colons. The path is the shortest start of the text that has a known extension
 * and is a file; if none is a file, the longest. */
spmx_status spmx_address_parse(const char *text, spmx_pool *pool, spmx_address *address) {
    *address = (spmx_address){0};
    for (size_t length = 0, size = strlen(text); length <= size; length++) {
        const spmx_format *format = length == size || text[length] == ':' ? file_format(text, length) : NULL;
        if (!format)
            continue;
        *address = (spmx_address){.format = format, .compressed = ends_with(text, length, ".gz")};
        SPMX_TRY(spmx_pool_copy(pool, &address->path, text, length));
        if (length < size)
            SPMX_TRY(spmx_pool_copy(pool, &address->key, text + length + 1, size - length - 1));
        if (format->has_keys && length < size && is_file(address->path))
            break;
    }
    if (!address->format)
        return parse_without_extension(text, pool, address);
    if (address->compressed && !address->format->is_text)
        return spmx_fail(SPMX_INVALID, "only text formats may end in .gz, and %s is not one",
                         address->format->name);
    if (address->key && !address->format->has_keys)
        return spmx_fail(SPMX_INVALID, "a %s file holds one tensor and takes no key", address->format->name);
    return SPMX_OK;
}
