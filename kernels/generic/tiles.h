/* Template: the tiled product of floats. */

#define TILE_WIDTH (TILE_VECTORS * LANES)

INLINE int64_t F(whole_vectors)(int64_t width) {
    return (width + LANES - 1) / LANES * LANES;
}

INLINE void F(multiply_tile)(const tile *work, int rows, int vectors, bool packs) {
    const tile t = *work;
    const T *a = t.a, *unpacked = t.unpacked;
    T *b = t.b;
    V sums[TILE_ROWS][TILE_VECTORS];
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = (V){0};
    }
    UNROLL_TWICE
    for (int64_t i = 0; i < t.depth; i++, b += vectors * LANES) {
        V row[TILE_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++) {
            row[v] = F(load)((packs ? unpacked + i * t.unpacked_stride : b) + v * LANES);
            if (packs)
                F(store)(b + v * LANES, row[v]);
        }
        if (packs) /* the next panel, whose first line may be this one's last */
            prefetch_bytes((const char *)(unpacked + i * t.unpacked_stride) + TILE_BYTES + CACHE_LINE - 1,
                           TILE_BYTES);
        UNROLL
        for (int r = 0; r < rows; r++) {
            V x = F(splat)(a[r * t.a_stride + i]);
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = F(fma)(x, row[v], sums[r][v]);
        }
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            T *c = (T *)t.c + r * t.c_stride + v * LANES;
            int64_t count = v == vectors - 1 ? t.width - v * LANES : LANES;
            F(store_up_to)(c, t.accumulate ? sums[r][v] + F(load_up_to)(c, count) : sums[r][v], count);
        }
    }
}

/* clang-format off */
#define TILES(name, vectors, packs)                                                                          \
    static void F(name##_1)(const tile *t) { F(multiply_tile)(t, 1, vectors, packs); }                       \
    static void F(name##_4)(const tile *t) { F(multiply_tile)(t, 4, vectors, packs); }                       \
    static void F(name##_5)(const tile *t) { F(multiply_tile)(t, 5, vectors, packs); }                       \
    static void F(name##_6)(const tile *t) { F(multiply_tile)(t, 6, vectors, packs); }                       \
    static tile_kernel *const F(name)[] = {[1] = F(name##_1), [4] = F(name##_4), F(name##_5), F(name##_6)}
/* clang-format on */

/* Each has a kernel for each height. */
TILES(packing_tiles, TILE_VECTORS, true);
TILES(tiles_of_1, 1, false);
TILES(tiles_of_2, 2, false);
#if VECTOR_REGISTERS == 32
TILES(tiles_of_3, 3, false);
TILES(tiles_of_4, 4, false);
static tile_kernel *const *const F(tiles)[] = {F(tiles_of_1), F(tiles_of_2), F(tiles_of_3), F(tiles_of_4)};
#else
static tile_kernel *const *const F(tiles)[] = {F(tiles_of_1), F(tiles_of_2)};
#endif

/* Packs `depth` rows and `width` columns of `b` as panels of TILE_WIDTH columns. The last is only as wide as
 * the vectors that it needs, and is filled up with zeros. */
OUTLINE void F(pack_block)(const spmx_matmul *p, T *to, int64_t row, int64_t column, int64_t depth,
                           int64_t width) {
    const int64_t stride = p->b_stride, whole = width / TILE_WIDTH * TILE_WIDTH;
    const int64_t rest = F(whole_vectors)(width - whole);
    if (p->transpose_b) {
        memset(to + whole * depth, 0, (size_t)(rest * depth) * sizeof(T));
        for (int64_t j = 0; j < width; j += TILE_WIDTH)
            transpose(to + j * depth, j < whole ? TILE_WIDTH : rest,
                      (const T *)p->b + (column + j) * stride + row, stride, spmx_min(TILE_WIDTH, width - j),
                      depth, sizeof(T));
        return;
    }
    /* A few rows at a time: the panels' rows map to the same sets of the cache. */
    for (int64_t first = 0; first < depth; first += 8) {
        const T *from = (const T *)p->b + row * stride + column;
        int64_t last = spmx_min(first + 8, depth);
        for (int64_t j = 0; j < whole; j += TILE_WIDTH)
            for (int64_t i = first; i < last; i++) {
                UNROLL
                for (int v = 0; v < TILE_VECTORS; v++)
                    F(store)
                (to + j * depth + i * TILE_WIDTH + v * LANES, F(load)(from + i * stride + j + v * LANES));
            }
        for (int64_t j = 0; j < rest; j += LANES)
            for (int64_t i = first; i < last; i++)
                F(store)
        (to + whole * depth + i * rest + j, F(load_up_to)(from + i * stride + whole + j, width - whole - j));
    }
}

static void F(pack_b)(const spmx_matmul *p, void *packed) {
    for (int64_t row = 0, depth; row < p->k && p->n > 0; row += depth) {
        depth = block_depth(p->k, row);
        F(pack_block)(p, (T *)packed + row * F(whole_vectors)(p->n), row, 0, depth, p->n);
    }
}

/* `block` is a tile of any size. Tiles of fewer than 4 rows leave the multipliers idle, so the last rows are
 * shared out evenly. */
OUTLINE void F(multiply_block)(const tile *block, int64_t rows, upcoming next) {
    static const uint8_t next_rows[16] = {0, 1, 1, 1, 4, 5, 6, 6, 4, 5, 6, 6, 6, 5, 6, 6};
    tile t = *block;
    for (int64_t r = 0, height; r < rows; r += height) {
        height = rows - r < 16 ? next_rows[rows - r] : TILE_ROWS;
        t.a = (const T *)block->a + r * t.a_stride;
        for (int64_t j = 0; j < block->width; j += TILE_WIDTH) {
            t.b = (T *)block->b + j * t.depth;
            t.c = (T *)block->c + r * t.c_stride + j;
            t.width = spmx_min(TILE_WIDTH, block->width - j);
            prefetch_upcoming(&next);
            if (r == 0 && block->unpacked && t.width == TILE_WIDTH) {
                t.unpacked = (const T *)block->unpacked + j;
                F(packing_tiles)[height](&t);
            } else {
                F(tiles)[(t.width - 1) / LANES][height](&t);
            }
        }
    }
}

/* What follows `block`, whose corner is at `row` and `column`: more rows, or the next product's first block.
 */
INLINE upcoming F(after_block)(const spmx_matmul *p, const tile *block, int64_t row, int64_t column) {
    const bool goes_on = row + block->depth < p->k;
    if (p->packed_b || p->transpose_b || p->transpose_a || !(goes_on || (p->batch > 1 && p->b_next != 0)))
        return (upcoming){0};
    const T *corner = (const T *)p->b + (goes_on ? (row + block->depth) * p->b_stride + column : p->b_next);
    upcoming next = {.row = (const char *)corner,
                     .rows = goes_on ? spmx_min(block->depth, p->k - row - block->depth) : block->depth,
                     .stride = p->b_stride * (int64_t)sizeof(T),
                     .row_bytes = block->width * (int64_t)sizeof(T)};
    next.lines_per_tile =
        spmx_min(next.rows * TILE_BYTES * TILE_ROWS / CACHE_LINE / (p->last - p->first) + 1, 96);
    return next;
}

/* Multiplies all rows by the packed block of `b` whose corner is at `row` and `column`. */
INLINE void F(multiply_rows)(const spmx_matmul *p, tile block, int64_t row, int64_t column, bool cold) {
    const int64_t step = p->transpose_a ? BLOCK_ROWS : p->last - p->first;
    for (int64_t r = p->first; r < p->last; r += step) {
        int64_t rows = spmx_min(step, p->last - r);
        if (p->transpose_a) {
            void *copy = (char *)p->workspace + (int64_t)BLOCK_ROW_BYTES * BLOCK_DEPTH;
            transpose(copy, block.depth, (const T *)p->a + row * p->a_stride + r, p->a_stride, block.depth,
                      rows, sizeof(T));
            block.a = copy;
            block.a_stride = block.depth;
        } else {
            block.a = (const T *)p->a + r * p->a_stride + row;
            block.a_stride = p->a_stride;
        }
        block.c = (T *)p->c + r * p->c_stride + column;
        F(multiply_block)(&block, rows, cold ? F(after_block)(p, &block, row, column) : (upcoming){0});
        block.unpacked = NULL;
    }
}

/* Whole panels are left for the first row of tiles to pack, whose multiplications hide the time. */
INLINE void F(prepare_block)(const spmx_matmul *p, tile *block, int64_t row, int64_t column) {
    if (p->packed_b) {
        block->b = (T *)p->packed_b + row * F(whole_vectors)(p->n) + column * block->depth;
        return;
    }
    const int64_t left = p->transpose_b ? 0 : block->width / TILE_WIDTH * TILE_WIDTH;
    block->b = p->workspace;
    block->unpacked = left ? (const T *)p->b + row * p->b_stride + column : NULL;
    block->unpacked_stride = p->b_stride;
    if (left < block->width) {
        T *packed = (T *)block->b + left * block->depth;
        F(pack_block)(p, packed, row, column + left, block->depth, block->width - left);
    }
}

/* `cold` says that `b` is too large to be in a cache. */
INLINE void F(multiply_by_tiles)(const spmx_matmul *p, bool cold) {
    const int64_t width = BLOCK_ROW_BYTES / sizeof(T);
    for (int64_t column = 0; column < p->n; column += width)
        for (int64_t row = 0, depth; row < p->k; row += depth) {
            depth = block_depth(p->k, row);
            tile block = {.c_stride = p->c_stride,
                          .depth = depth,
                          .width = spmx_min(width, p->n - column),
                          .accumulate = p->accumulate || row > 0};
            F(prepare_block)(p, &block, row, column);
            F(multiply_rows)(p, block, row, column, cold);
        }
}

#undef TILE_WIDTH
#undef TILES
