/* Between rows of f32 and 8-bit rows. The arithmetic is that of PyTorch's embedding_bag_byte_prepack. */

/* Lanes past the end of the row repeat its first element. */
INLINE vf32 extreme_of_row(enum reduction how, const float *row, int64_t width) {
    vf32 extremes = splat_f32(width ? row[0] : 0);
    for (int64_t j = 0; j < width; j += WORDS) {
        const int64_t count = spmx_min(width - j, WORDS);
        extremes = combine_f32(how, extremes, keep_first_f32(load_up_to_f32(row + j, count), count, row[0]));
    }
    return across_f32(how, extremes);
}

static void quantize(uint8_t *to, const float *from, int64_t rows, int64_t width) {
    for (int64_t r = 0; r < rows; r++, from += width, to += width + SPMX_SCALE_BYTES) {
        const vf32 least = extreme_of_row(MIN, from, width), range = extreme_of_row(MAX, from, width) - least;
        const vf32 inverse = 255.0F / (range + 1e-8F);
        for (int64_t j = 0; j < width; j += WORDS) {
            vf32 levels = (load_up_to_f32(from + j, width - j) - least) * inverse;
            /* Adding 2^23 rounds to the nearest even integer, and leaves that in the lowest bits. */
            vu32 rounded = (vu32)(levels + 0x1p23F) & (vu32)(levels == levels);
            vbyte bytes = __builtin_convertvector(narrow_u16(rounded & 255), vbyte);
            if (width - j >= WORDS)
                memcpy(to + j, &bytes, sizeof bytes);
            else
                memcpy(to + j, &bytes, (size_t)(width - j));
        }
        memcpy(to + width, (float[]){range[0] / 255.0F, least[0]}, SPMX_SCALE_BYTES);
    }
}

static void dequantize(float *to, const uint8_t *from, int64_t rows, int64_t width) {
    for (int64_t r = 0; r < rows; r++, to += width, from += width + SPMX_SCALE_BYTES) {
        const row_scale scale = load_scale(from + width);
        for (int64_t j = 0; j < width; j += WORDS)
            store_up_to_f32(to + j, load_quantized(from + j, width - j, scale), width - j);
    }
}
