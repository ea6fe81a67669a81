/* A file that all ranks write together. It grows under a temporary name beside its target, and takes the
 * target's name only when it is whole. Messages name the cause; the caller adds the file's name. */
#ifndef SPMX_IO_SINK_H
#define SPMX_IO_SINK_H

#include "mesh/mesh.h"

typedef struct spmx_sink spmx_sink;

/* Collective. With `gzip`, all that is appended is compressed, each rank's part as a member of its own. */
spmx_status spmx_sink_open(spmx_mesh *mesh, const char *path, bool gzip, spmx_sink **sink);
/* Local. Removes the file unless it was committed. */
void spmx_sink_close(spmx_sink *sink);
/* The target as an absolute path without links: the same for all names of one file. */
const char *spmx_sink_target(const spmx_sink *sink);

/* Local: adds to this rank's part, in pieces of any size. Memory stays bounded, however long the part. */
spmx_status spmx_sink_append(spmx_sink *sink, const void *bytes, size_t size);
spmx_status spmx_sink_print(spmx_sink *sink, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Collective: puts the ranks' parts at the end of the file, in the order of the ranks, and starts new ones.
 */
spmx_status spmx_sink_join(spmx_sink *sink);

/* Collective, without gzip: joins, then sets aside `size` more bytes, which start at `offset`. */
spmx_status spmx_sink_claim(spmx_sink *sink, int64_t size, int64_t *offset);
/* Local: writes into what was claimed. */
spmx_status spmx_sink_write_at(spmx_sink *sink, int64_t offset, const void *bytes, size_t size);

/* Collective: joins, and waits until the file is on its disk. Nothing may be written afterwards. */
spmx_status spmx_sink_finish(spmx_sink *sink);
/* Collective: gives finished files their names, all or none. This message does name the file. */
spmx_status spmx_sink_commit(spmx_sink *const *sinks, int count);

#endif
