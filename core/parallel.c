#include "core/parallel.h"

#include <omp.h>

void spmx_parallel(int threads, int64_t count, spmx_task *run, void *context) {
    if (threads <= 1 || count <= 1) {
        for (int64_t task = 0; task < count; task++)
            run(context, task, 0);
        return;
    }
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int64_t task = 0; task < count; task++)
        run(context, task, omp_get_thread_num());
}
