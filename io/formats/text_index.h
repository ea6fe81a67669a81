/* Where a text's rows lie, so that any rank can read from any of them on. One reading of the body, which the
 * ranks share, leaves a mark every so many bytes. */
#ifndef SPMX_IO_FORMATS_TEXT_INDEX_H
#define SPMX_IO_FORMATS_TEXT_INDEX_H

#include "io/formats/text.h"

/* The start of a record. Nothing of row `row` or a later one comes before it. */
typedef struct spmx_text_mark {
    int64_t row, offset, lines; /* `lines` come before it */
} spmx_text_mark;

/* Starts as all zeros. */
typedef struct spmx_text_index {
    spmx_buffer memory;
    spmx_text_mark *marks; /* by rising offset */
    int64_t count;
    int64_t bytes, lines; /* of the body: those that this rank has passed, and once shared, all */
} spmx_text_index;

/* For a parser of spmx_text_read to call when it has got past `records`, and has then passed `lines` in all.
 * A mark at their start would have `row`; if that is negative, there is to be none. */
spmx_status spmx_text_index_add(spmx_text_index *index, const spmx_text *text, spmx_span records, int64_t row,
                                int64_t lines);
/* Collective: gives every rank all marks, after adding `rows_before` to the rows of its own. */
spmx_status spmx_text_index_share(spmx_text_index *index, const spmx_text *text, int64_t rows_before);
/* The last mark from which all of `row` can be read. */
spmx_text_mark spmx_text_index_find(const spmx_text_index *index, const spmx_text *text, int64_t row);
void spmx_text_index_release(spmx_text_index *index);

#endif
