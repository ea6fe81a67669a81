#include "plan/decoy.h"

#include "core/memory.h"
#include "core/type.h"

#include <string.h>
#include <sys/mman.h>

/* row_start[0], which a kernel may read or set to 0, comes first. All the rest lies over one marked stretch.
 */
enum { MARKED_BYTES = 4096, MARK = 0xa5, GUARD_BYTES = 64 << 10, MARKS_START = SPMX_ALIGNMENT };

void spmx_decoy_release(spmx_decoy *decoy) {
    if (decoy->memory)
        munmap(decoy->memory, decoy->bytes + GUARD_BYTES);
    *decoy = (spmx_decoy){0};
}

static spmx_status map(spmx_decoy *decoy, size_t bytes) {
    spmx_decoy_release(decoy);
    char *memory = mmap(NULL, bytes + GUARD_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return spmx_fail(SPMX_NO_MEMORY, "not enough memory: a kernel needs %s of address space",
                         spmx_bytes_text((double)bytes).text);
    mprotect(memory + bytes, GUARD_BYTES, PROT_NONE);
    *decoy = (spmx_decoy){memory, bytes};
    return SPMX_OK;
}

spmx_status spmx_decoy_set(spmx_decoy *decoy, spmx_block *block, int64_t entries) {
    size_t widest = (size_t)spmx_max((int64_t)spmx_dtype_size(block->dtype),
                                     (block->rank - 1) * (int64_t)sizeof(int64_t));
    size_t bytes = ((size_t)entries * widest / GUARD_BYTES + 2) * GUARD_BYTES;
    if (bytes > decoy->bytes)
        SPMX_TRY(map(decoy, bytes));
    char *marks = memset(decoy->memory + MARKS_START, MARK, MARKED_BYTES);
    block->count = block->rows = 0;
    block->values = block->row_coords = block->columns = (int64_t *)marks;
    block->row_start = (int64_t *)marks - 1;
    block->row_start[0] = 0;
    return SPMX_OK;
}

bool spmx_decoy_was_written(const spmx_decoy *decoy) {
    const char *marks = decoy->memory + MARKS_START;
    return marks[0] != (char)MARK || memcmp(marks, marks + 1, MARKED_BYTES - 1) != 0;
}
