/* A plan and its forecast as text. */
#include "plan/step.h"
#include "registry/registry.h"
#include "runtime/forecast.h"
#include "runtime/reordering.h"

#include <string.h>

enum { MOST_RANKS_LISTED = 64 };

static const char *const basis_notes[] = {
    [SPMX_FROM_CONSTANTS] = "",
    [SPMX_FROM_FIRST_INPUTS] = ", an estimate from the first inputs",
    [SPMX_FROM_SHAPES] = ", a rough estimate from shapes alone",
};

static spmx_label layout_text(const spmx_mesh *mesh, const spmx_value *value) {
    spmx_label label = {""};
    static const char *const pending[] = {[SPMX_REDUCE_SUM] = ", to be summed over ",
                                          [SPMX_REDUCE_MIN] = ", with a minimum to take over ",
                                          [SPMX_REDUCE_MAX] = ", with a maximum to take over "};
    bool uneven = false;
    for (int d = 0; d < value->type.rank; d++)
        uneven |= value->layout.dim[d].bounds != NULL;
    spmx_label_add(&label, "[%s]%s", spmx_layout_text(mesh, &value->layout, value->type.rank).text,
                   uneven ? " cut unevenly" : "");
    for (int a = 0, named = 0; a < mesh->axis_count; a++)
        if (value->layout.partial >> a & 1)
            spmx_label_add(&label, "%s%s", named++ ? "." : pending[value->layout.reduction],
                           mesh->axes[a].name);
    return label;
}

spmx_label spmx_value_text(const spmx_mesh *mesh, const spmx_value *value) {
    spmx_label label = spmx_type_text(&value->type);
    spmx_label_add(&label, " on %s", layout_text(mesh, value).text);
    return label;
}

static const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

static void describe_cost(const char *when, const spmx_product_cost *cost, FILE *file) {
    fprintf(file,
            "  %-9s a product pulls %" PRId64 " rows and misses the cache %" PRId64
            " times; a rank has up to %" PRId64 " entries\n",
            when, cost->ghost_rows, cost->misses, cost->most_entries);
}

static void describe_reordering(const spmx_reordering *r, int ranks, FILE *file) {
    if (r->refusal)
        fprintf(file, "  order     as it comes: %s\n", r->refusal);
    else
        fprintf(file, "  order     renumbered into %d part%s\n", ranks, plural(ranks));
    describe_cost("before", &r->before, file);
    if (r->after.entries)
        describe_cost("after", &r->after, file);
}

static void describe_declarations(const spmx_function *function, FILE *file) {
    static const char *const roles[] = {[SPMX_CONST] = "const", [SPMX_INPUT] = "input", [SPMX_VAR] = "var"};
    for (int s = 0; s < function->graph->statement_count; s++) {
        const spmx_statement *statement = &function->graph->statements[s];
        const spmx_value *value = function->plan.declared[s];
        if (!value)
            continue;
        fprintf(file, "line %d: %s %s: %s", statement->line, roles[statement->role], statement->name,
                spmx_value_text(function->plan.mesh, value).text);
        if (value->type.sparse && function->slots[s].tensor)
            fprintf(file, ", %.0f entries", value->entries);
        fputs(spmx_is_reordered(&function->slots[s].ordering) ? ", in the inner order\n" : "\n", file);
        for (int i = 0; i < function->reordering_count; i++)
            if (function->reorderings[i].statement == s)
                describe_reordering(&function->reorderings[i], function->plan.mesh->size, file);
    }
}

static void describe_exchange(const spmx_plan *plan, const spmx_step *step, const spmx_traffic *traffic,
                              FILE *file) {
    const spmx_value *sent = step->inputs[step->input_count - 1];
    fprintf(file, "  exchange  round %d (%s): %" PRId64 " bytes", step->level + 1,
            sent->local && sent->maker ? sent->maker->kind->name : "blocks", traffic->bytes);
    if (traffic->basis != SPMX_FROM_SHAPES)
        fprintf(file, " in %" PRId64 " message%s", traffic->messages, plural(traffic->messages));
    fprintf(file, "%s\n", basis_notes[traffic->basis]);
    if (traffic->messages && plan->mesh->size > 1)
        fprintf(file, "            a rank sends at most %s, and to at most %" PRId64 " rank%s\n",
                spmx_bytes_text((double)traffic->most_bytes).text, traffic->most_messages,
                plural(traffic->most_messages));
}

static void describe_steps(const spmx_plan *plan, const spmx_forecast *forecast, const spmx_node_work *work,
                           FILE *file) {
    for (int s = 0; s < work->steps.count; s++) {
        const spmx_value *made = work->steps.items[s]->output;
        if (made->original != made)
            fprintf(file, "  relayout  %s to %s%s\n", spmx_value_text(plan->mesh, made->original).text,
                    layout_text(plan->mesh, made).text, made->constant ? ", once" : "");
    }
    for (int x = 0; x < work->exchanges.count; x++) {
        const spmx_step *step = work->exchanges.items[x];
        describe_exchange(plan, step, &forecast->traffic[step->output->id], file);
    }
}

static void describe_choice(const spmx_plan *plan, const spmx_choice *choice, FILE *file) {
    const char *hint = choice->node->op->fallback_hint;
    bool sparse = spmx_node_has_sparse_operand(choice->node);
    const char *usual = sparse ? "the first, by priority, to take these operands" : "no operand is sparse";
    for (const spmx_sparse_expander *x = NULL;
         sparse && (x = spmx_next_sparse_expander(choice->node->op->name, x)) && x->name != choice->expander;)
        fprintf(file, "  declined  %s\n", x->name);
    fprintf(file, "  expander  %s: %s\n", choice->expander, *choice->reason ? choice->reason : usual);
    if (choice->densified_bytes >= 0)
        fprintf(file,
                "  fallback  no sparse form takes these operands, so they are made dense: %.0f bytes%s%s\n",
                choice->densified_bytes, hint ? "; " : "", hint ? hint : "");
    for (int i = 0; i < choice->node->operand_count; i++)
        fprintf(file, "  operand   %s\n", spmx_value_text(plan->mesh, choice->operands[i]).text);
}

static bool emits_steps(const spmx_node_work *work) {
    for (int s = 0; s < work->steps.count; s++)
        if (work->steps.items[s]->input_count)
            return true;
    return false;
}

static void describe_node(const spmx_function *function, const spmx_forecast *forecast, const spmx_node *node,
                          FILE *file) {
    const spmx_plan *plan = &function->plan;
    const spmx_node_work *work = &forecast->nodes[node->index];
    const spmx_choice *choice = work->choice;
    const spmx_value *result = plan->node_values[node->index];
    if (!choice && !emits_steps(work))
        return;
    fprintf(file, "\nline %d (%s): %s%s\n", node->line, spmx_line_title(function->graph, node->line).text,
            spmx_node_name(node), result->constant ? ", computed once" : "");
    if (choice)
        describe_choice(plan, choice, file);
    describe_steps(plan, forecast, work, file);
    fprintf(file, "  result    %s\n", spmx_value_text(plan->mesh, result).text);
}

static void describe_footprint(const char *name, const spmx_footprint *bytes, FILE *file) {
    fprintf(file, "  %-8s %12s %12s %12s %12s\n", name, spmx_bytes_text((double)bytes->sources).text,
            spmx_bytes_text((double)bytes->constants).text, spmx_bytes_text((double)bytes->buffers).text,
            spmx_bytes_text((double)bytes->peak).text);
}

static void describe_memory(const spmx_footprint *ranks, int count, FILE *file) {
    spmx_footprint all = {0};
    int least = 0, most = 0;
    for (int rank = 0; rank < count; rank++) {
        const spmx_footprint *one = &ranks[rank];
        all = (spmx_footprint){all.sources + one->sources, all.constants + one->constants,
                               all.buffers + one->buffers, .peak = all.peak + one->peak};
        least = one->peak < ranks[least].peak ? rank : least;
        most = one->peak > ranks[most].peak ? rank : most;
    }
    fprintf(file, "\nMemory of %s, an estimate that leaves out MPI's own:\n  %-8s %12s %12s %12s %12s\n",
            count <= MOST_RANKS_LISTED ? "each rank" : "the ranks that need least and most", "rank",
            "sources", "constants", "buffers", "peak");
    for (int rank = 0; rank < count; rank++) {
        spmx_label name = {""};
        spmx_label_add(&name, "%d", rank);
        if (count <= MOST_RANKS_LISTED || rank == least || rank == most)
            describe_footprint(name.text, &ranks[rank], file);
    }
    if (count > 1)
        describe_footprint("all", &all, file);
    if (ranks->floor)
        fputs("These figures are only a floor: they leave out buffers whose sizes depend on data that was "
              "not at hand,\n"
              "or too large to try here.\n",
              file);
}

void spmx_forecast_describe(const spmx_function *function, const spmx_forecast *forecast, FILE *file) {
    const spmx_plan *plan = &function->plan;
    fprintf(file, "%s on %d rank%s, mesh %s\n\n", plan->file, plan->mesh->size, plural(plan->mesh->size),
            spmx_mesh_text(plan->mesh).text);
    describe_declarations(function, file);
    for (int n = 0; n < plan->nodes.count; n++)
        describe_node(function, forecast, plan->nodes.order[n], file);
    fprintf(file, "\nEach step: %" PRId64 " bytes exchanged (%s) in %d round%s%s\n",
            forecast->bytes_exchanged, spmx_bytes_text((double)forecast->bytes_exchanged).text,
            plan->stage_count, plural(plan->stage_count), basis_notes[forecast->basis]);
    if (forecast->control_bytes)
        fprintf(file, "  %" PRId64 " of them are sizes and agreements\n", forecast->control_bytes);
    describe_memory(forecast->ranks, plan->mesh->size, file);
}
