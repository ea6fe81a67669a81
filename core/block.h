/* The memory behind an spmx_block, which is one rank's part of a tensor. A block's pointers lead into its own
 * storage or, in a view, into another block's.
 *
 * A sparse block is hypersparse: it stores only the rows that have entries, each with its leading
 * coordinates. */
#ifndef SPMX_CORE_BLOCK_H
#define SPMX_CORE_BLOCK_H

#include "core/box.h"
#include "core/memory.h"

/* An outline: a block that knows its dtype and `box`, but has no memory yet and, if sparse, no entries. */
spmx_block spmx_block_outline(const spmx_type *type, const spmx_box *box);
/* Leaves an outline, and frees the block's own storage unless another block shares it. */
void spmx_block_release(spmx_block *block);
/* Makes `block`, which has no storage, use that of `with`. What one of them reserves replaces the other's
 * contents. Both must belong to one thread. */
spmx_status spmx_block_share_storage(spmx_block *block, spmx_block *with);
/* Frees the contents of the block's storage, which stays shared. The block's pointers are then invalid. */
void spmx_block_empty_storage(spmx_block *block);
/* Bytes that the block's own storage holds in arrays. */
int64_t spmx_block_bytes(const spmx_block *block);

/* The reserve functions point the block at its own storage, which only grows; the contents are undefined. */
spmx_status spmx_block_reserve_values(spmx_block *block, int64_t count);
/* Sets `rows`, `count` and row_start[0]. The caller may lower `rows` and `count` once it knows better. */
spmx_status spmx_block_reserve_sparse(spmx_block *block, int64_t rows, int64_t count);
/* An empty pool for the bytes of the block's strings. */
spmx_status spmx_block_reserve_text(spmx_block *block, spmx_pool **text);
/* The object in an opaque block, also left in `values`: zeroed at first use, then kept as it was left.
 * `release` (or NULL) frees what the object owns. */
spmx_status spmx_block_reserve_object(spmx_block *block, void *out, size_t size, void (*release)(void *));

/* Points a sparse block at the pattern of another, and takes its count. */
void spmx_block_view_pattern(spmx_block *block, const spmx_block *of);
/* Points a block at the pattern and the values of another. */
void spmx_block_view(spmx_block *block, const spmx_block *of);
/* Makes `block`, which has the dtype and the box of `of`, a copy that shares nothing with it. */
spmx_status spmx_block_copy(spmx_block *block, const spmx_block *of);
/* The same for a sparse block of numbers, whose storage `of` is done with. An array that lies in that storage
 * is swapped with the block's own, and not copied. */
spmx_status spmx_block_take(spmx_block *block, spmx_block *of);
/* Copies the bytes of the block's strings, none of which may be there yet, into its own storage. */
spmx_status spmx_block_own_text(spmx_block *block);

bool spmx_block_same_pattern(const spmx_block *a, const spmx_block *b);

/* Copies one element; faster than memcpy with a size that the compiler cannot see. */
static inline void spmx_copy_element(void *to, int64_t to_index, const void *from, int64_t from_index,
                                     size_t size) {
    char *target = (char *)to + to_index * (int64_t)size;
    const char *source = (const char *)from + from_index * (int64_t)size;
    if (size == 4)
        __builtin_memcpy(target, source, 4);
    else if (size == 8)
        __builtin_memcpy(target, source, 8);
    else
        __builtin_memcpy(target, source, size);
}

#endif
