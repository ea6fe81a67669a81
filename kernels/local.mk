libinternal_la_SOURCES += \
  kernels/blas.c kernels/blas.h \
  kernels/cache_order.c kernels/cache_order.h \
  kernels/dispatch.c kernels/kernels.h kernels/matmul.c kernels/variants.h \
  kernels/fingerprint.cpp kernels/fingerprint.h kernels/hash_bucket.h \
  kernels/hot_rows.c kernels/hot_rows.h \
  kernels/row_groups.c kernels/row_groups.h \
  kernels/segments.c kernels/segments.h \
  kernels/tiling.c kernels/tiling.h \
  kernels/generic/cast.h \
  kernels/generic/common.h \
  kernels/generic/copy.h \
  kernels/generic/gather.h kernels/generic/gather_column.h \
  kernels/generic/gather_long.h kernels/generic/gather_stored.h \
  kernels/generic/gather_groups.h kernels/generic/gather_ties.h \
  kernels/generic/lanes.h \
  kernels/generic/quantize.h \
  kernels/generic/optimize.h \
  kernels/generic/map.h kernels/generic/math.h kernels/generic/modulo.h kernels/generic/power.h \
  kernels/generic/cross_entropy.h \
  kernels/generic/matmul.h kernels/generic/tiles.h \
  kernels/generic/random.h \
  kernels/generic/reduce.h kernels/generic/search.h kernels/generic/softmax.h \
  kernels/generic/table.h kernels/generic/typed.h \
  kernels/vector/four_words.h kernels/vector/types.h

# A kernel fuses a product and a sum only where it says so.
KERNEL_CFLAGS = $(AM_CFLAGS) -ffp-contract=off -fno-math-errno

noinst_LTLIBRARIES += kernels/libbase.la
libinternal_la_LIBADD += kernels/libbase.la
kernels_libbase_la_SOURCES = kernels/portable.c kernels/vector/portable.h
kernels_libbase_la_CFLAGS = $(KERNEL_CFLAGS)

if AARCH64
kernels_libbase_la_SOURCES += kernels/neon.c kernels/vector/neon.h
endif

if X86_64
noinst_LTLIBRARIES += kernels/libavx2.la kernels/libavx512.la
libinternal_la_LIBADD += kernels/libavx2.la kernels/libavx512.la
kernels_libavx2_la_SOURCES = kernels/avx2.c kernels/vector/avx2.h
kernels_libavx2_la_CFLAGS = $(KERNEL_CFLAGS) -mavx2 -mfma -mf16c
kernels_libavx512_la_SOURCES = kernels/avx512.c kernels/vector/avx512.h
kernels_libavx512_la_CFLAGS = $(kernels_libavx2_la_CFLAGS) -mavx512f -mavx512bw -mavx512dq -mavx512vl
endif
