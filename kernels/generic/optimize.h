/* Template: one step of each optimizer on some rows. `stored` is the dtype of the weights. */

INLINE V F(load_stored)(spmx_dtype stored, const void *row, int64_t at, int64_t count) {
    if (stored == DTYPE)
        return F(load_up_to)((const T *)row + at, count);
    const uint16_t *halves = (const uint16_t *)row + at;
    return (V)widen_halves(stored, count >= LANES ? load_halves(halves) : load_some_halves(halves, count));
}

INLINE void F(store_stored)(spmx_dtype stored, void *row, int64_t at, V x, int64_t count) {
    if (stored == DTYPE) {
        F(store_up_to)((T *)row + at, x, count);
        return;
    }
    vhalf halves = narrow_halves(stored, (vf32)x);
    memcpy((uint16_t *)row + at, &halves, (size_t)spmx_min(count, LANES) * sizeof(uint16_t));
}

typedef struct F(trainee) {
    const T *gradient;
    void *weights;
    T *first, *second;
    T rate, epsilon, beta1, beta2, rest1, rest2, decay, keep;
} F(trainee);

/* Moves a slot to keep * slot + share * x, and returns it. */
INLINE V F(blend)(T *slot, int64_t count, T keep, T share, V x) {
    V blended = F(fma)(F(splat)(keep), F(load_up_to)(slot, count), share * x);
    F(store_up_to)(slot, blended, count);
    return blended;
}

/* Up to a vector of the `count` elements from `at`. */
INLINE void F(optimize_vector)(spmx_rule rule, spmx_dtype stored, const F(trainee) * t, int64_t at,
                               int64_t count) {
    V step = F(load_up_to)(t->gradient + at, count), weights = F(load_stored)(stored, t->weights, at, count);
    if (t->decay != 0)
        step = F(fma)(F(splat)(t->decay), weights, step);
    V squares = step * step;
    if (rule == SPMX_MOMENTUM)
        step = F(blend)(t->first + at, count, t->beta1, 1, step);
    if (rule == SPMX_ADAGRAD)
        step /= F(sqrt)(F(blend)(t->first + at, count, 1, 1, squares)) + t->epsilon;
    if (rule == SPMX_ADAM)
        step = F(blend)(t->first + at, count, t->beta1, t->rest1, step) /
               (F(sqrt)(F(blend)(t->second + at, count, t->beta2, t->rest2, squares)) + t->epsilon);
    F(store_stored)(stored, t->weights, at, F(fma)(F(splat)(-t->rate), step, t->keep * weights), count);
}

INLINE void F(optimize)(const spmx_update *update, spmx_rule rule, spmx_dtype stored) {
    const spmx_update u = *update;
    const int64_t bytes = u.width * (stored == DTYPE ? (int64_t)sizeof(T) : 2), ahead = rows_ahead(bytes);
    const int64_t slot_width = rule == SPMX_ROWWISE_ADAGRAD ? 1 : u.width;
    const int64_t slot_bytes = spmx_min(slot_width * (int64_t)sizeof(T), AHEAD_BYTES);
    F(trainee)
    t = {.rate = (T)u.rate,
         .epsilon = (T)u.epsilon,
         .beta1 = (T)u.beta1,
         .beta2 = (T)u.beta2,
         .rest1 = (T)(1 - u.beta1),
         .rest2 = (T)(1 - u.beta2),
         .decay = (T)u.decay,
         .keep = (T)(1 - u.shrink)};
    for (int64_t r = 0; r < u.rows; r++) {
        if (r + ahead < u.known_rows) {
            int64_t coming = u.target[r + ahead];
            prefetch_bytes((char *)u.weights + coming * bytes, spmx_min(bytes, AHEAD_BYTES));
            if (rule != SPMX_SGD)
                prefetch_bytes((T *)u.first + coming * slot_width, slot_bytes);
            if (rule == SPMX_ADAM)
                prefetch_bytes((T *)u.second + coming * slot_width, slot_bytes);
        }
        const T *whole = (const T *)u.gradients + r * u.gradient_width;
        t.gradient = whole + u.column;
        t.weights = (char *)u.weights + u.target[r] * bytes;
        t.first = rule != SPMX_SGD ? (T *)u.first + u.target[r] * slot_width : NULL;
        t.second = rule == SPMX_ADAM ? (T *)u.second + u.target[r] * slot_width : NULL;
        if (rule == SPMX_ROWWISE_ADAGRAD) {
            *t.first += u.mean_squares ? ((const T *)u.mean_squares)[r]
                                       : F(across)(SUM, F(dot_lanes)(whole, whole, u.gradient_width))[0] /
                                             (T)u.gradient_width;
            t.rate = (T)u.rate / (LIBM(sqrt)(*t.first) + t.epsilon);
        }
        int64_t at = 0;
        for (; at + LANES <= u.width; at += LANES)
            F(optimize_vector)(rule, stored, &t, at, LANES);
        if (at < u.width)
            F(optimize_vector)(rule, stored, &t, at, u.width - at);
    }
}

INLINE void F(optimize_by_rule)(const spmx_update *u, spmx_dtype stored) {
    if (u->rule == SPMX_SGD)
        F(optimize)(u, SPMX_SGD, stored);
    else if (u->rule == SPMX_MOMENTUM)
        F(optimize)(u, SPMX_MOMENTUM, stored);
    else if (u->rule == SPMX_ADAGRAD)
        F(optimize)(u, SPMX_ADAGRAD, stored);
    else if (u->rule == SPMX_ROWWISE_ADAGRAD)
        F(optimize)(u, SPMX_ROWWISE_ADAGRAD, stored);
    else
        F(optimize)(u, SPMX_ADAM, stored);
}

static void F(update)(const spmx_update *u) {
    F(optimize_by_rule)(u, DTYPE);
}

#if BITS == 32
static void update_f16(const spmx_update *u) {
    F(optimize_by_rule)(u, SPMX_F16);
}

static void update_bf16(const spmx_update *u) {
    F(optimize_by_rule)(u, SPMX_BF16);
}
#endif
