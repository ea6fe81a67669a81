/* The manifest of a checkpoint, to and from its text. All of it is local. */
#ifndef SPMX_IO_CHECKPOINT_MANIFEST_H
#define SPMX_IO_CHECKPOINT_MANIFEST_H

#include "core/box.h"
#include "core/memory.h"
#include "graph/names.h"

enum { SPMX_LONGEST_CONTENTS = 256 << 20 };

typedef struct spmx_shard {
    int64_t number; /* in its name: the rank that wrote it */
    int64_t bytes;
    uint64_t checksum;
} spmx_shard;

/* A tensor, cut into a grid of cells, none of them empty. */
typedef struct spmx_saved_tensor {
    const char *name;
    spmx_type type;
    spmx_box grid;                /* its extents count the cells */
    int64_t *cuts[SPMX_MAX_RANK]; /* [grid.extent + 1], rising from 0 to the size */
    int64_t *shards;              /* for each cell in row-major order, an index into the list of shards */
} spmx_saved_tensor;

/* Starts as all zeros. */
typedef struct spmx_contents {
    uint64_t id; /* drawn anew for each save, and part of its files' names */
    int64_t step;
    spmx_shard *shards;
    spmx_saved_tensor *tensors;
    int64_t shard_count, tensor_count;
    spmx_names names; /* of the tensors; parsing fills it */
    spmx_pool pool;   /* holds all else that parsing makes */
} spmx_contents;

/* The text comes from the contents' pool. */
spmx_status spmx_contents_print(spmx_contents *contents, spmx_string *text);
/* Refuses a text that is damaged, contradicts itself or has a later format. */
spmx_status spmx_contents_parse(spmx_string text, spmx_contents *contents);
void spmx_contents_release(spmx_contents *contents);

/* In parsed contents; NULL if there is none. */
const spmx_saved_tensor *spmx_contents_find(const spmx_contents *contents, const char *name);
spmx_box spmx_saved_cell(const spmx_saved_tensor *tensor, const int64_t *place);

#endif
