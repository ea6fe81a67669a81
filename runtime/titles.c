#include "runtime/titles.h"

#include <stdlib.h>

typedef struct spmx_title {
    int line;
    bool updates;
    const spmx_statement *statement;
} title;

static int by_line(const void *left, const void *right) {
    const title *a = left, *b = right;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return a->statement != b->statement ? (a->statement < b->statement ? -1 : 1) : a->updates - b->updates;
}

spmx_status spmx_titles_init(spmx_titles *titles, const spmx_graph *graph, spmx_pool *pool) {
    *titles = (spmx_titles){0};
    SPMX_TRY(SPMX_POOL_NEW(pool, titles->items, graph->statement_count + graph->update_count));
    for (int s = 0; s < graph->statement_count; s++) {
        const spmx_statement *statement = &graph->statements[s];
        titles->items[titles->count++] = (title){statement->line, false, statement};
        if (statement->update)
            titles->items[titles->count++] = (title){statement->update->line, true, statement};
    }
    qsort(titles->items, (size_t)titles->count, sizeof(title), by_line);
    return SPMX_OK;
}

spmx_label spmx_line_title(const spmx_titles *titles, int line) {
    int started = 0;
    for (int end = titles->count; started < end;) {
        int middle = started + (end - started) / 2;
        if (titles->items[middle].line <= line)
            started = middle + 1;
        else
            end = middle;
    }
    spmx_label label = {""};
    const title *last = started ? &titles->items[started - 1] : NULL;
    if (last)
        spmx_label_add(&label, "%s%s", last->updates ? "update " : "", last->statement->name);
    return label;
}
