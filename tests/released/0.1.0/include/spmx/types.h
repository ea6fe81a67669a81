/* Statuses, dtypes and blocks: the vocabulary of spmx.h, plugin.h and embedding.h. */
#ifndef SPMX_TYPES_H
#define SPMX_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SPMX_API __attribute__((visibility("default")))

/* Later releases may add statuses: treat any that you do not know as a failure. */
typedef enum spmx_status {
    SPMX_OK = 0,
    SPMX_INVALID = 1,     /* a fault in the call, the program or the data */
    SPMX_NOT_FOUND = 2,   /* no such name, index or file */
    SPMX_NO_MEMORY = 3,   /* the message says how much is needed */
    SPMX_IO_ERROR = 4,    /* the system refused a read or a write */
    SPMX_UNSUPPORTED = 5, /* past a limit of spmx, the processor or the MPI library */
    SPMX_DECLINED = 6,    /* an expander leaves the op to the next one */
    SPMX_FULL = 7         /* a bounded queue has no room */
} spmx_status;

/* The message of this thread's last failure; valid until its next call into spmx. */
SPMX_API const char *spmx_error_message(void);

/* Sets this thread's message and returns `status`. The arguments may include the current message. */
SPMX_API spmx_status spmx_fail(spmx_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Returns from the calling function unless `call` succeeds. */
#define SPMX_TRY(call)                                                                                       \
    do {                                                                                                     \
        spmx_status spmx_tried = (call);                                                                     \
        if (spmx_tried != SPMX_OK)                                                                           \
            return spmx_tried;                                                                               \
    } while (0)

typedef enum spmx_dtype {
    SPMX_F32 = 0,
    SPMX_F64 = 1,
    SPMX_I32 = 2,
    SPMX_I64 = 3,
    SPMX_F16 = 4,
    SPMX_BF16 = 5,
    SPMX_I8 = 6,
    SPMX_U8 = 7,
    SPMX_STR = 8,   /* each element is an spmx_string */
    SPMX_OPAQUE = 9 /* not an array: one object on each rank, which its maker understands */
} spmx_dtype;

/* The name used in programs, such as "f32"; "?" for a number that is no dtype. */
SPMX_API const char *spmx_dtype_name(spmx_dtype dtype);
/* Bytes in one element; 0 for SPMX_OPAQUE and for a number that is no dtype. */
SPMX_API size_t spmx_dtype_size(spmx_dtype dtype);

/* Any bytes, not terminated. `bytes` may be NULL when `size` is 0. */
typedef struct spmx_string {
    const char *bytes;
    int64_t size;
} spmx_string;

#define SPMX_MAX_RANK 8
#define SPMX_MAX_SPARSE_RANK 5

/* The type of a whole tensor. This struct never changes. */
typedef struct spmx_type {
    spmx_dtype dtype;
    bool sparse;
    int rank;
    int64_t shape[SPMX_MAX_RANK];
} spmx_type;

/* One rank's part of a tensor: the box from `offset`, `extent` long in each dimension.
 *
 * A dense block holds every element of its box in row-major order. A sparse block is canonical: its entries
 * are sorted and distinct, and grouped in rows, a row being the entries that differ in the last coordinate
 * only. Only rows with entries are stored. All coordinates are global.
 *
 * spmx makes blocks and hands out pointers to them, so later releases may add members at the end. */
typedef struct spmx_block {
    spmx_dtype dtype;
    bool sparse;
    int rank;
    int64_t offset[SPMX_MAX_RANK];
    int64_t extent[SPMX_MAX_RANK];
    int64_t count;                /* elements of a dense block, entries of a sparse one */
    void *values;                 /* [count] */
    int64_t rows;                 /* sparse only, as are the next three */
    int64_t *row_coords;          /* [rows][rank - 1] */
    int64_t *row_start;           /* [rows + 1]: row r has entries row_start[r] up to row_start[r + 1] */
    int64_t *columns;             /* [count]: the last coordinate */
    struct spmx_storage *storage; /* private to spmx */
} spmx_block;

#ifdef __cplusplus
}
#endif
#endif
