#include "graph/node.h"

#include <string.h>
#include <xxhash.h>

spmx_status spmx_nodes_add_root(spmx_nodes *nodes, spmx_node *root) {
    SPMX_TRY(spmx_pool_extend(nodes->pool, &nodes->roots, nodes->root_count, sizeof(spmx_node *)));
    nodes->roots[nodes->root_count++] = root;
    return SPMX_OK;
}

spmx_status spmx_nodes_add_update(spmx_nodes *nodes, const spmx_node *var, spmx_node *value) {
    SPMX_TRY(SPMX_POOL_EXTEND(nodes->pool, nodes->updated, nodes->update_count));
    nodes->updated[nodes->update_count++] = var->statement;
    return spmx_nodes_add_root(nodes, value);
}

/* A long chain keeps its innermost calls and its outermost one. */
spmx_label spmx_place_text(int line, const spmx_call_site *site) {
    enum { INNERMOST_CALLS = 4 };
    spmx_label text = {""};
    spmx_label_add(&text, "%d%s", line, site ? ":" : "");
    for (int depth = 0; site; site = site->caller, depth++)
        if (depth < INNERMOST_CALLS || !site->caller)
            spmx_label_add(&text, "%s in %.24s, called on line %d", depth > INNERMOST_CALLS ? " ..." : "",
                           site->function, site->line);
    return text;
}

static void inherit_site(spmx_node *node, const spmx_node *from) {
    if (!node->site && node->line == from->line)
        node->site = from->site;
}

static spmx_node *current(spmx_node *node) {
    for (; node->replacement; node = node->replacement)
        inherit_site(node->replacement, node);
    return node;
}

void spmx_node_refresh(spmx_node *node) {
    for (int i = 0; i < node->operand_count; i++)
        node->operands[i] = current(node->operands[i]);
}

/* Counts one use of `*link`, and says whether it is the first. */
static bool reach(const spmx_nodes *nodes, spmx_node **link) {
    spmx_node *node = *link = current(*link);
    if (node->visit == nodes->visit) {
        node->uses++;
        return false;
    }
    node->visit = nodes->visit;
    node->uses = 1;
    node->next_operand = 0;
    return true;
}

/* Depth first without recursion: a sum may have thousands of terms. */
static spmx_status list_from(spmx_nodes *nodes, spmx_node *root, spmx_buffer *memory) {
    spmx_node **path = NULL;
    SPMX_TRY(spmx_buffer_grow(memory, &path, 64, sizeof(spmx_node *)));
    path[0] = root;
    for (int depth = 1; depth > 0;) {
        spmx_node *node = path[depth - 1];
        if (node->next_operand == node->operand_count) {
            SPMX_TRY(spmx_pool_extend(nodes->pool, &nodes->order, nodes->count, sizeof(spmx_node *)));
            node->index = nodes->count;
            nodes->order[nodes->count++] = node;
            depth--;
        } else if (reach(nodes, &node->operands[node->next_operand++])) {
            SPMX_TRY(spmx_buffer_grow(memory, &path, depth + 1, sizeof(spmx_node *)));
            path[depth] = node->operands[node->next_operand - 1];
            inherit_site(path[depth++], node);
        }
    }
    return SPMX_OK;
}

spmx_status spmx_nodes_settle(spmx_nodes *nodes) {
    spmx_buffer memory = {0};
    spmx_status status = SPMX_OK;
    nodes->visit++;
    nodes->count = 0;
    for (int r = 0; r < nodes->root_count && status == SPMX_OK; r++) {
        spmx_node **root = &nodes->roots[(nodes->first_root + r) % nodes->root_count];
        if (reach(nodes, root))
            status = list_from(nodes, *root, &memory);
    }
    spmx_buffer_release(&memory);
    return status;
}

const spmx_literal *spmx_node_attribute(const spmx_node *node, const char *name) {
    for (int a = 0; a < node->attribute_count; a++)
        if (strcmp(node->attributes[a].name, name) == 0)
            return &node->attributes[a].value;
    return NULL;
}

spmx_status spmx_node_axis(const spmx_node *node, const char *name, int rank, int *axis) {
    int64_t given = spmx_node_attribute(node, name)->integer;
    if (given < -rank || given >= rank)
        return spmx_fail(SPMX_INVALID, "%s %" PRId64 " is out of range for a tensor of rank %d", name, given,
                         rank);
    *axis = (int)(given < 0 ? given + rank : given);
    return SPMX_OK;
}

bool spmx_node_is(const spmx_node *node, const char *op) {
    return node->kind == SPMX_NODE_OP && strcmp(node->op->name, op) == 0;
}

const char *spmx_node_name(const spmx_node *node) {
    if (node->alias)
        return node->alias;
    if (node->kind == SPMX_NODE_OP)
        return node->op->name + (node->op->name[0] == '.');
    return node->kind == SPMX_NODE_NUMBER ? "number" : "layout";
}

bool spmx_node_is_stateful(const spmx_node *node) {
    return node->kind == SPMX_NODE_OP && node->op->stateful;
}

bool spmx_node_varies(const spmx_node *node) {
    return node->kind == SPMX_NODE_OP && (node->op->stateful || node->op->varies || node->op->random);
}

bool spmx_node_has_sparse_operand(const spmx_node *node) {
    for (int i = 0; i < node->operand_count; i++)
        if (node->operands[i]->type.sparse)
            return true;
    return false;
}

static int64_t real_bits(double real) {
    int64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

static uint64_t hash_literal(const spmx_literal *literal, uint64_t seed) {
    int64_t head[] = {literal->kind, literal->integer, real_bits(literal->real), literal->count};
    seed = XXH3_64bits_withSeed(head, sizeof head, seed);
    if (literal->kind == SPMX_STRING)
        return XXH3_64bits_withSeed(literal->text, (size_t)literal->count, seed);
    for (int64_t i = 0; literal->kind == SPMX_LIST && i < literal->count; i++)
        seed = hash_literal(&literal->items[i], seed);
    return seed;
}

static bool same_literal(const spmx_literal *a, const spmx_literal *b) {
    if (a->kind != b->kind || a->integer != b->integer || real_bits(a->real) != real_bits(b->real) ||
        a->count != b->count)
        return false;
    if (a->kind == SPMX_STRING)
        return memcmp(a->text, b->text, (size_t)a->count) == 0;
    for (int64_t i = 0; a->kind == SPMX_LIST && i < a->count; i++)
        if (!same_literal(&a->items[i], &b->items[i]))
            return false;
    return true;
}

static int stated_by(const spmx_node *node) {
    return node->kind == SPMX_NODE_DECLARED || node->kind == SPMX_NODE_LAYOUT ? node->statement : -1;
}

uint64_t spmx_node_hash(const spmx_node *node) {
    int64_t head[] = {node->kind, stated_by(node), node->type.dtype, node->stream};
    uint64_t op = node->op ? XXH3_64bits(node->op->name, strlen(node->op->name)) : 0;
    uint64_t hash = hash_literal(&node->number, XXH3_64bits_withSeed(head, sizeof head, op));
    for (int a = 0; a < node->attribute_count; a++)
        hash = hash_literal(&node->attributes[a].value, hash);
    return hash;
}

bool spmx_node_alike(const spmx_node *a, const spmx_node *b) {
    if (a->kind != b->kind || a->op != b->op || stated_by(a) != stated_by(b) || a->layout != b->layout ||
        a->stream != b->stream || !spmx_same_type(&a->type, &b->type) ||
        !same_literal(&a->number, &b->number) || a->attribute_count != b->attribute_count)
        return false;
    for (int i = 0; i < a->attribute_count; i++)
        if (!same_literal(&a->attributes[i].value, &b->attributes[i].value))
            return false;
    return true;
}
