/* Dense arrays in binary files, against files that the test puts together byte by byte. */
#include "tests/io/groups.h"
#include "tests/support/folder.h"

#include <stdio.h>
#include <stdlib.h>

enum { LARGEST_FILE = 1 << 17 };

static void put_npy(const char *dictionary, const void *data, size_t size) {
    static char bytes[LARGEST_FILE] = "\x93NUMPY\1";
    uint16_t length = (uint16_t)strlen(dictionary);
    memcpy(bytes + 8, &length, 2);
    memcpy(mempcpy(bytes + 10, dictionary, length), data, size);
    put_file("a.npy", bytes, 10 + length + size);
}

static void put_safetensors(const char *header, const void *data, size_t size) {
    char bytes[1024];
    uint64_t length = strlen(header);
    memcpy(mempcpy(mempcpy(bytes, &length, 8), header, length), data, size);
    put_file("a.safetensors", bytes, 8 + length + size);
}

static void put_known_npy(uint64_t *seed, const spmx_type *type, int64_t salt) {
    static const struct {
        const char *name;
        spmx_dtype bits; /* small values have the bytes of this dtype's, cut to the size */
        int size;
    } elements[] = {{"f2", SPMX_F16, 2}, {"f4", SPMX_F32, 4}, {"f8", SPMX_F64, 8}, {"i1", SPMX_I64, 1},
                    {"i2", SPMX_I64, 2}, {"i4", SPMX_I64, 4}, {"i8", SPMX_I64, 8}, {"u1", SPMX_I64, 1},
                    {"u2", SPMX_I64, 2}, {"u4", SPMX_I64, 4}, {"u8", SPMX_I64, 8}};
    static char data[LARGEST_FILE];
    int64_t e = random_below(seed, 11), count = spmx_product(type->shape, type->rank),
            size = elements[e].size;
    bool fortran = random_below(seed, 2), big = random_below(seed, 3) == 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t coords[SPMX_MAX_RANK], rest = i;
        _Alignas(8) char value[8];
        for (int k = 0; k < type->rank; k++) {
            int d = fortran ? k : type->rank - 1 - k;
            coords[d] = rest % type->shape[d];
            rest /= type->shape[d];
        }
        spmx_store_integer(elements[e].bits, value, 0, value_at(coords, type->rank, salt));
        for (int b = 0; b < size; b++)
            data[i * size + b] = value[big ? size - 1 - b : b];
    }
    spmx_label text = {""};
    spmx_label_add(&text, "{'descr': '%c%s', 'fortran_order': %s, 'shape': (", big ? '>' : '<',
                   elements[e].name, fortran ? "True" : "False");
    for (int d = 0; d < type->rank; d++)
        spmx_label_add(&text, "%" PRId64 ", ", type->shape[d]);
    spmx_label_add(&text, ")}\n");
    put_npy(text.text, data, (size_t)(count * size));
}

static void assert_loads_known(uint64_t *seed, const char *source, const spmx_type *type, int64_t salt) {
    spmx_pool pool = {0};
    spmx_tensor *tensor = NULL;
    spmx_layout layout = random_layout(seed, world, type, &pool);
    assert_ok(load_source(source, type, &layout, &tensor));
    assert_true(spmx_layout_equal(world, type, &layout, &tensor->layout));
    assert_true(is_known_tensor(tensor, salt));
    spmx_tensor_release(tensor);
    spmx_pool_release(&pool);
}

static void any_npy_loads_into_any_layout(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 1; round < 150; round++) {
        random_mesh(&seed, world);
        world->largest_message = 64 << random_below(&seed, 9);
        spmx_type type = random_dense_type(&seed);
        put_known_npy(&seed, &type, (int64_t)round);
        assert_loads_known(&seed, "a.npy", &type, (int64_t)round);
    }
}

static void what_any_layout_saves_loads_again(void **state) {
    (void)state;
    static const char *const targets[] = {"b.safetensors", "b.npy", "b.npz"};
    for (uint64_t round = 0, seed = 2; round < 90; round++) {
        spmx_pool pool = {0};
        random_mesh(&seed, world);
        world->largest_message = 64 << random_below(&seed, 9);
        spmx_type type = random_dense_type(&seed);
        spmx_layout layout = random_layout(&seed, world, &type, &pool);
        spmx_tensor *tensor = known_tensor(&type, &layout, (int64_t)round);
        const char *target = targets[type.dtype == SPMX_BF16 ? 0 : round % 3];
        assert_ok(save_tensor(tensor, target));
        assert_loads_known(&seed, target, &type, (int64_t)round);
        spmx_tensor_release(tensor);
        spmx_pool_release(&pool);
    }
}

static void assert_strings(const char *source, const char *const *wanted) {
    spmx_type type = {SPMX_STR, false, 2, {2, 2}};
    spmx_layout by_columns = spmx_layout_along(world, 1);
    spmx_tensor *tensor = NULL;
    assert_ok(load_source(source, &type, &by_columns, &tensor));
    spmx_box box = spmx_block_box(&tensor->block), at = box;
    for (int64_t i = 0; i < tensor->block.count; i++, spmx_box_next(&box, at.offset)) {
        spmx_string string = ((spmx_string *)tensor->block.values)[i];
        const char *text = wanted[2 * at.offset[0] + at.offset[1]];
        assert_int_equal(string.size, strlen(text));
        assert_memory_equal(string.bytes, text, strlen(text));
    }
    assert_ok(save_tensor(tensor, "again.npy"));
    spmx_tensor_release(tensor);
}

static void strings_lose_their_padding_and_become_utf8(void **state) {
    (void)state;
    const char *const bytes[] = {"abc", "", "\xff", "de"}, *const unicode[] = {"a\u00e9", "\U0001F600", "",
                                                                               "\u0100"};
    put_npy("{'descr': '|S3', 'fortran_order': False, 'shape': (2, 2)}", "abc\0\0\0\xff\0\0de\0", 12);
    assert_strings("a.npy", bytes);
    assert_strings("again.npy", bytes);
    put_npy("{'descr': '<U2', 'fortran_order': True, 'shape': (2L, 2L)}",
            (uint32_t[]){'a', 0xe9, 0, 0, 0x1f600, 0, 0x100, 0}, 32);
    assert_strings("a.npy", unicode);
    assert_strings("again.npy", unicode);
}

static spmx_status load_first(const char *source, spmx_dtype dtype, double *value) {
    spmx_tensor *tensor = NULL;
    SPMX_TRY(load_source(source, &(spmx_type){dtype, false, 1, {1}}, &(spmx_layout){0}, &tensor));
    *value = spmx_load_real(dtype, tensor->block.values, 0);
    spmx_tensor_release(tensor);
    return SPMX_OK;
}

static void values_convert_or_are_refused(void **state) {
    (void)state;
    double value = 0;
    put_npy("{'descr': '|b1', 'fortran_order': False, 'shape': (1,)}", "\7", 1);
    assert_ok(load_first("a.npy", SPMX_F32, &value));
    assert_true(value == 1);
    put_npy("{'descr': '<u8', 'fortran_order': False, 'shape': (1, 1)}", &(uint64_t){UINT64_MAX}, 8);
    assert_ok(load_first("a.npy", SPMX_F64, &value));
    assert_true(value == 0x1p64);
    assert_fails(load_first("a.npy", SPMX_I64, &value),
                 "a.npy: i64 cannot hold the value 18446744073709551615");
    put_npy("{'descr': '<i2', 'fortran_order': False, 'shape': (1,)}", &(int16_t){-300}, 2);
    assert_ok(load_first("a.npy", SPMX_I32, &value));
    assert_true(value == -300);
    assert_fails(load_first("a.npy", SPMX_I8, &value), "cannot hold the value -300");
    put_safetensors("{\"__metadata__\":{},\"w\":{\"dtype\":\"BF16\",\"shape\":[1],\"data_offsets\":[1,3]}}",
                    "x\xc0\x3f", 3);
    assert_ok(load_first("a.safetensors", SPMX_F32, &value));
    assert_true(value == 1.5);
    put_safetensors(" { \"__metadata__\" : {\"a\\u0000\": \"\\u0000]}\\\"\\\\\"}, \"\\u00e9\\u0000\": [ ],\n"
                    "\"\\u00e9\": {\"x\": [-1.5e3, null], \"\\u0064type\": \"U8\", \"shape\": [ 1 ] ,"
                    "\"data_offsets\": [0, 1] } }  ",
                    "\7", 1);
    assert_ok(load_first("a.safetensors:\xc3\xa9", SPMX_F32, &value));
    assert_true(value == 7);
}

static void bad_headers_are_refused_by_cause(void **state) {
    (void)state;
    static const char *const npy[][2] = {
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (3,)}", "cut short"},
        {"{'descr': '<f8', 'fortran_order': False, 'shape': (4611686018427387904, 4)}", "cut short"},
        {"{'descr': '|O', 'fortran_order': False, 'shape': (1,)}", "pickled"},
        {"{'descr': '<c8', 'fortran_order': False, 'shape': (1,)}", "complex"},
        {"{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1,)}", "structured"},
        {"{'descr': '<U999999999', 'fortran_order': False, 'shape': (0,)}", "limit of 16.0 MiB"},
        {"{'descr': '<U2', 'fortran_order': False, 'shape': (1,)}", "no Unicode character"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (1,1,1,1,1,1,1,1,1)}", "more than 8"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", "damaged"},
        {"{'descr': '<f4', 'shape': (1,)}", "damaged"},
        {"{'descr': '<f4", "damaged"},
    };
    static const char *const safetensors[][2] = {
        {"{\"a\":{\"dtype\":\"F32\",\"shape\":[4],\"data_offsets\":[0,16]}}", "cut short"},
        {"{\"a\":{\"dtype\":\"F32\",\"shape\":[1],\"data_offsets\":[0,8]}}", "gives F32[1] 8 bytes"},
        {"{\"a\":{\"dtype\":\"F8_E5M2\",\"shape\":[8],\"data_offsets\":[0,8]}}", "type F8_E5M2"},
        {"{\"a\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[-8,0]}}", "damaged"},
        {"{\"a\":{},\"b\":{}}", "FILE:KEY; the file holds 2: a, b"},
        {"{\"a\":{},\"a\":{}}", "duplicate"},
        {"{}", "no tensors"},
        {"[]", "no JSON object"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[8],\"shape\":[8],\"data_offsets\":[0,8]}}", "damaged"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[8.0],\"data_offsets\":[0,8]}}", "damaged"},
        {"{\"a\":[1,]}", "byte 8: expected a value"},
        {"{\"a\":[1}}", "byte 7: expected ',' or ']'"},
        {"{\"a\" 1}", "expected ':'"},
        {"{a:1}", "expected a key"},
        {"{\"a\":01}", "damaged: at its byte 5"},
        {"{\"\xff\":1}", "damaged: at its byte 1"},
        {"{\"a\\\"", "damaged: at its byte 1"},
        {"{} {}", "expected the end"},
    };
    spmx_tensor *tensor = NULL;
    for (size_t i = 0; i < sizeof npy / sizeof *npy; i++) {
        put_npy(npy[i][0], "\0\xd8\0\0\0\0\0", 8);
        assert_fails(load_source("a.npy", NULL, NULL, &tensor), npy[i][1]);
    }
    for (size_t i = 0; i < sizeof safetensors / sizeof *safetensors; i++) {
        put_safetensors(safetensors[i][0], "12345678", 8);
        assert_fails(load_source("a.safetensors", NULL, NULL, &tensor), safetensors[i][1]);
    }
    put_npy("{'descr': '<U1', 'fortran_order': False, 'shape': (1,)}", "\0\0\x11", 4);
    assert_fails(load_source("a.npy", NULL, NULL, &tensor), "no Unicode character");
    put_file("a.npy", "\x93NUMPY\2\0\xff\xff\xff\xff{}", 14);
    assert_fails(load_source("a.npy", NULL, NULL, &tensor), "a.npy: the file is cut short within its header");
    put_file("a.safetensors", "version https://git-lfs", 23);
    assert_fails(load_source("a.safetensors", NULL, NULL, &tensor), "not safetensors");
}

int test_arrays(void) {
    const struct CMUnitTest arrays[] = {
        test_in_folder(any_npy_loads_into_any_layout),
        test_in_folder(what_any_layout_saves_loads_again),
        test_in_folder(strings_lose_their_padding_and_become_utf8),
        test_in_folder(values_convert_or_are_refused),
        test_in_folder(bad_headers_are_refused_by_cause),
    };
    return run_on_ranks(arrays);
}
