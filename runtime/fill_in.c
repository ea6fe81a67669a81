#include "runtime/fill_in.h"

static bool falls_back(const spmx_plan *plan, const spmx_node *node) {
    for (int i = 0; i < plan->choice_count; i++)
        if (plan->choices[i].densified_bytes >= 0 && plan->choices[i].node->line == node->line &&
            plan->choices[i].node->op == node->op)
            return true;
    return false;
}

/* Whether the step makes a large dense tensor in the shape of a sparse operand of its op: either that
 * operand's dense form, or the op's result. */
static bool fills_in(const spmx_plan *plan, const spmx_step *step) {
    static const double most_bytes = 256 << 20;
    const spmx_type *made = &step->output->type;
    const spmx_node *node = step->source;
    bool alike = false;
    if (!node || made->sparse || step->output->local || spmx_type_dense_bytes(made) <= most_bytes)
        return false;
    for (int i = 0; i < node->operand_count; i++)
        alike |= node->operands[i]->type.sparse && spmx_same_shape(&node->operands[i]->type, made);
    return alike && (step->output == plan->node_values[node->index] ||
                     (step->input_count == 1 && step->inputs[0]->type.sparse));
}

void spmx_warn_of_fill_in(const spmx_function *function, const spmx_plan *plan) {
    const spmx_node *reported = NULL;
    for (int i = 0; i < plan->step_count; i++) {
        const spmx_step *step = plan->steps[i];
        if (step->source == reported || !fills_in(plan, step) || spmx_node_is(step->source, "to_dense") ||
            falls_back(plan, step->source))
            continue;
        reported = step->source;
        const char *name = spmx_node_name(reported);
        spmx_context_warn(function->context,
                          "%s:%s: %s makes a dense %s, in the shape of a sparse operand: %s; "
                          "pattern(s) * (...) computes only the entries of s",
                          function->graph->file, spmx_place_text(reported->line, reported->site).text,
                          *name == '.' ? "this line or its gradient" : name,
                          spmx_type_text(&step->output->type).text,
                          spmx_bytes_text(spmx_type_dense_bytes(&step->output->type)).text);
    }
}
