/* A plan and its forecast in Graphviz's DOT: a box for each op, orange where it exchanges and red where it
 * falls back. */
#include "runtime/forecast.h"

/* One line of a quoted label. Graphviz expands entities there too. */
static void put_line(const char *text, FILE *file) {
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', file);
        if (*text == '&')
            fputs("&amp;", file);
        else
            fputc((unsigned char)*text < ' ' ? '?' : *text, file);
    }
    fputs("\\n", file);
}

static spmx_label traffic_text(const char *what, int64_t bytes, spmx_basis basis) {
    spmx_label label = {""};
    spmx_label_add(&label, "%s %s%s", what, spmx_bytes_text((double)bytes).text,
                   basis == SPMX_FROM_CONSTANTS ? "" : " (estimate)");
    return label;
}

static void put_exchanges(const spmx_forecast *forecast, const spmx_step_list *exchanges, FILE *file) {
    for (int x = 0; x < exchanges->count; x++) {
        const spmx_step *step = exchanges->items[x];
        const spmx_traffic *traffic = &forecast->traffic[step->output->id];
        spmx_label round = {""};
        spmx_label_add(&round, "round %d:", step->level + 1);
        put_line(traffic_text(round.text, traffic->bytes, traffic->basis).text, file);
    }
}

static spmx_label heading(const spmx_function *function, const spmx_node *node, const spmx_choice *choice) {
    spmx_label label = {""};
    if (node->kind == SPMX_NODE_NUMBER)
        spmx_label_add(&label, "%g", node->number.real);
    else if (node->kind == SPMX_NODE_DECLARED)
        spmx_label_add(&label, "%s", function->graph->statements[node->statement].name);
    else
        spmx_label_add(&label, "line %d: %s", node->line, spmx_node_name(node));
    if (choice)
        spmx_label_add(&label, " (%s)", choice->expander);
    return label;
}

static void draw_node(const spmx_function *function, const spmx_forecast *forecast, const spmx_node *node,
                      FILE *file) {
    const spmx_plan *plan = &function->plan;
    const spmx_node_work *work = &forecast->nodes[node->index];
    const spmx_choice *choice = work->choice;
    const spmx_value *value = plan->node_values[node->index];
    fprintf(file, "  n%d [label=\"", node->index);
    put_line(heading(function, node, choice).text, file);
    if (node->kind != SPMX_NODE_NUMBER)
        put_line(spmx_value_text(plan->mesh, value).text, file);
    put_exchanges(forecast, &work->exchanges, file);
    fprintf(file, "\", fillcolor=\"%s\"%s];\n",
            choice && choice->densified_bytes >= 0 ? "#f6b8b8"
            : work->exchanges.count                ? "#fdd9a8"
            : value->constant                      ? "#e8e8e8"
                                                   : "#d6e6f7",
            node->operand_count ? "" : ", style=\"filled,rounded\"");
    for (int i = 0; i < node->operand_count; i++)
        fprintf(file, "  n%d -> n%d;\n", node->operands[i]->index, node->index);
}

void spmx_forecast_draw(const spmx_function *function, const spmx_forecast *forecast, FILE *file) {
    const spmx_plan *plan = &function->plan;
    const spmx_graph *graph = function->graph;
    fputs("digraph plan {\n  fontname=\"Helvetica\";\n  labelloc=t;\n  label=\"", file);
    put_line(plan->file, file);
    put_line(spmx_mesh_text(plan->mesh).text, file);
    put_line(traffic_text("each step exchanges", forecast->bytes_exchanged, forecast->basis).text, file);
    fputs(
        "\";\n  node [shape=box, style=filled, fontname=\"Helvetica\", fontsize=11, margin=\"0.2,0.08\"];\n",
        file);
    for (int n = 0; n < plan->nodes.count; n++)
        draw_node(function, forecast, plan->nodes.order[n], file);
    for (int r = 0; r < graph->output_count + plan->nodes.update_count; r++) {
        bool is_output = r < graph->output_count;
        int statement = is_output ? graph->outputs[r] : plan->nodes.updated[r - graph->output_count];
        fprintf(file, "  r%d [style=\"bold,rounded\", label=\"%s ", r, is_output ? "output" : "update");
        put_line(graph->statements[statement].name, file);
        fprintf(file, "\"];\n  n%d -> r%d;\n", plan->nodes.roots[r]->index, r);
    }
    fputs("}\n", file);
}
