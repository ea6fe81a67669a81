/* A tensor in a few lines for people to read. */
#include "runtime/tensor.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN = 6, SHOWN_BYTES = 24 };

typedef struct sample {
    int64_t coords[SPMX_MAX_RANK];
    char text[SHOWN_BYTES + 8];
} sample;

/* Of one block, or of several. The extremes hold any i64 exactly. */
typedef struct digest {
    int64_t count, nans;
    long double least, most;
    double sum;
    int shown;
    sample first[2 * SHOWN];
} digest;

/* A whole number may be a count, so it gets all its digits, as far as its dtype holds every such number. */
static void print_number(char *text, size_t capacity, spmx_dtype dtype, long double value) {
    bool is_whole = spmx_dtype_is_integer(dtype) ||
                    (value == truncl(value) && fabsl(value) <= (dtype == SPMX_F64 ? 0x1p53 : 0x1p24));
    snprintf(text, capacity, is_whole ? "%.0Lf" : "%.6Lg", isnan(value) ? NAN : value);
}

static long double number_at(const spmx_block *block, int64_t i) {
    if (block->dtype == SPMX_I64)
        return (long double)spmx_load_integer(SPMX_I64, block->values, i);
    return spmx_load_real(block->dtype, block->values, i);
}

static void print_string(char *text, size_t capacity, spmx_string string) {
    int size = (int)spmx_min(string.size, SHOWN_BYTES);
    while (size && size < string.size && (string.bytes[size] & 0xc0) == 0x80) /* not within a character */
        size--;
    char shown[SHOWN_BYTES + 1] = "";
    for (int i = 0; i < size; i++)
        shown[i] = (unsigned char)string.bytes[i] < ' ' || string.bytes[i] == '\x7f' ? '?' : string.bytes[i];
    snprintf(text, capacity, "\"%s%s\"", shown, size < string.size ? "..." : "");
}

static void take_samples(const spmx_block *block, digest *d) {
    spmx_box box = spmx_block_box(block), at = box;
    int leading = block->rank - 1;
    d->shown = (int)spmx_min(block->count, SHOWN);
    for (int64_t i = 0, row = 0; i < d->shown; i++) {
        sample *s = &d->first[i];
        if (block->sparse) {
            row += i == block->row_start[row + 1];
            memcpy(s->coords, block->row_coords + row * leading, (size_t)leading * sizeof *s->coords);
            s->coords[leading] = block->columns[i];
        } else {
            memcpy(s->coords, at.offset, (size_t)block->rank * sizeof *s->coords);
            spmx_box_next(&box, at.offset);
        }
        if (block->dtype == SPMX_STR)
            print_string(s->text, sizeof s->text, ((const spmx_string *)block->values)[i]);
        else
            print_number(s->text, sizeof s->text, block->dtype, number_at(block, i));
    }
}

static void survey(const spmx_block *block, digest *d) {
    d->count = block->count;
    for (int64_t i = 0; block->dtype != SPMX_STR && i < block->count; i++) {
        long double value = number_at(block, i);
        d->nans += isnan(value) != 0;
        d->sum += isnan(value) ? 0 : (double)value;
        d->least = value < d->least ? value : d->least;
        d->most = value > d->most ? value : d->most;
    }
    take_samples(block, d);
}

static int by_coords(const void *a, const void *b) {
    const int64_t *x = ((const sample *)a)->coords, *y = ((const sample *)b)->coords;
    int d = 0;
    while (d < SPMX_MAX_RANK - 1 && x[d] == y[d])
        d++;
    return (x[d] > y[d]) - (x[d] < y[d]);
}

static void merge(digest *into, const digest *d) {
    into->count += d->count;
    into->nans += d->nans;
    into->sum += d->sum;
    into->least = fminl(into->least, d->least);
    into->most = fmaxl(into->most, d->most);
    memcpy(into->first + into->shown, d->first, (size_t)d->shown * sizeof *d->first);
    qsort(into->first, (size_t)into->shown + (size_t)d->shown, sizeof *d->first, by_coords);
    into->shown = (int)spmx_min(into->shown + d->shown, SHOWN);
}

static spmx_label range_text(spmx_dtype dtype, const digest *d) {
    spmx_label line = {""};
    char least[SHOWN_BYTES], most[SHOWN_BYTES], mean[SHOWN_BYTES];
    if (dtype != SPMX_STR && d->count > 1 && d->count > d->nans) {
        print_number(least, sizeof least, dtype, d->least);
        print_number(most, sizeof most, dtype, d->most);
        print_number(mean, sizeof mean, SPMX_F64, d->sum / (double)(d->count - d->nans));
        spmx_label_add(&line, ", min %s, max %s, mean %s", least, most, mean);
    }
    if (d->nans && d->count > 1)
        spmx_label_add(&line, ", %" PRId64 " NaN", d->nans);
    return line;
}

static void print_digest(const spmx_type *type, const digest *d, char *text, size_t capacity) {
    spmx_label entries = {""};
    if (type->sparse)
        spmx_label_add(&entries, ", %" PRId64 " %s", d->count, d->count == 1 ? "entry" : "entries");
    size_t used = (size_t)snprintf(text, capacity, "%s%s%s", spmx_type_text(type).text, entries.text,
                                   range_text(type->dtype, d).text);
    for (int i = 0; i < d->shown && used < capacity; i++)
        used += (size_t)snprintf(text + used, capacity - used, "%s%s%s%s%s",
                                 i            ? ", "
                                 : type->rank ? "\n  "
                                              : " = ",
                                 type->sparse ? spmx_list_text(d->first[i].coords, type->rank).text : "",
                                 type->sparse ? " " : "", d->first[i].text,
                                 i + 1 == d->shown && d->count > d->shown ? ", ..." : "");
}

spmx_status spmx_tensor_summary(const spmx_tensor *tensor, char *text, size_t capacity) {
    SPMX_REQUIRE(tensor);
    spmx_mesh *mesh = tensor->mesh;
    digest mine = {.least = INFINITY, .most = -INFINITY}, *all = NULL;
    SPMX_TRY(spmx_context_enter(mesh, "summarising a tensor"));
    if (capacity)
        SPMX_REQUIRE_ON(mesh, text);
    if (spmx_layout_is_first_replica(mesh, &tensor->layout))
        survey(&tensor->block, &mine);
    spmx_status status = SPMX_NEW(all, mesh->size);
    if (status == SPMX_OK)
        status = spmx_gather_all(mesh, &mine, all, sizeof mine);
    for (int rank = 1; status == SPMX_OK && rank < mesh->size; rank++)
        merge(all, &all[rank]);
    if (status == SPMX_OK)
        print_digest(&tensor->type, all, text, capacity);
    spmx_free(all);
    return spmx_conclude(mesh, status);
}
