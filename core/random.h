/* Random bits as a function of a key and a counter, so that any rank can draw any of them. */
#ifndef SPMX_CORE_RANDOM_H
#define SPMX_CORE_RANDOM_H

#include <stdint.h>

/* Number `counter` of the SplitMix64 sequence that starts at `key`. It may be the key of another sequence. */
static inline uint64_t spmx_draw(uint64_t key, uint64_t counter) {
    uint64_t bits = key + (counter + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

#endif
