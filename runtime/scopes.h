/* The names that are local to calls and loops while a program is evaluated. Each symbol has one current local
 * value, and what that hides waits on a stack, so a look-up takes constant time. */
#ifndef SPMX_RUNTIME_SCOPES_H
#define SPMX_RUNTIME_SCOPES_H

#include "registry/registry.h"

typedef struct spmx_local_name {
    spmx_argument value;
    int symbol;
    int call; /* the number of the call that it belongs to; 0 for none */
} spmx_local_name;

typedef struct spmx_scopes {
    spmx_local_name *current; /* by symbol */
    spmx_buffer hidden;       /* of spmx_local_name */
    int hidden_count;
    int call; /* the number of the call under way; 1 outside functions */
} spmx_scopes;

/* NULL if the call under way has no such local name. */
static inline spmx_argument *spmx_find_local(const spmx_scopes *scopes, int symbol) {
    return scopes->current[symbol].call == scopes->call ? &scopes->current[symbol].value : NULL;
}

static inline spmx_status spmx_add_local(spmx_scopes *scopes, int symbol, spmx_argument value) {
    spmx_local_name *hidden = NULL;
    SPMX_TRY(SPMX_GROW(&scopes->hidden, hidden, scopes->hidden_count + 1));
    hidden[scopes->hidden_count] = scopes->current[symbol];
    hidden[scopes->hidden_count++].symbol = symbol;
    scopes->current[symbol] = (spmx_local_name){value, symbol, scopes->call};
    return SPMX_OK;
}

/* Ends the local names that were added since `hidden_count` had this value. */
static inline void spmx_end_locals(spmx_scopes *scopes, int hidden_count) {
    const spmx_local_name *hidden = scopes->hidden.data;
    while (scopes->hidden_count > hidden_count) {
        scopes->hidden_count--;
        scopes->current[hidden[scopes->hidden_count].symbol] = hidden[scopes->hidden_count];
    }
}

#endif
