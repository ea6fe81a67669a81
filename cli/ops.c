/* spmx ops: the registry, for the terminal or as the manual's page. */
#include "cli/job.h"

#include <string.h>

/* What was printed last; -1 at first. */
typedef struct printer {
    int kind;
} printer;

static void print_plain(void *listener, const spmx_listing *entry) {
    printer *last = listener;
    if (entry->kind == SPMX_LISTS_OP) {
        printf("%s(%s)\n", entry->name, entry->signature);
        if (*entry->summary)
            printf("    %s\n", entry->summary);
        if (*entry->sparse_summary)
            printf("    With sparse operands: %s\n", entry->sparse_summary);
    } else if (entry->kind == SPMX_LISTS_EXPANDER) {
        printf("    sparse expander %s, priority %d\n", entry->name, entry->priority);
    } else if (entry->kind == SPMX_LISTS_REWRITE) {
        printf("%srewrite %s%s%s, priority %d\n", last->kind == SPMX_LISTS_REWRITE ? "" : "\n", entry->name,
               *entry->op ? " of " : "", entry->op, entry->priority);
        if (*entry->summary)
            printf("    %s\n", entry->summary);
    }
    last->kind = (int)entry->kind;
}

/* Keeps prose from being read as markup, except for its code spans. */
static void print_prose(const char *text) {
    for (bool in_code = false; *text; text++) {
        in_code ^= *text == '`';
        if (!in_code && strchr("\\*<[", *text))
            putchar('\\');
        putchar(*text);
    }
}

static void print_paragraph(const char *lead, const char *text) {
    if (!*text)
        return;
    printf("\n%s", lead);
    print_prose(text);
    putchar('\n');
}

static void print_markdown(void *listener, const spmx_listing *entry) {
    printer *last = listener;
    bool first_of_kind = last->kind != (int)entry->kind;
    if (entry->kind == SPMX_LISTS_OP) {
        printf("\n## %s\n\n```text\n%s(%s)\n```\n", entry->name, entry->name, entry->signature);
        print_paragraph("", entry->summary);
        print_paragraph("With sparse operands: ", entry->sparse_summary);
    } else if (entry->kind == SPMX_LISTS_EXPANDER) {
        printf("%s- Sparse expander `%s`, priority %d\n", first_of_kind ? "\n" : "", entry->name,
               entry->priority);
    } else if (entry->kind == SPMX_LISTS_REWRITE) {
        if (first_of_kind)
            puts("\n## Rewrites\n\nThese change the graph before it is expanded, in this order.\n");
        printf("- `%s`, priority %d%s", entry->name, entry->priority, *entry->summary ? ": " : "");
        print_prose(entry->summary);
        putchar('\n');
    }
    last->kind = (int)entry->kind;
}

spmx_status spmx_cli_ops(spmx_cli_job *job) {
    if (job->options.markdown)
        puts("# Ops\n\n"
             "This page is the output of `spmx ops --markdown`. In a signature, a parameter with no type is "
             "a tensor, `?`\n"
             "marks an optional one, and `...` takes one or more.\n\n"
             "When an operand is sparse, the op's sparse expanders are asked in turn, from the highest "
             "priority down. If\n"
             "none takes it, the op falls back to its dense form with a warning, which `--no-densify` makes "
             "an error.");
    return spmx_registry_list(job->options.markdown ? print_markdown : print_plain, &(printer){-1});
}
