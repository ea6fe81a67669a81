#include "runtime/titles.h"

spmx_label spmx_line_title(const spmx_graph *graph, int line) {
    int started = 0;
    for (int end = graph->statement_count - graph->slot_count; started < end;) {
        int middle = started + (end - started) / 2;
        if (graph->statements[middle].line <= line)
            started = middle + 1;
        else
            end = middle;
    }
    spmx_label label = {""};
    const spmx_statement *last = started ? &graph->statements[started - 1] : NULL;
    if (last)
        spmx_label_add(&label, "%s%s", last->kind == SPMX_UPDATE ? "update " : "", last->name);
    return label;
}
