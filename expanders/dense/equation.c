#include "expanders/dense/equation.h"

#include <string.h>

/* The dimensions that "..." stands for get the last of the digits. */
static const char digits[] = "01234567";

/* `rank` is the operand's, or -1 for the output, in which "..." stands for `*most_unnamed` dimensions. */
static spmx_label read_term(const char **text, int rank, int *most_unnamed) {
    spmx_label parts[2] = {0};
    bool dots = false;
    for (;; ++*text) {
        if ((**text >= 'a' && **text <= 'z') || (**text >= 'A' && **text <= 'Z')) {
            spmx_label_add(&parts[dots], "%c", **text);
        } else if (!dots && strncmp(*text, "...", 3) == 0) {
            dots = true;
            *text += 2;
        } else if (**text != ' ') {
            break;
        }
    }
    int named = (int)(strlen(parts[0].text) + strlen(parts[1].text));
    int unnamed = !dots ? 0 : rank < 0 ? *most_unnamed : (int)spmx_max(rank - named, 0);
    *most_unnamed = (int)spmx_max(*most_unnamed, unnamed);
    spmx_label_add(&parts[0], "%s%s", digits + SPMX_MAX_RANK - unnamed, parts[1].text);
    return parts[0];
}

static spmx_status add_operand(spmx_equation *q, int side, const char *term, const spmx_type *type) {
    if ((int)strlen(term) != type->rank)
        return spmx_fail(SPMX_INVALID, "'%s' must have a letter for each dimension of %s", term,
                         spmx_type_text(type).text);
    q->ranks[side] = type->rank;
    for (int d = 0; d < type->rank; d++) {
        size_t factor = strcspn(q->letters, (char[]){term[d], '\0'});
        int64_t size = type->shape[d], on_diagonal = type->shape[strchr(term, term[d]) - term];
        q->sizes[factor] = q->letters[factor] ? q->sizes[factor] : size;
        q->letters[factor] = term[d];
        if (!spmx_broadcast_size(&q->sizes[factor], size) || size != on_diagonal)
            return spmx_fail(SPMX_INVALID, "%s stands for both %" PRId64 " and %" PRId64,
                             strchr(digits, term[d]) ? "..." : (char[]){term[d], '\0'},
                             size != on_diagonal ? on_diagonal : q->sizes[factor], size);
        q->maps[side].of[d] = (int8_t)(size == 1 ? SPMX_WHOLE : (int)factor);
    }
    return SPMX_OK;
}

static spmx_status add_output(spmx_equation *q, const char *term) {
    q->ranks[SPMX_OUTPUT_TERM] = (int)strlen(term);
    if (q->ranks[SPMX_OUTPUT_TERM] > SPMX_MAX_RANK)
        return spmx_fail(SPMX_INVALID, "the output has more than %d dimensions", SPMX_MAX_RANK);
    for (int d = 0; term[d]; d++) {
        const char *letter = strchr(q->letters, term[d]);
        if (!letter || strchr(term + d + 1, term[d]))
            return spmx_fail(SPMX_INVALID, "the output has %c %s", term[d],
                             letter ? "twice" : "though no operand does");
        q->maps[SPMX_OUTPUT_TERM].of[d] =
            (int8_t)(q->sizes[letter - q->letters] == 1 ? SPMX_WHOLE : letter - q->letters);
    }
    return SPMX_OK;
}

spmx_status spmx_read_equation(const spmx_node *node, spmx_equation *q) {
    const spmx_literal *given = spmx_node_attribute(node, "equation");
    const char *text = given->text;
    spmx_label terms[SPMX_OUTPUT_TERM + 1];
    int unnamed = 0;
    bool well_formed = true;
    *q = (spmx_equation){0};
    for (int side = 0; side < node->operand_count && well_formed; side++) {
        const char *mark = side + 1 < node->operand_count ? "," : "->";
        terms[side] = read_term(&text, node->operands[side]->type.rank, &unnamed);
        well_formed = strncmp(text, mark, strlen(mark)) == 0;
        text += well_formed ? strlen(mark) : 0;
    }
    terms[SPMX_OUTPUT_TERM] = read_term(&text, -1, &unnamed);
    if (!well_formed || text != given->text + given->count)
        return spmx_fail(
            SPMX_INVALID,
            "\"%s\" must be letters for each of the %d operands and for the output, as in \"%s\"",
            given->text, node->operand_count, node->operand_count == 1 ? "ij->j" : "ij,jk->ik");
    for (int side = 0; side < node->operand_count; side++)
        SPMX_TRY(add_operand(q, side, terms[side].text, &node->operands[side]->type));
    return add_output(q, terms[SPMX_OUTPUT_TERM].text);
}
