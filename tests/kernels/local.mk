check_PROGRAMS += tests/kernels/kernels_test
tests_kernels_kernels_test_SOURCES = \
  tests/kernels/kernels_test.c tests/kernels/check.c tests/kernels/check.h \
  tests/kernels/cast.c tests/kernels/copy.c tests/kernels/gather.c tests/kernels/long_sums.c \
  tests/kernels/map.c tests/kernels/matmul.c tests/kernels/reduce.c tests/kernels/update.c
tests_kernels_kernels_test_LDADD = $(LDADD)
EXTRA_DIST += tests/kernels/neon

if X86_64
check_LTLIBRARIES += tests/kernels/libemulated.la
tests_kernels_kernels_test_LDADD += tests/kernels/libemulated.la
tests_kernels_libemulated_la_SOURCES = \
  tests/kernels/emulated/avx2.c tests/kernels/emulated/avx512.c tests/kernels/emulated/immintrin.h
tests_kernels_libemulated_la_CPPFLAGS = \
  $(AM_CPPFLAGS) -I$(srcdir)/tests/kernels/emulated -DSIMDE_NO_NATIVE -DSPMX_COMPACT_KERNELS
tests_kernels_libemulated_la_CFLAGS = $(KERNEL_CFLAGS) -Wno-psabi
endif
