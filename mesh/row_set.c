#include "mesh/row_set.h"

#include "core/type.h"

#include <string.h>

int64_t spmx_row_set_words(int64_t count, int64_t extent) {
    return count == extent ? 0 : spmx_min(count, (extent + 31) / 32);
}

void spmx_row_set_write(uint32_t *words, const int64_t *ids, int64_t count, int64_t offset, int64_t extent) {
    int64_t length = spmx_row_set_words(count, extent);
    if (length == count) {
        for (int64_t i = 0; i < count; i++)
            words[i] = (uint32_t)(ids[i] - offset);
    } else if (length) {
        memset(words, 0, (size_t)length * sizeof *words);
        for (int64_t i = 0; i < count; i++)
            words[(ids[i] - offset) >> 5] |= UINT32_C(1) << ((ids[i] - offset) & 31);
    }
}

void spmx_row_set_read(uint32_t *rows, const uint32_t *words, int64_t count, int64_t extent) {
    int64_t length = spmx_row_set_words(count, extent);
    if (length == count || length == 0) {
        for (int64_t i = 0; i < count; i++)
            rows[i] = length ? words[i] : (uint32_t)i;
        return;
    }
    for (int64_t w = 0; w < length; w++)
        for (uint32_t bits = words[w]; bits; bits &= bits - 1)
            *rows++ = (uint32_t)(w * 32 + __builtin_ctz(bits));
}
