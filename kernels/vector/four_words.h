/* Moves of 16-byte vectors, which compilers do well without intrinsics. */

/* The first 0 <= words <= WORDS words at `from`, then zeros. Touches nothing beyond them. */
INLINE vu32 load_words(const void *from, int words) {
    uint32_t last = 0;
    uint64_t low = 0, high = 0;
    if (words >= 2)
        memcpy(&low, from, 8);
    if (words == 4)
        memcpy(&high, (const char *)from + 8, 8);
    if (words & 1)
        memcpy(&last, (const char *)from + 4 * (words & 2), 4);
    return (vu32)(vu64){low, high} | (words & 2 ? (vu32){0, 0, last, 0} : (vu32){last, 0, 0, 0});
}

INLINE void store_words(void *to, vu32 x, int words) {
    uint32_t last = words & 2 ? x[2] : x[0];
    uint64_t low = ((vu64)x)[0], high = ((vu64)x)[1];
    if (words >= 2)
        memcpy(to, &low, 8);
    if (words == 4)
        memcpy((char *)to + 8, &high, 8);
    if (words & 1)
        memcpy((char *)to + 4 * (words & 2), &last, 4);
}

/* Word i of the result is word i ^ distance, a constant power of two below WORDS. */
INLINE vu32 swap_words(vu32 x, int distance) {
    return distance == 1 ? (vu32){x[1], x[0], x[3], x[2]} : (vu32){x[2], x[3], x[0], x[1]};
}

/* An aligned store that may bypass the caches. Other threads see it after finish_streams. */
INLINE void stream(void *to, vu32 x) {
    memcpy(to, &x, sizeof x);
}
INLINE void finish_streams(void) {}
