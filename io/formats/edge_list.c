#include "io/formats/edge_list.h"

#include "io/convert.h"
#include "io/formats/cell.h"
#include "io/formats/fields.h"

spmx_status spmx_edge_list_start(spmx_edge_list *edges, spmx_source *source, spmx_list *list, int rank) {
    const spmx_file_options *options = &source->file_options;
    const spmx_type *declared = source->declared;
    bool gives_labels = options->renumber && (declared ? declared->rank == 1 : source->options.wants_labels);
    *edges = (spmx_edge_list){.source = source,
                              .list = list,
                              .has_values = options->values && !gives_labels,
                              .gives_labels = gives_labels};
    *list = (spmx_list){
        .entries = {.dtype = declared && !gives_labels ? declared->dtype : SPMX_I64, .rank = rank},
        .guessing = !declared && !gives_labels,
        .keeps_integers = source->options.keeps_integers,
        .is_unplaced = options->renumber};
    source->repeats = options->values ? source->repeats : SPMX_REPEATS_ANY;
    if (rank != 2 && (options->symmetric || options->renumber))
        return spmx_fail(SPMX_INVALID, "the option %s applies to a matrix, and not to a tensor of rank %d",
                         options->symmetric ? "symmetric" : "renumber", rank);
    if (list->entries.dtype == SPMX_STR && !options->values)
        return spmx_fail(SPMX_INVALID, "values=false makes every entry 1, which cannot be read as str");
    return SPMX_OK;
}

static void check_comment(spmx_source *source, spmx_span line, int64_t number) {
    spmx_fields words;
    spmx_fields_of_comment(line, &words);
    if (words.count < 2)
        return;
    bool is_symmetric = spmx_cell_is(words.field[0], "sym");
    unsigned given = source->file_options.given;
    if ((is_symmetric || spmx_cell_is(words.field[0], "asym") || spmx_cell_is(words.field[0], "bip")) &&
        !(given & (SPMX_OPTION_BASE | SPMX_OPTION_RENUMBER)))
        spmx_source_warn(source, SPMX_DOUBT_FORMAT, number,
                         "this is a KONECT header, but the nodes are counted from 0; give base=1%s, and "
                         "values=false if the third column holds no weights",
                         is_symmetric ? ",symmetric=true" : "");
    if (spmx_is_banner(line) && !(given & SPMX_OPTION_FORMAT))
        spmx_source_warn(source, SPMX_DOUBT_FORMAT, number,
                         "this is a Matrix Market banner, but the file is read as an edge list from 0; give "
                         "format=mtx");
}

spmx_status spmx_edge_list_pass_comments(spmx_text *text, spmx_span *line) {
    for (spmx_fields fields;;) {
        spmx_text_place top = spmx_text_top(text);
        SPMX_TRY(spmx_text_header_line(text, line));
        if (line->at == line->end)
            return SPMX_OK;
        spmx_fields_split(line->at, ' ', &fields);
        if (fields.count) {
            spmx_text_set_top(text, top);
            return SPMX_OK;
        }
        check_comment(text->source, *line, text->body_lines);
    }
}

/* Finds the columns that bear the usual names of an edge's ends. */
static bool find_ends(const spmx_span *cells, int64_t count, int64_t ends[2]) {
    static const char *const names[][2] = {{"src", "dst"}, {"source", "target"}, {"from", "to"}};
    bool found = false;
    for (size_t pair = 0; pair < sizeof names / sizeof *names; pair++) {
        int64_t places[2] = {-1, -1};
        for (int64_t c = count - 1; c >= 0; c--)
            for (int end = 0; end < 2; end++)
                places[end] = spmx_cell_is(spmx_cell_trim(cells[c]), names[pair][end]) ? c : places[end];
        if (places[0] < 0 || places[1] < 0 || (found && places[0] + places[1] >= ends[0] + ends[1]))
            continue;
        ends[0] = places[0], ends[1] = places[1];
        found = true;
    }
    return found;
}

spmx_status spmx_edge_list_check_top(spmx_source *source, const spmx_span *cells, int64_t count,
                                     bool is_header, spmx_span next, int64_t line) {
    int64_t ends[2] = {0, 1};
    bool has_names = find_ends(cells, count, ends);
    if (is_header && ends[0] + ends[1] != 1) {
        spmx_span from = spmx_cell_trim(cells[ends[0]]), to = spmx_cell_trim(cells[ends[1]]);
        return spmx_fail(SPMX_INVALID,
                         "the header has the nodes in columns %" PRId64 " and %" PRId64
                         ", not in the first two%s; pick the columns by a key, as in FILE:%.*s,%.*s",
                         ends[0] + 1, ends[1] + 1,
                         cells->at == cells->end ? ", and the first has no name" : "",
                         (int)(from.end - from.at), from.at, (int)(to.end - to.at), to.at);
    }
    if (is_header && line > source->file_options.skip + 1 && source->file_options.header && count &&
        spmx_cell_is_number(cells[0]))
        spmx_source_warn(source, SPMX_DOUBT_HEADER, line,
                         "header=true leaves out this row, from %s; a header in a comment needs no option",
                         spmx_cell_text(cells[0]).text);
    if (is_header && ends[0] == 1)
        spmx_source_warn(source, SPMX_DOUBT_COLUMNS, line,
                         "the first column, %s, gives the rows; a key such as FILE:src,dst picks the order",
                         spmx_cell_text(cells[0]).text);
    if (!is_header && source->file_options.renumber && !(source->file_options.given & SPMX_OPTION_HEADER) &&
        count && (has_names || (!spmx_cell_is_number(cells[0]) && spmx_cell_is_number(next))))
        spmx_source_warn(
            source, SPMX_DOUBT_HEADER, line,
            "the first row, from %s, looks like a header, but is read as an edge; give header=true "
            "or header=false",
            spmx_cell_text(cells[0]).text);
    return SPMX_OK;
}

spmx_status spmx_edge_list_node(spmx_edge_list *edges, spmx_span cell, int64_t *coord) {
    const spmx_file_options *options = &edges->source->file_options;
    if (options->renumber)
        return spmx_labels_code(&edges->labels, cell, coord);
    spmx_status status = spmx_cell_coord(cell, options->base, INT64_MAX, coord);
    if (status == SPMX_OK)
        return status;
    if (cell.at < cell.end && *cell.at == '"')
        return spmx_advise(status, "quotes=true takes quotes off");
    return spmx_advise(status,
                       spmx_cell_is_number(cell)
                           ? "base=N sets the first node's number, and renumber=true takes any labels"
                           : "renumber=true takes any labels, header=true or skip=N passes over the top, "
                             "and sep= sets the separator");
}

static spmx_status parse_and_note(void *context, spmx_span records, int64_t *lines) {
    spmx_edge_list *edges = context;
    const spmx_entries *entries = &edges->list->entries;
    int64_t first = entries->count;
    SPMX_TRY(edges->parse(edges->context, records, lines));
    int64_t count = 2 * (entries->count - first);
    if (count && edges->census.groups)
        spmx_census_add(&edges->census, entries->coords + 2 * first, count);
    if (count && edges->source->file_options.renumber)
        return spmx_labels_collect(&edges->labels, entries->coords + 2 * first, count);
    return SPMX_OK;
}

/* Makes `list` the labels of `share`, in the declared dtype. */
static spmx_status declare_labels(spmx_list *share, const spmx_type *declared, spmx_list *list) {
    const spmx_entries *labels = &share->entries;
    if (!declared || declared->dtype == labels->dtype) {
        *list = *share;
        *share = (spmx_list){0};
        return SPMX_OK;
    }
    if (labels->dtype == SPMX_STR)
        return spmx_fail(
            SPMX_INVALID,
            "some labels are words, which %s cannot hold, or are too long for it; declare them as str",
            spmx_dtype_name(declared->dtype));
    *list = (spmx_list){.entries.dtype = declared->dtype};
    SPMX_TRY(spmx_list_reserve(list, labels->count));
    for (spmx_entries *to = &list->entries; to->count < labels->count; to->count++) {
        char digits[SPMX_NUMBER_SIZE];
        int64_t label = ((const int64_t *)labels->values)[to->count];
        SPMX_TRY(to->dtype == SPMX_STR
                     ? spmx_list_set_string(list, (spmx_span){digits, spmx_print_integer(digits, label)})
                     : spmx_convert_integer(to->dtype, to->values, to->count, label));
    }
    return SPMX_OK;
}

static spmx_status renumber(spmx_edge_list *edges) {
    spmx_source *source = edges->source;
    spmx_list *list = edges->list, share = {0};
    int64_t nodes = 0;
    spmx_status status =
        spmx_labels_number(&edges->labels, source->mesh, list->entries.coords, 2 * list->entries.count,
                           &nodes, edges->gives_labels ? &share : NULL);
    source->stored.type = (spmx_type){list->entries.dtype, true, 2, {nodes, nodes}};
    if (status == SPMX_OK && edges->gives_labels) {
        spmx_list_release(list);
        status = declare_labels(&share, source->declared, list);
        source->stored.type = (spmx_type){list->entries.dtype, false, 1, {nodes}};
    }
    spmx_list_release(&share);
    return status;
}

/* An option shows that the user knows the file's ways; `format` only stands in for the extension. */
static bool needs_census(const spmx_edge_list *edges) {
    const spmx_type *declared = edges->source->declared;
    return edges->list->entries.rank == 2 && !(edges->source->file_options.given & ~SPMX_OPTION_FORMAT) &&
           (!declared || (declared->rank == 2 && (declared->shape[0] < 0 || declared->shape[1] < 0)));
}

spmx_status spmx_edge_list_read(spmx_edge_list *edges, spmx_text *text, spmx_record_parser *parse,
                                void *context) {
    spmx_source *source = edges->source;
    edges->parse = parse;
    edges->context = context;
    if (needs_census(edges))
        SPMX_TRY(spmx_census_start(&edges->census, &source->pool));
    SPMX_TRY(spmx_list_read(edges->list, text, parse_and_note, edges));
    if (source->file_options.renumber)
        return renumber(edges);
    SPMX_TRY(spmx_list_describe(edges->list, source));
    spmx_census census = edges->census;
    int64_t nodes = spmx_max(source->stored.type.shape[0], source->stored.type.shape[1]), watched = 0,
            absent = 0;
    edges->census.groups = NULL; /* A stream parses the rows again. */
    if (!census.groups || !nodes || source->outgrown)
        return SPMX_OK;
    SPMX_TRY(spmx_census_finish(&census, source->mesh, nodes, &watched, &absent));
    source->absent_nodes = 10 * absent >= watched ? (double)absent / (double)watched : 0;
    return SPMX_OK;
}

void spmx_edge_list_release(spmx_edge_list *edges) {
    spmx_labels_release(&edges->labels);
}
