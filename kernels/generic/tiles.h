/* Template: the tiled product of floats. */

#define TILE_WIDTH (TILE_VECTORS * LANES)

INLINE int64_t F(whole_vectors)(int64_t width) {
    return (width + LANES - 1) / LANES * LANES;
}

/* Adds the terms of step `i` of k. */
INLINE void F(multiply_step)(V sums[][TILE_VECTORS], const tile *t, int64_t i, int rows, int vectors,
                             tile_kind kind) {
    const bool packs = kind == PACKING_TILE, transposed = kind == TRANSPOSED_TILE;
    const T *a = t->a;
    T *b = (T *)t->b + i * vectors * LANES;
    V row[TILE_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++) {
        row[v] = F(load)((packs ? (const T *)t->unpacked + i * t->unpacked_stride : b) + v * LANES);
        if (packs)
            F(store)(b + v * LANES, row[v]);
    }
    if (packs) /* the next panel, whose first line may be this one's last */
        prefetch_bytes((const char *)((const T *)t->unpacked + i * t->unpacked_stride) + TILE_BYTES +
                           CACHE_LINE - 1,
                       TILE_BYTES);
    if (transposed || kind == FETCHING_TILE)
        __builtin_prefetch(t->ahead + i * t->ahead_step, 0, 2);
    if (kind == FETCHING_TILE) {
        __builtin_prefetch(t->c_ahead + i * t->c_step, 0, 2);
        __builtin_prefetch(t->next_ahead + i * t->c_step, 0, 2);
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        V x = F(splat)(a[transposed ? i * t->a_stride + r : r * t->a_stride + i]);
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = F(fma)(x, row[v], sums[r][v]);
    }
}

INLINE void F(multiply_tile)(const tile *work, int rows, int vectors, tile_kind kind) {
    const tile t = *work;
    const int64_t depth = kind == FETCHING_TILE ? 0 : t.depth;
    V sums[TILE_ROWS][TILE_VECTORS];
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = (V){0};
    }
    /* Unrolled, a fetching tile makes Clang keep its sums in memory. */
    for (int64_t i = 0; kind == FETCHING_TILE && i < t.depth; i++)
        F(multiply_step)(sums, &t, i, rows, vectors, kind);
    UNROLL_TWICE
    for (int64_t i = 0; i < depth; i++)
        F(multiply_step)(sums, &t, i, rows, vectors, kind);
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
#define TILES(name, vectors, kind)                                                                           \
    static void F(name##_1)(const tile *t) { F(multiply_tile)(t, 1, vectors, kind); }                        \
    static void F(name##_4)(const tile *t) { F(multiply_tile)(t, 4, vectors, kind); }                        \
    static void F(name##_5)(const tile *t) { F(multiply_tile)(t, 5, vectors, kind); }                        \
    static void F(name##_6)(const tile *t) { F(multiply_tile)(t, 6, vectors, kind); }                        \
    static tile_kernel *const F(name)[] = {[1] = F(name##_1), [4] = F(name##_4), F(name##_5), F(name##_6)}
#define FETCHING(vectors)                                                                                    \
    static void F(fetching_##vectors)(const tile *t) { F(multiply_tile)(t, TILE_ROWS, vectors, FETCHING_TILE); }
/* clang-format on */

/* Each has a kernel for each height. */
TILES(packing_tiles, TILE_VECTORS, PACKING_TILE);
TILES(tiles_of_1, 1, PLAIN_TILE);
TILES(tiles_of_2, 2, PLAIN_TILE);
TILES(transposed_of_1, 1, TRANSPOSED_TILE);
TILES(transposed_of_2, 2, TRANSPOSED_TILE);
FETCHING(1)
FETCHING(2)
#if VECTOR_REGISTERS == 32
FETCHING(3)
FETCHING(4)
static tile_kernel *const F(fetching_tiles)[] = {F(fetching_1), F(fetching_2), F(fetching_3), F(fetching_4)};
TILES(tiles_of_3, 3, PLAIN_TILE);
TILES(tiles_of_4, 4, PLAIN_TILE);
TILES(transposed_of_3, 3, TRANSPOSED_TILE);
TILES(transposed_of_4, 4, TRANSPOSED_TILE);
static tile_kernel *const *const F(tiles)[] = {F(tiles_of_1), F(tiles_of_2), F(tiles_of_3), F(tiles_of_4)};
static tile_kernel *const *const F(transposed_tiles)[] = {F(transposed_of_1), F(transposed_of_2),
                                                          F(transposed_of_3), F(transposed_of_4)};
#else
static tile_kernel *const F(fetching_tiles)[] = {F(fetching_1), F(fetching_2)};
static tile_kernel *const *const F(tiles)[] = {F(tiles_of_1), F(tiles_of_2)};
static tile_kernel *const *const F(transposed_tiles)[] = {F(transposed_of_1), F(transposed_of_2)};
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

/* `block` is a tile of any size. */
OUTLINE void F(multiply_block)(const tile *block, int64_t rows, upcoming next) {
    tile t = *block;
    for (int64_t r = 0, height; r < rows; r += height) {
        height = tile_height(rows - r);
        t.a = (const T *)block->a + r * t.a_stride;
        for (int64_t j = 0; j < block->width; j += TILE_WIDTH) {
            t.b = (T *)block->b + j * t.depth;
            t.c = (T *)block->c + r * t.c_stride + j;
            t.width = spmx_min(TILE_WIDTH, block->width - j);
            prefetch_upcoming(&next);
            if (r == 0 && block->unpacked && t.width == TILE_WIDTH) {
                t.unpacked = (const T *)block->unpacked + j;
                F(packing_tiles)[height](&t);
            } else if (t.ahead && height == TILE_ROWS) {
                const int64_t size = sizeof(T), done = j / TILE_WIDTH * t.depth;
                t.ahead = block->ahead + r * t.a_stride * size + done * t.ahead_step;
                t.c_ahead = block->c_ahead + r * t.c_stride * size + done * t.c_step;
                t.next_ahead = block->next_ahead + r * t.c_stride * size + done * t.c_step;
                F(fetching_tiles)[(t.width - 1) / LANES](&t);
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

/* A tall product with a small `b` reads `a` and writes `c` once, and would wait for memory at every tile. So
 * each row of tiles prefetches a later one's, a little with each step of k. */
INLINE void F(aim_at_later_rows)(const spmx_matmul *p, tile *block) {
    const int64_t size = sizeof(T), steps = spmx_divide_up(p->n, TILE_WIDTH) * p->k;
    if (p->transpose_a || p->a_stride != block->depth || p->c_stride != block->width ||
        p->m * (p->k + p->n) * size <= 2 * CACHED_BYTES)
        return;
    const int64_t first = p->first + FETCHED_ROWS_AHEAD;
    block->ahead = (const char *)p->a + first * p->a_stride * size;
    block->c_ahead = (const char *)p->c + first * p->c_stride * size;
    block->next_ahead = (const char *)(p->read_next ? p->read_next : p->c) + first * p->c_stride * size;
    block->ahead_step = spmx_divide_up(TILE_ROWS * p->k * size, steps);
    block->c_step = spmx_min(spmx_divide_up(TILE_ROWS * p->n * size, steps), CACHE_LINE);
}

/* Multiplies all rows by the packed block of `b` whose corner is at `row` and `column`. */
INLINE void F(multiply_rows)(const spmx_matmul *p, tile block, int64_t row, int64_t column, bool cold) {
    const int64_t step = p->transpose_a ? BLOCK_ROWS : p->last - p->first;
    F(aim_at_later_rows)(p, &block);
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

/* The same for a transposed `a` that is read where it lies. With a long k, as in the gradient of a weight,
 * both operands come from memory, so the tiles prefetch the next block of each. */
OUTLINE void F(multiply_transposed)(const spmx_matmul *p, tile t, int64_t row, int64_t column) {
    const int64_t size = sizeof(T), width = t.width, next = row + t.depth;
    const T *a = (const T *)p->a + row * p->a_stride;
    T *b = t.b;
    upcoming blocks[2] = {{0}, {0}};
    if (next + t.depth <= p->k)
        blocks[0] = (upcoming){(const char *)(a + t.depth * p->a_stride + p->first),
                               .stride = p->a_stride * size, .row_bytes = (p->last - p->first) * size};
    if (next + t.depth <= p->k && !p->packed_b && !p->transpose_b)
        blocks[1] = (upcoming){(const char *)((const T *)p->b + next * p->b_stride + column),
                               .stride = p->b_stride * size, .row_bytes = width * size};
    const int64_t tiles = spmx_divide_up(p->last - p->first, TILE_ROWS) * spmx_divide_up(width, TILE_WIDTH);
    const int64_t share = spmx_min((blocks[0].row_bytes + blocks[1].row_bytes) / tiles + 2, CACHE_LINE);
    t.a_stride = p->a_stride;
    for (int64_t r = p->first, height; r < p->last; r += height) {
        height = tile_height(p->last - r);
        t.a = a + r;
        for (int64_t j = 0; j < width; j += TILE_WIDTH) {
            upcoming *coming = &blocks[blocks[0].at >= blocks[0].row_bytes];
            t.b = b + j * t.depth;
            t.c = (T *)p->c + r * t.c_stride + column + j;
            t.width = spmx_min(TILE_WIDTH, width - j);
            t.ahead = t.b;
            t.ahead_step = 0;
            if (coming->at < coming->row_bytes)
                aim_at_upcoming(&t, coming, share);
            F(transposed_tiles)[(t.width - 1) / LANES][height](&t);
        }
    }
}

INLINE bool F(reads_transposed)(const spmx_matmul *p) {
    return p->transpose_a && p->a_stride * (int64_t)sizeof(T) <= NEAR_ROW_BYTES;
}

/* Whole panels are left for the first row of tiles to pack, whose multiplications hide the time. */
INLINE void F(prepare_block)(const spmx_matmul *p, tile *block, int64_t row, int64_t column) {
    if (p->packed_b) {
        block->b = (T *)p->packed_b + row * F(whole_vectors)(p->n) + column * block->depth;
        return;
    }
    if (F(reads_transposed)(p) && !p->transpose_b && p->b_stride == p->n && p->n <= TILE_WIDTH &&
        p->n % LANES == 0) {
        block->b = (T *)p->b + row * p->b_stride; /* It is laid out as a packed panel. */
        return;
    }
    const int64_t left =
        p->transpose_b || F(reads_transposed)(p) ? 0 : block->width / TILE_WIDTH * TILE_WIDTH;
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
            if (F(reads_transposed)(p))
                F(multiply_transposed)(p, block, row, column);
            else
                F(multiply_rows)(p, block, row, column, cold);
        }
}

#undef TILE_WIDTH
#undef TILES
#undef FETCHING
