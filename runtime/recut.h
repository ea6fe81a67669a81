/* A sparse batch is cut where its own entries balance, so a stream of batches may never repeat a layout. Once
 * an instance has all the plans that it can keep, such a batch is cut again to suit one of them. */
#ifndef SPMX_RUNTIME_RECUT_H
#define SPMX_RUNTIME_RECUT_H

#include "runtime/instance.h"

/* Collective. Finds the plan whose cuts suit the arguments best, and puts copies that are cut so in `given`.
 * `*chosen` is NULL if a new plan is needed, or would serve much better. */
spmx_status spmx_recut_arguments(spmx_instance *instance, spmx_variant **chosen);

#endif
