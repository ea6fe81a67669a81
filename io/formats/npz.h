/* The two halves of the .npz format. */
#ifndef SPMX_IO_FORMATS_NPZ_H
#define SPMX_IO_FORMATS_NPZ_H

#include "io/formats/zip.h"

spmx_status spmx_npz_check(const spmx_type *type);
spmx_status spmx_npz_write(const spmx_member *members, int count, spmx_sink *sink);

#endif
