/* Template: the scan with which top_k passes over the elements that cannot be among the largest. */

/* The lanes that are larger than `bound`, or NaN. */
INLINE VI F(above)(V x, V bound) {
    return IS_FLOAT ? ~(x <= bound) : (VI)x > (VI)bound;
}

static int64_t F(first_above)(const void *from, int64_t n, const void *threshold) {
    const T *x = from;
    V bound = F(splat)(*(const T *)threshold);
    int64_t i = 0;
    if (isnan((double)bound[0]))
        return n;
    for (; i + 4 * LANES <= n; i += 4 * LANES) {
        VI found = {0};
        UNROLL
        for (int v = 0; v < 4; v++)
            found |= F(above)(F(load)(x + i + v * LANES), bound);
        if (any((vu32)found))
            break;
    }
    while (i + LANES <= n && !any((vu32)F(above)(F(load)(x + i), bound)))
        i += LANES;
    while (i < n && (IS_FLOAT ? x[i] <= bound[0] : (S)x[i] <= (S)bound[0]))
        i++;
    return i;
}
