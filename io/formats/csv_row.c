#include "io/formats/csv_row.h"

#include "io/formats/cell.h"

#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum { MOST_CELLS = 1 << 24 };

static const char *skip_blanks(spmx_span text, char separator) {
    while (text.at < text.end && *text.at != separator && spmx_is_blank(*text.at))
        text.at++;
    return text.at;
}

/* Takes the text up to the separator, and gives it without the blanks at its end. */
static spmx_span take_plain(spmx_span *rest, char separator) {
    spmx_span cell = {rest->at, rest->at};
    for (; rest->at < rest->end && *rest->at != separator; rest->at++)
        if (!spmx_is_blank(*rest->at))
            cell.end = rest->at + 1;
    return cell;
}

/* Takes a cell that starts with a quote, and writes what it holds to `to`. A quote that is neither doubled
 * nor at the end of the cell stands for itself. */
static spmx_span take_quoted(spmx_span *rest, char separator, char *to) {
    const char *start = to;
    for (rest->at++; rest->at < rest->end;) {
        char c = *rest->at++;
        if (c == '"') {
            const char *next = skip_blanks(*rest, separator);
            if (next == rest->end || *next == separator) {
                rest->at = next;
                break;
            }
            rest->at += *rest->at == '"';
        }
        *to++ = c;
    }
    return (spmx_span){start, to};
}

static spmx_status add_cell(spmx_row *row, spmx_span cell) {
    if (row->count == MOST_CELLS)
        return spmx_fail(SPMX_UNSUPPORTED, "this row has more than the limit of %d cells", MOST_CELLS);
    if ((size_t)row->count * sizeof *row->cells >= row->cell_memory.capacity)
        SPMX_TRY(SPMX_GROW(&row->cell_memory, row->cells, row->count + 1));
    row->cells[row->count++] = cell;
    if (cell.at < cell.end)
        row->reach = row->count;
    return SPMX_OK;
}

spmx_status spmx_row_split(spmx_row *row, spmx_span record, char separator, bool malformed) {
    row->count = row->reach = 0;
    if (malformed)
        return spmx_fail(SPMX_INVALID,
                         "text follows a closing quote; a quote within quotes is written twice");
    record.end -= record.at < record.end && record.end[-1] == '\n';
    if (skip_blanks(record, separator) == record.end)
        return SPMX_OK;
    /* The cells lie in a copy of the record, where those in quotes can shrink. */
    size_t size = (size_t)(record.end - record.at);
    char *copy = NULL;
    SPMX_TRY(spmx_buffer_reserve(&row->byte_memory, &copy, (int64_t)size, 1));
    for (spmx_span rest = {copy, mempcpy(copy, record.at, size)};; rest.at++) {
        rest.at = skip_blanks(rest, separator);
        bool quoted = rest.at < rest.end && *rest.at == '"';
        SPMX_TRY(add_cell(row, quoted ? take_quoted(&rest, separator, copy + (rest.at - copy))
                                      : take_plain(&rest, separator)));
        if (rest.at == rest.end)
            return SPMX_OK;
    }
}

void spmx_row_release(spmx_row *row) {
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

int spmx_compare_but_for_case(spmx_span a, spmx_span b) {
    while (a.at < a.end && b.at < b.end) {
        int32_t x = take_character(&a), y = take_character(&b);
        int order = x < 0 || y < 0 ? x - y : (int)towlower((wint_t)x) - (int)towlower((wint_t)y);
        if (order)
            return order;
    }
    return (a.at < a.end) - (b.at < b.end);
}
