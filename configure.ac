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
AS_IF([test -z "$ANY_CC$CC"], [SPMX_MISSING([a C compiler], [build-essential], [c-compiler])])
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([pic-only])
AC_OPENMP
AS_IF([test "$ac_cv_prog_c_openmp" = unsupported],
  [SPMX_MISSING([OpenMP], [gcc, or libomp-dev for clang,], [c-compiler])])

PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [SPMX_MISSING([pkg-config], [pkg-config], [pkg-config])])

# MPI comes first, so that no other library's folder can offer a second one.
SPMX_MPI
# Programs that link spmx statically need the user's folders too.
spmx_sort_flags $(printf '%s\n' $LDFLAGS | grep '^-L')
LIBS="$LIBS$spmx_libs"
SPMX_BLAS
SPMX_NEED_MODULE([XXHASH], [libxxhash], [xxhash], [xxhash.h], [XXH3_64bits], [libxxhash-dev], [xxhash])
SPMX_NEED_MODULE([ZLIB], [zlib], [z], [zlib.h], [gzread], [zlib1g-dev], [zlib])
SPMX_NEED_MODULE([LIBZIP], [libzip], [zip], [zip.h], [zip_open_from_source], [libzip-dev], [libzip])
SPMX_NEED_MODULE([JANSSON], [jansson], [jansson], [jansson.h], [json_loadb], [libjansson-dev], [jansson])
# The C library has iconv, but GNU libiconv's header hides it, and comes with many conda environments.
SPMX_TRY_LIBRARY([], [iconv.h], [iconv_open], [],
  [SPMX_TRY_LIBRARY([-liconv], [iconv.h], [iconv_open], [], [SPMX_MISSING([iconv], [libc6-dev], [libiconv])])])

AC_ARG_WITH([metis], [AS_HELP_STRING([--without-metis], [partition graphs less well @<:@METIS if it is found@:>@])])
METIS=no
AS_IF([test "$with_metis" != no], [SPMX_TRY_LIBRARY([-lmetis], [metis.h], [METIS_PartGraphKway], [METIS=yes])])
AS_CASE([$METIS,$with_metis],
  [yes,*], [AC_DEFINE([HAVE_METIS], [1], [Defined if METIS is linked.])],
  [no,yes], [SPMX_MISSING([METIS], [libmetis-dev], [metis])])

AC_LANG_PUSH([C++])
AC_MSG_CHECKING([whether $CXX converts floats with <charconv>])
spmx_old_CXXFLAGS=$CXXFLAGS CXXFLAGS="-std=c++17 $CXXFLAGS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([#include <charconv>],
    [[char text[32]; double x = 1; std::from_chars(text, std::to_chars(text, text + 32, x).ptr, x);]])],
  [AC_MSG_RESULT([yes])], [SPMX_MISSING([a C++17 library as new as GCC 11's], [g++], [cxx-compiler])])
CXXFLAGS=$spmx_old_CXXFLAGS

AC_ARG_WITH([farmhash], [AS_HELP_STRING([--without-farmhash], [leave out hash="farmhash" @<:@in if it is found@:>@])])
FARMHASH=no
AS_IF([test "$with_farmhash" != no],
  [SPMX_TRY_LIBRARY([-DFARMHASH_NO_CXX_STRING -lfarmhash], [farmhash.h], [util::Fingerprint64], [FARMHASH=yes])])
AS_CASE([$FARMHASH,$with_farmhash],
  [yes,*], [AC_DEFINE([HAVE_FARMHASH], [1], [Defined if FarmHash is linked.])],
  [no,yes], [AC_MSG_ERROR([FarmHash is missing; install libfarmhash-dev on Debian])])
AC_SUBST([FARMHASH])
AC_LANG_POP([C++])
AC_SUBST([DEPENDENCY_CFLAGS])
# Libraries often share a folder, which is named only once.
LIBS=$(echo $(printf '%s\n' $LIBS | $AWK '!/^-(L|Wl,-rpath,)/ || !seen[[$0]]++'))

# Only the tests need these two, so `make check` is what fails without them.
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [TESTS_LACK=cmocka])
AS_IF([test -z "$MPIRUN"], [TESTS_LACK="${TESTS_LACK:+$TESTS_LACK and }mpirun"])
AC_SUBST([TESTS_LACK])

AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings in the source as errors])])
WARNINGS="-Wall -Wextra"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_ARG_ENABLE([assertions],
  [AS_HELP_STRING([--enable-assertions], [check internal invariants, and abort if one fails; for tests])])
AS_IF([test "$enable_assertions" = yes], [AC_DEFINE([SPMX_ASSERTIONS], [1], [Defined if SPMX_ASSERT checks.])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AC_MSG_NOTICE([MPI: ${MPICC:-$MPI_LIBS}])
AC_MSG_NOTICE([CBLAS: $(echo $spmx_blas)])
AC_MSG_NOTICE([METIS: $METIS])
AC_MSG_NOTICE([FarmHash: $FARMHASH])
AS_IF([test -n "$TESTS_LACK"], [AC_MSG_NOTICE([The tests need $TESTS_LACK; spmx itself does not])])
