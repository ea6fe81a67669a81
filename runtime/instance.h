/* What an instance holds. */
#ifndef SPMX_RUNTIME_INSTANCE_H
#define SPMX_RUNTIME_INSTANCE_H

#include "runtime/frame.h"
#include "runtime/function.h"
#include "runtime/platform.h"

/* The function's own plan, and plans for the other shapes and layouts that were met last. */
enum { SPMX_KEPT_PLANS = 8 };

typedef struct spmx_variant {
    spmx_plan plan; /* unused in the first */
    spmx_frame frame;
    int64_t last_run;
    int *claims; /* see runtime/lasting.c; in the frame's pool */
} spmx_variant;

typedef struct spmx_argument_state {
    spmx_tensor *tensor;
    spmx_tensor *replaced; /* the tensor of the last run, while that run's results may point into it */
    bool own;              /* made by spmx_instance_buffer */
    int64_t step;          /* for which a source with {step} was loaded, or -1 */
} spmx_argument_state;

struct spmx_instance {
    spmx_function *function;
    spmx_mesh *mesh;
    spmx_instance_options options;
    spmx_pool pool;
    spmx_scratch scratch;
    spmx_buffer arena; /* shared by the variants */
    spmx_argument_state *arguments;
    const spmx_tensor **given; /* by statement: each input and var of the run under way */
    spmx_tensor **recut;       /* by argument: the copy that the last run used in its place, or NULL */
    int recut_runs;            /* that used such copies, since an argument last changed its layout */
    int64_t *tickets;          /* by variable, as is the next */
    spmx_tensor **rewritten;   /* a variable's next value, where it cannot be changed in place */
    spmx_variant variants[SPMX_KEPT_PLANS];
    spmx_variant *variant; /* of the last run, as is the next */
    spmx_frame *frame;
    int64_t runs;        /* begun, whether they succeeded or not */
    int64_t step_number; /* of the next run */
    bool unchecked;      /* an argument has a shape or layout that the ranks have not compared */
    bool should_stop, warned_of_nan;

    bool has_results;
    spmx_tensor *results;         /* by result: views into the frame */
    spmx_tensor **snapshots;      /* by result, for vars and for what was converted when it was asked for */
    struct spmx_lasting *lasting; /* by result, and then by gradient */
    spmx_tensor **saved; /* by variable: its value in the last run, if the backward pass reads that */

    double load_seconds, compile_seconds, step_seconds;
    int64_t step_bytes, step_messages, *peak_rss;
    spmx_platform platform;
    spmx_stats stats;
    spmx_profile *profile; /* NULL unless an option asks for it */
};

void spmx_instance_drop_results(spmx_instance *instance);
/* Local: keeps the variables of the run under way as they are, for its backward pass. */
void spmx_instance_save_variables(spmx_instance *instance);

#endif
