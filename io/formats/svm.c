/* The format of libsvm and SVMlight: on each line a label, and the row's entries as COLUMN:VALUE. */
#include "io/formats/cell.h"
#include "io/formats/csv_cursor.h"
#include "io/formats/fields.h"

#include <string.h>

typedef struct svm_file {
    spmx_text text;
    spmx_list list; /* of entries, or of bare labels */
    int base;
    spmx_csv_cursor cursor;
    int64_t entries; /* that a stream's first reading has found */
} svm_file;

/* Takes the next field, which is empty at a comment or the line's end. */
static spmx_span take_field(const char **at) {
    spmx_span field = {spmx_skip_blanks(*at), NULL};
    for (*at = field.at; **at != '\n' && **at != '#' && !spmx_is_blank(**at);)
        ++*at;
    field.end = *at;
    return field;
}

/* A row may have several labels, parted by commas, or none. Only then can they not be read as a vector. */
static spmx_status take_label(svm_file *f, const char **at) {
    spmx_span label = take_field(at);
    size_t size = (size_t)(label.end - label.at);
    bool is_absent = memchr(label.at, ':', size);
    if (!f->list.entries.rank && (is_absent || memchr(label.at, ',', size)))
        return spmx_fail(SPMX_INVALID,
                         "this row starts with %s, and not with one label; read such labels in "
                         "Python, and pass them to spmx.compile",
                         spmx_cell_text(label).text);
    *at = is_absent ? label.at : *at;
    for (spmx_span part = label; !is_absent && part.at < label.end; part.at = part.end + 1) {
        const char *comma = memchr(part.at, ',', (size_t)(label.end - part.at));
        part.end = comma ? comma : label.end;
        if (!spmx_cell_is_number(part))
            return spmx_fail(SPMX_INVALID,
                             "the label %s is not a number; skip=N passes over lines at the top",
                             spmx_cell_text(label).text);
    }
    if (f->list.entries.rank)
        return SPMX_OK;
    SPMX_TRY(spmx_list_reserve(&f->list, 1));
    SPMX_TRY(spmx_list_set_number(&f->list, label));
    f->list.entries.count++;
    return SPMX_OK;
}

static spmx_status convert_entry(svm_file *f, spmx_span field, const char *colon, int64_t *column) {
    SPMX_TRY(spmx_advise(spmx_cell_coord((spmx_span){field.at, colon}, f->base, INT64_MAX, column),
                         "base=0 reads columns that count from 0, as scikit-learn writes them"));
    return spmx_list_set_number(&f->list, (spmx_span){colon + 1, field.end});
}

/* The fast path: converts a well-formed entry in one pass. Returns where it ends, or NULL. */
static inline const char *read_plain_entry(svm_file *f, const char *at, const char *end, int64_t *column) {
    uint64_t index = 0;
    const char *stop = spmx_take_digits(at, &index);
    if (stop == at || stop - at >= SPMX_WORD_DIGITS || *stop != ':' || index < (uint64_t)f->base)
        return NULL;
    *column = (int64_t)index - f->base;
    stop = spmx_read_plain_value(&f->list, stop + 1, end);
    return stop && (spmx_is_blank(*stop) || *stop == '\n') ? stop : NULL;
}

static spmx_status take_entries(svm_file *f, const char *at, const char *end, int64_t row) {
    spmx_entries *entries = &f->list.entries;
    for (at = spmx_skip_blanks(at); *at != '\n' && *at != '#'; at = spmx_skip_blanks(at)) {
        if (entries->count == f->list.capacity)
            SPMX_TRY(spmx_list_reserve(&f->list, 1));
        int64_t *coords = entries->coords + 2 * entries->count;
        const char *stop = read_plain_entry(f, at, end, &coords[1]);
        if (stop) {
            at = stop;
        } else {
            spmx_span field = take_field(&at);
            const char *colon = memchr(field.at, ':', (size_t)(field.end - field.at));
            if (!colon)
                return spmx_fail(SPMX_INVALID, "%s is not COLUMN:VALUE; skip=N passes over lines at the top",
                                 spmx_cell_text(field).text);
            if (spmx_cell_is((spmx_span){field.at, colon}, "qid"))
                continue;
            SPMX_TRY(convert_entry(f, field, colon, &coords[1]));
        }
        coords[0] = row;
        entries->count++;
    }
    return SPMX_OK;
}

static spmx_status take_row(svm_file *f, spmx_span line, int64_t row) {
    SPMX_TRY(take_label(f, &line.at));
    return f->list.entries.rank ? take_entries(f, line.at, line.end, row) : SPMX_OK;
}

/* The entries get the numbers that their rows have among this rank's. */
static spmx_status parse_rows(void *context, spmx_span records, int64_t *lines) {
    svm_file *f = context;
    for (spmx_span line = {records.at, records.at}; line.end < records.end; ++*lines) {
        line = (spmx_span){line.end, (const char *)rawmemchr(line.end, '\n') + 1};
        if (!spmx_is_blank_or_comment(line))
            SPMX_TRY(take_row(f, line, f->list.rows++));
    }
    return SPMX_OK;
}

static spmx_status read_rows(svm_file *f, spmx_source *source, int64_t *rows) {
    spmx_entries *entries = &f->list.entries;
    int64_t before = 0;
    SPMX_TRY(spmx_list_read(&f->list, &f->text, parse_rows, f));
    SPMX_TRY(spmx_prefix_sum(source->mesh, f->list.rows, &before, rows));
    for (int64_t e = 0; entries->rank && e < entries->count; e++)
        entries->coords[2 * e] += before;
    return SPMX_OK;
}

/* Only the entries can tell the number of columns, so a stream's first reading converts them. */
static spmx_status measure_row(void *context, spmx_span line) {
    svm_file *f = context;
    spmx_entries *entries = &f->list.entries;
    SPMX_TRY(take_row(f, line, 0));
    for (int64_t e = 0; e < entries->count; e++)
        f->list.streamed_shape[1] = spmx_max(f->list.streamed_shape[1], entries->coords[2 * e + 1] + 1);
    f->entries += entries->count;
    entries->count = 0;
    return SPMX_OK;
}

static spmx_status read_row(svm_file *f, int64_t row) {
    const spmx_entries *entries = &f->list.entries;
    spmx_span line;
    f->list.entries.count = 0;
    SPMX_TRY(spmx_csv_cursor_find(&f->cursor, row, &line, &(bool){false}));
    SPMX_TRY(take_row(f, line, row));
    for (int64_t e = 0; entries->rank && e < entries->count; e++)
        if (entries->coords[2 * e + 1] >= f->text.source->stored.type.shape[1])
            return spmx_fail(SPMX_IO_ERROR, "the file has changed since the run began");
    return SPMX_OK;
}

static spmx_status stream_row(void *state, int64_t row, spmx_entries *values) {
    svm_file *f = state;
    spmx_status status = read_row(f, row);
    *values = f->list.entries;
    return spmx_text_fault(&f->text, f->cursor.line, status);
}

static spmx_status stream_rows(svm_file *f, spmx_source *source, int64_t *rows) {
    bool as_entries = f->list.entries.rank;
    f->cursor = (spmx_csv_cursor){
        .text = &f->text, .skips_comments = true, .visit = as_entries ? measure_row : NULL, .context = f};
    SPMX_TRY(spmx_csv_cursor_open(&f->cursor));
    SPMX_TRY(spmx_reduce(source->mesh, &f->entries, 1, SPMX_REDUCE_SUM));
    *rows = f->cursor.rows;
    source->rows = (spmx_row_reader){
        .read = stream_row,
        .state = f,
        .access = {.as_entries = as_entries, .is_compressed = f->text.packed != NULL, .entries = f->entries}};
    return SPMX_OK;
}

static spmx_status open_svm(spmx_source *source) {
    const spmx_type *declared = source->declared;
    const char *key = source->address.key;
    svm_file *f = NULL;
    int64_t rows = 0;
    if (key && strcmp(key, "labels") != 0)
        return spmx_fail(SPMX_INVALID, "a libsvm file has the one key labels; with none it gives the matrix");
    if (declared && declared->dtype == SPMX_STR)
        return spmx_fail(SPMX_INVALID, "this holds numbers, which cannot be read as str");
    if (declared && declared->rank == 1 && !key)
        return spmx_fail(SPMX_INVALID,
                         "this holds a matrix, but the declaration has rank 1; FILE:labels gives "
                         "the labels");
    SPMX_TRY(SPMX_POOL_NEW(&source->pool, f, 1));
    source->state = f;
    f->base = source->file_options.given & SPMX_OPTION_BASE ? source->file_options.base : 1;
    f->list = (spmx_list){.entries = {.dtype = declared ? declared->dtype : SPMX_I64, .rank = key ? 0 : 2},
                          .guessing = !declared,
                          .keeps_integers = source->options.keeps_integers};
    SPMX_TRY(spmx_text_open(source, &f->text));
    SPMX_TRY((source->options.by_rows ? stream_rows : read_rows)(f, source, &rows));
    if (key)
        source->stored.type =
            (spmx_type){f->list.entries.dtype, false, declared ? 2 : 1, {0, declared != NULL}};
    else
        SPMX_TRY(spmx_list_describe(&f->list, source));
    if (!key && rows && !source->stored.type.shape[1] && !source->outgrown)
        spmx_source_warn(source, SPMX_DOUBT_FORMAT, 0,
                         "the rows have labels, but none has an entry; give format=csv if this is a table");
    source->stored.type.shape[0] = rows;
    source->stored.claims[0] = source->outgrown ? SPMX_SIZE_AT_LEAST : SPMX_SIZE_EXACT;
    return SPMX_OK;
}

static spmx_status load_svm(spmx_source *source, const spmx_type *type, const spmx_layout *layout,
                            spmx_tensor **tensor) {
    return spmx_list_load(&((svm_file *)source->state)->list, source, type, layout, tensor);
}

static void close_svm(spmx_source *source) {
    svm_file *f = source->state;
    spmx_text_close(&f->text);
    spmx_list_release(&f->list);
    spmx_csv_cursor_release(&f->cursor);
}

#define SVM_FORMAT(extension)                                                                                \
    {                                                                                                        \
        .name = (extension), .is_text = true, .has_keys = true, .options = SPMX_OPTION_BASE,                 \
        .open = open_svm, .load = load_svm, .close = close_svm                                               \
    }

const spmx_format spmx_svm_format = SVM_FORMAT(".svm");
const spmx_format spmx_libsvm_format = SVM_FORMAT(".libsvm");
