// The most that one core can do: read memory, and multiply and add.
#include <cstdint>

#if defined(__AVX512F__)
constexpr int vector_bytes = 64;
#elif defined(__AVX__)
constexpr int vector_bytes = 32;
#else
constexpr int vector_bytes = 16;
#endif

using floats = float __attribute__((vector_size(vector_bytes)));
using words = std::uint32_t __attribute__((vector_size(vector_bytes)));

// Reads `lines` cache lines, a multiple of 4, as four streams: one alone leaves bandwidth unused.
extern "C" std::uint32_t read_lines(int times, const words *from, int lines) {
    constexpr int streams = 4;
    const std::int64_t length = std::int64_t{lines} / streams * (64 / vector_bytes);
    words sums[streams] = {};
    for (int t = 0; t < times; t++) {
        for (std::int64_t i = 0; i < length; i++)
            for (int s = 0; s < streams; s++)
                sums[s] += from[s * length + i];
        asm volatile("" ::: "memory");
    }
    const words all = sums[0] + sums[1] + sums[2] + sums[3];
    std::uint32_t total = 0;
    for (int lane = 0; lane < vector_bytes / 4; lane++)
        total += all[lane];
    return total;
}

// Does `times` million f32 operations, in enough chains to hide their latency.
extern "C" void multiply_add(int times, float *result) {
    constexpr int chains = 12;
    const floats factor = floats{} + *result, term = floats{} + 1.0F;
    floats sums[chains];
    for (int c = 0; c < chains; c++)
        sums[c] = term * static_cast<float>(c);
    for (std::int64_t i = std::int64_t{times} * 1000000 / (2 * chains * vector_bytes / 4); i > 0; i--)
        for (floats &sum : sums)
            sum = sum * factor + term;
    for (const floats &sum : sums)
        for (int lane = 0; lane < vector_bytes / 4; lane++)
            result[1] += sum[lane];
}
