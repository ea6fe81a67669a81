/* A quick planner of leaves, for long bags that serve one run. As a rule all of them are best pushed, and
 * both that choice and the requests follow from a bucket sort of the ids by owner, with no need to find the
 * distinct ids. */
#ifndef SPMX_MESH_HALO_PUSH_H
#define SPMX_MESH_HALO_PUSH_H

#include "mesh/halo/halo.h"

/* Plans fresh `leaves` if pushing is best for every other owner, and says whether it did. Each part has one
 * owner, and this rank reads its own in place. */
spmx_status spmx_leaves_try_pushing(spmx_leaves *leaves, const spmx_bags *bags, const spmx_owners *owners,
                                    const spmx_halo_options *options, spmx_scratch *scratch, bool *planned);

#endif
