#include "registry/registry.h"

#include "registry/check.h"
#include "registry/descriptor.h"
#include "registry/gradient.h"

#include <pthread.h>
#include <string.h>
#include <xxhash.h>

enum { BUCKETS = 128 };

/* A bucket holds ops with their sparse expanders and gradients, and opaque types as if for the op "". Every
 * list runs from the highest priority down. */
static spmx_registration *buckets[BUCKETS], *rewrites;
static spmx_registration *pending_builtins, *pending_plugins;
static _Thread_local spmx_registration **diverted;
static uint64_t plugins_digest;
static bool plugin_expands_builtin;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct identity {
    const char *what, *name, *op;
    int priority;
} identity;

static identity identify(const spmx_registration *r) {
    const spmx_op *op = r->descriptor;
    const spmx_sparse_expander *expander = r->descriptor;
    const spmx_rewrite *rewrite = r->descriptor;
    const spmx_gradient *gradient = r->descriptor;
    if (r->kind == SPMX_REGISTERS_GRADIENT)
        return (identity){"gradient", gradient->op, gradient->op, 0};
    if (r->kind == SPMX_REGISTERS_OP)
        return (identity){"op", op->name, op->name, 0};
    if (r->kind == SPMX_REGISTERS_SPARSE)
        return (identity){"sparse expander", expander->name, expander->op, expander->priority};
    if (r->kind == SPMX_REGISTERS_OPAQUE)
        return (identity){"opaque type", ((const spmx_opaque *)r->descriptor)->name, "", 0};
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

static void push(spmx_registration **list, spmx_registration *registration) {
    pthread_mutex_lock(&lock);
    registration->next = *list;
    *list = registration;
    pthread_mutex_unlock(&lock);
}

void spmx_register(spmx_registration *registration) {
    push(diverted ? diverted : &pending_plugins, registration);
}

void spmx_register_builtin(spmx_registration *registration) {
    push(&pending_builtins, registration);
}

void spmx_registry_divert(spmx_registration **list) {
    diverted = list;
}

static spmx_status check_names(const spmx_registration *list, const spmx_registration *r) {
    identity id = identify(r);
    if (find(r->next, r->kind, id.op, id.name) || find(*list_for(r->kind, id.op), r->kind, id.op, id.name))
        return spmx_fail(SPMX_INVALID, "duplicate name: the %s %s is registered already", id.what, id.name);
    if (r->kind != SPMX_REGISTERS_SPARSE && r->kind != SPMX_REGISTERS_GRADIENT)
        return SPMX_OK;
    const spmx_registration *op = find(list, SPMX_REGISTERS_OP, id.op, NULL);
    if (!op && !(op = find(*list_for(SPMX_REGISTERS_OP, id.op), SPMX_REGISTERS_OP, id.op, NULL)))
        return spmx_fail(SPMX_INVALID, "%s %s is for %s, which is not an op", id.what, id.name, id.op);
    return r->kind == SPMX_REGISTERS_GRADIENT ? spmx_check_formulas(r->descriptor, op->descriptor) : SPMX_OK;
}

static spmx_status check(const spmx_registration *list, bool built_in) {
    for (const spmx_registration *r = list; r; r = r->next)
        SPMX_TRY(spmx_check_form(r, built_in));
    for (const spmx_registration *r = list; r; r = r->next) {
        SPMX_TRY(check_names(list, r));
        if (!built_in)
            SPMX_TRY(spmx_check_plugin_name(r));
    }
    return SPMX_OK;
}

static uint64_t hash_text(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

/* The same in any order. */
static uint64_t digest_of(const spmx_registration *list) {
    uint64_t digest = 0;
    for (const spmx_registration *r = list; r; r = r->next) {
        identity id = identify(r);
        const char *detail = r->kind == SPMX_REGISTERS_OP ? ((const spmx_op *)r->descriptor)->signature
                             : r->kind == SPMX_REGISTERS_GRADIENT
                                 ? ((const spmx_gradient *)r->descriptor)->formulas
                                 : id.op;
        digest += hash_text(detail, hash_text(id.name, (uint64_t)id.priority));
    }
    return digest;
}

/* Among equals, the later to be taken in goes first: a plugin before a built-in. */
static void insert(spmx_registration *r) {
    spmx_registration **link = list_for(r->kind, identify(r).op);
    while (*link && identify(*link).priority > identify(r).priority)
        link = &(*link)->next;
    r->next = *link;
    *link = r;
}

static spmx_status add(spmx_registration **list, bool built_in) {
    SPMX_TRY(check(*list, built_in));
    for (spmx_registration *r = *list; r && !built_in; r = r->next)
        SPMX_TRY(spmx_widen_descriptor(r));
    plugins_digest += built_in ? 0 : digest_of(*list);
    while (*list) {
        spmx_registration *r = *list;
        *list = r->next;
        /* Only the names of plugins' ops have a dot after their first letter. */
        plugin_expands_builtin |=
            !built_in && r->kind == SPMX_REGISTERS_SPARSE && !strchr(identify(r).op + 1, '.');
        insert(r);
    }
    return SPMX_OK;
}

spmx_status spmx_registry_accept(void) {
    pthread_mutex_lock(&lock);
    spmx_status status = add(&pending_builtins, true);
    if (status == SPMX_OK)
        status = spmx_fail_at(add(&pending_plugins, false), "a plugin that is linked in");
    pthread_mutex_unlock(&lock);
    return status;
}

spmx_status spmx_registry_check(const spmx_registration *list, uint64_t *digest) {
    pthread_mutex_lock(&lock);
    spmx_status status = check(list, false);
    pthread_mutex_unlock(&lock);
    *digest = status == SPMX_OK ? digest_of(list) : 0;
    return status;
}

spmx_status spmx_registry_add(spmx_registration **list) {
    pthread_mutex_lock(&lock);
    spmx_status status = add(list, false);
    pthread_mutex_unlock(&lock);
    return status;
}

bool spmx_plugin_expands_builtin(void) {
    pthread_mutex_lock(&lock);
    bool expands = plugin_expands_builtin;
    pthread_mutex_unlock(&lock);
    return expands;
}

uint64_t spmx_registry_digest(void) {
    pthread_mutex_lock(&lock);
    uint64_t digest = plugins_digest;
    pthread_mutex_unlock(&lock);
    return digest;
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

const spmx_gradient *spmx_find_gradient(const char *op) {
    return next_of(SPMX_REGISTERS_GRADIENT, op, NULL);
}

const spmx_sparse_expander *spmx_next_sparse_expander(const char *op, const spmx_sparse_expander *previous) {
    return next_of(SPMX_REGISTERS_SPARSE, op, previous);
}

const spmx_rewrite *spmx_next_rewrite(const spmx_rewrite *previous) {
    return next_of(SPMX_REGISTERS_REWRITE, "", previous);
}

const spmx_opaque *spmx_next_opaque(const spmx_opaque *previous) {
    return next_of(SPMX_REGISTERS_OPAQUE, "", previous);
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
