/* Any text is refused with a place, or gives a graph that survives copying, printing and parsing again. */
#include "graph/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "%s; last message: %s\n", what, spmx_error_message());
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    spmx_graph *graph = NULL, *copy = NULL;
    if (spmx_graph_parse((const char *)data, size, "f", &graph) != SPMX_OK) {
        require(!graph && strncmp(spmx_error_message(), "f:", 2) == 0, "a failure has no place");
        return 0;
    }
    uint64_t hash = spmx_graph_hash(graph);
    char *text = NULL;
    require(spmx_graph_copy(graph, &copy) == SPMX_OK, "no copy");
    spmx_graph_destroy(graph);
    require(spmx_graph_print(copy, NULL, 0, &size) == SPMX_OK && SPMX_NEW(text, size + 1) == SPMX_OK &&
                spmx_graph_print(copy, text, size + 1, NULL) == SPMX_OK,
            "no text");
    require(spmx_graph_parse(text, size, "printed", &graph) == SPMX_OK, "the printed text is refused");
    require(spmx_graph_hash(graph) == hash, "the printed text means something else");
    spmx_free(text);
    spmx_graph_destroy(copy);
    spmx_graph_destroy(graph);
    return 0;
}
