#include "io/csv_row.h"

#include "io/cell.h"

#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum { CELL_GROWTH = 64 << 10, MOST_CELLS = 1 << 24 };

static int is_blank(unsigned char c) {
    return spmx_is_blank((char)c);
}

static int is_line_end(unsigned char c) {
    return c == '\n';
}

static void add_cell(void *bytes, size_t size, void *context) {
    spmx_row *row = context;
    if (row->status == SPMX_OK && row->count == MOST_CELLS)
        row->status = spmx_fail(SPMX_UNSUPPORTED, "this row has more than the limit of %d cells", MOST_CELLS);
    if (row->status == SPMX_OK && (size_t)row->count * sizeof *row->cells >= row->cell_memory.capacity)
        row->status = SPMX_GROW(&row->cell_memory, row->cells, row->count + 1);
    if (row->status != SPMX_OK)
        return;
    row->cells[row->count++] = (spmx_span){row->next_byte, row->next_byte + size};
    if (size) {
        row->next_byte = mempcpy(row->next_byte, bytes, size);
        row->reach = row->count;
    }
}

spmx_status spmx_row_split(spmx_row *row, spmx_span record, char separator, bool malformed) {
    size_t size = (size_t)(record.end - record.at);
    row->count = row->reach = 0;
    if (malformed)
        return spmx_fail(SPMX_INVALID,
                         "text follows a closing quote; a quote within quotes is written twice");
    if (!row->parser.is_term) {
        csv_init(&row->parser, 0);
        csv_set_blk_size(&row->parser, CELL_GROWTH);
        csv_set_space_func(&row->parser, is_blank);
        csv_set_term_func(&row->parser, is_line_end);
    }
    csv_set_delim(&row->parser, (unsigned char)separator);
    row->status = spmx_buffer_reserve(&row->byte_memory, &row->next_byte, (int64_t)size, 1);
    if (csv_parse(&row->parser, record.at, size, add_cell, NULL, row) != size)
        row->status = spmx_fail(SPMX_NO_MEMORY, "not enough memory for a row of %zu bytes", size);
    csv_fini(&row->parser, add_cell, NULL, row);
    return row->status;
}

void spmx_row_release(spmx_row *row) {
    csv_free(&row->parser);
    spmx_buffer_release(&row->cell_memory);
    spmx_buffer_release(&row->byte_memory);
    *row = (spmx_row){0};
}

/* Takes one character. A byte that starts none comes as a negative number. */
static int32_t take_character(spmx_span *text) {
    if ((unsigned char)*text->at < 0x80)
        return *text->at++;
    wchar_t character = 0;
    ptrdiff_t size =
        (ptrdiff_t)mbrtowc(&character, text->at, (size_t)(text->end - text->at), &(mbstate_t){0});
    text->at += size > 0 ? size : 1;
    return size > 0 ? character : -(int32_t)(unsigned char)text->at[-1];
}

spmx_status spmx_check_encoding(spmx_span text) {
    for (spmx_span rest = text; rest.at < rest.end;)
        if (take_character(&rest) < 0)
            return spmx_fail(SPMX_INVALID, "%s is in an encoding other than UTF-8; save the file as UTF-8",
                             spmx_cell_text(text).text);
    return SPMX_OK;
}

bool spmx_starts_with_letter(spmx_span text) {
    int32_t first = text.at < text.end ? take_character(&text) : 0;
    bool is_wide_digit = first >= 0xff10 && first <= 0xff19; /* a letter, to the locale */
    return first == '_' || (first > 0 && iswalpha((wint_t)first) && !is_wide_digit);
}

bool spmx_same_but_for_case(spmx_span a, spmx_span b) {
    while (a.at < a.end && b.at < b.end) {
        int32_t x = take_character(&a), y = take_character(&b);
        if (x != y && (x < 0 || y < 0 || towlower((wint_t)x) != towlower((wint_t)y)))
            return false;
    }
    return a.at == a.end && b.at == b.end;
}
