/* Unpacks a gzip file of any number of members. Unlike zlib's gzread, it refuses anything but zeros after the
 * last one, since that may be a member whose header is damaged. All of it is local. */
#ifndef SPMX_IO_FORMATS_GZIP_H
#define SPMX_IO_FORMATS_GZIP_H

#include "io/file.h"

typedef struct spmx_gzip spmx_gzip;

/* `*gzip` is NULL if the file does not start as gzip does. It needs closing even after a failure. */
spmx_status spmx_gzip_open(const spmx_file *file, spmx_gzip **gzip);
void spmx_gzip_close(spmx_gzip *gzip);
/* Reads `*bytes`, below 2^31, from `offset` of the unpacked data, and lowers `*bytes` if that ends sooner.
 * Going back means unpacking from the start again. */
spmx_status spmx_gzip_read(spmx_gzip *gzip, int64_t offset, char *to, int64_t *bytes);
/* How many of the file's bytes have been unpacked. */
int64_t spmx_gzip_consumed(const spmx_gzip *gzip);

#endif
