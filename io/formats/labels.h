/* The labels of an edge list's nodes, and the numbers that they get in their place. Each rank collects the
 * distinct labels of its own edges in a hash table, and only those are sorted across the ranks. Numbers that
 * lie close together take a shorter way: see node_set.h. */
#ifndef SPMX_IO_FORMATS_LABELS_H
#define SPMX_IO_FORMATS_LABELS_H

#include "core/sort.h"
#include "io/formats/list.h"

/* Records of words, one after another. */
typedef struct spmx_words {
    spmx_buffer memory;
    int64_t size;
} spmx_words;

/* Starts as all zeros. */
typedef struct spmx_labels {
    spmx_pair *slots;
    int64_t capacity, count;
    spmx_words pending, kept;
} spmx_labels;

/* Gives a label a code. Digits with no leading zero that stand for a number below 2^63 have that number as
 * their code, so a caller may take it without this call. */
spmx_status spmx_labels_code(spmx_labels *labels, spmx_span label, int64_t *code);
/* Takes all codes that have been given since the last call, and makes those of equal words equal. */
spmx_status spmx_labels_collect(spmx_labels *labels, int64_t *codes, int64_t count);
/* Collective. Replaces collected codes with the labels' places in rising order, of which there are `*total`.
 * Labels are ordered as numbers if all are whole numbers, and else by their bytes. If `share` is not NULL, it
 * is an empty list, and gets this rank's share of the labels in that order, as i64 or else as str. */
spmx_status spmx_labels_number(spmx_labels *labels, spmx_mesh *mesh, int64_t *codes, int64_t count,
                               int64_t *total, spmx_list *share);
void spmx_labels_release(spmx_labels *labels);

#endif
