ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/include $(DEPENDENCY_CFLAGS)
AM_CFLAGS = -std=c11 -fvisibility=hidden $(OPENMP_CFLAGS) $(WARNINGS)
AM_CXXFLAGS = -std=c++17 -fvisibility=hidden -fno-exceptions $(WARNINGS)
# Each source is compiled once: the static library takes the objects of the shared one.
AM_LIBTOOLFLAGS = --tag=disable-static

# Every folder adds its sources to libinternal. Tests link it, and so reach what libspmx hides.
noinst_LTLIBRARIES = libinternal.la
libinternal_la_SOURCES =
libinternal_la_LIBADD = $(DEPENDENCY_LIBS) -lm -ldl -lpthread
libinternal_la_LDFLAGS = $(OPENMP_CFLAGS)

lib_LTLIBRARIES = libspmx.la
libspmx_la_SOURCES =
libspmx_la_LIBTOOLFLAGS =
nodist_EXTRA_libspmx_la_SOURCES = link-as-c++.cpp
libspmx_la_LIBADD = libinternal.la -lgomp
libspmx_la_LDFLAGS = -version-info 0:0:0 -no-undefined -Wl,--version-script=$(srcdir)/libspmx.map
EXTRA_libspmx_la_DEPENDENCIES = libspmx.map

pkginclude_HEADERS = include/spmx/graph.h include/spmx/plugin.h include/spmx/spmx.h include/spmx/types.h

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = scripts

include core/local.mk
include kernels/local.mk
include mesh/local.mk
include graph/local.mk
include plan/local.mk
include registry/local.mk
include expanders/local.mk
include plugin/local.mk
include runtime/local.mk
include io/local.mk
include embedding/local.mk
include cli/local.mk
include scripts/scaling/local.mk
include tests/local.mk
include examples/local.mk
include install.mk
