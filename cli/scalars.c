/* The scalar outputs of each step: for --until, and on the terminal. */
#include "cli/run.h"
#include "cli/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_scalar(const spmx_type *type) {
    return type->rank == 0 && type->dtype != SPMX_STR && type->dtype != SPMX_OPAQUE;
}

static spmx_status find_scalars(spmx_cli_run_state *run) {
    const char *until = run->job->options.until;
    const spmx_port *port = NULL;
    SPMX_TRY(spmx_cli_allocate(&run->scalars, (size_t)spmx_function_count(run->function, SPMX_RESULT),
                               sizeof *run->scalars));
    for (int i = 0; spmx_function_port(run->function, SPMX_RESULT, i, &port) == SPMX_OK; i++) {
        bool ends_run = until && strcmp(port->name, until) == 0;
        if (ends_run && !is_scalar(&port->type))
            return spmx_fail(SPMX_INVALID, "--until %s: it must be a scalar number, but is %s of rank %d",
                             until, spmx_dtype_name(port->type.dtype), port->type.rank);
        if (ends_run)
            run->until = &run->scalars[run->scalar_count];
        if (is_scalar(&port->type))
            run->scalars[run->scalar_count++] =
                (spmx_cli_scalar){.name = port->name, .result = i, .dtype = port->type.dtype};
    }
    return SPMX_OK;
}

spmx_status spmx_cli_find_scalars(spmx_cli_run_state *run) {
    return spmx_context_agree(run->job->context, find_scalars(run));
}

static double from_16_bits(unsigned bits, int fraction_bits) {
    int most = (1 << (15 - fraction_bits)) - 1, exponent = (int)(bits >> fraction_bits) & most;
    int fraction = (int)bits & ((1 << fraction_bits) - 1), scale = most / 2 + fraction_bits;
    double size = exponent == most ? (fraction ? NAN : INFINITY)
                  : exponent       ? ldexp(fraction + (1 << fraction_bits), exponent - scale)
                                   : ldexp(fraction, 1 - scale);
    return bits >> 15 ? -size : size;
}

static void take_value(spmx_cli_scalar *scalar, const void *value) {
    spmx_dtype dtype = scalar->dtype;
    scalar->integer = dtype == SPMX_I64   ? *(const int64_t *)value
                      : dtype == SPMX_I32 ? *(const int32_t *)value
                      : dtype == SPMX_I8  ? *(const int8_t *)value
                      : dtype == SPMX_U8  ? *(const uint8_t *)value
                                          : 0;
    scalar->real = dtype == SPMX_F64    ? *(const double *)value
                   : dtype == SPMX_F32  ? *(const float *)value
                   : dtype == SPMX_F16  ? from_16_bits(*(const uint16_t *)value, 10)
                   : dtype == SPMX_BF16 ? from_16_bits(*(const uint16_t *)value, 7)
                                        : 0;
}

spmx_status spmx_cli_read_scalars(spmx_cli_run_state *run) {
    for (spmx_cli_scalar *scalar = run->scalars; scalar < run->scalars + run->scalar_count; scalar++) {
        const spmx_tensor *result = NULL;
        SPMX_TRY(spmx_instance_result(run->instance, scalar->result, &result));
        take_value(scalar, spmx_tensor_block(result)->values);
    }
    return SPMX_OK;
}

void spmx_cli_print_scalar(const spmx_cli_scalar *scalar, int most_digits, char text[SPMX_CLI_NUMBER_SIZE]) {
    double real = scalar->real;
    if (scalar->integer || isnan(real)) {
        snprintf(text, SPMX_CLI_NUMBER_SIZE, scalar->integer ? "%" PRId64 : "nan", scalar->integer);
        return;
    }
    bool wide = scalar->dtype == SPMX_F64;
    if (real == trunc(real) && fabs(real) <= (wide ? 0x1p53 : 0x1p24)) { /* perhaps a count */
        snprintf(text, SPMX_CLI_NUMBER_SIZE, "%.0f", real);
        return;
    }
    for (int digits = wide ? 15 : 6;; digits++) {
        snprintf(text, SPMX_CLI_NUMBER_SIZE, "%.*g", digits < most_digits ? digits : most_digits, real);
        if (digits >= most_digits || (wide ? strtod(text, NULL) : strtof(text, NULL)) == real)
            return;
    }
}

spmx_status spmx_cli_check_until(spmx_cli_run_state *run) {
    if (!run->until)
        return SPMX_OK;
    run->converged = run->until->integer != 0 || run->until->real != 0;
    return spmx_context_compare(run->job->context, &run->converged, sizeof run->converged, run->until->name);
}

static void print_pace(FILE *line, const spmx_cli_run_state *run) {
    double rate = (double)(run->step - run->first_step) / (spmx_cli_now() - run->start_time);
    fprintf(line,
            rate < 1     ? ", %.3g s/step"
            : rate < 100 ? ", %.1f/s"
                         : ", %.0f/s",
            rate < 1 ? 1 / rate : rate);
    if (run->end_step == INT64_MAX)
        return;
    double left = ceil((double)(run->end_step - run->step) / rate);
    if (left >= 3600)
        fprintf(line, ", %.1f h left", left / 3600);
    else
        fprintf(line, ", %d:%02d left", (int)left / 60, (int)left % 60);
}

void spmx_cli_show_step(spmx_cli_run_state *run) {
    char text[SPMX_CLI_MESSAGE_SIZE] = "", number[SPMX_CLI_NUMBER_SIZE];
    if (!run->job->leads || !spmx_cli_progress_is_due() || spmx_cli_read_scalars(run) != SPMX_OK)
        return;
    FILE *line = fmemopen(text, sizeof text - 1, "w");
    if (!line)
        return;
    fprintf(line, "step %" PRId64, run->step);
    if (run->end_step != INT64_MAX)
        fprintf(line, " of %" PRId64, run->end_step);
    if (run->job->options.epochs > 1)
        fprintf(line, ", epoch %" PRId64, (run->step - 1) / spmx_function_batches(run->function) + 1);
    print_pace(line, run);
    for (int i = 0; i < run->scalar_count; i++) {
        spmx_cli_print_scalar(&run->scalars[i], 4, number);
        fprintf(line, "%s %s %s", i ? "," : ":", run->scalars[i].name, number);
    }
    fclose(line);
    spmx_cli_progress("%s", text);
}
