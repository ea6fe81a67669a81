/* Sends entries from whichever rank has them to every rank whose block they belong in. Nothing here
 * communicates: between packing and unpacking, the caller runs a sparse all-to-all. */
#ifndef SPMX_MESH_SCATTER_H
#define SPMX_MESH_SCATTER_H

#include "core/entries.h"
#include "mesh/exchange.h"
#include "mesh/move.h"

/* Addresses entries of a tensor of `type` to their owners under `layout`. Ranks that differ only on the axes
 * `alike` bring the same entries, and each serves the ranks that share its place on them. */
spmx_status spmx_entries_post(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                              spmx_axes alike, const spmx_entries *entries, spmx_peer_bytes *outbox,
                              spmx_scratch *scratch);
/* The same for a layout without replicas, leaving out the entries that stay on this rank. */
spmx_status spmx_entries_post_away(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                                   const spmx_entries *entries, spmx_peer_bytes *outbox,
                                   spmx_scratch *scratch);
/* The entries in an inbox, by sender, in arrays from `scratch`. Strings point into the inbox. */
spmx_status spmx_entries_collect(const spmx_type *type, const spmx_peer_bytes *inbox, spmx_scratch *scratch,
                                 spmx_entries *entries);
/* The place of each entry among all that spmx_entries_post packs, if it sends each to one rank. */
spmx_status spmx_entries_places(const spmx_mesh *mesh, const spmx_type *type, const spmx_layout *layout,
                                const spmx_entries *entries, int64_t *places, spmx_scratch *scratch);
/* The parcels of an outbox or an inbox, counted in entries and one after another. */
spmx_status spmx_entries_manifest(const spmx_type *type, const spmx_peer_bytes *box, spmx_manifest *manifest);

/* Posting and collecting for a change of layout. */
spmx_status spmx_block_post(const spmx_mesh *mesh, const spmx_change *change, const spmx_block *block,
                            spmx_peer_bytes *outbox, spmx_scratch *scratch);
spmx_status spmx_block_collect(const spmx_type *type, const spmx_peer_bytes *inbox, spmx_block *block,
                               spmx_scratch *scratch);

#endif
