/* A hash table from names to indices. */
#ifndef SPMX_GRAPH_NAMES_H
#define SPMX_GRAPH_NAMES_H

#include "core/status.h"

/* Starts as all zeros. It keeps pointers to the names, not copies. */
typedef struct spmx_names {
    struct spmx_name_slot *slots;
    int64_t count, capacity;
} spmx_names;

/* The name's index, or -1. */
int spmx_names_find(const spmx_names *names, const char *name);
/* Makes room for `more` names. Adding cannot fail, so a caller can change several things or none. */
spmx_status spmx_names_reserve(spmx_names *names, int more);
/* Returns false, and changes nothing, if the name is there already. */
bool spmx_names_add(spmx_names *names, const char *name, int index);
void spmx_names_release(spmx_names *names);

/* Sets `*repeat` to the first name in the list that equals an earlier one, or to NULL. */
spmx_status spmx_find_repeat(const char *const *list, int count, const char **repeat);

#endif
