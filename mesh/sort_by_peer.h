/* Sorts structs whose first member is `int peer`. It is a Shell sort, because qsort may allocate. */
#ifndef SPMX_MESH_SORT_BY_PEER_H
#define SPMX_MESH_SORT_BY_PEER_H

#include <string.h>

/* `spare` has room for one item. */
static inline void spmx_sort_by_peer(void *items, int count, size_t size, void *spare) {
    for (int gap = count; gap > 1;) {
        gap = gap / 3 + 1;
        size_t stride = (size_t)gap * size;
        char *first = (char *)items + stride;
        for (char *item = first; item < (char *)items + (size_t)count * size; item += size) {
            char *at = item;
            memcpy(spare, item, size);
            for (; at >= first && *(const int *)(at - stride) > *(const int *)spare; at -= stride)
                memcpy(at, at - stride, size);
            memcpy(at, spare, size);
        }
    }
}

#endif
