/* The files in a checkpoint's folder.
 *
 * A save first makes its draft, an empty file; then its shards; then it fills the draft and renames it to be
 * the manifest. So shards belong to the manifest, to a draft, or to a manifest that has been replaced, and
 * shards with neither a manifest nor a draft are a checkpoint that has lost its manifest. */
#ifndef SPMX_IO_CHECKPOINT_FOLDER_H
#define SPMX_IO_CHECKPOINT_FOLDER_H

#include "io/checkpoint/checkpoint.h"

#define SPMX_MANIFEST_NAME "manifest.json"
#define SPMX_LOCK_NAME "spmx.lock"
enum { SPMX_CHECKPOINT_CHUNK = 1 << 20 }; /* bytes that are hashed while they are in a cache */

spmx_label spmx_shard_name(uint64_t id, int64_t number);
spmx_label spmx_draft_name(uint64_t id);

/* The text comes from `pool`; its bytes are NULL if the folder holds no checkpoint. */
spmx_status spmx_folder_read_manifest(const char *folder, spmx_pool *pool, spmx_string *text);
/* Makes the folder and those above it, and refuses one that cannot be written. */
spmx_status spmx_folder_make(const char *folder);
/* Removes the shards and drafts of every save but `kept`, which may be NULL. What cannot be removed is left
 * for the next call. */
void spmx_folder_clean(const char *folder, const uint64_t *kept);

/* Collective: refuses tensors that no checkpoint can hold, or that differ between ranks. */
spmx_status spmx_folder_check_tensors(spmx_mesh *mesh, const spmx_named_tensor *tensors, int count);
/* Refuses unless the contents hold these names with just these types and, if `all`, no others. */
spmx_status spmx_folder_match(const spmx_contents *contents, const spmx_named_tensor *tensors, int count,
                              bool all);

#endif
