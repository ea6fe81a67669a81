#include "io/formats/text_index.h"

#include <string.h>

enum { MOST_MARKS = 1 << 19 }; /* roughly, for a text that is not compressed */

spmx_status spmx_text_index_add(spmx_text_index *index, const spmx_text *text, spmx_span records, int64_t row,
                                int64_t lines) {
    int64_t stride = spmx_max(SPMX_TEXT_PIECE / 2, text->source->file.size / MOST_MARKS);
    if (row >= 0 && (!index->count || index->bytes - index->marks[index->count - 1].offset >= stride)) {
        SPMX_TRY(SPMX_GROW(&index->memory, index->marks, index->count + 1));
        index->marks[index->count++] = (spmx_text_mark){row, index->bytes, index->lines};
    }
    index->bytes += records.end - records.at;
    index->lines = lines;
    return SPMX_OK;
}

/* Each rank fills in its own part of a list of zeros, and the sum is the whole list. */
spmx_status spmx_text_index_share(spmx_text_index *index, const spmx_text *text, int64_t rows_before) {
    enum { WORDS = sizeof(spmx_text_mark) / sizeof(int64_t) };
    spmx_mesh *mesh = text->source->mesh;
    int64_t mine = index->count, first = 0, bytes_before = 0, lines_before = 0;
    SPMX_TRY(spmx_prefix_sum(mesh, mine, &first, &index->count));
    SPMX_TRY(spmx_prefix_sum(mesh, index->bytes, &bytes_before, &index->bytes));
    SPMX_TRY(spmx_prefix_sum(mesh, index->lines, &lines_before, &index->lines));
    SPMX_TRY(SPMX_GROW(&index->memory, index->marks, index->count));
    spmx_text_mark *marks = index->marks;
    memmove(marks + first, marks, (size_t)mine * sizeof *marks);
    for (int64_t m = 0; m < index->count; m++)
        marks[m] =
            m < first || m >= first + mine
                ? (spmx_text_mark){0}
                : (spmx_text_mark){marks[m].row + rows_before, marks[m].offset + text->body + bytes_before,
                                   marks[m].lines + text->body_lines + lines_before};
    return spmx_reduce(mesh, (int64_t *)marks, (int)index->count * WORDS, SPMX_REDUCE_SUM);
}

spmx_text_mark spmx_text_index_find(const spmx_text_index *index, const spmx_text *text, int64_t row) {
    int64_t low = 0;
    for (int64_t high = index->count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (index->marks[middle].row <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? index->marks[low - 1] : (spmx_text_mark){0, text->body, text->body_lines};
}

void spmx_text_index_release(spmx_text_index *index) {
    spmx_buffer_release(&index->memory);
    *index = (spmx_text_index){0};
}
