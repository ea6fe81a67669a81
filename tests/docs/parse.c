/* Fails unless the file is a program. Usage: parse FILE */
#include <spmx/graph.h>

#include <stdio.h>

int main(int argc, char **argv) {
    spmx_graph *graph = NULL;
    if (argc == 2 && spmx_graph_read(argv[1], &graph) == SPMX_OK)
        return 0;
    puts(spmx_error_message());
    return 1;
}
