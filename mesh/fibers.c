#include "mesh/fibers.h"

#include "core/memory.h"
#include "core/memory_counter.h"
#include "core/type.h"

#include <errno.h>
#include <locale.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

/* AddressSanitizer has to be told of a change of stack, and of frames that were never left. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define TELL_SANITIZER(call) __##call
#else
#define TELL_SANITIZER(call)
#endif

/* The stacks share ALL_STACKS, within limits; each has an unmapped GUARD below it. */
enum { GUARD = 64 << 10, LEAST_STACK = 256 << 10, MOST_STACK = 8 << 20, ALL_STACKS = 1 << 30 };

/* The saved state of a fiber, or of the scheduler. */
typedef struct flow {
    ucontext_t registers;
    const void *stack;
    size_t stack_size;
    void *sanitizer_state;
    spmx_memory_counter *counter;
    char message[SPMX_MESSAGE_SIZE];
} flow;

typedef struct fiber {
    flow flow;
    const int *pending;
    spmx_status status;
    bool ended;
} fiber;

struct spmx_fibers {
    flow home;
    fiber *all, *current;
    spmx_fiber_body *body;
    void *context;
};

/* makecontext cannot pass a pointer, so a new fiber finds its scheduler here. */
static _Thread_local spmx_fibers *starting;

/* Switches stacks, and with them the thread-local state: the error message, the memory counter and the
 * locale. It avoids swapcontext, about which AddressSanitizer prints a warning. */
static void switch_to(flow *from, flow *to) {
    volatile bool back = false;
    volatile locale_t own = uselocale(LC_GLOBAL_LOCALE);
    memcpy(from->message, spmx_error_message(), strlen(spmx_error_message()) + 1);
    spmx_fail(SPMX_OK, "%s", to->message);
    from->counter = spmx_memory_counter_switch(to->counter);
    TELL_SANITIZER(sanitizer_start_switch_fiber(&from->sanitizer_state, to->stack, to->stack_size));
    getcontext(&from->registers);
    if (!back) {
        back = true;
        setcontext(&to->registers);
    }
    TELL_SANITIZER(sanitizer_finish_switch_fiber(from->sanitizer_state, &to->stack, &to->stack_size));
    uselocale(own);
}

static void enter(void) {
    spmx_fibers *fibers = starting;
    fiber *self = fibers->current;
    TELL_SANITIZER(sanitizer_finish_switch_fiber(NULL, &fibers->home.stack, &fibers->home.stack_size));
    self->status = fibers->body(fibers->context, fibers, (int)(self - fibers->all));
    self->ended = true;
    switch_to(&self->flow, &fibers->home);
}

void spmx_fibers_yield(spmx_fibers *fibers) {
    switch_to(&fibers->current->flow, &fibers->home);
}

void spmx_fibers_wait(spmx_fibers *fibers, const int *pending) {
    fibers->current->pending = pending;
    if (*pending)
        spmx_fibers_yield(fibers);
    fibers->current->pending = NULL;
}

static spmx_status refuse_stacks(int count) {
    return spmx_fail(SPMX_NO_MEMORY, "not enough memory for %d stacks: %s", count, strerror(errno));
}

static bool prepare(flow *start, char *stack, size_t size) {
    if (mprotect(stack, size, PROT_READ | PROT_WRITE) != 0)
        return false;
    start->stack = stack;
    start->stack_size = size;
    getcontext(&start->registers);
    start->registers.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    makecontext(&start->registers, enter, 0);
    return true;
}

static spmx_status take_turns(spmx_fibers *fibers, int count) {
    for (int left = count; left > 0;) {
        bool stuck = true;
        for (fiber *next = fibers->all; next < fibers->all + count; next++) {
            if (next->ended || (next->pending && *next->pending))
                continue;
            starting = fibers;
            fibers->current = next;
            switch_to(&fibers->home, &next->flow);
            starting = NULL;
            left -= next->ended;
            stuck = false;
        }
        if (stuck)
            return spmx_fail(SPMX_INVALID, "%d of %d ranks wait for something that never comes", left, count);
    }
    return spmx_fail(fibers->all->status, "%s", fibers->all->flow.message);
}

spmx_status spmx_fibers_run(int count, spmx_fiber_body *body, void *context) {
    spmx_fibers fibers = {.body = body, .context = context};
    size_t size = (size_t)spmx_clamp(ALL_STACKS / count, LEAST_STACK, MOST_STACK) / GUARD * GUARD;
    size_t all = size * (size_t)count;
    char *stacks = mmap(NULL, all, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (stacks == MAP_FAILED)
        return refuse_stacks(count);
    madvise(stacks, all, MADV_NOHUGEPAGE);
    spmx_status status = SPMX_NEW(fibers.all, count);
    for (int i = 0; i < count && status == SPMX_OK; i++)
        if (!prepare(&fibers.all[i].flow, stacks + (size_t)i * size + GUARD, size - GUARD))
            status = refuse_stacks(count);
    if (status == SPMX_OK)
        status = take_turns(&fibers, count);
    spmx_free(fibers.all);
    TELL_SANITIZER(asan_unpoison_memory_region(stacks, all));
    munmap(stacks, all);
    return status;
}
