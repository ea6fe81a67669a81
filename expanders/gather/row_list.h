/* A table's gradient as a list of rows: the ids that an op named, their weights, and the op's cotangent. A
 * scatter-reduce makes the dense gradient of it, or the totals of the touched rows for an optimizer. */
#ifndef SPMX_EXPANDERS_GATHER_ROW_LIST_H
#define SPMX_EXPANDERS_GATHER_ROW_LIST_H

#include "expanders/gather/embedding.h"
#include "expanders/gather/scatter.h"

/* The operands of `.table_gradient`, in their order. */
typedef struct spmx_row_list {
    spmx_value *table;   /* as the op read it; only a maximum needs its values */
    spmx_value *rows;    /* the cotangent */
    spmx_value *ids;     /* or the sparse matrix of a product */
    spmx_value *weights; /* of bags, or NULL */
    spmx_row_use use;
} spmx_row_list;

spmx_row_list spmx_read_row_list(spmx_value *const *operands, int count, spmx_row_use use);
/* Those of the node that is being expanded. */
spmx_row_list spmx_row_list_of(const spmx_expansion *e);

/* The list's dense gradient, in the shape of `like`. */
spmx_status spmx_emit_table_gradient(spmx_expansion *e, const spmx_row_list *list, const spmx_type *like,
                                     spmx_value **result);

/* Views `*value` with all dimensions from `first` on as one. */
spmx_status spmx_emit_flat_rows(spmx_expansion *e, int first, spmx_value **value);

/* Finds the halo plan of the forward op, or makes it if that has not been expanded. Not for a maximum. Then
 * sets the rows and the width of `*scatter` for running that plan in reverse. */
spmx_status spmx_find_forward_plan(spmx_expansion *e, const spmx_row_list *list, spmx_gathering *g,
                                   spmx_scatter *scatter);
/* The axes along which each copy of that plan's table gets only some of the terms. */
spmx_axes spmx_partial_axes(const spmx_gathering *g);

/* Without a forward plan: lists whole bags in `*g`, and puts `list->rows` beside them, with its columns cut
 * as those of the table are under `columns`. The second call does the same with the table, and pulls a row of
 * it for each id into a new buffer. */
spmx_status spmx_lay_out_list(spmx_expansion *e, spmx_row_list *list, const spmx_layout *columns,
                              spmx_gathering *g);
spmx_status spmx_emit_rows_by_id(spmx_expansion *e, const spmx_row_list *list, const spmx_layout *columns,
                                 const spmx_gathering *g, spmx_value **rows);
/* Replaces the cotangent of means or sqrtns by that of the sums which they divide. */
spmx_status spmx_undo_combiner(spmx_expansion *e, const spmx_gathering *g, spmx_row_use use,
                               spmx_value **rows);

/* A list on one rank: the table's row for each id gets its weight times the row of its bag. */
typedef struct spmx_terms {
    spmx_value *bags, *weights, *rows;
    spmx_axes axes; /* that cut the bags */
} spmx_terms;

/* Lays out a list as spmx_lay_out_list does, and undoes its combiner, whichever that is. */
spmx_status spmx_emit_terms(spmx_expansion *e, spmx_row_list list, const spmx_layout *columns,
                            spmx_terms *terms);

/* Plans one halo for any number of lists, by which every owner of a row of `table` gets all of its terms, and
 * sets the rows and the width of `*scatter`. With `whole_rows`, an owner also gets the columns of the others.
 */
spmx_status spmx_join_lists(spmx_expansion *e, const spmx_row_list *lists, int count, spmx_value *table,
                            bool whole_rows, spmx_halo *halo, spmx_scatter *scatter);

/* The letters of operand `member` of a list whose operands start at `nodes`. */
spmx_letters spmx_row_list_letters(spmx_node *const *nodes, spmx_row_use use, int member);

#endif
