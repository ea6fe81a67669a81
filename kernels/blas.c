#include "kernels/blas.h"

#include <cblas.h>
#include <limits.h>
#include <omp.h>
#include <pthread.h>
#include <strings.h>
#include <sys/mman.h>

#ifdef HAVE_OPENBLAS

/* On an x86 processor newer than itself, OpenBLAS falls back to SSE. */
int spmx_blas_vector_bytes(void) {
    static const struct {
        const char *name;
        int bytes;
    } cores[] = {{"Haswell", 32}, {"Zen", 32}, {"SkylakeX", 64}, {"Cooperlake", 64}, {"SapphireRapids", 64}};
    const char *name = openblas_get_corename();
    for (size_t i = 0; i < sizeof cores / sizeof *cores; i++)
        if (strcasecmp(name, cores[i].name) == 0)
            return cores[i].bytes;
    return 16;
}

/* Only the builds of OpenBLAS that have threads have this. */
extern int blas_thread_shutdown_(void) __attribute__((weak));

/* Returns the number that it replaces. An OpenMP build has no pool, and setting its threads would set those
 * of the caller's parallel regions. */
static int set_pool_threads(int threads) {
    int before = openblas_get_parallel() == OPENBLAS_THREAD ? openblas_get_num_threads() : threads;
    if (before != threads)
        openblas_set_num_threads(threads);
    return before;
}

void spmx_blas_end_threads(void) {
    set_pool_threads(1);
    if (openblas_get_parallel() == OPENBLAS_THREAD && blas_thread_shutdown_)
        blas_thread_shutdown_();
}

static const size_t buffer_bytes = (size_t)129 << 20;
static pthread_mutex_t claims_lock = PTHREAD_MUTEX_INITIALIZER;
static int claimed, callers_pool_threads;
static bool has_first_buffer;

static bool can_map(size_t bytes) {
    void *room =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return room != MAP_FAILED && munmap(room, bytes) == 0;
}

/* A triangular solve of any size takes a buffer, and OpenBLAS keeps it for later calls. */
static bool map_first_buffer(void) {
    if (!has_first_buffer && can_map(buffer_bytes)) {
        cblas_strsm(CblasRowMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasNonUnit, 1, 1, 1, &(float){1}, 1,
                    &(float){1}, 1);
        has_first_buffer = true;
    }
    return has_first_buffer;
}

/* Each thread after the first is allowed a second buffer's worth, for its stack and its heap. */
static bool has_room_for(int threads) {
    return threads == 1 || can_map((size_t)(threads - 1) * 2 * buffer_bytes);
}

spmx_status spmx_blas_claim(int wanted, int *granted) {
    pthread_mutex_lock(&claims_lock);
    *granted = map_first_buffer() ? wanted : 0;
    while (*granted > 0 && !has_room_for(claimed + *granted))
        --*granted;
    if (*granted && !claimed)
        callers_pool_threads = set_pool_threads(1);
    claimed += *granted;
    pthread_mutex_unlock(&claims_lock);
    return *granted ? SPMX_OK
                    : spmx_fail(SPMX_NO_MEMORY,
                                "not enough memory: OpenBLAS needs %s more of address space; see ulimit -v",
                                spmx_bytes_text((double)buffer_bytes).text);
}

void spmx_blas_return_claim(int granted) {
    pthread_mutex_lock(&claims_lock);
    claimed -= granted;
    if (!claimed)
        set_pool_threads(callers_pool_threads);
    pthread_mutex_unlock(&claims_lock);
}

#else

/* Whoever configures another library is taken to have chosen one that suits the processor. */
int spmx_blas_vector_bytes(void) {
    return INT_MAX;
}

void spmx_blas_end_threads(void) {}

spmx_status spmx_blas_claim(int wanted, int *granted) {
    *granted = wanted;
    return SPMX_OK;
}

void spmx_blas_return_claim(int granted) {
    (void)granted;
}

#endif

bool spmx_blas_takes(spmx_dtype dtype, const spmx_matmul *p) {
    int64_t size = spmx_max(p->m, spmx_max(p->k, p->n));
    int64_t stride = spmx_max(p->a_stride, spmx_max(p->b_stride, p->c_stride));
    bool rows_are_apart = p->a_stride >= (p->transpose_a ? p->m : p->k) &&
                          p->b_stride >= (p->transpose_b ? p->k : p->n) && p->c_stride >= p->n;
    return spmx_dtype_is_float(dtype) && !p->packed_b && rows_are_apart && spmx_max(size, stride) <= INT_MAX;
}

/* A library built on OpenMP uses as many threads as the calling thread's next parallel region would. */
void spmx_blas_multiply(spmx_dtype dtype, const spmx_matmul *p) {
    int m = (int)(p->last - p->first), n = (int)p->n, k = (int)p->k, callers_threads = omp_get_max_threads();
    omp_set_num_threads(1);
    for (int64_t i = 0; i < p->batch; i++) {
        int64_t a = i * p->a_next + p->first * (p->transpose_a ? 1 : p->a_stride);
        int64_t b = i * p->b_next, c = i * p->c_next + p->first * p->c_stride;
        if (dtype == SPMX_F32)
            cblas_sgemm(CblasRowMajor, p->transpose_a ? CblasTrans : CblasNoTrans,
                        p->transpose_b ? CblasTrans : CblasNoTrans, m, n, k, 1, (const float *)p->a + a,
                        (int)p->a_stride, (const float *)p->b + b, (int)p->b_stride, p->accumulate,
                        (float *)p->c + c, (int)p->c_stride);
        else
            cblas_dgemm(CblasRowMajor, p->transpose_a ? CblasTrans : CblasNoTrans,
                        p->transpose_b ? CblasTrans : CblasNoTrans, m, n, k, 1, (const double *)p->a + a,
                        (int)p->a_stride, (const double *)p->b + b, (int)p->b_stride, p->accumulate,
                        (double *)p->c + c, (int)p->c_stride);
    }
    omp_set_num_threads(callers_threads);
}
