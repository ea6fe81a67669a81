/* Casts, and ids turned into rows. A cast takes a tile at a time through i64 or f64, which hold every value.
 */

enum { CAST_TILE = 256 };

OUTLINE void floats_to_halves(spmx_dtype dtype, uint16_t *to, const float *from, int64_t n) {
    int64_t i = 0;
    for (; i + WORDS <= n; i += WORDS) {
        vhalf x = narrow_halves(dtype, load_f32(from + i));
        memcpy(to + i, &x, sizeof x);
    }
    for (; i < n; i++)
        to[i] = dtype == SPMX_F16 ? spmx_f16_narrow(from[i]) : spmx_bf16_narrow(from[i]);
}

OUTLINE void halves_to_floats(spmx_dtype dtype, float *to, const uint16_t *from, int64_t n) {
    int64_t i = 0;
    for (; i + WORDS <= n; i += WORDS)
        store_f32(to + i, widen_halves(dtype, load_halves(from + i)));
    if (i < n)
        store_part_f32(to + i, widen_halves(dtype, load_some_halves(from + i, n - i)), n - i);
}

INLINE bool is_half(spmx_dtype dtype) {
    return dtype == SPMX_F16 || dtype == SPMX_BF16;
}

OUTLINE const int64_t *as_integers(int64_t *tile, spmx_dtype dtype, const void *from, int64_t n) {
    if (dtype == SPMX_I64)
        return from;
    if (dtype == SPMX_I32) {
#pragma omp simd
        for (int64_t i = 0; i < n; i++)
            tile[i] = ((const int32_t *)from)[i];
        return tile;
    }
    const int sign = dtype == SPMX_I8 ? 0x80 : 0;
#pragma omp simd
    for (int64_t i = 0; i < n; i++)
        tile[i] = (((const uint8_t *)from)[i] ^ sign) - sign;
    return tile;
}

OUTLINE const double *as_reals(double *tile, spmx_dtype dtype, const void *from, int64_t n) {
    float floats[CAST_TILE];
    if (dtype == SPMX_F64)
        return from;
    if (is_half(dtype)) {
        halves_to_floats(dtype, floats, from, n);
        from = floats;
    }
#pragma omp simd
    for (int64_t i = 0; i < n; i++)
        tile[i] = ((const float *)from)[i];
    return tile;
}

/* `dtype` is a float. */
OUTLINE void store_reals(spmx_dtype dtype, void *to, const double *from, int64_t n) {
    float floats[CAST_TILE];
    if (dtype == SPMX_F64) {
        memcpy(to, from, (size_t)n * sizeof *from);
    } else if (dtype == SPMX_F32) {
#pragma omp simd
        for (int64_t i = 0; i < n; i++)
            ((float *)to)[i] = (float)from[i];
    } else {
        for (int64_t i = 0; i < n; i++)
            floats[i] = spmx_f64_round_to_odd(from[i]);
        floats_to_halves(dtype, to, floats, n);
    }
}

/* A double from which narrowing gives what rounding `x` once would: bits that it cannot hold leave a trace.
 */
INLINE double integer_round_to_odd(int64_t x) {
    bool exact = x > -(1LL << 53) && x < 1LL << 53;
    return (double)(exact ? x : (x & ~0x7ffLL) | (x & 0x7ff ? 0x800 : 0));
}

/* `dtype` is a float. */
OUTLINE void integers_to_floats(spmx_dtype dtype, void *to, const int64_t *from, int64_t n) {
    double reals[CAST_TILE];
    if (dtype == SPMX_F32) {
#pragma omp simd
        for (int64_t i = 0; i < n; i++)
            ((float *)to)[i] = (float)from[i];
        return;
    }
    for (int64_t i = 0; i < n; i++)
        reals[i] = dtype == SPMX_F64 ? (double)from[i] : integer_round_to_odd(from[i]);
    store_reals(dtype, to, reals, n);
}

/* Both return how many values, from the first on, fit. */
OUTLINE int64_t truncate_reals(int64_t *to, const double *from, int64_t n) {
    int64_t i = 0;
    for (; i < n && from[i] >= -0x1p63 && from[i] < 0x1p63; i++)
        to[i] = (int64_t)from[i];
    return i;
}

OUTLINE int64_t store_integers(spmx_dtype dtype, void *to, const int64_t *from, int64_t n) {
    if (dtype == SPMX_I64) {
        memcpy(to, from, (size_t)n * sizeof *from);
        return n;
    }
    const uint64_t least = (uint64_t)(dtype == SPMX_I32 ? INT32_MIN : dtype == SPMX_I8 ? INT8_MIN : 0);
    const uint64_t span = dtype == SPMX_I32 ? UINT32_MAX : UINT8_MAX;
    uint64_t seen = 0;
#pragma omp simd reduction(| : seen)
    for (int64_t i = 0; i < n; i++)
        seen |= (uint64_t)from[i] - least;
    if (dtype == SPMX_I32) {
#pragma omp simd
        for (int64_t i = 0; i < n; i++)
            ((uint32_t *)to)[i] = (uint32_t)from[i];
    } else {
#pragma omp simd
        for (int64_t i = 0; i < n; i++)
            ((uint8_t *)to)[i] = (uint8_t)from[i];
    }
    int64_t fit = seen <= span ? n : 0;
    while (fit < n && (uint64_t)from[fit] - least <= span)
        fit++;
    return fit;
}

INLINE int64_t cast_tile(spmx_dtype to_dtype, void *to, spmx_dtype from_dtype, const void *from, int64_t n) {
    _Alignas(CACHE_LINE) int64_t integers[CAST_TILE];
    _Alignas(CACHE_LINE) double reals[CAST_TILE];
    if (spmx_dtype_is_integer(to_dtype) && spmx_dtype_is_integer(from_dtype))
        return store_integers(to_dtype, to, as_integers(integers, from_dtype, from, n), n);
    if (spmx_dtype_is_integer(to_dtype))
        return store_integers(to_dtype, to, integers,
                              truncate_reals(integers, as_reals(reals, from_dtype, from, n), n));
    if (spmx_dtype_is_integer(from_dtype))
        integers_to_floats(to_dtype, to, as_integers(integers, from_dtype, from, n), n);
    else if (from_dtype == SPMX_F32 && is_half(to_dtype))
        floats_to_halves(to_dtype, to, from, n);
    else if (to_dtype == SPMX_F32 && is_half(from_dtype))
        halves_to_floats(from_dtype, to, from, n);
    else
        store_reals(to_dtype, to, as_reals(reals, from_dtype, from, n), n);
    return n;
}

static int64_t cast(spmx_dtype to_dtype, void *to, spmx_dtype from_dtype, const void *from, int64_t n) {
    const size_t to_size = spmx_dtype_size(to_dtype), from_size = spmx_dtype_size(from_dtype);
    if (to_dtype == from_dtype && n > 0) {
        memcpy(to, from, n * to_size);
        return -1;
    }
    for (int64_t i = 0; i < n; i += CAST_TILE) {
        int64_t count = spmx_min(CAST_TILE, n - i);
        int64_t fit = cast_tile(to_dtype, (char *)to + i * to_size, from_dtype,
                                (const char *)from + i * from_size, count);
        if (fit < count)
            return i + fit;
    }
    return -1;
}

/* An id is in range if neither id - offset nor count - 1 less that has its top bit set. */
INLINE bool local_rows(spmx_dtype dtype, uint32_t *rows, const void *ids, int64_t n, int64_t offset,
                       int64_t count) {
    uint64_t seen = 0;
#pragma omp simd reduction(| : seen)
    for (int64_t i = 0; i < n; i++) {
        uint64_t row = (uint64_t)(dtype == SPMX_I32 ? ((const int32_t *)ids)[i] : ((const int64_t *)ids)[i]) -
                       (uint64_t)offset;
        seen |= row | ((uint64_t)count - 1 - row);
        rows[i] = (uint32_t)row;
    }
    return seen >> 63 == 0;
}

static bool local_rows_i32(uint32_t *rows, const void *ids, int64_t n, int64_t offset, int64_t count) {
    return local_rows(SPMX_I32, rows, ids, n, offset, count);
}

static bool local_rows_i64(uint32_t *rows, const void *ids, int64_t n, int64_t offset, int64_t count) {
    return local_rows(SPMX_I64, rows, ids, n, offset, count);
}
