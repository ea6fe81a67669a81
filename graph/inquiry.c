/* What a program says of its names, before it is compiled. */
#include "graph/program.h"

#include <string.h>

static const char *open_dimension(const spmx_graph *graph, spmx_extent extent) {
    if (extent.index < 0 || extent.formula)
        return NULL;
    const char *name = graph->dimensions[extent.index];
    int given_by = spmx_graph_symbol(graph, name)->given_by;
    return given_by >= 0 && graph->statements[given_by].kind == SPMX_DIMENSION ? NULL : name;
}

spmx_status spmx_graph_declaration(const spmx_graph *graph, int index, spmx_declaration *declaration) {
    SPMX_REQUIRE(graph);
    SPMX_REQUIRE(declaration);
    for (int s = 0, seen = 0; s < graph->statement_count; s++) {
        const spmx_statement *found = &graph->statements[s];
        if (found->kind != SPMX_DECLARATION || seen++ != index)
            continue;
        *declaration =
            (spmx_declaration){.name = found->name,
                               .role = found->role,
                               .type = {.dtype = found->dtype, .sparse = found->sparse, .rank = found->rank}};
        for (int d = 0; d < found->rank; d++) {
            declaration->type.shape[d] = found->shape[d].index < 0 ? found->shape[d].size : -1;
            declaration->dimensions[d] = open_dimension(graph, found->shape[d]);
        }
        return SPMX_OK;
    }
    return spmx_fail(SPMX_NOT_FOUND, "%s has no declaration number %d", graph->file, index);
}

const char *spmx_graph_layout(const spmx_graph *graph, const char *name) {
    const char *layout = NULL;
    for (int s = 0; graph && name && s < graph->statement_count;) {
        const spmx_statement *statement = &graph->statements[s];
        bool gives = statement->kind == SPMX_DECLARATION || statement->kind == SPMX_ASSIGNMENT;
        if (gives && strcmp(statement->name, name) == 0)
            layout = statement->layout;
        s = statement->kind == SPMX_FUNCTION && statement->end > s ? statement->end : s + 1;
    }
    return layout;
}
