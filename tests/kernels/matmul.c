#include "tests/kernels/check.h"

static _Alignas(64) char workspace[SPMX_MATMUL_WORKSPACE];

static int64_t result_count(const spmx_matmul *p) {
    return span(p->batch, p->c_next, span(p->m, p->c_stride, p->n));
}

static void *random_matrices(spmx_dtype dtype, int64_t batch, int64_t rows, int64_t columns, int64_t *stride,
                             int64_t *next, bool exact) {
    *stride = columns + pick(2);
    *next = pick(3) ? rows * *stride : 0;
    return guarded_numbers(dtype, span(batch, *next, span(rows, *stride, columns)), exact);
}

static spmx_matmul random_product(spmx_dtype dtype, int64_t m, int64_t k, int64_t n, bool exact) {
    spmx_matmul p = {m, k, n, .last = m, .batch = 1 + (pick(4) == 0), .workspace = workspace};
    p.transpose_a = pick(2);
    p.transpose_b = pick(2);
    p.accumulate = pick(3) == 0;
    p.a = random_matrices(dtype, p.batch, p.transpose_a ? k : m, p.transpose_a ? m : k, &p.a_stride,
                          &p.a_next, exact);
    p.b = random_matrices(dtype, p.batch, p.transpose_b ? n : k, p.transpose_b ? k : n, &p.b_stride,
                          &p.b_next, exact);
    p.c_stride = n + pick(2);
    p.c_next = m * p.c_stride;
    p.c = p.accumulate ? guarded_numbers(dtype, result_count(&p), exact)
                       : guarded(result_count(&p), spmx_dtype_size(dtype));
    return p;
}

/* What `c` must hold afterwards. */
static void *multiply_plainly(spmx_dtype dtype, const spmx_matmul *p) {
    void *c = guarded_copy(p->c, result_count(p), spmx_dtype_size(dtype));
    for (int64_t t = 0; t < p->batch; t++)
        for (int64_t i = p->first; i < p->last; i++)
            for (int64_t j = 0; j < p->n; j++) {
                int64_t at = t * p->c_next + i * p->c_stride + j;
                double sum = p->accumulate ? spmx_load_real(dtype, c, at) : 0;
                for (int64_t l = 0; l < p->k; l++)
                    sum += spmx_load_real(dtype, p->a,
                                          t * p->a_next +
                                              (p->transpose_a ? l * p->a_stride + i : i * p->a_stride + l)) *
                           spmx_load_real(dtype, p->b,
                                          t * p->b_next +
                                              (p->transpose_b ? j * p->b_stride + l : l * p->b_stride + j));
                put(dtype, c, at, sum);
            }
    return c;
}

static void pack(spmx_dtype dtype, spmx_matmul *p, int64_t bytes) {
    void *packed = guarded(bytes, 1);
    kernels->pack_b[dtype](p, packed);
    p->packed_b = packed;
    p->b_next = 0;
}

void test_matmul(void **state) {
    (void)state;
    static const int64_t large[][3] = {{7, 515, 9}, {100, 5, 20}, {3, 260, 275}, {1, 300, 140}, {150, 70, 1}};
    for (spmx_dtype dtype = SPMX_F32; dtype <= SPMX_I64; dtype++)
        for (int round = 0; round < (spmx_dtype_is_float(dtype) ? 400 : 100); round++) {
            const int64_t small[] = {pick(5) ? pick(20) : 1, pick(pick(4) ? 12 : 40),
                                     pick(8) ? round % 70 : 1};
            const int64_t *shape = round < 4 * COUNT(large) ? large[round / 4] : small;
            spmx_matmul p = random_product(dtype, shape[0], shape[1], shape[2], true);
            int64_t unit = kernels->vector_bytes, row_bytes = p.n * (int64_t)spmx_dtype_size(dtype);
            p.first = pick(4) == 0 ? pick(p.m + 1) : 0;
            if (spmx_dtype_is_float(dtype) && round % 4 == 0)
                pack(dtype, &p, p.k * ((row_bytes + unit - 1) / unit * unit));
            void *expected = multiply_plainly(dtype, &p);
            kernels->matmul[dtype](&p);
            assert_same_numbers(dtype, p.c, expected, result_count(&p));
            release_guarded();
        }
}

void test_matmul_cuts(void **state) {
    (void)state;
    for (int round = 0; round < 40; round++) {
        spmx_matmul p = random_product(SPMX_F32, 25, 1 + pick(300), round % 2 ? 1 : 1 + pick(40), false),
                    part = p;
        part.c = guarded_copy(p.c, result_count(&p), sizeof(float));
        kernels->matmul[SPMX_F32](&p);
        for (part.first = 0; part.first < p.m; part.first = part.last) {
            part.last = spmx_min(p.m, part.first + pick(9));
            kernels->matmul[SPMX_F32](&part);
        }
        assert_memory_equal(p.c, part.c, result_count(&p) * sizeof(float));
        release_guarded();
    }
}

#ifndef WITHOUT_OPENBLAS
/* Shapes on both sides of the choice. */
void test_matmul_run(void **state) {
    (void)state;
    static const int64_t shapes[][3] = {{520, 260, 520}, {30, 20, 40}, {30, 0, 40}, {1, 50, 90}, {3, 3, 3}};
    for (int round = 0; round < 90; round++) {
        spmx_dtype dtype = (spmx_dtype)(round % 3);
        const int64_t *shape = shapes[round < 2 ? 0 : 1 + pick(COUNT(shapes) - 1)];
        spmx_matmul p = random_product(dtype, shape[0], shape[1], shape[2], true);
        p.first = pick(p.m);
        p.last = spmx_min(p.m, p.first + 5);
        int64_t bytes = spmx_matmul_packed_bytes(kernels, dtype, &p);
        if (round >= 2 && bytes > 0 && pick(2))
            pack(dtype, &p, bytes);
        void *expected = multiply_plainly(dtype, &p);
        spmx_matmul_run(kernels, dtype, &p);
        assert_same_numbers(dtype, p.c, expected, result_count(&p));
        release_guarded();
    }
}

/* A product whose k is cut into runs, with a workspace of just the size that it asks for. */
static spmx_matmul long_product(spmx_dtype dtype, int round, bool exact) {
    static const int64_t shapes[][2] = {{1, 1}, {7, 1}, {1, 9}, {7, 18}};
    const int64_t *shape = shapes[round % COUNT(shapes)], k = SPMX_MATMUL_RUN * (1 + pick(2)) + 1 + pick(600);
    spmx_matmul p = random_product(dtype, shape[0], k, shape[1], exact);
    int64_t bytes = spmx_matmul_packed_bytes(kernels, dtype, &p);
    if (bytes > 0 && pick(2))
        pack(dtype, &p, bytes);
    p.workspace = guarded(spmx_matmul_workspace_bytes(dtype, &p, p.m), 1);
    return p;
}

void test_long_products(void **state) {
    (void)state;
    for (int round = 0; round < 16; round++) {
        spmx_dtype dtype = pick(2) ? SPMX_F32 : SPMX_F64;
        spmx_matmul p = long_product(dtype, round, true);
        p.first = pick(p.m);
        void *expected = multiply_plainly(dtype, &p);
        spmx_matmul_run(kernels, dtype, &p);
        assert_same_numbers(dtype, p.c, expected, result_count(&p));
        release_guarded();
    }
    for (int round = 0; round < 8; round++) {
        spmx_matmul p = long_product(SPMX_F32, round, false), part = p;
        part.c = guarded_copy(p.c, result_count(&p), sizeof(float));
        spmx_matmul_run(kernels, SPMX_F32, &p);
        for (; part.first < p.m; part.first = part.last) {
            part.last = spmx_min(p.m, part.first + pick(5));
            spmx_matmul_run(kernels, SPMX_F32, &part);
        }
        if (!spmx_matmul_uses_blas(kernels, SPMX_F32, &p))
            assert_memory_equal(p.c, part.c, result_count(&p) * sizeof(float));
        release_guarded();
    }
}
#endif
