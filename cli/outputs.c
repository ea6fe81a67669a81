/* A run's outputs: to files, or in short to the terminal. */
#include "cli/run.h"

#include "cli/watchdog.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char placeholder[] = "{step}";

bool spmx_cli_is_per_step(const char *text) {
    return strstr(text, placeholder) != NULL;
}

spmx_status spmx_cli_fill_in_step(const char *pattern, int64_t step, char **file) {
    /* No number is four times as long as the placeholder. */
    size_t capacity = 4 * strlen(pattern) + 1, used = 0;
    SPMX_TRY(spmx_cli_allocate(file, capacity, 1));
    for (const char *at; (at = strstr(pattern, placeholder)); pattern = at + strlen(placeholder))
        used += (size_t)snprintf(*file + used, capacity - used, "%.*s%" PRId64, (int)(at - pattern), pattern,
                                 step);
    snprintf(*file + used, capacity - used, "%s", pattern);
    return SPMX_OK;
}

typedef enum selection { PER_STEP = 1, LAST = 2, BOTH = PER_STEP | LAST } selection;

/* Some of the -o options, with no tensors yet. */
typedef struct batch {
    int count;
    spmx_target *targets;
    spmx_type *types;
} batch;

static spmx_status select_targets(const spmx_cli_run_state *run, selection which, int64_t step, batch *b) {
    const spmx_cli_pairs *outputs = &run->job->options.outputs;
    SPMX_TRY(spmx_cli_allocate(&b->targets, (size_t)outputs->count, sizeof *b->targets));
    SPMX_TRY(spmx_cli_allocate(&b->types, (size_t)outputs->count, sizeof *b->types));
    for (const spmx_cli_pair *output = outputs->items; output < outputs->items + outputs->count; output++) {
        char *file = NULL;
        if (!(which & (spmx_cli_is_per_step(output->text) ? PER_STEP : LAST)) ||
            (which == LAST && !spmx_cli_has_result(run, output->name)))
            continue;
        SPMX_TRY(spmx_cli_fill_in_step(output->text, step, &file));
        b->targets[b->count++] = (spmx_target){.file = file, .name = output->name};
    }
    return SPMX_OK;
}

static void release_batch(batch *b) {
    for (int i = 0; i < b->count; i++)
        free((char *)b->targets[i].file);
    free(b->targets);
    free(b->types);
}

static spmx_status find_type(const spmx_function *function, const char *name, spmx_type *type) {
    int index = 0;
    const spmx_port *port = NULL;
    SPMX_TRY(spmx_function_find(function, SPMX_RESULT, name, &index));
    SPMX_TRY(spmx_function_port(function, SPMX_RESULT, index, &port));
    *type = port->type;
    return SPMX_OK;
}

spmx_status spmx_cli_check_outputs(spmx_cli_run_state *run) {
    batch b = {0};
    spmx_cli_note_activity("checking the files to write", "");
    spmx_status status = select_targets(run, BOTH, run->step, &b);
    for (int i = 0; status == SPMX_OK && run->function && i < b.count; i++)
        status = find_type(run->function, b.targets[i].name, &b.types[i]);
    status = spmx_context_agree(run->job->context, status);
    if (status == SPMX_OK)
        status =
            spmx_tensor_check_targets(run->job->context, b.targets, run->function ? b.types : NULL, b.count);
    release_batch(&b);
    return status;
}

static spmx_status find_result(const spmx_cli_run_state *run, const char *name, const spmx_tensor **result) {
    int index = 0;
    SPMX_TRY(spmx_function_find(run->function, SPMX_RESULT, name, &index));
    return spmx_instance_result(run->instance, index, result);
}

static spmx_status save(spmx_cli_run_state *run, selection which) {
    batch b = {0};
    spmx_cli_note_activity("writing the outputs", "");
    spmx_status status = select_targets(run, which, run->step - 1, &b);
    for (int i = 0; status == SPMX_OK && i < b.count; i++)
        status = find_result(run, b.targets[i].name, &b.targets[i].tensor);
    status = spmx_context_agree(run->job->context, status);
    if (status == SPMX_OK)
        status = spmx_tensor_save(run->job->context, b.targets, b.count);
    release_batch(&b);
    return status;
}

spmx_status spmx_cli_save_step(spmx_cli_run_state *run) {
    return save(run, PER_STEP);
}

spmx_status spmx_cli_save_last(spmx_cli_run_state *run) {
    return save(run, LAST);
}

static bool has_file(const spmx_cli_pairs *outputs, const char *name) {
    for (int i = 0; i < outputs->count; i++)
        if (strcmp(outputs->items[i].name, name) == 0)
            return true;
    return false;
}

spmx_status spmx_cli_summarise(spmx_cli_run_state *run, bool *any) {
    const spmx_port *port = NULL;
    for (int i = 0; spmx_function_port(run->function, SPMX_RESULT, i, &port) == SPMX_OK; i++) {
        const spmx_tensor *result = NULL;
        char text[SPMX_CLI_SUMMARY_SIZE];
        if (has_file(&run->job->options.outputs, port->name) || !spmx_cli_has_result(run, port->name))
            continue;
        SPMX_TRY(spmx_context_agree(run->job->context, spmx_instance_result(run->instance, i, &result)));
        SPMX_TRY(spmx_tensor_summary(result, text, sizeof text));
        if (run->job->leads)
            printf("%s: %s\n", port->name, text);
        *any = true;
    }
    return SPMX_OK;
}
