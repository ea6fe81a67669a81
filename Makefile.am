ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/include $(DEPENDENCY_CFLAGS) $(CMOCKA_CFLAGS)
# Unless functions are aligned, the speed of a short loop changes by up to 10% with the code before it.
AM_CFLAGS = -std=c11 -fvisibility=hidden -falign-functions=64 $(OPENMP_CFLAGS) $(WARNINGS)
AM_CXXFLAGS = -std=c++17 -fvisibility=hidden -fno-exceptions $(WARNINGS)
# Each source is compiled once: the static library takes the objects of the shared one.
AM_LIBTOOLFLAGS = --tag=disable-static

# Every folder adds its sources to libinternal. Tests link it, and so reach what libspmx hides.
noinst_LTLIBRARIES = libinternal.la
libinternal_la_SOURCES =
libinternal_la_LIBADD = -lm -ldl -lpthread
libinternal_la_LDFLAGS = $(OPENMP_CFLAGS)

lib_LTLIBRARIES = libspmx.la
libspmx_la_SOURCES =
libspmx_la_LIBTOOLFLAGS =
libspmx_la_LIBADD = libinternal.la -lstdc++ -lm
libspmx_la_LDFLAGS = -version-info 0:0:0 -no-undefined $(OPENMP_CFLAGS) -Wl,--version-script=$(srcdir)/libspmx.map
# The library is never unloaded, because it ends MPI when the process exits.
libspmx_la_LDFLAGS += -Wl,-z,nodelete
EXTRA_libspmx_la_DEPENDENCIES = libspmx.map

pkginclude_HEADERS = include/spmx/graph.h include/spmx/plugin.h include/spmx/spmx.h include/spmx/types.h

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = scripts

# The demo and the tests put this folder first on the PATH, and so use the MPI that spmx was built with.
noinst_SCRIPTS = mpi-bin/mpicc mpi-bin/mpicxx mpi-bin/mpirun
CLEANFILES += $(noinst_SCRIPTS)
$(noinst_SCRIPTS): Makefile
	@$(MKDIR_P) mpi-bin
	$(AM_V_GEN)case $@ in *cc) run='$(MPICC)' ;; *cxx) run='$(MPICXX)' ;; *) run='$(MPIRUN)' ;; esac; \
	if test -n "$$run"; then run="exec $$run \"\$$@\""; else run='echo "configure found no $(@F)" >&2; exit 127'; fi; \
	printf '#!/bin/sh\n%s\n' "$$run" > $@ && chmod +x $@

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
