/* Faulty .npz files, and the limits of the binary formats. */
#include "tests/io/groups.h"
#include "tests/io/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zip.h>

/* A vector of i64, or without a count, a string. */
typedef struct member {
    const char *name;
    int count;
    const void *values;
} member;

#define NUMBERS(...)                                                                                         \
    sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]) {                                        \
        __VA_ARGS__                                                                                          \
    }

static const member matrix[] = {
    {"format", 0, "csr"},          {"shape", NUMBERS(3, 2)},        {"data", NUMBERS(7, 0, 9)},
    {"indices", NUMBERS(1, 0, 1)}, {"indptr", NUMBERS(0, 2, 2, 3)},
};

static void add_member(zip_t *archive, const member *m, int method) {
    enum { PREAMBLE = 10, HEADER = 118 };
    spmx_label name = {""}, shape = {""};
    size_t size = m->count ? (size_t)m->count * sizeof(int64_t) : strlen(m->values);
    char *bytes = memset(malloc(PREAMBLE + HEADER + size), ' ', PREAMBLE + HEADER);
    spmx_label_add(&name, "%s.npy", m->name);
    spmx_label_add(&shape, m->count ? "{'descr': '<i8', 'shape': (%d,)" : "{'descr': '|S3', 'shape': ()",
                   m->count);
    spmx_label_add(&shape, ", 'fortran_order': False}");
    memcpy(mempcpy(bytes, (char[]){'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER, 0}, PREAMBLE), shape.text,
           strlen(shape.text));
    memcpy(bytes + PREAMBLE + HEADER, m->values, size);
    zip_int64_t index =
        zip_file_add(archive, name.text, zip_source_buffer(archive, bytes, PREAMBLE + HEADER + size, 1), 0);
    assert_int_equal(zip_set_file_compression(archive, (zip_uint64_t)index, method, 1), 0);
}

/* The matrix, with `change` in place of the member of its name, which goes if the change has no values. */
static void put_matrix(const member *change, int method) {
    wait_for_ranks();
    zip_t *archive = world->rank == 0 ? zip_open("a.npz", ZIP_CREATE | ZIP_TRUNCATE, NULL) : NULL;
    for (size_t i = 0; archive && i < sizeof matrix / sizeof *matrix; i++) {
        const member *m = change && strcmp(change->name, matrix[i].name) == 0 ? change : &matrix[i];
        if (m->values)
            add_member(archive, m, method);
    }
    assert_true(world->rank != 0 || zip_close(archive) == 0);
    wait_for_ranks();
}

static void assert_gives(const char *source, const char *result) {
    assert_result(&(sample){source, .result = result});
}

static void faulty_matrices_are_refused_by_cause(void **state) {
    (void)state;
    const struct {
        member change;
        const char *result;
    } cases[] = {
        {{"none"}, "sparse i64[3, 2] 0,0=0 0,1=7 2,1=9"},
        {{"format"}, "a.npz: name an array, as FILE:KEY; the file holds: shape, data, indices, indptr"},
        {{"format", 0, "dia"}, "a.npz: this matrix is in the format dia; save it after tocsr()"},
        {{"data"}, "a.npz: the sparse matrix is damaged: it has no \"data\""},
        {{"shape", NUMBERS(3, -2)}, "a.npz: the sparse matrix is damaged: its shape has a negative size"},
        {{"shape", NUMBERS(INT64_MAX, 2)},
         "a.npz: the sparse matrix is damaged: its \"indptr\" cannot be i64[4]"},
        {{"indptr", NUMBERS(0, 2, 1, 3)},
         "a.npz: the sparse matrix is damaged: its \"indptr\" does not rise"},
        {{"indptr", NUMBERS(0, 2, 2, 4)},
         "a.npz: the sparse matrix is damaged: its \"indptr\" does not rise"},
        {{"indices", NUMBERS(1, 0, 2)}, "a.npz: the entry at [2, 2] lies outside the shape [3, 2]"},
        {{"indices", NUMBERS(1, 1, 0)}, "a.npz: the entry at [0, 1] (counted from 0) is given twice"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        put_matrix(&cases[i].change, i % 2 ? ZIP_CM_STORE : ZIP_CM_DEFLATE);
        assert_gives("a.npz", cases[i].result);
    }
    assert_gives("a.npz:shape", "i64[2] 3 2");
    assert_gives("a.npz:b", "a.npz:b: no array has this key; the file holds: format, shape,");
}

/* Flips bits of the byte that lies `distance` after the first `mark`. */
static void spoil(const char *mark, size_t distance, char bits) {
    size_t size = 0;
    char *bytes = get_file("a.npz", &size), *at = memmem(bytes, size, mark, strlen(mark));
    assert_non_null(at);
    at[distance] ^= bits;
    put_file("a.npz", bytes, size);
    free(bytes);
}

static void damaged_archives_are_refused(void **state) {
    (void)state;
    enum { CRC = 16, TOP_OF_SIZE = 27 }; /* in a record of the directory */
    for (int i = 0; i < 2; i++) {
        put_matrix(NULL, i ? ZIP_CM_STORE : ZIP_CM_DEFLATE);
        spoil("PK\1\2", CRC, 1);
        assert_gives("a.npz", "a.npz: the archive is damaged");
        spoil("PK\1\2", TOP_OF_SIZE, 0x40);
        assert_gives("a.npz", "a.npz: the archive is damaged: format.npy claims 1.0 GiB, more than it holds");
        spoil("PK\5\6", 0, 1);
        assert_gives("a.npz", "a.npz: the archive is damaged, cut short or of another kind");
    }
}

/* The rest of the file is a hole. */
static void put_start(const char *path, const void *bytes, size_t count, off_t size) {
    put_file(path, bytes, count);
    assert_true(world->rank != 0 || truncate(path, size) == 0);
    wait_for_ranks();
}

static void long_headers_are_refused(void **state) {
    (void)state;
    put_start("a.npy", "\x93NUMPY\2\0\1\0\x10\0", 12, 2 << 20);
    assert_gives("a.npy", "a.npy: the header is longer than the limit of 1.0 MiB");
    put_start("a.safetensors", &(int64_t){100000001}, 8, 128 << 20);
    assert_gives("a.safetensors", "a.safetensors: the header is longer than the limit of 100000000 bytes");
}

static void offsets_may_pass_32_bits(void **state) {
    (void)state;
    char bytes[128] =
        "........{\"a\":{\"dtype\":\"U8\",\"shape\":[3],\"data_offsets\":[5000000000,5000000003]}}";
    size_t size = strlen(bytes);
    memcpy(bytes, &(size_t){size - 8}, 8);
    put_start("a.safetensors", bytes, size, (off_t)size + 5000000000);
    FILE *file = world->rank == 0 ? fopen("a.safetensors", "ab") : NULL;
    assert_true(world->rank != 0 || (fputs("\1\2\3", file) >= 0 && fclose(file) == 0));
    wait_for_ranks();
    assert_gives("a.safetensors", "u8[3] 1 2 3");
}

int test_archives(void) {
    const struct CMUnitTest archives[] = {
        test_in_folder(faulty_matrices_are_refused_by_cause),
        test_in_folder(damaged_archives_are_refused),
        test_in_folder(long_headers_are_refused),
        test_in_folder(offsets_may_pass_32_bits),
    };
    return run_on_ranks(archives);
}
