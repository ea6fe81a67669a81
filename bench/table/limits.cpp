// The most that one core can do: move memory, and multiply and add.
#include <cstdint>
#ifdef __SSE2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
constexpr int vector_bytes = 64;
#elif defined(__AVX__)
constexpr int vector_bytes = 32;
#else
constexpr int vector_bytes = 16;
#endif

using floats = float __attribute__((vector_size(vector_bytes)));
using words = std::uint32_t __attribute__((vector_size(vector_bytes)));

namespace {

// Reads `lines` cache lines, a multiple of 8, as several streams.
template <int streams> std::uint32_t read_streams(int times, const words *from, int lines) {
    constexpr int in_line = 64 / vector_bytes, ahead = 16 * in_line;
    const std::int64_t length = std::int64_t{lines} / streams * in_line;
    words sums[streams] = {};
    for (int t = 0; t < times; t++) {
        for (std::int64_t i = 0; i < length; i += in_line)
            for (int s = 0; s < streams; s++) {
                if (streams != 4)
                    __builtin_prefetch(from + s * length + i + ahead);
                for (int v = 0; v < in_line; v++)
                    sums[s] += from[s * length + i + v];
            }
        asm volatile("" ::: "memory");
    }
    std::uint32_t total = 0;
    for (const words &sum : sums)
        for (int lane = 0; lane < vector_bytes / 4; lane++)
            total += sum[lane];
    return total;
}

// Writes past the caches, where the processor can.
void stream(words *to, words x) {
#if defined(__AVX512F__)
    _mm512_stream_si512(reinterpret_cast<__m512i *>(to), reinterpret_cast<__m512i>(x));
#elif defined(__AVX__)
    _mm256_stream_si256(reinterpret_cast<__m256i *>(to), reinterpret_cast<__m256i>(x));
#elif defined(__SSE2__)
    _mm_stream_si128(reinterpret_cast<__m128i *>(to), reinterpret_cast<__m128i>(x));
#else
    *to = x;
#endif
}

} // namespace

// Reads the first half of `lines` cache lines while it writes the second. A core does both at once faster
// than it reads all.
extern "C" void copy_lines(int times, words *data, int lines, int streaming) {
    const std::int64_t half = std::int64_t{lines} / 2 * (64 / vector_bytes);
    for (int t = 0; t < times; t++) {
        for (std::int64_t i = 0; i < half; i++)
            if (streaming)
                stream(data + half + i, data[i] | 1);
            else
                data[half + i] = data[i] | 1;
        asm volatile("" ::: "memory");
    }
}

// One or eight streams with prefetching, or four without. Which is fastest depends on the processor and on
// the cache that holds the lines.
extern "C" std::uint32_t read_lines(int times, const words *from, int lines, int streams) {
    if (streams == 1)
        return read_streams<1>(times, from, lines);
    return streams == 4 ? read_streams<4>(times, from, lines) : read_streams<8>(times, from, lines);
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
