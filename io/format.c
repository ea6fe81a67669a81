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
    ROW(mtx) ROW(tns) ROW(csv) ROW(tsv) ROW(table) ROW(edges) ROW(txt) ROW(svm) ROW(libsvm) \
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

/* Whether the text has one of the `extensions`, which each end in a space, at its end or before a dot or
 * colon.
 */
static bool has_extension(const char *text, const char *extensions) {
    for (const char *dot = text; (dot = strchr(dot, '.')); dot++) {
        spmx_label wanted = {""};
        spmx_label_add(&wanted, "%.*s ", (int)strcspn(dot + 1, ".:") + 1, dot);
        if (strcasestr(extensions, wanted.text))
            return true;
    }
    return false;
}

static const char *advice_for(const char *name) {
    if (has_extension(name, ".zip .tar .tgz .bz2 .xz .zst .7z "))
        return "unpack it first, since spmx unpacks only .gz";
    if (has_extension(name,
                      ".parquet .pq .orc .feather .arrow .avro .h5 .hdf5 .hdf .h5ad .loom .nc .mat .pkl "
                      ".pickle .joblib .pt .pth .xlsx .xls .ods .json .jsonl .rds .rdata .tfrecord .gml "
                      ".graphml .gexf .sqlite "))
        return SPMX_PYTHON_ADVICE;
    return "give one, as in FILE:format=csv, or " SPMX_PYTHON_ADVICE;
}

static spmx_label list_formats(bool generators) {
    spmx_label names = {""};
    for (const spmx_format *const *format = formats; *format; format++)
        if (is_generator(*format) == generators)
            spmx_label_add(&names, " %s", (*format)->name);
    return names;
}

static spmx_status refuse_unknown(const char *text) {
    struct stat about;
    if (stat(text, &about) == 0 && S_ISDIR(about.st_mode))
        return spmx_fail(SPMX_INVALID, "this is a directory, not a file");
    return spmx_fail(
        SPMX_INVALID,
        "unknown format; %s. A file's name ends in one of%s, or format= names one; the generators "
        "are%s%s",
        advice_for(text), list_formats(false).text, list_formats(true).text,
        strchr(text, ':') ? "; nor is there such a checkpoint's folder" : "");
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

/* The generator whose name stands before the first colon, if any. */
static const spmx_format *generator_of(const char *text) {
    size_t length = strcspn(text, ":");
    for (const spmx_format *const *format = formats; *format; format++)
        if (strlen((*format)->name) == length && memcmp((*format)->name, text, length) == 0)
            return *format;
    return NULL;
}

/* A number, a generator or a checkpoint. */
static spmx_status parse_without_extension(const char *text, spmx_pool *pool, spmx_address *address) {
    size_t length = strcspn(text, ":");
    if (spmx_cell_is_number((spmx_span){text, text + strlen(text)})) {
        *address = (spmx_address){.format = &spmx_fill_format, .is_number = true};
        return spmx_pool_copy(pool, &address->key, text, strlen(text));
    }
    if (!(address->format = generator_of(text)))
        return parse_checkpoint(text, pool, address);
    const char *key = text + length + 1;
    return text[length] ? spmx_pool_copy(pool, &address->key, key, strlen(key)) : SPMX_OK;
}

static bool is_file(const char *path) {
    struct stat about;
    spmx_disk_refresh(path);
    return stat(path, &about) == 0 && !S_ISDIR(about.st_mode);
}

/* Takes the first `length` bytes of the text for the path. */
static spmx_status cut_at(const char *text, size_t length, spmx_pool *pool, spmx_address *address) {
    const spmx_format *format = file_format(text, length);
    const char *rest = NULL;
    *address = (spmx_address){format, format, .compressed = ends_with(text, length, ".gz")};
    SPMX_TRY(spmx_pool_copy(pool, &address->path, text, length));
    if (!text[length])
        return SPMX_OK;
    SPMX_TRY(spmx_pool_copy(pool, &rest, text + length, strlen(text + length)));
    address->key = rest + 1;
    address->options = spmx_file_options_find(rest);
    return SPMX_OK;
}

/* With format=, the path is the shortest start of the text that is a file; if none is, the shortest of all,
 * unless that names a generator. */
static spmx_status cut_before_format(const char *text, const char *options, spmx_pool *pool,
                                     spmx_address *address) {
    for (const char *colon = strchr(text, ':'); colon && colon < options; colon = strchr(colon + 1, ':')) {
        SPMX_TRY(cut_at(text, (size_t)(colon - text), pool, address));
        if (is_file(address->path))
            return SPMX_OK;
    }
    *address = (spmx_address){0};
    return generator_of(text) ? SPMX_OK : cut_at(text, strcspn(text, ":"), pool, address);
}

/* Without it, the path is the shortest start that has a known extension and is a file; if none is a file, the
 * longest. */
static spmx_status cut_after_extension(const char *text, spmx_pool *pool, spmx_address *address) {
    for (size_t length = 0, size = strlen(text); length <= size; length++) {
        if ((length < size && text[length] != ':') || !file_format(text, length))
            continue;
        SPMX_TRY(cut_at(text, length, pool, address));
        if (address->format->has_keys && length < size && is_file(address->path))
            break;
    }
    return SPMX_OK;
}

static spmx_status check_address(const spmx_address *address) {
    if (address->compressed && !address->format->is_text)
        return spmx_fail(SPMX_INVALID, "only text formats may end in .gz, and %s is not one; unpack it first",
                         address->format->name);
    if (address->key && !address->format->has_keys)
        return spmx_fail(SPMX_INVALID,
                         "a %s file holds one tensor and takes no key; options are written OPTION=VALUE",
                         address->format->name);
    return SPMX_OK;
}

/* Paths and keys may both hold colons. */
spmx_status spmx_address_parse(const char *text, spmx_pool *pool, spmx_address *address) {
    const char *options = spmx_file_options_find(text);
    *address = (spmx_address){0};
    SPMX_TRY(options && spmx_file_options_name_format(options) && !is_file(text)
                 ? cut_before_format(text, options, pool, address)
                 : cut_after_extension(text, pool, address));
    if (!address->path)
        return parse_without_extension(text, pool, address);
    return address->options ? SPMX_OK : check_address(address);
}

static spmx_status follow_format(spmx_address *address, const char *word) {
    spmx_label name = {""};
    spmx_label_add(&name, ".%s", word + (*word == '.'));
    size_t length = strlen(name.text);
    bool compressed = ends_with(name.text, length, ".gz");
    const spmx_format *format = file_format(name.text, length);
    if (!format || strlen(format->name) + (compressed ? strlen(".gz") : 0) != length)
        return spmx_fail(SPMX_INVALID, "unknown format '%s'; format= takes one of%s; for any other, %s", word,
                         list_formats(false).text, SPMX_PYTHON_ADVICE);
    address->format = format;
    address->compressed |= compressed;
    return SPMX_OK;
}

spmx_status spmx_address_take_options(spmx_address *address, spmx_pool *pool, spmx_file_options *options) {
    SPMX_TRY(spmx_file_options_parse(address->options, options));
    if (!address->options)
        return SPMX_OK;
    if (options->given & SPMX_OPTION_FORMAT)
        SPMX_TRY(follow_format(address, options->format));
    if (address->options == address->key)
        address->key = NULL;
    else
        SPMX_TRY(
            spmx_pool_copy(pool, &address->key, address->key, (size_t)(address->options - 1 - address->key)));
    return check_address(address);
}
