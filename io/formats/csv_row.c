#include "io/formats/csv_row.h"

#include "io/formats/cell.h"

#include <string.h>
#include <wchar.h>
#include <wctype.h>

enum { MOST_CELLS = 1 << 24 };

/* Takes the text up to the separator, and gives it without the blanks at its end. */
static spmx_span take_plain(spmx_span *rest, const spmx_dialect *dialect) {
    const char *at = rest->at, first = *dialect->separator;
    for (;; at++) {
        while (at < rest->end && *at != first)
            at++;
        if (at == rest->end || spmx_is_separator(at, dialect))
            break;
    }
    spmx_span cell = {rest->at, at};
    while (cell.at < cell.end && spmx_is_blank(cell.end[-1]))
        cell.end--;
    rest->at = at;
    return cell;
}

/* Takes a cell that starts with a quote, and writes what it holds to `to`. A quote that is neither doubled
 * nor at the end of the cell stands for itself. */
static spmx_span take_quoted(spmx_span *rest, const spmx_dialect *dialect, char *to) {
    const char *start = to;
    for (rest->at++; rest->at < rest->end;) {
        char c = *rest->at++;
        if (c == '"') {
            const char *next = spmx_skip_padding(rest->at, dialect);
            if (next == rest->end || spmx_is_separator(next, dialect)) {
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

static spmx_status split_at_blanks(spmx_row *row, spmx_span rest) {
    for (const char *at = rest.at;; rest.at = at) {
        while (spmx_is_blank(*rest.at))
            rest.at++;
        if (rest.at == rest.end)
            return SPMX_OK;
        for (at = rest.at; at < rest.end && !spmx_is_blank(*at);)
            at++;
        SPMX_TRY(add_cell(row, (spmx_span){rest.at, at}));
    }
}

spmx_status spmx_row_split(spmx_row *row, spmx_span record, const spmx_dialect *dialect, bool malformed) {
    row->count = row->reach = 0;
    if (malformed)
        return spmx_fail(SPMX_INVALID,
                         "text follows a closing quote; a quote within quotes is written twice, "
                         "and " SPMX_QUOTES_ADVICE);
    /* The cells lie in a copy of the record, where those in quotes can shrink. It ends in a line break. */
    size_t size = (size_t)(record.end - record.at) - (record.at < record.end && record.end[-1] == '\n');
    char *copy = NULL;
    SPMX_TRY(spmx_buffer_reserve(&row->byte_memory, &copy, (int64_t)size + 1, 1));
    spmx_span rest = {copy, mempcpy(copy, record.at, size)};
    copy[size] = '\n';
    if (!*dialect->separator)
        return split_at_blanks(row, rest);
    if (spmx_skip_padding(copy, dialect) == rest.end)
        return SPMX_OK;
    for (size_t step = strlen(dialect->separator);; rest.at += step) {
        rest.at = spmx_skip_padding(rest.at, dialect);
        bool quoted = *rest.at == '"' && dialect->quotes;
        SPMX_TRY(add_cell(row, quoted ? take_quoted(&rest, dialect, copy + (rest.at - copy))
                                      : take_plain(&rest, dialect)));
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

static bool starts_with_letter(spmx_span text) {
    int32_t first = text.at < text.end ? take_character(&text) : 0;
    bool is_wide_digit = first >= 0xff10 && first <= 0xff19; /* a letter, to the locale */
    return first == '_' || (first > 0 && iswalpha((wint_t)first) && !is_wide_digit);
}

bool spmx_is_gap(spmx_span cell) {
    static const char *const gaps[] = {"na", "n/a", "null", "none", "missing"};
    for (size_t i = 0; i < sizeof gaps / sizeof *gaps; i++)
        if (spmx_cell_is(spmx_cell_trim(cell), gaps[i]))
            return true;
    return false;
}

bool spmx_could_be_name(spmx_span cell) {
    return !spmx_is_gap(cell) && starts_with_letter(spmx_cell_trim(cell)) && !spmx_cell_is_number(cell);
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
