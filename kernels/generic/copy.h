/* Kernels that move bytes. */

/* A longer copy aligns its stores; in a shorter one, loops that vary in length would cost more. */
enum { ALIGNED_BYTES = 512 };

/* Copies unit <= bytes <= 2 * unit bytes with two moves that may overlap, or any number if the unit is a
 * vector. */
INLINE void copy_bytes(char *to, const char *from, size_t bytes, size_t unit) {
    memcpy(to, from, unit);
    size_t at = unit - (bytes > ALIGNED_BYTES ? (uintptr_t)to % unit : 0);

    for (; unit == VECTOR_BYTES && at + 4 * unit <= bytes; at += 4 * unit) {

        UNROLL
        for (size_t v = 0; v < 4; v++)
            memcpy(to + at + v * unit, from + at + v * unit, unit);
    }
    for (; unit == VECTOR_BYTES && at + unit < bytes; at += unit)
        memcpy(to + at, from + at, unit);
    memcpy(to + bytes - unit, from + bytes - unit, unit);
}

typedef struct row_copy {
    char *to;
    const char *from;
    const uint32_t *target, *source; /* NULL: r itself */
    size_t to_stride, from_stride, bytes;
    int64_t rows;
} row_copy;

INLINE void copy_rows_by(row_copy c, size_t unit) {
    if (!c.source) {
        UNROLL_TWICE
        for (int64_t r = 0; r < c.rows; r++)
            copy_bytes(c.to + r * c.to_stride, c.from + r * c.from_stride, c.bytes, unit);
        return;
    }
    int64_t ahead = rows_ahead((int64_t)c.bytes), fetched = spmx_min((int64_t)c.bytes, AHEAD_BYTES);
    for (int64_t r = 0; r < c.rows; r++) {
        if (r + ahead < c.rows)
            prefetch_bytes(c.from + c.source[r + ahead] * c.from_stride, unit < VECTOR_BYTES ? 1 : fetched);
        copy_bytes(c.to + (c.target ? c.target[r] : r) * c.to_stride, c.from + c.source[r] * c.from_stride,
                   c.bytes, unit);
    }
}

OUTLINE void copy_any_rows(const row_copy *c) {
    UNROLL
    for (int level = 6; level >= 0; level--)
        if (1 << level <= VECTOR_BYTES && c->bytes >> level == 1)
            copy_rows_by(*c, (size_t)1 << level);
    if (c->bytes >= 2 * VECTOR_BYTES)
        copy_rows_by(*c, VECTOR_BYTES);
}

static void copy_rows(void *to, const uint32_t *target, const void *from, const uint32_t *source,
                      int64_t rows, size_t row_bytes) {
    copy_any_rows(&(row_copy){to, from, target, source, row_bytes, row_bytes, row_bytes, rows});
}

/* A few rows at a time, so that the lines which several pieces share are still in the first cache. */
static void concat(void *to, size_t to_stride, const spmx_concat_piece *pieces, int64_t count, int64_t first,
                   int64_t last) {
    int64_t step = spmx_max(16384 / spmx_max((int64_t)to_stride, 1), 32);
    for (int64_t r = first; r < last; r += step) {
        row_copy c = {
            .to = (char *)to + r * to_stride, .to_stride = to_stride, .rows = spmx_min(step, last - r)};
        for (int64_t i = 0; i < count; i++) {
            if (pieces[i].bytes == 0)
                continue;
            c.from = (const char *)pieces[i].data + r * pieces[i].stride;
            c.from_stride = pieces[i].stride;
            c.bytes = pieces[i].bytes;
            copy_any_rows(&c);
            c.to += c.bytes;
        }
    }
}

/* Transposes a square whose rows are 16 bytes of 4- or 8-byte elements. Strides
 * are in bytes. */
INLINE void transpose_square(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                             int64_t size) {
    typedef uint32_t quad __attribute__((vector_size(16)));
    typedef uint64_t pair __attribute__((vector_size(16)));
    quad x[4];
    UNROLL
    for (int i = 0; i < 16 / size; i++)
        memcpy(&x[i], from + i * from_stride, 16);
    if (size == 4) {
        quad a = x[0], b = x[1], c = x[2], d = x[3];
        x[0] = (quad){a[0], b[0], a[1], b[1]};
        x[1] = (quad){c[0], d[0], c[1], d[1]};
        x[2] = (quad){a[2], b[2], a[3], b[3]};
        x[3] = (quad){c[2], d[2], c[3], d[3]};
    }
    UNROLL
    for (int i = 0; i < 16 / size; i++) {
        pair row = {((pair)x[i & 2])[i & 1], ((pair)x[(i & 2) + 1])[i & 1]};
        memcpy(to + i * to_stride, &row, 16);
    }
}

/* The last square of a row or column is moved back to end with it. */
INLINE void transpose_tile(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t rows,
                           int64_t columns, int64_t size, bool by_squares) {
    const int64_t side = by_squares ? 16 / size : 1;
    if (!by_squares || rows < side || columns < side) {
        for (int64_t c = 0; c < columns; c++)
            for (int64_t r = 0; r < rows; r++)
                memcpy(to + c * to_stride + r * size, from + r * from_stride + c * size, (size_t)size);
        return;
    }
    for (int64_t j = 0; j < columns; j += side)
        for (int64_t i = 0; i < rows; i += side) {
            int64_t r = spmx_min(i, rows - side), c = spmx_min(j, columns - side);
            transpose_square(to + c * to_stride + r * size, to_stride, from + r * from_stride + c * size,
                             from_stride, size);
        }
}

INLINE void transpose_tiles(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t rows,
                            int64_t columns, int64_t size, bool by_squares) {
    enum { TILE = 32 };
    for (int64_t r = 0; r < rows; r += TILE)
        for (int64_t c = 0; c < columns; c += TILE)
            transpose_tile(to + (c * to_stride + r) * size, to_stride * size,
                           from + (r * from_stride + c) * size, from_stride * size, spmx_min(TILE, rows - r),
                           spmx_min(TILE, columns - c), size, by_squares);
}

/* The size is chosen outside the loops, or a small matrix would pay for setting up those of every size. */
OUTLINE void transpose(void *to, int64_t to_stride, const void *from, int64_t from_stride, int64_t rows,
                       int64_t columns, size_t size) {
    if (size == 4)
        transpose_tiles(to, to_stride, from, from_stride, rows, columns, 4, true);
    else if (size == 8)
        transpose_tiles(to, to_stride, from, from_stride, rows, columns, 8, true);
    else if (size == 2)
        transpose_tiles(to, to_stride, from, from_stride, rows, columns, 2, false);
    else if (size == 1)
        transpose_tiles(to, to_stride, from, from_stride, rows, columns, 1, false);
    else
        transpose_tiles(to, to_stride, from, from_stride, rows, columns, (int64_t)size, false);
}
