#include "tests/kernels/check.h"

static unsigned char *random_bytes(int64_t count) {
    unsigned char *bytes = guarded(count, 1);
    for (int64_t i = 0; i < count; i++)
        bytes[i] = (unsigned char)pick_bits();
    return bytes;
}

void test_copy_rows(void **state) {
    (void)state;
    for (int64_t bytes = 0; bytes <= 270; bytes++) {
        int64_t rows = pick(45);
        const uint32_t *source = guarded_indices(rows, 5),
                       *target = pick(2) ? guarded_permutation(rows) : NULL;
        unsigned char *from = random_bytes(5 * bytes), *to = guarded(rows, bytes);
        kernels->copy_rows(to, target, from, source, rows, bytes);
        for (int64_t r = 0; r < rows; r++)
            assert_memory_equal(to + (target ? target[r] : r) * bytes, from + source[r] * bytes, bytes);
        release_guarded();
    }
}

void test_concat(void **state) {
    (void)state;
    for (int round = 0; round < 200; round++) {
        spmx_concat_piece pieces[8];
        int64_t count = pick(9), rows = 1 + pick(50), first = pick(2), width = 0;
        for (int64_t i = 0; i < count; i++) {
            int64_t bytes = pick(pick(4) ? 20 : 700), stride = bytes + pick(2);
            pieces[i] = (spmx_concat_piece){random_bytes(span(rows, stride, bytes)), bytes, stride};
            width += bytes;
        }
        int64_t stride = width + pick(3), total = span(rows, stride, width);
        unsigned char *to = guarded(total, 1), *expected = guarded(total, 1);
        for (int64_t r = first; r < rows; r++)
            for (size_t i = 0, at = r * stride; i < (size_t)count; at += pieces[i++].bytes)
                memcpy(expected + at, (const char *)pieces[i].data + r * pieces[i].stride, pieces[i].bytes);
        kernels->concat(to, stride, pieces, count, first, rows);
        assert_memory_equal(to, expected, total);
        release_guarded();
    }
}

void test_transpose(void **state) {
    (void)state;
    for (int round = 0; round < 200; round++) {
        int64_t size = 1 << round % 5, rows = pick(pick(2) ? 10 : 70), columns = pick(pick(2) ? 10 : 70);
        int64_t from_stride = columns + pick(2), to_stride = rows + pick(2),
                total = span(columns, to_stride, rows);
        unsigned char *from = random_bytes(span(rows, from_stride, columns) * size);
        unsigned char *to = guarded(total, size), *expected = guarded(total, size);
        for (int64_t r = 0; r < rows; r++)
            for (int64_t c = 0; c < columns; c++)
                memcpy(expected + (c * to_stride + r) * size, from + (r * from_stride + c) * size, size);
        kernels->transpose(to, to_stride, from, from_stride, rows, columns, size);
        assert_memory_equal(to, expected, total * size);
        release_guarded();
    }
}

void test_local_rows(void **state) {
    (void)state;
    for (int round = 0; round < 400; round++) {
        spmx_dtype dtype = round % 2 ? SPMX_I32 : SPMX_I64;
        bool wide = dtype == SPMX_I64, all_inside = pick(2);
        int64_t n = 1 + pick(70), offset = pick(wide ? 1LL << 40 : 1000),
                count = wide && pick(2) ? 1LL << 32 : 1 + pick(9);
        const int64_t outside[] = {-1,
                                   offset - 1,
                                   offset + count,
                                   wide ? INT64_MIN : INT32_MIN,
                                   wide ? INT64_MAX : INT32_MAX,
                                   wide ? offset + (1LL << 32) : -2};
        void *ids = guarded(n, spmx_dtype_size(dtype));
        uint32_t *rows = guarded(n, sizeof *rows);
        for (int64_t i = 0; i < n; i++)
            spmx_store_integer(dtype, ids, i, offset + pick(count));
        if (!all_inside)
            spmx_store_integer(dtype, ids, pick(n), outside[pick(COUNT(outside))]);
        assert_int_equal(kernels->local_rows[dtype](rows, ids, n, offset, count), all_inside);
        for (int64_t i = 0; i < n && all_inside; i++)
            assert_int_equal(rows[i], spmx_load_integer(dtype, ids, i) - offset);
        assert_false(kernels->local_rows[dtype](rows, ids, n, offset, 0));
        release_guarded();
    }
}
