/* One cell or field of a text file as a number, the same in every locale. */
#ifndef SPMX_IO_FORMATS_CELL_H
#define SPMX_IO_FORMATS_CELL_H

#include "io/formats/text.h"

spmx_span spmx_cell_trim(spmx_span cell);
/* The cell in quotes, cut short and with unprintable bytes escaped, for a message. */
spmx_label spmx_cell_text(spmx_span cell);
/* Whether the cell is `word`, which is in lower case, with ASCII letters in any case. */
bool spmx_cell_is(spmx_span cell, const char *word);
bool spmx_cell_is_number(spmx_span cell);
/* Whether it looks like "1,5", or like what is left of "1,5;2,5" when that is split at its commas. */
bool spmx_cell_has_decimal_comma(spmx_span cell);

/* Integers are exact to 64 bits however they are spelled: 1200, 1200.0 or 1.2D+03. */
bool spmx_cell_integer(spmx_span cell, int64_t *value);
/* Whether the cell spells out all the digits of an integer other than `value`, which is what it was read as
 * and is not 0. */
bool spmx_cell_is_rounded_integer(spmx_span cell, double value);
/* Sets values[index]. */
spmx_status spmx_cell_number(spmx_span cell, spmx_dtype dtype, void *values, int64_t index);
/* A coordinate in a dimension of `size`, which the file counts from `base`, as one counted from 0. */
spmx_status spmx_cell_coord(spmx_span cell, int base, int64_t size, int64_t *coord);

#endif
