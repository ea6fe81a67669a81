#include "registry/registry.h"

#include "registry/signature.h"

#include <pthread.h>
#include <string.h>
#include <xxhash.h>

enum { BUCKETS = 128 };

/* A bucket holds ops and their sparse expanders. Every list runs from the highest priority down. */
static spmx_registration *buckets[BUCKETS], *rewrites, *pending;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct identity {
    const char *what, *name, *op;
    int priority;
} identity;

static identity identify(const spmx_registration *r) {
    const spmx_op *op = r->descriptor;
    const spmx_sparse_expander *expander = r->descriptor;
    const spmx_rewrite *rewrite = r->descriptor;
    if (r->kind == SPMX_REGISTERS_OP)
        return (identity){"op", op->name, op->name, 0};
    if (r->kind == SPMX_REGISTERS_SPARSE)
        return (identity){"sparse expander", expander->name, expander->op, expander->priority};
    return (identity){"rewrite", rewrite->name, "", rewrite->priority};
}

static spmx_registration **list_for(int kind, const char *op) {
    return kind == SPMX_REGISTERS_REWRITE ? &rewrites : &buckets[XXH3_64bits(op, strlen(op)) % BUCKETS];
}

/* The first of `kind` for `op`, from `r` on; with that name too, unless `name` is NULL. */
static const spmx_registration *find(const spmx_registration *r, int kind, const char *op, const char *name) {
    for (; r; r = r->next)
        if (r->kind == kind && strcmp(identify(r).op, op) == 0 &&
            (!name || strcmp(identify(r).name, name) == 0))
            return r;
    return NULL;
}

void spmx_register(spmx_registration *registration) {
    pthread_mutex_lock(&lock);
    registration->next = pending;
    pending = registration;
    pthread_mutex_unlock(&lock);
}

static spmx_status check_form(const spmx_registration *r) {
    if (r->abi != SPMX_PLUGIN_ABI || r->kind < SPMX_REGISTERS_OP || r->kind > SPMX_REGISTERS_REWRITE)
        return spmx_fail(SPMX_UNSUPPORTED, "it was built for plugin ABI %d, and this spmx has ABI %d", r->abi,
                         SPMX_PLUGIN_ABI);
    const spmx_op *op = r->descriptor;
    const spmx_sparse_expander *expander = r->descriptor;
    if (r->kind == SPMX_REGISTERS_SPARSE && (!expander->op || !expander->expand))
        return spmx_fail(SPMX_INVALID, "sparse expander %s needs an op and an expand function",
                         expander->name);
    if (r->kind != SPMX_REGISTERS_OP)
        return SPMX_OK;
    if (!op->name || !op->signature || !op->type)
        return spmx_fail(SPMX_INVALID, "an op needs a name, a signature and a type rule");
    spmx_signature signature;
    return spmx_fail_at(spmx_signature_parse(op->signature, &signature), "op %s", op->name);
}

static spmx_status check_names(const spmx_registration *r) {
    identity id = identify(r);
    if (find(r->next, r->kind, id.op, id.name) || find(*list_for(r->kind, id.op), r->kind, id.op, id.name))
        return spmx_fail(SPMX_INVALID, "duplicate registration: there already is a%s %s named %s",
                         r->kind == SPMX_REGISTERS_OP ? "n" : "", id.what, id.name);
    if (r->kind == SPMX_REGISTERS_SPARSE && !find(pending, SPMX_REGISTERS_OP, id.op, NULL) &&
        !find(*list_for(SPMX_REGISTERS_OP, id.op), SPMX_REGISTERS_OP, id.op, NULL))
        return spmx_fail(SPMX_INVALID, "sparse expander %s is for %s, which is not an op", id.name, id.op);
    return SPMX_OK;
}

/* Among equals, the later to be taken in goes first: a plugin before a built-in. */
static void insert(spmx_registration *r) {
    spmx_registration **link = list_for(r->kind, identify(r).op);
    while (*link && identify(*link).priority > identify(r).priority)
        link = &(*link)->next;
    r->next = *link;
    *link = r;
}

spmx_status spmx_registry_accept(void) {
    spmx_status status = SPMX_OK;
    pthread_mutex_lock(&lock);
    for (const spmx_registration *r = pending; r && status == SPMX_OK; r = r->next)
        status = check_form(r);
    for (const spmx_registration *r = pending; r && status == SPMX_OK; r = r->next)
        status = check_names(r);
    while (pending && status == SPMX_OK) {
        spmx_registration *r = pending;
        pending = r->next;
        insert(r);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void spmx_registry_discard(void) {
    pthread_mutex_lock(&lock);
    pending = NULL;
    pthread_mutex_unlock(&lock);
}

static const void *next_of(int kind, const char *op, const void *previous) {
    pthread_mutex_lock(&lock);
    const spmx_registration *r = *list_for(kind, op);
    while (previous && r->descriptor != previous)
        r = r->next;
    r = find(previous ? r->next : r, kind, op, NULL);
    pthread_mutex_unlock(&lock);
    return r ? r->descriptor : NULL;
}

const spmx_op *spmx_find_op(const char *name) {
    return next_of(SPMX_REGISTERS_OP, name, NULL);
}

const spmx_sparse_expander *spmx_next_sparse_expander(const char *op, const spmx_sparse_expander *previous) {
    return next_of(SPMX_REGISTERS_SPARSE, op, previous);
}

const spmx_rewrite *spmx_next_rewrite(const spmx_rewrite *previous) {
    return next_of(SPMX_REGISTERS_REWRITE, "", previous);
}

const spmx_op *spmx_next_op(const spmx_op *previous) {
    const spmx_op *next = NULL;
    pthread_mutex_lock(&lock);
    for (int b = 0; b < BUCKETS; b++)
        for (const spmx_registration *r = buckets[b]; r; r = r->next) {
            const spmx_op *op = r->descriptor;
            if (r->kind == SPMX_REGISTERS_OP && op->name[0] != '.' &&
                (!previous || strcmp(op->name, previous->name) > 0) &&
                (!next || strcmp(op->name, next->name) < 0))
                next = op;
        }
    pthread_mutex_unlock(&lock);
    return next;
}
