/* What the edge lists of every dialect share: their options, and the warnings about them. */
#ifndef SPMX_IO_FORMATS_EDGE_LIST_H
#define SPMX_IO_FORMATS_EDGE_LIST_H

#include "io/formats/census.h"
#include "io/formats/labels.h"

/* Starts as all zeros. */
typedef struct spmx_edge_list {
    spmx_source *source;
    spmx_list *list;
    bool has_values;   /* columns after the nodes count; if not, every entry is 1 */
    bool gives_labels; /* the tensor is the vector of the labels that renumber=true replaces */
    spmx_labels labels;
    spmx_census census; /* without groups, if none is being taken */
    spmx_record_parser *parse;
    void *context;
} spmx_edge_list;

/* Local. Gives the empty `list` its dtype and `rank`, and refuses options that do not suit them. */
spmx_status spmx_edge_list_start(spmx_edge_list *edges, spmx_source *source, spmx_list *list, int rank);
/* Local. Moves the blank lines and comments at the top of the body to the header, and gives the line after
 * them, if there is one. Warns of a comment which tells that the file is not a plain list from 0. */
spmx_status spmx_edge_list_pass_comments(spmx_text *text, spmx_span *line);
/* Local. Looks at the first row of a list whose columns no key picks, on line `line`. It refuses a header
 * that has the nodes in other columns than the first two, and warns of one that may be none, or the reverse.
 * `next` is the first cell of the row below, or empty. */
spmx_status spmx_edge_list_check_top(spmx_source *source, const spmx_span *cells, int64_t count,
                                     bool is_header, spmx_span next, int64_t line);

/* A parser writes an entry after the list's last, with this for each coordinate. */
spmx_status spmx_edge_list_node(spmx_edge_list *edges, spmx_span cell, int64_t *coord);
/* It then has this take the entry in. The list needs room for two. */
static inline spmx_status spmx_edge_list_accept(const spmx_edge_list *edges) {
    edges->list->entries.count++;
    return edges->source->file_options.symmetric ? spmx_mirror_last(&edges->list->entries, SPMX_SYMMETRIC)
                                                 : SPMX_OK;
}

/* NetworkX writes this for an edge with no attributes. */
static inline bool spmx_is_no_value(spmx_span cell) {
    return cell.end - cell.at == 2 && cell.at[0] == '{' && cell.at[1] == '}';
}

/* Collective. Has `parse` fill the list, and tells the source what it stores. */
spmx_status spmx_edge_list_read(spmx_edge_list *edges, spmx_text *text, spmx_record_parser *parse,
                                void *context);
/* Leaves the list to its owner. */
void spmx_edge_list_release(spmx_edge_list *edges);

#endif
