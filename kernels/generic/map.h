/* Template: element-wise operators. */

#ifndef SPMX_KERNELS_GENERIC_MAP_H
#define SPMX_KERNELS_GENERIC_MAP_H

typedef bool map_kernel(const spmx_map *);

/* SPMX_POW with one exponent for all elements, for which a few products or a root will do. */
#define SMALL_POWER SPMX_OPERATOR_COUNT

enum { NARROW_BYTES = 256, NARROW_REPEATS = 16 };

/* Whether each row of the operand goes on where the one before ends. */
INLINE bool is_flat(spmx_map_operand x, int64_t width) {
    return x.stride == x.step * width;
}

/* Makes the operand serve NARROW_REPEATS rows as one, through `tile` if it is a row for all rows. */
INLINE spmx_map_operand repeated(spmx_map_operand x, int64_t width, int64_t size, char *tile) {
    if (is_flat(x, width))
        return (spmx_map_operand){x.data, x.stride * NARROW_REPEATS, x.step};
    copy_any_rows(&(row_copy){.to = tile,
                              .from = x.data,
                              .to_stride = (size_t)(width * size),
                              .bytes = (size_t)(width * size),
                              .rows = NARROW_REPEATS});
    return (spmx_map_operand){tile, 0, 1};
}

/* Runs the kernel on rows that are as long as the layout allows. */
OUTLINE bool map_long_rows(const spmx_map *work, map_kernel *kernel, bool unary, int64_t size) {
    spmx_map m = *work;
    if (m.rows == 0 || m.width == 0)
        return true;
    if (unary)
        m.b = m.a;
    if (m.width == 1) {
        m.a.step = m.a.stride != 0;
        m.b.step = m.b.stride != 0;
    }
    if (m.to_stride != m.width)
        return kernel(&m);
    bool flat_a = is_flat(m.a, m.width), flat_b = is_flat(m.b, m.width);
    if (flat_a && flat_b) {
        m.width *= m.rows;
        m.rows = 1;
    } else if (m.width * size <= NARROW_BYTES && m.rows >= 4 * NARROW_REPEATS &&
               ((flat_a && m.b.stride == 0) || (flat_b && m.a.stride == 0))) {
        _Alignas(CACHE_LINE) char tile[NARROW_BYTES * NARROW_REPEATS];
        spmx_map wide = {
            m.rows / NARROW_REPEATS,  m.width * NARROW_REPEATS,           m.to,
            m.width * NARROW_REPEATS, repeated(m.a, m.width, size, tile), repeated(m.b, m.width, size, tile)};
        if (!kernel(&wide))
            return false;
        m.rows %= NARROW_REPEATS;
        m.to = (char *)m.to + wide.rows * wide.to_stride * size;
        m.a.data = (const char *)m.a.data + wide.rows * wide.a.stride * size;
        m.b.data = (const char *)m.b.data + wide.rows * wide.b.stride * size;
    }
    return kernel(&m);
}

#endif

#if IS_FLOAT
#define ORDERED V
#else
#define ORDERED VI
#endif

INLINE V F(one_if)(VI mask) {
    return (V)(mask & (VI)F(splat)(1));
}

/* The operators that differ between floats and integers, or that only floats have. */
INLINE V F(apply_typed)(spmx_operator operation, V a, V b, __attribute__((unused)) const divisors *by) {
    switch (operation) {
#if IS_FLOAT
    case SPMX_RELU:
        return (V)(~(a <= 0) & (VI)a);
    case SPMX_ABS:
        return F(magnitude)(a);
    case SPMX_FLOOR:
        return F(trunc)(a) - F(one_if)(F(trunc)(a) > a);
    case SPMX_SIGN:
        return F(one_if)(a > 0) - F(one_if)(a < 0);
    case SPMX_TANH:
        return F(tanh)(a);
    case SPMX_LOG1P:
        return F(log1p)(a);
    case SPMX_SOFTPLUS:
        return (V)((a > 0) & (VI)a) + F(softplus_excess)(a);
    case SPMX_ELU:
        return F(select)(a < 0, F(expm1_nonpositive)(a), a);
    case SPMX_ELU_SLOPE:
        return F(exp)(F(lesser)((V){0}, a));
    case SPMX_LEAKY_RELU:
        return F(select)(a > 0, a, a * b);
    case SPMX_LEAKY_SLOPE:
        return F(select)(a > 0, F(splat)(1), b);
    case SPMX_IF_POSITIVE:
        return (V)(~(a <= 0) & (VI)b);
    case SPMX_LOGISTIC_LOSS:
        return F(logistic_loss)(a, b);
    case SMALL_POWER:
        return F(small_power)(a, b[0]);
    case SPMX_SQRT:
        return F(sqrt)(a);
    case SPMX_RSQRT:
        return 1 / F(sqrt)(a);
    case SPMX_SIGMOID:
        return F(sigmoid)(a);
    case SPMX_EXP:
        return F(exp)(a);
    case SPMX_LOG:
        return F(log)(a);
    case SPMX_DIV:
        return a / b;
    case SPMX_DIV_OR_ZERO:
        return (V)((b != 0) & (VI)(a / b));
    default:
        return F(floormod)(a, b);
#else
    case SPMX_RELU:
        return F(maximum)(a, (V){0});
    case SPMX_ABS:
        return F(maximum)(a, -a);
    case SPMX_FLOOR:
        return a;
    default:
        return by ? F(floormod_by)(a, by) : F(floormod)(a, b);
#endif
    }
}

/* `by` is NULL, or else the prepared `b` of an integer floormod. */
INLINE V F(apply)(spmx_operator operation, V a, V b, const divisors *by) {
    switch (operation) {
    case SPMX_NEG:
        return -a;
    case SPMX_ADD:
        return a + b;
    case SPMX_SUB:
        return a - b;
    case SPMX_MUL:
        return a * b;
    case SPMX_MAXIMUM:
        return F(maximum)(a, b);
    case SPMX_MINIMUM:
        return F(minimum)(a, b);
    case SPMX_LESS:
        return F(one_if)((ORDERED)a < (ORDERED)b);
    case SPMX_LESS_EQUAL:
        return F(one_if)((ORDERED)a <= (ORDERED)b);
    case SPMX_GREATER:
        return F(one_if)((ORDERED)a > (ORDERED)b);
    case SPMX_GREATER_EQUAL:
        return F(one_if)((ORDERED)a >= (ORDERED)b);
    case SPMX_EQUAL:
        return F(one_if)(a == b);
    case SPMX_NOT_EQUAL:
        return F(one_if)(a != b);
    case SPMX_POW:
        return F(pow)(a, b);
    default:
        return F(apply_typed)(operation, a, b, by);
    }
}

/* An operand with a step of 0 is read from a vector on the stack, so one loop serves every kind of broadcast.
 */
INLINE bool F(map_rows)(const spmx_map *work, spmx_operator operation, const divisors *by) {
    enum { GROUP = 4 }; /* of long chains of dependent operations, side by side */
    const spmx_map m = *work;
    const bool in_groups = operation == SPMX_FLOORMOD ? by && !by->large : operation != SPMX_POW;
    const bool is_long = m.width * (int64_t)sizeof(T) > 8 * STREAM_AHEAD_BYTES;
    const bool checks = !IS_FLOAT && operation == SPMX_FLOORMOD && !by;
    const int64_t tail = m.width % LANES, a_step = m.a.step * LANES, b_step = m.b.step * LANES;
    _Alignas(V) T same_a[F(lanes)], same_b[F(lanes)];
    for (int64_t r = 0; r < m.rows; r++) {
        const T *a = (const T *)m.a.data + r * m.a.stride, *b = (const T *)m.b.data + r * m.b.stride;
        T *to = (T *)m.to + r * m.to_stride;
        if (a_step == 0) {
            F(store)(same_a, F(splat)(*a));
            a = same_a;
        }
        if (b_step == 0) {
            F(store)(same_b, F(splat)(*b));
            b = same_b;
        }
        const T *end = to + (m.width - tail);
#if IS_FLOAT
        int64_t done = operation == SPMX_SIGMOID && a_step ? F(leading_sigmoids)(to, a, m.width) : 0;
        to += done;
        a += done;
#endif
        for (; in_groups && end - to >= GROUP * LANES;
             to += GROUP * LANES, a += GROUP * a_step, b += GROUP * b_step) {
            V results[GROUP];
            if (is_long) {
                prefetch_bytes((const char *)a + STREAM_AHEAD_BYTES, GROUP * VECTOR_BYTES);
                prefetch_bytes((const char *)to + STREAM_AHEAD_BYTES, GROUP * VECTOR_BYTES);
            }
            UNROLL
            for (int v = 0; v < GROUP; v++)
                results[v] = F(apply)(operation, F(load)(a + v * a_step), F(load)(b + v * b_step), by);
            UNROLL
            for (int v = 0; v < GROUP; v++)
                F(store)(to + v * LANES, results[v]);
        }
        for (; to < end; to += LANES, a += a_step, b += b_step) {
            if (checks && any((vu32)(F(load)(b) == 0)))
                return false;
            F(store)(to, F(apply)(operation, F(load)(a), F(load)(b), by));
        }
        if (tail == 0)
            continue;
        V last_b = b_step ? F(load_part)(b, tail) : F(load)(b);
        if (operation == SPMX_FLOORMOD)
            last_b = F(keep_first)(last_b, tail, 1);
        if (checks && any((vu32)(last_b == 0)))
            return false;
        F(store_part)(to, F(apply)(operation, F(load_part)(a, tail), last_b, by), tail);
    }
    return true;
}

static bool F(rows_floormod)(const spmx_map *m) {
    if (IS_FLOAT || m->b.stride != 0 || m->b.step != 0)
        return F(map_rows)(m, SPMX_FLOORMOD, NULL);
    S divisor = *(const S *)m->b.data;
    if (divisor == 0)
        return false;
    divisors by = one_divisor(divisor);
    if (BITS == 64 && by.large) /* In a loop of its own: a call would cost the other loop its registers. */
        return F(map_rows)(m, SPMX_FLOORMOD, &by);
    by.large = false;
    return F(map_rows)(m, SPMX_FLOORMOD, &by);
}

static bool F(map_floormod)(const spmx_map *m) {
    return map_long_rows(m, F(rows_floormod), false, sizeof(T));
}

static bool F(rows_pow)(const spmx_map *m) {
#if IS_FLOAT
    if (m->b.stride == 0 && m->b.step == 0 && F(is_small_exponent)(*(const T *)m->b.data))
        return F(map_rows)(m, SMALL_POWER, NULL);
#endif
    return F(map_rows)(m, SPMX_POW, NULL);
}

static bool F(map_pow)(const spmx_map *m) {
    return map_long_rows(m, F(rows_pow), false, sizeof(T));
}

/* The `count` elements from column c of row r, or as many as a vector holds. */
INLINE V F(load_operand)(spmx_map_operand x, int64_t r, int64_t c, int64_t count) {
    const T *row = (const T *)x.data + r * x.stride;
    return x.step ? F(load_up_to)(row + c, count) : F(splat)(*row);
}

INLINE void F(choose)(const spmx_map *m, spmx_map_operand test, int64_t r, int64_t c, int64_t count) {
    V chosen = F(select)(F(load_operand)(test, r, c, count) != 0, F(load_operand)(m->a, r, c, count),
                         F(load_operand)(m->b, r, c, count));
    F(store_up_to)((T *)m->to + r * m->to_stride + c, chosen, count);
}

static void F(where)(const spmx_map *work, spmx_map_operand test) {
    spmx_map m = *work;
    if (m.to_stride == m.width && is_flat(test, m.width) && is_flat(m.a, m.width) && is_flat(m.b, m.width)) {
        m.width *= m.rows;
        m.rows = 1;
    }
    for (int64_t r = 0; r < m.rows; r++) {
        int64_t c = 0;
        for (; c + LANES <= m.width; c += LANES)
            F(choose)(&m, test, r, c, LANES);
        if (c < m.width)
            F(choose)(&m, test, r, c, m.width - c);
    }
}

#define OPERATOR(name, operation)                                                                            \
    static bool F(rows_##name)(const spmx_map *m) {                                                          \
        return F(map_rows)(m, operation, NULL);                                                              \
    }                                                                                                        \
    static bool F(map_##name)(const spmx_map *m) {                                                           \
        return map_long_rows(m, F(rows_##name), (operation) < SPMX_ADD, sizeof(T));                          \
    }

OPERATOR(neg, SPMX_NEG)
OPERATOR(relu, SPMX_RELU)
OPERATOR(add, SPMX_ADD)
OPERATOR(sub, SPMX_SUB)
OPERATOR(mul, SPMX_MUL)
OPERATOR(maximum, SPMX_MAXIMUM)
OPERATOR(abs, SPMX_ABS)
OPERATOR(floor, SPMX_FLOOR)
OPERATOR(minimum, SPMX_MINIMUM)
OPERATOR(less, SPMX_LESS)
OPERATOR(less_equal, SPMX_LESS_EQUAL)
OPERATOR(greater, SPMX_GREATER)
OPERATOR(greater_equal, SPMX_GREATER_EQUAL)
OPERATOR(equal, SPMX_EQUAL)
OPERATOR(not_equal, SPMX_NOT_EQUAL)
#if IS_FLOAT
OPERATOR(sign, SPMX_SIGN)
OPERATOR(tanh, SPMX_TANH)
OPERATOR(log1p, SPMX_LOG1P)
OPERATOR(softplus, SPMX_SOFTPLUS)
OPERATOR(elu, SPMX_ELU)
OPERATOR(elu_slope, SPMX_ELU_SLOPE)
OPERATOR(leaky_relu, SPMX_LEAKY_RELU)
OPERATOR(leaky_slope, SPMX_LEAKY_SLOPE)
OPERATOR(if_positive, SPMX_IF_POSITIVE)
OPERATOR(logistic_loss, SPMX_LOGISTIC_LOSS)
OPERATOR(sqrt, SPMX_SQRT)
OPERATOR(rsqrt, SPMX_RSQRT)
OPERATOR(sigmoid, SPMX_SIGMOID)
OPERATOR(exp, SPMX_EXP)
OPERATOR(log, SPMX_LOG)
OPERATOR(div, SPMX_DIV)
OPERATOR(div_or_zero, SPMX_DIV_OR_ZERO)
#endif

#undef OPERATOR
#undef ORDERED
