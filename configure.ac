AC_PREREQ([2.69])
AC_INIT([spmx], [0.1.0])
AC_CONFIG_SRCDIR([include/spmx/types.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

# Line tables serve profiles and backtraces, and build much faster than full debugging data.
: "${CFLAGS=-O2 -g1}"
: "${CXXFLAGS=-O2 -g1}"
AC_CHECK_PROGS([ANY_CC], [$CC gcc cc clang])
AS_IF([test -z "$ANY_CC$CC"], [SPMX_MISSING([a C compiler], [build-essential])])
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([pic-only])
AC_OPENMP
AS_IF([test "$ac_cv_prog_c_openmp" = unsupported], [SPMX_MISSING([OpenMP], [gcc, or libomp-dev for clang])])

PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [SPMX_MISSING([pkg-config], [pkg-config])])
SPMX_NEED_MODULE([MPI], [ompi-c], [libopenmpi-dev])
SPMX_NEED_MODULE([OPENBLAS], [openblas], [libopenblas-dev])
AC_DEFINE([HAVE_OPENBLAS], [1], [Defined if the CBLAS is OpenBLAS.])
SPMX_NEED_MODULE([XXHASH], [libxxhash], [libxxhash-dev])
SPMX_NEED_MODULE([ZLIB], [zlib], [zlib1g-dev])
SPMX_NEED_MODULE([LIBZIP], [libzip], [libzip-dev])
SPMX_NEED_MODULE([JANSSON], [jansson], [libjansson-dev])
SPMX_NEED_LIBRARY([csv.h], [csv], [libcsv-dev])
AC_LANG_PUSH([C++])
AC_CHECK_HEADER([charconv], [], [SPMX_MISSING([a C++17 compiler], [g++])])
SPMX_NEED_LIBRARY([farmhash.h], [farmhash], [libfarmhash-dev])
AC_LANG_POP([C++])
AC_SUBST([DEPENDENCY_CFLAGS])
AC_SUBST([DEPENDENCY_LIBS])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [SPMX_MISSING([cmocka], [libcmocka-dev])])
AC_PATH_PROG([MPIRUN], [mpirun])
AS_IF([test -z "$MPIRUN"], [SPMX_MISSING([mpirun], [openmpi-bin])])

AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings in the source as errors])])
WARNINGS="-Wall -Wextra"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
